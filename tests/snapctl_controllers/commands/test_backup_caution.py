"""`snapctl backup` promises no more than it knows, hides no loss, and does not wait for nobody."""

import asyncio
import json
import os
import subprocess

import click
import pytest

from snapctl import from_json
from snapctl_controllers.api.backups import ApplicationBackup, ApplicationRestore
from snapctl_controllers.api.keys import VERIFY
from snapctl_controllers.commands.backup import following, restore_plan
from snapctl_controllers.commands.common.bucket_data import data_in_bucket
from tests.snapctl_controllers.backup.support import manifest
from tests.snapctl_controllers.commands.test_backup_commands import actions, idle_site  # noqa: F401
from tests.snapctl_controllers.commands.written_backups import (
    add_backup,
    only_snapshot,
    record,
    verification,
    volume,
    write_status,
)
from tests.support.programs import program_path


async def test_a_dry_run_shows_each_loss_and_failure(cli, site, account):
    await site.client.create(manifest("v1", "ServiceAccount", "app", site.shop))
    resources = [{"group": "core", "version": "v1", "kind": "ServiceAccount", "name": "app", "namespace": site.shop}]
    volumes = [volume(site.shop), only_snapshot(site.shop, "uncopied")]
    await add_backup(site, spec={"namespaces": ["*"]}, resources=resources, volumes=volumes)
    command = ["backup", "restore", "backup", "--dry-run", "-ojson"]
    assert actions(await cli(*command))["ServiceAccount", "app"] == "Merge"
    assert actions(await cli(*command, "--replace"))["ServiceAccount", "app"] == "Replace"
    blind = await cli(*command, "--replace", await account(["applicationbackups"], ["nodes"]))
    assert "present data goes" in next(it["note"] for it in blind.data["objects"] if it["name"] == "data")
    assert "lists nothing of namespace typo" in (await cli(*command, "--to-namespace=typo=new")).err


async def test_a_dry_run_that_foresees_a_failure_exits_with_3(cli, site):
    await add_backup(site, volumes=[only_snapshot(site.shop)])
    command = ["backup", "restore", "backup", "--dry-run"]
    assert [(await cli(*command, *flags)).code for flags in ([], ["--from-bucket"])] == [0, 3]
    await add_backup(site, "homeless", {"backupLocation": "gone"})
    assert (await cli("backup", "restore", "homeless", "--dry-run")).failed(1, "BackupLocation gone does not exist")


def test_the_question_names_every_claim(offline, capsys, monkeypatch):
    monkeypatch.setattr(click, "confirm", lambda *_, **__: True)
    kinds = ["ConfigMap"] * 5 + ["PersistentVolumeClaim"] * 30
    objects = [restore_plan.PlannedObject("Replace", kind, "shop", f"x{n}", "") for n, kind in enumerate(kinds)]
    restore_plan.confirm(restore_plan.PlanReport("admin", "backup", True, objects, []))
    shown = capsys.readouterr().err
    assert shown.count("PersistentVolumeClaim") == 30 and "5 more" in shown


async def test_consent_holds_only_for_the_backup_that_was_shown(cli, site, monkeypatch):
    """As when the kubeconfig's context is switched, while the question is open, to a cluster that imports it."""
    shown, loop = await add_backup(site, volumes=[volume(site.shop)]), asyncio.get_running_loop()

    async def swap():
        await site.client.delete(shown)
        await add_backup(site, volumes=[volume(site.shop, "another")])

    monkeypatch.setattr("snapctl_controllers.commands.backup.sys", type("Sys", (), {"stdin": _Terminal()}))
    monkeypatch.setattr(restore_plan, "confirm", lambda _: asyncio.run_coroutine_threadsafe(swap(), loop).result(30))
    result = await cli("backup", "restore", "backup", "--replace", "--no-wait")
    assert result.code == 1 and "nothing was changed" in result.err
    assert await site.client.list(ApplicationRestore, site.admin) == []


class _Terminal:
    def isatty(self):
        return True


async def test_verify_exits_with_3_if_it_could_not_read_a_volume(cli, site):
    async def verify(name, *volumes):
        backup = await add_backup(site, name, volumes=volumes)

        async def answer():
            await site.cluster.wait_for(ApplicationBackup, name, lambda it: VERIFY in it.metadata.annotations)
            await record(site, backup, verification("Verified"))

        return (await asyncio.gather(cli("backup", "verify", name), answer()))[0].code

    copied, uncopied = volume(site.shop), only_snapshot(site.shop, "uncopied")
    assert [await verify("none"), await verify("all", copied), await verify("part", copied, uncopied)] == [0, 0, 3]


def test_the_data_of_a_deleted_backup_is_not_promised():
    metadata = {"name": "x", "deletionTimestamp": "2020-01-01T00:00:00Z"}
    status = {"stage": "Final", "status": "Successful", "volumes": [volume("a")]}
    backup = from_json(ApplicationBackup, {"metadata": metadata, "spec": {"backupType": "Generic"}, "status": status})
    assert data_in_bucket(backup) == "Unknown"


async def test_a_wait_ends_if_no_controller_starts_or_the_backup_is_deleted(cli, site, monkeypatch):
    monkeypatch.setattr(following, "_START_SECONDS", 0)
    waiting = asyncio.ensure_future(cli("backup", "create", "ignored"))
    await asyncio.wait([waiting], timeout=15)
    await site.client.delete(await site.client.get(ApplicationBackup, "ignored"))
    assert (await waiting).code == 4 and "check that the backup controller runs" in waiting.result().err

    async def delete():
        await site.client.delete(await write_status(site, "deleted", stage="Volumes"))

    result, _ = await asyncio.gather(cli("backup", "create", "deleted", "--timeout=1m"), delete())
    assert result.code == 1 and "was deleted" in result.err


@pytest.mark.parametrize("in_secret", [False, True])
async def test_the_printed_commands_put_a_private_ca_into_a_file(cli, idle_site, tmp_path, in_secret):  # noqa: F811
    site, pem = idle_site, "-----BEGIN CERTIFICATE-----\nit's $(text)\n-----END CERTIFICATE-----\n"
    config = {"endpoint": "127.0.0.1:1", "accessKeyID": "id", "secretAccessKey": "hunter2", "caCert": pem}
    await site.client.create(manifest("v1", "Secret", "keys", site.admin, stringData=config))
    settings = {"secretConfig": "keys"} if in_secret else {"s3Config": config}
    await site.add_location(site.admin, type="s3", **settings)
    await add_backup(site, volumes=[volume("shop")])
    shown = await cli("backup", "show", "backup", f"--kubeconfig={site.cluster.kubeconfig}", "-ojson")
    assert "hunter2" not in shown.out and "CERTIFICATE" not in shown.out
    script = "\n".join([*shown.data["restic"]["setup"], 'cat "$RESTIC_CACERT"', 'printf %s "${AWS_SESSION_TOKEN-}"'])
    (tmp_path / "kubectl").symlink_to(program_path("kubectl"))
    env = {"PATH": f"{tmp_path}:{os.defpath}", "HOME": str(tmp_path), "TMPDIR": str(tmp_path)}
    env["AWS_SESSION_TOKEN"] = "of the user's own account, so S3 would refuse it with these keys"
    done = await asyncio.to_thread(subprocess.run, ["sh", "-ec", script], env=env, capture_output=True, timeout=60)
    assert (done.returncode, done.stdout.decode()) == (0, pem), done.stderr


async def test_restic_gets_no_google_key_that_names_a_local_file(cli, idle_site):  # noqa: F811
    key = json.dumps({"type": "external_account", "credential_source": {"file": "/some/file"}})
    await idle_site.add_location(idle_site.admin, type="google", googleConfig={"accountKey": key})
    await add_backup(idle_site, volumes=[volume("shop")])
    result = await cli("backup", "show", "backup")
    assert "accountKey" not in result.out and "Export GOOGLE_APPLICATION_CREDENTIALS" in result.out
