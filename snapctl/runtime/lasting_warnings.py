"""Warning events that stay for as long as the state that they describe, though the server expires each event."""

import random
from collections.abc import Collection

from informers import Key
from snapctl.runtime.events import Occurrence, Recorder
from workqueue import Clock

# Seconds. The API server keeps an event for an hour by default, so one renewal may be lost.
RENEW_AFTER = 15 * 60.0
_SPREAD = 10 * 60.0
_RETRY_AFTER = 30.0


class LastingWarnings:
    """The lasting warnings that each object's last pass gave, and when each must be sent again."""

    def __init__(self, recorder: Recorder, clock: Clock) -> None:
        self._recorder = recorder
        self._clock = clock
        self._renew_at: dict[Key, dict[Occurrence, float]] = {}

    def warn(self, key: Key, warning: Occurrence) -> None:
        """Send a warning if it is new or due for renewal."""
        known, now = self._renew_at.setdefault(key, {}), self._clock.monotonic()
        if now >= known.get(warning, now):
            queued = self._recorder.record(warning, renewal=warning in known)
            known[warning] = now + (RENEW_AFTER if queued else _RETRY_AFTER)

    def end_pass(self, key: Key, given: Collection[Occurrence]) -> float | None:
        """Forget the warnings that a pass did not repeat. Returns the seconds until a pass must renew the rest."""
        known = self._renew_at.pop(key, None)
        if not (known and given):
            return None
        lasting = self._renew_at[key] = {warning: due for warning, due in known.items() if warning in given}
        wait = max(0.0, min(lasting.values(), default=0) - self._clock.monotonic())
        # Spread out, so that the warnings of many objects do not all fall due at once.
        return wait + random.uniform(0, _SPREAD * wait / RENEW_AFTER)

    def forget(self, key: Key) -> None:
        self._renew_at.pop(key, None)
