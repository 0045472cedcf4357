"""The backup reconciler."""
