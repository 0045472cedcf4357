"""A reconciler that keeps waking itself is named and slowed down. The clock stands still, so a delay is a halt."""

import asyncio
import math
from datetime import datetime

import pytest
from kubernetes.client import V1LabelSelector, V1NetworkPolicy, V1NetworkPolicySpec, V1ObjectMeta
from structlog.testing import capture_logs

from snapctl import Controller, Model, Resource, metadata_only
from snapctl.runtime.loop import hot_loops
from tests.snapctl.support import LOOSE, Note, Widget, WidgetStatus, loose, note, results, widget, written
from workqueue import ManualClock


@pytest.fixture
def logs():
    with capture_logs() as captured:
        yield captured


def warnings(logs):
    return [entry["event"] for entry in logs if entry["log_level"] == "warning"]


async def halts(cluster, passes):
    """The number of passes, once it has stopped growing."""
    while True:
        before = len(passes)
        await asyncio.sleep(0.5)
        if len(passes) == before > 0:
            return before
        assert len(passes) < 500


async def condition_then_status(obj, ctx):
    await ctx.set_conditions(ctx.condition("Ready", True, "Fine"))
    await ctx.set_status(WidgetStatus(count=1))


async def status_then_condition(obj, ctx):
    await ctx.set_status(WidgetStatus(count=1))
    await ctx.set_conditions(ctx.condition("Ready", True, "Fine"))


async def flip(obj, ctx):
    await ctx.set_status(WidgetStatus(phase="B" if obj.status and obj.status.phase == "A" else "A"))


@pytest.mark.parametrize(
    ("write", "field"),
    [
        (condition_then_status, "status.conditions"),
        (status_then_condition, "status.conditions"),
        (flip, "status.phase"),
    ],
)
async def test_writes_that_undo_each_other_are_named_and_back_off_but_a_change_is_prompt(cluster, logs, write, field):
    passes, clock = [], ManualClock()

    async def reconcile(obj, ctx):
        passes.append(obj.spec.size)
        await write(obj, ctx)

    obj = await cluster.client.create(widget("a"))
    async with cluster.running(Controller(Widget, reconcile), clock=clock, retry_start=10):
        [event] = await cluster.eventually(lambda: cluster.events(obj, "HotLoop"))
        count = await halts(cluster, passes)
        assert count <= 6
        assert warnings(logs) == [event["message"]]
        assert f"undoing its own changes to {field}" in event["message"]

        for seconds, more in ((10, 1), (19, 1), (1, 2)):
            clock.advance(seconds)
            await cluster.eventually(lambda more=more: len(passes) >= count + more)
            assert await halts(cluster, passes) == count + more
        await cluster.client.patch(obj, {"spec": {"size": 2}})
        await cluster.eventually(lambda: passes[-1] == 2)


@pytest.mark.parametrize("target", ["status.count", "ConfigMap"])
async def test_a_change_in_every_pass_is_named_and_slowed_down(cluster, logs, target):
    passes, clock = [], ManualClock()

    async def reconcile(obj, ctx):
        passes.append(obj)
        if target == "ConfigMap":
            await ctx.apply(note("child", {"pass": str(len(passes))}))
        else:
            await ctx.set_status(WidgetStatus(count=len(passes)))

    await cluster.client.create(widget("a"))
    async with cluster.running(Controller(Widget, reconcile, owns=[Note]), clock=clock):
        [warning] = await cluster.eventually(lambda: warnings(logs))
        assert f"every pass changes {target}" in warning
        assert await halts(cluster, passes) == hot_loops.CHANGING_AFTER
        clock.advance(hot_loops.CHANGING_DELAY)
        await cluster.eventually(lambda: len(passes) > hot_loops.CHANGING_AFTER)


async def test_steps_through_a_status_and_periodic_writes_are_no_loop(cluster, logs):
    async def steps(obj, ctx):
        await ctx.set_status(WidgetStatus(count=min(20, (obj.status or WidgetStatus()).count + 1)))

    async def periodic(obj, ctx):
        await ctx.client.patch(obj, {"data": {"passes": str(int(obj.data["passes"]) + 1)}})
        ctx.requeue_after(0.01)

    await cluster.client.create(widget("a"))
    await cluster.client.create(note("a", {"passes": "0"}))
    async with cluster.running(Controller(Widget, steps), Controller(Note, periodic, when=lambda old, _: not old)):
        await cluster.wait_for(Widget, "a", lambda found: found.status.count == 20)
        await cluster.wait_for(Note, "a", lambda found: int(found.data["passes"]) > 40)
    assert warnings(logs) == []


@pytest.mark.parametrize("delay", [0, -5, -math.inf])
async def test_requeueing_at_once_for_ever_is_named_and_slowed_down(cluster, logs, delay):
    passes = []

    async def reconcile(obj, ctx):
        passes.append(obj)
        ctx.requeue_after(delay)

    await cluster.client.create(widget("a"))
    async with cluster.running(Controller(Widget, reconcile), clock=ManualClock()):
        [warning] = await cluster.eventually(lambda: warnings(logs))
        assert "asked for the next at once" in warning
        assert await halts(cluster, passes) == hot_loops.REQUEUEING_AFTER + 1


async def test_requeue_after_refuses_nan(cluster, logs):
    async def reconcile(obj, ctx):
        ctx.requeue_after(math.nan)

    await cluster.client.create(widget("a"))
    async with cluster.running(Controller(Widget, reconcile), clock=ManualClock()) as manager:
        await cluster.eventually(lambda: results(manager, "error") == 1)
    assert any("ValueError: requeue_after got nan" in entry.get("exception", "") for entry in logs)


async def test_a_child_whose_every_apply_gets_a_new_version_is_applied_once(cluster):
    relay, children = await cluster.relay(), []
    spec = V1NetworkPolicySpec(pod_selector=V1LabelSelector(), ingress=[])

    async def reconcile(obj, ctx):
        await asyncio.sleep(1.1)  # managedFields has whole seconds, so a quicker repeat would change nothing
        children.append(await ctx.apply(V1NetworkPolicy(metadata=V1ObjectMeta(name="child"), spec=spec)))

    await cluster.client.create(widget("a"))
    controller = Controller(Widget, reconcile, owns=[metadata_only(V1NetworkPolicy)])
    async with cluster.running(controller, client=await cluster.connect(via=relay)):
        await cluster.eventually(lambda: len(children) == 2)
    assert written(relay, "networkpolicies") == ["patch"]
    assert children[1] == children[0]


async def test_a_further_object_in_each_pass_is_progress(cluster, logs):
    """One controller caches what it makes. The other does not, and leaves its own object as it found it."""
    made = []

    async def add_a_child(obj, ctx):
        if (count := len(ctx.children(Note))) < 40:
            await ctx.apply(note(f"child-{count}"))

    async def copy_an_item(obj, ctx):
        if len(made) < 12:
            await ctx.set_status(WidgetStatus(phase="Copying"))
            made.append(await ctx.client.create(note(f"item-{len(made)}")))
            await ctx.set_status(WidgetStatus(phase="Idle"))

    await cluster.client.create(widget("a"))
    for controller, last in (
        (Controller(Widget, add_a_child, owns=[Note]), "child-39"),
        (Controller(Widget, copy_an_item), "item-11"),
    ):
        async with cluster.running(controller, clock=ManualClock()):
            await cluster.wait_for(Note, last)
    assert warnings(logs) == []


class Times(Model):
    at: datetime


class Timed(Resource, api_version=LOOSE.api_version, kind=LOOSE.name, plural=LOOSE.plural, view=True):
    spec: Times


async def test_an_object_that_cannot_be_turned_back_into_json_stops_nothing(cluster, logs):
    async def reconcile(obj, ctx):
        step = int(obj.metadata.annotations.get("step", 0))
        await ctx.client.patch(obj, {"metadata": {"annotations": {"step": str(step + 1)}}})

    await cluster.client.create(loose("a", spec={"at": "2026-01-01T00:00:00"}))
    async with cluster.running(Controller(Timed, reconcile), clock=ManualClock()):
        assert "every pass changes its object" in (await cluster.eventually(lambda: warnings(logs)))[0]
