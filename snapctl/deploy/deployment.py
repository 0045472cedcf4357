"""The Deployment that runs some controllers."""

from collections.abc import Sequence
from typing import Any

_PORT = 8080


def deployment(name: str, home: str, image: str, arguments: Sequence[str]) -> dict[str, Any]:
    """A Deployment of two replicas with an election and probes, fit for the restricted pod-security profile."""
    container = {
        "name": "controller",
        "image": image,
        "command": ["python", "-m", "snapctl"],
        "args": [
            "run",
            *arguments,
            "--leader-election",
            f"--http-endpoint=:{_PORT}",
            "--logging-format=json",
        ],
        "env": [{"name": "POD_NAMESPACE", "valueFrom": {"fieldRef": {"fieldPath": "metadata.namespace"}}}],
        "ports": [{"name": "metrics", "containerPort": _PORT}],
        "livenessProbe": {"httpGet": {"path": "/healthz", "port": "metrics"}, "timeoutSeconds": 5},
        "readinessProbe": {"httpGet": {"path": "/readyz", "port": "metrics"}, "timeoutSeconds": 5},
        "volumeMounts": [{"name": "tmp", "mountPath": "/tmp"}],
        "resources": {"requests": {"cpu": "50m", "memory": "128Mi"}},
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
    }
    pod = {
        "serviceAccountName": name,
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": 65532,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "containers": [container],
        "volumes": [{"name": "tmp", "emptyDir": {}}],
    }
    label = "app.kubernetes.io/name"
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "namespace": home},
        "spec": {
            "replicas": 2,
            "selector": {"matchLabels": {label: name}},
            "template": {"metadata": {"labels": {label: name}}, "spec": pod},
        },
    }
