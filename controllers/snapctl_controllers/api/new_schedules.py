"""The keys and versioned records of schedules' retention, snapshot classes and requests."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Literal

import msgspec

from snapctl_controllers.api.backups import STORK

# --- Shared with Stork

SNAPSHOT_CLASS_NAME = f"{STORK}/volume-snapshot-class-name"
"""Annotation on a schedule: the VolumeSnapshotClass of its runs."""
PORTWORX_SNAPSHOT_TYPE = "portworx/snapshot-type"
"""Annotation on a schedule: cloud asks Stork for snapshots in an object store. It has no effect here."""

# --- Ours, set by users

KEEP_DROPPED_CLAIMS = "snapctl.io/keep-dropped-claims"
"""Annotation on a schedule: how long the last run of a claim is kept once newer runs lack that claim."""

# --- Ours, set by the reconcilers

RUN_CLAIM = "snapctl.io/run-claim"
"""Annotation on a scheduled snapshot: a `RunClaim`."""
DROPPED_CLAIMS = "snapctl.io/dropped-claims"
"""Annotation on a schedule: a `DroppedClaims`."""
SCHEDULE_REQUEST = "snapctl.io/request"
"""Annotation on a schedule that pvc-watcher created: an `AppliedRequest`."""


class RunClaim(msgspec.Struct, frozen=True):
    """The UID and the volume of the claim that a scheduled snapshot was taken of."""

    version: Literal[1]
    uid: str
    volume: str


class DroppedClaims(msgspec.Struct, frozen=True):
    """The claims that a schedule's older runs hold and its newest lacks, each as a digest of its name and UID."""

    version: Literal[1]
    since: Mapping[datetime, Sequence[str]] = {}
    """The claims that dropped out, by when that was first seen."""
    replaced: Sequence[str] = ()
    """The claims whose data lives on in a later claim of the same name."""


class AppliedRequest(msgspec.Struct, frozen=True, rename="camel"):
    """The values that pvc-watcher last wrote to a schedule. Any difference from them is a user's edit."""

    version: Literal[1]
    policy: str
    reclaim_policy: str
    annotations: Mapping[str, str]
