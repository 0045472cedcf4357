"""What is in the image, and that a test node can do the host no harm."""

import json
import os
import re
import signal
import subprocess
import tarfile
from collections import ChainMap
from contextlib import suppress
from pathlib import Path

import pytest

from images import ARCHIVE, CACHE, NAME, ROOT, stand_ins
from images.buildah import full_name
from tests.e2e.isolation import FIRST_ID
from tests.support.processes import BIN, environment


def test_the_image_has_one_tag_and_nothing_of_this_machine_or_of_rattler():
    with tarfile.open(ARCHIVE) as archive:
        (image,) = json.load(archive.extractfile("manifest.json"))
        config = archive.extractfile(image["Config"]).read().decode()
        layers = [files_of(archive.extractfile(layer)) for layer in image["Layers"]]
    assert image["RepoTags"] == [full_name(NAME)]
    settings = json.loads(config)["config"]
    assert settings["User"] == "65532:65532"
    assert [each for each in settings["Env"] if re.match(r"PIP_(?!PYTHON=)|\w*(CERT|PROXY)", each, re.I)] == []
    assert str(ROOT) not in config and str(CACHE) not in config

    assert "opt/snapctl/bin/snapctl" in layers[-1]
    assert [name for name in layers[-1] if not name.startswith("opt/snapctl/") or "rattler" in name] == []

    files = ChainMap(*reversed(layers))
    public = "".join(text for name, text in files.items() if name.startswith("usr/share/ca-certificates/"))
    assert certificates_in(files["etc/ssl/certs/ca-certificates.crt"]) - certificates_in(public) == set()
    if stand_ins.LABEL in settings["Labels"]:
        assert not {"etc/hostname", "etc/resolv.conf"} & files.keys()


def files_of(layer):
    """The files of a layer that are not empty, by name, with the text of those that hold certificates."""
    with tarfile.open(fileobj=layer) as archive:
        return {
            each.name: archive.extractfile(each).read().decode() if each.name.endswith(".crt") else ""
            for each in archive
            if each.isfile() and each.size
        }


def certificates_in(text):
    return set(re.findall(r"-BEGIN CERTIFICATE-+([^-]+)", text))


def test_as_a_containers_first_process_it_obeys_sigterm_while_it_starts(tmp_path):
    (tmp_path / "slow.py").write_text("import time\nprint('importing', flush=True)\ntime.sleep(600)")
    command = ["unshare", "--pid", "--kill-child", BIN / "snapctl", "run", "slow:controller"]
    with subprocess.Popen(command, cwd=tmp_path, env=environment(), stdout=subprocess.PIPE) as parent:
        try:
            assert parent.stdout.readline() == b"importing\n"
            os.kill(int(Path(f"/proc/{parent.pid}/task/{parent.pid}/children").read_text()), signal.SIGTERM)
            assert parent.wait(30) == 128 + signal.SIGTERM
        finally:
            parent.kill()


def test_a_machine_has_no_privileges_no_way_out_and_leaves_nothing(network, tmp_path):
    mounts = Path("/proc/self/mountinfo").read_text()
    with network.machine("test") as machine:
        assert machine.run("cat", "/proc/self/uid_map").split() == ["0", str(FIRST_ID), "65536"]
        assert machine.run("cat", "/proc/net/route").splitlines()[1:] == []
        with pytest.raises(AssertionError, match="Permission denied"):
            machine.run("mkdir", "/etc/written-by-a-test-node")
        for folder in ("/tmp", "/var/tmp", "/dev/shm"):  # anyone may write to the host's
            assert machine.run("stat", "--format=%d", folder) != f"{os.stat(folder).st_dev}\n"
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
