"""Finding what a rollback would stop, and what would make it fail, with the controller's own rules."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from snapctl import ForbiddenError, Key, MissingKindError
from snapctl_controllers.api import VolumeSnapshot
from snapctl_controllers.api.rollbacks import VolumeSnapshotRestore
from snapctl_controllers.commands.common.display import Report
from snapctl_controllers.commands.common.rollbacks import HOW_TO_ENABLE, is_at_work
from snapctl_controllers.commands.common.session import Session
from snapctl_controllers.commands.common.timeline import Timeline
from snapctl_controllers.common.binding import bound_name
from snapctl_controllers.common.errors import FatalError
from snapctl_controllers.rollback.checks import check_claim, check_fit, storage_class_of
from snapctl_controllers.volumes.stop_plan import read_stop_plan, replicas_of


class Workload(Report):
    """A workload that would be scaled to 0, and the replicas that it gets back."""

    kind: str
    name: str
    replicas: int


async def read_stops(session: Session, claims: Sequence[str]) -> tuple[list[Workload], list[str], list[str]]:
    """The workloads that would be stopped, the finished pods that would be deleted, and what cannot be stopped."""
    try:
        plan = await read_stop_plan(session.namespace, claims, session.client)
    except ForbiddenError as error:
        session.warn(f"whatever uses the claims is stopped, but the plan cannot name it: {error}")
        return [], [], []
    running = [each for each in plan.workloads if replicas_of(each)]
    workloads = [Workload(each["kind"], each["metadata"]["name"], replicas_of(each)) for each in running]
    return workloads, [each["metadata"]["name"] for each in plan.finished], [*plan.refusals]


async def other_refusals(session: Session, timeline: Timeline, snapshots: Mapping[str, VolumeSnapshot]) -> list[str]:
    """What stands in the way, apart from pods. The controller checks whatever the user may not read."""
    refusals = [*await _not_installed(session), *_busy(timeline)]
    for name, snapshot in snapshots.items():
        if name not in timeline.application.claims:
            refusals.append(is_gone(name, session.namespace))
            continue
        try:
            with suppress(ForbiddenError):
                claim = check_claim(Key(session.namespace, name), timeline.application.claims[name])
                storage_class = await storage_class_of(claim, session.client)
                if content := timeline.catalogue.data.content(bound_name(snapshot)):
                    check_fit(claim, storage_class, content)
        except FatalError as error:
            refusals.append(str(error))
    return refusals


def is_gone(claim: str, namespace: str) -> str:
    restore = f"snapctl restore --latest {claim} --to {claim} -n {namespace}"
    return f"claim {claim} does not exist, so it has no data to replace; bring it back with {restore}"


async def _not_installed(session: Session) -> list[str]:
    try:
        await session.client.source(VolumeSnapshotRestore, namespace=session.namespace).list(limit=1, token="")
    except MissingKindError:
        return [f"rollbacks are not installed, since the CRD VolumeSnapshotRestore is missing; {HOW_TO_ENABLE}"]
    except ForbiddenError as error:
        session.warn(str(error))
    return []


def _busy(timeline: Timeline) -> Iterator[str]:
    """Yield a refusal for each unfinished rollback of one of the claims."""
    for rollback in filter(is_at_work, timeline.catalogue.rollbacks):
        spec, key = rollback.spec, Key.of(rollback)
        claims = {*spec.pvcs, *(each.pvc for each in (rollback.status.volumes if rollback.status else ()))}
        claims |= {name for point in timeline.points if point.name == spec.source_name for name in point.claims}
        if not claims.isdisjoint(timeline.application.names):
            yield f"rollback {key.name} has not ended; see snapctl why rollback/{key.name} -n {key.namespace}"
