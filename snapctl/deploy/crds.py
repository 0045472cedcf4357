"""Choosing the CRDs that some controllers need, one for each kind."""

from collections.abc import Sequence
from typing import Any

from snapctl.errors import ConfigError
from snapctl.model.crd import crd
from snapctl.model.kind import Kind
from snapctl.model.patches import includes
from snapctl.model.resource import Resource
from snapctl.runtime.application import Application, Part
from snapctl.webhooks.configurations import conversion_at
from snapctl.webhooks.settings import WebhookServer


def crds_of(parts: Sequence[Part], name: str | None = None, home: str = "default") -> list[dict[str, Any]]:
    """The CRDs of resource classes, and of the kinds that controllers use in the API groups that they reconcile.

    Conversion webhooks are at the Service of the Deployment `name` in `home`. Raises `ConfigError` if two classes of
    one kind disagree.
    """
    application = Application(parts)
    definitions = {cls: crd(cls) for cls in application.defined_kinds}
    for cls in application.converted_kinds:
        server = WebhookServer(name or application.name, namespace=home)
        definitions[cls]["spec"]["conversion"] = conversion_at(Kind.of(cls), server)
    chosen = {}
    for cls in definitions:
        rivals = {other: definition for other, definition in definitions.items() if _same_kind(cls, other)}
        chosen[Kind.of(cls).resource] = _fullest(rivals)
    return [chosen[resource] for resource in sorted(chosen)]


def _same_kind(first: type[Resource], second: type[Resource]) -> bool:
    """Whether two classes claim the same plural or the same kind name in one API group."""
    one, other = Kind.of(first), Kind.of(second)
    return one.group == other.group and (one.plural == other.plural or one.name == other.name)


def _fullest(definitions: dict[type[Resource], dict[str, Any]]) -> dict[str, Any]:
    """The CRD that includes all the others. Applying any lesser one would prune stored fields."""
    for definition in definitions.values():
        if all(includes(definition, other) for other in definitions.values()):
            return definition
    names = " and ".join(f"{cls.__module__}.{cls.__qualname__} ({Kind.of(cls).api_version})" for cls in definitions)
    raise ConfigError(
        f"{names} define {Kind.of(next(iter(definitions))).resource} differently, and it can have only one CRD; "
        "keep the class that has every field, and name each other one in its also_serves=, or declare it with view=True"
    )
