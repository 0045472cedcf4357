"""Leader election: deciding which replica does the work."""
