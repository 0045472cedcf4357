"""client-go's workqueue for asyncio: it decides what is worked on next, and knows nothing of Kubernetes."""

from workqueue.clock import Clock, ManualClock, Timer
from workqueue.limiters import (
    BucketRateLimiter,
    ExponentialRateLimiter,
    FastSlowRateLimiter,
    MaxOfRateLimiter,
    MaxWaitRateLimiter,
    RateLimiter,
    default_controller_rate_limiter,
)
from workqueue.metrics import QueueCollector
from workqueue.parallel import parallelize
from workqueue.queue import LOW_PRIORITY, ShutDownError, WorkQueue

__all__ = [
    "LOW_PRIORITY",
    "BucketRateLimiter",
    "Clock",
    "ExponentialRateLimiter",
    "FastSlowRateLimiter",
    "ManualClock",
    "MaxOfRateLimiter",
    "MaxWaitRateLimiter",
    "QueueCollector",
    "RateLimiter",
    "ShutDownError",
    "Timer",
    "WorkQueue",
    "default_controller_rate_limiter",
    "parallelize",
]
