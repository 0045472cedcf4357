import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from kubernetes.utils.quantity import parse_quantity

from snapctl import Key, crd
from snapctl.model.codec import from_json
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotClass, VolumeSnapshotContent, keys
from snapctl_controllers.api.storage import Claim, Volume
from snapctl_controllers.common.binding import blocks_deletion
from snapctl_controllers.common.class_parameters import secret_annotations
from snapctl_controllers.common.errors import Blocked
from snapctl_controllers.common.nodes import named_node
from snapctl_controllers.common.snapshot_status import binary_quantity
from snapctl_controllers.snapshot.status import check_content, check_source
from tests.support import upstream
from tests.support.storage import from_snapshot

NAME, NAMESPACE = "csi.storage.k8s.io/snapshotter-secret-name", "csi.storage.k8s.io/snapshotter-secret-namespace"


def snapshot(source=None, **metadata):
    metadata = {"name": "snap", "namespace": "ns", "uid": "u", **metadata}
    source = {"persistentVolumeClaimName": "data"} if source is None else source
    return from_json(VolumeSnapshot, {"metadata": metadata, "spec": {"source": source}})


@pytest.mark.parametrize(
    ("size", "text"),
    [
        (0, "0"),
        (999, "999"),
        (1000, "1k"),
        (1024, "1Ki"),
        (1536, "1536"),
        (2**30, "1Gi"),
        (3 * 2**29, "1536Mi"),
        (10**9, "1000000000"),
    ],
)
def test_sizes_are_written_as_kubernetes_writes_them(size, text):
    assert binary_quantity(size) == text


@settings(derandomize=True)
@given(st.integers(0, 2**20), st.integers(0, 42))
def test_a_written_size_loses_nothing(number, shift):
    assert parse_quantity(binary_quantity(number << shift)) == number << shift


@pytest.mark.parametrize(
    ("name", "namespace", "expected"),
    [
        ("key", "vault", ("key", "vault")),
        ("${volumesnapshotcontent.name}", "${volumesnapshot.namespace}", ("content", "ns")),
        ("${volumesnapshot.namespace}.${volumesnapshot.name}", "${volumesnapshotcontent.name}", ("ns.snap", "content")),
        ("key", "${volumesnapshot.name}", "cannot use"),
        ("${pvc.name}", "vault", "cannot use"),
        ("Key", "vault", "no Secret can be named"),
        ("key\n", "vault", "no Secret can be named"),
        ("key", "a.b", "no namespace can be named"),
        ("", "vault", "give both"),
    ],
)
def test_secret_parameters(name, namespace, expected):
    arguments = {NAME: name, NAMESPACE: namespace, "speed": "fast"}, Key("ns", "snap"), "content"
    if isinstance(expected, str):
        with pytest.raises(ValueError, match=expected):
            secret_annotations(*arguments)
    else:
        assert secret_annotations(*arguments) == {keys.SECRET_NAME: expected[0], keys.SECRET_NAMESPACE: expected[1]}


@pytest.mark.parametrize(
    ("second", "phase", "spec", "holds"),
    [
        (4, "Pending", from_snapshot("snap"), True),
        (5, "Pending", from_snapshot("snap", "dataSourceRef"), True),
        (6, "Pending", from_snapshot("snap"), False),
        (4, "Bound", from_snapshot("snap"), False),
        (4, "Pending", from_snapshot("other"), False),
        (4, "Pending", {"dataSource": {"kind": "PersistentVolumeClaim", "name": "snap"}}, False),
        (4, "Pending", {"dataSourceRef": from_snapshot("snap")["dataSource"] | {"namespace": "other"}}, False),
    ],
)
def test_which_claims_hold_a_deletion(second, phase, spec, holds):
    metadata = {"name": "c", "namespace": "ns", "creationTimestamp": f"2025-01-01T00:00:0{second}Z"}
    claim = from_json(Claim, {"metadata": metadata, "spec": spec, "status": {"phase": phase}})
    assert blocks_deletion(claim, snapshot(deletionTimestamp="2025-01-01T00:00:05Z")) == holds


@pytest.mark.parametrize("source", [{}, {"persistentVolumeClaimName": "a", "volumeSnapshotContentName": "b"}])
def test_a_snapshot_that_older_crds_let_through_needs_exactly_one_source(source):
    with pytest.raises(Blocked) as raised:
        check_source(snapshot(source))
    assert raised.value.reason == "SnapshotValidationError"


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ({"snapshotHandle": "s"}, "SnapshotContentMismatch"),
        ({"snapshotHandle": "s", "volumeHandle": "v"}, "SnapshotHandleSet"),
    ],
)
def test_a_new_snapshot_refuses_a_content_of_existing_data(source, reason):
    reference = {"name": "snap", "namespace": "ns", "uid": "u"}
    spec = {"driver": "d", "deletionPolicy": "Delete", "volumeSnapshotRef": reference, "source": source}
    with pytest.raises(Blocked) as raised:
        check_content(snapshot(), from_json(VolumeSnapshotContent, {"metadata": {"name": "c"}, "spec": spec}))
    assert raised.value.reason == reason


def term(key, *values, part="matchExpressions"):
    return {part: [{"key": key, "operator": "In", "values": values}]}


@pytest.mark.parametrize(
    ("terms", "node"),
    [
        ([], None),
        ([term(keys.HOSTNAME, "a")], "a"),
        ([term("metadata.name", "a", part="matchFields")], "a"),
        ([term(keys.HOSTNAME, "a", "b")], None),
        ([term(keys.HOSTNAME, "a"), term("zone", "z")], None),
    ],
)
def test_the_node_that_an_affinity_names(terms, node):
    spec = {"nodeAffinity": {"required": {"nodeSelectorTerms": terms}}}
    assert named_node(from_json(Volume, {"metadata": {}, "spec": spec})) == node


def without_prose(data):
    if isinstance(data, list):
        return [without_prose(item) for item in data]
    if isinstance(data, dict):
        prose = ("description", "message")
        return {
            k: without_prose(v) for k, v in data.items() if v != {} and not (k in prose and isinstance(v, str))
        } or {}
    return data


@upstream.required
@pytest.mark.parametrize("resource", [VolumeSnapshot, VolumeSnapshotContent, VolumeSnapshotClass])
def test_our_crds_equal_the_official_ones_but_for_their_words(resource):
    ours = crd(resource)
    file = f"snapshot.storage.k8s.io_{ours['spec']['names']['plural']}.yaml"
    official = yaml.safe_load((upstream.FOLDER / "crds" / file).read_text())
    official["spec"]["versions"] = [version for version in official["spec"]["versions"] if version["served"]]

    def comparable(definition):
        spec = without_prose(definition["spec"])
        version = spec["versions"][0]
        version["subresources"] = sorted(definition["spec"]["versions"][0].get("subresources", ()))
        for part in version["schema"]["openAPIV3Schema"]["properties"].get("spec", {}).get("properties", {}).values():
            part.get("x-kubernetes-validations", []).sort(key=lambda validation: validation["rule"])
        return definition["metadata"]["name"], definition["metadata"]["annotations"]["api-approved.kubernetes.io"], spec

    assert comparable(ours) == comparable(official)
