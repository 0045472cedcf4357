"""What can go wrong while keeping, or reading, a local copy."""


class ExpiredError(Exception):
    """Raised by a source: the version or page token asked for is too old."""


class WatchInterruptedError(Exception):
    """Raised by a source: the watch failed, but may go on from the same version."""


class SyncError(Exception):
    """An informer could not list and watch its kind before the time-out."""


class UnreadableError(Exception):
    """An object exists but does not fit its type, so a read cannot give a true answer."""
