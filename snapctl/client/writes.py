"""What makes a write safe, and what is remembered of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from informers import Stored
from snapctl.model.kind import Kind, manifest_of
from snapctl.model.resource import ObjectMeta

MERGE_PATCH = "application/merge-patch+json"
JSON_PATCH = "application/json-patch+json"
APPLY_PATCH = "application/apply-patch+yaml"


@dataclass(frozen=True, slots=True)
class Write:
    """A write that the server took. If the object is `gone`, `stored` is its last known form.

    Unless it was `guarded`, it may have changed nothing and returned the version of someone else's change.
    """

    kind: Kind[Any]
    stored: Stored
    gone: bool = False
    guarded: bool = False


@dataclass(frozen=True, slots=True)
class UnansweredWrite:
    """A write that may or may not have happened. `target` has a name, or else a generateName."""

    kind: Kind[Any]
    target: ObjectMeta


@dataclass(frozen=True, slots=True)
class LastKnown:
    metadata: ObjectMeta


def applicable(obj: Any) -> dict[str, Any]:
    """The manifest of an object that is safe to apply."""
    body = manifest_of(obj)
    metadata = body["metadata"]
    what = f"cannot apply {body['kind']} {metadata.get('name', '')}".rstrip()
    if not metadata.get("name"):
        raise ValueError(f"{what}: it has no name; give it one, or use create with generate_name")
    if metadata.get("resourceVersion"):
        raise ValueError(f"{what}: it was read from the server; build a new object with only your fields")
    if metadata.get("finalizers"):
        raise ValueError(f"{what}: a later apply would drop its finalizers; use change_finalizers")
    return body


def needs_guard(patch: Any) -> bool:
    """Whether a patch touches the status or the finalizers."""
    if isinstance(patch, list):
        return any(str(step.get("path")).startswith(("/status", "/metadata/finalizers")) for step in patch)
    return "status" in patch or "finalizers" in patch.get("metadata", ())


def preconditions(kind: Kind[Any], metadata: ObjectMeta, guard: bool) -> dict[str, str]:
    if guard and not metadata.resource_version:
        raise ValueError(f"{kind} {metadata.name} has no resourceVersion to guard the write; get it first")
    wanted = {"uid": metadata.uid, "resourceVersion": metadata.resource_version if guard else ""}
    return {name: value for name, value in wanted.items() if value}


def with_preconditions(patch: Any, conditions: Mapping[str, str]) -> Any:
    if isinstance(patch, list):
        # A failed `test` step would be a 422 that says nothing; these fail as conflicts.
        return [*({"op": "replace", "path": f"/metadata/{n}", "value": v} for n, v in conditions.items()), *patch]
    return {**patch, "metadata": {**patch.get("metadata", {}), **conditions}}


def removed_last_finalizer(before: ObjectMeta, after: ObjectMeta) -> bool:
    """That deletes the object, and the answer keeps the old version."""
    return (
        after.deletion_timestamp is not None
        and bool(before.finalizers and not after.finalizers)
        and after.resource_version == before.resource_version
    )


def observing_next(status: Any, generation: int) -> Any:
    """Without a status subresource a status write raises the generation, and would never catch up with it."""
    if isinstance(status, list):
        return [observing_next(item, generation) for item in status]
    if not isinstance(status, dict):
        return status
    return {
        key: generation + 1 if (key, value) == ("observedGeneration", generation) else observing_next(value, generation)
        for key, value in status.items()
    }
