"""Parsing an object's name as kubectl's users write it: NAME, KIND/NAME or KIND NAME."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import click

from snapctl_controllers.common.names import is_object_name


@dataclass(frozen=True)
class KindName:
    """A kind's name, and the words that users may type for it. The first of `words` is the one that we print.

    It avoids importing the kind, which would slow --help down.
    """

    kind: str
    words: Sequence[str]
    is_fallback: bool = False
    """Whether a bare name means this kind only if no object of an ordinary kind has that name."""
    needs_kind: bool = False
    """Whether a bare name never means this kind."""

    def is_meant(self, kind_words: Sequence[str]) -> bool:
        """Whether a name may be of this kind, given the word that was typed before it, if any."""
        return self.is_called(kind_words[0]) if kind_words else not self.needs_kind

    def is_called(self, word: str) -> bool:
        """Whether a typed word means this kind, ignoring letter case and any API group after a dot."""
        return word.lower().partition(".")[0] in self.words


def _kind_name(kind: str, *words: str, is_fallback: bool = False, needs_kind: bool = False) -> KindName:
    """Build a `KindName` from its short words, adding the kind's own name and all the plurals."""
    singulars = [*words, kind.lower()]
    plurals = [re.sub("y$", "ie", word) + "s" for word in singulars]
    return KindName(kind, [*singulars, *plurals], is_fallback, needs_kind)


CLAIM = _kind_name("PersistentVolumeClaim", "pvc", "claim")
SNAPSHOT = _kind_name("VolumeSnapshot", "vs", "snapshot")
STATEFUL_SET = _kind_name("StatefulSet", "sts", needs_kind=True)
GROUP_SNAPSHOT = _kind_name("VolumeGroupSnapshot", "vgs", "group", is_fallback=True)
SNAPSHOT_SET = _kind_name("Set")
ROLLBACK = _kind_name("VolumeSnapshotRestore", "rollback", is_fallback=True)
SCHEDULE = _kind_name("VolumeSnapshotSchedule", "schedule")
BACKUP_SCHEDULE = _kind_name("ApplicationBackupSchedule", "backupschedule")
BACKUP = _kind_name("ApplicationBackup", "backup", is_fallback=True)
RESTORE = _kind_name("ApplicationRestore", "restore", is_fallback=True)
LOCATION = _kind_name("BackupLocation", "location", is_fallback=True)
NAMESPACED_POLICY = _kind_name("NamespacedSchedulePolicy", "policy")
CLUSTER_POLICY = _kind_name("SchedulePolicy", "policy")
NAMESPACE = _kind_name("Namespace")
RULE = _kind_name("Rule")
STORAGE_CLASS = _kind_name("StorageClass")
SNAPSHOT_CLASS = _kind_name("VolumeSnapshotClass")
GROUP_CLASS = _kind_name("VolumeGroupSnapshotClass")


@dataclass(frozen=True)
class Target:
    """The object that a user named: its name, and the kinds that it may be of."""

    kind_names: Sequence[KindName]
    name: str


def parse_target(words: Sequence[str], kind_names: Sequence[KindName]) -> Target:
    """Parse the words that name an object of one of these kinds. Raises `click.UsageError`."""
    *kind, name = parts = "/".join(words).split("/")
    if len(parts) > 2:
        raise click.UsageError(f"{' '.join(words)!r} is not one object; write NAME, KIND/NAME or KIND NAME")
    meant = [kind_name for kind_name in kind_names if kind_name.is_meant(kind)]
    if not meant:
        known = " or ".join(dict.fromkeys(kind_name.words[0] for kind_name in kind_names))
        raise click.UsageError(f"{kind[0]!r} is not a kind to use here; write {known}, and give a namespace with -n")
    return Target(meant, checked_name(name))


def checked_name(name: str) -> str:
    """Return the name if an object can have it, else raise `click.UsageError`."""
    if not is_object_name(name):
        raise click.UsageError(f"{name[:80]!r} is no valid name; use up to 253 lower-case letters, digits, - and .")
    return name
