"""Declares the `group`, `group-content` and `group-source` controllers: what they watch, and which rights they need.

They stay idle in a cluster without the group CRDs, or without the rights.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from snapctl import Cache, Controller, Index, Key, Permission, Runtime, Watch
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotContent
from snapctl_controllers.api.groups import VolumeGroupSnapshot, VolumeGroupSnapshotClass, VolumeGroupSnapshotContent
from snapctl_controllers.api.keys import GROUP_BOUND_FINALIZER, GROUP_SOURCE
from snapctl_controllers.api.storage import Claim, Volume
from snapctl_controllers.common import groups
from snapctl_controllers.common.binding import group_of
from snapctl_controllers.common.claim_users import CONTENTS_BY_CLAIM_BEING_READ, UNREADY_SNAPSHOTS_BY_CLAIM
from snapctl_controllers.common.indexes import PENDING_CLAIMS_BY_SNAPSHOT, RESTORING_CLAIMS_BY_NAMESPACE
from snapctl_controllers.common.operation_metrics import OperationTimer
from snapctl_controllers.common.source_claims import claim_matters
from snapctl_controllers.common.unheld import UnheldObjects
from snapctl_controllers.group import lookups, sources
from snapctl_controllers.group.content import reconcile_content
from snapctl_controllers.group.reconciler import reconcile

_UNBOUND = "unbound"
_GROUPS_BY_CONTENT = Index(VolumeGroupSnapshot, groups.group_content_name)
_UNBOUND_GROUPS = Index(VolumeGroupSnapshot, lambda group: None if groups.bound_content_name(group) else _UNBOUND)

_TO_DELETE = (
    Permission(VolumeGroupSnapshotContent, ["patch", "delete"]),
    Permission(VolumeSnapshot, ["delete"]),
    Permission(VolumeSnapshotContent, ["get", "patch", "delete"]),
)


def _of_group_content(content: VolumeGroupSnapshotContent, cache: Cache) -> list[Key]:
    """The group that the content refers to, and those that name it."""
    return [groups.group_key(content), *cache[VolumeGroupSnapshot].keys_by(_GROUPS_BY_CONTENT, content.metadata.name)]


def _of_content(content: VolumeSnapshotContent, cache: Cache) -> list[Key]:
    """The groups that a snapshot's content is part of, or that list its handle."""
    searches = (
        (lookups.GROUP_CONTENTS_BY_HANDLE, lookups.group_handle_of_member(content)),
        (lookups.GROUP_CONTENTS_BY_LISTED_HANDLE, lookups.existing_handle(content)),
    )
    return [
        groups.group_key(parent)
        for index, handles in searches
        for handle in handles
        for parent in cache[VolumeGroupSnapshotContent].by(index, handle, skip_unreadable=True)
    ]


def _of_snapshot(snapshot: VolumeSnapshot, cache: Cache) -> list[Key]:
    """The group that a snapshot belongs to, or those that may adopt it."""
    if key := lookups.group_named_by(snapshot):
        return [key]
    name = snapshot.spec.source.volume_snapshot_content_name
    content = cache[VolumeSnapshotContent].get(name) if name else None
    return _of_content(content, cache) if content else []


def _unbound_in(namespace: str | None, cache: Cache) -> list[Key]:
    """The groups of a namespace, or of all, that may be waiting for a claim, a volume or a class."""
    return cache[VolumeGroupSnapshot].keys_by(_UNBOUND_GROUPS, _UNBOUND, namespace=namespace)


def _of_claim(claim: Claim, cache: Cache) -> list[Key]:
    """The groups that may be waiting for the claim, and the one whose member it restores from."""
    source = cache[VolumeSnapshot].get(claim.restores_from) if claim.restores_from else None
    restored = lookups.group_named_by(source) if source else None
    return [*_unbound_in(claim.metadata.namespace, cache), *([restored] if restored else [])]


def _of_volume(volume: Volume, cache: Cache) -> list[Key]:
    return _unbound_in(volume.claim_key.namespace, cache) if volume.claim_key else []


@asynccontextmanager
async def _timing(runtime: Runtime) -> AsyncIterator[None]:
    with OperationTimer(runtime).timing(VolumeGroupSnapshot):
        yield


def group_controllers() -> list[Controller[Any]]:
    """The controllers for VolumeGroupSnapshots, for their contents, and for the claims that they are taken of."""
    group = Controller(
        VolumeGroupSnapshot,
        reconcile,
        name="group",
        optional=True,
        watches=[
            Watch(VolumeGroupSnapshotContent, _of_group_content, optional=True),
            Watch(VolumeGroupSnapshotClass, lambda _, cache: _unbound_in(None, cache), optional=True),
            Watch(VolumeSnapshot, _of_snapshot),
            Watch(VolumeSnapshotContent, _of_content),
            Watch(Claim, _of_claim, when=claim_matters),
            Watch(Volume, _of_volume),
        ],
        indexes=[
            _GROUPS_BY_CONTENT,
            _UNBOUND_GROUPS,
            groups.DEFAULT_GROUP_CLASSES_BY_DRIVER,
            lookups.SNAPSHOTS_BY_GROUP,
            lookups.CONTENTS_BY_EXISTING_HANDLE,
            lookups.GROUP_CONTENTS_BY_LISTED_HANDLE,
            lookups.GROUP_CONTENTS_BY_HANDLE,
            lookups.VOLUMES_BY_HANDLE,
            PENDING_CLAIMS_BY_SNAPSHOT,
            RESTORING_CLAIMS_BY_NAMESPACE,
        ],
        permissions=[
            Permission(VolumeGroupSnapshot, ["patch"]),
            Permission(VolumeGroupSnapshotContent, ["create"]),
            Permission(Claim, ["patch"]),
            *(Permission(kind, ["create", "patch"]) for kind in (VolumeSnapshot, VolumeSnapshotContent)),
            *(Permission(kind, ["patch"], subresource="status") for kind in (VolumeSnapshot, VolumeSnapshotContent)),
            *_TO_DELETE,
        ],
        lifespan=_timing,
        event_source="snapshot-controller",
    )
    return [group, _content_controller(), _source_controller()]


def _source_controller() -> Controller[Claim]:
    return Controller(
        Claim,
        sources.release,
        name="group-source",
        when=lambda _, new: new is not None and GROUP_SOURCE in new.metadata.annotations,
        watches=[
            Watch(
                VolumeGroupSnapshot, lambda it, cache: sources.marked_in(it.metadata.namespace, cache), optional=True
            ),
            Watch(
                VolumeGroupSnapshotContent,
                lambda it, cache: sources.marked_in(groups.group_key(it).namespace, cache),
                optional=True,
            ),
            Watch(
                VolumeSnapshot,
                lambda it, cache: sources.marked_in(it.metadata.namespace, cache),
                when=lambda old, new: old is None and new is not None and group_of(new) is not None,
            ),
        ],
        reads=[Volume, VolumeSnapshotContent],
        indexes=[*sources.INDEXES, UNREADY_SNAPSHOTS_BY_CLAIM, CONTENTS_BY_CLAIM_BEING_READ],
        permissions=[Permission(Claim, ["patch"])],
        event_source="snapshot-controller",
    )


def _content_controller() -> Controller[VolumeGroupSnapshotContent]:
    unheld = UnheldObjects(VolumeGroupSnapshot, [GROUP_BOUND_FINALIZER])

    @asynccontextmanager
    async def lifespan(runtime: Runtime) -> AsyncIterator[None]:
        subscriptions = unheld.watch(runtime)
        try:
            yield
        finally:
            for subscription in subscriptions:
                subscription.remove()

    return Controller(
        VolumeGroupSnapshotContent,
        partial(reconcile_content, unheld),
        name="group-content",
        optional=True,
        watches=[
            Watch(
                VolumeGroupSnapshot,
                lambda group, _: Key("", groups.group_content_name(group)),
                when=lambda _, new: new is None,
                optional=True,
            )
        ],
        indexes=[PENDING_CLAIMS_BY_SNAPSHOT, RESTORING_CLAIMS_BY_NAMESPACE, lookups.SNAPSHOTS_BY_GROUP],
        permissions=_TO_DELETE,
        lifespan=lifespan,
        event_source="snapshot-controller",
    )
