"""Who owns an object: by an owner reference or, where Kubernetes allows none, by an annotation."""

from collections.abc import Iterator
from typing import Any

from informers import Key
from snapctl.client.client import Client
from snapctl.errors import ConflictError
from snapctl.model.codec import to_json
from snapctl.model.kind import metadata_of, metadata_only, owner_reference
from snapctl.model.resource import ObjectMeta

# "v1:<uid>:<namespace>/<name>". The garbage collector would delete a child with a reference across namespaces.
OWNER_ANNOTATION = "snapctl.io/owner"


def owners(child: ObjectMeta) -> Iterator[tuple[str, Key]]:
    """The UID and key of each owner. A cluster-scoped owner's key may carry the child's namespace."""
    for reference in child.owner_references:
        yield reference.uid, Key(child.namespace, reference.name)
    if OWNER_ANNOTATION not in child.annotations:
        return
    match child.annotations[OWNER_ANNOTATION].split(":", 2):
        case ["v1", uid, key]:
            namespace, _, name = key.rpartition("/")
            yield uid, Key(namespace, name)


def owner_uids(child: Any) -> list[str]:
    return [uid for uid, _ in owners(metadata_of(child))]


def controller_of(child: ObjectMeta) -> tuple[str, str] | None:
    """The UID and a description of the one owner that controls an object, if it has one."""
    for reference in child.owner_references:
        if reference.controller:
            return reference.uid, f"{reference.kind} {reference.name}"
    plain = {reference.uid for reference in child.owner_references}
    return next(((uid, str(key)) for uid, key in owners(child) if uid not in plain), None)


async def confirm_owner(owner: Any, client: Client) -> ObjectMeta:
    """Read an owner's metadata live. Raises `ConflictError` if the owner is gone, or its spec has changed.

    The cache may be behind, and an outdated spec must not make a pass delete or take over anything.
    """
    kind, known = await client._kind_of(owner), metadata_of(owner)
    live = await client.find(metadata_only(kind), Key.of(owner))
    version = "generation" if known.generation else "resource_version"
    if live is None or live.metadata.uid != known.uid or getattr(live.metadata, version) != getattr(known, version):
        raise ConflictError(f"{kind} {Key.of(owner)} has changed since this pass read it", 409, "Conflict")
    return live.metadata


def mark_owned(child: dict[str, Any], owner: Any, *, block_owner_deletion: bool = False) -> None:
    """Add `owner` to the metadata of a child's manifest."""
    metadata = metadata_of(owner)
    if metadata.namespace in ("", child.get("namespace", "")):
        others = [ref for ref in child.get("ownerReferences", ()) if ref.get("uid") != metadata.uid]
        blocking = {"blockOwnerDeletion": True} if block_owner_deletion else {}
        child["ownerReferences"] = [*others, to_json(owner_reference(owner)) | blocking]
    elif block_owner_deletion:
        raise ValueError(
            f"{child['name']} is outside its owner's namespace, so it cannot block that owner's deletion; "
            "leave block_owner_deletion= out, and delete it in a finalizer"
        )
    else:
        mark = f"v1:{metadata.uid}:{Key.of(owner)}"
        child["annotations"] = {**child.get("annotations", {}), OWNER_ANNOTATION: mark}
