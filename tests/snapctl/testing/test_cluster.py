import asyncio
from datetime import UTC, datetime, timedelta

import pytest
from kubernetes.client import V1ConfigMap, V1ObjectMeta, V1Secret

from snapctl import Controller, Model, PermanentError, Resource, untyped
from snapctl.testing import AdvanceableClock
from tests.snapctl.support import FINALIZER, GROUP, LOOSE, Note, Widget, loose, note, results, widget

CRD = untyped("apiextensions.k8s.io/v1", "CustomResourceDefinition")


async def test_a_time_out_prints_the_object_its_events_and_the_last_error(cluster):
    async def reconcile(obj, ctx):
        ctx.warn("TooBig", "it does not fit")
        raise PermanentError("no room")

    obj = await cluster.client.create(widget("a", size=77, finalizers=[FINALIZER]))
    async with cluster.running(Controller(Widget, reconcile)):
        await cluster.eventually(lambda: cluster.events(obj))
        with pytest.raises(AssertionError, match=r"Widget .*/a did not meet .*AttributeError") as unmet:
            await cluster.wait_for(Widget, "a", lambda found: found.status.phase, timeout=0)
        with pytest.raises(AssertionError, match="is not gone after 0 s") as present:
            await cluster.wait_gone(Widget, "a", timeout=0)
        with pytest.raises(AssertionError, match=r"still gave \[\] .*\nLast error .*no room"):
            await cluster.eventually(list, timeout=0)
        with pytest.raises(AssertionError, match="It does not exist"):
            await cluster.wait_for(Widget, "b", timeout=0)
    for report in (str(unmet.value), str(present.value)):
        assert "size: 77" in report
        assert "Warning TooBig (x1): it does not fit" in report
        assert f"Last error of controller widget on {cluster.namespace}/a: no room" in report
        assert "managedFields" not in report


async def test_a_time_out_hides_the_data_of_a_secret(cluster):
    annotations = {"kubectl.kubernetes.io/last-applied-configuration": "c2VjcmV0"}
    await cluster.client.create(
        V1Secret(metadata=V1ObjectMeta(name="a", annotations=annotations), data={"k": "c2VjcmV0"})
    )
    with pytest.raises(AssertionError, match=r"k: \(hidden\)") as present:
        await cluster.wait_gone(V1Secret, "a", timeout=0)
    assert "c2VjcmV0" not in str(present.value)


async def test_install_takes_a_file_as_editors_save_it_but_not_its_name_as_text(cluster, tmp_path):
    path = tmp_path / "notes.yaml"
    manifest = "apiVersion: v1\r\nkind: ConfigMap\r\nmetadata: {name: %s}\r\n---\r\n"
    path.write_bytes(("\ufeff" + manifest % "a" + manifest % "b").encode())
    await cluster.install(path)
    assert len(await cluster.client.list(Note, cluster.namespace)) == 2
    with pytest.raises(ValueError, match="pass a Path"):
        await cluster.install(str(path))


async def test_installing_a_crd_again_writes_only_if_someone_changed_it(cluster):
    class Repeat(Resource, api_version=f"{GROUP}/v1", plural="repeats"):
        pass

    for _ in range(2):  # the server adds a status after the first
        await cluster.install(Repeat)
    relay = await cluster.relay()
    cluster.client = await cluster.connect(via=relay)
    await cluster.install(Repeat)
    assert not [each for each in relay.requests if each.is_write]

    definition = await cluster.client.get(CRD, f"repeats.{GROUP}")
    await cluster.client.patch(definition, {"spec": {"names": {"singular": "other"}}})
    await cluster.install(Repeat)
    assert (await cluster.client.get(CRD, f"repeats.{GROUP}"))["spec"]["names"]["singular"] == "repeat"


async def test_advancing_the_clock_moves_the_time_and_fires_due_timers_in_order():
    clock, fired = AdvanceableClock(), []
    timers = {
        delay: clock.call_later(delay, lambda delay=delay: fired.append(delay)) for delay in (900, 300, 600, 9000)
    }
    timers[600].cancel()
    clock.advance(timedelta(hours=1))
    await asyncio.sleep(0.01)
    assert fired == [300, 900]
    assert timedelta(minutes=59) < clock.now() - datetime.now(UTC) <= timedelta(hours=1)
    with pytest.raises(ValueError, match="cannot go back"):
        clock.advance(-1)


async def run_one_pass(cluster, kind, change):
    async def reconcile(obj, ctx):
        await change(obj, ctx)

    async with cluster.running(Controller(kind, reconcile, when=lambda old, new: old is None)) as manager:
        await cluster.eventually(lambda: results(manager, "success"))


@pytest.mark.parametrize("then", ["stays", "is replaced", "was replaced already", "was deleted already"])
async def test_changing_a_cached_object_in_place_fails_the_test(cluster, then):
    async def change(obj, ctx):
        if then == "was deleted already":
            await ctx.client.delete(obj)
        elif then == "was replaced already":
            await ctx.client.patch(obj, {"data": {"a": "b"}})
        await cluster.eventually(lambda: not then.endswith("already") or ctx.cache[Note].get("a") is not obj)
        obj.metadata.labels["added"] = "in place"
        if then == "is replaced":
            await ctx.client.patch(obj, {"data": {"a": "b"}})
            await cluster.eventually(lambda: ctx.cache[Note].get("a") is not obj)

    await cluster.client.create(note("a"))
    with pytest.raises(AssertionError, match=f"changed in place: Note {cluster.namespace}/a"):
        await run_one_pass(cluster, Note, change)


class Times(Model):
    times: list[datetime]


class Zoneless(Resource, api_version=LOOSE.api_version, kind="Loose", plural="looses", view=True):
    spec: Times


async def test_a_change_is_noticed_in_an_object_that_could_not_be_sent(cluster):
    async def change(obj, ctx):
        obj.spec.times.append(object())

    await cluster.client.create(loose("a", spec={"times": ["2030-01-01T00:00:00"]}))
    with pytest.raises(AssertionError, match="changed in place: Zoneless"):
        await run_one_pass(cluster, Zoneless, change)


@pytest.mark.parametrize("kind", [Note, V1ConfigMap])
async def test_changing_a_copy_or_the_answer_to_a_write_raises_no_alarm(cluster, kind):
    async def change(obj, ctx):
        (await ctx.client.patch(obj, {"data": {"a": "2"}})).data["a"] = "mine"
        if kind is V1ConfigMap:
            obj.data["a"] = "mine"
        await cluster.eventually(lambda: ctx.cache[kind].get("a").data == {"a": "2"})

    await cluster.client.create(note("a", {"a": "1"}))
    await run_one_pass(cluster, kind, change)
    assert (await cluster.client.get(Note, "a")).data == {"a": "2"}
