"""Finding the claims that a target stands for: one claim, or those of a StatefulSet."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import cast

import msgspec

from snapctl import SnapctlError
from snapctl_controllers.api.keys import STOPPED
from snapctl_controllers.api.records import StoppedWorkload
from snapctl_controllers.api.storage import Claim
from snapctl_controllers.commands.common.session import STATEFUL_SETS, Session
from snapctl_controllers.commands.common.targets import STATEFUL_SET, Target
from snapctl_controllers.common.kinds import Manifest
from snapctl_controllers.volumes.live import claims_of
from snapctl_controllers.volumes.workloads import uses_any

_MOST_REPLICAS = 10_000  # so that a mistyped count does not fill the memory with names


@dataclass(frozen=True)
class Application:
    """The claims that a command works on."""

    label: str
    """What the user asked for, such as pvc/data or sts/db."""
    names: Sequence[str]
    claims: Mapping[str, Claim]
    """The claims that exist, by name. For a StatefulSet it has all of the namespace's."""
    idle: Sequence[str] = ()
    """The claims that a StatefulSet has left from a scale-down. They are not among `names`."""

    @property
    def is_one_claim(self) -> bool:
        return self.label.startswith("pvc/")

    @property
    def idle_notes(self) -> list[str]:
        return [f"no replica of {self.label} uses {listed(self.idle)}, which is left out"] if self.idle else []


async def read_application(session: Session, target: Target) -> Application:
    """Read the target's claims. They need not exist, but a StatefulSet must."""
    if STATEFUL_SET not in target.kind_names:
        claim = await session.client.find(Claim, target.name, session.namespace)
        return Application(f"pvc/{target.name}", [target.name], {target.name: claim} if claim else {})
    workload = cast(Manifest, (await session.find_target(target))[0])
    claims = {each.metadata.name: each for each in await session.client.list(Claim, session.namespace)}
    names = claim_names(workload, claims)
    if not names:
        raise SnapctlError(f"StatefulSet {target.name} has no claims; check the name, or name a claim as pvc/NAME")
    idle = [name for name in made_claims(workload, claims) if name not in names]
    return Application(f"sts/{target.name}", names, claims, idle)


async def no_such_claim(session: Session, name: str) -> SnapctlError:
    """The error for a claim that does not exist. A bare name may have meant a StatefulSet."""
    meant = await session.named(STATEFUL_SETS, name)
    fix = f"for the StatefulSet, write sts/{name}" if meant else "check the name and -n"
    return SnapctlError(f"there is no PersistentVolumeClaim {name} in namespace {session.namespace}; {fix}")


def claim_names(workload: Manifest, existing: Collection[str]) -> list[str]:
    """The claims of a StatefulSet's replicas, and those that its pods mount by name.

    At 0 replicas nothing tells which claims it will use again, so all that were made from its templates count.
    """
    spec, name = workload["spec"], workload["metadata"]["name"]
    templates = [each["metadata"]["name"] for each in spec.get("volumeClaimTemplates") or ()]
    start, replicas = (spec.get("ordinals") or {}).get("start", 0), _replicas(workload)
    made = [f"{template}-{name}-{ordinal}" for template in templates for ordinal in range(start, start + replicas)]
    # A template replaces the pod's volume of the same name.
    volumes = [each for each in spec["template"]["spec"].get("volumes") or () if each["name"] not in templates]
    return list(dict.fromkeys([*(made or made_claims(workload, existing)), *claims_of({"volumes": volumes})]))


def made_claims(workload: Manifest, existing: Collection[str]) -> list[str]:
    """The claims that are named after one of the StatefulSet's templates, with any ordinal."""
    templates = {**workload, "spec": {**workload["spec"], "template": {"spec": {}}}}
    return sorted((name for name in existing if uses_any(templates, [name])), key=lambda name: (len(name), name))


def _replicas(workload: Manifest) -> int:
    """The replicas that it has, or gets back once the restore or rollback that stopped it ends."""
    try:
        stopped = msgspec.json.decode(
            workload["metadata"].get("annotations", {}).get(STOPPED, ""), type=StoppedWorkload
        )
    except msgspec.DecodeError:
        stopped = StoppedWorkload(version=1, replicas=0)
    return min(int(workload["spec"].get("replicas", 1)) or stopped.replicas, _MOST_REPLICAS)


def listed(names: Sequence[str], most: int = 5) -> str:
    """The first few names, and how many more there are."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
