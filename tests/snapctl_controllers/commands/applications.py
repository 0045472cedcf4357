"""StatefulSets, and snapshots whose statuses the test writes."""

from datetime import UTC, datetime, timedelta

from snapctl import from_json
from snapctl_controllers.api import VolumeSnapshot
from snapctl_controllers.api.keys import SNAPSHOT_SET
from tests.support.storage import SIZE

NOW = datetime.now(UTC).replace(microsecond=0)
SAFETY_SET = "before-db-0badcafe"


def stateful_set(name="db", replicas=2, templates=("data",), mounts=None, **spec):
    labels = {"app": name}
    volumes = [{"name": key, "persistentVolumeClaim": {"claimName": claim}} for key, claim in (mounts or {}).items()]
    pod = {"containers": [{"name": "main", "image": "none"}], "volumes": volumes}
    spec |= {
        "replicas": replicas,
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod},
        "volumeClaimTemplates": [{"metadata": {"name": each}, "spec": SIZE} for each in templates],
    }
    return {"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": name}, "spec": spec}


def taken(name, claim, hours, *, of_set=None, group=None, ready=True, labels=None, **metadata):
    """A snapshot that was cut so many hours ago."""
    labels = (labels or {}) | ({SNAPSHOT_SET: of_set} if of_set else {})
    time = (NOW - timedelta(hours=hours)).isoformat()
    return from_json(
        VolumeSnapshot,
        {
            "metadata": {"name": name, "labels": labels, **metadata},
            "spec": {"source": {"persistentVolumeClaimName": claim}},
            "status": {"readyToUse": ready, "creationTime": time, "volumeGroupSnapshotName": group},
        },
    )


async def store(cluster, *snapshots):
    for snapshot in snapshots:
        await cluster.client.set_status(await cluster.client.create(snapshot), snapshot.status)
