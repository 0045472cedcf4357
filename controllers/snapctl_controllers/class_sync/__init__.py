"""The `class-sync` reconciler: it creates a VolumeSnapshotClass for each StorageClass whose driver can snapshot."""
