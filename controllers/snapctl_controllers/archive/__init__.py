"""The backup format, and the locations that hold backups."""
