apiVersion: v2
name: snapctl
description: Takes, schedules and prunes Kubernetes volume snapshots
type: application
version: 0.1.0
appVersion: 0.1.0
# The CRDs validate with CEL.
kubeVersion: ">=1.25.0-0"
keywords: [snapshot, csi, storage, backup]
