"""The `pvc-watcher` reconciler: it creates the snapshot schedules that a claim or its StorageClass asks for."""
