"""Restoring a backup: first a plan that changes nothing, then the volumes, then the objects."""
