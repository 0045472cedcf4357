"""The official CRDs and RBAC of kubernetes-csi/external-snapshotter, where a copy is at hand."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FOLDER = Path(os.environ.get("SNAPCTL_UPSTREAM") or ROOT.parent / "shared" / "upstream")
AVAILABLE = (FOLDER / "rbac.yaml").exists()
SNAPSHOT_CRDS = sorted(FOLDER.glob("crds/snapshot.*.yaml"))
GROUP_CRDS = sorted(FOLDER.glob("crds/groupsnapshot.*.yaml"))
ACCOUNT = "kube-system/snapshot-controller"

required = pytest.mark.skipif(
    not AVAILABLE,
    reason="set SNAPCTL_UPSTREAM to a folder with external-snapshotter's crds/ and its controller's rbac.yaml",
)
