import pytest

from snapctl import ObjectMeta
from snapctl_controllers.api import SnapshotSource, SnapshotSpec, VolumeSnapshot
from snapctl_controllers.archive import files
from snapctl_controllers.archive.files import Archive, SnapshotsFile
from snapctl_controllers.archive.locations.bucket import Bucket
from snapctl_controllers.archive.locations.filesystem import FolderBackend
from snapctl_controllers.archive.tenancy import Origin
from snapctl_controllers.common.errors import FatalError


async def test_the_snapshots_of_ten_thousand_claims_are_read_and_more_than_could_be_are_refused(tmp_path, monkeypatch):
    archive = Archive(
        Bucket("store", FolderBackend("store", tmp_path, ["store"]), b""), Origin("shop", "backup", "0" * 36)
    )
    metadata = ObjectMeta(name="snapshot", annotations={"as long as a content too": "x" * 2500})
    snapshot = VolumeSnapshot(metadata=metadata, spec=SnapshotSpec(source=SnapshotSource()))
    written = SnapshotsFile(volume_snapshots=dict.fromkeys(map(str, range(10_000)), snapshot))
    await archive.write_snapshots(written)
    assert len((await archive.read_snapshots()).volume_snapshots) == 10_000

    monkeypatch.setitem(files._MAX_BYTES, files.SNAPSHOTS, 2**20)
    for too_much in (archive.read_snapshots(), archive.write_snapshots(written)):
        with pytest.raises(FatalError, match=r"snapshots\.json is over the limit of 1 MiB"):
            await too_much
