"""Starting, stopping and the probes."""

import asyncio
import socket
from contextlib import asynccontextmanager, suppress

import pytest

from snapctl import ConfigError, Controller, LeaderElection, Manager, UnreachableError, untyped
from tests.snapctl.support import LOOPBACK, Note, Passes, fetch, in_background, note, probe_says, watches


async def test_it_stops_in_order_new_work_passes_lifespan_events_lease_informers_probes(cluster):
    relay, contexts, finish = await cluster.relay(), [], asyncio.Event()

    async def reconcile(obj, ctx):
        contexts.append(ctx)
        await finish.wait()
        await ctx.client.create(note("from-the-pass"))

    @asynccontextmanager
    async def lifespan(runtime):
        yield
        await runtime.client.create(note("from-the-lifespan"))
        contexts[0].event("Stopped", "the last word")

    await cluster.client.create(note("a"))
    election = LeaderElection(
        "lock", namespace=cluster.namespace, lease_duration=300, renew_deadline=200, retry_period=99
    )
    options = {"election": election, "http_endpoint": LOOPBACK, "stop_timeout": 60}
    controller = Controller(Note, reconcile, lifespan=lifespan)
    async with cluster.running(controller, client=await cluster.connect(via=relay), **options) as manager:
        [ctx] = await cluster.eventually(lambda: contexts)
        relay.requests.clear()
        manager.stop()
        await probe_says(cluster, manager, "/readyz", 500, "stopping")
        await cluster.client.create(note("late"))
        await cluster.eventually(lambda: ctx.cache[Note].get("late"))
        assert manager.is_leader
        finish.set()
    assert len(contexts) == 1
    assert [each.resource for each in relay.requests if each.is_write] == ["configmaps"] * 2 + ["events", "leases"]
    with pytest.raises(OSError):
        await fetch(manager, "/healthz")


@pytest.mark.parametrize("how", ["stop", "cancel"])
@pytest.mark.parametrize("when", ["starting", "standing by", "working"])
async def test_no_task_outlives_the_manager(cluster, how, when):
    busy = asyncio.Event()

    async def block(*_):
        busy.set()
        await asyncio.Event().wait()

    async def trigger():
        yield await asyncio.Event().wait()

    await cluster.client.create(note("a"))
    if when == "standing by":
        spec = {"holderIdentity": "other", "leaseDurationSeconds": 300}
        await cluster.client.create(
            {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "lock"}, "spec": spec}
        )
    reads = [untyped("absent.test.snapctl.io/v1", "Absent", plural="absents")] if when == "starting" else []
    before = asyncio.all_tasks()
    manager = Manager(
        cluster.client,
        [Controller(Note, block, triggers=[trigger], reads=reads)],
        namespaces=[cluster.namespace],
        election=LeaderElection("lock", namespace=cluster.namespace),
        http_endpoint=LOOPBACK,
        stop_timeout=0.05,
    )
    run = asyncio.create_task(manager.run())
    await probe_says(cluster, manager, "/readyz", *((500, "absents") if when == "starting" else (200,)))
    if when == "working":
        await busy.wait()
    manager.stop() if how == "stop" else run.cancel()
    await asyncio.wait([run])
    assert run.cancelled() if how == "cancel" else run.exception() is None
    assert asyncio.all_tasks() == before


async def test_a_stale_watch_fails_the_probes_which_say_so_and_recover(cluster, monkeypatch):
    monkeypatch.setattr("snapctl.runtime.loop.caches.DEAD_AFTER", 1.5)  # deadlines; five would take ten seconds
    relay = await cluster.relay()
    client = await cluster.connect(via=relay, deadline=2)
    async with cluster.running(Controller(Note, Passes()), client=client, http_endpoint=LOOPBACK) as manager:
        await probe_says(cluster, manager, "/readyz", 200)
        relay.delay(60, when=watches)
        for path in ("/readyz", "/healthz"):
            await probe_says(cluster, manager, path, 500, f"the watch of configmaps in {cluster.namespace} is stale")
        relay.heal()
        relay.cut()
        await probe_says(cluster, manager, "/healthz", 200)


async def test_a_hung_worker_fails_the_liveness_probe_and_keeps_the_lease_from_being_released(cluster, monkeypatch):
    monkeypatch.setattr("snapctl.runtime.loop.runner.HUNG_AFTER", 0.2)
    relent = asyncio.Event()

    async def reconcile(obj, ctx):
        while not relent.is_set():
            with suppress(asyncio.CancelledError):
                await relent.wait()

    await cluster.client.create(note("a"))
    options = {"election": LeaderElection("lock", namespace=cluster.namespace), "stop_timeout": 0}
    try:
        async with cluster.running(
            Controller(Note, reconcile, timeout=0.1), http_endpoint=LOOPBACK, **options
        ) as manager:
            reason = await probe_says(cluster, manager, "/healthz", 500, f"the pass over {cluster.namespace}/a")
    finally:
        relent.set()
    assert "ignores its cancellation" in reason
    assert (await cluster.client.get(untyped("coordination.k8s.io/v1", "Lease"), "lock"))["spec"]["holderIdentity"]


async def test_an_unreachable_server_ends_the_start(cluster):
    relay = await cluster.relay()
    relay.cut(stay_down=True)
    async with in_background(Manager(await cluster.connect(via=relay), [Controller(Note, Passes())])) as run:
        with pytest.raises(UnreachableError, match="cannot reach the API server"):
            await run


async def test_an_endpoint_that_cannot_be_used_names_the_fix(cluster):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        busy = f"127.0.0.1:{taken.getsockname()[1]}"
        for endpoint, fix in ((busy, "choose another address"), ("127.0.0.1:http", "write the HTTP endpoint as")):
            with pytest.raises(ConfigError, match=fix):
                await Manager(cluster.client, [], http_endpoint=endpoint).run()
