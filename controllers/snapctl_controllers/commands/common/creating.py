"""Creating an object under the name that the user gave, or else under a free one."""

import itertools
from collections.abc import Callable
from datetime import UTC, datetime
from typing import TypeVar

from snapctl import AlreadyExistsError, ObjectMeta, Resource
from snapctl_controllers.commands.common.session import Session
from snapctl_controllers.common.names import valid_name

R = TypeVar("R", bound=Resource)

_MAX_NAME = 63


async def create_named(session: Session, build: Callable[[ObjectMeta], R], name: str | None, stem: str) -> R:
    """Create the object as `name`, or else as `stem` and the time. Raises `AlreadyExistsError` only for `name`."""
    stamp, attempts = f"-{datetime.now(UTC):%Y-%m-%d-%H%M%S}", itertools.count(2)
    suffix = stamp
    while True:
        chosen = name or valid_name(stem, _MAX_NAME - len(suffix)) + suffix
        try:
            return await session.client.create(build(ObjectMeta(name=chosen, namespace=session.namespace)))
        except AlreadyExistsError:
            if name:
                raise
            suffix = f"{stamp}-{next(attempts)}"
