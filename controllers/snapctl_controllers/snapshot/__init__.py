"""The `snapshot` and `content` reconcilers."""
