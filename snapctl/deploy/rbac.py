"""The service account and the least RBAC that some controllers need."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from snapctl.model.builtin_kinds import BUILT_IN_GROUPS
from snapctl.model.kind import Kind, is_metadata_only, is_typed, untyped
from snapctl.runtime.controller import Controller, namespaces_of
from snapctl.runtime.election.lease import LEASE
from snapctl.runtime.watch import Watch

Manifest = dict[str, Any]
Grants = dict[tuple[str, str], set[str]]

_EVENT = untyped("v1", "Event")
_RBAC = "rbac.authorization.k8s.io"


def _needs(controller: Controller[Any]) -> Iterator[tuple[Watch[Any], str, Sequence[str]]]:
    primary, kind = controller.all_watches[0], controller.kind
    for watch in controller.all_watches:
        yield watch, "", ("get", "list", "watch")
    for watch in controller.owns:
        yield watch, "", ("create", "patch", "delete")
    if controller.finalizer is not None:
        yield primary, "", ("patch",)
    # Writing the status of a built-in kind is rare, and has to be asked for.
    has_status = not is_typed(kind) or "status" in kind.form.__struct_fields__
    if kind.group not in BUILT_IN_GROUPS and has_status and not is_metadata_only(kind):
        yield primary, "status", ("patch",)
    for permission in controller.permissions:
        yield Watch(permission.kind), permission.subresource, permission.verbs
    for watch in (primary, *controller.owns, *controller.watches):
        # Events about a cluster-scoped object go to the default namespace.
        scope = watch.namespaces if Kind.of(watch.kind).namespaced else ["default"]
        yield Watch(_EVENT, namespaces=scope), "", ("create", "patch")


def grants_of(controllers: Sequence[Controller[Any]], namespaces: Sequence[str] = ()) -> dict[str | None, Grants]:
    """Verbs by API group and resource, for each namespace and (under None) for the whole cluster."""
    grants: dict[str | None, Grants] = defaultdict(lambda: defaultdict(set))
    for controller in controllers:
        for watch, subresource, verbs in _needs(controller):
            kind = Kind.of(watch.kind)
            for namespace in namespaces_of(watch, controller, namespaces):
                grants[namespace][kind.group, f"{kind.plural}/{subresource}".rstrip("/")].update(verbs)
    everywhere = grants.pop(None, {})
    local = {
        namespace: {key: left for key, verbs in each.items() if (left := verbs - everywhere.get(key, set()))}
        for namespace, each in grants.items()
    }
    return {namespace: each for namespace, each in {None: everywhere, **local}.items() if each}


def rules_of(grants: Grants) -> list[Manifest]:
    return [
        {"apiGroups": [group], "resources": [resource], "verbs": sorted(verbs)}
        for (group, resource), verbs in sorted(grants.items())
    ]


def rbac(
    controllers: Sequence[Controller[Any]], name: str, home: str, lease: str, namespaces: Sequence[str] = ()
) -> list[Manifest]:
    """A service account in the namespace `home`, with the least that the controllers and their Lease need."""
    rules = {namespace: rules_of(grants) for namespace, grants in grants_of(controllers, namespaces).items()}
    leases = {"apiGroups": [LEASE.group], "resources": [LEASE.plural]}
    rules.setdefault(home, []).extend(
        [
            {**leases, "verbs": ["create"]},
            {**leases, "resourceNames": [lease], "verbs": ["get", "list", "update", "watch"]},
        ]
    )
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
