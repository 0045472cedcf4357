"""The versioned records of rules and of deleted backups."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Literal

import msgspec

from snapctl import Model
from snapctl_controllers.api.rules import RuleItem


class PostRuleRecord(msgspec.Struct, frozen=True, kw_only=True, rename="camel", omit_defaults=True):
    """A post rule that a schedule or a backup still has to run, with all that running it takes.

    It is the value of the annotation `POST_RULE`. Version 1 is `PendingPostRule`.
    """

    version: Literal[2]
    owner: str
    """The UID of the schedule or backup. On any other object, the record is a copy and means nothing."""
    run: str = ""
    """For a schedule, the name of the snapshot that the rules surround."""
    rule: str = ""
    """The name of the post rule, or "" if there is only a pre rule, or if a backup's post rule is over."""
    items: Sequence[RuleItem] | None = None
    """The post rule as it was before the pre rule ran. None means that it has to be read by its name."""
    namespaces: Sequence[str] = ()
    """The namespaces in which the pre rule runs."""
    pods: Sequence[Mapping[str, Sequence[str]]] = ()
    """For each of `items`, the names of the pods that it selected before the pre rule ran, by namespace."""
    background: int = 0
    """For a backup, how many background commands the pre rule has started."""
    failure: str = ""
    """For a backup that has failed, the reason. Its status says so only once the post rule is over."""
    failures: int = 0
    """How many tries of the post rule have failed."""
    error: str = ""
    """Why the last of them failed."""
    retry_at: datetime | None = None
    rule_digest: str = ""
    """A hash of the Rule as it was at the last failure, which shows whether someone has corrected it since."""


class KeptSnapshot(Model):
    """A snapshot in a storage system, and the claim that it was taken of."""

    namespace: str
    claim: str
    driver: str
    handle: str


class KeptSnapshots(Model):
    """The snapshots that a deleted backup has left in storage. It is a file in that backup's location."""

    version: Literal[1]
    backup: str
    """The path that the backup's files had."""
    snapshots: Sequence[KeptSnapshot]
