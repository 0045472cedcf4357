"""buildah from conda-forge, with a store of its own in the cache."""

import os
import re
import resource
import ssl
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from images import CACHE, BuildError, debian
from snapctl.testing import find_program

_CA_BUNDLE = "/etc/ssl/certs/ca-certificates.crt"


class Buildah:
    """Builds Dockerfiles in a chroot, which needs root but no daemon, cgroup or network set-up."""

    def __init__(self) -> None:
        if os.geteuid() != 0:
            raise BuildError("building an image without Docker needs root; use sudo, or `docker build`")
        program = find_program("buildah", "buildah==1.43.0")
        helpers = debian.unpacked("netavark") / "usr/lib/podman"
        settings = {
            "CONTAINERS_CONF": f'[engine]\nhelper_binaries_dir = ["{helpers}"]\n',
            "CONTAINERS_REGISTRIES_CONF": 'unqualified-search-registries = ["docker.io"]\n',
            "POLICY": '{"default": [{"type": "insecureAcceptAnything"}]}',
        }
        for name, text in settings.items():
            (CACHE / name).write_text(text)
        self._environment = os.environ | {name: str(CACHE / name) for name in settings}
        self._policy = f"--signature-policy={CACHE / 'POLICY'}"
        self._command = [str(program), f"--root={CACHE}/store", f"--runroot={CACHE}/run", "--storage-driver=vfs"]

    def has(self, name: str) -> bool:
        """Whether the store holds an image of this name."""
        return self._attempt("images", "--quiet", full_name(name)).returncode == 0

    def label(self, name: str, key: str) -> str:
        """The value of an image's label, or nothing."""
        template = f'{{{{index .Docker.Config.Labels "{key}"}}}}'
        return self._attempt("inspect", "--type=image", f"--format={template}", full_name(name)).stdout.strip()

    def pull(self, name: str) -> str | None:
        """Fetch an image from its registry. Return why that failed, or None."""
        result = self._attempt("pull", "--quiet", "--retry=0", "--policy=always", self._policy, full_name(name))
        return result.stderr.strip().splitlines()[-1] if result.returncode else None

    def build(self, context: Path, name: str, options: Sequence[str] = ()) -> None:
        """Build the Dockerfile in `context`. Its base images must be in the store."""
        # buildah's defaults are above what some machines allow.
        limits = {"nofile": resource.RLIMIT_NOFILE, "nproc": resource.RLIMIT_NPROC}
        flags = [f"--ulimit={kind}={':'.join(map(str, resource.getrlimit(it)))}" for kind, it in limits.items()]
        # Behind a proxy with a CA of its own, pip needs the machine's CAs. A volume does not become part of the image.
        if bundle := ssl.get_default_verify_paths().cafile:
            flags.append(f"--volume={bundle}:{_CA_BUNDLE}:ro")
        flags += ["--isolation=chroot", "--pull=never", "--format=docker", self._policy]
        self._run("build", *flags, *options, f"--tag={full_name(name)}", str(context))
        self._attempt("rmi", "--prune")

    def save(self, name: str, archive: Path) -> None:
        """Write an image as a docker-archive with that one tag, which `docker load` and `ctr images import` read."""
        archive.parent.mkdir(parents=True, exist_ok=True)
        partial = archive.with_suffix(".partial")
        partial.unlink(missing_ok=True)
        self._run("push", self._policy, full_name(name), f"docker-archive:{partial}:{full_name(name)}")
        partial.replace(archive)

    def _run(self, *arguments: str) -> None:
        result = self._attempt(*arguments)
        if result.returncode:
            print(result.stdout, result.stderr, sep="\n", file=sys.stderr)
            raise BuildError(f"buildah {arguments[0]} failed; its output is above")

    def _attempt(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        command = [*self._command, *arguments]
        return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, env=self._environment)


def full_name(name: str) -> str:
    """The name that Docker and the kubelet read a short one as. buildah would put `localhost/` in front."""
    return f"docker.io/{name}" if "/" in name else f"docker.io/library/{name}"


def bases_of(dockerfile: Path) -> list[str]:
    """The images that a Dockerfile's FROM lines name."""
    return list(dict.fromkeys(re.findall(r"^FROM (\S+)", dockerfile.read_text(), re.MULTILINE)))
