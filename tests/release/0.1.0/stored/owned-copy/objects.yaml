objects:
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: '2026-12-25T11:28:37Z'
    labels: {kubernetes.io/metadata.name: owned-copy}
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            .: {}
            f:kubernetes.io/metadata.name: {}
      manager: snapctl
      operation: Update
      time: '2026-12-25T11:28:37Z'
    name: owned-copy
    uid: 72aa6bfc-e1bc-4315-9175-b5c834aa99a7
  spec:
    finalizers: [kubernetes]
  status: {phase: Active}
- apiVersion: v1
  kind: Namespace
  metadata:
    annotations: {examples.snapctl.io/accept-from: owned-copy}
    creationTimestamp: '2026-12-25T11:28:37Z'
    labels: {kubernetes.io/metadata.name: owned-copy-other}
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            .: {}
            f:examples.snapctl.io/accept-from: {}
          f:labels:
            .: {}
            f:kubernetes.io/metadata.name: {}
      manager: snapctl
      operation: Update
      time: '2026-12-25T11:28:37Z'
    name: owned-copy-other
    uid: 2b8b047b-45be-41f5-b408-dca53c6c0cd9
  spec:
    finalizers: [kubernetes]
  status: {phase: Active}
- apiVersion: v1
  data: {binary: AP8A}
  kind: Secret
  metadata:
    annotations: {snapctl.io/owner: 'v1:7a74a7ea-a97b-430c-b7a9-827072e40bf5:owned-copy/login'}
    creationTimestamp: '2026-12-25T11:28:37Z'
    labels: {examples.snapctl.io/copy: 'true'}
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          f:binary: {}
        f:metadata:
          f:annotations:
            f:snapctl.io/owner: {}
          f:labels:
            f:examples.snapctl.io/copy: {}
        f:type: {}
      manager: replicator
      operation: Apply
      time: '2026-12-25T11:28:37Z'
    name: login
    namespace: owned-copy-other
    uid: 07bc1711-da97-4d10-a4bb-2db3bf5ba721
  type: Opaque
- apiVersion: v1
  data: {binary: AP8A}
  kind: Secret
  metadata:
    creationTimestamp: '2026-12-25T11:28:37Z'
    labels: {examples.snapctl.io/shareable: 'true'}
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          .: {}
          f:binary: {}
        f:metadata:
          f:labels:
            .: {}
            f:examples.snapctl.io/shareable: {}
        f:type: {}
      manager: snapctl
      operation: Update
      time: '2026-12-25T11:28:37Z'
    name: login
    namespace: owned-copy
    uid: 8aca142d-b5f8-40ea-9aa3-0d54cf5da6d5
  type: Opaque
- apiVersion: examples.snapctl.io/v1
  kind: SecretShare
  metadata:
    creationTimestamp: '2026-12-25T11:28:37Z'
    finalizers: [examples.snapctl.io/copies]
    generation: 1
    managedFields:
    - apiVersion: examples.snapctl.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:finalizers:
            .: {}
            v:"examples.snapctl.io/copies": {}
      manager: replicator
      operation: Update
      time: '2026-12-25T11:28:37Z'
    - apiVersion: examples.snapctl.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          .: {}
          f:conditions:
            .: {}
            k:{"type":"Ready"}:
              .: {}
              f:lastTransitionTime: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
          f:copies: {}
      manager: replicator
      operation: Update
      subresource: status
      time: '2026-12-25T11:28:37Z'
    - apiVersion: examples.snapctl.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec: {}
      manager: snapctl
      operation: Update
      time: '2026-12-25T11:28:37Z'
    name: login
    namespace: owned-copy
    uid: 7a74a7ea-a97b-430c-b7a9-827072e40bf5
  spec: {}
  status:
    conditions:
    - {lastTransitionTime: '2026-12-25T11:28:37Z', observedGeneration: 1, reason: Copied, status: 'True', type: Ready}
    copies: 1
saved: '2026-12-25T11:28:37.469977+00:00'
