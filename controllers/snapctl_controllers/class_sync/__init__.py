"""The `class-sync` reconciler."""
