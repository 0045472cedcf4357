"""The claims that the benchmarks list and watch: about 2.2 KB each, as the server sends them."""

from typing import Any

NAMESPACE = "bench"
ROUND = "example.com/round"


def claim(number: int) -> dict[str, Any]:
    app = f"app-{number % 200}"
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {
            "name": f"data-{app}-{number:06}",
            "namespace": NAMESPACE,
            "labels": {
                "app.kubernetes.io/name": app,
                "app.kubernetes.io/instance": f"{app}-{number}",
                "app.kubernetes.io/component": "database",
                "app.kubernetes.io/managed-by": "Helm",
                "example.com/team": f"team-{number % 12}",
            },
            "annotations": {
                "meta.helm.sh/release-name": f"{app}-{number}",
                "meta.helm.sh/release-namespace": NAMESPACE,
                "volume.kubernetes.io/selected-node": f"worker-{number % 50}.eu-central-1.compute.internal",
                "volume.kubernetes.io/storage-provisioner": "disk.csi.example.com",
                "volume.beta.kubernetes.io/storage-provisioner": "disk.csi.example.com",
                "example.com/description": f"Data of replica {number}. " + "Kept for the billing service. " * 14,
                ROUND: "0",
            },
        },
        "spec": {
            "accessModes": ["ReadWriteOnce"],
            "storageClassName": "fast",
            "resources": {"requests": {"storage": f"{1 + number % 64}Gi"}},
        },
    }
