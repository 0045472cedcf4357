"""Reading and writing the files of a BackupLocation, whether it is S3, Google, Azure or a folder."""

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
