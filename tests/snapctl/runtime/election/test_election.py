import asyncio
import socket
import subprocess
import time
from contextlib import AsyncExitStack, contextmanager

import pytest

from snapctl import ConfigError, Controller, LeaderElection, LeadershipLostError, Manager, untyped
from snapctl.testing import find_program
from tests.snapctl.support import (
    LOOPBACK,
    Note,
    Passes,
    fetch,
    in_background,
    metric,
    note,
    probe_says,
    written,
)

LEASE = untyped("coordination.k8s.io/v1", "Lease")
SHORT = {"lease_duration": 3, "renew_deadline": 2, "retry_period": 0.2}
# Longer than any wait in a test, so that no takeover can be owed to an expiry.
LONG = {"lease_duration": 300, "renew_deadline": 200, "retry_period": 0.2}


def replica(cluster, *controllers, client=None, times=LONG, **options):
    return Manager(
        client or cluster.client,
        controllers or [Controller(Note, Passes())],
        namespaces=[cluster.namespace],
        election=LeaderElection("lock", namespace=cluster.namespace, **times),
        http_endpoint=LOOPBACK,
        **options,
    )


async def lease(cluster):
    return (await cluster.client.get(LEASE, "lock"))["spec"]


async def renewals(cluster, count):
    for _ in range(count):
        last = (await lease(cluster))["renewTime"]
        await cluster.wait_for(LEASE, "lock", lambda found, last=last: found["spec"]["renewTime"] != last)


def on_leases(request):
    return request.resource == "leases"


async def test_a_warm_and_ready_standby_takes_over_from_a_clean_stop(cluster):
    await cluster.client.create(note("a"))
    relay, elected, everywhere = await cluster.relay(), Passes(), Passes()
    controllers = Controller(Note, elected), Controller(Note, everywhere, name="all", leader_only=False)
    standby = replica(cluster, *controllers, client=await cluster.connect(via=relay))
    async with AsyncExitStack() as stack:
        async with replica(cluster) as leader:
            await cluster.eventually(lambda: leader.is_leader)
            first = await lease(cluster)
            await stack.enter_async_context(standby)
            await probe_says(cluster, standby, "/readyz", 200)
            await cluster.eventually(lambda: everywhere)
            assert (standby.is_leader, elected) == (False, [])
            assert [metric(each, "leader_election_master_status") for each in (leader, standby)] == [1, 0]
        await cluster.eventually(lambda: elected == ["a"])
        second = await lease(cluster)
    assert first["holderIdentity"] != second["holderIdentity"]
    assert all(each["holderIdentity"].startswith(f"{socket.gethostname()}_") for each in (first, second))
    assert (first.get("leaseTransitions", 0), second["leaseTransitions"]) == (0, 1)
    assert [each.verb for each in relay.requests if each.resource == "configmaps"].count("list") == 1
    released = await lease(cluster)
    assert (released["holderIdentity"], released["leaseDurationSeconds"]) == ("", 1)


async def test_an_idle_standby_sends_only_watches_and_its_stop_leaves_the_lease_alone(cluster):
    relay = await cluster.relay()
    async with replica(cluster) as leader:
        await cluster.eventually(lambda: leader.is_leader)
        holder = (await lease(cluster))["holderIdentity"]
        async with replica(cluster, client=await cluster.connect(via=relay)):
            await cluster.eventually(lambda: any(each.verb == "watch" for each in filter(on_leases, relay.requests)))
            await renewals(cluster, 3)
            relay.requests.clear()
            await renewals(cluster, 4)
            assert {each.verb for each in relay.requests} <= {"watch"}
        assert (await lease(cluster))["holderIdentity"] == holder
    assert written(relay, "leases") == []


async def test_a_candidate_that_cannot_reach_the_server_looks_unlike_a_healthy_standby(cluster):
    relay = await cluster.relay()
    async with replica(cluster) as leader:
        await cluster.eventually(lambda: leader.is_leader)
        async with replica(cluster) as healthy, replica(cluster, client=await cluster.connect(via=relay)) as cut_off:
            relay.cut(stay_down=True)
            reason = await probe_says(cluster, cut_off, "/readyz", 500, "/lock: ")
            assert "cannot reach the API server" in reason
            assert await fetch(healthy, "/readyz") == (200, "ok")
            assert [metric(each, "snapctl_leader_election_healthy") for each in (healthy, cut_off)] == [1, 0]
            relay.heal()
            await probe_says(cluster, cut_off, "/readyz", 200)


async def test_a_standby_is_ready_again_after_one_failed_read_of_the_lease(cluster):
    relay = await cluster.relay()
    relay.fail(500, when=lambda request: on_leases(request) and request.verb == "get", times=1)
    async with replica(cluster) as leader:
        await cluster.eventually(lambda: leader.is_leader)
        times = {**LONG, "retry_period": 100}
        async with replica(cluster, client=await cluster.connect(via=relay), times=times) as standby:
            await cluster.eventually(lambda: any(each.verb == "watch" for each in filter(on_leases, relay.requests)))
            await probe_says(cluster, standby, "/readyz", 200)


async def test_a_leader_past_its_deadline_starts_no_write(cluster):
    relay, outcomes = await cluster.relay(), []

    async def reconcile(obj, ctx):
        time.sleep(2.3)  # as when the process is frozen: no timer has had the chance to fire
        for _ in range(2):  # it ignores its cancellation, so only the fence can stop it
            try:
                await ctx.client.create(note("too-late"))
            except (LeadershipLostError, asyncio.CancelledError) as error:
                outcomes.append(type(error))

    await cluster.client.create(note("a"))
    manager = replica(cluster, Controller(Note, reconcile), client=await cluster.connect(via=relay), times=SHORT)
    with pytest.raises(LeadershipLostError, match="lock is no longer held"):
        await manager.run()
    assert LeadershipLostError in outcomes
    assert written(relay, "configmaps") == []


@pytest.mark.parametrize("stopping", [False, True], ids=["running", "stopping"])
async def test_a_lease_taken_by_another_cancels_the_passes_and_is_not_released(cluster, stopping):
    started = asyncio.Event()

    async def reconcile(obj, ctx):
        started.set()
        await asyncio.Event().wait()

    await cluster.client.create(note("a"))
    manager = replica(cluster, Controller(Note, reconcile), stop_timeout=200)
    async with in_background(manager) as run:
        await started.wait()
        if stopping:
            manager.stop()
        await cluster.client.patch(await cluster.client.get(LEASE, "lock"), {"spec": {"holderIdentity": "other"}})
        await cluster.eventually(run.done)
    with pytest.raises(LeadershipLostError, match="other has taken it"):
        run.result()
    assert (await lease(cluster))["holderIdentity"] == "other"


async def test_a_leader_that_cannot_renew_stops_before_the_standby_starts(cluster):
    relay, overlapped = await cluster.relay(), []
    leader = replica(cluster, client=await cluster.connect(via=relay), times=SHORT)

    async def reconcile(obj, ctx):
        overlapped.append(leader.is_leader)

    await cluster.client.create(note("a"))
    async with in_background(leader) as run:
        await cluster.eventually(lambda: leader.is_leader)
        async with replica(cluster, Controller(Note, reconcile)):
            relay.delay(60, when=on_leases)
            await cluster.eventually(lambda: overlapped and run.done())
    assert overlapped == [False]
    assert isinstance(run.exception(), LeadershipLostError)


async def test_a_deleted_lease_is_made_again_by_its_holder_not_by_the_standby(cluster):
    async with replica(cluster) as leader:
        await cluster.eventually(lambda: leader.is_leader)
        relay = await cluster.relay()
        async with replica(cluster, client=await cluster.connect(via=relay)) as standby:
            await cluster.eventually(lambda: any(each.verb == "watch" for each in filter(on_leases, relay.requests)))
            await renewals(cluster, 2)
            old = await cluster.client.get(LEASE, "lock")
            await cluster.client.delete(old)
            new = await cluster.wait_for(LEASE, "lock")
            assert new["spec"]["holderIdentity"] == old["spec"]["holderIdentity"]
            assert (leader.is_leader, standby.is_leader) == (True, False)
            assert metric(leader, "leader_election_slowpath_total") == 1


async def test_renewals_do_not_queue_behind_the_rate_limit(cluster):
    async def reconcile(obj, ctx):
        await asyncio.gather(*(ctx.client.get(Note, "a") for _ in range(2000)))

    await cluster.client.create(note("a"))
    client = await cluster.connect(qps=10)
    async with replica(cluster, Controller(Note, reconcile), client=client, stop_timeout=0) as leader:
        await cluster.eventually(lambda: metric(leader, "controller_runtime_active_workers"))
        await renewals(cluster, 3)


@contextmanager
def go_candidate(cluster, log):
    flags = {
        "kubeconfig": cluster.kubeconfig,
        "secure-port": 0,
        "controllers": "ttl-controller",
        "leader-elect": "true",
        "leader-elect-resource-name": "lock",
        "leader-elect-resource-namespace": cluster.namespace,
        "leader-elect-lease-duration": "4s",
        "leader-elect-renew-deadline": "3s",
        "leader-elect-retry-period": "200ms",
        "v": 4,
    }
    command = [find_program("kube-controller-manager"), *(f"--{name}={value}" for name, value in flags.items())]
    with log.open("wb") as output, subprocess.Popen(command, stdout=output, stderr=output, env={}) as process:
        try:
            yield process
        finally:
            process.kill()


async def test_a_lease_is_shared_both_ways_with_kube_controller_manager(cluster, tmp_path):
    log = tmp_path / "log"
    async with AsyncExitStack() as stack:
        async with replica(cluster) as leader:
            await cluster.eventually(lambda: leader.is_leader)
            ours = (await lease(cluster))["holderIdentity"]
            go = stack.enter_context(go_candidate(cluster, log))
            await cluster.eventually(lambda: log.read_text().count(ours) > 2, timeout=60)  # it reports who holds it
            assert (await lease(cluster))["holderIdentity"] == ours
        await cluster.wait_for(LEASE, "lock", lambda found: found["spec"]["holderIdentity"])

        async with replica(cluster) as standby:
            await renewals(cluster, 4)
            assert not standby.is_leader
            go.kill()
            await cluster.eventually(lambda: standby.is_leader)
            assert (await lease(cluster))["leaseTransitions"] == 2


@pytest.mark.parametrize("times", [{"lease_duration": 10}, {"retry_period": 9}, {"retry_period": 0}])
def test_times_that_leave_no_margin_are_refused(times):
    with pytest.raises(ConfigError, match="must exceed"):
        LeaderElection("lock", **times)


async def test_replicas_that_share_one_of_their_leases_never_lead_at_once(cluster):
    """As in rolling updates: from an old name to both names, and on to the new name with a third."""

    def generation(name, *also):
        election = LeaderElection(name, also=also, namespace=cluster.namespace, **LONG)
        return Manager(cluster.client, [Controller(Note, Passes())], namespaces=[cluster.namespace], election=election)

    async with AsyncExitStack() as stack:
        leader = await stack.enter_async_context(generation("lock"))
        await cluster.eventually(lambda: leader.is_leader)
        for names in (("a-stable", "lock"), ("a-stable", "other"), ("other",)):
            standby = await stack.enter_async_context(generation(*names))
            await asyncio.sleep(0.5)
            assert (leader.is_leader, standby.is_leader, standby.health().ready) == (True, False, True)
            leader.stop()
            await cluster.eventually(lambda standby=standby: standby.is_leader)
            leader = standby
    assert {each["spec"]["holderIdentity"] for each in await cluster.client.list(LEASE, cluster.namespace)} == {""}


async def test_losing_any_one_of_its_leases_ends_the_term(cluster):
    election = LeaderElection("a-stable", also=["lock"], namespace=cluster.namespace, **LONG)
    async with cluster.running(Controller(Note, Passes()), election=election) as manager:
        await cluster.eventually(lambda: manager.is_leader)
        await cluster.client.patch(await cluster.client.get(LEASE, "lock"), {"spec": {"holderIdentity": "other"}})
        with pytest.raises(LeadershipLostError, match="other has taken it"):
            await manager.wait()
