"""Finding the control plane's programs, and fetching those that are missing."""

import asyncio
import fcntl
import os
import re
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from snapctl.errors import SnapctlError

# Pinned: etcd 3.4 and newer ones differ in what the API server can do with them.
_PACKAGES = {
    "etcd": "etcd==3.4.16",
    "kube-apiserver": "kubernetes-server==1.34.3",
    "kube-controller-manager": "kubernetes-server==1.34.3",
    "kubectl": "kubernetes-client==1.34.3",
}
# A download can stall for good. What has arrived is kept, and a slow line gets longer each time.
_ATTEMPT_SECONDS = (90, 240, 900)


def find_program(name: str, package: str | None = None) -> Path:
    """Return the path of a program from $KUBEBUILDER_ASSETS or PATH, or else fetch it from conda-forge.

    A fetched one is kept in the user's cache. etcd, kube-apiserver, kube-controller-manager and kubectl are
    known. For any other, name its `package`, such as `"prometheus==2.34.0"`.
    """
    assets = os.environ.get("KUBEBUILDER_ASSETS")
    if found := (assets and shutil.which(name, path=assets)) or shutil.which(name):
        return Path(found).absolute()
    package = package or _PACKAGES.get(name)
    if package is None:
        raise SnapctlError(f"{name} is not on PATH; install it, or name its conda-forge package")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "snapctl"
    prefix = cache / re.sub(r"[^\w.]+", "-", package)
    if (prefix / "complete").exists():
        return prefix / "bin" / name
    if find_spec("rattler") is None:
        raise SnapctlError(
            f"cannot fetch {name} without py-rattler, which snapctl's image leaves out; "
            f"install snapctl with pip and run this there, or put {name} on PATH or in $KUBEBUILDER_ASSETS"
        )
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with (cache / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # parallel test workers fetch once
            if not (prefix / "complete").exists():
                print(f"Fetching {package} from conda-forge into {cache} (only this once)", file=sys.stderr)
                shutil.rmtree(prefix, ignore_errors=True)
                _run_to_end(package, prefix, cache / "downloads")
                (prefix / "complete").touch()
    except Exception as error:
        raise SnapctlError(
            f"cannot fetch {package} from conda-forge: {' '.join(str(error).split())}; "
            f"check the network, or put {name} on PATH or in $KUBEBUILDER_ASSETS"
        ) from error
    return prefix / "bin" / name


def _run_to_end(package: str, prefix: Path, downloads: Path) -> None:
    """Install a package and block until it is done, whether or not an event loop runs in this thread."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        asyncio.run(_install(package, prefix, downloads))
    else:
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, _install(package, prefix, downloads)).result()


async def _install(package: str, prefix: Path, downloads: Path) -> None:
    for seconds in _ATTEMPT_SECONDS:
        with suppress(TimeoutError):
            return await asyncio.wait_for(_download(package, prefix, downloads), seconds)
    raise TimeoutError(f"it did not arrive within {sum(_ATTEMPT_SECONDS):g} s")


async def _download(package: str, prefix: Path, downloads: Path) -> None:
    from rattler import Gateway, VirtualPackage, install, solve

    gateway = Gateway(cache_dir=downloads / "index")
    records = await solve(["conda-forge"], [package], gateway, virtual_packages=VirtualPackage.detect())
    if not sys.stderr.isatty():  # progress bars need a terminal
        for record in records:
            print(f"  {record.file_name} ({(record.size or 0) / 1e6:.1f} MB)", file=sys.stderr)
    await install(records, prefix, cache_dir=downloads / "packages", show_progress=True)
