"""The webhook configurations, and the conversion of a CRD, as they should be. They have no caBundle yet."""

from collections.abc import Sequence
from typing import Any

from informers import Selector
from snapctl.model.builtin_kinds import BUILT_IN_GROUPS
from snapctl.model.crd import conversion_of, conversion_path
from snapctl.model.kind import Kind, untyped
from snapctl.webhooks.admission import Mutate, Webhook
from snapctl.webhooks.settings import WebhookServer

Manifest = dict[str, Any]

VALIDATING, MUTATING = (
    untyped("admissionregistration.k8s.io/v1", f"{name}WebhookConfiguration") for name in ("Validating", "Mutating")
)
CRD = untyped("apiextensions.k8s.io/v1", "CustomResourceDefinition")

_OPERATORS = {"in": "In", "notin": "NotIn", "exists": "Exists", "absent": "DoesNotExist"}
_NAMESPACE_NAME = "kubernetes.io/metadata.name"


def by_configuration(webhooks: Sequence[Webhook]) -> dict[Kind[Manifest], list[Webhook]]:
    """The webhooks for each kind of configuration that has any."""
    found: dict[Kind[Manifest], list[Webhook]] = {}
    for webhook in webhooks:
        found.setdefault(MUTATING if isinstance(webhook, Mutate) else VALIDATING, []).append(webhook)
    return found


def entry_of(webhook: Webhook, settings: WebhookServer, namespaces: Sequence[str]) -> Manifest:
    """One item of a configuration's `webhooks`. `namespaces` are those that it covers, or none for all."""
    kind = Kind.of(webhook.kind)
    rule = {
        "apiGroups": [kind.group],
        "apiVersions": [kind.api_version.rpartition("/")[2]],
        "resources": [kind.plural],
        "operations": list(dict.fromkeys(webhook.operations)),
    }
    terms = [("In", list(namespaces))] if namespaces and kind.namespaced else []
    if kind.group in BUILT_IN_GROUPS and (kind.namespaced or kind.resource == "namespaces"):
        # While the webhook is down, its own pods and the cluster's must still start, and nodes must stay ready.
        terms.append(
            ("NotIn", sorted({"kube-system", "kube-node-lease", *([] if settings.url else [settings.namespace])}))
        )
    entry = {
        "name": f"{webhook.name}.{webhook._VERB}.snapctl.io",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "NoneOnDryRun",
        "clientConfig": settings._client_config(webhook._path),
        "rules": [rule],
        "failurePolicy": webhook.failure_policy,
        "timeoutSeconds": int(webhook.timeout),
        "matchPolicy": "Equivalent",
        "namespaceSelector": _selector([(_NAMESPACE_NAME, operator, values) for operator, values in terms]),
        "objectSelector": _selector(_terms_of(Selector(webhook.labels))),
    }
    if isinstance(webhook, Mutate):
        entry["reinvocationPolicy"] = "IfNeeded"
    if own := _own_objects(kind, settings):
        entry["matchConditions"] = [{"name": "not-its-own", "expression": f"!({own})"}]
    return entry


def conversion_at(kind: Kind[Any], settings: WebhookServer) -> Manifest:
    """A CRD's `spec.conversion`."""
    return conversion_of(settings._client_config(conversion_path(kind)))


def _own_objects(kind: Kind[Any], settings: WebhookServer) -> str:
    """CEL that is true for the objects of this kind that a replica must write while no webhook answers."""
    at_home = f"request.namespace == '{settings.namespace}'"
    return {
        "secrets": f"{at_home} && has(request.name) && request.name == '{settings._service}'",
        "leases.coordination.k8s.io": at_home,
    }.get(kind.resource, "")


def _selector(terms: Sequence[tuple[str, str, Sequence[str]]]) -> Manifest:
    expressions = [
        {"key": key, "operator": operator, **({"values": list(values)} if values else {})}
        for key, operator, values in terms
    ]
    return {"matchExpressions": expressions} if expressions else {}


def _terms_of(selector: Selector) -> list[tuple[str, str, Sequence[str]]]:
    return [(each.key, _OPERATORS[each.operator], sorted(each.values)) for each in selector._requirements]
