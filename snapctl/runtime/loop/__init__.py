"""The reconcile loop: routing changes to keys, running passes, and waiting for their writes."""
