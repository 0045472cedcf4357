"""What is written is what was meant, and a dry run writes nothing."""

import asyncio
from datetime import UTC, datetime

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from kubernetes.client import (
    EventsV1Event,
    EventsV1EventSeries,
    V1ConfigMap,
    V1Lease,
    V1LeaseSpec,
    V1ObjectMeta,
    V1ObjectReference,
    V1Secret,
)
from msgspec import UNSET, UnsetType

from snapctl import ApiError, Controller, Model, ObjectMeta, Resource, UnreachableError, owner_reference
from tests.snapctl.support import (
    FINALIZER,
    LOOSE,
    Note,
    Widget,
    WidgetStatus,
    grant,
    loose,
    note,
    widget,
    writes,
    written,
)

LABEL = {"metadata": {"labels": {"a": "b"}}}
ADD_LABEL = [{"op": "add", "path": "/metadata/labels", "value": {"a": "b"}}]
# Each write, and what its answer shows.
DRY_RUNS = {
    "create": (lambda client, obj: client.create(widget("b"), dry_run=True), lambda it: it.metadata.uid),
    "apply": (lambda client, obj: client.apply(widget("a", 2), force=True, dry_run=True), lambda it: it.spec.size == 2),
    "merge patch": (lambda client, obj: client.patch(obj, LABEL, dry_run=True), lambda it: it.metadata.labels),
    "JSON patch": (lambda client, obj: client.patch(obj, ADD_LABEL, dry_run=True), lambda it: it.metadata.labels),
    "status": (lambda client, obj: client.set_status(obj, WidgetStatus(count=1), dry_run=True), lambda it: it.status),
    "finalizers": (
        lambda client, obj: client.change_finalizers(obj, add=[FINALIZER], dry_run=True),
        lambda it: it.metadata.finalizers,
    ),
    "delete": (lambda client, obj: client.delete(obj, dry_run=True), lambda it: it is None),
}


@pytest.mark.parametrize("write", DRY_RUNS)
async def test_a_dry_run_is_answered_changes_nothing_and_is_no_own_write(cluster, write):
    (send, shows), own_writes = DRY_RUNS[write], []
    relay = await cluster.relay()
    client = (await cluster.connect(via=relay))._scoped("", "test", own_writes.append)
    obj = await cluster.client.create(widget("a"))
    assert shows(await send(client, obj))
    relay.drop_reply(when=writes, times=1)
    with pytest.raises(UnreachableError):
        await send(client, obj)
    assert (await client.list(Widget, cluster.namespace), own_writes) == ([obj], [])
    await client.delete(obj)
    assert (await client.list(Widget, cluster.namespace), len(own_writes)) == ([], 1)


async def test_a_dry_run_is_validated(cluster):
    with pytest.raises(ApiError, match="Invalid value"):
        await cluster.client.create(note("Not a name"), dry_run=True)


async def test_a_dry_run_stays_dry_where_a_patch_becomes_an_update(cluster):
    await grant(cluster, "configmaps", "get", "update")
    relay = await cluster.relay()
    client, obj = await cluster.connect(via=relay, account="robot"), await cluster.client.create(note("a"))
    for _ in range(2):
        assert (await client.patch(obj, LABEL, dry_run=True)).metadata.labels
    assert (written(relay, "configmaps"), await client.get(Note, "a")) == (["patch", "update", "update"], obj)


async def test_a_dry_run_stays_dry_where_the_status_is_no_subresource(cluster):
    client = cluster.client
    obj = await client.create(loose("a"))
    for _ in range(2):
        assert (await client.set_status(obj, {"phase": "Up"}, dry_run=True))["status"] == {"phase": "Up"}
    assert await client.get(LOOSE, "a") == obj


AWKWARD = "".join(map(chr, [*range(0x100), 0x2028, 0x2029, 0xD7FF, 0xE000, 0xFEFF, 0xFFFD, 0xFFFE, 0xFFFF, 0x10FFFF]))
YAML_WORDS = ["<<", "~", "null", "yes", "1e3", "0x1", "---", "a: b", "? a", "#", '":', "\\u0085", "2030-01-01"]


async def test_apply_stores_any_text_as_create_does(cluster):
    texts = [*(f"a {letter} b" for letter in AWKWARD), AWKWARD, *YAML_WORDS, "k" * 1022, "k" * 5000, '\x85":' * 400]

    @settings(derandomize=True, database=None, max_examples=300, phases=[Phase.generate])
    @given(st.text(st.characters(codec="utf-8") | st.sampled_from(AWKWARD)))
    def collect(text):
        texts.append(text)

    await asyncio.to_thread(collect)
    for spec in ({"values": texts}, dict.fromkeys(texts, "as a key")):
        created = await cluster.client.create(loose("created", spec=spec))
        assert (await cluster.client.apply(loose("applied", spec=spec)))["spec"] == created["spec"] == spec
        await cluster.client.delete(created)


async def test_a_key_dropped_from_string_data_leaves_the_secret(cluster):
    def secret(**texts):
        return V1Secret(metadata=V1ObjectMeta(name="a"), data={"raw": "AA==", "kept": "AA=="}, string_data=texts)

    await cluster.client.apply(secret(kept="é", dropped="b"))
    assert (await cluster.client.apply(secret(kept="é"))).data == {"raw": "AA==", "kept": "w6k="}


async def test_a_key_dropped_from_string_data_leaves_a_child(cluster):
    async def reconcile(obj, ctx):
        await ctx.apply(V1Secret(metadata=V1ObjectMeta(name="child"), string_data=dict(obj.data)))

    owner = await cluster.client.create(note("a", {"kept": "a", "dropped": "b"}))
    async with cluster.running(Controller(Note, reconcile, owns=[V1Secret])):
        await cluster.wait_for(V1Secret, "child")
        await cluster.client.patch(owner, {"data": {"dropped": None}})
        await cluster.wait_for(V1Secret, "child", lambda it: it.data == {"kept": "YQ=="}, timeout=10)


@pytest.mark.parametrize(("annotation", "unset"), [(str | None, None), (str | UnsetType, UNSET)])
async def test_an_empty_value_is_sent_if_the_default_is_none_or_unset(cluster, annotation, unset):
    class Spec(Model):
        storage_class_name: annotation = unset
        access_modes: tuple[str, ...] = ("ReadWriteOnce",)
        resources: dict

    class PersistentVolumeClaim(Resource, api_version="v1"):
        spec: Spec

    for name, value in (("empty", ""), ("unset", unset)):
        spec = Spec(storage_class_name=value, resources={"requests": {"storage": "1Gi"}, "limits": UNSET})
        made = await cluster.client.create(PersistentVolumeClaim(metadata=ObjectMeta(name=name), spec=spec))
        assert made.spec.storage_class_name == value


async def test_a_status_field_that_becomes_unset_is_removed(cluster):
    class Status(Model):
        phase: str | UnsetType = UNSET

    class Phased(Resource, api_version=LOOSE.api_version, kind="Loose", plural="looses", view=True):
        status: Status | UnsetType = UNSET

    obj = await cluster.client.create(Phased(metadata=ObjectMeta(name="a")))
    for status in (Status(phase=""), Status()):
        obj = await cluster.client.set_status(obj, status)
        assert obj.status == status


async def test_a_micro_time_on_a_whole_second_is_accepted_in_every_form(cluster):
    client, noon = cluster.client, datetime(2030, 1, 1, 12, tzinfo=UTC)
    metadata = V1ObjectMeta(name="a")
    lease = await client.create(V1Lease(metadata=metadata, spec=V1LeaseSpec(acquire_time=noon, renew_time=noon)))
    for hour, patch in enumerate(
        [
            lambda at: {"spec": {"renewTime": at}},
            lambda at: [{"op": "replace", "path": "/spec/renewTime", "value": at}],
        ]
    ):
        assert (await client.patch(lease, patch(noon.replace(hour=hour)))).spec.renew_time.hour == hour
    event = EventsV1Event(
        metadata=metadata,
        event_time=noon,
        series=EventsV1EventSeries(count=2, last_observed_time=noon),
        regarding=V1ObjectReference(namespace=cluster.namespace),
        reporting_controller="example.com/test",
        reporting_instance="a",
        action="Test",
        reason="Test",
        type="Normal",
    )
    assert (await client.create(event)).series.last_observed_time == noon


async def test_official_metadata_takes_our_owner_references(cluster):
    reference = owner_reference(await cluster.client.create(note("owner")))
    await cluster.client.create(V1ConfigMap(metadata=V1ObjectMeta(name="child", owner_references=[reference])))
    assert list((await cluster.client.get(Note, "child")).metadata.owner_references) == [reference]
