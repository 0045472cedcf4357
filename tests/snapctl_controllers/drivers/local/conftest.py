import os
import shutil
import subprocess
import threading
from contextlib import ExitStack

import pytest

from snapctl_controllers.drivers.local import busy_files
from snapctl_controllers.drivers.local.store import LocalStore
from tests.support.local_driver import nodes  # noqa: F401


@pytest.fixture
def stop():
    return threading.Event()


@pytest.fixture
def open_store():
    with ExitStack() as stack:

        def open_store(root):
            store = LocalStore(root)
            store.open()
            stack.callback(store.close)
            return store

        yield open_store


@pytest.fixture
def root(tmp_path):
    return tmp_path / "root"


@pytest.fixture
def store(root, open_store):
    return open_store(root)


@pytest.fixture
def volume(store, stop):
    return store.create_volume("source", None, stop)


@pytest.fixture
def outside(tmp_path):
    """A directory beside the root, which the store must neither read nor change."""
    path = tmp_path / "outside"
    path.mkdir()
    (path / "secret").write_text("secret")
    return path


@pytest.fixture
def mount():
    mounted = []

    def mount(point, *arguments):
        if os.geteuid() != 0 or not os.path.exists("/proc/self/mountinfo"):
            pytest.skip("mounting needs root on Linux")
        point.mkdir(exist_ok=True)
        result = subprocess.run(["mount", *arguments, point], capture_output=True, text=True)
        if result.returncode:
            pytest.skip(f"mounting is not allowed here: {result.stderr.strip()}")
        # Held by descriptor, because deleting a volume moves the mounts inside it.
        mounted.append(fd := os.open(point, os.O_RDONLY))

        def unmount():
            if fd in mounted:
                mounted.remove(fd)
                subprocess.run(["umount", "--lazy", os.readlink(f"/proc/self/fd/{fd}")], check=True)
                os.close(fd)

        stack.callback(unmount)
        return unmount

    with ExitStack() as stack:
        yield mount


@pytest.fixture
def disk(tmp_path, mount):
    """Mount a new file system of this kind, and return the file that is its disk."""

    def disk(point, kind, mib=16):
        if not shutil.which(f"mkfs.{kind}"):
            pytest.skip(f"mkfs.{kind} is not installed")
        image = tmp_path / "image"
        image.touch()
        os.truncate(image, mib << 20)
        subprocess.run([f"mkfs.{kind}", "-q", image], check=True, capture_output=True)
        mount(point, "-o", "loop", image)
        return image

    return disk


@pytest.fixture(autouse=True)
def no_waiting_for_quiet(monkeypatch):
    """Every file here is fresh, and each snapshot would wait for it to settle."""
    monkeypatch.setattr(busy_files, "_QUIET_SECONDS", 0)
