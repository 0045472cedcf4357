"""A location says whether it works, and which setting is wrong."""

import asyncio
import base64
import os

import obstore

from snapctl_controllers.api.backups import ApplicationBackup
from snapctl_controllers.api.locations import BackupLocation
from snapctl_controllers.backup import location_status
from tests.snapctl.client.auth.pki import issue
from tests.snapctl_controllers.backup.support import CONFIG, manifest
from tests.snapctl_controllers.backup.warning_events import warned_again
from tests.support.storage import built_in

CA = issue("private")
SERVER = issue("store", CA, serves=True)


async def ready(site, name, status):
    def is_so(location):
        (condition,) = location.status.conditions
        return (condition.type, condition.status) == ("Ready", status)

    return (await site.cluster.wait_for(BackupLocation, name, is_so, timeout=60)).status.conditions[0]


def in_s3(site, s3, **config):
    return {"type": "s3", "path": site.admin, "s3Config": s3.config(**config)}


async def test_the_ready_condition_names_the_wrong_setting(site, cluster, s3, closed_port):
    async with s3.front(certificate=SERVER) as tls:
        cases = {
            "wrong-id": (in_s3(site, s3, accessKeyID="wrong"), "does not know s3Config.accessKeyID"),
            "wrong-key": (in_s3(site, s3, secretAccessKey="wrong"), "s3Config.secretAccessKey does not go"),
            "plain-http": (in_s3(site, s3, disableSSL=False), "set s3Config.disableSSL"),
            "needs-tls": (in_s3(site, s3, endpoint=tls), "remove s3Config.disableSSL"),
            "private-ca": (in_s3(site, s3, endpoint=tls, disableSSL=False), "s3Config.caCert"),
            "no-pem": (in_s3(site, s3, caCert="text"), "s3Config.caCert must hold"),
            "nobody": (in_s3(site, s3, endpoint=closed_port), "s3Config.endpoint"),
            "no-secret": ({"secretConfig": "later"}, "location.secretConfig"),
            "outside": ({"path": "../up"}, "location.path"),
        }
        for name, (location, _) in cases.items():
            await site.add_location(site.admin, name, **location)
        await site.add_location(site.admin, "new-bucket", **in_s3(site, s3))
        async with site.running():
            for name, (_, words) in cases.items():
                assert words in (await ready(site, name, "False")).message, name
            for name in ("store", "new-bucket"):
                await ready(site, name, "True")
            backup = await site.back_up(site.admin, outcome="Failed", backupLocation="plain-http")
            assert "s3Config.disableSSL" in backup.status.reason

            await site.client.create(manifest("v1", "Secret", "later", site.admin))
            location = await site.client.get(BackupLocation, "wrong-key")
            assert "secretAccessKey" in await warned_again(cluster, location, "Refused")
            await ready(site, "no-secret", "True")


async def test_a_wrong_encryption_key_is_named(site):
    await site.add_location(site.admin, encryptionV2Key="right")
    async with site.running():
        await site.back_up(site.admin)
        await site.add_location(site.admin, "copy", encryptionV2Key="wrong")
        assert "encryptionV2Key" in (await ready(site, "copy", "False")).message
        await site.back_up(site.admin, "with-the-new-key", backupLocation="copy")
        await ready(site, "copy", "True")


async def test_a_backup_says_what_it_waits_for_and_goes_on_once_that_is_corrected(site, cluster, s3, closed_port):
    await site.add_location(site.admin, **in_s3(site, s3, endpoint=closed_port))
    async with site.running(retry_start=600, retry_max=600):
        await site.start_backup(site.admin)
        backup = await cluster.wait_for(ApplicationBackup, "backup", lambda it: "endpoint" in it.status.reason)
        assert "s3Config.endpoint" in await warned_again(cluster, backup, "Retrying")
        await site.add_location(site.admin)
        await site.final(ApplicationBackup, "backup", site.admin)


async def test_a_store_that_never_answers_shows_in_a_backup_at_once(site, cluster, s3, monkeypatch):
    monkeypatch.setattr(location_status, "CHECK_SECONDS", 0.3)
    writers = []
    async with await asyncio.start_server(lambda _, writer: writers.append(writer), "127.0.0.1", 0) as silent:
        endpoint = f"127.0.0.1:{silent.sockets[0].getsockname()[1]}"
        await site.add_location(site.admin, **in_s3(site, s3, endpoint=endpoint))
        async with site.running():
            await ready(site, "store", "False")
            await site.start_backup(site.admin)
            await cluster.wait_for(ApplicationBackup, "backup", lambda it: "no answer in" in it.status.reason)
            silent.close()
            for writer in writers:
                writer.close()


async def test_object_lock_a_private_ca_and_a_prefix_work_together(site, s3):
    noise = {f"noise-{number}": base64.b64encode(os.urandom(700_000)).decode() for number in range(6)}
    for name, text in noise.items():  # enough for an upload in parts
        await site.add_config(name, noise=text)
    await site.client.create(manifest("v1", "Secret", "ca", site.admin, stringData={"caCert": CA.certificate}))

    def stored():
        return [each["path"] for each in obstore.list(s3.store(site.admin)).collect()]

    async with s3.front(certificate=SERVER, object_lock=True) as endpoint, site.running():
        location = in_s3(site, s3, endpoint=endpoint, disableSSL=False)
        await site.add_location(site.admin, **location | {"path": f"{site.admin}/team/a/", "secretConfig": "ca"})
        backup = await site.back_up(site.admin)
        assert {path.rpartition("/")[0] for path in stored()} == {f"team/a/{backup.status.backup_path}"}
        await site.restore(site.admin, namespaceMapping={site.shop: site.copy})
        assert (await site.client.get(CONFIG, "noise-5", site.copy))["data"] == {"noise": noise["noise-5"]}
        await ready(site, "store", "True")
        await site.delete(backup)
    assert stored() == []


async def test_every_location_trusts_the_controllers_ca_file(site, cluster, s3, tmp_path):
    controllers = built_in("backup", admin_namespace=site.admin, backup_ca_file=str(tmp_path / "ca.crt"))
    async with s3.front(certificate=SERVER) as endpoint, cluster.running(*controllers):
        await site.add_location(site.admin, "tls", **in_s3(site, s3, endpoint=endpoint, disableSSL=False))
        assert "--backup-ca-file" in (await ready(site, "tls", "False")).message
        (tmp_path / "ca.crt").write_text(f"# ours\n{CA.certificate}")
        cluster.clock.advance(60)
        await ready(site, "tls", "True")
