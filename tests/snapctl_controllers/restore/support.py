"""Small manifests, and reading them back."""

from snapctl import untyped
from tests.snapctl_controllers.backup.support import RBAC, manifest

GROUP = "objects.example.com"
PLURALS = {
    "SchedulePolicy": "schedulepolicies",
    "NamespacedSchedulePolicy": "namespacedschedulepolicies",
}


def kind_of(obj):
    plural = PLURALS.get(obj["kind"], f"{obj['kind'].lower()}s") if ".k8s.io" not in obj["apiVersion"] else None
    is_custom = "." in obj["apiVersion"] and plural
    return untyped(
        obj["apiVersion"],
        obj["kind"],
        plural=plural if is_custom else None,
        namespaced=bool(obj["metadata"].get("namespace")),
    )


async def live(site, obj, namespace=None):
    """The object of the same kind and name as it is now, or None."""
    return await site.client.find(kind_of(obj), obj["metadata"]["name"], namespace or obj["metadata"].get("namespace"))


async def create(site, *objects):
    return [await site.client.create(each) for each in objects]


def owned(obj, owner, **options):
    reference = {key: owner[key] for key in ("apiVersion", "kind")}
    reference |= {key: owner["metadata"][key] for key in ("name", "uid")}
    obj["metadata"]["ownerReferences"] = [{**reference, "controller": True, **options}]
    return obj


def owner_uids(obj):
    return [each["uid"] for each in obj["metadata"].get("ownerReferences", ())]


def uid(obj):
    return obj["metadata"]["uid"]


def reasons(restore):
    return {(each.kind, each.name): each.reason for each in restore.status.resources}


def definition(kind, group=GROUP, versions=("v1",), rules=(), **spec):
    """A CRD with no status subresource, whose first version is the stored one."""
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    schema["properties"] = {"size": {"type": "integer", "x-kubernetes-validations": list(rules)}}
    plural = f"{kind.lower()}s"
    served = [
        {"name": name, "served": True, "storage": name == versions[0], "schema": {"openAPIV3Schema": schema}}
        for name in versions
    ]
    spec |= {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": served}
    return manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{plural}.{group}", spec=spec)


NOTE = definition("Note", rules=[{"rule": "self == oldSelf", "message": "size is immutable"}])


def note(name, namespace, metadata=None, **fields):
    return manifest(f"{GROUP}/v1", "Note", name, namespace, metadata, **fields)


def secret(name, namespace, value="b2xk", **fields):
    return manifest("v1", "Secret", name, namespace, data={"key": value}, **fields)


def service(name, namespace, **spec):
    return manifest("v1", "Service", name, namespace, spec={"ports": [{"port": 80}], **spec})


def cluster_binding(name, namespace):
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": name}
    subjects = [{"kind": "ServiceAccount", "name": "app", "namespace": namespace}]
    return manifest(RBAC, "ClusterRoleBinding", name, roleRef=role, subjects=subjects)


def webhook(name, client_config, kind="Validating", **fields):
    """Without `rules`, it is never called."""
    hook = {"name": "hook.example.com", "sideEffects": "None", "admissionReviewVersions": ["v1"]}
    hooks = [{**hook, "clientConfig": client_config, **fields}]
    return manifest("admissionregistration.k8s.io/v1", f"{kind}WebhookConfiguration", name, webhooks=hooks)
