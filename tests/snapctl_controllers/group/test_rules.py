import pytest
from msgspec.structs import replace

from snapctl import from_json
from snapctl_controllers.api import VolumeSnapshot, keys
from snapctl_controllers.api.groups import (
    GROUP_API_VERSION,
    GroupSource,
    GroupSpec,
    VolumeGroupSnapshot,
    VolumeGroupSnapshotContent,
)
from snapctl_controllers.common.groups import is_member, reads_volumes
from snapctl_controllers.group.status import from_content

EARLIER, MADE, LATER = (f"2024-05-0{day}T00:00:00Z" for day in (1, 2, 3))
IDENTITY = {"name": "group", "namespace": "shop", "uid": "1"}
GROUP = from_json(
    VolumeGroupSnapshot, {"metadata": {**IDENTITY, "creationTimestamp": MADE}, "spec": {"source": {"selector": {}}}}
)
NAMED = {"volumeGroupSnapshotName": "group"}
EXISTING = {"volumeSnapshotContentName": "old"}


def snapshot(status=None, source=None, **metadata):
    metadata = {"name": "member", "namespace": "shop", **metadata}
    return from_json(VolumeSnapshot, {"metadata": metadata, "spec": {"source": source or {}}, "status": status})


def owned(uid, api_version=GROUP_API_VERSION):
    return [{"apiVersion": api_version, "kind": "VolumeGroupSnapshot", "name": "group", "uid": uid}]


def content(ready, *annotations, handles=("a", "b")):
    spec = {"driver": "d", "deletionPolicy": "Delete", "volumeGroupSnapshotRef": IDENTITY}
    return from_json(
        VolumeGroupSnapshotContent,
        {
            "metadata": {"name": "content", "annotations": dict.fromkeys(annotations, "yes")},
            "spec": {**spec, "source": {"volumeHandles": handles}},
            "status": {"readyToUse": ready},
        },
    )


@pytest.mark.parametrize(
    ("candidate", "expected"),
    [
        (snapshot(ownerReferences=owned("1")), True),
        (snapshot(ownerReferences=owned("1", "groupsnapshot.storage.k8s.io/v1beta1")), True),
        (snapshot(ownerReferences=owned("1", "example.com/v1")), False),
        (snapshot(NAMED, ownerReferences=owned("2")), False),
        (snapshot(NAMED), True),
        (snapshot(NAMED, namespace="other"), False),
        (snapshot(NAMED, creationTimestamp=EARLIER), False),
        (snapshot(NAMED, creationTimestamp=MADE), True),
        (snapshot(NAMED, EXISTING), False),
        (snapshot(), False),
    ],
)
def test_who_is_a_member(candidate, expected):
    assert is_member(candidate, GROUP) == expected


@pytest.mark.parametrize(("deleted", "expected"), [(None, True), (EARLIER, False), (LATER, True)])
def test_a_pre_provisioned_member_may_be_older_than_its_group(deleted, expected):
    group = replace(GROUP, spec=GroupSpec(source=GroupSource(volume_group_snapshot_content_name="content")))
    assert is_member(snapshot(NAMED, EXISTING, creationTimestamp=EARLIER, deletionTimestamp=deleted), group) == expected


@pytest.mark.parametrize(
    ("candidate", "expected"),
    [
        (content(False), True),
        (content(True), False),
        (content(False, handles=None), False),
        (content(False, keys.GROUP_BEING_DELETED), False),
        (content(False, keys.GROUP_BEING_DELETED, keys.GROUP_BEING_CREATED), True),
    ],
)
def test_when_the_driver_may_still_read_the_volumes(candidate, expected):
    assert reads_volumes(candidate) == expected


@pytest.mark.parametrize(
    ("content_is_ready", "members", "expected"),
    [(True, [True, True], True), (False, [True, True], False), (True, [True, False], False), (True, [True], False)],
)
def test_a_group_is_ready_only_with_its_content_and_all_its_members(content_is_ready, members, expected):
    members = [snapshot({"readyToUse": ready}) for ready in members]
    assert from_content(GROUP, content(content_is_ready), members).ready_to_use == expected
