"""What a node needs from outside. As a script it fetches and builds all that, before the network is cut off."""

import hashlib
from pathlib import Path

from images import CACHE, debian
from images.buildah import Buildah
from snapctl.testing import find_program
from tests.support.programs import program_path

IMAGES = Path(__file__).parent / "images"


def _from_debian():
    return debian.unpacked("busybox-static", "containerd", "containernetworking-plugins", "runc")


def node_programs():
    """The files for a node's /opt/bin."""
    servers, packages = program_path("kube-apiserver").parent, _from_debian()
    return [
        find_program("etcd"),
        *(servers / name for name in ("kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet")),
        *(packages / "usr/bin" / name for name in ("containerd", "containerd-shim-runc-v2", "ctr")),
        *(packages / "usr/lib/cni" / name for name in ("bridge", "host-local", "loopback")),
        packages / "usr/sbin/runc",
        next(packages.glob("**/bin/busybox")),
    ]


def archive_of(name):
    """The image NAME:test, from the Dockerfile in images/NAME. It is built again when that changes."""
    digest = hashlib.sha256((IMAGES / name / "Dockerfile").read_bytes()).hexdigest()[:12]
    archive = CACHE / f"{name}-{digest}.tar"
    if not archive.exists():
        print(f"Building the image {name}:test into {CACHE} (only this once)")
        buildah = Buildah()
        buildah.build(IMAGES / name, f"{name}:test")
        buildah.save(f"{name}:test", archive)
    return archive


if __name__ == "__main__":
    node_programs()
    for folder in sorted(IMAGES.iterdir()):
        archive_of(folder.name)
