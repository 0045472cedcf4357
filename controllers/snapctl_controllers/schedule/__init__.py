"""The `schedule` reconciler."""
