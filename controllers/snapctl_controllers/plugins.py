"""What each name of `snapctl run --controllers` runs, and which flags it takes.

The `snapctl.controllers` entry points lead here. Every plugin loads this module, so nothing that it imports may need an
optional dependency at import time.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from snapctl import ConfigError, Controller, Flag, Plugin
from snapctl_controllers.archive.locations.endpoints import parse_allowed
from snapctl_controllers.archive.tenancy import Tenancy
from snapctl_controllers.backup.controller import backup_controller, sync_controller
from snapctl_controllers.class_sync.controller import class_sync_controllers
from snapctl_controllers.drivers import local
from snapctl_controllers.group.controller import group_controllers
from snapctl_controllers.mover.controller import mover_controller
from snapctl_controllers.mover.settings import MoverSettings
from snapctl_controllers.pvc_watcher.controller import pvc_watcher_controller
from snapctl_controllers.restore.controller import leftovers_controller, restore_controller
from snapctl_controllers.rollback.controller import rollback_controller
from snapctl_controllers.schedule.controller import schedule_controllers
from snapctl_controllers.snapshot.controller import content_controller, snapshot_controllers

_FEATURE_GATES = Flag(
    "feature-gates", "", "CSIVolumeGroupSnapshot=false turns group snapshots off. Others are ignored."
)
_ADMIN_NAMESPACE = Flag(
    "admin-namespace", "kube-system", "The namespace whose backups, restores and rollbacks may cover other namespaces."
)


def _takes_groups(flags: Mapping[str, Any]) -> bool:
    """Whether --feature-gates leaves group snapshots on. Raises `ConfigError` if it cannot be read."""
    gates = {}
    for gate in filter(None, (part.strip() for part in flags["feature-gates"].split(","))):
        name, _, value = (part.strip() for part in gate.partition("="))
        if value.lower() not in ("true", "false", "t", "f", "1", "0"):
            raise ConfigError(f"--feature-gates has {gate!r}; write each gate as Name=true or Name=false")
        gates[name] = value.lower() in ("true", "t", "1")
    return gates.get("CSIVolumeGroupSnapshot", True)


def _build_snapshot(flags: Mapping[str, Any]) -> list[Controller[Any]]:
    return snapshot_controllers(
        distributed=flags["enable-distributed-snapshotting"],
        keep_volume_mode=flags["prevent-volume-mode-conversion"],
    )


def _build_backup(flags: Mapping[str, Any]) -> list[Controller[Any]]:
    root, ca_file = (Path(flags[name]) if flags[name] else None for name in ("backup-root", "backup-ca-file"))
    movers = MoverSettings.of_flags(flags)
    try:
        endpoints = parse_allowed(flags["tenant-endpoints"])
    except ValueError as error:
        raise ConfigError(f"--tenant-endpoints: {error}") from None
    tenancy = Tenancy(flags["admin-namespace"], root, ca_file, endpoints, has_movers=bool(movers.image))
    return [
        backup_controller(tenancy),
        restore_controller(tenancy),
        leftovers_controller(),
        sync_controller(tenancy),
        mover_controller(tenancy, movers),
    ]


snapshot = Plugin(
    _build_snapshot,
    flags=[
        Flag(
            "enable-distributed-snapshotting", False, "Label each content with its volume's node, for sidecars there."
        ),
        Flag("prevent-volume-mode-conversion", True, "Record the volume's mode, so that restores must keep it."),
        _FEATURE_GATES,  # so that upstream's command line works without `group` too
    ],
    default=True,
    lease="snapshot-controller-leader",
)

content = Plugin(lambda _: [content_controller()], default=True)

group = Plugin(lambda flags: group_controllers() if _takes_groups(flags) else [], flags=[_FEATURE_GATES], default=True)

class_sync = Plugin(lambda _: class_sync_controllers(), default=True)

pvc_watcher = Plugin(lambda _: [pvc_watcher_controller()], default=True)

schedule = Plugin(
    lambda flags: schedule_controllers(with_rules=flags["enable-rules"]),
    flags=[Flag("enable-rules", False, "Run the rules of snapshot schedules. It takes the right to exec in pods.")],
    default=True,
)

backup = Plugin(
    _build_backup,
    flags=[
        _ADMIN_NAMESPACE,
        Flag("backup-root", "", "The folder that holds the BackupLocations of type filesystem."),
        Flag("backup-ca-file", "", "A PEM file of private CAs that every S3 BackupLocation trusts."),
        Flag("tenant-endpoints", "", "The only servers that tenants' locations may name, as HOST[:PORT],... or none."),
        Flag("mover-image", "", "This controller's own image, for the pods that copy volume data."),
        Flag("mover-namespace", "snapctl-movers", "Where those pods run. It must allow root, and exist."),
        Flag("max-movers", 4, "How many of them may run at once."),
        Flag("mover-timeout", 1800, "The seconds without progress after which one is stopped."),
        Flag("mover-pod", "", "More settings for them, as JSON."),
    ],
)

rollback = Plugin(lambda flags: [rollback_controller(flags["admin-namespace"])], flags=[_ADMIN_NAMESPACE])

local_driver = local.plugin
