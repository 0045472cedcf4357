"""The pure rules."""

import io
import json
import tracemalloc
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from snapctl_controllers.api.backups import ResourceEntry
from snapctl_controllers.archive import json_arrays
from snapctl_controllers.archive.tenancy import Origin
from snapctl_controllers.backup.selection import cleaned, is_skipped
from snapctl_controllers.common.progress import Entries
from snapctl_controllers.restore.rewriting import moved, unbound_claim
from tests.snapctl_controllers.backup.support import RBAC, manifest

UID = "0" * 36


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(st.dictionaries(st.text(max_size=4), st.text() | st.integers(), max_size=3), max_size=4),
    st.sampled_from([None, 1]),
    st.integers(1, 9),
)
def test_an_array_reads_back_however_it_is_cut_into_chunks(elements, indent, chunk):
    text = json.dumps(elements, indent=indent, ensure_ascii=False).encode()
    with patch.object(json_arrays, "_CHUNK_BYTES", chunk):
        assert list(json_arrays.decode(io.BytesIO(text))) == elements
        with pytest.raises(ValueError):
            list(json_arrays.decode(io.BytesIO(text[:-1])))


@pytest.mark.parametrize("text", [b"", b"{}", b"[1]", b"[{}{}]", b"[{},]", b"[]x", b"[\xff]", b'[{"a":' + b"[" * 99999])
def test_a_damaged_array_is_refused(text):
    with pytest.raises(ValueError):
        list(json_arrays.decode(io.BytesIO(text)))


def test_a_long_array_takes_little_memory():
    file = io.BytesIO(json.dumps([{"x": "x" * 2000}] * 10_000).encode())
    tracemalloc.start()
    try:
        assert sum(1 for _ in json_arrays.decode(file)) == 10_000
        assert tracemalloc.get_traced_memory()[1] < 2**22
    finally:
        tracemalloc.stop()


def test_entries_stop_short_of_what_the_server_would_refuse():
    entries = Entries()
    for _ in range(10_000):
        entries.add(ResourceEntry(name="n" * 200))
    assert entries.overflowed and entries.count == 10_000 and len(entries.kept) * 200 < 2**20


@pytest.mark.parametrize("path", [f"a/../{UID}", f"../b/{UID}", f"a/b/c/{UID}", "a/b/", f"/b/{UID}", f"a/b/{UID}\n"])
def test_an_origin_is_three_plain_names(path):
    assert Origin.parse(path) is None
    assert Origin.parse(f"a/b.c/{UID}") == Origin("a", "b.c", UID)


@pytest.mark.parametrize(
    ("obj", "skipped"),
    [
        (manifest("v1", "ConfigMap", "kube-root-ca.crt"), True),
        (manifest("example.com/v1", "Service", "kubernetes"), False),
        (manifest("v1", "ServiceAccount", "default"), True),
        (manifest("v1", "ServiceAccount", "default", imagePullSecrets=[{"name": "registry"}]), False),
        (manifest("v1", "Secret", "default-token-of-mine"), False),
        (manifest("v1", "Secret", "s", metadata={"ownerReferences": [{"kind": "Pod"}]}), True),
        (manifest(RBAC, "Role", "system:x"), True),
        (manifest("v1", "Endpoints", "e", subsets=[{"addresses": [{"targetRef": {}}]}]), True),
        (manifest("v1", "Endpoints", "e", subsets=[{"addresses": [{"ip": "10.0.0.1"}]}]), False),
    ],
)
def test_what_the_cluster_makes_is_skipped(obj, skipped):
    assert is_skipped(obj) == skipped


def test_cleaning_unties_services_and_jobs():
    def service(address, **options):
        return cleaned(manifest("v1", "Service", "s", spec={"clusterIP": address}), **options)["spec"]

    assert (service("10.0.0.1"), service("None")) == ({}, {"clusterIP": "None"})
    assert service("10.0.0.1", keep_addresses=True) == {"clusterIP": "10.0.0.1"}
    labels = {"controller-uid": "1", "app": "a"}
    spec = {"selector": {"matchLabels": dict(labels)}, "template": {"metadata": {"labels": dict(labels)}}}
    job = json.dumps(cleaned(manifest("batch/v1", "Job", "j", metadata={"labels": labels, "uid": "1"}, spec=spec)))
    assert "uid" not in job and job.count('"app"') == 3


def test_subjects_follow_their_namespace_and_none_is_lost():
    def subjects(namespace):
        return [
            {"kind": "ServiceAccount", "name": "default", "namespace": namespace},
            {"kind": "User", "name": f"system:serviceaccount:{namespace}:app"},
            {"kind": "Group", "name": f"system:serviceaccounts:{namespace}"},
            {"kind": "ServiceAccount", "name": "app", "namespace": "unmapped"},
        ]

    binding = manifest(RBAC, "RoleBinding", "b", "old", {"annotations": {}}, subjects=subjects("old"))
    assert moved(binding, {"old": "new"}, UID)["subjects"] == subjects("new")


def test_a_restored_claim_is_unbound_and_has_had_no_schedules():
    marks = {"stork.libopenstorage.org/snapshot-schedule-created": "yes", "pv.kubernetes.io/bind-completed": "yes"}
    old = manifest(
        "v1", "PersistentVolumeClaim", "c", "n", {"annotations": {**marks, "a": "b"}}, spec={"volumeName": "v"}
    )
    claim = unbound_claim(old, "fast", "snap")
    assert claim["metadata"]["annotations"] == {"a": "b"}
    assert claim["spec"].keys() == {"storageClassName", "dataSource"}
