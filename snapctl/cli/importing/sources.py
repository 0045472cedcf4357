"""Reading the schemas of kinds: from a file of CRDs, or from a cluster's OpenAPI documents."""

import asyncio
import json
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import yaml

from snapctl.client.client import Client, connect
from snapctl.errors import ApiError, ConfigError, MissingKindError
from snapctl.model.kind import Kind

Schema = Mapping[str, Any]

_PATIENCE, _POLL = 10.0, 0.25


@dataclass(frozen=True)
class KindSchema:
    """One version of a kind, and its OpenAPI schema."""

    kind: Kind[Any]
    schema: Schema
    definitions: Mapping[str, Schema] = field(default_factory=dict)
    """The schemas that a `$ref` may name."""


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Reads dates and a bare `=` as text, and every key as it is written, so that a field named `on` stays one."""

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        self.flatten_mapping(node)
        return {str(key.value): self.construct_object(value, deep=True) for key, value in node.value}


for _tag in ("value", "timestamp"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", yaml.SafeLoader.construct_yaml_str)


def kinds_in_file(content: bytes, name: str, version: str) -> list[KindSchema]:
    """The kinds of the CRDs in a YAML or JSON file. Other objects in it are ignored."""
    try:
        definitions = list(_crds_among(_documents(content)))
    except yaml.YAMLError as error:
        raise ConfigError(f"{name} is not YAML or JSON: {error}") from None
    if not definitions:
        raise ConfigError(f"{name} holds no CustomResourceDefinition; give the file that defines the kind")
    found = []
    for definition in definitions:
        try:
            found.append(_kind_of_crd(definition["spec"], version))
        except (KeyError, TypeError, AttributeError):
            raise ConfigError(
                f"a CRD in {name} is incomplete; it needs spec.group, spec.names and spec.versions, "
                "as in apiextensions.k8s.io/v1"
            ) from None
    return found


def _documents(content: bytes) -> list[Any]:
    try:
        return [json.loads(content)]  # first, since YAML refuses the escape with which JSON writes an emoji
    except ValueError:
        return list(yaml.load_all(content, _Loader))


def _crds_among(documents: Sequence[Any]) -> Iterator[Schema]:
    for document in documents:
        if isinstance(document, dict) and document.get("kind") == "CustomResourceDefinition":
            yield document
        elif isinstance(document, dict) and isinstance(document.get("items"), list):
            yield from _crds_among(document["items"])


def _kind_of_crd(spec: Schema, wanted: str) -> KindSchema:
    """The kind in the version `wanted`, or else in its stored version if that is served."""
    names, versions = spec["names"], spec["versions"]
    choices = [each for each in versions if wanted in ("", each["name"])]
    if not choices:
        known = ", ".join(each["name"] for each in versions)
        raise ConfigError(f"{names['kind']} has no version {wanted}; choose from {known}")
    version = max(choices, key=lambda each: (bool(each.get("served")), bool(each.get("storage"))))
    api_version, is_namespaced = f"{spec['group']}/{version['name']}", spec.get("scope") != "Cluster"
    kind = Kind(api_version, str(names["kind"]), str(names["plural"]), is_namespaced, dict)
    return KindSchema(kind, (version.get("schema") or spec.get("validation") or {}).get("openAPIV3Schema") or {})


async def kinds_in_cluster(
    resources: Sequence[str], version: str, kubeconfig: str | None, context: str | None
) -> list[KindSchema]:
    """The kinds that the cluster serves under these names."""
    async with connect(kubeconfig, context=context) as client:
        served = await _served(client)
        definitions: dict[str, Mapping[str, Schema]] = {}
        return [await _with_schema(_resolve(each, version, served), definitions, client) for each in resources]


async def _served(client: Client) -> list[tuple[Kind[Any], set[str]]]:
    """Each served kind with the names that kubectl takes for it: the core group first, and preferred versions first."""
    groups = (await client.request("GET", "/apis"))["groups"]
    versions = (each["groupVersion"] for group in groups for each in (group["preferredVersion"], *group["versions"]))
    found = []
    for api_version in dict.fromkeys(["v1", *versions]):
        try:
            entries = (await client.request("GET", _path(api_version)))["resources"]
        except ApiError:
            continue  # an aggregated API that is down must not hide the others
        for entry in (each for each in entries if "/" not in each["name"]):
            names = {entry["name"], entry["kind"].lower(), entry.get("singularName"), *entry.get("shortNames", ())}
            found.append((Kind(api_version, entry["kind"], entry["name"], entry["namespaced"], dict), names))
    return found


def _resolve(resource: str, version: str, served: Sequence[tuple[Kind[Any], set[str]]]) -> Kind[Any]:
    """The kind that NAME, NAME.GROUP or NAME.VERSION.GROUP stands for."""
    name, _, rest = resource.lower().partition(".")
    for kind, names in served:
        its_version = kind.api_version.rpartition("/")[2]
        is_in_group = rest in ("", kind.group, f"{its_version}.{kind.group}".rstrip("."))
        if name in names and is_in_group and version in ("", its_version):
            return kind
    wanted = f"{resource!r} in version {version}" if version else repr(resource)
    raise ConfigError(f"the cluster serves no {wanted}; see kubectl api-resources, or give its CRD with -f")


async def _with_schema(kind: Kind[Any], known: dict[str, Mapping[str, Schema]], client: Client) -> KindSchema:
    """A kind with its schema, which for a new CRD comes a moment late. `known` has the schemas of each apiVersion."""
    deadline = time.monotonic() + _PATIENCE
    while (found := _find_schema(kind, known.get(kind.api_version, {}))) is None:
        if time.monotonic() > deadline:
            raise ConfigError(f"the cluster publishes no schema for {kind.resource}; give its CRD with -f")
        with suppress(MissingKindError):
            document = await client.request("GET", f"/openapi/v3{_path(kind.api_version)}")
            known[kind.api_version] = document.get("components", {}).get("schemas", {})
        if _find_schema(kind, known.get(kind.api_version, {})) is None:
            await asyncio.sleep(_POLL)
    return found


def _find_schema(kind: Kind[Any], definitions: Mapping[str, Schema]) -> KindSchema | None:
    wanted = {"group": kind.group, "version": kind.api_version.rpartition("/")[2], "kind": kind.name}
    for schema in definitions.values():
        if wanted in schema.get("x-kubernetes-group-version-kind", ()):
            return KindSchema(kind, schema, definitions)
    return None


def _path(api_version: str) -> str:
    return f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"
