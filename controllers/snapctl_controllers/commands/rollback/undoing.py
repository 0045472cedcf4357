"""Pure rules: the claims that go back when --to names a rollback's safety snapshots."""

from dataclasses import replace

from snapctl_controllers.api.keys import SNAPSHOT_SET
from snapctl_controllers.commands.common.applications import Application, listed
from snapctl_controllers.commands.common.restore_points import SET, Catalogue, claim_name
from snapctl_controllers.commands.common.rollbacks import is_safety
from snapctl_controllers.commands.rollback.destination import Destination


def claims_to_undo(
    application: Application, destination: Destination, catalogue: Catalogue
) -> tuple[Application, list[str]]:
    """The application with just the claims that the undone rollback replaced, and notes on those left out.

    A StatefulSet may have been scaled since. If the rollback was deleted, nothing tells a new claim from one whose
    safety snapshot is gone, so none is left out.
    """
    members = [
        each
        for each in catalogue.data.snapshots or ()
        if each.metadata.labels.get(SNAPSHOT_SET) == destination.name and destination.kind in ("", SET)
    ]
    names = {each.metadata.name for each in members}
    replaced = {*application.names, *(claim_name(each) for each in members if is_safety(each))}
    for rollback in catalogue.rollbacks:
        if rollback.status and any(each.safety_snapshot in names for each in rollback.status.volumes):
            replaced = {each.pvc for each in rollback.status.volumes}
    own = [name for name in (*application.names, *application.idle) if name in replaced]
    if not own:
        return application, []
    spared, idle = ([name for name in each if name not in own] for each in (application.names, application.idle))
    notes = [f"{listed(spared)} was not part of the rollback that this undoes, and keeps its data"] if spared else []
    return replace(application, names=own, idle=idle), notes
