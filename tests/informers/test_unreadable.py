import pytest
from kubernetes.client import V1Deployment

from informers import UnreadableError
from snapctl import Kind
from snapctl.client.http.messages import Request
from tests.informers.support import Widget, key, names, seen, widget

pytestmark = pytest.mark.usefixtures("widgets")

# The server lets no built-in object break its official model, so that model reads a custom kind here.
OFFICIAL = Kind("informers.example.com/v1", "Widget", "widgets", True, V1Deployment)
both_forms = pytest.mark.parametrize("kind", [Widget, OFFICIAL], ids=["typed", "official"])


def spec(size):
    return {"spec": {"size": size, "replicas": size, "selector": {}, "template": {}}}


async def create(cluster, name, size):
    return await cluster.client.create(widget(name, size) | spec(size))


@both_forms
@pytest.mark.parametrize("arrival", ["listed", "watched"])
async def test_one_unreadable_object_among_nine_is_reported_and_never_looks_absent(
    cluster, follow, logs, kind, arrival
):
    if arrival == "watched":
        informer, heard = await follow(kind)
    await create(cluster, "bad", "hunter2")
    for number in range(9):
        await create(cluster, f"good-{number}", number)
    if arrival == "listed":
        informer, heard = await follow(kind)
    await heard.next(*(f"add good-{number}" for number in range(9)))
    informer.add_index("spec", lambda obj: str(obj.spec))
    informer.add_index("name", lambda obj: obj.metadata.name)

    lister, bad = informer.lister, key(cluster, "bad")
    for read in (lambda: lister.get(bad), lister.list, lambda: lister.by("spec", ""), lambda: lister.by("name", "bad")):
        with pytest.raises(UnreadableError, match=rf"{bad} cannot be .*\$\.spec\.") as raised:
            read()
        assert "hunter2" not in str(raised.value)
    assert (informer.unreadable, len(names(informer)), len(lister.list(skip_unreadable=True))) == ([bad], 10, 9)
    assert (len(lister.by("name", "good-0")), lister.list(labels="app=web")) == (1, [])
    assert [f"{bad} cannot be read and is set aside" in log["event"] for log in logs] == [True]
    assert "hunter2" not in str(logs)


@both_forms
async def test_handlers_pick_up_where_an_object_turned_unreadable(cluster, follow, kind):
    informer, heard = await follow(kind)
    a = await create(cluster, "a", "bad")
    for size in (1, "bad", "worse", 2, "bad"):
        await cluster.client.patch(a, spec(size))
    await cluster.client.delete(a)
    await cluster.client.delete(await create(cluster, "never-read", "bad"))
    await create(cluster, "b", 3)
    await heard.next("add a", "update a", "delete a", "add b")
    sizes = [[obj.spec.size if kind is Widget else obj.spec.replicas for obj in call] for call in heard.objects]
    assert (sizes, informer.unreadable, names(informer)) == ([[1], [1, 2], [2], [3]], [], ["b"])


async def test_an_object_nested_deeper_than_the_stack_does_not_stop_its_kind(cluster, relay, follow):
    watching = await follow(Widget)
    nested = "[" * 9900 + '"]}"' + "]" * 9900
    body = f'{{"apiVersion":"{OFFICIAL.api_version}","kind":"Widget","metadata":{{"name":"deep"}},"spec":{nested}}}'
    path = f"/apis/{OFFICIAL.api_version}/namespaces/{cluster.namespace}/widgets"
    await cluster.client._transport.send(Request("POST", path, "create", body=body.encode()))
    try:
        await create(cluster, "flat", 1)
        for informer, heard in (watching, await follow(Widget), await follow(OFFICIAL)):
            await heard.next("add flat")
            assert informer.unreadable == [key(cluster, "deep")]
        assert len(seen(relay, "list")) == 3
    finally:
        await cluster.client._transport.send(Request("DELETE", f"{path}/deep", "delete"))
