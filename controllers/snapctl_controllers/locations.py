"""Read and write the files of a BackupLocation. These names are defined in `snapctl_controllers.archive.locations`."""

from snapctl_controllers.archive.locations import (
    Bucket,
    DamagedFileError,
    LocationError,
    MissingFileError,
    StoreUnavailableError,
    open_location,
)

__all__ = [
    "Bucket",
    "DamagedFileError",
    "LocationError",
    "MissingFileError",
    "StoreUnavailableError",
    "open_location",
]
