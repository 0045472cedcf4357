import asyncio

import msgspec
import pytest
from kubernetes.client import V1ConfigMap

from informers import Key, UnreadableError, subscription
from snapctl.model.kind import field_of
from tests.informers.support import FORMS, ConfigMap, Heard, config_map, key, names, seen


@pytest.mark.parametrize("form", FORMS)
async def test_each_form_is_listed_and_watched(cluster, follow, form):
    a = await cluster.client.create(config_map("a", text="1"))
    informer, heard = await follow(FORMS[form])
    [listed] = await heard.next("add a")
    await cluster.client.patch(a, {"data": {"text": "2"}})
    old, new = await heard.next("update a")
    assert old == listed
    assert informer.lister.list() == [informer.lister.get(key(cluster, "a"))] == [new]
    assert type(new) is (dict if form == "dict" else FORMS[form])
    expected = [None, None] if form == "metadata" else [{"text": "1"}, {"text": "2"}]
    assert [field_of(old, "data"), field_of(new, "data")] == expected
    await cluster.client.delete(a)
    [last] = await heard.next("delete a")
    assert (field_of(last, "data"), informer.lister.get(Key.of(last))) == (expected[1], None)


async def test_metadata_only_leaves_the_data_on_the_server(cluster, monkeypatch):
    a = await cluster.client.create(config_map("a", text="kept-there"))
    source = cluster.client.source(FORMS["metadata"], namespace=cluster.namespace)
    listed = await source.transport.send(source._request("list", {}))
    watch = source._request("watch", {"watch": "true", "resourceVersion": a["metadata"]["resourceVersion"]})
    await cluster.client.delete(a)
    watched = b""
    async for chunk in (stream := source.transport.stream(watch)):
        if (watched := watched + chunk).endswith(b"\n"):
            await stream.aclose()
    for body in (listed, watched):
        assert b'"name":"a"' in body
        assert b"kept-there" not in body


async def test_leaving_the_selector_is_a_delete(cluster, follow):
    _, heard = await follow(ConfigMap, labels={"app": "web"})
    await cluster.client.create(config_map("other"))
    a = await cluster.client.create(config_map("a", {"app": "web"}))
    await cluster.client.patch(a, {"metadata": {"labels": {"app": "db"}}})
    await heard.next("add a", "delete a")


async def test_late_handlers_see_every_change_once_and_in_order(cluster, follow, monkeypatch):
    monkeypatch.setattr(subscription, "TIME_SLICE", -1)  # one call a turn, so that changes meet a backlog
    await asyncio.gather(*(cluster.client.create(config_map(f"idle-{number}")) for number in range(30)))
    counter = await cluster.client.create(config_map("z", n="0"))
    informer, _ = await follow(ConfigMap)

    async def count():
        for number in range(1, 21):
            await cluster.client.patch(counter, {"data": {"n": str(number)}})

    counting, handlers = asyncio.create_task(count()), []
    while not counting.done():
        handlers.append(Heard(informer))
        await asyncio.sleep(0.005)
    await counting
    await cluster.client.delete(counter)
    await cluster.eventually(lambda: all("delete z" in heard.calls for heard in handlers))
    for heard in handlers:
        numbers = [int(objects[-1].data["n"]) for objects in heard.objects[30:-1]]
        assert [call.split()[0] for call in heard.calls[:32]].count("add") == 31
        assert numbers == list(range(numbers[0], 21))


async def test_a_handler_has_synced_once_it_was_told_of_the_first_list(cluster, relay, follow):
    await cluster.client.create(config_map("a"))
    informer, _ = await follow(ConfigMap, wait=False)
    initial = []
    heard = Heard(informer, on_initial=lambda obj: initial.append((informer.has_synced, heard.subscription.has_synced)))
    assert not informer.has_synced
    await cluster.eventually(lambda: heard.subscription.has_synced)
    await cluster.client.create(config_map("b"))
    await heard.next("add b")
    assert initial == [(True, False)]
    relay.cut(stay_down=True)
    await cluster.eventually(lambda: informer.error)
    assert (informer.has_synced, heard.subscription.has_synced, names(informer)) == (True, True, ["a", "b"])


async def test_a_resync_replays_the_store_to_those_who_asked_without_a_request(cluster, relay, follow):
    await cluster.client.create(config_map("a"))
    informer, quiet = await follow(ConfigMap)
    old, new = await Heard(informer, resync=0.001).next("add a", "update a")
    assert old is new
    assert (quiet.calls, len(relay.requests)) == (["add a"], 2)


async def test_a_removed_handler_hears_no_more_even_from_its_backlog(cluster, follow):
    for name in "ab":
        await cluster.client.create(config_map(name))
    informer, staying = await follow(ConfigMap)
    calls = []
    leaving = informer.add_event_handler(on_add=lambda obj: (calls.append(obj.metadata.name), leaving.remove()))
    await cluster.client.create(config_map("c"))
    await staying.next("add a", "add b", "add c")
    assert calls == ["a"]


@pytest.mark.parametrize("error", [KeyError, asyncio.CancelledError])
async def test_a_failing_handler_is_logged_and_disturbs_nobody(cluster, follow, logs, error):
    def fail(obj):
        raise error

    informer, _ = await follow(ConfigMap)
    informer.add_event_handler(on_add=fail)
    heard = Heard(informer)
    for name in "ab":
        await cluster.client.create(config_map(name))
    await heard.next("add a", "add b")
    assert [log["key"] for log in logs] == [str(key(cluster, name)) for name in "ab"]


async def test_an_async_handler_is_refused(follow):
    informer, _ = await follow(ConfigMap, wait=False)
    with pytest.raises(TypeError, match=r"must be a plain def.*WorkQueue"):
        informer.add_event_handler(on_add=asyncio.sleep)


def strip_view(obj):
    return msgspec.structs.replace(obj, data={"size": str(len(obj.data["text"]))})


def strip_official(obj):
    obj.data = {"size": str(len(obj.data["text"]))}
    return obj


@pytest.mark.parametrize(("kind", "transform"), [(ConfigMap, strip_view), (V1ConfigMap, strip_official)])
async def test_a_transform_runs_before_the_store_and_the_handlers(cluster, follow, kind, transform):
    a = await cluster.client.create(config_map("a", text="x"))
    informer, heard = await follow(kind, transform=transform)
    await cluster.client.patch(a, {"data": {"text": "xx"}})
    await cluster.client.delete(a)
    await cluster.client.create(config_map("b", text="xxx"))
    await heard.next("add a", "update a", "delete a", "add b")
    assert [objects[-1].data for objects in heard.objects] == [{"size": size} for size in "1223"]
    assert [obj.data for obj in informer.lister.list()] == [{"size": "3"}]


@pytest.mark.parametrize(
    ("transform", "reason"),
    [
        (lambda obj: obj["nothing"], "raised KeyError"),
        (lambda obj: None, "raised TypeError"),
        (lambda obj: {**obj, "metadata": {"name": "other"}}, "changed its name"),
    ],
)
async def test_an_object_that_a_transform_spoils_does_not_look_absent(cluster, relay, follow, transform, reason):
    await cluster.client.create(config_map("a"))
    informer, _ = await follow(FORMS["dict"], transform=transform)
    with pytest.raises(UnreadableError, match=f"/a cannot be read: the transform {reason}"):
        informer.lister.get(key(cluster, "a"))
    assert len(seen(relay, "list")) == 1
