"""Kubernetes controllers on asyncio: a client, typed resources, and a manager that runs reconcilers."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from msgspec import Meta, field

    from informers import Key
    from snapctl.client.client import Client, connect
    from snapctl.errors import (
        AlreadyExistsError,
        ApiError,
        ConfigError,
        ConflictError,
        DeniedError,
        ForbiddenError,
        LeadershipLostError,
        MissingKindError,
        NotFoundError,
        OwnershipError,
        PermanentError,
        SnapctlError,
        UnreachableError,
    )
    from snapctl.model.codec import from_json, to_json
    from snapctl.model.crd import crd
    from snapctl.model.durations import Duration, parse_duration
    from snapctl.model.kind import Kind, UnreadableError, metadata_only, owner_reference, untyped
    from snapctl.model.permissions import Permission
    from snapctl.model.quantity import Quantity
    from snapctl.model.resource import (
        Column,
        Condition,
        Model,
        ObjectMeta,
        OwnerReference,
        Resource,
        Scale,
        cel,
        keyed_by,
    )
    from snapctl.model.text import printable
    from snapctl.model.versions import Version
    from snapctl.runtime.cache import Cache, CachedKind, Index
    from snapctl.runtime.context import Context, Runtime
    from snapctl.runtime.controller import Controller, Finalizer
    from snapctl.runtime.election.settings import LeaderElection
    from snapctl.runtime.health import Health
    from snapctl.runtime.logs import configure_logging
    from snapctl.runtime.manager import Manager
    from snapctl.runtime.plugins import Flag, Plugin, installed_plugins
    from snapctl.runtime.watch import Watch, generation_changed
    from snapctl.webhooks.admission import Mutate, Review, UserInfo, Validate
    from snapctl.webhooks.settings import WebhookServer

__all__ = [
    "AlreadyExistsError",
    "ApiError",
    "Cache",
    "CachedKind",
    "Client",
    "Column",
    "Condition",
    "ConfigError",
    "ConflictError",
    "Context",
    "Controller",
    "DeniedError",
    "Duration",
    "Finalizer",
    "Flag",
    "ForbiddenError",
    "Health",
    "Index",
    "Key",
    "Kind",
    "LeaderElection",
    "LeadershipLostError",
    "Manager",
    "Meta",
    "MissingKindError",
    "Model",
    "Mutate",
    "NotFoundError",
    "ObjectMeta",
    "OwnerReference",
    "OwnershipError",
    "PermanentError",
    "Permission",
    "Plugin",
    "Quantity",
    "Resource",
    "Review",
    "Runtime",
    "Scale",
    "SnapctlError",
    "UnreachableError",
    "UnreadableError",
    "UserInfo",
    "Validate",
    "Version",
    "Watch",
    "WebhookServer",
    "cel",
    "configure_logging",
    "connect",
    "crd",
    "field",
    "from_json",
    "generation_changed",
    "installed_plugins",
    "keyed_by",
    "metadata_only",
    "owner_reference",
    "parse_duration",
    "printable",
    "to_json",
    "untyped",
]

# Names load on first use, cheapest module first, so that the command line starts without the API clients.
_HOMES = (
    "snapctl.errors",
    "snapctl.model.durations",
    "snapctl.model.text",
    "snapctl.model.quantity",
    "msgspec",
    "snapctl.model.resource",
    "snapctl.model.codec",
    "snapctl.model.kind",
    "informers",
    "snapctl.model.crd",
    "snapctl.runtime.plugins",
    "snapctl.runtime.logs",
    "snapctl.runtime.health",
    "snapctl.runtime.cache",
    "snapctl.model.permissions",
    "snapctl.runtime.watch",
    "snapctl.client.client",
    "snapctl.webhooks.admission",
    "snapctl.webhooks.settings",
    "snapctl.runtime.context",
    "snapctl.runtime.controller",
    "snapctl.runtime.election.settings",
    "snapctl.runtime.manager",
)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in __all__:
            for home in map(import_module, _HOMES):
                if hasattr(home, name):
                    globals()[name] = getattr(home, name)
                    return globals()[name]
        raise AttributeError(f"module 'snapctl' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return list(__all__)
