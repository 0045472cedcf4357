"""Files that a pod rewrites while they are copied."""

import itertools
import mmap
import os

import pytest

from snapctl_controllers.api.keys import DRIVER_WARNING
from snapctl_controllers.drivers.local import busy_files, file_data
from tests.snapctl_controllers.drivers.local.support import MIB


@pytest.fixture
def rewriting(monkeypatch):
    """Fill a file with its next version after each of the first `times` reads of it."""
    monkeypatch.setattr(file_data, "_reflink", lambda source, target: False)

    def start(path, times=None, write=None):
        path.write_bytes(b"\x01" * 2 * MIB)
        read, versions = os.pread, itertools.islice(itertools.cycle(range(2, 256)), times)

        def read_then_rewrite(fd, length, offset):
            chunk = read(fd, length, offset)
            if os.fstat(fd).st_ino == path.stat().st_ino and (version := next(versions, None)):
                (write or path.write_bytes)(bytes([version]) * 2 * MIB)
            return chunk

        monkeypatch.setattr(os, "pread", read_then_rewrite)

    return start


@pytest.mark.parametrize("through_mmap", [False, True])
def test_a_file_that_is_rewritten_during_the_copy_is_copied_again(store, volume, stop, rewriting, through_mmap):
    path = volume / "db"

    def write_unnoticed(data):
        before = path.stat()
        with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
            mapped[:] = data
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    rewriting(path, 1, write_unnoticed if through_mmap else None)
    snapshot = store.create_snapshot("snap", str(volume), stop)
    assert (snapshot.warning, snapshot.size_bytes) == ("", 2 * MIB)
    assert set((store.create_volume("copy", "snap", stop) / "db").read_bytes()) == {2}


def test_a_pause_in_a_rewrite_is_not_taken_for_its_end(store, volume, stop, monkeypatch):
    (volume / "db").write_text("new old")
    monkeypatch.setattr(busy_files, "_QUIET_SECONDS", 10)
    rest = iter(["new new"])
    monkeypatch.setattr(busy_files.time, "sleep", lambda _: [(volume / "db").write_text(text + "!") for text in rest])
    assert store.create_snapshot("snap", str(volume), stop).warning == ""
    assert (store.create_volume("copy", "snap", stop) / "db").read_text() == "new new!"


async def test_a_file_that_never_holds_still_is_named_in_a_warning_that_lasts(nodes, storage, cluster, rewriting):
    async with nodes.running():
        await nodes.add_claim()
        (await nodes.path() / "calm").write_text("calm")
        rewriting(await nodes.path() / "db")
        await storage.add_snapshot(of_class=None)
        snapshot = await storage.ready()
        assert snapshot.metadata.annotations[DRIVER_WARNING].startswith("'db' kept changing")
        both = snapshot, await storage.content_of()
        for _ in range(2):
            for obj in both:
                event = await storage.event(obj, "SnapshotFlawed")
                assert event["type"] == "Warning" and event["message"].startswith("'db' kept changing")
                await cluster.client.delete(event)  # as the server does after an hour
            await storage.settle()
            cluster.clock.advance(30 * 60)
