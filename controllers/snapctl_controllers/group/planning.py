"""Choosing the claims and the class of a new group, and building its content. It only reads the cache."""

from collections.abc import Sequence
from dataclasses import dataclass

from informers import Selector
from snapctl import Cache, Key, ObjectMeta
from snapctl_controllers.api.groups import (
    GROUP_API_VERSION,
    ClaimSelector,
    GroupContentSource,
    GroupContentSpec,
    GroupReference,
    VolumeGroupSnapshot,
    VolumeGroupSnapshotClass,
    VolumeGroupSnapshotContent,
)
from snapctl_controllers.api.keys import CLAIM_FINALIZER, GROUP_CONTENT_FINALIZER, IS_DEFAULT_GROUP_CLASS
from snapctl_controllers.api.storage import Claim, CsiSource
from snapctl_controllers.common.class_parameters import group_secret_annotations
from snapctl_controllers.common.errors import Blocked
from snapctl_controllers.common.groups import DEFAULT_GROUP_CLASSES_BY_DRIVER, claim_selector, group_content_name
from snapctl_controllers.common.source_claims import volume_of
from snapctl_controllers.group.status import CLASS_MISSING, CREATION_FAILED, INVALID, NO_DEFAULT_CLASS


@dataclass(frozen=True)
class Plan:
    """What a new group is taken of, and the content to create for it."""

    selector: Selector
    claims: Sequence[Claim]
    content: VolumeGroupSnapshotContent


def plan(group: VolumeGroupSnapshot, cache: Cache) -> Plan:
    """Plan a group that has a selector. Raises `Blocked` unless all its claims can be snapshotted together."""
    class_name = group.spec.volume_group_snapshot_class_name
    named = named_class(class_name, cache) if class_name else None
    reason = CREATION_FAILED if named else NO_DEFAULT_CLASS
    try:
        selector = claim_selector(group.spec.source.selector or ClaimSelector())
    except ValueError as error:
        raise Blocked(INVALID, f"its selector is not valid: {error}; delete this group and create another") from None
    claims = sorted(cache[Claim].list(group.metadata.namespace, labels=selector), key=Key.of)
    if not claims:
        raise Blocked(reason, f"no claim matches the selector {str(selector)!r}; label some, and the group goes ahead")
    sources = {claim.metadata.name: _csi_source(claim, cache, reason) for claim in claims}
    group_class = named or _default_class(next(iter(sources.values())).driver, cache)
    for name, source in sources.items():
        if source.driver != group_class.driver:
            raise Blocked(
                CREATION_FAILED,
                f"class {group_class.metadata.name} is for driver {group_class.driver}, but claim {name} needs "
                f"{source.driver}; select only claims of the class's driver",
            )
    handles = list(dict.fromkeys(source.volume_handle for source in sources.values()))
    return Plan(selector, claims, _content(group, group_class, handles))


def _csi_source(claim: Claim, cache: Cache, reason: str) -> CsiSource:
    name = claim.metadata.name
    if claim.metadata.deletion_timestamp and CLAIM_FINALIZER not in claim.metadata.finalizers:
        raise Blocked(reason, f"claim {name} is being deleted; the group goes ahead without it once it is gone")
    source = volume_of(claim, cache, reason).spec.csi
    if source is None:
        raise Blocked(reason, f"claim {name} has no CSI driver, which a group needs; snapshot it on its own")
    return source


def named_class(name: str, cache: Cache) -> VolumeGroupSnapshotClass:
    """The class of this name. Raises `Blocked` if there is none."""
    found = cache[VolumeGroupSnapshotClass].get(name)
    if found is None:
        raise Blocked(CLASS_MISSING, f"VolumeGroupSnapshotClass {name} does not exist; create it")
    return found


def _default_class(driver: str, cache: Cache) -> VolumeGroupSnapshotClass:
    defaults = cache[VolumeGroupSnapshotClass].by(DEFAULT_GROUP_CLASSES_BY_DRIVER, driver)
    if len(defaults) == 1:
        return defaults[0]
    problem = f"no default VolumeGroupSnapshotClass; annotate one with {IS_DEFAULT_GROUP_CLASS}=true"
    if defaults:
        names = ", ".join(sorted(each.metadata.name for each in defaults))
        problem = f"{len(defaults)} default group classes ({names}); leave {IS_DEFAULT_GROUP_CLASS} on only one"
    raise Blocked(NO_DEFAULT_CLASS, f"driver {driver} has {problem}, or name a class in the group")


def _content(
    group: VolumeGroupSnapshot, group_class: VolumeGroupSnapshotClass, handles: Sequence[str]
) -> VolumeGroupSnapshotContent:
    name, metadata = group_content_name(group), group.metadata
    try:
        annotations = group_secret_annotations(group_class.parameters, Key.of(group), name)
    except ValueError as error:
        raise Blocked(CREATION_FAILED, f"class {group_class.metadata.name}: {error}") from None
    return VolumeGroupSnapshotContent(
        metadata=ObjectMeta(name=name, annotations=annotations, finalizers=[GROUP_CONTENT_FINALIZER]),
        spec=GroupContentSpec(
            driver=group_class.driver,
            deletion_policy=group_class.deletion_policy,
            source=GroupContentSource(volume_handles=handles),
            volume_group_snapshot_class_name=group_class.metadata.name,
            volume_group_snapshot_ref=GroupReference(
                api_version=GROUP_API_VERSION,
                kind="VolumeGroupSnapshot",
                namespace=metadata.namespace,
                name=metadata.name,
                uid=metadata.uid,
                resource_version=metadata.resource_version,
            ),
        ),
    )
