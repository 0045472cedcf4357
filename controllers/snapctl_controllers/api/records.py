"""The versioned records that we store: the JSON values of our annotations, and the version of a local snapshot.

What a release has written must stay readable, so a field is never renamed. A new format gets a new `version`.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Literal

import msgspec

from snapctl import Model
from snapctl_controllers.api.snapshots import DeletionPolicy

LOCAL_MANIFEST_VERSION = 1
"""The version in the manifest.json of a local snapshot."""


class SyncedClass(msgspec.Struct, frozen=True, rename="camel"):
    """What we last wrote. Whatever differs from it is a user's edit."""

    version: Literal[1]
    name: str
    driver: str
    deletion_policy: DeletionPolicy
    parameters: Mapping[str, str]
    inherited: Mapping[str, str] | None


class CreatedSchedules(msgspec.Struct, frozen=True, rename="camel"):
    """The keys that have had their schedule, so that one which a user deletes stays deleted."""

    version: Literal[1]
    uid: str
    keys: Sequence[str] = ()
    class_parameters: bool = False  # Stork was here first, and has handled them all


class RunRecord(msgspec.Struct, frozen=True):
    version: Literal[1]
    type: str
    slot: datetime
    attempt: int
    started: datetime


class PendingPostRule(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    version: Literal[1]
    run: str
    rule: str
    failures: int = 0
    error: str = ""
    retry_at: datetime | None = None


class UnderRule(msgspec.Struct, frozen=True):
    version: Literal[1]
    deadline: datetime
    background: int


class BackupOwner(Model):
    version: Literal[1]
    namespace: str
    name: str
    uid: str


class Checksums(Model):
    version: Literal[1]
    sha256: Mapping[str, str]
