"""A controller that is removed, added again or restarted with a new term harms neither itself nor the others."""

import asyncio
from contextlib import asynccontextmanager

import pytest
from structlog.testing import capture_logs

from snapctl import ConfigError, Controller, Key, LeaderElection, Manager, SnapctlError, owner_reference, untyped
from snapctl.runtime import managed
from snapctl.runtime.election.lease import Elector
from snapctl.runtime.loop import runner
from snapctl.runtime.supervisor import Supervisor
from tests.snapctl.support import Note, Passes, Widget, note, widget

LEASE = untyped("coordination.k8s.io/v1", "Lease")


def election(cluster):
    times = {"lease_duration": 300, "renew_deadline": 200, "retry_period": 0.1}
    return LeaderElection("lock", namespace=cluster.namespace, rejoin=True, **times)


async def give_lease(cluster, holder):
    await cluster.client.patch(await cluster.client.get(LEASE, "lock"), {"spec": {"holderIdentity": holder}})


async def lose_and_regain(cluster, manager):
    await give_lease(cluster, "other")
    await cluster.eventually(lambda: not manager.is_leader)
    await give_lease(cluster, "")
    await cluster.eventually(lambda: manager.is_leader)


async def test_it_leads_again_although_its_lifespan_could_not_write_on_exit(cluster):
    opened = []

    @asynccontextmanager
    async def lifespan(runtime):
        opened.append(await runtime.client.apply(note("active", namespace=cluster.namespace)))
        yield
        await runtime.client.delete(opened[-1])

    async with cluster.running(Controller(Widget, Passes(), lifespan=lifespan), election=election(cluster)) as manager:
        await cluster.eventually(lambda: opened)
        [task] = [each for each in asyncio.all_tasks() if each.get_name() == "leader election"]
        await lose_and_regain(cluster, manager)
        await cluster.eventually(lambda: len(opened) == 2)
        assert task.cancelling() == 0  # else its next timeout would end it, on early releases of Python 3.11


async def test_a_stop_in_the_moment_that_the_lease_is_lost_ends(cluster, monkeypatch):
    lost, step_down, renew = asyncio.Event(), Supervisor.step_down, Elector._renew

    async def renew_and_tell(elector):
        await renew(elector)
        if elector.has_lapsed:
            lost.set()

    async def step_down_just_then(supervisor):
        await give_lease(cluster, "other")
        await lost.wait()
        await step_down(supervisor)

    monkeypatch.setattr(Elector, "_renew", renew_and_tell)
    monkeypatch.setattr(Supervisor, "step_down", step_down_just_then)
    controllers = [Controller(Note, Passes())]
    manager = Manager(cluster.client, controllers, namespaces=[cluster.namespace], election=election(cluster))
    run = asyncio.create_task(manager.run())
    await cluster.eventually(lambda: manager.is_leader)
    manager.stop()
    assert (await asyncio.wait([run], timeout=30))[0] == {run}


async def test_a_lifespan_that_fails_as_its_controller_is_removed_spares_the_others(cluster):
    @asynccontextmanager
    async def lifespan(runtime):
        yield
        raise OSError("the database is gone")

    passes = Passes()
    async with cluster.running(Controller(Note, passes), Controller(Widget, Passes(), lifespan=lifespan)) as manager:
        with capture_logs() as logs:
            await manager.remove("widget")
        await cluster.client.create(note("a"))
        await cluster.eventually(lambda: passes)
    assert any("OSError" in entry.get("exception", "") for entry in logs)


async def test_a_lifespan_that_hangs_on_the_leader_fails_readiness(cluster, monkeypatch):
    @asynccontextmanager
    async def lifespan(runtime):
        await asyncio.Event().wait()
        yield

    monkeypatch.setattr(managed, "SLOW_LIFESPAN", 0.1)
    async with cluster.running(Controller(Widget, Passes(), lifespan=lifespan), election=election(cluster)) as manager:
        await cluster.eventually(lambda: "widget is still opening its lifespan" in str(manager.health().problems))


@pytest.mark.parametrize("how", ["a new term", "remove and add"])
async def test_it_reads_its_writes_after_a_restart(cluster, how):
    relay, made, passes = await cluster.relay(), [], []

    async def reconcile(obj, ctx):
        passes.append(obj)
        if not ctx.children(Note):
            made.append(await ctx.client.create(note(generate_name="job-", owner_references=[owner_reference(obj)])))

    controller = Controller(Widget, reconcile, owns=[Note])
    sharer = Controller(Note, Passes(), name="sharer", leader_only=False)
    client = await cluster.connect(via=relay)
    async with cluster.running(controller, sharer, client=client, election=election(cluster)) as manager:
        await cluster.eventually(lambda: manager.is_leader)
        relay.delay(1.5, when=lambda request: (request.verb, request.resource) == ("watch", "configmaps"))
        await cluster.client.create(widget("a"))
        await cluster.eventually(lambda: made)
        if how == "a new term":
            await lose_and_regain(cluster, manager)
        else:
            await manager.remove(controller)
            await manager.add(controller)
        await cluster.eventually(lambda: len(passes) > 1)
    assert len(made) == 1


async def test_a_pass_that_outlives_its_controller_writes_nothing_and_gets_no_twin(cluster, monkeypatch):
    monkeypatch.setattr(runner, "HUNG_AFTER", 0.1)
    started, may_end, errors = [], asyncio.Event(), []

    async def reconcile(obj, ctx):
        started.append(obj)
        try:
            await may_end.wait()
        except asyncio.CancelledError:
            await may_end.wait()
            try:
                await ctx.client.create(widget("late"))
            except SnapctlError as error:
                errors.append(str(error))

    await cluster.client.create(note("a"))
    controller = Controller(Note, reconcile)
    async with cluster.running(controller, stop_timeout=0.1) as manager:
        await cluster.eventually(lambda: started)
        await manager.remove(controller)
        with pytest.raises(SnapctlError, match="ignores its cancellation"):
            await manager.add(controller)
        may_end.set()
        assert "has stopped" in (await cluster.eventually(lambda: errors))[0]
        await manager.add(controller)
        await cluster.eventually(lambda: len(started) == 2)
    assert await cluster.client.find(Widget, "late") is None


async def test_a_pass_can_replace_its_own_controller(cluster):
    passes = Passes()

    async def replace(obj, ctx):
        await manager.remove("configmap")
        await manager.add(Controller(Note, passes))

    async with cluster.running(Controller(Note, replace), stop_timeout=300) as manager:
        await cluster.client.create(note("a"))
        await cluster.eventually(lambda: passes)


async def test_a_trigger_that_has_ended_is_not_added_again(cluster):
    async def keys():
        yield Key(cluster.namespace, "a")
        await asyncio.Event().wait()

    passes = Passes()
    await cluster.client.create(note("a"))
    controller = Controller(Note, passes, triggers=[keys()], when=lambda *_: False)
    async with cluster.running(controller) as manager:
        await cluster.eventually(lambda: passes)
        await manager.remove(controller)
        with pytest.raises(ConfigError, match="give a function"):
            await manager.add(controller)
