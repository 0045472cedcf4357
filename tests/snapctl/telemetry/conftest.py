from tests.snapctl.support import cluster  # noqa: F401
