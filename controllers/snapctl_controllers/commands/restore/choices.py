"""Pure rules: the StorageClass and the size of a claim that restores a snapshot."""

import math
from collections.abc import Sequence

import click
from kubernetes.utils.quantity import parse_quantity

from snapctl import SnapctlError
from snapctl_controllers.api.keys import IS_DEFAULT_STORAGE_CLASS
from snapctl_controllers.api.storage import Claim, StorageClass
from snapctl_controllers.common.snapshot_status import binary_quantity

_MEBIBYTE = 2**20


def choose_class(
    classes: Sequence[StorageClass],
    driver: str,
    asked: str | None,
    source: Claim | None,
    snapshot_class: str | None = None,
) -> StorageClass:
    """Choose a StorageClass of the snapshot's driver: the one asked for, the source claim's, or the only candidate.

    Among several candidates, the one named like the snapshot's class wins: class-sync names classes that way.
    """
    by_name = {each.metadata.name: each for each in classes}
    fitting = {name: each for name, each in by_name.items() if each.provisioner == driver}
    fix = f"use --storage-class {' or '.join(fitting)}" if fitting else f"create one whose provisioner is {driver}"
    if asked and asked not in by_name:
        raise SnapctlError(f"there is no StorageClass {asked}; {fix}")
    if asked and asked not in fitting:
        raise SnapctlError(
            f"StorageClass {asked} is served by {by_name[asked].provisioner}, not by the snapshot's driver {driver}, "
            f"and might give an empty volume; {fix}"
        )
    if known := fitting.get(asked or (source.class_name if source else "")):
        return known
    defaults = [each for each in fitting.values() if each.metadata.annotations.get(IS_DEFAULT_STORAGE_CLASS) == "true"]
    if len(candidates := defaults or list(fitting.values())) != 1:
        if snapshot_class in fitting:
            return fitting[snapshot_class]
        raise SnapctlError(f"{'more than one' if fitting else 'no'} StorageClass can restore the snapshot; {fix}")
    return candidates[0]


def choose_size(restore_size: int | str | None, asked: str | None, source: Claim | None) -> str:
    """Choose a size that holds the snapshot: the one asked for, the source claim's, or else the snapshot's own."""
    needed = _bytes(restore_size or 0)
    enough = binary_quantity(math.ceil(needed / _MEBIBYTE) * _MEBIBYTE)
    if asked is not None:
        if (size := _bytes(asked)) <= 0:
            raise click.UsageError(f"--size is {asked[:60]!r}, which is not a size; write it like 10Gi")
        if size < needed:
            raise SnapctlError(f"the snapshot does not fit into {asked}; give --size {enough} or more")
        return asked
    if source and _bytes(source.spec.resources.requests.storage) >= max(needed, 1):
        return source.spec.resources.requests.storage
    if not needed:
        raise SnapctlError("the snapshot states no size, and has no source claim to go by; give --size")
    return enough


def _bytes(quantity: int | str) -> int:
    """The bytes in a quantity, or 0 if it is not one."""
    try:
        return int(parse_quantity(quantity))  # type: ignore[no-untyped-call]
    except (ValueError, ArithmeticError):
        return 0
