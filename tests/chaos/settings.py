"""`make chaos` sets CHAOS_DURATION, and with it the processes run on their defaults."""

import os
from dataclasses import dataclass

from tests.chaos.world import QUICK_RETRIES


@dataclass(frozen=True)
class Settings:
    duration: float
    lease_duration: float
    resume_limit: float
    flags: tuple[str, ...]


SHORT = Settings(
    duration=0,
    lease_duration=4,
    resume_limit=60,  # it only shows that the silence is noticed, however busy the machine
    flags=(
        *QUICK_RETRIES,
        "--connection-deadline=5s",
        "--leader-election-lease-duration=4s",
        "--leader-election-renew-deadline=3s",
        "--leader-election-retry-period=500ms",
    ),
)
IS_LONG = "CHAOS_DURATION" in os.environ
SETTINGS = (
    Settings(float(os.environ["CHAOS_DURATION"]), lease_duration=15, resume_limit=30, flags=()) if IS_LONG else SHORT
)
SEED = os.environ.get("CHAOS_SEED", "1")
