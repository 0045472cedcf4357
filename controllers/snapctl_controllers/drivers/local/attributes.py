"""Copying the owner, extended attributes, mode and times of a file.

The order matters: a change of owner clears setuid and capabilities, and a read-only mode bars an ordinary user from
setting attributes.
"""

import errno
import os
import stat
from collections import Counter
from contextlib import suppress
from operator import attrgetter

from snapctl_controllers.drivers.local.descriptors import CAN_PIN, CHANGED

_HAS_XATTRS = hasattr(os, "listxattr")
_ACLS = ("system.posix_acl_access", "system.posix_acl_default")
_ABSENT = CHANGED | {errno.ENODATA, errno.ENOTSUP}
_REFUSED = (errno.EPERM, errno.EACCES, errno.ENOTSUP, errno.EINVAL)
_SET_ID = stat.S_ISUID | stat.S_ISGID
_COMPARED = attrgetter("st_uid", "st_gid", "st_mode", "st_mtime_ns")


def copy_attributes(source: int, target: int, status: os.stat_result, atime_ns: int, left_out: Counter[str]) -> None:
    """Copy the attributes of an open file or directory, and count in `left_out` those that we may not set.

    `status` is the source's from before its contents were read.
    """
    mode = stat.S_IMODE(status.st_mode)
    same_owner = _chown(target, None, status, left_out)
    if _HAS_XATTRS:
        _copy_xattrs(source, target, left_out)
    if mode & _SET_ID and stat.S_ISREG(status.st_mode):
        # Setuid must not pass to another owner, nor to bytes whose writing cleared it.
        mode &= ~_SET_ID | (os.fstat(source).st_mode if same_owner else 0)
    os.fchmod(target, mode)
    os.utime(target, ns=(atime_ns, status.st_mtime_ns))


def have_same_attributes(one: int, status: os.stat_result, other: int, other_status: os.stat_result) -> bool:
    """Whether two open files have the same owner, mode, modification time and extended attributes."""
    if _COMPARED(status) != _COMPARED(other_status):
        return False
    return not _HAS_XATTRS or _read_xattrs(one, True) == _read_xattrs(other, True)


def copy_attributes_by_name(
    source_parent: int, target_parent: int, name: str, status: os.stat_result, left_out: Counter[str]
) -> None:
    """Copy the attributes of an entry that cannot be opened: a symlink, a FIFO or an overlayfs whiteout."""
    _chown(name, target_parent, status, left_out)
    if _HAS_XATTRS and CAN_PIN:
        source, target = (f"/proc/self/fd/{parent}/{name}" for parent in (source_parent, target_parent))
        _copy_xattrs(source, target, left_out)
    if not stat.S_ISLNK(status.st_mode):
        os.chmod(name, stat.S_IMODE(status.st_mode), dir_fd=target_parent)
    os.utime(name, ns=(status.st_atime_ns, status.st_mtime_ns), dir_fd=target_parent, follow_symlinks=False)


def make_private(directory: int) -> None:
    """Close a directory to other users, and drop any default ACL that copies made inside would inherit."""
    if _HAS_XATTRS:
        for acl in _ACLS:
            with suppress(OSError):  # there is none, or the file system has no ACLs
                os.removexattr(directory, acl)
    os.fchmod(directory, 0o700)


def _chown(target: int | str, parent: int | None, status: os.stat_result, left_out: Counter[str]) -> bool:
    """Give the target its source's owner. Returns False if we may not, because we are not root."""
    try:
        os.chown(target, status.st_uid, status.st_gid, dir_fd=parent, follow_symlinks=parent is None)
    except PermissionError:
        if os.geteuid() == 0:
            raise
        left_out["owners"] += 1
        return False
    return True


def _copy_xattrs(source: int | str, target: int | str, left_out: Counter[str]) -> None:
    """Copy the extended attributes. Failing to set the user's own, or an ACL, is an error; others are counted."""
    is_open = isinstance(source, int)  # Python rejects follow_symlinks=False beside a descriptor
    for key, value in _read_xattrs(source, is_open).items():
        try:
            os.setxattr(target, key, value, follow_symlinks=is_open)
        except OSError as error:
            # Security labels and the like depend on privilege and policy. The user's own data does not.
            essential = is_open and (key.startswith("user.") or key in _ACLS)
            if essential or error.errno not in _REFUSED:
                raise
            left_out["extended attributes"] += 1


def _read_xattrs(source: int | str, is_open: bool) -> dict[str, bytes]:
    """Read the extended attributes, with ACLs last. Any that vanish meanwhile are left out."""
    keys: list[str] = []
    values: dict[str, bytes] = {}
    try:
        keys = os.listxattr(source, follow_symlinks=is_open)
    except OSError as error:
        if error.errno not in _ABSENT:
            raise
    for key in sorted(keys, key=lambda key: key in _ACLS):  # an ACL sets the mode, so it goes last
        try:
            values[key] = os.getxattr(source, key, follow_symlinks=is_open)
        except OSError as error:
            if error.errno not in _ABSENT:
                raise
    return values
