objects:
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: '2026-12-25T11:28:34Z'
    labels: {kubernetes.io/metadata.name: orphaned-content}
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
      time: '2026-12-25T11:28:34Z'
    name: orphaned-content
    uid: 7e28a860-cb34-4a52-be11-e573ff1ca090
  spec:
    finalizers: [kubernetes]
  status: {phase: Active}
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata:
    annotations: {local.snapctl.io/node: orphaned-content, pv.kubernetes.io/bind-completed: 'yes', pv.kubernetes.io/bound-by-controller: 'yes',
      volume.beta.kubernetes.io/storage-provisioner: local.snapctl.io, volume.kubernetes.io/storage-provisioner: local.snapctl.io}
    creationTimestamp: '2026-12-25T11:28:34Z'
    finalizers: [kubernetes.io/pvc-protection, snapshot.storage.kubernetes.io/pvc-as-source-protection]
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            .: {}
            f:pv.kubernetes.io/bind-completed: {}
            f:pv.kubernetes.io/bound-by-controller: {}
            f:volume.beta.kubernetes.io/storage-provisioner: {}
            f:volume.kubernetes.io/storage-provisioner: {}
        f:spec:
          f:volumeName: {}
      manager: kube-controller-manager
      operation: Update
      time: '2026-12-25T11:28:34Z'
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          f:accessModes: {}
          f:capacity:
            .: {}
            f:storage: {}
          f:phase: {}
      manager: kube-controller-manager
      operation: Update
      subresource: status
      time: '2026-12-25T11:28:34Z'
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            f:local.snapctl.io/node: {}
      manager: local.snapctl.io-claims
      operation: Update
      time: '2026-12-25T11:28:34Z'
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:accessModes: {}
          f:resources:
            f:requests:
              .: {}
              f:storage: {}
          f:storageClassName: {}
          f:volumeMode: {}
      manager: snapctl
      operation: Update
      time: '2026-12-25T11:28:34Z'
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:finalizers:
            v:"snapshot.storage.kubernetes.io/pvc-as-source-protection": {}
      manager: snapshot
      operation: Update
      time: '2026-12-25T11:28:35Z'
    name: data
    namespace: orphaned-content
    uid: 2ea1e4ef-4256-4e07-ae2b-2f2207e5de13
  spec:
    accessModes: [ReadWriteOnce]
    resources:
      requests: {storage: 1Gi}
    storageClassName: orphaned-content
    volumeMode: Filesystem
    volumeName: pvc-2ea1e4ef-4256-4e07-ae2b-2f2207e5de13
  status:
    accessModes: [ReadWriteOnce]
    capacity: {storage: 1Gi}
    phase: Bound
- apiVersion: v1
  kind: PersistentVolume
  metadata:
    annotations: {local.snapctl.io/node: orphaned-content, pv.kubernetes.io/provisioned-by: local.snapctl.io}
    creationTimestamp: '2026-12-25T11:28:34Z'
    finalizers: [local.snapctl.io/volume, kubernetes.io/pv-protection]
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          f:phase: {}
      manager: kube-controller-manager
      operation: Update
      subresource: status
      time: '2026-12-25T11:28:34Z'
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            .: {}
            f:local.snapctl.io/node: {}
            f:pv.kubernetes.io/provisioned-by: {}
          f:finalizers:
            .: {}
            v:"local.snapctl.io/volume": {}
        f:spec:
          f:accessModes: {}
          f:capacity:
            .: {}
            f:storage: {}
          f:claimRef:
            .: {}
            f:apiVersion: {}
            f:kind: {}
            f:name: {}
            f:namespace: {}
            f:uid: {}
          f:local:
            .: {}
            f:path: {}
          f:nodeAffinity:
            .: {}
            f:required: {}
          f:persistentVolumeReclaimPolicy: {}
          f:storageClassName: {}
          f:volumeMode: {}
      manager: local.snapctl.io-claims
      operation: Update
      time: '2026-12-25T11:28:34Z'
    name: pvc-2ea1e4ef-4256-4e07-ae2b-2f2207e5de13
    uid: badd8a06-8fd2-4372-b2fc-439da590efb9
  spec:
    accessModes: [ReadWriteOnce]
    capacity: {storage: 1Gi}
    claimRef: {apiVersion: v1, kind: PersistentVolumeClaim, name: data, namespace: orphaned-content, uid: 2ea1e4ef-4256-4e07-ae2b-2f2207e5de13}
    local: {path: /var/lib/snapctl/snapctl/volumes/pvc-2ea1e4ef-4256-4e07-ae2b-2f2207e5de13}
    nodeAffinity:
      required:
        nodeSelectorTerms:
        - matchExpressions:
          - key: kubernetes.io/hostname
            operator: In
            values: [orphaned-content]
    persistentVolumeReclaimPolicy: Delete
    storageClassName: orphaned-content
    volumeMode: Filesystem
  status: {lastPhaseTransitionTime: '2026-12-25T11:28:34Z', phase: Bound}
- apiVersion: storage.k8s.io/v1
  kind: StorageClass
  metadata:
    creationTimestamp: '2026-12-25T11:28:34Z'
    managedFields:
    - apiVersion: storage.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:provisioner: {}
        f:reclaimPolicy: {}
        f:volumeBindingMode: {}
      manager: snapctl
      operation: Update
      time: '2026-12-25T11:28:34Z'
    name: orphaned-content
    uid: 1acd6552-943b-443f-98e5-dd01a1cc1513
  provisioner: local.snapctl.io
  reclaimPolicy: Delete
  volumeBindingMode: Immediate
- apiVersion: snapshot.storage.k8s.io/v1
  kind: VolumeSnapshotContent
  metadata:
    annotations: {snapctl.io/source-claim: data, snapshot.storage.kubernetes.io/volumesnapshot-being-created: 'yes'}
    creationTimestamp: '2026-12-25T11:28:35Z'
    finalizers: [snapshot.storage.kubernetes.io/volumesnapshotcontent-bound-protection]
    generation: 1
    labels: {snapshot.storage.kubernetes.io/managed-by: orphaned-content}
    managedFields:
    - apiVersion: snapshot.storage.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            f:snapshot.storage.kubernetes.io/volumesnapshot-being-created: {}
      manager: snapctl
      operation: Update
      time: '2026-12-25T11:28:35Z'
    - apiVersion: snapshot.storage.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            .: {}
            f:snapctl.io/source-claim: {}
          f:finalizers:
            .: {}
            v:"snapshot.storage.kubernetes.io/volumesnapshotcontent-bound-protection": {}
          f:labels:
            .: {}
            f:snapshot.storage.kubernetes.io/managed-by: {}
        f:spec:
          .: {}
          f:deletionPolicy: {}
          f:driver: {}
          f:source:
            .: {}
            f:volumeHandle: {}
          f:sourceVolumeMode: {}
          f:volumeSnapshotClassName: {}
          f:volumeSnapshotRef: {}
      manager: snapshot
      operation: Update
      time: '2026-12-25T11:28:35Z'
    name: snapcontent-1594cf90-55ae-4133-96e4-b4224c62ff06
    uid: a252d09e-9eec-4c71-bf02-8cb4debd8097
  spec:
    deletionPolicy: Delete
    driver: local.snapctl.io
    source: {volumeHandle: /var/lib/snapctl/snapctl/volumes/pvc-2ea1e4ef-4256-4e07-ae2b-2f2207e5de13}
    sourceVolumeMode: Filesystem
    volumeSnapshotClassName: orphaned-content
    volumeSnapshotRef: {apiVersion: snapshot.storage.k8s.io/v1, kind: VolumeSnapshot, name: snap, namespace: orphaned-content,
      resourceVersion: '291', uid: 1594cf90-55ae-4133-96e4-b4224c62ff06}
- apiVersion: snapshot.storage.k8s.io/v1
  deletionPolicy: Delete
  driver: local.snapctl.io
  kind: VolumeSnapshotClass
  metadata:
    annotations: {snapctl.io/synced: '{"version":1,"name":"orphaned-content","driver":"local.snapctl.io","deletionPolicy":"Delete","parameters":{},"inherited":null}'}
    creationTimestamp: '2026-12-25T11:28:34Z'
    generation: 1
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
      manager: class-sync
      operation: Update
      time: '2026-12-25T11:28:34Z'
    name: orphaned-content
    uid: e39baffd-6e81-47a4-9b1d-fdc190052a80
saved: '2026-12-25T11:28:35.170303+00:00'
