"""The `pvc-watcher` reconciler."""
