"""Deciding whether this replica may run a pass over a key, and fencing that pass with its shard's Lease."""

from collections.abc import Mapping
from dataclasses import replace

from informers import Key
from snapctl.runtime.context import Services
from snapctl.runtime.election.tenure import Tenure
from snapctl.runtime.lasting_warnings import LastingWarnings
from snapctl.runtime.shard_informer import home_of, shard_of, shard_of_namespace


class ShardGate:
    """The shards of one sharded controller. `tenures` is live: those that the replica holds now, by shard."""

    def __init__(self, sharded: str, count: int, tenures: Mapping[int, Tenure]) -> None:
        self._by_object = sharded == "object"
        self._count = count
        self._tenures = tenures
        self._services: dict[Tenure, Services] = {}

    def shard_of(self, key: Key) -> int:
        return shard_of(str(key), self._count) if self._by_object else shard_of_namespace(home_of(key), self._count)

    def tenure_of(self, key: Key) -> Tenure | None:
        """The tenure under which a pass over the key may start now, if there is one."""
        tenure = self._tenures.get(self.shard_of(key))
        return tenure if tenure is not None and tenure.is_serving else None

    def services(self, tenure: Tenure, common: Services) -> Services:
        """What the passes of one tenure share. Their writes and their events end with it."""
        if tenure not in self._services:
            self._services[tenure] = _fenced(common, tenure)
        return self._services[tenure]

    def forget_warnings(self, key: Key) -> None:
        tenure = self._tenures.get(self.shard_of(key))
        if tenure in self._services:
            self._services[tenure].warnings.forget(key)

    def forget_others(self) -> None:
        """Drop what belongs to tenures that have ended."""
        self._services = {each: its for each, its in self._services.items() if self._tenures.get(each.shard) is each}


def _fenced(common: Services, tenure: Tenure) -> Services:
    def fence() -> None:
        common.fence()
        tenure.fence()

    recorder = common.recorder.fenced(tenure.fence)
    return replace(
        common,
        fence=fence,
        client=common.client._also_fenced(tenure.fence, tenure.writing),
        recorder=recorder,
        warnings=LastingWarnings(recorder, common.clock),
    )
