"""The event reasons of a blocked snapshot."""

CREATION_FAILED = "SnapshotContentCreationFailed"
CLASS_MISSING = "GetSnapshotClassFailed"
NO_DEFAULT_CLASS = "SetDefaultSnapshotClassFailed"
