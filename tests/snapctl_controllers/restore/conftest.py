from tests.snapctl_controllers.backup.conftest import site  # noqa: F401
