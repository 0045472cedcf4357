"""Matching the claims that a backup finds when it reads the objects with the volumes that it planned."""

from collections.abc import Sequence

from msgspec.structs import replace

from snapctl import Key
from snapctl_controllers.api.backups import NO_DRIVER, BackupSpec, BackupVolume
from snapctl_controllers.backup.selection import is_chosen
from snapctl_controllers.common.kinds import Manifest
from snapctl_controllers.common.progress import FAILED, SUCCESSFUL


class StoredClaims:
    """Decides which claims a backup stores, and corrects its volumes for the claims that came or went meanwhile."""

    def __init__(self, planned: Sequence[BackupVolume], spec: BackupSpec) -> None:
        self._spec = spec
        self._planned = {_claim_key(each): each for each in planned}
        self._stored: set[Key] = set()
        self._late: list[BackupVolume] = []

    def is_planned(self, claim: Key) -> bool:
        return claim in self._planned

    def take(self, claim: Manifest) -> bool:
        """Return whether to store the claim: it has a snapshot, can have none, or is not bound."""
        key, uid = Key.of(claim), claim["metadata"]["uid"]
        if planned := self._planned.get(key):
            if planned.persistent_volume_claim_uid == uid and _needs_its_claim(planned):
                self._stored.add(key)
            return key in self._stored
        if not is_chosen(claim, self._spec):
            return False
        if claim["status"].get("phase") != "Bound":
            return True
        self._late.append(
            BackupVolume(
                namespace=key.namespace,
                persistent_volume_claim=key.name,
                persistent_volume_claim_uid=uid,
                volume=claim["spec"].get("volumeName", ""),
                status=FAILED,
                reason="it was bound after the backup began; back up again",
            )
        )
        return False

    @property
    def volume_names(self) -> list[str]:
        """The PersistentVolumes of the bound claims that were stored."""
        return [self._planned[key].volume for key in self._stored]

    @property
    def volumes(self) -> list[BackupVolume]:
        """The backup's volumes, once every claim has been seen. Those of claims that came or went are Failed."""
        return [
            _vanished(each) if _needs_its_claim(each) and key not in self._stored else each
            for key, each in self._planned.items()
        ] + self._late


def _claim_key(volume: BackupVolume) -> Key:
    return Key(volume.namespace, volume.persistent_volume_claim)


def _needs_its_claim(volume: BackupVolume) -> bool:
    return volume.status == SUCCESSFUL or volume.driver_name == NO_DRIVER


def _vanished(volume: BackupVolume) -> BackupVolume:
    reason = "the claim was deleted during the backup"
    if volume.status == SUCCESSFUL:
        reason += f", so no restore can use VolumeSnapshot {volume.backup_id}; restore that by hand if you need it"
    return replace(volume, status=FAILED, reason=reason)
