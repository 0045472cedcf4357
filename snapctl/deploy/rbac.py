"""The service account and the least RBAC that some controllers need."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from snapctl.model.builtin_kinds import BUILT_IN_GROUPS
from snapctl.model.kind import Kind, is_metadata_only, is_typed
from snapctl.model.permissions import Permission, resource_of
from snapctl.runtime.application import Application, Part
from snapctl.runtime.controller import Controller
from snapctl.runtime.election.layout import sharding_leases
from snapctl.runtime.election.lease import LEASE
from snapctl.runtime.watch import Watch
from snapctl.webhooks.configurations import CRD, by_configuration
from snapctl.webhooks.settings import WebhookServer

Manifest = dict[str, Any]

_RBAC = "rbac.authorization.k8s.io"


class Objects(NamedTuple):
    """The objects that one RBAC rule is about. With no `names`, it is about all of the resource."""

    group: str
    resource: str
    names: tuple[str, ...] = ()


Grants = dict[Objects, set[str]]
"""The verbs that are granted on each set of objects."""


def _permissions_of(controller: Controller[Any]) -> Iterator[Permission]:
    """Every permission that a controller needs: those that its declaration implies, and those that it lists."""

    def on(watch: Watch[Any], *verbs: str, subresource: str = "") -> Permission:
        namespaces = watch.namespaces if Kind.of(watch.kind).namespaced else None
        return Permission(watch.kind, verbs, subresource=subresource, namespaces=namespaces)

    primary, kind = controller._all_watches[0], controller.kind
    for watch in controller._all_watches:
        yield on(watch, "get", "list", "watch")
    for watch in controller.owns:
        yield on(watch, "create", "patch", "delete")
    if controller.finalizer is not None:
        yield on(primary, "patch")
    # Writing the status of a built-in kind is rare, and has to be asked for.
    has_status = not is_typed(kind) or "status" in kind.form.__struct_fields__
    if controller.report_errors or (kind.group not in BUILT_IN_GROUPS and has_status and not is_metadata_only(kind)):
        yield on(primary, "patch", subresource="status")
    yield from controller.permissions
    for watch in (primary, *controller.owns, *controller.watches):
        # Events about a cluster-scoped object go to the default namespace.
        scope = watch.namespaces if Kind.of(watch.kind).namespaced else ["default"]
        yield Permission("events", ("create", "patch"), namespaces=scope)


def _permissions_of_webhooks(application: Application, server: WebhookServer) -> Iterator[Permission]:
    """What a replica needs to keep up its certificates and its registration. Each right is for one named object."""
    follow = ["get", "list", "watch", "patch"]
    if not server.cert_dir:
        yield Permission("secrets", [*follow, "create"], names=[server._service], namespaces=[server.namespace])
    for kind in by_configuration(list(application.webhooks(()))):
        yield Permission(kind, [*follow, "create"], names=[server._configuration])
    if converted := application.converted_kinds:
        yield Permission(CRD, follow, names=[Kind.of(each).resource for each in converted])


def _permissions(
    application: Application, namespaces: Sequence[str], server: WebhookServer | None
) -> Iterator[tuple[Permission, Sequence[str]]]:
    """Each permission, with the namespaces in which it holds unless it says so itself."""
    for controller in application.controllers:
        scope = namespaces if controller.namespaces is None else controller.namespaces
        yield from ((permission, scope) for permission in _permissions_of(controller))
    for webhook, scope in application.webhooks(namespaces).items():
        yield from ((permission, scope) for permission in webhook.permissions)
    if server is not None:
        yield from ((permission, ()) for permission in _permissions_of_webhooks(application, server))


def grants_of(
    parts: Sequence[Part], namespaces: Sequence[str] = (), server: WebhookServer | None = None
) -> dict[str | None, Grants]:
    """What the controllers and webhooks need in each namespace, and (under None) in the whole cluster.

    `namespaces` is where a controller works that does not say so itself. An empty list means everywhere.
    """
    grants: dict[str | None, Grants] = defaultdict(lambda: defaultdict(set))
    for permission, scope in _permissions(Application(parts), namespaces, server):
        target = resource_of(permission)
        objects = Objects(target.group, target.resource, tuple(sorted(set(permission.names or ()))))
        chosen = scope if permission.namespaces is None else permission.namespaces
        for namespace in chosen if target.namespaced and chosen else [None]:
            grants[namespace or None][objects].update(permission.verbs)
    everywhere = grants.pop(None, {})
    local = {
        namespace: {key: left for key, verbs in each.items() if (left := verbs - everywhere.get(key, set()))}
        for namespace, each in grants.items()
    }
    return {namespace: each for namespace, each in {None: everywhere, **local}.items() if each}


def rules_of(grants: Grants) -> list[Manifest]:
    """The grants as the rules of a Role or ClusterRole, in a stable order."""
    return [
        {
            "apiGroups": [group],
            "resources": [resource],
            **({"resourceNames": list(names)} if names else {}),
            "verbs": sorted(verbs),
        }
        for (group, resource, names), verbs in sorted(grants.items())
    ]


def rbac(
    parts: Sequence[Part],
    name: str,
    home: str,
    leases: Sequence[str],
    namespaces: Sequence[str] = (),
    server: WebhookServer | None = None,
    shards: int | None = None,
) -> list[Manifest]:
    """A service account in the namespace `home`, with the roles and bindings that the controllers and Leases need.

    The first of `leases` is the main one.
    """
    rules = {namespace: rules_of(grants) for namespace, grants in grants_of(parts, namespaces, server).items()}
    on_leases = {"apiGroups": [LEASE.group], "resources": [LEASE.plural]}
    rules.setdefault(home, []).extend(
        [
            {**on_leases, "verbs": ["create"]},
            {**on_leases, "resourceNames": list(leases), "verbs": ["get", "list", "update", "watch"]},
        ]
    )
    if shards:  # one watch shows them all, and those of other layouts
        own = sharding_leases(leases[0], shards)
        rules[home] += [
            {**on_leases, "verbs": ["list", "watch"]},
            {**on_leases, "resourceNames": own, "verbs": ["get", "update"]},
        ]
    manifests: list[Manifest] = [
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name, "namespace": home}}
    ]
    for namespace, its_rules in rules.items():
        role = "Role" if namespace else "ClusterRole"
        # Named for the home too, so that two installations do not overwrite each other's.
        metadata = {"name": f"{home}:{name}", **({"namespace": namespace} if namespace else {})}
        head = {"apiVersion": f"{_RBAC}/v1"}
        manifests.append({**head, "kind": role, "metadata": metadata, "rules": its_rules})
        manifests.append(
            {
                **head,
                "kind": f"{role}Binding",
                "metadata": dict(metadata),
                "roleRef": {"apiGroup": _RBAC, "kind": role, "name": metadata["name"]},
                "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": home}],
            }
        )
    return manifests
