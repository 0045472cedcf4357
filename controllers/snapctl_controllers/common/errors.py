"""The exceptions that several reconcilers share."""

from snapctl import SnapctlError


class FatalError(SnapctlError):
    """An error that lasts until someone changes something. A backup or restore that meets one fails at once."""
