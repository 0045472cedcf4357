"""Read and write the files of a BackupLocation. The code is in `snapctl_controllers.archive.locations`."""

from snapctl_controllers.api.locations import (
    AzureConfig,
    BackupLocation,
    ClusterCredentials,
    GoogleConfig,
    Location,
    LocationStatus,
    NfsConfig,
    S3Config,
)
from snapctl_controllers.archive.locations import (
    Bucket,
    DamagedFileError,
    LocationError,
    MissingFileError,
    StoreUnavailableError,
    open_location,
)

__all__ = [
    "AzureConfig",
    "BackupLocation",
    "Bucket",
    "ClusterCredentials",
    "DamagedFileError",
    "GoogleConfig",
    "Location",
    "LocationError",
    "LocationStatus",
    "MissingFileError",
    "NfsConfig",
    "S3Config",
    "StoreUnavailableError",
    "open_location",
]
