"""The chart on a node, with the image that `make image` built."""

import json

from images import ARCHIVE
from tests.chart.release import CHART, Helm
from tests.e2e.node import lines_of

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
    result = program.attempt(verb, "snapctl", chart, "--wait", "--timeout=300s", *flags, values=VALUES | values)
    assert result.returncode == 0, f"{result.stderr}\n{node.report()}"
    return result.stdout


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
            lines = lines_of(path)
            found += [line for line in lines if not line.startswith("{") or json.loads(line)["level"] == "error"]
    return found
