"""Objects as kubectl's users name them: NAME, KIND/NAME or KIND NAME."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import click

from snapctl_controllers.common.names import is_object_name


@dataclass(frozen=True)
class Noun:
    """A kind, known without importing it. The first of `words` is the one that we print."""

    kind: str
    words: Sequence[str]

    def is_called(self, word: str) -> bool:
        return word.lower().partition(".")[0] in self.words


def _noun(kind: str, *words: str) -> Noun:
    singulars = [*words, kind.lower()]
    return Noun(kind, [*singulars, *(re.sub("y$", "ie", word) + "s" for word in singulars)])


CLAIM = _noun("PersistentVolumeClaim", "pvc", "claim")
SNAPSHOT = _noun("VolumeSnapshot", "vs", "snapshot")
SCHEDULE = _noun("VolumeSnapshotSchedule", "schedule")
BACKUP_SCHEDULE = _noun("ApplicationBackupSchedule", "backupschedule")
OWN_POLICY = _noun("NamespacedSchedulePolicy", "policy")
SHARED_POLICY = _noun("SchedulePolicy", "policy")
NAMESPACE = _noun("Namespace")
STORAGE_CLASS = _noun("StorageClass")
SNAPSHOT_CLASS = _noun("VolumeSnapshotClass")


@dataclass(frozen=True)
class Target:
    nouns: Sequence[Noun]
    name: str


def parse_target(words: Sequence[str], nouns: Sequence[Noun]) -> Target:
    *kind, name = parts = "/".join(words).split("/")
    if len(parts) > 2:
        raise click.UsageError(f"{' '.join(words)!r} is not one object; write NAME, KIND/NAME or KIND NAME")
    meant = [noun for noun in nouns if not kind or noun.is_called(kind[0])]
    if not meant:
        known = " or ".join(dict.fromkeys(noun.words[0] for noun in nouns))
        raise click.UsageError(f"{kind[0]!r} is no kind that fits here; write {known}, and give a namespace with -n")
    return Target(meant, checked_name(name))


def checked_name(name: str) -> str:
    if not is_object_name(name):
        raise click.UsageError(f"{name[:80]!r} is no valid name; use up to 253 lower-case letters, digits, - and .")
    return name
