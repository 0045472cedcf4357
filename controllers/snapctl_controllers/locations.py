"""The public path of `snapctl_controllers.archive.locations`."""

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
