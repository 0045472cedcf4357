"""Turning a `Driver` class into a plugin with the three controllers that run it."""

import os
import socket
from collections.abc import Mapping
from functools import partial
from typing import Any

from snapctl import Cache, Controller, Flag, Index, Key, Permission, Plugin, Watch, installed_plugins
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotClass, VolumeSnapshotContent
from snapctl_controllers.api.storage import Claim, Node, Secret, StorageClass, Volume
from snapctl_controllers.common.binding import snapshot_key
from snapctl_controllers.common.eligibility import Eligibility
from snapctl_controllers.common.indexes import CLAIMS_BY_CLASS
from snapctl_controllers.drivers.damage import reporting_damage
from snapctl_controllers.drivers.host import DriverHost
from snapctl_controllers.drivers.protocol import Driver
from snapctl_controllers.drivers.provisioner import Provisioner
from snapctl_controllers.drivers.snapshotter import Snapshotter

_NODE_NAME = Flag("node-name", "", "The node that a driver serves; by default $NODE_NAME, else the host name.")
_PASS_TIMEOUT_SECONDS = 24 * 3600
_CLAIMS_BY_SNAPSHOT = Index(Claim, lambda claim: claim.restores_from)


class DriverPlugin(Plugin):
    """The plugin that runs a driver. Publish it in the `snapctl.controllers` entry points.

    plugin = DriverPlugin(MyDriver)  # in pyproject.toml: my-driver = "my_driver:plugin"
    """

    driver: type[Driver]

    def __init__(self, driver: type[Driver]) -> None:
        super().__init__(partial(_controllers, driver), flags=[_NODE_NAME, *driver.flags])
        object.__setattr__(self, "driver", driver)


def installed_drivers() -> list[type[Driver]]:
    """The driver classes of all installed plugins, whether or not they run in this process."""
    return [plugin.driver for plugin in installed_plugins().values() if isinstance(plugin, DriverPlugin)]


def installed_eligibility() -> Eligibility:
    """The `Eligibility` that knows of every installed driver."""
    return Eligibility([driver.name for driver in installed_drivers()])


def _restoring_claims(snapshot: Key, cache: Cache) -> list[Key]:
    """The claims that name this snapshot as their data source."""
    return cache[Claim].keys_by(_CLAIMS_BY_SNAPSHOT, snapshot)


def _controllers(driver_class: type[Driver], flags: Mapping[str, Any]) -> list[Controller[Any]]:
    """Build a driver's controllers: for its contents, for claims to provision, and for volumes to delete."""
    node = flags["node-name"] or os.environ.get("NODE_NAME") or socket.gethostname().lower()
    host = DriverHost(driver_class(flags, node))
    snapshotter, provisioner = Snapshotter(host), Provisioner(host)
    name = driver_class.name
    shared: dict[str, Any] = {
        "lifespan": host.lifespan,
        "timeout": _PASS_TIMEOUT_SECONDS,
        "leader_only": not driver_class.node_local,
        "event_source": name,
    }
    reading = [Permission(Node, ["get", "list"])] if driver_class.node_local else []
    reading += [Permission(Secret, ["get"])] if driver_class.needs_secrets else []
    return [
        Controller(
            VolumeSnapshotContent,
            snapshotter.reconcile,
            name=f"{name[:50]}-snapshots",
            when=lambda _, new: new is not None and snapshotter.serves(new),
            reads=[VolumeSnapshotClass],
            permissions=[Permission(VolumeSnapshotContent, ["patch"]), *reading],
            **shared,
        ),
        Controller(
            Claim,
            reporting_damage(provisioner.reconcile_claim),
            name=f"{name[:50]}-claims",
            watches=[
                Watch(StorageClass, lambda each, cache: cache[Claim].keys_by(CLAIMS_BY_CLASS, each.metadata.name)),
                Watch(VolumeSnapshot, lambda snapshot, cache: _restoring_claims(Key.of(snapshot), cache)),
                Watch(VolumeSnapshotContent, lambda content, cache: _restoring_claims(snapshot_key(content), cache)),
                Watch(Volume, lambda volume, _: volume.claim_key),
            ],
            indexes=[CLAIMS_BY_CLASS, _CLAIMS_BY_SNAPSHOT],
            permissions=[
                Permission(Claim, ["patch"]),
                Permission(Volume, ["create"]),
                Permission(VolumeSnapshotContent, ["patch"]),
            ],
            **shared,
        ),
        Controller(
            Volume,
            provisioner.reconcile_volume,
            name=f"{name[:50]}-volumes",
            when=lambda _, new: new is not None and provisioner.owns(new),
            permissions=[Permission(Volume, ["patch", "delete"])],
            **shared,
        ),
    ]
