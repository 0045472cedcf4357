"""Creating an object under the name that the user gave, or else under a free one."""

import itertools
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import TypeVar

from snapctl import AlreadyExistsError, ObjectMeta, Resource
from snapctl_controllers.commands.common.session import Session
from snapctl_controllers.common.names import valid_name

R = TypeVar("R", bound=Resource)

_MAX_NAME = 63


async def create_named(session: Session, build: Callable[[ObjectMeta], R], name: str | None, stem: str) -> R:
    """Create the object as `name`, or else as `stem` and the time. Raises `AlreadyExistsError` only for `name`."""
    names = dated_names(stem)
    while True:
        try:
            return await session.client.create(build(ObjectMeta(name=name or next(names), namespace=session.namespace)))
        except AlreadyExistsError:
            if name:
                raise


def dated_names(stem: str) -> Iterator[str]:
    """Yield names of at most 63 characters: `stem` and the time, and then that with -2, -3 and so on."""
    stamp = f"-{datetime.now(UTC):%Y-%m-%d-%H%M%S}"
    for attempt in itertools.count(1):
        suffix = f"{stamp}-{attempt}" if attempt > 1 else stamp
        yield valid_name(stem, _MAX_NAME - len(suffix)) + suffix
