"""Building the bodies and preconditions of writes, and the records that tell a controller what it wrote."""

import base64
import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

import msgspec

from informers import Stored
from snapctl.model.codec import field_to_json
from snapctl.model.kind import Kind, manifest_of
from snapctl.model.resource import ObjectMeta

MERGE_PATCH = "application/merge-patch+json"
JSON_PATCH = "application/json-patch+json"
APPLY_PATCH = "application/apply-patch+yaml"
NO_SUCH_VERSION = "1"
"""No stored object has this resourceVersion, so an apply that names it can create but never take over."""

# The characters that JSON allows unescaped, and that YAML refuses or takes for a line break.
_NOT_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_JSON_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+":?')
# YAML takes a key of over 1024 characters only after a question mark.
_LONGEST_PLAIN_KEY = 1000


class Write(msgspec.Struct, frozen=True):
    """The record of a write that the server accepted. If the object is `gone`, `stored` is its last known form.

    A write that was not `guarded` may have changed nothing, and returned the version of someone else's change.
    """

    kind: Kind[Any]
    stored: Stored
    gone: bool = False
    guarded: bool = False


class UnansweredWrite(msgspec.Struct, frozen=True):
    """The record of a write that got no answer, and so may have happened. `target` has a name or a generateName."""

    kind: Kind[Any]
    target: ObjectMeta


class LastKnown(msgspec.Struct, frozen=True):
    """Stands in for an object of which a write's answer gave only metadata, or nothing."""

    metadata: ObjectMeta


def applicable(obj: Any) -> dict[str, Any]:
    """The manifest to send for a server-side apply of `obj`. Raises ValueError if applying it would be unsafe."""
    body = manifest_of(obj)
    metadata = body["metadata"]
    what = f"cannot apply {body['kind']} {metadata.get('name', '')}".rstrip()
    if not metadata.get("name"):
        raise ValueError(f"{what}: it has no name; give it one, or use create with generate_name")
    if metadata.get("resourceVersion"):
        raise ValueError(f"{what}: it was read from the server; build a new object with only your fields")
    if metadata.get("finalizers"):
        raise ValueError(f"{what}: a later apply would drop its finalizers; use change_finalizers")
    if (body["apiVersion"], body["kind"]) == ("v1", "Secret"):
        _move_string_data(body)
    return body


def _move_string_data(secret: dict[str, Any]) -> None:
    """Move a Secret's `stringData` into its `data`, as the server would.

    The server does so only after it has noted who owns which field, so a later apply could never remove a key.
    """
    texts, data = secret.get("stringData"), secret.get("data") or {}
    if isinstance(texts, dict) and isinstance(data, dict):  # the server refuses anything else, and says why
        for key in [key for key, text in texts.items() if isinstance(text, str)]:
            secret["data"] = data
            data[key] = base64.b64encode(texts.pop(key).encode()).decode()
        if not texts:
            del secret["stringData"]


def encode_for_apply(body: dict[str, Any]) -> bytes:
    """Encode a manifest so that it means the same in YAML, which is how the server reads an apply."""
    encoded = msgspec.json.encode(body)
    if not encoded.isascii() or b"\x7f" in encoded:
        encoded = _NOT_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", encoded.decode()).encode()
    if len(encoded) > _LONGEST_PLAIN_KEY and any(map(_is_long_key, _JSON_STRING.findall(encoded))):
        encoded = _JSON_STRING.sub(lambda found: b"? " + found[0] if _is_long_key(found[0]) else found[0], encoded)
    return encoded


def _is_long_key(string: bytes) -> bool:
    return len(string) > _LONGEST_PLAIN_KEY and string.endswith(b":")


def patch_to_json(patch: Mapping[str, Any] | Sequence[Mapping[str, Any]]) -> Any:
    """A merge patch or a JSON patch as plain data. A step's value is converted as the field at its path would be."""
    body = field_to_json(patch)
    if isinstance(body, list):
        for step, given in zip(body, patch, strict=True):
            if isinstance(given, Mapping) and isinstance(given.get("value"), datetime):
                step["value"] = field_to_json(given["value"], str(step.get("path")).rpartition("/")[2])
    return body


def needs_guard(patch: Any) -> bool:
    """Whether a patch touches the status or the finalizers."""
    if isinstance(patch, list):
        return any(str(step.get("path")).startswith(("/status", "/metadata/finalizers")) for step in patch)
    return "status" in patch or "finalizers" in patch.get("metadata", ())


def preconditions(kind: Kind[Any], metadata: ObjectMeta, guard: bool) -> dict[str, str]:
    """The metadata that the stored object must still have: its UID and, with `guard`, its resourceVersion."""
    if guard and not metadata.resource_version:
        raise ValueError(f"{kind} {metadata.name} has no resourceVersion to guard the write; get it first")
    wanted = {"uid": metadata.uid, "resourceVersion": metadata.resource_version if guard else ""}
    return {name: value for name, value in wanted.items() if value}


def with_preconditions(patch: Any, conditions: Mapping[str, str]) -> Any:
    """A patch that also sets `conditions` in the metadata, so that the server refuses it if they differ."""
    if isinstance(patch, list):
        # A failed `test` step would be a 422 that says nothing; these fail as conflicts.
        return [*({"op": "replace", "path": f"/metadata/{n}", "value": v} for n, v in conditions.items()), *patch]
    return {**patch, "metadata": {**patch.get("metadata", {}), **conditions}}


def removed_last_finalizer(before: ObjectMeta, after: ObjectMeta) -> bool:
    """Whether a write removed the last finalizer of a terminating object, and so deleted it.

    The server's answer to such a write still has the old resourceVersion.
    """
    return (
        after.deletion_timestamp is not None
        and bool(before.finalizers and not after.finalizers)
        and after.resource_version == before.resource_version
    )


def with_next_generation(status: Any, generation: int) -> Any:
    """A copy of a status in which each up-to-date `observedGeneration` is one higher.

    Without a status subresource, writing the status raises the generation, so it would otherwise always lag.
    """
    if isinstance(status, list):
        return [with_next_generation(item, generation) for item in status]
    if not isinstance(status, dict):
        return status
    return {
        key: generation + 1
        if (key, value) == ("observedGeneration", generation)
        else with_next_generation(value, generation)
        for key, value in status.items()
    }
