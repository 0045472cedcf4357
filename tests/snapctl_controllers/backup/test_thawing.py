"""Whatever happens to a backup, its post rule follows its pre rule."""

import json
from collections import Counter
from datetime import timedelta

import pytest

from snapctl_controllers.api.backups import ApplicationBackup
from snapctl_controllers.api.keys import POST_RULE
from snapctl_controllers.api.schedules import ApplicationBackupSchedule
from snapctl_controllers.common.progress import STAGE_TIMEOUT
from snapctl_controllers.rules.engine import POST_ATTEMPTS, POST_RETRY_DELAY
from tests.snapctl_controllers.backup.support import NAMESPACE, manifest
from tests.snapctl_controllers.backup.warning_events import warned
from tests.support.kubelet import running_kubelet
from tests.support.schedules import HOURLY, STORK, WrongClock, condition

pytestmark = pytest.mark.slow

RULES = {"preExecRule": "pre", "postExecRule": "post"}
STORAGE = ["snapshot", "content", "local-driver"]
DB = {"app": "db"}


@pytest.fixture
async def kubelet(site, tmp_path):
    async with running_kubelet(site.cluster, tmp_path / "pods") as kubelet:
        kubelet.db = await kubelet.add_pod("db", DB, namespace=site.shop)
        await kubelet.add_pod("strangers", DB, namespace=site.other)
        await add_rule(site, "pre", "echo pre $POD >>$LOG")
        await add_rule(site, "post", "echo post $POD >>$LOG")
        yield kubelet


async def add_rule(site, name, command, namespace=None, **action):
    rules = [{"podSelector": DB, "actions": [{"type": "command", "value": command, **action}]}]
    return await site.client.apply(manifest(STORK, "Rule", name, namespace or site.shop, rules=rules))


async def frozen(site, namespace, **spec):
    """Start a backup, and return it when it waits for its snapshot. None is cut until the storage runs again."""
    await site.add_claim()
    await site.storage.aclose()
    await site.start_backup(namespace, **RULES, **spec)
    return await until(site, lambda backup: backup.status.stage == "Volumes", namespace)


def until(site, check, namespace=None, name="backup"):
    return site.cluster.wait_for(ApplicationBackup, name, check, namespace=namespace or site.shop)


def after_failed_tries(site, count):
    return until(site, lambda backup: json.loads(backup.metadata.annotations[POST_RULE]).get("failures") == count)


async def test_the_post_rule_runs_wherever_the_pre_rule_did_whatever_has_changed(site, kubelet):
    client, shop = site.client, await site.client.get(NAMESPACE, site.shop)
    await client.patch(shop, {"metadata": {"labels": {"backed-up": site.admin}}})
    await add_rule(site, "pre", "echo pre $POD >>$LOG", site.admin)
    post = await add_rule(site, "post", "echo post $POD >>$LOG", site.admin)
    async with site.running():
        backup = await frozen(site, site.admin, namespaces=[], namespaceSelector=f"backed-up={site.admin}")
        await client.patch(shop, {"metadata": {"labels": {"backed-up": None}}})
        await client.request(
            "PATCH",
            f"/api/v1/namespaces/{site.shop}/pods/db",
            body={"metadata": {"labels": {"app": "renamed"}}},
            content_type="application/merge-patch+json",
        )
        await client.delete(post)
        await client.patch(backup, {"spec": {"postExecRule": None, "namespaces": [site.other]}})
        async with site.running_only(STORAGE):
            await until(site, lambda it: it.status.stage == "Final" and not it.metadata.annotations, site.admin)
    assert kubelet.log == ["pre db", "post db"]


async def test_a_post_rule_gets_ten_tries_and_then_a_warning(site, cluster, kubelet):
    await add_rule(site, "post", "echo post >>$LOG; exit 7")
    async with site.running():
        await site.start_backup(site.shop, **RULES)
        for tries in range(1, POST_ATTEMPTS):
            backup = await after_failed_tries(site, tries)
            assert kubelet.log.count("post") == tries
            assert "may still be frozen" in await warned(cluster, backup, "PostRuleFailed")
            assert backup.status.stage == "PostExecRule"
            cluster.clock.advance(POST_RETRY_DELAY)
        backup = await site.final(ApplicationBackup, "backup", site.shop)
        assert "exit code 7" in await warned(cluster, backup, "PostRuleAbandoned")
    assert "release the application yourself" in backup.status.reason
    assert kubelet.log == ["pre db", *["post"] * 10]


async def test_a_corrected_post_rule_is_used_and_a_restart_after_the_cut_loses_nothing(site, cluster, kubelet):
    await site.add_claim()
    await add_rule(site, "pre", "echo locked >>$LOG; ${WAIT_CMD}", background=True)
    await add_rule(site, "post", "exit 7")
    async with site.running():
        await site.start_backup(site.shop, **RULES)
        await until(site, lambda backup: "exit code 7" in backup.status.reason)
    await add_rule(site, "post", "echo corrected >>$LOG")
    cluster.clock.advance(POST_RETRY_DELAY)
    async with site.running():
        assert "exit code" not in (await site.final(ApplicationBackup, "backup", site.shop)).status.reason
    assert kubelet.log == ["locked", "corrected"]


@pytest.mark.parametrize("ending", ["fails", "is deleted"])
async def test_a_backup_that_ends_early_waits_for_its_post_rule(site, cluster, kubelet, ending):
    await add_rule(site, "post", "test -e well && echo post $POD >>$LOG")
    async with site.running():
        backup = await frozen(site, site.shop)
        if ending == "fails":
            await site.client.patch(backup, {"spec": {"directKDMP": True}})
        else:
            await site.client.delete(backup)
        assert (await after_failed_tries(site, 1)).status.stage == "Volumes"
    await site.client.patch(backup, {"spec": {"directKDMP": None}})
    (kubelet.db / "well").touch()
    cluster.clock.advance(POST_RETRY_DELAY)
    async with site.running(), site.running_only(STORAGE):
        if ending == "fails":
            assert "directKDMP" in (await site.final(ApplicationBackup, "backup", site.shop, "Failed")).status.reason
        else:
            await cluster.wait_gone(ApplicationBackup, "backup", namespace=site.shop)
    assert kubelet.log == ["pre db", "post db"]


async def test_a_backup_begun_on_a_clock_that_was_ahead_is_thawed_when_its_stage_times_out(site, cluster, kubelet):
    async with site.running(clock=WrongClock(timedelta(days=30))):
        await frozen(site, site.shop)
    async with site.running():
        await until(site, lambda backup: backup.status.last_update_timestamp <= cluster.clock.now())
        assert kubelet.log == ["pre db"]
        cluster.clock.advance(STAGE_TIMEOUT)
        assert "took too long" in (await site.final(ApplicationBackup, "backup", site.shop, "Failed")).status.reason
    assert kubelet.log == ["pre db", "post db"]


async def test_a_schedule_freezes_nothing_while_its_timed_out_backup_has_yet_to_thaw(site, cluster, kubelet):
    def schedule_with(check):
        return cluster.wait_for(ApplicationBackupSchedule, "all", check, namespace=site.shop, timeout=15)

    await site.add_claim()
    await site.storage.aclose()
    await site.client.create(manifest(STORK, "NamespacedSchedulePolicy", "hourly", site.shop, policy=HOURLY))
    template = {"spec": {"backupLocation": "store", "namespaces": [site.shop], **RULES}}
    spec = {"schedulePolicyName": "hourly", "timeout": "1m", "template": template}
    await site.client.create(manifest(STORK, "ApplicationBackupSchedule", "all", site.shop, spec=spec))
    async with site.running("schedule"):
        await cluster.eventually(lambda: kubelet.log)
        cluster.clock.advance(61)
        await schedule_with(lambda each: condition(each).reason == "LastRunFailed")
        cluster.clock.advance(91)
        await schedule_with(
            lambda each: len(each.status.items["Interval"]) > 1 or condition(each).reason == "WaitingForRule"
        )
        assert len(await site.client.list(ApplicationBackup, site.shop)) == 1
        cluster.clock.advance(STAGE_TIMEOUT)
        await cluster.eventually(lambda: len(kubelet.log) == 3)
        assert kubelet.log == ["pre db", "post db", "pre db"]


async def test_a_background_command_that_lets_go_just_before_the_cut_fails_the_backup(site, cluster, kubelet):
    # Its connection stays open, as it does while the news of a command's end is still on its way.
    command = """
        ${WAIT_CMD} &
        until [ -e quit ]; do sleep 0.05; done; kill $!; wait; echo unlocked >>$LOG
        while [ -e $(dirname ${WAIT_CMD})/hold ]; do sleep 0.05; done
    """
    await add_rule(site, "pre", command, background=True)
    async with site.running():
        await frozen(site, site.shop)
        (kubelet.db / "quit").touch()
        await cluster.eventually(lambda: kubelet.log)
        async with site.running_only(STORAGE):
            backup = await site.final(ApplicationBackup, "backup", site.shop, "Failed")
    assert "background command" in backup.status.reason
    assert kubelet.log == ["unlocked", "post db"]


async def test_every_pre_rule_gets_its_post_rule_after_a_crash_at_any_write(site, cluster, kubelet):
    """Each backup is cut off from the API server after another number of writes. Then half of them are deleted."""
    allowed = {f"{fate}-{count}": count for fate in ("kept", "deleted") for count in range(2, 11)}
    written, struck, relay = Counter(), set(), await cluster.relay()

    def is_too_late(request):
        if request.name in allowed and written[request.name] >= allowed[request.name]:
            struck.add(request.name)
        written[request.name] += request.is_write
        return request.name in struck

    async def all_have_stopped():
        backups = await site.client.list(ApplicationBackup, site.shop)
        whole = {each.metadata.name for each in backups if each.status and each.status.stage == "Final"}
        return whole | struck == allowed.keys()

    for name in allowed:
        rules = {field: f"{word}-{name}" for field, word in RULES.items()}
        for rule in rules.values():
            await add_rule(site, rule, f"echo {rule} >>$LOG")
        await site.start_backup(site.shop, name, resourceTypes=["ConfigMap"], **rules)
    relay.fail(500, when=is_too_late)
    async with site.running(client=await cluster.connect(via=relay), retry_start=600, retry_max=600):
        await cluster.eventually(all_have_stopped, timeout=90)
    assert "kept-2" in struck and "kept-10" not in struck, "the crash points must cover every write"
    assert any(f"pre-{name}" in kubelet.log and f"post-{name}" not in kubelet.log for name in allowed)

    for backup in await site.client.list(ApplicationBackup, site.shop):
        if backup.metadata.name.startswith("deleted"):
            await site.client.delete(backup)
    async with site.running():
        for name in allowed:
            if name.startswith("deleted"):
                await cluster.wait_gone(ApplicationBackup, name, namespace=site.shop, timeout=90)
            else:
                await site.final(ApplicationBackup, name, site.shop)
                await until(site, lambda backup: not backup.metadata.annotations, name=name)
    for name in allowed:
        ran = [line.partition("-")[0] for line in kubelet.log if line.endswith(f"-{name}")]
        assert ran[-1:] != ["pre"] and "pre pre" not in " ".join(ran), name


async def test_a_tenants_record_reaches_only_its_own_pods_and_a_copy_means_nothing(site, kubelet):
    async with site.running():
        backup = await frozen(site, site.shop)
        record = json.loads(backup.metadata.annotations[POST_RULE])
        record |= {"namespaces": [site.other], "pods": [{site.other: ["strangers"]}]}
        edited = {"annotations": {POST_RULE: json.dumps(record)}}
        await site.delete(await site.client.patch(backup, {"metadata": edited}))
        await site.back_up(site.admin, metadata=edited, namespaces=[site.other])
    assert kubelet.log == ["pre db", "post db"]


async def test_a_backup_that_the_release_left_frozen_is_thawed(site, kubelet):
    """The release kept no record: the stage alone says that the post rule is due."""
    await site.start_backup(site.shop, **RULES)
    await site.client.set_status(await site.client.get(ApplicationBackup, "backup", site.shop), {"stage": "Volumes"})
    async with site.running():
        await site.final(ApplicationBackup, "backup", site.shop)
    assert kubelet.log == ["post db"]
