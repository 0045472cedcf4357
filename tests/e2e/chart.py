"""The chart on a node, with the image that `make image` built."""

import json

from images import ARCHIVE
from tests.chart.release import CHART, Helm

NAMESPACE = "snapctl"
STORAGE_CLASS = "local"
CONTROLLERS = "app.kubernetes.io/component=controller"
VALUES = {
    "image": {"repository": "snapctl", "pullPolicy": "Never"},
    "localDriver": {"enabled": True, "namespace": "kube-system"},
}


def helm(node, verb, chart=CHART, *flags, **values):
    """Install or upgrade the release, and wait until its pods are ready."""
    program = Helm(node.folder, node.kubeconfig, NAMESPACE)
    return program.succeed(verb, "snapctl", chart, "--wait", *flags, values=VALUES | values)


def install(node, chart=CHART, **values):
    """Into a namespace that enforces the restricted Pod Security profile."""
    node.load(ARCHIVE)
    node.add_restricted_namespace(NAMESPACE)
    helm(node, "install", chart, **values)


def complaints(node):
    """What the chart's pods have logged as an error, or not as JSON."""
    found = []
    for path in node.pod_logs():
        if path.parent.name in ("controller", "local-driver"):
            lines = (line.split(" ", 3)[3] for line in path.read_text().splitlines())  # after the runtime's own fields
            found += [line for line in lines if not line.startswith("{") or json.loads(line)["level"] == "error"]
    return found
