"""`manager.add` and `manager.remove`."""

import asyncio
import dataclasses
from contextlib import asynccontextmanager

import pytest
import structlog
from prometheus_client import Counter

from snapctl import ConfigError, Controller, Index, LeaderElection, Manager, SnapctlError, untyped
from tests.snapctl.support import Note, Passes, Widget, metric, note, widget

ABSENT = untyped("absent.test.snapctl.io/v1", "Absent", plural="absents")
LEASE = untyped("coordination.k8s.io/v1", "Lease")


def cached(manager):
    families = {family.name: family for family in manager.registry.collect()}
    return sorted(sample.labels["resource"] for sample in families["informer_store_objects"].samples)


def series_of(manager, name):
    samples = (sample for family in manager.registry.collect() for sample in family.samples)
    return [sample for sample in samples if sample.labels.get("controller") == name]


async def test_an_added_controller_shares_informers_and_they_stop_with_their_last_user(cluster):
    await cluster.client.create(note("a"))
    relay, first, second = await cluster.relay(), Passes(), Passes()
    async with cluster.running(
        Controller(Note, first, name="first"), client=await cluster.connect(via=relay)
    ) as manager:
        await cluster.eventually(lambda: first)
        await manager.add(added := Controller(Note, second, name="second", reads=[Widget]))
        await cluster.eventually(lambda: second == ["a"])
        assert [each.resource for each in relay.requests if each.verb == "list"] == ["configmaps", "widgets"]

        await manager.remove("first")
        assert cached(manager) == ["configmaps", "widgets"]
        await cluster.client.create(note("b"))
        await cluster.eventually(lambda: second == ["a", "b"])
        assert first == ["a"]

        await manager.remove(added)
        assert (cached(manager), series_of(manager, "second"), manager.health().controllers) == ([], [], {})
        assert not [task for task in asyncio.all_tasks() if task.get_name().startswith(("watch", "second"))]
        assert manager.health().ready


async def test_a_removed_controller_finishes_its_pass_and_can_be_added_again(cluster):
    steps, finish = [], asyncio.Event()

    @asynccontextmanager
    async def lifespan(runtime):
        Counter("own_total", "A metric of the user's.", registry=runtime.registry).inc()
        steps.append("open")
        yield
        steps.append("close")

    async def reconcile(obj, ctx):
        steps.append("begin")
        await finish.wait()
        steps.append("end")

    await cluster.client.create(note("a"))
    controller = Controller(Note, reconcile, lifespan=lifespan)
    async with cluster.running(controller) as manager:
        await cluster.eventually(lambda: "begin" in steps)
        removing = asyncio.create_task(manager.remove(controller))
        await cluster.eventually(lambda: not manager.health().controllers)
        adding = asyncio.create_task(manager.add(controller))
        await asyncio.sleep(0.05)
        assert steps == ["open", "begin"]
        finish.set()
        await asyncio.gather(removing, adding)
        await cluster.eventually(lambda: steps.count("end") == 2)
        assert metric(manager, "own_total") == 1
    assert steps == ["open", "begin", "end", "close"] * 2


async def test_an_index_is_kept_for_as_long_as_one_controller_needs_it(cluster):
    calls, found = [], []
    index = Index(Note, lambda obj: calls.append(obj.metadata.name) or "all")

    async def reconcile(obj, ctx):
        found.append(len(ctx.cache[Note].by(index, "all")))

    plain = Passes()
    users = [Controller(Note, reconcile, name=name, indexes=[index]) for name in "ab"]
    async with cluster.running(Controller(Note, plain), *users) as manager:
        await manager.remove("a")
        await cluster.client.create(note("one"))
        await cluster.eventually(lambda: found == [1])
        await manager.remove("b")
        await cluster.client.create(note("two"))
        await cluster.eventually(lambda: "two" in plain)
    assert calls == ["one"]


@asynccontextmanager
async def refuses_to_open(runtime):
    raise OSError("no database")
    yield


@pytest.mark.parametrize(
    ("options", "error", "text"),
    [
        ({"reads": [ABSENT]}, SnapctlError, "cannot list absents.*install its CRD"),
        ({"lifespan": refuses_to_open}, OSError, "no database"),
        ({"name": "configmap"}, ConfigError, "2 controllers are named configmap"),
    ],
)
async def test_an_add_that_fails_raises_and_leaves_the_manager_as_it_was(cluster, options, error, text):
    passes = Passes()
    async with cluster.running(Controller(Note, passes), sync_timeout=0.3) as manager:
        adding = asyncio.create_task(manager.add(Controller(Widget, Passes(), **options)))
        while not adding.done():
            assert manager.health().ready
            await asyncio.sleep(0.01)
        with pytest.raises(error, match=text):
            await adding
        assert (cached(manager), manager.health().controllers) == (["configmaps"], {"configmap": "running"})
        await cluster.client.create(note("a"))
        await cluster.eventually(lambda: passes)


@pytest.mark.parametrize("how", ["cancel", "remove", "stop"])
async def test_an_add_that_is_waiting_can_be_interrupted_and_leaves_no_task(cluster, how):
    before = asyncio.all_tasks()
    async with cluster.running() as manager:
        adding = asyncio.create_task(manager.add(Controller(ABSENT, Passes())))
        await cluster.eventually(lambda: manager.health().controllers == {"absent": "starting"})
        if how == "remove":
            await manager.remove("absent")
        else:
            adding.cancel() if how == "cancel" else manager.stop()
        with pytest.raises(asyncio.CancelledError if how == "cancel" else SnapctlError):
            await adding
        assert how == "stop" or cached(manager) == []
    assert asyncio.all_tasks() == before
    with pytest.raises(SnapctlError, match="the manager has stopped"):
        await manager.add(Controller(Note, Passes()))


async def test_a_pass_can_add_a_controller_and_remove_its_own(cluster):
    seen, closed = [], []

    async def child(obj, ctx):
        seen.append(structlog.contextvars.get_contextvars().get("of", "its own context"))

    @asynccontextmanager
    async def lifespan(runtime):
        yield
        closed.append(True)

    async def parent(obj, ctx):
        structlog.contextvars.bind_contextvars(of="the parent's pass")
        await manager.add(Controller(Note, child))
        await manager.remove("widget")
        seen.append("went on")

    await cluster.client.create(note("a"))
    async with cluster.running(Controller(Widget, parent, lifespan=lifespan), stop_timeout=200) as manager:
        await cluster.client.create(widget("go"))
        await cluster.eventually(lambda: closed and len(seen) == 2)
        assert "went on" in seen and "its own context" in seen
        await cluster.eventually(lambda: cached(manager) == ["configmaps"])


async def test_controllers_can_be_added_and_removed_before_the_start(cluster):
    await cluster.client.create(note("a"))
    manager = Manager(cluster.client, [Controller(ABSENT, Passes())], namespaces=[cluster.namespace])
    await manager.add(Controller(Note, passes := Passes()))
    await manager.remove("absent")
    with pytest.raises(ConfigError, match="no controller absent; it has configmap"):
        await manager.remove("absent")
    async with manager:
        await cluster.eventually(lambda: passes)


async def test_an_added_controller_waits_for_the_lease(cluster):
    await cluster.client.create(note("a"))
    spec = {"holderIdentity": "other", "leaseDurationSeconds": 300}
    lease = {"apiVersion": LEASE.api_version, "kind": "Lease", "metadata": {"name": "lock"}, "spec": spec}
    lease, early, late = await cluster.client.create(lease), Passes(), Passes()
    async with cluster.running(election=LeaderElection("lock", namespace=cluster.namespace)) as manager:
        await manager.add(Controller(Note, early, name="early"))
        assert (manager.health().controllers, early) == ({"early": "standby"}, [])
        await cluster.client.patch(lease, {"spec": {"holderIdentity": ""}})
        await cluster.eventually(lambda: early)
        await manager.add(Controller(Note, late, name="late"))
        assert manager.health().controllers == {"early": "running", "late": "running"}


def test_a_controller_is_a_frozen_declaration_that_can_be_read_and_copied():
    owns = [Note]
    controller = Controller(Widget, Passes(), owns=owns, workers=2)
    owns.append(Widget)
    with pytest.raises(dataclasses.FrozenInstanceError):
        controller.workers = 3
    copy = dataclasses.replace(controller, name="other", workers=3)
    assert (copy.name, copy.workers, copy.kind.name) == ("other", 3, "Widget")
    assert [watch.kind for watch in copy.owns] == [Note]
