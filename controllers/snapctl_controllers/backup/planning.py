"""Planning a backup's volumes: which claims get a snapshot and of which class, and which cannot have one."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from snapctl import Context, from_json
from snapctl_controllers.api import VolumeSnapshotClass
from snapctl_controllers.api.backups import CSI_DRIVER, NO_DRIVER, ApplicationBackup, BackupSpec, BackupVolume
from snapctl_controllers.api.keys import IS_DEFAULT_CLASS, SWAP_OWNER, VOLUME_MODE
from snapctl_controllers.api.storage import Claim, Volume
from snapctl_controllers.archive.contents import snapshot_name
from snapctl_controllers.backup.selection import is_chosen
from snapctl_controllers.backup.validation import CLASS_OPTION
from snapctl_controllers.common import kinds
from snapctl_controllers.common.class_choice import ClassChooser
from snapctl_controllers.common.indexes import DEFAULT_CLASSES_BY_DRIVER
from snapctl_controllers.common.progress import FAILED, PENDING
from snapctl_controllers.drivers import installed_drivers
from snapctl_controllers.drivers.plugin import installed_eligibility

DRIVER_OPTION = "csi-driver-name"
_NOT_HELD = "the backup does not hold its data"
# For more claims than this, one list of the cluster's volumes is cheaper than a request for each.
_FEW_CLAIMS = 50


class VolumePlanner:
    """Lists the volumes of a backup, and chooses their snapshot classes."""

    def __init__(self) -> None:
        self._classes = ClassChooser(installed_eligibility())
        self._drivers = installed_drivers()

    async def plan(self, backup: ApplicationBackup, namespaces: Sequence[str], ctx: Context) -> list[BackupVolume]:
        """A volume for each bound claim: Pending if it can have a snapshot, and otherwise Failed, with `NO_DRIVER`.

        It raises `Blocked` if a snapshot class is still to come, so that no application is frozen during that wait.
        """
        claims = [
            from_json(Claim, raw)
            for namespace in namespaces
            async for raw in ctx.client.iterate(kinds.CLAIM, namespace, labels=f"!{SWAP_OWNER}")
            if raw["status"].get("phase") == "Bound" and is_chosen(raw, backup.spec)
        ]
        drivers = await self._drivers_by_volume({claim.spec.volume_name for claim in claims}, ctx)
        # Read live: a stale cache must not leave a volume's data out.
        classes = await ctx.client.list(VolumeSnapshotClass) if claims else []
        with_default = {each.driver for each in classes if DEFAULT_CLASSES_BY_DRIVER.values(each)}
        volumes = []
        for claim in claims:
            volume, driver = _volume_of(claim), drivers.get(claim.spec.volume_name)
            if driver is None:
                volume = _not_held(volume, f"volume {volume.volume} does not exist")
            elif not driver:
                volume = _not_held(volume, f"volume {volume.volume} has no driver that takes snapshots")
            elif self.snapshot_class(backup.spec, claim, driver, ctx) or driver in with_default:
                name = snapshot_name(backup.metadata.uid, claim.metadata.uid)
                options = {DRIVER_OPTION: driver} | (
                    {VOLUME_MODE: "Block"} if claim.spec.volume_mode == "Block" else {}
                )
                volume = replace(volume, backup_id=name, volume_snapshot=name, options=options)
            else:
                fix = f"annotate one with {IS_DEFAULT_CLASS}=true, or name one in spec.csiSnapshotClassMap"
                volume = _not_held(volume, f"driver {driver} has no default VolumeSnapshotClass", fix)
            volumes.append(volume)
        return volumes

    def snapshot_class(self, spec: BackupSpec, claim: Claim, driver: str, ctx: Context) -> str | None:
        """The VolumeSnapshotClass that the spec names, else the one named like the claim's StorageClass.

        None means the driver's default class. Raises `Blocked` while it waits for class-sync.
        """
        name = spec.csi_snapshot_class_map.get(driver, "").strip() or spec.options.get(CLASS_OPTION, "").strip()
        return None if name.lower() == "default" else name or self._classes.choose(claim, ctx)

    async def _drivers_by_volume(self, names: set[str], ctx: Context) -> Mapping[str, str]:
        """The driver that can snapshot each of these volumes, or "". A volume that does not exist is left out."""
        if len(names) > _FEW_CLAIMS:
            found = [each async for each in ctx.client.iterate(Volume) if each.metadata.name in names]
        else:
            found = [each for name in names if name and (each := await ctx.client.find(Volume, name))]
        return {volume.metadata.name: self._driver(volume) for volume in found}

    def _driver(self, volume: Volume) -> str:
        if volume.spec.csi:
            return volume.spec.csi.driver
        return next((driver.name for driver in self._drivers if driver.volume_handle(volume)), "")


def _volume_of(claim: Claim) -> BackupVolume:
    return BackupVolume(
        persistent_volume_claim=claim.metadata.name,
        persistent_volume_claim_uid=claim.metadata.uid,
        namespace=claim.metadata.namespace,
        volume=claim.spec.volume_name,
        driver_name=CSI_DRIVER,
        storage_class=claim.class_name,
        status=PENDING,
    )


def _not_held(volume: BackupVolume, why: str, fix: str = "back that up by other means") -> BackupVolume:
    return replace(volume, driver_name=NO_DRIVER, status=FAILED, reason=f"{why}, so {_NOT_HELD}; {fix}")
