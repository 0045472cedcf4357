"""`strict=`, `rbac=` and `settled`: tests that can fail."""

import asyncio
import time
import traceback

import pytest

from snapctl import Controller, LeaderElection, NotFoundError, Permission, Resource, Watch, untyped
from tests.snapctl.support import GROUP, Note, Passes, Widget, WidgetStatus, note, results, watches, widget

CRD = untyped("apiextensions.k8s.io/v1", "CustomResourceDefinition")
ROLE = untyped("rbac.authorization.k8s.io/v1", "Role")


async def broken(obj, ctx):
    raise KeyError("colour")


async def test_strict_ends_a_wait_with_the_reconcilers_error(cluster):
    began = time.monotonic()
    with pytest.raises(AssertionError, match=r"controller widget failed on \S+/a: KeyError: 'colour'") as caught:
        async with cluster.running(Controller(Widget, broken), strict=True):
            await cluster.client.create(widget("a"))
            await cluster.wait_for(Note, "never", timeout=200)
    assert isinstance(caught.value.__cause__, KeyError)
    assert time.monotonic() - began < 100


async def test_strict_fails_a_test_that_waits_for_nothing(cluster):
    started = asyncio.Event()

    async def reconcile(obj, ctx):
        started.set()
        await broken(obj, ctx)

    with pytest.raises(AssertionError, match="KeyError"):
        async with cluster.running(Controller(Widget, reconcile), strict=True):
            await cluster.client.create(widget("a"))
            await started.wait()


async def test_strict_fails_on_a_hot_loop(cluster):
    async def reconcile(obj, ctx):
        await ctx.set_conditions(ctx.condition("Ready", True, "Fine"))
        await ctx.set_status(WidgetStatus(count=1))

    with pytest.raises(AssertionError, match="keeps undoing its own changes"):
        async with cluster.running(Controller(Widget, reconcile), strict=True):
            await cluster.client.create(widget("a"))
            await cluster.settled()


async def test_rbac_shows_a_right_that_is_not_declared(cluster):
    async def reconcile(obj, ctx):
        await ctx.client.find(Note, "settings")

    await cluster.client.create(widget("a"))
    with pytest.raises(AssertionError, match="forbidden"):
        async with cluster.running(Controller(Widget, reconcile), strict=True, rbac=True):
            await cluster.settled()
    declared = Controller(Widget, reconcile, permissions=[Permission(Note, ["get"])])
    election = LeaderElection("lock", namespace=cluster.namespace)
    async with cluster.running(declared, strict=True, rbac=True, election=election) as manager:
        await cluster.eventually(lambda: manager.health().controllers == {"widget": "running"})
        await cluster.settled()
    assert await cluster.client.list(ROLE, cluster.namespace) == []


async def test_settled_waits_for_a_late_watch_a_chain_of_passes_and_events_but_no_requeue(cluster):
    async def first(obj, ctx):
        await asyncio.sleep(0.1)
        await ctx.apply(note(obj.metadata.name))
        ctx.requeue_after(3600)

    async def second(obj, ctx):
        await ctx.client.patch(obj, {"data": {"seen": "yes"}})
        ctx.event("Seen", "it was seen")

    relay = await cluster.relay()
    controllers = Controller(Widget, first, owns=[Note]), Controller(Note, second)
    async with cluster.running(*controllers, client=await cluster.connect(via=relay), strict=True):
        relay.delay(0.3, when=watches)
        await cluster.client.create(widget("a"))
        await cluster.settled()
        child = await cluster.client.get(Note, "a")
        assert (child.data, len(await cluster.events(child, "Seen"))) == ({"seen": "yes"}, 1)


async def test_settled_waits_for_a_pass_that_the_clock_has_made_due(cluster):
    passes = Passes()

    async def reconcile(obj, ctx):
        await passes(obj, ctx)
        ctx.requeue_after(600)

    async with cluster.running(Controller(Widget, reconcile)):
        await cluster.client.create(widget("a"))
        await cluster.settled()
        cluster.clock.advance(600)
        await cluster.settled()
        assert passes == ["a", "a"]


async def test_a_reconciler_that_keeps_failing_never_settles(cluster):
    async with cluster.running(Controller(Widget, broken)):
        await cluster.client.create(widget("a"))
        await cluster.eventually(lambda: list(cluster._errors()))
        with pytest.raises(AssertionError, match=r"(?s)not settled after 0\.5 s: controller widget: .*KeyError"):
            await cluster.settled(timeout=0.5)


async def test_strict_fails_on_an_error_that_is_still_retried_quietly_when_the_test_ends(cluster, monkeypatch):
    async def reconcile(obj, ctx):
        await ctx.apply(note("child"))
        await ctx.client.get(Note, "misspelt")

    monkeypatch.setattr("snapctl.runtime.loop.retries.QUIET_CONFLICTS", 5)
    with pytest.raises(AssertionError, match=r"misspelt.* not found"):
        async with cluster.running(Controller(Widget, reconcile, owns=[Note]), strict=True):
            await cluster.client.create(widget("a"))
            await cluster.wait_for(Note, "child")


def fail(*_):
    raise KeyError("colour")


async def at_once(obj, ctx):
    ctx.requeue_after(0)


class Picky(Widget, api_version=f"{GROUP}/v1", kind="Widget", plural="widgets", view=True):
    __post_init__ = fail


@pytest.mark.parametrize(
    ("controller", "text"),
    [
        (Controller(Widget, Passes(), watches=[Watch(Note, fail)]), "KeyError: 'colour'"),
        (Controller(Widget, Passes(), when=fail), "KeyError: 'colour'"),
        (Controller(Widget, Passes(), triggers=[fail]), "KeyError: 'colour'"),
        (Controller(Picky, Passes()), "raised KeyError"),
        (Controller(Widget, at_once), "asked for the next at once"),
    ],
    ids=["to", "when", "trigger", "unreadable", "requeue"],
)
async def test_strict_fails_on_a_fault_outside_the_reconciler(cluster, controller, text):
    with pytest.raises(AssertionError, match=f"controller widget failed.*{text}"):
        async with cluster.running(controller, strict=True):
            await cluster.client.create(widget("a"))
            await cluster.client.create(note("b"))
            await cluster.wait_for(Note, "never", timeout=10)


async def test_a_test_that_fails_by_itself_also_shows_the_fault_and_passes_it_to_no_later_block(cluster):
    await cluster.client.create(widget("a"))
    with pytest.raises(NotFoundError) as caught:
        async with cluster.running(Controller(Widget, broken), strict=True) as manager:
            while not results(manager, "error"):
                await asyncio.sleep(0.01)
            await cluster.client.get(Note, "child")
    assert "KeyError: 'colour'" in "".join(traceback.format_exception(caught.value))
    async with cluster.running(Controller(Widget, Passes()), strict=True):
        await cluster.settled()


async def test_settled_waits_for_the_election_but_not_for_a_standby(cluster):
    passes, relay = Passes(), await cluster.relay()
    relay.delay(0.3, when=lambda request: request.resource == "leases" and request.is_write, times=1)
    controller, election = Controller(Widget, passes), LeaderElection("lock", namespace=cluster.namespace)
    await cluster.client.create(widget("a"))
    async with cluster.running(controller, client=await cluster.connect(via=relay), election=election):
        await cluster.settled()
        assert passes == ["a"]
        async with cluster.running(controller, election=election):
            await cluster.settled()


async def test_settled_fails_if_nothing_runs(cluster):
    with pytest.raises(AssertionError, match="no controller is running"):
        await cluster.settled()


async def test_a_paused_controller_is_not_settled(cluster):
    class Brief(Resource, api_version=f"{GROUP}/v1", plural="briefs"):
        pass

    await cluster.install(Brief)
    async with cluster.running(Controller(Widget, Passes(), reads=[Brief])) as manager:
        await cluster.client.delete(await cluster.client.get(CRD, f"briefs.{GROUP}"))
        await cluster.eventually(lambda: manager.health().controllers == {"widget": "paused"})
        await cluster.client.create(widget("a"))
        with pytest.raises(AssertionError, match="waits for a kind"):
            await cluster.settled(timeout=0.5)
