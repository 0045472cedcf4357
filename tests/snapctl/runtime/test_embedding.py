"""A manager in the background of another program: `wait`, `health` and checks of the user's own."""

import asyncio
from contextlib import asynccontextmanager, suppress

import pytest
from prometheus_client import Counter
from structlog.testing import capture_logs

from snapctl import ConfigError, Controller, LeaderElection, LeadershipLostError, Manager, SnapctlError, untyped
from tests.snapctl.support import LOOPBACK, Note, Passes, fetch, metric, note

LEASE = untyped("coordination.k8s.io/v1", "Lease")


def election(cluster, **options):
    times = {"lease_duration": 300, "renew_deadline": 200, "retry_period": 0.1}
    return LeaderElection("lock", namespace=cluster.namespace, **times, **options)


async def give_lease_to(cluster, holder):
    await cluster.client.patch(await cluster.client.get(LEASE, "lock"), {"spec": {"holderIdentity": holder}})


async def test_health_and_wait_follow_a_clean_life(cluster):
    manager = Manager(cluster.client, [Controller(Note, Passes())], namespaces=[cluster.namespace])
    waiting, before = asyncio.create_task(manager.wait()), manager.health()
    assert (before.live, before.ready, before.controllers) == (True, False, {"configmap": "starting"})
    async with manager:
        health = manager.health()
        assert (health.live, health.ready, health.problems) == (True, True, [])
        assert not waiting.done()
    assert await waiting is None
    assert (manager.health().live, manager.health().controllers) == (False, {"configmap": "stopped"})


async def test_a_lost_lease_shows_in_wait_health_and_the_log(cluster):
    with capture_logs() as logs:
        async with cluster.running(Controller(Note, Passes()), election=election(cluster)) as manager:
            await cluster.eventually(lambda: manager.is_leader)
            await give_lease_to(cluster, "other")
            with pytest.raises(LeadershipLostError, match="other has taken it"):
                await manager.wait()
            health = manager.health()
    assert (health.live, health.ready, health.controllers) == (False, False, {"configmap": "stopped"})
    assert "other has taken it" in health.problems[0]
    assert any(entry["event"].startswith("the manager has stopped: Lease") for entry in logs)


async def test_a_failure_that_nobody_waited_for_is_raised_on_exit(cluster):
    with pytest.raises(LeadershipLostError):
        async with cluster.running(Controller(Note, Passes()), election=election(cluster)) as manager:
            await cluster.eventually(lambda: manager.is_leader)
            await give_lease_to(cluster, "other")
            await cluster.eventually(lambda: not manager.health().live)


async def test_with_rejoin_it_stands_by_after_a_loss_and_leads_again(cluster):
    contexts, opened, everywhere = [], [], []

    @asynccontextmanager
    async def lifespan(runtime):
        Counter("own_total", "A metric of the user's.", registry=runtime.registry).inc()
        opened.append(True)
        yield
        opened.append(False)

    async def elected(obj, ctx):
        contexts.append(ctx)

    async def unelected(obj, ctx):
        everywhere.append(ctx)

    await cluster.client.create(note("a"))
    controllers = (
        Controller(Note, elected, name="elected", lifespan=lifespan, labels="!extra"),
        Controller(Note, unelected, name="all", leader_only=False),
    )
    async with cluster.running(*controllers, election=election(cluster, rejoin=True)) as manager:
        [first_term] = await cluster.eventually(lambda: contexts)
        await give_lease_to(cluster, "other")
        await cluster.eventually(lambda: opened == [True, False] and manager.health().ready)
        assert manager.health().controllers == {"elected": "standby", "all": "running"}
        assert metric(manager, "leader_election_master_status") == 0
        await everywhere[0].client.create(note("needs-no-lease", labels={"extra": "yes"}))

        await give_lease_to(cluster, "")
        await cluster.eventually(lambda: len(contexts) == 2)
        await contexts[1].client.create(note("second-term", labels={"extra": "yes"}))
        with pytest.raises(LeadershipLostError):
            await first_term.client.create(note("first-term"))
        assert (opened, metric(manager, "own_total"), manager.is_leader) == ([True, False, True], 1, True)
    assert (await cluster.client.get(LEASE, "lock"))["spec"]["holderIdentity"] == ""


async def test_it_does_not_lead_again_while_a_pass_of_the_last_term_goes_on(cluster, monkeypatch):
    monkeypatch.setattr("snapctl.runtime.loop.runner.HUNG_AFTER", 0.05)
    passes, relent = [], asyncio.Event()

    async def reconcile(obj, ctx):
        passes.append(obj)
        while not relent.is_set():
            with suppress(asyncio.CancelledError):
                await relent.wait()

    await cluster.client.create(note("a"))
    async with cluster.running(Controller(Note, reconcile), election=election(cluster, rejoin=True)) as manager:
        try:
            await cluster.eventually(lambda: passes)
            await give_lease_to(cluster, "other")
            await cluster.eventually(lambda: not manager.is_leader)
            await give_lease_to(cluster, "")
            await asyncio.sleep(0.6)
            assert (len(passes), manager.is_leader) == (1, False)
        finally:
            relent.set()
        await cluster.eventually(lambda: len(passes) == 2)


async def test_rejoin_refuses_a_trigger_that_cannot_start_again(cluster):
    async def keys():
        yield

    with pytest.raises(ConfigError, match="give a function that returns one"):
        Manager(
            cluster.client, [Controller(Note, Passes(), triggers=[keys()])], election=election(cluster, rejoin=True)
        )


async def test_a_check_of_the_users_fails_readiness_and_only_on_request_liveness(cluster):
    state = {"warm": True, "database": None}

    def database():
        if state["database"]:
            raise state["database"]

    async with cluster.running(http_endpoint=LOOPBACK) as manager:
        manager.add_check("warm", lambda: state["warm"])
        manager.add_check("database", database, liveness=True)
        assert manager.health().ready
        state["warm"] = False
        assert await fetch(manager, "/readyz") == (500, "the check warm fails")
        assert (await fetch(manager, "/healthz"), manager.health().live) == ((200, "ok"), True)
        state["database"] = OSError("connection refused")
        assert await fetch(manager, "/healthz") == (500, "the check database fails: connection refused")
        assert not manager.health().live
        manager.add_check("database", lambda: asyncio.sleep(0))
        assert manager.health().live
        assert "database fails: it must return a plain value" in manager.health().problems[1]
        with pytest.raises(TypeError, match="must be a plain def"):
            manager.add_check("slow", asyncio.sleep)


@pytest.mark.parametrize("error", [KeyError("a bug"), asyncio.CancelledError()], ids=["error", "stray cancellation"])
@pytest.mark.parametrize(
    "task",
    ["informers.reflector.Reflector.run", "snapctl.runtime.loop.runner.Runner._sweep"],
    ids=["informer", "sweep"],
)
async def test_a_background_task_that_dies_stops_the_manager_with_the_reason(cluster, monkeypatch, task, error):
    async def die(*_):
        raise error

    monkeypatch.setattr(task, die)
    with pytest.raises(KeyError if isinstance(error, KeyError) else SnapctlError, match=r"a bug|stray CancelledError"):
        await Manager(cluster.client, [Controller(Note, Passes())], namespaces=[cluster.namespace]).run()
