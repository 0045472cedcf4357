import asyncio
import base64
import itertools
import re
import secrets

import pytest

from informers import ExpiredError, Informer, SharedInformerFactory, reflector
from snapctl import MissingKindError, Resource, untyped
from tests.informers.support import (
    ConfigMap,
    Event,
    Heard,
    Spec,
    Widget,
    compact,
    config_map,
    create_events,
    install_without_schema,
    key,
    names,
    seen,
    widget,
)


async def test_a_list_comes_in_pages(cluster, relay, follow, monkeypatch):
    monkeypatch.setattr(reflector, "PAGE_SIZE", 2)
    await create_events(cluster, *"abcde")
    informer, heard = await follow(Event)
    await heard.next(*(f"add {name}" for name in "abcde"))
    assert ["continue=" in request.path for request in seen(relay, "list")] == [False, True, True]
    assert f"resourceVersion={informer.resource_version}&" in seen(relay, "watch")[0].path


async def test_an_expired_page_token_restarts_the_list_without_pages(cluster, relay, monkeypatch):
    monkeypatch.setattr(reflector, "PAGE_SIZE", 2)
    first, *_ = await create_events(cluster, *"abc")
    client = await cluster.connect(via=relay)
    source = client.source(Event, namespace=cluster.namespace)
    list_page = type(source).list

    async def list_after_a_long_pause(self, *, limit, token):
        if token:
            await cluster.client.delete(first)
            await compact(cluster)
        return await list_page(self, limit=limit, token=token)

    monkeypatch.setattr(type(source), "list", list_after_a_long_pause)
    factory = SharedInformerFactory(client, namespace=cluster.namespace)
    heard = Heard(factory.informer(Event))
    async with factory:
        await heard.next("add b", "add c")
    assert ["limit=" in request.path for request in seen(relay, "list")] == [True, True, False]


async def test_bookmarks_advance_the_version_unheard_even_with_required_fields(cluster, widgets, follow, logs):
    watched = [await follow(kind, deadline=7) for kind in (Widget, ConfigMap, untyped("v1", "ConfigMap"))]
    before = [int(informer.resource_version) for informer, _ in watched]

    async def advanced():
        # The server sends a bookmark only if the kind changed earlier during that very watch.
        for elsewhere in (widget(cluster.namespace, 1), config_map(cluster.namespace)):
            elsewhere["metadata"] |= {"namespace": "default", "labels": {"change": secrets.token_hex(4)}}
            await cluster.client.apply(elsewhere)
        return all(int(each.resource_version) > was for (each, _), was in zip(watched, before, strict=True))

    await cluster.eventually(advanced)
    assert [(heard.calls, each.error, len(each.lister)) for each, heard in watched] == [([], None, 0)] * 3
    assert logs == []


async def test_changes_missed_while_history_expired_come_from_one_relist(cluster, relay, follow):
    a, b, _, d = await create_events(cluster, *"abcd")
    informer, heard = await follow(Event)
    await heard.next("add a", "add b", "add c", "add d")
    relay.cut(stay_down=True)
    await cluster.eventually(lambda: informer.error)
    await cluster.client.delete(a)
    await cluster.client.patch(b, {"message": "second"})
    await cluster.client.delete(d)
    await create_events(cluster, "d")
    await compact(cluster)
    assert names(informer) == list("abcd")
    relay.heal()

    await cluster.eventually(lambda: len(heard.calls) == 8)
    assert sorted(heard.calls[4:6]) == ["delete a", "delete d"]
    assert heard.calls[6:] == ["update b", "add d"]
    assert [each.message for each in heard.objects[6]] == ["first", "second"]
    assert informer.lister.get(key(cluster, "d")).metadata.uid != d["metadata"]["uid"]
    await cluster.eventually(lambda: informer.error is None)
    assert (names(informer), len(seen(relay, "list")), len(heard.calls)) == (list("bcd"), 2, 8)


async def test_a_410_inside_the_stream_is_an_expiry(cluster):
    [old] = await create_events(cluster, "a")
    await compact(cluster)
    watch = cluster.client.source(Event).watch(old["metadata"]["resourceVersion"])
    assert await anext(watch) == []
    with pytest.raises(ExpiredError, match="cannot watch events"):
        await anext(watch)


@pytest.mark.parametrize(("code", "lists"), [(410, 2), (504, 2), (429, 1), (500, 1), (403, 2)])
async def test_a_refused_watch_relists_only_if_its_version_is_in_doubt(cluster, relay, follow, code, lists):
    informer, heard = await follow(ConfigMap)
    relay.fail(code, when=lambda request: request.verb == "watch", times=1, retry_after=60)
    relay.cut()
    await cluster.client.create(config_map("a"))
    await heard.next("add a")
    await cluster.eventually(lambda: len(seen(relay, "watch")) == 3 and informer.error is None)
    assert len(seen(relay, "list")) == lists


async def test_a_cut_watch_goes_on_from_its_last_event(cluster, relay, follow):
    _, heard = await follow(ConfigMap)
    a = await cluster.client.create(config_map("a"))
    await heard.next("add a")
    relay.cut()
    await cluster.client.delete(a)
    await cluster.client.create(config_map("a"))
    await heard.next("delete a", "add a")
    assert len(seen(relay, "list")) == 1


async def test_a_watch_that_is_silent_after_a_cut_asks_for_the_servers_version(cluster, relay, follow):
    await follow(ConfigMap)
    await cluster.eventually(lambda: seen(relay, "watch"))
    relay.cut()
    await cluster.eventually(lambda: len(seen(relay, "list")) == 2 and len(seen(relay, "watch")) >= 3)
    assert re.search(r"limit=1\b", seen(relay, "list")[1].path)


@pytest.mark.parametrize("code", [429, 500])
async def test_a_failing_list_backs_off_is_logged_once_and_recovers(cluster, relay, follow, logs, code):
    relay.fail(code, times=4, retry_after=60)
    informer, _ = await follow(ConfigMap)
    gaps = [after.at - before.at for before, after in itertools.pairwise(seen(relay, "list"))]
    assert [gap >= 0.019 * 2**number for number, gap in enumerate(gaps)] == [True] * 4
    assert [log["event"] for log in logs] == [
        f"cannot list configmaps in {cluster.namespace}: the relay answered {code}",
        f"watching {informer.source} again",
    ]


def test_backoff_doubles_to_its_cap_with_jitter_and_resets_when_calm():
    backoff = reflector.Backoff()
    for now, least in [(0, 0.4), (1, 0.8), (2, 1.6), (3, 3.2), (4, 5), (100, 5), (221, 0.4), (222, 0.8)]:
        assert least <= backoff.next_delay(1000 + now) <= 2 * least


async def test_a_6_mb_line_and_a_1_mib_secret_arrive_with_what_follows_them(cluster, relay, follow):
    _, maps = await follow(ConfigMap)
    _, secret_events = await follow(untyped("v1", "Secret"))
    text = "<" * (2**20 - 100)  # the server writes each as six bytes
    await cluster.client.create(config_map("big", text=text))
    await cluster.client.create(config_map("small"))
    data = {"blob": base64.b64encode(bytes(2**20)).decode()}
    for name, content in (("big", data), ("small", {})):
        await cluster.client.create({**config_map(name, **content), "kind": "Secret"})
    await maps.next("add big", "add small")
    await secret_events.next("add big", "add small")
    assert maps.objects[0][0].data == {"text": text}
    assert secret_events.objects[0][0]["data"] == data
    assert len(seen(relay, "list")) == len(seen(relay, "watch")) == 2


async def test_silent_connections_are_replaced_without_a_relist(cluster, relay, quick_backoff):
    client = await cluster.connect(via=relay, deadline=2)
    factory = SharedInformerFactory(client, namespace=cluster.namespace)
    handlers = [Heard(factory.informer(ConfigMap, labels=f"n!={number}")) for number in range(3)]
    async with factory:
        await asyncio.gather(*(client.request("GET", "/version") for _ in range(5)))  # fills the pool
        relay.silence()
        await cluster.client.create(config_map("a"))
        for heard in handlers:
            await heard.next("add a")
        assert await client.find(ConfigMap, "a")
    assert len(seen(relay, "list")) == 3


async def test_a_crd_that_is_removed_and_created_again_is_followed(cluster, follow):
    api_version = f"{secrets.token_hex(4)}.example.com/v1"

    class Passing(Resource, api_version=api_version, kind="Widget", plural="widgets"):
        spec: Spec

    informer, heard = await follow(Passing, wait=False)
    for name in ("a", "b"):
        await cluster.eventually(lambda: isinstance(informer.error, MissingKindError))
        assert "install its CRD" in str(informer.error)
        definition = await install_without_schema(cluster, Passing)
        await cluster.client.create(widget(name, 1, api_version))
        await heard.next(f"add {name}")
        await cluster.client.delete(definition)
        await heard.next(f"delete {name}")


async def test_over_100_open_watches_do_not_block_a_request(cluster):
    factory = SharedInformerFactory(cluster.client, namespace=cluster.namespace)
    handlers = [Heard(factory.informer(ConfigMap, fields=f"metadata.name=n{number}")) for number in range(110)]
    async with factory, asyncio.timeout(10):
        await cluster.client.create(config_map("n109"))
        await handlers[109].next("add n109")


async def test_an_informer_runs_once_and_takes_no_handler_after_it_stopped(cluster):
    informer = Informer(cluster.client.source(ConfigMap, namespace=cluster.namespace))
    running = asyncio.create_task(informer.run())
    await informer.wait_until(lambda: informer.has_synced)
    running.cancel()
    await asyncio.wait([running])
    assert informer.has_synced
    with pytest.raises(RuntimeError, match="already been run"):
        await informer.run()
    with pytest.raises(RuntimeError, match="has stopped"):
        informer.add_event_handler(on_add=print)
