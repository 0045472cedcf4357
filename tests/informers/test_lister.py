import pytest

from informers import Key, SharedInformerFactory, UnreadableError, reflector
from tests.informers.support import ConfigMap, Event, config_map, create_events, key, seen


def colours(obj):
    return obj.data["colours"].split()


def by(informer, value, **options):
    return [obj.metadata.name for obj in informer.lister.by("index", value, **options)]


async def test_a_lister_selects_by_namespace_and_labels(cluster):
    mine = {"test": cluster.namespace}
    await cluster.client.create(config_map("a", {**mine, "app": "web"}))
    await cluster.client.create(config_map("b", mine))
    elsewhere = config_map(cluster.namespace, {**mine, "app": "web"})
    elsewhere["metadata"]["namespace"] = "default"
    await cluster.client.create(elsewhere)
    factory = SharedInformerFactory(cluster.client)
    lister = factory.informer(ConfigMap, labels=mine).lister
    async with factory:
        assert (len(lister), len(lister.list(cluster.namespace)), lister.list("nowhere")) == (3, 2, [])
        assert sorted(lister.keys(labels="app=web")) == [Key("default", cluster.namespace), key(cluster, "a")]
        assert lister.keys(cluster.namespace, labels="!app") == [key(cluster, "b")]


async def test_an_index_added_while_running_is_filled_and_kept_current(cluster, follow):
    a = await cluster.client.create(config_map("a", colours="red red blue"))
    informer, heard = await follow(ConfigMap)
    informer.add_index("index", colours)
    b = await cluster.client.create(config_map("b", colours="red"))
    await heard.next("add a", "add b")
    assert (by(informer, "red"), by(informer, "blue")) == (["a", "b"], ["a"])
    await cluster.client.patch(a, {"data": {"colours": "green"}})
    await cluster.client.delete(b)
    await heard.next("update a", "delete b")
    assert [by(informer, colour) for colour in ("red", "blue", "green")] == [[], [], ["a"]]
    with pytest.raises(ValueError, match="already has an index 'index'"):
        informer.add_index("index", colours)
    with pytest.raises(LookupError, match="has no index 'other'"):
        informer.lister.by("other", "red")


async def test_an_index_added_in_the_middle_of_a_relist_is_complete(cluster, relay, follow, monkeypatch):
    def between_pages(request):
        if "continue=" in request.path:
            informer.add_index("index", lambda event: event.message)
            return True
        return False

    await create_events(cluster, "a", "b")
    informer, heard = await follow(Event)
    monkeypatch.setattr(reflector, "PAGE_SIZE", 2)
    relay.cut(stay_down=True)
    await create_events(cluster, "c")
    relay.heal()
    relay.delay(0, when=between_pages, times=1)
    relay.fail(410, when=lambda request: request.verb == "watch", times=1)
    await heard.next("add a", "add b", "add c")
    assert (by(informer, "first"), len(seen(relay, "list"))) == (["a", "b", "c"], 3)


async def test_an_object_that_an_index_function_fails_on_does_not_look_absent(cluster, follow, logs):
    informer, heard = await follow(ConfigMap)
    informer.add_index("index", colours)
    await cluster.client.create(config_map("good", colours="red"))
    bad = await cluster.client.create(config_map("bad"))
    await heard.next("add good", "add bad")
    with pytest.raises(UnreadableError, match="/bad cannot be indexed: the index function raised KeyError"):
        by(informer, "red")
    assert by(informer, "red", skip_unreadable=True) == ["good"]
    assert [log["event"] for log in logs] == ["an index function failed"]
    await cluster.client.patch(bad, {"data": {"colours": "red"}})
    await heard.next("update bad")
    assert by(informer, "red") == ["bad", "good"]


def test_keys_are_read_as_they_are_written():
    for each in (Key("ns", "a"), Key("", "a")):
        assert Key.parse(str(each)) == each
    for text in ("", "ns/", "a/b/c"):
        with pytest.raises(ValueError, match="write namespace/name"):
            Key.parse(text)
