"""`by_live` answers as the server would, while the cache shows nothing new."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from snapctl import Controller, Index, UnreadableError
from snapctl.client import catching_up
from snapctl.runtime.live_index import FEW
from tests.snapctl.support import Note, Passes, Widget, create_all, note, widget

BY_COLOUR = Index(Note, lambda it: it.data["colour"])


@asynccontextmanager
async def frozen_cache(cluster, others):
    """The cache of some notes and `others` more, and its relay, through which its watch passes nothing further."""
    red, runtimes = {"colour": "red"}, []

    @asynccontextmanager
    async def lifespan(runtime):
        runtimes.append(runtime)
        yield

    await create_all(cluster.client, (note(f"other-{n}", {"colour": "blue"}) for n in range(others)))
    await create_all(cluster.client, (note(name, red) for name in ("stays", "goes", "fades")))
    relay = await cluster.relay()
    controller = Controller(Widget, Passes(), indexes=[BY_COLOUR], lifespan=lifespan)
    async with cluster.running(controller, client=await cluster.connect(via=relay)):
        await cluster.eventually(lambda: runtimes)
        relay.delay(600, when=lambda it: it.verb == "watch" and not is_short_watch(it))
        await cluster.client.create(note("comes", red))
        await cluster.client.delete(await cluster.client.get(Note, "goes"))
        await cluster.client.patch(note("fades"), {"data": {"colour": "pink"}})
        await cluster.client.patch(note("other-0"), {"data": red})
        cache = runtimes[0].cache[Note]
        assert names(cache.by(BY_COLOUR, "red")) == ["fades", "goes", "stays"]
        relay.requests.clear()
        yield cache, relay


def is_short_watch(request):
    return request.verb == "watch" and request.path.endswith("timeoutSeconds=1")


def names(notes):
    return [each.metadata.name for each in notes]


def full_lists(relay):
    return sum(each.verb == "list" and "limit=500" in each.path for each in relay.requests)


@pytest.mark.parametrize(("others", "lists"), [(1, 1), (FEW, 0)])
async def test_it_sees_every_change_and_lists_only_a_few_objects(cluster, others, lists):
    async with frozen_cache(cluster, others) as (cache, relay):
        await cluster.client.create(widget("moves-the-version-on"))
        found = await cache.by_live(BY_COLOUR, "red", namespace=cluster.namespace)
        assert (names(found), full_lists(relay)) == (["comes", "other-0", "stays"], lists)


async def test_an_event_at_the_servers_version_ends_the_wait(cluster, monkeypatch):
    monkeypatch.setattr(catching_up, "_MOST_WATCHES", 1)  # so that no watch can show that nothing more comes
    async with frozen_cache(cluster, FEW) as (cache, relay):
        relay.delay(0.3, when=is_short_watch)
        asking = asyncio.create_task(cache.by_live(BY_COLOUR, "red"))
        await cluster.eventually(lambda: any(map(is_short_watch, relay.requests)))
        await cluster.client.patch(note("other-1"), {"data": {"colour": "green"}})
        assert (names(await asking), full_lists(relay)) == (["comes", "other-0", "stays"], 0)


@pytest.mark.parametrize("fault", ["expired", "silent"])
async def test_it_lists_if_the_changes_cannot_be_had(cluster, fault):
    async with frozen_cache(cluster, FEW) as (cache, relay):
        relay.fail(410, when=is_short_watch) if fault == "expired" else relay.delay(600, when=is_short_watch)
        assert names(await cache.by_live(BY_COLOUR, "red")) == ["comes", "other-0", "stays"]
        assert full_lists(relay) == 1


async def test_it_lists_if_the_servers_own_watch_is_behind(cluster, monkeypatch):
    async def shows_nothing(*_):
        await asyncio.sleep(1)
        return []

    monkeypatch.setattr(catching_up, "_watch", shows_nothing)
    async with frozen_cache(cluster, FEW) as (cache, _):
        await cluster.client.create(note("more", {"colour": "red"}))
        assert names(await cache.by_live(BY_COLOUR, "red")) == ["comes", "more", "other-0", "stays"]


@pytest.mark.parametrize("others", [1, FEW])
async def test_an_object_that_cannot_be_indexed_never_looks_absent(cluster, others):
    async with frozen_cache(cluster, others) as (cache, _):
        odd = await cluster.client.create(note("odd"))
        with pytest.raises(UnreadableError, match="odd cannot be indexed"):
            await cache.by_live(BY_COLOUR, "red")
        await cluster.client.delete(odd)
        assert len(await cache.by_live(BY_COLOUR, "red")) == 3


async def test_a_namespace_that_is_not_cached_is_listed(cluster):
    elsewhere = f"{cluster.namespace}-far"
    await cluster.client.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": elsewhere}})
    await cluster.client.create(note("far", {"colour": "red"}, namespace=elsewhere))
    async with frozen_cache(cluster, FEW) as (cache, _):
        assert names(await cache.by_live(BY_COLOUR, "red", namespace=elsewhere)) == ["far"]


async def test_it_lists_if_the_cache_has_missed_an_object_as_after_a_restore_of_etcd(cluster):
    async with frozen_cache(cluster, FEW) as (cache, relay):
        cache.informers[0]._store.remove(cluster.namespace, "stays")
        relay.delay(0.3, when=is_short_watch)
        asking = asyncio.create_task(cache.by_live(BY_COLOUR, "red"))
        await cluster.eventually(lambda: any(map(is_short_watch, relay.requests)))
        await cluster.client.create(note("reaches-the-version", {"colour": "green"}))
        assert names(await asking) == ["comes", "other-0", "stays"]
