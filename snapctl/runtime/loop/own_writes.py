"""Holding a key's next pass back until the cache shows what its last pass wrote."""

import asyncio
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from informers import Key
from informers.source import is_older
from snapctl.client.client import Client
from snapctl.client.writes import UnansweredWrite, Write
from snapctl.errors import ApiError, SnapctlError
from snapctl.model.kind import Kind, metadata_only
from snapctl.runtime.cache import reached
from snapctl.runtime.loop.caches import Scope

# A live watch that has not shown a write for this long never will: its versions cannot be compared.
PATIENCE = 60.0
_FIELDS_PATIENCE = 0.1


class _Expected(msgspec.Struct, frozen=True):
    """A write that one informer has yet to show."""

    scope: Scope
    key: Key
    uid: str
    version: str
    selected: bool
    gone: bool
    informer_version: str

    def is_met(self) -> bool:
        informer = self.scope.informer
        # The informer's version goes back when etcd is restored from a backup, which may have undone the write.
        if self.scope.is_off or is_older(informer.resource_version, self.informer_version):
            return True
        stored = informer.lister.stored(self.key)
        if stored is None or stored.metadata.uid != self.uid:
            # An object outside the selector causes no event, so the version may stand still.
            return not self.selected or not self.version or reached(informer.resource_version, self.version)
        return not self.gone and reached(stored.metadata.resource_version, self.version)


class OwnWrites:
    """What the last pass over each key wrote, until the cache has it. Without this a pass could repeat a create."""

    def __init__(self, scopes: Iterable[Scope], client: Client) -> None:
        self._client = client
        self._scopes: dict[str, list[Scope]] = {}
        # One scope for each informer, and a required one where there is a choice.
        for scope in {each.informer: each for each in sorted(scopes, key=lambda s: not s.watch.optional)}.values():
            self._scopes.setdefault(scope.kind.resource, []).append(scope)
        self._expected: dict[Key, list[_Expected]] = {}
        self._unanswered: dict[Key, list[UnansweredWrite]] = {}

    def expect(self, key: Key, writes: Sequence[Write], unanswered: Sequence[UnansweredWrite] = ()) -> None:
        """Note the writes of a pass over `key`."""
        for write in writes:
            metadata = write.stored.metadata
            for scope in self._scopes_of(write.kind, metadata.namespace):
                self._expected.setdefault(key, []).append(
                    _Expected(
                        scope,
                        Key(metadata.namespace, metadata.name),
                        metadata.uid,
                        metadata.resource_version,
                        scope.labels.matches(metadata.labels),
                        write.gone,
                        scope.informer.resource_version,
                    )
                )
        if cached := [each for each in unanswered if self._scopes_of(each.kind, each.target.namespace)]:
            self._unanswered[key] = cached

    def caught_up(self, key: Key) -> bool:
        """Whether the cache shows all that the last pass over `key` wrote."""
        if key in self._expected:
            if not all(expected.is_met() for expected in self._expected[key]):
                return False
            del self._expected[key]
        return key not in self._unanswered

    async def wait(self, key: Key) -> None:
        """Wait until `caught_up(key)`. If it raises, it can be called again."""
        for write in self._unanswered.get(key, ()):
            self.expect(key, await self._look_up(write))
        self._unanswered.pop(key, None)
        while not self.caught_up(key):
            unmet = next(expected for expected in self._expected[key] if not expected.is_met())
            if not await self._is_worth_waiting_for(unmet) and unmet in self._expected.get(key, ()):
                self._expected[key].remove(unmet)

    async def wait_for_all(self, timeout: float) -> None:
        """Wait until the cache shows what every pass wrote, or for `timeout` seconds."""
        with suppress(TimeoutError, SnapctlError):
            async with asyncio.timeout(timeout):
                for key in {*self._expected, *self._unanswered}:
                    await self.wait(key)

    def sweep(self) -> None:
        """Drop what is met, for keys that have no further pass to do so."""
        for key in list(self._expected):
            self.caught_up(key)

    def _scopes_of(self, kind: Kind[Any], namespace: str) -> list[Scope]:
        return [scope for scope in self._scopes.get(kind.resource, ()) if scope.namespace in (None, namespace)]

    async def _is_worth_waiting_for(self, expected: _Expected) -> bool:
        """Wait a while for a write to show. Returns False if it never will."""
        informer = expected.scope.informer
        late = expected.scope.watch.fields and not await _shows(expected, _FIELDS_PATIENCE)
        # Only the server can tell whether an object matches a field selector.
        if late and informer.lister.stored(expected.key) is None and not await self._matches_fields(expected):
            return False
        for _ in range(2):
            if await _shows(expected, PATIENCE / 2) or informer.error is not None:
                return True
        return False

    async def _matches_fields(self, expected: _Expected) -> bool:
        name = re.sub(r"[\\,=]", r"\\\g<0>", expected.key.name)
        fields = f"{expected.scope.watch.fields},metadata.name={name}"
        view = metadata_only(expected.scope.kind)
        return bool(await self._client.list(view, expected.key.namespace, fields=fields))

    async def _look_up(self, write: UnansweredWrite) -> list[Write]:
        """What the server shows now of an object whose write got no answer. The cache has to reach that."""
        kind, target = write.kind, write.target
        key = Key(target.namespace, target.name)
        cached = [scope.informer.lister.stored(key) for scope in self._scopes_of(kind, target.namespace)]
        view = metadata_only(kind)
        try:
            if target.name:
                found = await self._client.find(view, target.name, target.namespace)
                live = [] if found is None else [found]
            else:
                alike = self._client.iterate(view, target.namespace, labels=target.labels)
                live = [each async for each in alike if each.metadata.generate_name == target.generate_name]
        except (ApiError, ValueError) as error:
            if isinstance(error, ValueError) or error.code in (400, 403, 404, 405):
                return []  # asking again would not help
            raise
        return [Write(kind, each) for each in live] or [Write(kind, each, True) for each in cached if each]


async def _shows(expected: _Expected, timeout: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(timeout):
            await expected.scope.informer.wait_until(expected.is_met)
    return expected.is_met()
