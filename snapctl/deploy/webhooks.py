"""What a Deployment needs to serve webhooks."""

from typing import Any

from snapctl.runtime.application import Application
from snapctl.webhooks.configurations import by_configuration
from snapctl.webhooks.settings import PORT, WebhookServer

Manifest = dict[str, Any]

CERT_DIR = "/var/run/secrets/webhook"
# A Service goes on sending to a pod for a moment after the pod has been told to stop.
_SLEEP = ["python", "-c", "import time; time.sleep(5)"]


def with_webhooks(
    others: list[Manifest], deployment: Manifest, application: Application, server: WebhookServer, secret: str | None
) -> list[Manifest]:
    """The manifests, with a Service and with a Deployment that serves it. `secret` holds mounted certificates.

    The webhook configurations are empty, since the replicas fill them in. They come first, so that `kubectl delete`
    removes them before the pods that answer them.
    """
    pod = deployment["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    container["ports"].append({"name": "webhooks", "containerPort": PORT})
    container["lifecycle"] = {"preStop": {"exec": {"command": _SLEEP}}}
    # Not /readyz: that waits for the caches, which may wait for a conversion, which waits for a ready pod.
    container["readinessProbe"] |= {"httpGet": {"path": "/readyz/webhooks", "port": "metrics"}, "periodSeconds": 2}
    pod["terminationGracePeriodSeconds"] = 45
    if secret:
        container["volumeMounts"].append({"name": "certificates", "mountPath": CERT_DIR, "readOnly": True})
        pod["volumes"].append({"name": "certificates", "secret": {"secretName": secret}})
    service = {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": server._service, "namespace": server.namespace},
        "spec": {
            "selector": dict(deployment["spec"]["selector"]["matchLabels"]),
            "ports": [{"name": "https", "port": 443, "targetPort": "webhooks"}],
        },
    }
    configurations = [
        {"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": server._configuration}}
        for kind in by_configuration(list(application.webhooks(())))
    ]
    return [*configurations, *others, service, deployment]
