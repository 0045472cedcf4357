"""Reading your own writes: what the last pass of each key wrote, until the cache has it."""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from informers import Informer, Key, Selector
from snapctl.client.client import Client
from snapctl.client.writes import UnansweredWrite, Write
from snapctl.errors import ApiError, SnapctlError
from snapctl.model.kind import Kind, metadata_only
from snapctl.runtime.cache import reached

# A live watch that has not shown a write for this long never will: its versions cannot be compared.
PATIENCE = 60.0
_LOOK_UP_RETRY = 1.0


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
        if stored is None or stored.metadata.uid != self.uid:
            # An object outside the selector causes no event, so the version may stand still.
            return not self.selected or not self.version or reached(self.informer.resource_version, self.version)
        return not self.gone and reached(stored.metadata.resource_version, self.version)


class OwnWrites:
    def __init__(self, scopes: Iterable[Scope], client: Client) -> None:
        self._client = client
        self._scopes: dict[str, list[Scope]] = {}
        for scope in scopes:
            self._scopes.setdefault(scope.resource, []).append(scope)
        self._expected: dict[Key, list[_Expected]] = {}
        self._unanswered: dict[Key, list[UnansweredWrite]] = {}

    def expect(self, key: Key, writes: Sequence[Write], unanswered: Sequence[UnansweredWrite] = ()) -> None:
        for write in writes:
            metadata = write.stored.metadata
            for scope in self._scopes_of(write.kind, metadata.namespace):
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
        if cached := [each for each in unanswered if self._scopes_of(each.kind, each.target.namespace)]:
            self._unanswered[key] = cached

    def caught_up(self, key: Key) -> bool:
        if key in self._expected:
            if not all(expected.is_met() for expected in self._expected[key]):
                return False
            del self._expected[key]
        return key not in self._unanswered

    async def wait(self, key: Key) -> None:
        for write in self._unanswered.pop(key, ()):
            self.expect(key, await self._outcome(write))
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

    def _scopes_of(self, kind: Kind[Any], namespace: str) -> list[Scope]:
        return [scope for scope in self._scopes.get(kind.resource, ()) if scope.namespace in (None, namespace)]

    async def _outcome(self, write: UnansweredWrite) -> list[Write]:
        """Whatever became of the write, the cache has to reach what the server shows now."""
        kind, target = write.kind, write.target
        key = Key(target.namespace, target.name)
        cached = [scope.informer.lister.stored(key) for scope in self._scopes_of(kind, target.namespace)]
        view = metadata_only(kind)
        while True:
            try:
                if target.name:
                    found = await self._client.find(view, target.name, target.namespace)
                    live = [] if found is None else [found]
                else:
                    alike = self._client.iterate(view, target.namespace, labels=target.labels)
                    live = [each async for each in alike if each.metadata.generate_name == target.generate_name]
                return [Write(kind, each) for each in live] or [Write(kind, each, True) for each in cached if each]
            except (SnapctlError, ValueError) as error:
                if isinstance(error, ValueError) or (isinstance(error, ApiError) and error.code in (400, 403, 404)):
                    return []  # asking again would not help
            await asyncio.sleep(_LOOK_UP_RETRY)
