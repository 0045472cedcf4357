"""The exceptions that several reconcilers share."""

from snapctl import SnapctlError


class FatalError(SnapctlError):
    """An error that lasts until someone changes something. A backup or restore that meets one fails at once."""


class Blocked(Exception):
    """Raised when an object cannot make progress until something else changes.

    Its reconciler reports `reason` and the message on the object. It does not retry, since it watches whatever could
    end the wait.
    """

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason
