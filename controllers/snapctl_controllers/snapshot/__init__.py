"""The `snapshot` and `content` reconcilers, which replace upstream's snapshot-controller."""
