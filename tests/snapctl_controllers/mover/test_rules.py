"""The pure rules of movers: the queue, the settings, the pod, and what restic is told of a location."""

import json
import random
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from snapctl import ConfigError, Key, ObjectMeta
from snapctl_controllers.api.locations import AzureConfig, GoogleConfig, Location, S3Config
from snapctl_controllers.api.transfers import TransferOwner, TransferSpec, TransferStatus, VolumeTransfer
from snapctl_controllers.archive.locations.endpoints import check_allowed, parse_allowed
from snapctl_controllers.archive.locations.restic_access import restic_access
from snapctl_controllers.mover import queue
from snapctl_controllers.mover.manifests import Mount, job_for
from snapctl_controllers.mover.settings import MoverSettings
from tests.support.storage import built_in

NOW = datetime(2030, 1, 1, tzinfo=UTC)
CLAIM = Key("shop", "data")
KEYS = {"access_key_id": "id", "secret_access_key": "secret"}


def transfer(name, operation="Backup", claim=None, tenant="shop", age=0, **status):
    spec = TransferSpec(
        operation=operation,
        owner=TransferOwner(namespace=tenant, name="backup", uid="uid"),
        location="store",
        namespace=tenant,
        claim=claim or name,
        backup_path="path",
    )
    metadata = ObjectMeta(name=name, uid=name, creation_timestamp=NOW - timedelta(seconds=age))
    return VolumeTransfer(metadata=metadata, spec=spec, status=TransferStatus(**status))


RUNNING = {"phase": "Running", "active": True}
STUCK = {"phase": "Failed", "active": True, "last_progress_time": NOW - timedelta(minutes=6)}


@pytest.mark.parametrize(
    ("queued", "active", "chosen"),
    [
        ([transfer("a"), transfer("b", age=1), transfer("c", age=2)], [], "cb"),
        ([transfer("a", age=9), transfer("b", age=8), transfer("r", "Restore")], [], "ra"),
        ([transfer("a", age=9), transfer("b", tenant="other")], [transfer("x", **RUNNING)], "b"),
        ([transfer("a"), transfer("r", "Restore", tenant="one")], [transfer("x", tenant="two", **RUNNING)], "a"),
        ([transfer("a", tenant="one"), transfer("b", tenant="two")], [], "a"),
        ([transfer("a", claim="x"), transfer("r", "Restore", "x")], [transfer("x", **RUNNING)], "r"),
        ([transfer("r", "Restore", "x"), transfer("v", "Verify", "x")], [transfer("x", "Forget", **RUNNING)], ""),
        ([transfer("a"), transfer("b"), transfer("c", claim="x", age=9)], [transfer("x", **STUCK)], "ab"),
        ([transfer("a"), transfer("b")], [transfer("x", **STUCK | {"last_progress_time": NOW})], "a"),
    ],
)
def test_who_starts_next(queued, active, chosen):
    assert "".join(each.metadata.name for each in queue.next_to_start(queued, active, 2, "shop", NOW)) == chosen


@pytest.mark.parametrize("seed", range(20))
def test_every_transfer_gets_its_turn_within_the_limit_and_alone_with_its_locks(seed):
    rng, active = random.Random(seed), []
    operations = ("Backup", "Restore", "Verify", "Forget")
    queued = [transfer(f"t{n}", rng.choice(operations), rng.choice("xyz"), rng.choice("ab")) for n in range(30)]
    while queued or active:
        for each in queue.next_to_start(queued, active, 3, "a", NOW):
            queued.remove(each)
            active.append(replace(each, status=TransferStatus(**RUNNING)))
        assert 0 < len(active) <= 3
        locking = [each.claim_key for each in active if each.spec.operation in ("Backup", "Forget")]
        assert len(locking) == len(set(locking))
        active.remove(rng.choice(active))


def test_retries_back_off_up_to_an_hour():
    assert [queue.retry_delay(n).total_seconds() for n in (1, 2, 3, 5, 6, 10**6)] == [10, 40, 160, 2560, 3600, 3600]


@pytest.mark.parametrize(
    ("allowed", "endpoint", "is_allowed"),
    [
        ("minio.storage:9000", "MinIO.storage:9000", True),
        ("minio.storage:9000", "minio.storage:9001", False),
        ("minio.storage", "minio.storage:9000", False),
        ("https://minio.storage/, other", "http://minio.storage", True),
        ("minio.storage:*", "minio.storage:1", True),
        ("*.amazonaws.com", "", True),
        ("*.amazonaws.com", "s3.amazonaws.com.example.com", False),
        ("[::1]:9000", "[::1]:9000", True),
        ("[::1]", "1", False),
        ("none", "none", False),
    ],
)
def test_the_endpoints_that_tenants_may_name(allowed, endpoint, is_allowed):
    location = Location(type="s3", s3_config=S3Config(endpoint=endpoint))
    if is_allowed:
        assert check_allowed(location, parse_allowed(allowed)) is None
    else:
        with pytest.raises(ValueError, match="is not allowed outside the admin namespace"):
            check_allowed(location, parse_allowed(allowed))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"max_movers": 0}, "--max-movers is 0"),
        ({"mover_namespace": "Movers"}, "--mover-namespace is 'Movers'"),
        ({"mover_pod": '{"resource": {}}'}, "unknown field `resource`"),
        ({"mover_pod": '{"imagePullSecrets": ["registry"]}'}, "NAMESPACE/NAME"),
        ({"tenant_endpoints": "host/path"}, "'host/path' is no endpoint"),
    ],
)
def test_a_wrong_flag_is_named(flags, message):
    with pytest.raises(ConfigError, match=message):
        built_in("backup", **flags)


def access(type, path="bucket/a b", **config):
    return restic_access(Location(type=type, path=path, **config), b"", CLAIM, ["tenants", "shop"], None)


def test_each_type_of_location_gives_a_repository_for_the_claim():
    key = {"type": "service_account", "client_email": "e", "private_key": "k", "private_key_id": "i"}
    google = access("google", google_config=GoogleConfig(account_key=json.dumps(key | {"token_uri": "elsewhere"})))
    azure = access("azure", azure_config=AzureConfig(storage_account_name="abc", storage_account_key="a2V5"))
    s3 = access("s3", s3_config=S3Config(region="eu-west-1", **KEYS))
    assert s3.repository == "s3:https://s3.eu-west-1.amazonaws.com/bucket/a%20b/_volumes/shop/data"
    assert google.repository == "gs:bucket:/a b/_volumes/shop/data"
    assert json.loads(google.files["GOOGLE_APPLICATION_CREDENTIALS"]) == key
    assert azure.repository == "azure:bucket:/a b/_volumes/shop/data"
    assert azure.environment["AZURE_ENDPOINT_SUFFIX"] == "core.windows.net"
    assert access("filesystem", "./daily/").folder == "tenants/shop/daily/_volumes/shop/data"
    assert not any(each.uses_identity for each in (s3, google, azure))
    with pytest.raises(ValueError, match="server-side encryption"):
        access("s3", s3_config=S3Config(sse="AES256", **KEYS))
    with pytest.raises(ValueError, match="names no claim"):
        restic_access(Location(type="filesystem"), b"", Key("shop", "../other"), [], None)


def test_a_pod_has_an_identity_only_if_its_location_asks_and_can_write_only_to_its_volume():
    pod = json.dumps({"serviceAccountName": "mover", "backupVolume": {"nfs": {}}})
    flags = {"mover-namespace": "movers", "mover-image": "image", "max-movers": 1, "mover-timeout": 1, "mover-pod": pod}

    def pod_for(operation, access):
        mount = Mount({"persistentVolumeClaim": {}})
        job = job_for(transfer("a", operation), mount, access, "host", MoverSettings.of_flags(flags))
        return job["spec"]["template"]["spec"]

    def writable(pod):
        (container,) = pod["containers"]
        assert container["securityContext"]["readOnlyRootFilesystem"]
        return {each["name"] for each in container["volumeMounts"] if not each.get("readOnly")}

    assert pod_for("Backup", access("s3", s3_config=S3Config(use_iam=True)))["serviceAccountName"] == "mover"
    assert "serviceAccountName" not in pod_for("Backup", access("s3", s3_config=S3Config(**KEYS)))
    assert writable(pod_for("Restore", access("filesystem"))) == {"scratch", "volume"}
    assert writable(pod_for("Backup", access("filesystem"))) == {"scratch", "store"}
