"""Reading the policies to preview, each with its name, from the cluster or from a file."""

import json
from collections.abc import Hashable, Iterator
from contextlib import suppress
from typing import Any, BinaryIO, cast

import msgspec
import yaml

from snapctl import SnapctlError
from snapctl_controllers.api.schedules import Policy, SchedulePolicy
from snapctl_controllers.commands.common.display import show_warnings
from snapctl_controllers.commands.common.session import Session
from snapctl_controllers.commands.common.targets import CLUSTER_POLICY, NAMESPACED_POLICY, Target

_MAX_BYTES = 8 * 2**20
_KINDS = (NAMESPACED_POLICY.kind, CLUSTER_POLICY.kind)


async def from_cluster(session: Session, target: Target) -> list[tuple[str, Policy]]:
    """Get the named policy from the cluster, preferring the namespace's own."""
    found = cast(SchedulePolicy, (await session.find_target(target))[0])
    show_warnings(session.warnings)
    return [(target.name, found.policy or Policy())]


def from_file(file: BinaryIO, target: Target | None) -> list[tuple[str, Policy]]:
    """Read the policies in a YAML or JSON file: all of them, or those named like `target`."""
    where, policies = getattr(file, "name", "<stdin>"), []
    try:
        for manifest in _manifests(_documents(_text(file))):
            metadata = manifest.get("metadata")
            name = str(metadata.get("name") or "(unnamed)") if isinstance(metadata, dict) else "(unnamed)"
            if manifest.get("kind") in _KINDS and (target is None or target.name == name):
                policies.append((name, _policy(name, manifest.get("policy"))))
    except RecursionError:
        raise SnapctlError(f"{where} is nested too deeply; give a file of plain manifests") from None
    except ValueError as error:
        raise SnapctlError(f"{where}: {error}") from None
    if not policies:
        named = f" named {target.name}" if target else ""
        raise SnapctlError(f"{where} has no {' or '.join(_KINDS)}{named}; check its kind and metadata.name")
    return policies


def _text(file: BinaryIO) -> str:
    """Decode a file in whichever encoding an editor saved it."""
    data = file.read(_MAX_BYTES + 1)
    if len(data) > _MAX_BYTES:
        raise ValueError(f"it is larger than {_MAX_BYTES >> 20} MiB; put the policy in a file of its own")
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        text = data.decode("cp1252", "replace")
    # Joined files have a byte order mark in the middle; text from a web page has no-break spaces.
    return text.replace("\ufeff", "").replace("\xa0", " ")


class _Loader(yaml.SafeLoader):
    """A YAML loader that reads as kubectl does: 22:30 is text, not a base-60 number. A repeated field is an error."""

    def construct_integer(self, node: yaml.ScalarNode) -> int | str:
        return str(node.value) if ":" in node.value else self.construct_yaml_int(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
            if str(key.value) in seen:
                raise ValueError(f"line {key.start_mark.line + 1} gives {key.value} again; keep one, or add ---")
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_integer)


def _documents(text: str) -> list[Any]:
    """Parse the text as YAML documents, or failing that as JSON. Raises ValueError."""
    try:
        return list(yaml.load_all(text, _Loader))
    except yaml.YAMLError as error:
        with suppress(ValueError):
            return [json.loads(text)]  # indented with tabs, it is not YAML
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        raise ValueError(f"it is not valid YAML{where}; indent with spaces, and quote a cron expression") from None


def _manifests(documents: list[Any]) -> Iterator[dict[str, Any]]:
    """Yield each object in the documents, unpacking lists."""
    for document in documents:
        items = document.get("items", [document]) if isinstance(document, dict) else document
        yield from (item for item in (items if isinstance(items, list) else ()) if isinstance(item, dict))


def _policy(name: str, data: Any) -> Policy:
    """Convert a manifest's `policy` field to a `Policy`. Raises ValueError with the field and the fix."""
    if data is None:
        raise ValueError(f"{name} has no policy field; put its sections under policy:, beside metadata:")
    try:
        return msgspec.convert(_known(data, msgspec.inspect.type_info(Policy), "policy"), Policy)
    except ValueError as error:
        problem = str(error).replace("`$", "`policy").replace(" | null", "")
        fix = "; quote text, and leave numbers bare" if isinstance(error, msgspec.ValidationError) else ""
        raise ValueError(f"{name}: {problem}{fix}") from None


def _known(data: Any, shape: msgspec.inspect.Type, path: str) -> Any:
    """Return the data without its nulls. An unknown field raises ValueError, since a default would hide the typo."""
    if isinstance(shape, msgspec.inspect.UnionType):
        shape = shape.types[0]
    if not (isinstance(data, dict) and isinstance(shape, msgspec.inspect.StructType)):
        return data
    fields = {field.encode_name: field.type for field in shape.fields}
    for key in data:
        if key not in fields:
            raise ValueError(f"{path} has no field {key!r}; it takes {', '.join(fields)}")
    return {key: _known(value, fields[key], f"{path}.{key}") for key, value in data.items() if value is not None}
