from tests.snapctl.runtime.support import cluster  # noqa: F401
