"""What can go wrong with a location. No message holds a key, or text that a store sent."""

from snapctl import SnapctlError
from snapctl_controllers.common.errors import FatalError


class LocationError(FatalError):
    """The location, or a file in it, cannot be used until someone changes something."""


class MissingFileError(LocationError):
    """There is no such file."""


class DamagedFileError(LocationError):
    """The file is too large, has been changed, or was not written with this key."""


class StoreUnavailableError(SnapctlError):
    """The store does not answer, or is failing. A retry may help."""
