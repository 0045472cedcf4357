"""What is in the image, and that a test node can do the host no harm."""

import json
import os
import ssl
import tarfile
from contextlib import suppress
from pathlib import Path

import pytest

from images import ARCHIVE, NAME
from images.buildah import full_name
from tests.e2e.isolation import FIRST_ID


def test_the_image_has_one_tag_and_nothing_of_this_machine_or_of_rattler():
    host_cas = Path(ssl.get_default_verify_paths().cafile).read_bytes()
    with tarfile.open(ARCHIVE) as archive:
        (image,) = json.load(archive.extractfile("manifest.json"))
        assert image["RepoTags"] == [full_name(NAME)]
        config = json.load(archive.extractfile(image["Config"]))["config"]
        assert (config["User"], [each.partition("=")[0] for each in config["Env"] if "PIP_" in each]) == (
            "65532:65532",
            [],
        )
        with tarfile.open(fileobj=archive.extractfile(image["Layers"][-1])) as ours:
            files = [each for each in ours if each.isfile() and each.size]
            assert not [
                each for each in files if each.size == len(host_cas) and ours.extractfile(each).read() == host_cas
            ]
    names = [each.name for each in files]
    assert "opt/snapctl/bin/snapctl" in names
    assert [name for name in names if not name.startswith("opt/snapctl/") or "rattler" in name] == []


def test_a_machine_has_no_privileges_no_way_out_and_leaves_nothing(network, tmp_path):
    mounts = Path("/proc/self/mountinfo").read_text()
    with network.machine("test") as machine:
        assert machine.run("cat", "/proc/self/uid_map").split() == ["0", str(FIRST_ID), "65536"]
        assert machine.run("cat", "/proc/net/route").splitlines()[1:] == []
        with pytest.raises(AssertionError, match="Permission denied"):
            machine.run("mkdir", "/etc/written-by-a-test-node")
        machine.run("sh", "-c", "setsid sleep 1000 >/dev/null 2>&1 &")  # as containerd's shims detach themselves
        machine.start("sleep", "1000", log=tmp_path / "log")
        inside = machine.run("readlink", "/proc/self/ns/pid").strip()
        assert len(processes_in(inside)) >= 3
    assert processes_in(inside) == []
    assert Path("/proc/self/mountinfo").read_text() == mounts


def processes_in(namespace):
    found = []
    for link in Path("/proc").glob("[0-9]*/ns/pid"):
        with suppress(OSError):
            if os.readlink(link) == namespace:
                found.append(link)
    return found
