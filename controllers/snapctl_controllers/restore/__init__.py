"""The restore reconciler: it makes a plan that changes nothing, then restores the volumes, and then the objects."""
