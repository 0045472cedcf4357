objects:
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: '2026-12-25T11:28:35Z'
    labels: {kubernetes.io/metadata.name: edited-class}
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
      time: '2026-12-25T11:28:35Z'
    name: edited-class
    uid: 4acab0dd-8235-436c-a6ab-7b9f840e3fe0
  spec:
    finalizers: [kubernetes]
  status: {phase: Active}
- apiVersion: storage.k8s.io/v1
  kind: StorageClass
  metadata:
    annotations: {snapctl.io/snapshot-parameters: '{speed: slow, zone: east}'}
    creationTimestamp: '2026-12-25T11:28:35Z'
    managedFields:
    - apiVersion: storage.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            .: {}
            f:snapctl.io/snapshot-parameters: {}
        f:provisioner: {}
        f:reclaimPolicy: {}
        f:volumeBindingMode: {}
      manager: snapctl
      operation: Update
      time: '2026-12-25T11:28:35Z'
    name: edited-class
    uid: 6546358c-b674-4884-9321-d9964cbfcf72
  provisioner: local.snapctl.io
  reclaimPolicy: Delete
  volumeBindingMode: Immediate
- apiVersion: snapshot.storage.k8s.io/v1
  deletionPolicy: Delete
  driver: local.snapctl.io
  kind: VolumeSnapshotClass
  metadata:
    annotations: {snapctl.io/synced: '{"version":1,"name":"edited-class","driver":"local.snapctl.io","deletionPolicy":"Delete","parameters":{"speed":"slow","zone":"east"},"inherited":null}'}
    creationTimestamp: '2026-12-25T11:28:35Z'
    generation: 2
    managedFields:
    - apiVersion: snapshot.storage.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:deletionPolicy: {}
        f:driver: {}
        f:metadata:
          f:annotations:
            .: {}
            f:snapctl.io/synced: {}
        f:parameters:
          .: {}
          f:speed: {}
      manager: class-sync
      operation: Update
      time: '2026-12-25T11:28:35Z'
    - apiVersion: snapshot.storage.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:parameters:
          f:zone: {}
      manager: snapctl
      operation: Update
      time: '2026-12-25T11:28:35Z'
    name: edited-class
    uid: 0e1f7dca-6e05-4348-a642-6d1447d496d2
  parameters: {speed: slow, zone: mine}
saved: '2026-12-25T11:28:35.334882+00:00'
