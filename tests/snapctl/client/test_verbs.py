import pytest
from kubernetes.client import V1ConfigMap, V1ObjectMeta, V1Secret

from snapctl import (
    AlreadyExistsError,
    ApiError,
    ConflictError,
    ForbiddenError,
    MissingKindError,
    Model,
    NotFoundError,
    ObjectMeta,
    Resource,
    UnreadableError,
    metadata_only,
    untyped,
)
from tests.snapctl.support import (
    FINALIZER,
    LOOSE,
    Note,
    Widget,
    WidgetStatus,
    create_all,
    grant,
    loose,
    note,
    widget,
    written,
)

LABEL = {"metadata": {"labels": {"a": "b"}}}
ADD_LABEL = [{"op": "add", "path": "/metadata/labels", "value": {"a": "b"}}]
WRITES = {
    "merge patch": lambda client, obj: client.patch(obj, LABEL),
    "JSON patch": lambda client, obj: client.patch(obj, ADD_LABEL),
    "guarded merge patch": lambda client, obj: client.patch(obj, LABEL, guard=True),
    "guarded JSON patch": lambda client, obj: client.patch(obj, ADD_LABEL, guard=True),
    "guarded delete": lambda client, obj: client.delete(obj, guard=True),
    "status": lambda client, obj: client.set_status(obj, WidgetStatus(count=1)),
    "status by JSON patch": lambda client, obj: client.patch(
        obj, [{"op": "add", "path": "/status", "value": {"count": 1}}], subresource="status"
    ),
    "finalizers": lambda client, obj: client.change_finalizers(obj, add=[FINALIZER]),
    "finalizers by merge patch": lambda client, obj: client.patch(obj, {"metadata": {"finalizers": [FINALIZER]}}),
}


@pytest.mark.parametrize("write", WRITES)
async def test_no_write_lands_on_a_later_object_of_the_same_name(cluster, write):
    client = cluster.client
    await client.delete(first := await client.create(widget("a")))
    second = await client.create(widget("a"))
    with pytest.raises(ConflictError):
        await WRITES[write](client, first)
    await client.delete(first)  # it is gone already, which is no error
    assert await client.get(Widget, "a") == second


@pytest.mark.parametrize("write", WRITES)
async def test_only_a_plain_patch_lands_on_an_object_that_has_changed(cluster, write):
    client = cluster.client
    stale = await client.create(widget("a"))
    fresh = await client.patch(stale, {"spec": {"size": 2}})
    if write not in ("merge patch", "JSON patch"):
        with pytest.raises(ConflictError):
            await WRITES[write](client, stale)
        stale = fresh
    await WRITES[write](client, stale)
    assert await client.find(Widget, "a") != fresh


@pytest.mark.parametrize(
    "obj",
    [note("a"), V1ConfigMap(metadata=V1ObjectMeta(name="a")), loose("a"), widget("a")],
    ids=["view", "official", "dict", "custom"],
)
async def test_each_form_comes_back_as_it_was_sent(cluster, obj):
    client, kind = cluster.client, LOOSE if isinstance(obj, dict) else type(obj)
    made = await client.create(obj)
    assert type(made) is type(obj)
    assert [made] == [await client.get(kind, "a")] == await client.list(kind, cluster.namespace)
    with pytest.raises(AlreadyExistsError, match=f"{cluster.namespace}/a"):
        await client.create(obj)
    await client.delete(made)
    assert await client.find(kind, "a") is None
    with pytest.raises(NotFoundError):
        await client.patch(made, LABEL)


async def test_a_list_follows_pages_and_selectors(cluster, monkeypatch):
    monkeypatch.setattr("snapctl.client.client._PAGE_SIZE", 2)
    await create_all(cluster.client, (note(f"n{n}", labels={"odd": str(n % 2)}) for n in range(7)))

    async def names(**selectors):
        return [each.metadata.name for each in await cluster.client.list(Note, cluster.namespace, **selectors)]

    assert await names() == [f"n{n}" for n in range(7)]
    assert await names(labels={"odd": "1"}, fields="metadata.name!=n3") == ["n1", "n5"]


class Phase(Model):
    phase: str | None = None
    detail: dict[str, str] | None = None


class Narrow(Resource, api_version=LOOSE.api_version, kind="Loose", plural="looses", view=True):
    status: Phase | None = None


async def test_without_a_status_subresource_unknown_fields_survive_and_no_null_is_stored(cluster):
    relay = await cluster.relay()
    client = await cluster.connect(via=relay)
    await cluster.client.create(loose("a", spec={"unknown": 1}, status={"theirs": 2}))
    obj = await client.set_status(await client.get(Narrow, "a"), Phase(phase="Up", detail={"a": "1", "b": "2"}))
    obj = await client.set_status(obj, Phase(detail={"b": "2"}))
    obj = await client.change_finalizers(obj, add=[FINALIZER])
    assert await client.set_status(obj, Phase(detail={"b": "2"})) is obj
    assert await client.change_finalizers(obj, add=[FINALIZER], remove=["a.example/absent"]) is obj
    stored = await client.get(LOOSE, "a")
    assert (stored["spec"], stored["status"]) == ({"unknown": 1}, {"theirs": 2, "detail": {"b": "2"}})
    assert (len(written(relay, "looses/status")), len(written(relay, "looses"))) == (1, 3)

    fresh = await client.set_status(await client.create(loose("b")), {"kept": {"a": 1, "b": None}, "unset": None})
    assert fresh["status"] == {"kept": {"a": 1}}


async def test_a_stored_null_reads_as_unset_and_a_wrong_type_raises(cluster):
    await create_all(cluster.client, [loose("null", status={"detail": {"a": None}}), loose("bad", status={"phase": 1})])
    assert (await cluster.client.get(Narrow, "null")).status == Phase(detail={})
    with pytest.raises(UnreadableError, match=r"/bad cannot be read: .*\$\.status\.phase"):
        await cluster.client.find(Narrow, "bad")


async def test_the_status_goes_to_its_subresource_and_a_missing_object_takes_no_fallback(cluster):
    client = cluster.client
    obj = await client.set_status(await client.create(widget("a")), WidgetStatus(count=3, phase="Up"))
    obj = await client.set_status(obj, WidgetStatus(count=0))
    assert (obj.status.count, obj.status.phase, obj.metadata.generation) == (0, None, 1)
    await client.delete(obj)
    with pytest.raises(NotFoundError, match="the status of Widget"):
        await client.set_status(obj, WidgetStatus(count=1))


@pytest.mark.parametrize("view", [Note, metadata_only(Note)], ids=["view", "metadata"])
async def test_where_patch_is_forbidden_an_update_keeps_unknown_fields_and_the_guards(cluster, view):
    await grant(cluster, "configmaps", "get", "update")
    relay = await cluster.relay()
    client = await cluster.connect(via=relay, account="robot")
    await cluster.client.create(V1ConfigMap(metadata=V1ObjectMeta(name="a"), binary_data={"unknown": "AA=="}))
    stale = await client.get(view, "a")
    held = await client.change_finalizers(stale, add=[FINALIZER])
    with pytest.raises(ConflictError):
        await client.patch(stale, LABEL, guard=True)
    held = await client.patch(stale, LABEL)
    stored = await cluster.client.get(V1ConfigMap, "a")
    assert (stored.binary_data, stored.metadata.finalizers) == ({"unknown": "AA=="}, [FINALIZER])
    assert written(relay, "configmaps") == ["patch", "update", "update", "update"]

    await cluster.client.delete(await client.change_finalizers(held, remove=[FINALIZER]))
    await cluster.client.create(note("a"))
    with pytest.raises(ConflictError):
        await client.patch(stale, LABEL)


async def test_where_update_is_forbidden_too_the_error_asks_for_patch(cluster):
    await grant(cluster, "configmaps", "get")
    client = await cluster.connect(account="robot")
    with pytest.raises(ForbiddenError, match=r"cannot patch ConfigMap .*robot; grant patch"):
        await client.patch(await cluster.client.create(note("a")), LABEL)


async def test_a_finalizer_holds_a_deletion_until_it_is_removed(cluster):
    client = cluster.client
    await client.delete(await client.create(widget("a", finalizers=[FINALIZER])))
    held = await client.get(Widget, "a")
    with pytest.raises(ApiError, match="no new finalizers"):
        await client.change_finalizers(held, add=["a.example/late"])
    assert not (await client.change_finalizers(held, remove=[FINALIZER])).metadata.finalizers
    assert await client.find(Widget, "a") is None


async def test_apply_creates_drops_its_own_old_fields_and_takes_others_only_by_force(cluster):
    client = cluster.client
    await client.apply(note("a", {"mine": "1", "old": "1"}))
    await client.apply(note("a", {"theirs": "1"}), field_manager="other")
    with pytest.raises(ConflictError) as clash:
        await client.apply(note("a", {"theirs": "2"}))
    assert clash.value.causes == ("FieldManagerConflict",)
    assert (await client.apply(note("a", {"mine": "1"}))).data == {"mine": "1", "theirs": "1"}
    assert (await client.apply(note("a", {"theirs": "2"}), force=True)).data == {"theirs": "2"}


@pytest.mark.parametrize(
    ("call", "fix"),
    [
        (lambda client: client.apply(note("a", resource_version="5")), "build a new object"),
        (lambda client: client.apply(note("a", finalizers=[FINALIZER])), "use change_finalizers"),
        (lambda client: client.apply(note(generate_name="a-")), "it has no name"),
        (lambda client: client.delete(note("a")), "get it first"),
        (lambda client: client.delete(note("a", uid="1"), guard=True), "get it first"),
        (lambda client: client.set_status(widget("a"), WidgetStatus()), "get it first"),
        (lambda client: client.change_finalizers(note("a"), add=FINALIZER), "lists of finalizers"),
        (lambda client: client.create({"metadata": {"name": "a"}}), "needs apiVersion and kind"),
    ],
)
async def test_an_unsafe_write_is_refused_with_the_fix(cluster, call, fix):
    with pytest.raises((TypeError, ValueError), match=fix):
        await call(cluster.client)


async def test_a_missing_kind_never_passes_for_a_missing_object(cluster):
    absent = untyped("absent.test.snapctl.io/v1", "Absent", plural="absents")
    for call in (
        lambda: cluster.client.find(absent, "a"),
        lambda: cluster.client.create({**loose("a"), "kind": "Absent"}),
        lambda: cluster.client.delete({**loose("a"), "apiVersion": absent.api_version, "metadata": {"uid": "1"}}),
    ):
        with pytest.raises(MissingKindError, match="install its CRD"):
            await call()


@pytest.mark.parametrize("name", ["", "..", "a/status", "a?watch=1", "a#b", "%61"])
async def test_a_name_stays_a_name(cluster, name):
    await cluster.client.create(widget("a"))
    assert await cluster.client.find(Widget, name) is None


async def test_a_metadata_only_read_or_patch_is_sent_no_data(cluster, monkeypatch):
    await cluster.client.create(V1Secret(metadata=V1ObjectMeta(name="a"), data={"key": "c2VjcmV0"}))
    send, answers = cluster.client._transport.send, []

    async def overheard(request):
        answers.append(await send(request))
        return answers[-1]

    monkeypatch.setattr(cluster.client._transport, "send", overheard)
    patched = await cluster.client.patch(await cluster.client.get(metadata_only(V1Secret), "a"), LABEL)
    await cluster.client.delete(patched)
    assert patched.metadata.labels == {"a": "b"}
    assert [b"c2VjcmV0" in answer for answer in answers] == [False] * 3


async def test_a_patch_of_the_scale_returns_the_object(cluster):
    class Scaled(Resource, api_version="v1", kind="ReplicationController"):
        spec: dict

    template = {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{"name": "c", "image": "i"}]}}
    obj = await cluster.client.create(Scaled(metadata=ObjectMeta(name="a"), spec={"template": template}))
    scaled = await cluster.client.patch(obj, {"spec": {"replicas": 3}}, subresource="scale")
    assert (scaled.spec["replicas"], scaled.spec["selector"]) == (3, {"a": "b"})
