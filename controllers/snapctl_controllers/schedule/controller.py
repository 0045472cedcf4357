"""Declares the `snapshot-schedule` and `backup-schedule` controllers: what they watch, and which rights they need."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

from snapctl import Cache, Controller, Index, Key, Permission, Resource, Runtime, Watch
from snapctl_controllers import rules
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotClass
from snapctl_controllers.api.keys import RESTORED_BY
from snapctl_controllers.api.rules import Rule
from snapctl_controllers.api.schedules import (
    ApplicationBackupSchedule,
    NamespacedSchedulePolicy,
    SchedulePolicy,
    VolumeSnapshotSchedule,
)
from snapctl_controllers.api.storage import Claim
from snapctl_controllers.common import class_choice
from snapctl_controllers.common.indexes import CLAIMS_BY_CLASS, DEFAULT_CLASSES_BY_DRIVER
from snapctl_controllers.rules.runner import RULE_SECONDS
from snapctl_controllers.schedule.backup_contents import SNAPSHOTS_BY_BACKUP
from snapctl_controllers.schedule.backups import BackupRunHandler
from snapctl_controllers.schedule.metrics import ScheduleMetrics
from snapctl_controllers.schedule.policy_lookup import create_default_policies
from snapctl_controllers.schedule.reconciler import ScheduleReconciler
from snapctl_controllers.schedule.run_handler import RunHandler
from snapctl_controllers.schedule.snapshot_class import named_class
from snapctl_controllers.schedule.snapshots import SnapshotRunHandler

_SCHEDULES_BY_CLAIM = Index(
    VolumeSnapshotSchedule, lambda each: Key(each.metadata.namespace, each.template.persistent_volume_claim_name)
)
_SCHEDULES_BY_RULE = Index(
    VolumeSnapshotSchedule,
    lambda each: [
        Key(each.metadata.namespace, name) for name in {each.spec.pre_exec_rule, each.spec.post_exec_rule} if name
    ],
)
_SCHEDULES_BY_CLASS = Index(VolumeSnapshotSchedule, lambda each: named_class(each, {}) or None)


def _of_rule(rule: Rule, cache: Cache) -> list[Key]:
    """The schedules that name this Rule."""
    return cache[VolumeSnapshotSchedule].keys_by(_SCHEDULES_BY_RULE, Key.of(rule))


def _of_claim(claim: Key, cache: Cache) -> list[Key]:
    """The schedules that snapshot this claim."""
    return cache[VolumeSnapshotSchedule].keys_by(_SCHEDULES_BY_CLAIM, claim)


def _of_class(snapshot_class: VolumeSnapshotClass, cache: Cache) -> list[Key]:
    """The schedules that name this snapshot class, and those of the claims whose StorageClass is named like it."""
    claims = cache[Claim].keys_by(CLAIMS_BY_CLASS, snapshot_class.metadata.name)
    naming = cache[VolumeSnapshotSchedule].keys_by(_SCHEDULES_BY_CLASS, snapshot_class.metadata.name)
    return [*naming, *(key for claim in claims for key in _of_claim(claim, cache))]


def _usable(claim: Claim | None) -> object:
    """The fields of a claim that its schedules depend on. Only a change in them wakes those."""
    return claim and (claim.phase, claim.metadata.deletion_timestamp, claim.metadata.annotations.get(RESTORED_BY))


def _controller(
    kind: type[Any],
    handler: RunHandler[Any, Any],
    watches: Sequence[Watch[Any]] = (),
    indexes: Sequence[Index[Any]] = (),
    permissions: Sequence[Permission] = (),
    **options: Any,
) -> Controller[Any]:
    """Build the controller for one kind of schedule, adding the watches and rights that both kinds need."""
    by_policy = Index(kind, lambda schedule: schedule.spec.schedule_policy_name)

    def of_policy(policy: Resource, cache: Cache) -> list[Key]:
        keys = cache[kind].keys_by(by_policy, policy.metadata.name)
        return [key for key in keys if policy.metadata.namespace in ("", key.namespace)]

    def of_run(run: Resource, _: Cache) -> Key | None:
        name = run.metadata.annotations.get(handler.name_annotation)
        return Key(run.metadata.namespace, name) if name else None

    return Controller(
        kind,
        ScheduleReconciler(handler).reconcile,
        watches=[
            Watch(handler.run_kind, of_run, when=handler.wakes),
            Watch(SchedulePolicy, of_policy),
            Watch(NamespacedSchedulePolicy, of_policy),
            *watches,
        ],
        indexes=[by_policy, handler.by_schedule, *indexes],
        # Stork's CRDs have no status subresource, so the schedule itself is patched there.
        permissions=[
            Permission(handler.run_kind, ["create", "patch", "delete"]),
            Permission(kind, ["patch"]),
            *permissions,
        ],
        event_source="stork",
        **options,
    )


@asynccontextmanager
async def _lifespan(runtime: Runtime) -> AsyncIterator[None]:
    """Register the metrics and create the default policies; at shutdown, end the rules' background commands."""
    runtime.registry.register(ScheduleMetrics(runtime))
    creating = asyncio.create_task(create_default_policies(runtime))
    try:
        yield
    finally:
        creating.cancel()
        await asyncio.wait([creating])
        schedules = runtime.cache[VolumeSnapshotSchedule].list(skip_unreadable=True)
        await asyncio.gather(*(rules.end_background(each.metadata.uid) for each in schedules))


def schedule_controllers(*, with_rules: bool) -> list[Controller[Any]]:
    """The controllers for snapshot schedules and for backup schedules. `with_rules` is --enable-rules."""
    snapshots = _controller(
        VolumeSnapshotSchedule,
        SnapshotRunHandler(rules_enabled=with_rules),
        name="snapshot-schedule",
        watches=[
            Watch(
                Claim, lambda claim, cache: _of_claim(Key.of(claim), cache), when=lambda a, b: _usable(a) != _usable(b)
            ),
            Watch(
                VolumeSnapshotClass,
                _of_class,
                when=lambda old, new: not (old and new) or old.parameters != new.parameters,
            ),
            *([Watch(Rule, _of_rule)] if with_rules else []),
        ],
        indexes=[
            _SCHEDULES_BY_CLAIM,
            _SCHEDULES_BY_RULE,
            _SCHEDULES_BY_CLASS,
            CLAIMS_BY_CLASS,
            DEFAULT_CLASSES_BY_DRIVER,
        ],
        reads=[*class_choice.READS, Watch(ApplicationBackupSchedule, optional=True)],
        permissions=[Permission(SchedulePolicy, ["create"]), *(rules.PERMISSIONS if with_rules else [])],
        timeout=300 + (2 * RULE_SECONDS if with_rules else 0),
        lifespan=_lifespan,
    )
    backups = _controller(
        ApplicationBackupSchedule,
        BackupRunHandler(),
        name="backup-schedule",
        indexes=[SNAPSHOTS_BY_BACKUP],
        reads=[Claim, Watch(VolumeSnapshot, optional=True)],
    )
    return [snapshots, backups]
