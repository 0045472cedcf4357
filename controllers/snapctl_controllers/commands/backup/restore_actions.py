"""Pure rules: what a restore would do with one object. They mirror those of the restore controller."""

from dataclasses import dataclass

from snapctl import Key
from snapctl_controllers.api.backups import CSI_DRIVER, NO_DRIVER, STORK, BackupVolume, ResourceEntry
from snapctl_controllers.archive.transfers import copy_of, is_only_in_bucket
from snapctl_controllers.commands.backup.restore_request import RestoreRequest
from snapctl_controllers.common.kinds import RBAC
from snapctl_controllers.common.progress import PARTIAL, SUCCESSFUL

CREATE, KEEP, MERGE, REPLACE, SKIP, FAIL, UNKNOWN = "Create", "Keep", "Merge", "Replace", "Skip", "Fail", "Unknown"

Action = tuple[str, str]
"""One of the words above, and a note."""

_NOT_VISIBLE = UNKNOWN, "you may not see whether it exists"
_NO_DATA = "the backup does not hold its data"


@dataclass(frozen=True)
class ActionRules:
    """The rules for one restore. In each method, `exists` is None if the user may not find out."""

    request: RestoreRequest
    location_secret: Key | None

    def for_namespace(self, exists: bool | None) -> Action:
        return _NOT_VISIBLE if exists is None else (KEEP if exists else CREATE, "")

    def for_object(self, entry: ResourceEntry, exists: bool | None) -> Action:
        """The action for anything but a claim. `entry` has the object's new namespace, and "" for the core group."""
        kind = entry.group, entry.kind
        if kind == ("batch", "Job"):
            return SKIP, "it would run again"
        if not exists:
            return _NOT_VISIBLE if exists is None else (CREATE, "")
        if kind == ("", "ServiceAccount") and self.request.replace:
            return REPLACE, "it gets the backup's settings, and keeps its others"
        if kind in (("", "ServiceAccount"), (RBAC, "ClusterRoleBinding")):
            return MERGE, "it gets what it lacks"
        if not self.request.replace:
            return KEEP, "it exists"
        if not entry.namespace and any(old != new for old, new in self.request.namespaces.items()):
            return KEEP, "a copy changes nothing that others use"
        if entry.group == STORK:
            return KEEP, "replacing it could delete snapshots"
        if kind == ("", "Secret") and Key(entry.namespace, entry.name) == self.location_secret:
            return KEEP, "it holds the credentials of the backup's location"
        return REPLACE, "unless it is identical"

    def for_claim(self, volume: BackupVolume | None, exists: bool | None) -> Action:
        """The action for a claim. `volume` is None if the status is too large to say how its data is held."""
        if exists is None:
            return (
                (UNKNOWN, f"{_NOT_VISIBLE[1]}; if so, its present data goes") if self.request.replace else _NOT_VISIBLE
            )
        has_data = volume is None or (volume.driver_name == CSI_DRIVER and volume.status in (SUCCESSFUL, PARTIAL))
        if exists and not (has_data and self.request.replace):
            return KEEP, "it exists, so its data is not restored" if has_data else _NO_DATA
        if volume is None:
            return (REPLACE, "its present data goes, if the backup holds any") if exists else (CREATE, "")
        if not has_data:
            return CREATE if volume.driver_name == NO_DRIVER else SKIP, _NO_DATA
        if not copy_of(volume):
            if self.request.from_bucket:
                return FAIL, "its data is not in the bucket, which fails the whole restore; leave out --from-bucket"
            note = "from its storage snapshot"
        elif self.request.from_bucket or is_only_in_bucket(volume):
            note = "from the bucket"
        else:
            note = "from its storage snapshot, or else the bucket"
        if storage_class := self.request.storage_classes.get(volume.storage_class):
            note += f", in StorageClass {storage_class}"
        return (REPLACE, f"{note}; its present data goes") if exists else (CREATE, note)
