"""CustomResourceDefinitions, generated from resource classes."""

from typing import Any

from snapctl.errors import ConfigError
from snapctl.model.kind import Kind
from snapctl.model.official_schema import Schema
from snapctl.model.patches import includes
from snapctl.model.resource import Column, Resource, Scale
from snapctl.model.schema import present, schema_of

_AGE = Column("Age", ".metadata.creationTimestamp", "date")


def crd(resource: type[Resource]) -> dict[str, Any]:
    """Generate the CustomResourceDefinition of a resource class, as plain data.

    Types become the schema, and docstrings its descriptions. Raises `ConfigError` for a view, or for a type that a
    CRD cannot express. A conversion webhook is at the Service that `snapctl manifests` prints by default.
    """
    kind = Kind.of(resource)
    if not issubclass(resource, Resource) or resource.__declaration__.view:
        # The server would drop every stored field that a view leaves out.
        raise ConfigError(f"{resource.__name__} is a view of a kind defined elsewhere, so it has no CRD")
    declared = resource.__declaration__
    metadata: Schema = {"name": kind.resource}
    if declared.api_approved:
        metadata["annotations"] = {"api-approved.kubernetes.io": declared.api_approved}
    elif f".{kind.group}".endswith((".k8s.io", ".kubernetes.io")):
        raise ConfigError(f'{kind} is in a group that Kubernetes reserves; give its class api_approved="..."')

    names = {
        "kind": kind.name,
        "listKind": f"{kind.name}List",
        "plural": kind.plural,
        "singular": kind.name.lower(),
        "shortNames": list(declared.short_names) or None,
        "categories": list(declared.categories) or None,
    }
    service = {
        "namespace": "default",
        "name": f"{kind.name.lower()}-webhook",
        "port": 443,
        "path": conversion_path(kind),
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": metadata,
        "spec": {
            "group": kind.group,
            "names": present(names),
            "scope": "Namespaced" if kind.namespaced else "Cluster",
            "versions": _versions(resource),
            **({"conversion": conversion_of({"service": service})} if declared.needs_conversion else {}),
        },
    }


def conversion_of(client_config: Schema) -> Schema:
    """The `spec.conversion` of a CRD whose webhook is at `client_config`."""
    return {"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": client_config}}


def conversion_path(kind: Kind[Any]) -> str:
    return f"/convert/{kind.resource}"


def _versions(resource: type[Resource]) -> list[Schema]:
    """A CRD's versions, the stored one first."""
    versions = [_version(resource)]
    for each in resource.__declaration__.also_serves:
        version = {**_version(each.resource), "storage": False}
        pair = version["schema"], versions[0]["schema"]
        if each.up is None and not (includes(*pair) and includes(*reversed(pair))):
            raise ConfigError(
                f"{each.resource.__name__} and {resource.__name__} have different schemas, so the server would prune "
                "fields; give that Version up= and down="
            )
        versions.append(
            version | ({"deprecated": True, "deprecationWarning": each.deprecated} if each.deprecated else {})
        )
    return versions


def _version(resource: type[Resource]) -> Schema:
    """The entry of a resource class among a CRD's versions."""
    declared, schema = resource.__declaration__, schema_of(resource)
    subresources = {
        "status": {} if "status" in schema["properties"] else None,
        "scale": declared.scale and _scale(declared.scale, schema, declared.kind),
    }
    # Any column of our own replaces the default Age.
    has_age = not declared.columns or any(column.name == "Age" for column in declared.columns)
    selectable = [
        _checked_path(path, ("string", "integer", "boolean"), schema, f"selectable_fields= of {declared.kind}")
        for path in declared.selectable_fields
    ]
    return present(
        {
            "name": declared.api_version.rpartition("/")[2],
            "served": True,
            "storage": True,
            "schema": {"openAPIV3Schema": schema},
            "subresources": present(subresources) or None,
            "additionalPrinterColumns": list(map(_column, [*declared.columns, *([] if has_age else [_AGE])])) or None,
            "selectableFields": [{"jsonPath": path} for path in selectable] or None,
        }
    )


def _scale(scale: Scale, schema: Schema, kind: str) -> Schema:
    paths = (
        ("specReplicasPath", scale.spec_replicas, "integer"),
        ("statusReplicasPath", scale.status_replicas, "integer"),
        ("labelSelectorPath", scale.selector, "string"),
    )
    return {key: _checked_path(path, (type,), schema, f"scale= of {kind}") for key, path, type in paths if path}


def _checked_path(path: str, allowed: tuple[str, ...], schema: Schema, where: str) -> str:
    """A path such as `.spec.replicas`, with its first dot. Raises `ConfigError` unless it leads to a fitting field."""
    path = f".{path.removeprefix('.')}"
    for name in path.split(".")[1:]:
        if schema.get("x-kubernetes-preserve-unknown-fields"):
            return path
        schema = schema.get("properties", {}).get(name) or schema.get("additionalProperties") or {}
    if schema.get("type") not in allowed:
        raise ConfigError(f"{where}: {path} is no {' or '.join(allowed)} field; write its JSON name, in camelCase")
    return path


def _column(column: Column) -> Schema:
    extras = {"description": column.description or None, "priority": 1 if column.wide else None}
    return {"name": column.name, "type": column.type, "jsonPath": column.path, **present(extras)}
