"""The exceptions that several reconcilers share."""

from snapctl import SnapctlError


class FatalError(SnapctlError):
    """An error that lasts until someone changes something. A backup or restore that meets one fails at once."""


class Blocked(Exception):
    """It goes into `status.error`. Whatever can end it is watched; only an API error behind it is retried."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason
