"""Judging a BackupLocation by its conditions."""

from collections.abc import Sequence

from snapctl import Condition, Model, Resource
from snapctl_controllers.api.backups import STORK_VERSION


class _LocationStatus(Model):
    """A location's conditions."""

    conditions: Sequence[Condition] = ()


class Location(Resource, api_version=STORK_VERSION, kind="BackupLocation", plural="backuplocations"):
    """A BackupLocation without its settings, so that no command can print a credential."""

    status: _LocationStatus | None = None

    @property
    def conditions(self) -> Sequence[Condition]:
        return self.status.conditions if self.status else ()

    @property
    def ready(self) -> Condition | None:
        return next((each for each in self.conditions if each.type == "Ready"), None)

    @property
    def prune_problem(self) -> str:
        """Why the data of deleted backups is not being removed, or ""."""
        failing = (each for each in self.conditions if each.type == "Pruning" and each.status == "False")
        return next((each.message or each.reason or "pruning fails" for each in failing), "")


def location_problem(name: str, locations: Sequence[Location] | None) -> str:
    """Why the named location is known to be unusable, or "". `locations` is None if the user may not list them."""
    if locations is None or not name:
        return ""
    location = next((each for each in locations if each.metadata.name == name), None)
    if location is None:
        return f"BackupLocation {name} does not exist"
    if (ready := location.ready) and ready.status == "False":
        return f"BackupLocation {name} is not ready: {ready.message or ready.reason}"
    return ""
