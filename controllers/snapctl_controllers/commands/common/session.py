"""A command's connection to the cluster, with reads that tolerate missing rights and CRDs."""

import asyncio
import builtins
import os
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from informers import Unreadable
from snapctl import Client, ForbiddenError, Key, Kind, MissingKindError, Resource, SnapctlError, connect, untyped
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotClass
from snapctl_controllers.api.backups import ApplicationBackup, ApplicationRestore
from snapctl_controllers.api.groups import VolumeGroupSnapshot, VolumeGroupSnapshotClass
from snapctl_controllers.api.rollbacks import VolumeSnapshotRestore
from snapctl_controllers.api.rules import Rule
from snapctl_controllers.api.schedules import (
    ApplicationBackupSchedule,
    NamespacedSchedulePolicy,
    SchedulePolicy,
    VolumeSnapshotSchedule,
)
from snapctl_controllers.api.storage import Claim, StorageClass
from snapctl_controllers.commands.common.locations import Location
from snapctl_controllers.commands.common.targets import Target
from snapctl_controllers.common.names import is_object_name

T = TypeVar("T")
R = TypeVar("R", bound=Resource)

_PAGE_SIZE = 500


class Namespace(Resource, api_version="v1"):
    """A Namespace, of which completion needs only the name."""


STATEFUL_SETS: Any = untyped("apps/v1", "StatefulSet")

KINDS: dict[str, type[Resource]] = {
    Kind.of(kind).name: kind
    for kind in (
        ApplicationBackup,
        ApplicationBackupSchedule,
        ApplicationRestore,
        Claim,
        Location,
        Namespace,
        NamespacedSchedulePolicy,
        Rule,
        SchedulePolicy,
        STATEFUL_SETS,
        StorageClass,
        VolumeGroupSnapshot,
        VolumeGroupSnapshotClass,
        VolumeSnapshot,
        VolumeSnapshotClass,
        VolumeSnapshotRestore,
        VolumeSnapshotSchedule,
    )
}


class NoSuchTargetError(SnapctlError):
    """No object has the name that the user gave."""


class Session:
    """The client and namespace of one command, and the warnings that it has gathered.

    `client` raises when a read is forbidden. `list` and `find` carry on without the data, and add to `warnings`.
    """

    def __init__(self, client: Client, namespace: str | None) -> None:
        self.client = client
        self.namespace = namespace or client.namespace
        self.warnings: builtins.list[str] = []
        self.unreadable: set[tuple[object, Key]] = set()
        """The kind and key of each object that `list` has left out."""

    async def list(
        self, kind: type[R], namespace: str | None = None, fields: str = "", *, labels: str = "", quiet: bool = False
    ) -> builtins.list[R] | None:
        """List the readable objects of a kind.

        Returns None if that is forbidden, and [] if the kind is not installed. With `quiet`, neither gets a warning.
        """
        source, token = self.client.source(kind, namespace=namespace, labels=labels, fields=fields), ""
        found: builtins.list[Any] = []
        try:
            while True:
                page = await source.list(limit=_PAGE_SIZE, token=token)
                for item in page.items:
                    if isinstance(item, Unreadable):
                        self.warn(f"{Kind.of(kind)} {Key.of(item)} is left out: {item.reason}; correct it")
                        self.unreadable.add((kind, Key.of(item)))
                    else:
                        found.append(item)
                if not (token := page.token):
                    return found
        except (ForbiddenError, MissingKindError) as error:
            if not quiet:
                self.warn(str(error))
            return None if isinstance(error, ForbiddenError) else []

    async def find(self, kind: type[R], name: str) -> R | None:
        """Get an object in the command's namespace. Returns None if it does not exist or may not be read."""
        try:
            return await self.client.find(kind, name, self.namespace)
        except (ForbiddenError, MissingKindError) as error:
            self.warn(str(error))
            return None

    async def named(self, kind: type[R], name: str) -> builtins.list[R] | None:
        """Like a quiet `list` of one name in the command's namespace, but it needs only the right to get."""
        try:
            found = await self.client.find(kind, name, self.namespace) if is_object_name(name) else None
        except (ForbiddenError, MissingKindError) as error:
            return None if isinstance(error, ForbiddenError) else []
        return [found] if found else []

    async def find_target(self, target: Target) -> builtins.list[Resource]:
        """Get the objects that the target may mean, in the order of its kinds. Raises if there is none."""
        found, errors = builtins.list[Resource](), []
        is_settled = False
        for kind_name in sorted(target.kind_names, key=lambda each: each.is_fallback):
            if kind_name.is_fallback and is_settled:
                break
            try:
                if obj := await self.client.find(KINDS[kind_name.kind], target.name, self.namespace):
                    found.append(obj)
                    is_settled = not kind_name.is_fallback
            except (ForbiddenError, MissingKindError) as error:
                errors.append(error)
        forbidden = [error for error in errors if isinstance(error, ForbiddenError)]
        if found:
            self.warnings += map(str, forbidden)
            return found
        if forbidden or len(errors) == len(target.kind_names):
            raise (forbidden or errors)[0]
        kinds = " or ".join(kind_name.kind for kind_name in target.kind_names)
        raise NoSuchTargetError(
            f"there is no {kinds} {target.name} in namespace {self.namespace}; check the name and -n"
        )

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)


def connection_flags(kubeconfig: str | None, context: str | None) -> list[str]:
    """The flags with which a command that we print reaches the same cluster, from any folder."""
    flags = [f"--kubeconfig={os.path.abspath(os.path.expanduser(kubeconfig))}"] if kubeconfig else []
    return [*flags, f"--context={context}"] if context else flags


def run(
    work: Callable[[Session], Awaitable[T]], *, kubeconfig: str | None, context: str | None, namespace: str | None
) -> T:
    """Connect to the cluster, run `work` with a `Session`, and return its result."""

    async def connected() -> T:
        async with connect(kubeconfig, context=context) as client:
            return await work(Session(client, namespace))

    return asyncio.run(connected())
