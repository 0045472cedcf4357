"""Deciding what goes into a caBundle that several replicas write."""

import base64
import re

from snapctl.webhooks.certificates import TIME_TO_SWITCH
from workqueue import Clock

_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")
_MAX_OTHERS = 8


class BundleKeeper:
    """Adds this replica's CAs to one caBundle at once, and removes the others only after a while.

    Another replica may still need them, or need them already: a mounted Secret reaches each pod at its own time.
    """

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._seen, self._seen_since = "", clock.now()

    def updated(self, present: str, own: bytes) -> str:
        """The caBundle as it should be, in base64 like the one that is `present`."""
        now = self._clock.now()
        if present != self._seen:
            self._seen, self._seen_since = present, now
        trusted, needed = _CERTIFICATE.findall(base64.b64decode(present)), _CERTIFICATE.findall(own)
        others = [each for each in trusted if each not in needed]
        if set(needed) <= set(trusted):
            if not (needed and others) or now - self._seen_since < TIME_TO_SWITCH:
                return present
            others = []
        return base64.b64encode(b"".join(each + b"\n" for each in (*others[-_MAX_OTHERS:], *needed))).decode()
