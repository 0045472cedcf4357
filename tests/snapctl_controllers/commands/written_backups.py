"""Backups whose statuses the test writes, so that no mover has to run."""

import json
from datetime import UTC, datetime

from snapctl_controllers.api.backups import ApplicationBackup
from snapctl_controllers.api.keys import CONTENT_OPTION, RESTIC_SNAPSHOT, VERIFIED, VERIFY

SNAPSHOT_ID = "ab" * 32
COPIED = {RESTIC_SNAPSHOT: SNAPSHOT_ID}


def volume(namespace, claim="data", status="Successful", options=COPIED, **fields):
    names = {"namespace": namespace, "persistentVolumeClaim": claim, "driverName": "csi", "storageClass": "old"}
    return {**names, "status": status, "Options": options, **fields}


def only_snapshot(namespace, claim="data", status="Successful", **fields):
    return volume(namespace, claim, status, {CONTENT_OPTION: "content"}, **fields)


def verification(result, damaged=(), percent=100):
    time = datetime.now(UTC).isoformat()
    record = {"version": 1, "time": time, "percent": percent, "result": result, "message": "as found"}
    return json.dumps(record | {"damaged": list(damaged)})


async def write_status(site, name, kind=ApplicationBackup, namespace=None, **status):
    obj = await site.cluster.eventually(lambda: site.client.find(kind, name, namespace or site.admin))
    return await site.client.patch(obj, {"status": status}, subresource="status")


async def add_backup(site, name="backup", spec=None, **status):
    await site.start_backup(site.admin, name, **{"backupType": "Generic", **(spec or {})})
    return await write_status(site, name, **{"stage": "Final", "status": "Successful", **status})


async def record(site, backup, result):
    """As the controller does when a verification ends."""
    await site.client.patch(backup, {"metadata": {"annotations": {VERIFY: None, VERIFIED: result}}})
