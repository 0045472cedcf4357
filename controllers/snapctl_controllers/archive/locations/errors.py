"""The exceptions of backup locations. No message holds a key, or text that a storage server sent."""

from snapctl import SnapctlError
from snapctl_controllers.common.errors import FatalError


class LocationError(FatalError):
    """The location, or a file in it, cannot be used until someone fixes it. Retrying does not help."""


class MissingFileError(LocationError):
    """The location has no file at that path."""


class DamagedFileError(LocationError):
    """The file is too large, has been changed, or was not written with this key."""


class StoreUnavailableError(SnapctlError):
    """The location's server or disk does not answer, or is failing. A retry may help."""
