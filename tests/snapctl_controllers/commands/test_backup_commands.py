"""`snapctl backup`, on statuses that the tests write, and with the controller where no data is copied."""

import asyncio
import os
import pty
import signal
import subprocess
from contextlib import contextmanager, suppress

import pytest

from snapctl import from_json
from snapctl_controllers.api.backups import ApplicationBackup, ApplicationRestore
from snapctl_controllers.api.keys import RESTORE_FROM, TRANSFER_PROGRESS, VERIFIED, VERIFY
from snapctl_controllers.commands.backup.following import activity_of
from snapctl_controllers.commands.common.bucket_data import data_in_bucket
from snapctl_controllers.commands.common.locations import Location
from snapctl_controllers.commands.common.progress_display import Activity, ProgressDisplay
from tests.snapctl_controllers.backup.support import CONFIG, manifest, results
from tests.snapctl_controllers.commands.written_backups import (
    SNAPSHOT_ID,
    add_backup,
    only_snapshot,
    record,
    verification,
    volume,
    write_status,
)
from tests.support.processes import BIN, environment
from tests.support.schedules import HOURLY, STORK

GOOGLE_KEY = '{"type": "service_account", "private_key": "hunter2"}'


@pytest.fixture
async def idle_site(site):
    """A site with no backup controller, whose location is removed before another test's could connect to it."""
    yield site
    await site.client.delete(await site.client.get(Location, "store"))


def actions(result):
    return {(it["kind"], it["name"]): it["action"] for it in result.data["objects"]}


async def test_create_asks_for_the_data_in_the_only_location(cli, site):
    first, second = [await cli("-n", site.shop, "backup", "create", "--no-wait", "-ojson") for _ in range(2)]
    assert (first.code, first.data["status"]) == (0, "Pending") and first.data["name"] != second.data["name"]
    spec = (await site.client.get(ApplicationBackup, first.data["name"], site.shop)).spec
    assert (spec.backup_type, spec.backup_location, list(spec.namespaces)) == ("Generic", "store", [site.shop])

    await site.add_location(site.admin, "second")
    assert (await cli("backup", "create")).failed(1, "several", "second, store")
    assert (await cli("backup", "create", "--location=typo")).failed(1, "no BackupLocation typo")
    assert (await cli("backup", "create", "-n", site.other)).failed(1, "has no BackupLocation")
    flags = ["--location=second", "--namespaces=a, b", "--no-data", "--pre-rule=freeze", "--post-rule=thaw"]
    assert (await cli("backup", "create", "mine", *flags, "--no-wait")).out == "backup/mine created\n"
    (spec,) = (each.spec for each in await site.client.list(ApplicationBackup, site.admin))
    assert (spec.backup_type, list(spec.namespaces)) == ("Normal", ["a", "b"])
    assert (spec.backup_location, spec.pre_exec_rule, spec.post_exec_rule) == ("second", "freeze", "thaw")
    assert (await cli("backup", "create", "mine", *flags)).failed(1, "exists already")
    late = await cli("backup", "create", "late", *flags, "--timeout=0.3s")
    assert (late.code, late.out) == (4, "") and "left in place" in late.err


@pytest.mark.parametrize(("outcome", "code"), [("Successful", 0), ("PartialSuccess", 3), ("Failed", 1)])
async def test_the_exit_code_follows_the_outcome(cli, site, outcome, code):
    end = {"stage": "Final", "status": outcome, "reason": "the reason"}
    result, _ = await asyncio.gather(cli("backup", "create", "new"), write_status(site, "new", **end))
    assert result.code == code and "the reason" in (result.err if code == 1 else result.out)

    async def finish_restore():
        (restore,) = await site.cluster.eventually(lambda: site.client.list(ApplicationRestore, site.admin))
        return await write_status(site, restore.metadata.name, ApplicationRestore, **end)

    await add_backup(site, volumes=[volume(site.shop)])
    flags = ["--from-bucket", "--replace", "--yes", "--storage-class=old=new", f"--to-namespace={site.shop}=copy"]
    result, restore = await asyncio.gather(cli("backup", "restore", "backup", *flags), finish_restore())
    assert result.code == code and "the reason" in (result.err if code == 1 else result.out)
    spec = restore.spec
    assert (spec.replace_policy, restore.metadata.annotations) == ("Delete", {RESTORE_FROM: "bucket"})
    assert (spec.storage_class_mapping, spec.namespace_mapping) == ({"old": "new"}, {site.shop: "copy"})


def test_a_log_gets_a_line_for_each_step_and_each_tenth(offline, capsys):
    display = ProgressDisplay("Waiting")
    for done in range(0, 1001, 5):
        display.update(Activity(f"copying: {done}.0 MiB done", {"shop/data": (done, 1000), "shop/new": (done, 0)}))
    display.update(Activity("attempt 1 failed: \x1b[2J"))
    tenths = [f"shop/data: {percent}%" for percent in range(0, 101, 10)]
    assert capsys.readouterr().err.splitlines() == ["copying: 0.0 MiB done", *tenths, r"attempt 1 failed: \x1b[2J"]


@pytest.mark.parametrize(
    ("text", "bar"), [("1/4", (1, 4)), ("9/4", (4, 4)), ("3/0", (3, 0)), ("0/0", None), ("-1/4", None), ("²/4", None)]
)
def test_progress_comes_from_the_status(text, bar):
    entry = {"sourceNamespace": "shop", "persistentVolumeClaim": "data", "options": {TRANSFER_PROGRESS: text}}
    status = {"stage": "Volumes", "volumes": [entry]}
    restore = from_json(ApplicationRestore, {"metadata": {"name": "x"}, "spec": {}, "status": status})
    assert activity_of(restore).bars.get("shop/data") == bar


@pytest.mark.parametrize(
    ("kind", "status", "result", "expected"),
    [
        ("Generic", {"volumes": [volume("a")]}, "Failed", "Yes"),
        ("Generic", {"volumes": [volume("a")]}, "Damaged", "Damaged"),
        ("Generic", {"volumes": [volume("a"), only_snapshot("b", status="PartialSuccess")]}, "", "Partly"),
        ("Generic", {"volumes": [volume("a")], "stage": "VolumeData"}, "", "No"),
        ("Generic", {}, "", None),
        ("Generic", {"largeResourceEnabled": True}, "", "Yes"),
        ("Generic", {"largeResourceEnabled": True, "failedVolCount": 1}, "", "Unknown"),
        ("Normal", {"largeResourceEnabled": True}, "", "No"),
        ("Normal", {"volumes": [only_snapshot("a")]}, "Verified", "No"),
    ],
)
def test_whether_the_data_is_in_the_bucket(kind, status, result, expected):
    metadata = {"name": "x", "annotations": {VERIFIED: verification(result)} if result else {}}
    status = {"stage": "Final", "status": "Successful", **status}
    backup = from_json(ApplicationBackup, {"metadata": metadata, "spec": {"backupType": kind}, "status": status})
    assert data_in_bucket(backup) == expected


async def test_list_and_completion(cli, site, account, monkeypatch):
    assert "no backups" in (await cli("backup", "list")).err
    await record(site, await add_backup(site, "copied", volumes=[volume(site.shop)]), verification("Verified", (), 10))
    await add_backup(site, "imported", volumes=[only_snapshot(site.shop)], triggerTimestamp="2020-01-01T00:00:00Z")
    _, imported, copied = (line.split() for line in (await cli("backup", "list")).out.splitlines())
    assert (imported[0], imported[-2:]) == ("imported", ["No", "never"])
    assert copied[0] == "copied" and "store Yes Verified (10%," in " ".join(copied)
    everywhere = (await cli("-A", "backup", "list", "-ojson")).data["backups"]
    assert [it["dataInBucket"] for it in everywhere if it["namespace"] == site.admin] == ["No", "Yes"]
    assert (await cli("backup", "list", await account(["configmaps"], ["nodes"]))).failed(1, "forbidden")

    monkeypatch.setenv("_SNAPCTL_COMPLETE", "bash_complete")
    for line, expected in {
        "backup ve": ["verify"],
        "backup restore ": ["copied", "imported"],
        f"backup -n {site.shop} show ": [],
        "backup create --location ": ["store"],
    }.items():
        monkeypatch.setenv("COMP_WORDS", f"snapctl {line}")
        monkeypatch.setenv("COMP_CWORD", str(len(line.split(" "))))
        result = await cli()
        assert ([item.partition(",")[2] for item in result.out.split()], result.err) == (expected, ""), line


async def test_verify_succeeds_only_on_a_new_result_that_covers_the_request(cli, site):
    backup = await add_backup(site, volumes=[volume(site.shop)])

    async def verify(result, *flags, asked="100%"):
        async def answer():
            await site.cluster.wait_for(
                ApplicationBackup, "backup", lambda it: it.metadata.annotations[VERIFY] == asked
            )
            await record(site, backup, result)

        return (await asyncio.gather(cli("backup", "verify", "backup", *flags), answer()))[0]

    good = verification("Verified", percent=10)
    assert (await verify(good, "--sample=10%", "-ojson", asked="10%")).data["verification"]["percent"] == 10
    for result, said in (
        (good, "withdrew"),
        (verification("Verified", percent=10), "only 10%"),
        (verification("Failed"), "could not be verified: as found"),
        (verification("Damaged"), "is Damaged: as found"),
    ):
        failed = await verify(result)
        assert (failed.code, failed.out) == (1, "") and said in failed.err

    await site.client.patch(backup, {"metadata": {"annotations": {VERIFY: "50%"}}})
    assert (await cli("backup", "verify", "backup", "--sample=10", "--timeout=0.2s")).code == 4
    assert (await site.client.get(ApplicationBackup, "backup")).metadata.annotations[VERIFY] == "50%"
    await add_backup(site, "running", stage="VolumeData", status="InProgress")
    for command in ("verify", "restore"):
        assert (await cli("backup", command, "running")).failed(1, "has not finished")


async def test_a_dry_run_foretells_what_the_controller_does(cli, site):
    await site.add_claim()
    await site.add_claim("lost")
    for name in ("changed", "deleted"):
        await site.add_config(name, colour="red")
    policy = manifest(STORK, "NamespacedSchedulePolicy", "policy", site.shop, policy=HOURLY)
    await site.client.apply(policy)
    async with site.running():
        created = await cli("backup", "create", "backup", "--no-data", f"--namespaces={site.shop}", "-ojson")
        assert (created.code, created.data["status"], created.data["dataInBucket"]) == (0, "Successful", "No")
        assert "Verified: read its objects" in (await cli("backup", "verify", "backup")).out
        await site.add_config("changed", colour="blue")
        await site.client.apply(policy | {"policy": {"interval": {"intervalMinutes": 7}}})
        await site.client.delete(await site.client.get(CONFIG, "deleted", site.shop))

        def dry_run(*flags):
            return cli("backup", "restore", "backup", "--dry-run", "-ojson", *flags)

        claims = [("PersistentVolumeClaim", "data"), ("PersistentVolumeClaim", "lost")]
        replaceable, kept = [*claims, ("ConfigMap", "changed")], ("NamespacedSchedulePolicy", "policy")
        rest = {("Namespace", site.shop): "Keep", ("ConfigMap", "deleted"): "Create", kept: "Keep"}
        assert actions(await dry_run()) == dict.fromkeys(replaceable, "Keep") | rest
        assert actions(await dry_run("--replace")) == dict.fromkeys(replaceable, "Replace") | rest
        assert actions(await dry_run("--replace", "--from-bucket"))[claims[0]] == "Fail"
        copy = await dry_run(f"--to-namespace={site.shop}={site.copy}")
        assert copy.data["complete"] and set(actions(copy).values()) == {"Create"}
        assert {it["namespace"] for it in copy.data["objects"]} == {None, site.copy}
        assert (await dry_run("--to-namespace=typo=new")).failed(1, "no namespace typo", site.shop)
        assert await site.client.list(ApplicationRestore, site.admin) == []

        done = await cli("backup", "restore", "backup", "-ojson")
    assert (done.code, done.data["status"]) == (3, "PartialSuccess")
    found = results(await site.client.get(ApplicationRestore, done.data["name"]))
    assert found == dict.fromkeys([*replaceable, kept], "Retained") | {("ConfigMap", "deleted"): "Successful"}


async def test_a_dry_run_says_what_it_cannot_know(cli, site, account):
    def entry(group, kind, name, namespace=site.shop):
        return {"group": group, "version": "v1", "kind": kind, "name": name, "namespace": namespace}

    await site.add_claim("nfs")
    await site.client.create(manifest("v1", "ServiceAccount", "app", site.shop))
    resources = [entry("batch", "Job", "job"), entry("core", "ServiceAccount", "app")]
    resources += [entry("absent.example.com", "Thing", "thing"), entry("core", "PersistentVolume", "pv", "")]
    volumes = [volume(site.shop), volume(site.shop, "nfs", "Failed", {}, driverName="none")]
    volumes.append(volume(site.shop, "failed", "Failed", {}))
    await record(site, await add_backup(site, resources=resources, volumes=volumes), verification("Damaged"))
    command = ["backup", "restore", "backup", "--dry-run", "--replace"]
    result = await cli(*command, "--storage-class=typo=new", "-ojson")
    by_name = {name: action for (_, name), action in actions(result).items()}
    claims = {"data": "Create", "nfs": "Keep", "failed": "Skip"}
    assert by_name == claims | {site.shop: "Keep", "job": "Skip", "app": "Replace", "thing": "Create"}
    assert "StorageClass typo" in result.err and "found damaged" in result.err
    text = await cli(*command, "--storage-class=old=new")
    assert "from the bucket, in StorageClass new" in text.out and "Nothing was changed" in text.err

    blind = await cli(*command, await account(["applicationbackups"], ["nodes"]), "-ojson")
    assert actions(blind)["PersistentVolumeClaim", "data"] == "Unknown" and not blind.data["complete"]
    await add_backup(site, "large", largeResourceEnabled=True, resourceCount=9000)
    large = await cli("backup", "restore", "large", "--dry-run", "-ojson")
    assert not large.data["complete"] and "does more than is shown" in large.err


@pytest.mark.parametrize(
    ("location", "expected"),
    [
        ({"path": "my  files"}, ["-r \"${BACKUP_ROOT:?}\"/'my  files/_volumes/shop/data'", "--insecure-no-password"]),
        (
            {"type": "azure", "azureConfig": {"storageAccountName": "acme", "storageAccountKey": "hunter2"}},
            ["-r azure:store:/_volumes/shop/data", "AZURE_ACCOUNT_NAME=acme", ".azureConfig.storageAccountKey"],
        ),
        (
            {"type": "google", "googleConfig": {"accountKey": GOOGLE_KEY}, "encryptionV2Key": "hunter2"},
            ["-r gs:store:/_volumes/shop/data", '> "$GOOGLE_APPLICATION_CREDENTIALS"', ".location.encryptionV2Key"],
        ),
        ({"type": "s3", "s3Config": {"useIam": True}}, ["Export AWS_ACCESS_KEY_ID"]),
    ],
)
async def test_show_names_the_repository_and_no_key(cli, idle_site, location, expected):
    await idle_site.add_location(idle_site.admin, **location)
    await add_backup(idle_site, volumes=[volume("shop"), volume("shop", "$(odd)")])
    result = await cli("backup", "show", "backup")
    assert (result.code, result.err, result.out.count(f"dump {SNAPSHOT_ID}")) == (0, "", 1)
    assert [text for text in expected if text not in result.out] == [] and "hunter2" not in result.out


async def test_show_says_what_it_cannot_read(cli, idle_site, account):
    site = idle_site
    await add_backup(site, largeResourceEnabled=True)
    await site.add_location(site.admin, type="s3", secretConfig="keys")
    missing = await cli("backup", "show", "backup", "-ojson")
    assert missing.data["restic"] is None and "Secret keys does not exist" in missing.err
    result = await cli("backup", "show", "backup", await account(["applicationbackups", "backuplocations"], ["nodes"]))
    assert "may not read Secret keys" in result.err and "volumes may be missing" in result.err
    assert "Export RESTIC_PASSWORD" in result.out and f"--tag backup={site.admin}/backup/" in result.out


@contextmanager
def terminal(cluster, *arguments):
    """Yield the process, a function that types, and one that says whether the screen has shown a text."""
    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)
    screen = bytearray()

    def shows(text):
        with suppress(BlockingIOError):
            screen.extend(os.read(ours, 65536))
        return text.encode() in screen

    process = subprocess.Popen(
        [BIN / "snapctl", *arguments],
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
        env=environment(KUBECONFIG=cluster.kubeconfig, TERM="xterm", COLUMNS=120, PYTHONUTF8=1),
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits it ignored
    )
    try:
        yield process, lambda text: os.write(ours, text.encode()), shows
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)


@pytest.mark.parametrize("answer", ["n", "y"])
async def test_on_a_terminal_replace_asks_first_and_then_shows_bars(cluster, site, answer):
    await site.add_claim()
    await add_backup(site, volumes=[volume(site.shop)])
    with terminal(cluster, "backup", "restore", "backup", "--replace") as (process, type_in, shows):
        await cluster.eventually(lambda: shows("[y/N]"), timeout=90)
        assert shows(f"{site.shop}/data: from the bucket; its present data goes")
        type_in(f"{answer}\n")
        if answer == "y":
            (restore,) = await cluster.eventually(lambda: site.client.list(ApplicationRestore, site.admin))
            progress = {TRANSFER_PROGRESS: f"{2**30}/{2**32}"}
            volumes = [{"sourceNamespace": site.shop, "persistentVolumeClaim": "data", "options": progress}]
            await write_status(site, restore.metadata.name, ApplicationRestore, stage="Volumes", volumes=volumes)
            await cluster.eventually(lambda: shows("1.0/4.0 GiB") and shows("━"))
            process.send_signal(signal.SIGINT)
        await cluster.eventually(lambda: shows("left in place" if answer == "y" else "nothing was changed"))
        assert await asyncio.to_thread(process.wait, 60) == (130 if answer == "y" else 1)
    assert len(await site.client.list(ApplicationRestore, site.admin)) == (answer == "y")
