"""The files of a BackupLocation, whatever stores them."""

from snapctl_controllers.archive.locations.bucket import Bucket
from snapctl_controllers.archive.locations.errors import (
    DamagedFileError,
    LocationError,
    MissingFileError,
    StoreUnavailableError,
)
from snapctl_controllers.archive.locations.opening import open_location

__all__ = [
    "Bucket",
    "DamagedFileError",
    "LocationError",
    "MissingFileError",
    "StoreUnavailableError",
    "open_location",
]
