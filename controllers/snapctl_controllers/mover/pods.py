"""Starting a transfer's Job, and reading what its pod says."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec

from snapctl import AlreadyExistsError, ApiError, Client, Context, Key, SnapctlError, metadata_only, printable
from snapctl_controllers.api.keys import TRANSFER
from snapctl_controllers.api.locations import BackupLocation
from snapctl_controllers.api.storage import Secret
from snapctl_controllers.api.transfers import VolumeTransfer
from snapctl_controllers.archive.tenancy import Tenancy
from snapctl_controllers.common import kinds
from snapctl_controllers.common.errors import FatalError
from snapctl_controllers.common.kinds import Manifest
from snapctl_controllers.common.names import uid_tail
from snapctl_controllers.mover import manifests
from snapctl_controllers.mover.agent.protocol import PROGRESS, Progress, Report
from snapctl_controllers.mover.mounting import prepare_mount
from snapctl_controllers.mover.settings import MoverSettings
from snapctl_controllers.volumes.admission import is_refusal

_PULL_SECRET = ".dockerconfigjson"


async def start_job(transfer: VolumeTransfer, tenancy: Tenancy, settings: MoverSettings, ctx: Context) -> None:
    """Take the next step towards the transfer's Job. Raises `Blocked` while it waits, or `FatalError`."""
    client = ctx.client
    home = await client.find(metadata_only(kinds.NAMESPACE), transfer.state.namespace)
    if home is None or home.metadata.deletion_timestamp:
        raise FatalError(f"the movers' namespace {transfer.state.namespace} does not exist; create it")
    if not settings.image:
        raise FatalError("the controller has no --mover-image; name its own image there")
    location = await client.find(BackupLocation, transfer.location_key)
    if location is None:
        raise FatalError(f"BackupLocation {transfer.location_key} does not exist; create it")
    access = await tenancy.restic_access(location, transfer.claim_key, ctx)
    if access.folder:
        await _check_backup_volume(settings.pod.backup_volume, transfer.state.namespace, client)
    mount = await prepare_mount(transfer, ctx)
    job = manifests.job_for(transfer, mount, access, f"snapctl-{uid_tail(home.metadata.uid)}", settings)
    await _check_admitted(job, client)
    secrets = [manifests.order_for(transfer, access, settings)]
    for index, name in enumerate(settings.pod.image_pull_secrets):
        # Like the kubelet, go on without one that is missing: the image may be on the node.
        if (found := await client.find(Secret, Key.parse(name))) and _PULL_SECRET in found.data:
            data, type = {_PULL_SECRET: found.data[_PULL_SECRET]}, "kubernetes.io/dockerconfigjson"
            secrets.append(manifests.secret_for(transfer, data, manifests.pull_suffix(index), type))
    for each in (*secrets, job):
        with suppress(AlreadyExistsError):
            await client.create(each)


async def _check_backup_volume(volume: Mapping[str, Any], namespace: str, client: Client) -> None:
    """Raise `FatalError` unless a mover can mount the volume that holds the locations of the type filesystem."""
    problem = "movers cannot reach a location of the type filesystem"
    if not volume or "emptyDir" in volume:
        raise FatalError(f"{problem}; name the shared volume of --backup-root as backupVolume in --mover-pod")
    name = volume.get("persistentVolumeClaim", {}).get("claimName")
    if name and await client.find(metadata_only(kinds.CLAIM), name, namespace) is None:
        raise FatalError(f"{problem}; create a claim {name} for the same storage in their namespace, {namespace}")


async def _check_admitted(job: Manifest, client: Client) -> None:
    """Raise `FatalError` if a policy refuses the pod. A Job would only try again for ever."""
    template, namespace = job["spec"]["template"], job["metadata"]["namespace"]
    metadata = {**template["metadata"], "name": job["metadata"]["name"], "namespace": namespace}
    try:
        await client.create({**template, "apiVersion": "v1", "kind": "Pod", "metadata": metadata}, dry_run=True)
    except ApiError as error:
        if is_refusal(error):
            raise FatalError(f"{error}; movers run as root, so allow that in namespace {namespace}") from None


async def find_pod(transfer: VolumeTransfer, client: Client) -> Manifest | None:
    pods = await client.list(kinds.POD, transfer.state.namespace, labels={TRANSFER: transfer.metadata.name})
    return min(pods, key=lambda pod: pod["metadata"]["creationTimestamp"], default=None)


def report_of(pod: Manifest | None, job: Manifest | None) -> Report | None:
    """The result of an attempt, or None while it goes on. Only an exit code of 0 with a report is a success."""
    if ended := _state(pod).get("terminated"):
        with suppress(msgspec.DecodeError):
            report = msgspec.json.decode(ended.get("message", ""), type=Report)
            if report.succeeded == (ended["exitCode"] == 0):
                return report
        how = f"{ended.get('reason', 'Error')}, exit code {ended['exitCode']}"
        return Report(False, f"its pod ended with no result ({how}) {ended.get('message', '')}".strip())
    if pod and pod["status"].get("phase") == "Failed":
        return Report(False, f"its pod failed: {pod['status'].get('message') or pod['status'].get('reason')}")
    conditions = job["status"].get("conditions", ()) if job else ()
    if pod is None and any(each["type"] in ("Complete", "Failed") and each["status"] == "True" for each in conditions):
        return Report(False, "its pod was deleted")
    return None


def is_running(pod: Manifest | None) -> bool:
    """Whether the container runs, on a node that still answers."""
    conditions = pod["status"].get("conditions", ()) if pod else ()
    is_lost = any(each["type"] == "Ready" and each["status"] != "True" for each in conditions)
    return "running" in _state(pod) and not is_lost


def why_not_running(pod: Manifest | None) -> str:
    if pod is None:
        return "waiting for its Job to create the pod"
    waiting = _state(pod).get("waiting", {})
    failing = (each for each in pod["status"].get("conditions", ()) if each["status"] != "True")
    words = waiting.get("message") or waiting.get("reason") or next((it.get("message") for it in failing), None)
    return printable(f"waiting for pod {Key.of(pod)} to run{f': {words}' if words else ''}"[:500])


async def read_progress(pod: Manifest, client: Client) -> Progress | None:
    """The latest progress in the pod's log, with the mark 0 if that shows none. None if the log cannot be read."""
    key, params = Key.of(pod), {"container": manifests.CONTAINER, "tailLines": "20", "limitBytes": "32768"}
    try:
        log = await client.request("GET", f"/api/v1/namespaces/{key.namespace}/pods/{key.name}/log", params=params)
    except (SnapctlError, msgspec.DecodeError):
        return None
    for line in reversed(str(log).splitlines()):
        if line.startswith(PROGRESS):
            with suppress(msgspec.DecodeError):
                return msgspec.json.decode(line.removeprefix(PROGRESS), type=Progress)
    return Progress()


def _state(pod: Manifest | None) -> Manifest:
    statuses = pod["status"].get("containerStatuses", ()) if pod else ()
    return next((each.get("state", {}) for each in statuses if each["name"] == manifests.CONTAINER), {})
