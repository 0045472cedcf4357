"""The backup reconciler: it snapshots the claims of an ApplicationBackup, and writes its objects to a location."""
