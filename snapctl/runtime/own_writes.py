"""Reading your own writes: what the last pass of each key wrote, until the cache has it."""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from informers import Informer, Key, Selector
from snapctl.client.client import Write
from snapctl.runtime.cache import reached

# A live watch that has not shown a write for this long never will: its versions cannot be compared.
PATIENCE = 60.0


@dataclass(frozen=True, slots=True)
class Scope:
    """Which objects an informer can hold."""

    informer: Informer[Any]
    resource: str
    namespace: str | None
    labels: Selector


@dataclass(frozen=True, slots=True)
class _Expected:
    informer: Informer[Any]
    key: Key
    uid: str
    version: str
    selected: bool
    gone: bool

    def is_met(self) -> bool:
        stored = self.informer.lister.stored(self.key)
        held = stored is not None and stored.metadata.uid == self.uid
        if not held:
            # An object outside the selector causes no event, so the version may stand still.
            return not self.selected or not self.version or reached(self.informer.resource_version, self.version)
        assert stored is not None
        return not self.gone and reached(stored.metadata.resource_version, self.version)


class OwnWrites:
    def __init__(self, scopes: Iterable[Scope]) -> None:
        self._scopes: dict[str, list[Scope]] = {}
        for scope in scopes:
            self._scopes.setdefault(scope.resource, []).append(scope)
        self._expected: dict[Key, list[_Expected]] = {}

    def expect(self, key: Key, writes: Sequence[Write]) -> None:
        for write in writes:
            metadata = write.stored.metadata
            for scope in self._scopes.get(write.kind.resource, ()):
                if scope.namespace in (None, metadata.namespace):
                    self._expected.setdefault(key, []).append(
                        _Expected(
                            scope.informer,
                            Key(metadata.namespace, metadata.name),
                            metadata.uid,
                            metadata.resource_version,
                            scope.labels.matches(metadata.labels),
                            write.gone,
                        )
                    )

    def caught_up(self, key: Key) -> bool:
        if key in self._expected:
            if not all(expected.is_met() for expected in self._expected[key]):
                return False
            del self._expected[key]
        return True

    async def wait(self, key: Key) -> None:
        while not self.caught_up(key):
            unmet = next(expected for expected in self._expected[key] if not expected.is_met())
            for _ in range(2):
                with suppress(TimeoutError):
                    async with asyncio.timeout(PATIENCE / 2):
                        await unmet.informer.wait_until(unmet.is_met)
                if unmet.is_met() or unmet.informer.error is not None:
                    break
            else:
                self._expected[key].remove(unmet)

    def sweep(self) -> None:
        """Forget keys that will have no further pass."""
        for key in list(self._expected):
            self.caught_up(key)
