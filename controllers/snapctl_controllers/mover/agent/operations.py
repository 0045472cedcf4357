"""The four things that a mover does, each as a few restic commands."""

import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from snapctl_controllers.mover.agent.protocol import STORE, VOLUME, Order, Report
from snapctl_controllers.mover.agent.restic import INCOMPLETE, LOCKED, NO_REPOSITORY, WRONG_PASSWORD, Restic, Result

_LOCK_POLL_SECONDS = 2, 30
_ABANDONED_SECONDS = 24 * 3600
# restic has one exit code for damage and for an outage, so only its words tell them apart.
_DAMAGE = re.compile(
    "ciphertext verification failed|wrong data returned|invalid data returned|not found in (repository|index)"
    "|unknown blob|does not exist|no such file or directory|NoSuchKey|BlobNotFound|is damaged|too short|is smaller than"
)


def back_up(order: Order, restic: Restic) -> Report:
    """Copy the volume into the repository, which is created if there is none."""
    volume = Path(VOLUME)
    # The fixed host name makes the claim's last restic snapshot the parent, whichever pod took it.
    flags = ["--json", "--host=snapctl", "--group-by=host", f"--tag={order.tag}"]
    flags += ["--ignore-inode"] if order.skip_unchanged_files else []

    def command() -> Result:
        return restic.run("backup", *flags, volume.name, cwd=volume.parent)

    result = _with_lock(command, order, restic)
    if result.code == NO_REPOSITORY:
        result = restic.run("init")
        result = result if result.code else _with_lock(command, order, restic)
    if result.code == INCOMPLETE:
        return Report(False, f"some files could not be read: {_words(result)}")
    if result.code or "snapshot_id" not in result.summary:
        return _failure(result)
    summary = result.summary
    return Report(
        True,
        snapshot=summary["snapshot_id"],
        total=summary["total_bytes_processed"],
        uploaded=summary["data_added_packed"],
    )


def restore(order: Order, restic: Restic) -> Report:
    """Fill the empty volume. It takes no lock, so keys that can only read are enough."""
    volume = Path(VOLUME)
    if set(os.listdir(volume)) - {"lost+found"}:
        return Report(False, "the new volume is not empty, so nothing was written to it")
    # SELinux labels belong to the old cluster's pods. The kubelet sets new ones.
    flags = ["--json", "--no-lock", "--sparse", "--exclude-xattr=security.selinux", f"--include=/{volume.name}"]
    result = restic.run("restore", *flags, f"--target={volume.parent}", order.snapshot)
    if result.code:
        return _failure(result, reading=True)
    if not result.summary.get("files_restored"):
        return Report(False, f"restic snapshot {order.snapshot[:8]} holds no volume", permanent=True, damaged=True)
    os.sync()  # the claim may be mounted on another node next
    return Report(True, total=result.summary.get("total_bytes", 0))


def verify(order: Order, restic: Restic) -> Report:
    """Read the backup's data back, which checks every hash.

    A sample is of the whole repository. If that finds a fault, reading all of this backup shows whether it is hit.
    """
    note = ""
    if order.percent < 100:
        result = restic.run("cat", "--no-lock", "snapshot", order.snapshot)
        if not result.code:
            result = restic.run("check", "--no-lock", f"--read-data-subset={order.percent}%")
        if not result.code:
            return Report(True)
        note = f"its repository has a fault that does not touch this backup: {_words(result)}"
    result = restic.run("dump", "--no-lock", order.snapshot, "/", counting=True)
    return _failure(result, reading=True) if result.code else Report(True, note, total=result.summary["total_bytes"])


def forget(order: Order, restic: Restic) -> Report:
    """Remove every restic snapshot of the backup, also those of failed attempts, and free the space."""
    for command in (["forget", f"--tag={order.tag}", "--unsafe-allow-remove-all"], ["prune"]):
        result = _with_lock(lambda: restic.run(*command), order, restic)  # noqa: B023
        if result.code == NO_REPOSITORY:
            break
        if result.code:
            return _failure(result)
    if not order.repository:
        _remove_abandoned_uploads()
    return Report(True)


OPERATIONS = {"Backup": back_up, "Restore": restore, "Verify": verify, "Forget": forget}


def _remove_abandoned_uploads() -> None:
    """Delete the temporary files that a killed restic has left in a folder. Its prune does not see them."""
    for path in Path(STORE).glob("data/*/*-tmp-*"):
        with suppress(FileNotFoundError):
            if time.time() - path.lstat().st_mtime > _ABANDONED_SECONDS:
                path.unlink()


def _with_lock(command: Callable[[], Result], order: Order, restic: Restic) -> Result:
    """Run a command that takes a lock. Locks of dead processes are removed, and a live one is waited for."""
    if order.is_retry:
        _remove_dead_locks(restic)
    pause = 0
    while (result := command()).code == LOCKED:
        if pause:
            restic.wait(pause, f"waiting for a lock: {_words(result)}")
        _remove_dead_locks(restic)
        pause = min(max(2 * pause, _LOCK_POLL_SECONDS[0]), _LOCK_POLL_SECONDS[1])
    return result


def _remove_dead_locks(restic: Restic) -> None:
    """Remove each lock that is 30 minutes old, or has this host's name and the ID of no running process.

    All the movers of a cluster have one host name, and only one at a time takes locks in a repository. So a lock with
    that name is dead. Process IDs repeat in each container, and may be those of `unlock` itself, so that runs twice.
    """
    for _ in range(2):
        restic.run("unlock", "--quiet")


def _failure(result: Result, *, reading: bool = False) -> Report:
    if result.code == WRONG_PASSWORD:
        message = "the claim's restic repository was made with another key; give the location its old encryption key"
        return Report(False, message, permanent=True)
    if result.code == NO_REPOSITORY:
        return Report(False, "the location has no restic repository for the claim", damaged=reading)
    # An error in writing to the volume names a path there.
    damaged = reading and any(_DAMAGE.search(each) and f"{VOLUME}/" not in each for each in result.errors)
    what = "the data in the bucket is damaged" if damaged else f"restic exited with {result.code}"
    return Report(False, f"{what}: {_words(result)}", damaged=damaged)


def _words(result: Result) -> str:
    return "; ".join(dict.fromkeys(result.errors))[:600]
