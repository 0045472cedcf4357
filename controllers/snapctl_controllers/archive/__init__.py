"""The backup format, the locations that store it, and the rules on whose a backup is."""
