"""Whatever happens to a run, its post rule follows its pre rule."""

from datetime import timedelta

import pytest

from snapctl_controllers.api import VolumeSnapshot, keys
from snapctl_controllers.api.schedules import VolumeSnapshotSchedule
from snapctl_controllers.rules import engine
from tests.support.processes import run_async, started
from tests.support.schedules import HOURLY, WrongClock, condition
from tests.support.storage import built_in

pytestmark = pytest.mark.slow

RULES = {"preExecRule": "freeze", "postExecRule": "thaw"}
CUT = "2026-01-01T00:00:00Z"
HOLD = {"value": "echo freeze >>$LOG; ${WAIT_CMD}; echo freed >>$LOG", "background": True}


@pytest.fixture(autouse=True)
async def pod(schedules, storage, kubelet, set_rule):
    await storage.add_claim()
    await schedules.set_policy(HOURLY)
    await set_rule("freeze", "echo freeze >>$LOG")
    await set_rule("thaw", "echo thaw >>$LOG")
    return await kubelet.add_pod("db")


@pytest.fixture
def running(cluster):
    return lambda **options: cluster.running(*built_in("schedule", enable_rules=True), resync=0, **options)


async def ended(schedules, status):
    """The first run's item, once nothing is owed."""
    schedule = await schedules.until(
        lambda each: each.status.items["Interval"][0].status == status and not each.metadata.finalizers
    )
    assert keys.POST_RULE not in schedule.metadata.annotations
    return schedule.status.items["Interval"][0]


async def test_the_rules_surround_the_cut_under_the_declared_rights(
    schedules, storage, cluster, kubelet, set_rule, running
):
    command = ["manifests", "--controllers=schedule", "-n", cluster.namespace, "--name", cluster.namespace]
    assert "pods" not in (plain := await run_async(*command)).stdout
    assert "volumesnapshotschedules" in plain.stdout
    await cluster.install((await run_async(*command, "--enable-rules")).stdout)
    await set_rule("freeze", HOLD)
    await schedules.add(**RULES)
    async with running(client=await cluster.connect(account=cluster.namespace)):
        run = await schedules.pending()
        assert kubelet.log == ["freeze"]
        await storage.report(run, creationTime=CUT, readyToUse=False)
        await ended(schedules, "Pending")
        assert kubelet.log == ["freeze", "freed", "thaw"]
        await schedules.finish(run)
        await schedules.to_next_run()
        await schedules.finish()
    assert kubelet.log == ["freeze", "freed", "thaw"] * 2


async def test_a_schedule_waits_for_the_flag_and_for_both_rules(schedules, kubelet, set_rule, running):
    await schedules.add(preExecRule="freeze", postExecRule="later")
    async with schedules.running():
        assert "--enable-rules" in (await schedules.reason("Unsupported")).message
    async with running():
        assert "'later'" in (await schedules.reason("InvalidRule")).message
        assert kubelet.log == await schedules.names() == []
        await set_rule("later", "true")
        await schedules.finish()


async def test_a_failed_pre_rule_takes_no_snapshot_and_is_retried(schedules, kubelet, set_rule, pod, running):
    await set_rule("freeze", "echo freeze >>$LOG; test -e well")
    await schedules.add(**RULES)
    async with running():
        assert "exit code 1" in (await ended(schedules, "Error")).message
        assert (kubelet.log, await schedules.names()) == (["freeze", "thaw"], [])
        (pod / "well").touch()
        await schedules.to_next_run()
        assert (await schedules.finish()).metadata.name.endswith("-2")
    assert kubelet.log == ["freeze", "thaw"] * 2


@pytest.mark.parametrize("words", ["disk full", "not cut in time"])
async def test_a_snapshot_that_is_cut_after_the_post_rule_is_no_success(
    schedules, storage, cluster, kubelet, running, words
):
    await schedules.add(**RULES, timeout="10m")
    async with running():
        run = await schedules.pending()
        if words == "disk full":
            await storage.report(run, error={"message": words})
        else:
            cluster.clock.advance(601)
        await ended(schedules, "Error")
        assert kubelet.log == ["freeze", "thaw"]
        await storage.report(run, creationTime=CUT, readyToUse=True, error=None)
    await cluster.client.patch(await schedules.get(), {"spec": {"suspend": True}})
    async with running():
        await schedules.reason("Suspended")
        assert words in (await ended(schedules, "Error")).message
    assert await schedules.names() == [run.metadata.name]


async def test_a_run_begun_on_a_clock_that_was_ahead_is_thawed_at_its_timeout(schedules, cluster, kubelet, running):
    await schedules.add(**RULES, timeout="10m")
    async with running(clock=WrongClock(timedelta(days=30))):
        await schedules.pending()
    async with running():
        await schedules.until(lambda each: each.status.next_run_time < cluster.clock.now() + timedelta(days=1))
        assert kubelet.log == ["freeze"]
        cluster.clock.advance(601)
        await cluster.eventually(lambda: kubelet.log[:2] == ["freeze", "thaw"], timeout=10)


async def test_a_refused_snapshot_releases_the_application(schedules, cluster, kubelet, running):
    limit = {"hard": {"count/volumesnapshots.snapshot.storage.k8s.io": "0"}}
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "none"}, "spec": limit}
    quota = await cluster.client.create(quota)
    await cluster.client.patch(quota, {"status": {**limit, "used": limit["hard"]}}, subresource="status")
    await schedules.add(**RULES)
    async with running(retry_start=600, retry_max=600):
        await schedules.reason("CannotStart")
        assert kubelet.log[:2] == ["freeze", "thaw"]


async def test_deleting_the_schedule_mid_run_runs_the_post_rule(schedules, cluster, kubelet, running):
    schedule = await schedules.add(**RULES, reclaimPolicy="Retain")
    async with running():
        run = await schedules.pending()
        await cluster.client.delete(schedule)
        await cluster.wait_gone(VolumeSnapshotSchedule, "nightly")
    assert kubelet.log == ["freeze", "thaw"]
    assert keys.RULE_FAILURE in (await cluster.client.get(VolumeSnapshot, run.metadata.name)).metadata.annotations


async def test_after_a_kill_in_the_pre_rule_the_post_rule_comes_first(schedules, cluster, kubelet, set_rule, running):
    await set_rule("freeze", HOLD, "echo stuck >>$LOG; sleep 100")
    await schedules.add(**RULES)
    flags = ["--controllers=schedule", "--enable-rules", f"--namespace={cluster.namespace}"]
    async with started("run", *flags, f"--kubeconfig={cluster.kubeconfig}"):
        await cluster.eventually(lambda: "stuck" in kubelet.log, timeout=90)
    await cluster.eventually(lambda: "freed" in kubelet.log)
    await set_rule("freeze", "echo again >>$LOG")
    async with running():
        await schedules.finish()
    assert kubelet.log == ["freeze", "stuck", "freed", "thaw", "again", "thaw"]


@pytest.mark.parametrize(("action", "status"), [("echo freeze >>$LOG", "Ready"), (HOLD, "Error")])
async def test_a_restart_before_the_cut_fails_only_a_run_that_lost_its_lock(
    schedules, storage, kubelet, set_rule, running, action, status
):
    await set_rule("freeze", action)
    await schedules.add(**RULES)
    async with running():
        run = await schedules.pending()
    await storage.report(run, creationTime=CUT, readyToUse=True)
    async with running():
        await ended(schedules, status)
    assert [line for line in kubelet.log if line != "freed"] == ["freeze", "thaw"]


async def test_a_failing_post_rule_is_retried_and_then_given_up(
    schedules, storage, cluster, kubelet, set_rule, running, monkeypatch
):
    monkeypatch.setattr(engine, "POST_ATTEMPTS", 2)
    await set_rule("thaw", "echo thaw >>$LOG; false")
    schedule = await schedules.add(**RULES)
    async with running():
        await schedules.finish()
        assert condition(await schedules.get()).reason == "PostRuleFailed"
        cluster.clock.advance(engine.POST_RETRY_DELAY)
        await ended(schedules, "Ready")
        await cluster.eventually(lambda: cluster.events(schedule, "PostRuleAbandoned"))
    assert kubelet.log == ["freeze", "thaw", "thaw"]
