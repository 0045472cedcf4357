"""A snapshot that has changed on disk is refused, and the refusal names the damage."""

import json
import os
import shutil

import pytest

from snapctl_controllers.api import VolumeSnapshot
from snapctl_controllers.api.storage import Claim
from snapctl_controllers.drivers.local.errors import DamageError
from tests.snapctl_controllers.drivers.local.support import MIB, describe, scratch
from tests.support.storage import from_snapshot


@pytest.fixture
def data(root, store, volume, stop):
    """The files of the snapshot `snap`."""
    (volume / "dir").mkdir()
    (volume / "dir/inner").write_text("inner")
    (volume / "dir.txt").write_text("sorts between dir and dir/inner as text")
    (volume / "empty").touch()
    (volume / "file").write_text("0123456789")
    (volume / "hard").hardlink_to(volume / "file")
    (volume / "link").symlink_to("file")
    (volume / os.fsdecode(b"odd \n\x1b%41\xff")).write_text("odd")
    with (volume / "sparse").open("wb") as sparse:
        sparse.seek(2 * MIB - 3)
        sparse.write(b"across a block's end")
        sparse.truncate(4 * MIB)
    store.create_snapshot("snap", str(volume), stop)
    return root / "snapctl/snapshots/snap/data"


def overwrite(path, offset, text):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(text)


def relink(path, target):
    path.unlink()
    path.symlink_to(target)


def as_released(data):
    manifest = json.loads((data / "../manifest.json").read_text())
    kept = {key: manifest[key] for key in ("created_ns", "size_bytes", "source")}
    (data / "../manifest.json").write_text(json.dumps({"version": 1, **kept}))
    (data / "../checksums.txt").unlink()


def assert_refused(root, store, stop, named):
    for call in (lambda: store.create_volume("copy", "snap", stop), lambda: store.verify_snapshot("snap", stop)):
        with pytest.raises(DamageError) as refusal:
            call()
        assert f"is damaged: {named}" in str(refusal.value)
    assert not store.volume_path("copy").exists() and scratch(root) == []


@pytest.mark.parametrize(
    ("damage", "named"),
    [
        (lambda data: (data / "empty").unlink(), "'empty' is missing;"),
        (lambda data: (data / "sparse").unlink(), "'sparse' is missing;"),
        (lambda data: shutil.rmtree(data / "dir"), "'dir' is missing, 'dir/inner' is missing;"),
        (lambda data: next(data.glob("odd*")).unlink(), r"'odd \n\x1b%41\udcff' is missing;"),
        (lambda data: os.truncate(data / "dir/inner", 2), "'dir/inner' has 2 bytes instead of 5;"),
        (lambda data: os.truncate(data / "sparse", 3 * MIB), f"'sparse' has {3 * MIB} bytes instead of {4 * MIB};"),
        (lambda data: overwrite(data / "file", 3, b"x"), "'file' has other bytes, 'hard' has other bytes;"),
        (lambda data: overwrite(data / "sparse", 7, b"x"), "'sparse' has other bytes;"),
        (lambda data: relink(data / "link", "hard"), "'link' points elsewhere;"),
        (lambda data: relink(data / "empty", "file"), "'empty' is a symlink instead of a file;"),
        (lambda data: [(data / f"new{n}").touch() for n in range(7)], "'new0' was added, 'new1' was added"),
        (lambda data: (data / "../checksums.txt").unlink(), "it has no checksums.txt;"),
        (lambda data: os.truncate(data / "../checksums.txt", 0), "checksums.txt has changed;"),
    ],
)
def test_damage_is_named_and_the_snapshot_can_still_be_deleted(root, store, stop, data, damage, named):
    damage(data)
    assert_refused(root, store, stop, named)
    store.delete_snapshot("snap", stop)
    assert not data.exists()


def test_a_snapshot_whose_holes_were_filled_is_whole(store, stop, data):
    (data / "sparse").write_bytes((data / "sparse").read_bytes())
    assert store.verify_snapshot("snap", stop)
    assert describe(store.create_volume("copy", "snap", stop)) == describe(data)


def test_a_released_snapshot_is_refused_only_if_its_files_are_shorter_than_its_size(root, store, stop, data):
    as_released(data)
    overwrite(data / "file", 3, b"x")
    (data / "empty").unlink()
    assert describe(store.create_volume("whole", "snap", stop)) == describe(data)
    (data / "sparse").unlink()
    assert_refused(root, store, stop, "its files have 57 bytes instead of")


async def test_a_damaged_snapshot_gives_no_volume_and_is_not_ready_until_it_is_repaired(nodes, storage, cluster):
    async with nodes.running():
        source = await nodes.add_claim()
        for name in ("lost", "cut"):
            (await nodes.path() / name).write_text("precious")
        await storage.add_snapshot(of_class=None)
        data = await nodes.snapshot_data()
        (data / "lost").unlink()
        os.truncate(data / "cut", 3)

        claim = await nodes.add_claim("restored", **from_snapshot("snap"))
        named = "'cut' has 3 bytes instead of 8, 'lost' is missing"
        event = await storage.event(claim, "ProvisioningFailed")
        assert event["type"] == "Warning" and named in event["message"]
        snapshot = await storage.failing(named)
        assert not snapshot.ready and named in (await storage.event(snapshot, "SnapshotDamaged"))["message"]
        assert (await cluster.client.get(Claim, "restored")).phase == "Pending"
        assert nodes.stored("volumes") == [f"pvc-{source.metadata.uid}"]

        await storage.add_snapshot("next", of_class=None)
        await storage.ready("next")
        await storage.claim_protected(False)  # the damaged one is not taken for one that is under way

        await storage.settle()
        for each in await cluster.events(claim):
            await cluster.client.delete(each)
        cluster.clock.advance(30 * 60)
        assert named in (await storage.event(claim, "ProvisioningFailed"))["message"]

        for name in ("lost", "cut"):
            (data / name).write_text("precious")
        cluster.clock.advance(300)
        assert (await nodes.path("restored") / "lost").read_text() == "precious"
        assert (await cluster.client.get(VolumeSnapshot, "snap")).status.error is None
