objects:
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: '2026-12-25T11:28:43Z'
    labels: {kubernetes.io/metadata.name: finished-restore}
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
      time: '2026-12-25T11:28:43Z'
    name: finished-restore
    uid: fe28d3ae-fe8c-48bd-9bd3-db14b9a7d2c4
  spec:
    finalizers: [kubernetes]
  status: {phase: Active}
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: '2026-12-25T11:28:44Z'
    labels: {kubernetes.io/metadata.name: finished-restore-other}
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            .: {}
            f:kubernetes.io/metadata.name: {}
      manager: restore
      operation: Update
      time: '2026-12-25T11:28:44Z'
    name: finished-restore-other
    uid: 098bbd39-8e5b-451f-b867-3f1c03502246
  spec:
    finalizers: [kubernetes]
  status: {phase: Active}
- apiVersion: v1
  data: {colour: "gr\xFCn"}
  kind: ConfigMap
  metadata:
    creationTimestamp: '2026-12-25T11:28:43Z'
    labels: {app: shop}
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          .: {}
          f:colour: {}
        f:metadata:
          f:labels:
            .: {}
            f:app: {}
      manager: snapctl
      operation: Update
      time: '2026-12-25T11:28:43Z'
    name: settings
    namespace: finished-restore
    uid: ae1409bc-cd1b-4ee6-ae41-6ebde14f5997
- apiVersion: v1
  data: {binary: AP8A}
  kind: Secret
  metadata:
    annotations: {snapctl.io/restored-by: 1edea6e2-4350-475b-93ea-2422b5a2b8c9}
    creationTimestamp: '2026-12-25T11:28:44Z'
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          .: {}
          f:binary: {}
        f:metadata:
          f:annotations:
            .: {}
            f:snapctl.io/restored-by: {}
        f:type: {}
      manager: restore
      operation: Update
      time: '2026-12-25T11:28:44Z'
    name: login
    namespace: finished-restore-other
    uid: 54dc1faa-475c-4b6c-b90c-b48de7987f5e
  type: Opaque
- apiVersion: v1
  data: {binary: AP8A}
  kind: Secret
  metadata:
    creationTimestamp: '2026-12-25T11:28:43Z'
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          .: {}
          f:binary: {}
        f:type: {}
      manager: snapctl
      operation: Update
      time: '2026-12-25T11:28:43Z'
    name: login
    namespace: finished-restore
    uid: 239fc755-12b4-4ad8-a998-adec4ab977cf
  type: Opaque
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata:
    annotations: {local.snapctl.io/node: finished-restore, pv.kubernetes.io/bind-completed: 'yes', pv.kubernetes.io/bound-by-controller: 'yes',
      snapctl.io/restored-by: 1edea6e2-4350-475b-93ea-2422b5a2b8c9, volume.beta.kubernetes.io/storage-provisioner: local.snapctl.io,
      volume.kubernetes.io/storage-provisioner: local.snapctl.io}
    creationTimestamp: '2026-12-25T11:28:44Z'
    finalizers: [kubernetes.io/pvc-protection]
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            f:pv.kubernetes.io/bind-completed: {}
            f:pv.kubernetes.io/bound-by-controller: {}
            f:volume.beta.kubernetes.io/storage-provisioner: {}
            f:volume.kubernetes.io/storage-provisioner: {}
        f:spec:
          f:volumeName: {}
      manager: kube-controller-manager
      operation: Update
      time: '2026-12-25T11:28:44Z'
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
      time: '2026-12-25T11:28:44Z'
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            .: {}
            f:local.snapctl.io/node: {}
            f:snapctl.io/restored-by: {}
        f:spec:
          f:accessModes: {}
          f:dataSource: {}
          f:resources:
            f:requests:
              .: {}
              f:storage: {}
          f:storageClassName: {}
          f:volumeMode: {}
      manager: restore
      operation: Update
      time: '2026-12-25T11:28:44Z'
    name: data
    namespace: finished-restore-other
    uid: f2292283-5ee4-472e-80dc-3a2aa8997164
  spec:
    accessModes: [ReadWriteOnce]
    dataSource: {apiGroup: snapshot.storage.k8s.io, kind: VolumeSnapshot, name: restore-vs-2422b5a2b8c9-9fa921e8e361}
    dataSourceRef: {apiGroup: snapshot.storage.k8s.io, kind: VolumeSnapshot, name: restore-vs-2422b5a2b8c9-9fa921e8e361}
    resources:
      requests: {storage: 1Gi}
    storageClassName: finished-restore
    volumeMode: Filesystem
    volumeName: pvc-f2292283-5ee4-472e-80dc-3a2aa8997164
  status:
    accessModes: [ReadWriteOnce]
    capacity: {storage: 1Gi}
    phase: Bound
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata:
    annotations: {local.snapctl.io/node: finished-restore, pv.kubernetes.io/bind-completed: 'yes', pv.kubernetes.io/bound-by-controller: 'yes',
      volume.beta.kubernetes.io/storage-provisioner: local.snapctl.io, volume.kubernetes.io/storage-provisioner: local.snapctl.io}
    creationTimestamp: '2026-12-25T11:28:43Z'
    finalizers: [kubernetes.io/pvc-protection]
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
      time: '2026-12-25T11:28:43Z'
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
      time: '2026-12-25T11:28:43Z'
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            f:local.snapctl.io/node: {}
      manager: local.snapctl.io-claims
      operation: Update
      time: '2026-12-25T11:28:43Z'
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
      time: '2026-12-25T11:28:43Z'
    name: data
    namespace: finished-restore
    uid: a4a85dea-ab81-4248-a1c8-7236de592be1
  spec:
    accessModes: [ReadWriteOnce]
    resources:
      requests: {storage: 1Gi}
    storageClassName: finished-restore
    volumeMode: Filesystem
    volumeName: pvc-a4a85dea-ab81-4248-a1c8-7236de592be1
  status:
    accessModes: [ReadWriteOnce]
    capacity: {storage: 1Gi}
    phase: Bound
- apiVersion: v1
  kind: PersistentVolume
  metadata:
    annotations: {local.snapctl.io/node: finished-restore, pv.kubernetes.io/provisioned-by: local.snapctl.io}
    creationTimestamp: '2026-12-25T11:28:43Z'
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
      time: '2026-12-25T11:28:43Z'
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
      time: '2026-12-25T11:28:43Z'
    name: pvc-a4a85dea-ab81-4248-a1c8-7236de592be1
    uid: d773d0ae-4c72-4936-91f4-a9a0dbc7412d
  spec:
    accessModes: [ReadWriteOnce]
    capacity: {storage: 1Gi}
    claimRef: {apiVersion: v1, kind: PersistentVolumeClaim, name: data, namespace: finished-restore, uid: a4a85dea-ab81-4248-a1c8-7236de592be1}
    local: {path: /var/lib/snapctl/snapctl/volumes/pvc-a4a85dea-ab81-4248-a1c8-7236de592be1}
    nodeAffinity:
      required:
        nodeSelectorTerms:
        - matchExpressions:
          - key: kubernetes.io/hostname
            operator: In
            values: [finished-restore]
    persistentVolumeReclaimPolicy: Delete
    storageClassName: finished-restore
    volumeMode: Filesystem
  status: {lastPhaseTransitionTime: '2026-12-25T11:28:43Z', phase: Bound}
- apiVersion: v1
  kind: PersistentVolume
  metadata:
    annotations: {local.snapctl.io/node: finished-restore, pv.kubernetes.io/provisioned-by: local.snapctl.io}
    creationTimestamp: '2026-12-25T11:28:44Z'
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
      time: '2026-12-25T11:28:44Z'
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
      time: '2026-12-25T11:28:44Z'
    name: pvc-f2292283-5ee4-472e-80dc-3a2aa8997164
    uid: 3619152d-b870-4958-8f80-0ecbde5c28af
  spec:
    accessModes: [ReadWriteOnce]
    capacity: {storage: 1Gi}
    claimRef: {apiVersion: v1, kind: PersistentVolumeClaim, name: data, namespace: finished-restore-other, uid: f2292283-5ee4-472e-80dc-3a2aa8997164}
    local: {path: /var/lib/snapctl/snapctl/volumes/pvc-f2292283-5ee4-472e-80dc-3a2aa8997164}
    nodeAffinity:
      required:
        nodeSelectorTerms:
        - matchExpressions:
          - key: kubernetes.io/hostname
            operator: In
            values: [finished-restore]
    persistentVolumeReclaimPolicy: Delete
    storageClassName: finished-restore
    volumeMode: Filesystem
  status: {lastPhaseTransitionTime: '2026-12-25T11:28:44Z', phase: Bound}
- apiVersion: storage.k8s.io/v1
  kind: StorageClass
  metadata:
    creationTimestamp: '2026-12-25T11:28:43Z'
    managedFields:
    - apiVersion: storage.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:provisioner: {}
        f:reclaimPolicy: {}
        f:volumeBindingMode: {}
      manager: snapctl
      operation: Update
      time: '2026-12-25T11:28:43Z'
    name: finished-restore
    uid: 7cc32db6-b38f-425c-977e-01434a0ddee4
  provisioner: local.snapctl.io
  reclaimPolicy: Delete
  volumeBindingMode: Immediate
- apiVersion: snapshot.storage.k8s.io/v1
  kind: VolumeSnapshot
  metadata:
    creationTimestamp: '2026-12-25T11:28:44Z'
    finalizers: [snapshot.storage.kubernetes.io/volumesnapshot-as-source-protection, snapshot.storage.kubernetes.io/volumesnapshot-bound-protection]
    generation: 1
    labels: {snapctl.io/backup-uid: db4d4d4f-5c68-455e-b645-61bbe79a4b12}
    managedFields:
    - apiVersion: snapshot.storage.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            .: {}
            f:snapctl.io/backup-uid: {}
        f:spec:
          .: {}
          f:source:
            .: {}
            f:persistentVolumeClaimName: {}
          f:volumeSnapshotClassName: {}
      manager: backup
      operation: Update
      time: '2026-12-25T11:28:44Z'
    - apiVersion: snapshot.storage.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:finalizers:
            .: {}
            v:"snapshot.storage.kubernetes.io/volumesnapshot-as-source-protection": {}
            v:"snapshot.storage.kubernetes.io/volumesnapshot-bound-protection": {}
      manager: snapshot
      operation: Update
      time: '2026-12-25T11:28:44Z'
    - apiVersion: snapshot.storage.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          .: {}
          f:boundVolumeSnapshotContentName: {}
          f:creationTime: {}
          f:readyToUse: {}
          f:restoreSize: {}
      manager: snapshot
      operation: Update
      subresource: status
      time: '2026-12-25T11:28:44Z'
    name: backup-61bbe79a4b12-7236de592be1
    namespace: finished-restore
    uid: 63437493-a33f-4f49-8b5b-9fa921e8e361
  spec:
    source: {persistentVolumeClaimName: data}
    volumeSnapshotClassName: finished-restore
  status: {boundVolumeSnapshotContentName: snapcontent-63437493-a33f-4f49-8b5b-9fa921e8e361, creationTime: '2026-12-25T11:28:44Z',
    readyToUse: true, restoreSize: '267'}
- apiVersion: snapshot.storage.k8s.io/v1
  kind: VolumeSnapshotContent
  metadata:
    annotations: {snapctl.io/backup: '{"version":1,"namespace":"finished-restore","name":"backup","uid":"db4d4d4f-5c68-455e-b645-61bbe79a4b12"}',
      snapctl.io/source-claim: data}
    creationTimestamp: '2026-12-25T11:28:44Z'
    finalizers: [snapshot.storage.kubernetes.io/volumesnapshotcontent-bound-protection]
    generation: 2
    labels: {snapctl.io/backup-uid: db4d4d4f-5c68-455e-b645-61bbe79a4b12, snapshot.storage.kubernetes.io/managed-by: finished-restore}
    managedFields:
    - apiVersion: snapshot.storage.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            f:snapctl.io/backup: {}
          f:labels:
            f:snapctl.io/backup-uid: {}
        f:spec:
          f:deletionPolicy: {}
      manager: backup
      operation: Update
      time: '2026-12-25T11:28:44Z'
    - apiVersion: snapshot.storage.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          .: {}
          f:creationTime: {}
          f:readyToUse: {}
          f:restoreSize: {}
          f:snapshotHandle: {}
      manager: local.snapctl.io-snapshots
      operation: Update
      subresource: status
      time: '2026-12-25T11:28:44Z'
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
          f:driver: {}
          f:source:
            .: {}
            f:volumeHandle: {}
          f:sourceVolumeMode: {}
          f:volumeSnapshotClassName: {}
          f:volumeSnapshotRef: {}
      manager: snapshot
      operation: Update
      time: '2026-12-25T11:28:44Z'
    name: snapcontent-63437493-a33f-4f49-8b5b-9fa921e8e361
    uid: 3112599c-3237-4cbb-8175-667f18872265
  spec:
    deletionPolicy: Retain
    driver: local.snapctl.io
    source: {volumeHandle: /var/lib/snapctl/snapctl/volumes/pvc-a4a85dea-ab81-4248-a1c8-7236de592be1}
    sourceVolumeMode: Filesystem
    volumeSnapshotClassName: finished-restore
    volumeSnapshotRef: {apiVersion: snapshot.storage.k8s.io/v1, kind: VolumeSnapshot, name: backup-61bbe79a4b12-7236de592be1,
      namespace: finished-restore, resourceVersion: '664', uid: 63437493-a33f-4f49-8b5b-9fa921e8e361}
  status: {creationTime: 1798198124080132035, readyToUse: true, restoreSize: 267, snapshotHandle: finished-restore/snapshot-63437493-a33f-4f49-8b5b-9fa921e8e361}
- apiVersion: snapshot.storage.k8s.io/v1
  deletionPolicy: Delete
  driver: local.snapctl.io
  kind: VolumeSnapshotClass
  metadata:
    annotations: {snapctl.io/synced: '{"version":1,"name":"finished-restore","driver":"local.snapctl.io","deletionPolicy":"Delete","parameters":{},"inherited":null}'}
    creationTimestamp: '2026-12-25T11:28:43Z'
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
      time: '2026-12-25T11:28:43Z'
    name: finished-restore
    uid: eaeea3c9-77f6-4872-b40c-345b2d991887
- apiVersion: stork.libopenstorage.org/v1alpha1
  kind: NamespacedSchedulePolicy
  metadata:
    annotations: {snapctl.io/restored-by: 1edea6e2-4350-475b-93ea-2422b5a2b8c9}
    creationTimestamp: '2026-12-25T11:28:44Z'
    generation: 1
    managedFields:
    - apiVersion: stork.libopenstorage.org/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            .: {}
            f:snapctl.io/restored-by: {}
        f:policy:
          .: {}
          f:interval:
            .: {}
            f:intervalMinutes: {}
            f:retain: {}
      manager: restore
      operation: Update
      time: '2026-12-25T11:28:44Z'
    name: hourly
    namespace: finished-restore-other
    uid: 157d7203-26df-4a59-9bb8-c903b645f9f5
  policy:
    interval: {intervalMinutes: 60, retain: 1}
- apiVersion: stork.libopenstorage.org/v1alpha1
  kind: NamespacedSchedulePolicy
  metadata:
    creationTimestamp: '2026-12-25T11:28:43Z'
    generation: 1
    managedFields:
    - apiVersion: stork.libopenstorage.org/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:policy:
          .: {}
          f:interval:
            .: {}
            f:intervalMinutes: {}
            f:retain: {}
      manager: snapctl
      operation: Update
      time: '2026-12-25T11:28:43Z'
    name: hourly
    namespace: finished-restore
    uid: a299a435-c779-498d-bd0d-bbf4e0e1129b
  policy:
    interval: {intervalMinutes: 60, retain: 1}
- apiVersion: stork.libopenstorage.org/v1alpha1
  kind: BackupLocation
  location: {path: store, type: filesystem}
  metadata:
    annotations: {snapctl.io/trusted-bucket: 'true'}
    creationTimestamp: '2026-12-25T11:28:43Z'
    generation: 1
    managedFields:
    - apiVersion: stork.libopenstorage.org/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:location:
          .: {}
          f:path: {}
          f:type: {}
        f:metadata:
          f:annotations:
            .: {}
            f:snapctl.io/trusted-bucket: {}
      manager: snapctl
      operation: Update
      time: '2026-12-25T11:28:43Z'
    name: store
    namespace: finished-restore
    uid: 0db1a8fc-3cb5-4163-84e4-855f3180a2c3
- apiVersion: stork.libopenstorage.org/v1alpha1
  kind: ApplicationBackup
  metadata:
    creationTimestamp: '2026-12-25T11:28:43Z'
    finalizers: [stork.libopenstorage.org/finalizer-cleanup]
    generation: 1
    managedFields:
    - apiVersion: stork.libopenstorage.org/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:finalizers:
            .: {}
            v:"stork.libopenstorage.org/finalizer-cleanup": {}
      manager: backup
      operation: Update
      time: '2026-12-25T11:28:43Z'
    - apiVersion: stork.libopenstorage.org/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          .: {}
          f:backupLocation: {}
          f:namespaces: {}
      manager: snapctl
      operation: Update
      time: '2026-12-25T11:28:43Z'
    - apiVersion: stork.libopenstorage.org/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          .: {}
          f:backupPath: {}
          f:failedVolCount: {}
          f:finishTimestamp: {}
          f:largeResourceEnabled: {}
          f:lastUpdateTimestamp: {}
          f:reason: {}
          f:resourceCount: {}
          f:resources: {}
          f:stage: {}
          f:status: {}
          f:totalSize: {}
          f:triggerTimestamp: {}
          f:volumes: {}
      manager: backup
      operation: Update
      subresource: status
      time: '2026-12-25T11:28:44Z'
    name: backup
    namespace: finished-restore
    uid: db4d4d4f-5c68-455e-b645-61bbe79a4b12
  spec:
    backupLocation: store
    namespaces: [finished-restore]
  status:
    backupPath: finished-restore/backup/db4d4d4f-5c68-455e-b645-61bbe79a4b12
    failedVolCount: 0
    finishTimestamp: '2026-12-25T11:28:44Z'
    largeResourceEnabled: false
    lastUpdateTimestamp: '2026-12-25T11:28:44Z'
    reason: backed up 5 objects and 1 volumes
    resourceCount: 5
    resources:
    - {group: core, kind: PersistentVolumeClaim, name: data, namespace: finished-restore, version: v1}
    - {group: core, kind: Secret, name: login, namespace: finished-restore, version: v1}
    - {group: core, kind: ConfigMap, name: settings, namespace: finished-restore, version: v1}
    - {group: stork.libopenstorage.org, kind: NamespacedSchedulePolicy, name: hourly, namespace: finished-restore, version: v1alpha1}
    - {group: core, kind: PersistentVolume, name: pvc-a4a85dea-ab81-4248-a1c8-7236de592be1, version: v1}
    stage: Final
    status: Successful
    totalSize: 267
    triggerTimestamp: '2026-12-25T11:28:43Z'
    volumes:
    - Options: {csi-driver-name: local.snapctl.io, volumesnapshotcontent-name: snapcontent-63437493-a33f-4f49-8b5b-9fa921e8e361}
      backupID: backup-61bbe79a4b12-7236de592be1
      driverName: csi
      namespace: finished-restore
      persistentVolumeClaim: data
      persistentVolumeClaimUID: a4a85dea-ab81-4248-a1c8-7236de592be1
      status: Successful
      storageClass: finished-restore
      totalSize: 267
      volume: pvc-a4a85dea-ab81-4248-a1c8-7236de592be1
      volumeSnapshot: backup-61bbe79a4b12-7236de592be1
- apiVersion: stork.libopenstorage.org/v1alpha1
  kind: ApplicationRestore
  metadata:
    creationTimestamp: '2026-12-25T11:28:44Z'
    finalizers: [stork.libopenstorage.org/finalizer-cleanup]
    generation: 1
    managedFields:
    - apiVersion: stork.libopenstorage.org/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:finalizers:
            .: {}
            v:"stork.libopenstorage.org/finalizer-cleanup": {}
      manager: restore
      operation: Update
      time: '2026-12-25T11:28:44Z'
    - apiVersion: stork.libopenstorage.org/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          .: {}
          f:finishTimestamp: {}
          f:largeResourceEnabled: {}
          f:lastUpdateTimestamp: {}
          f:reason: {}
          f:resourceCount: {}
          f:resources: {}
          f:restoredresourceCount: {}
          f:stage: {}
          f:status: {}
          f:totalSize: {}
          f:volumes: {}
      manager: restore
      operation: Update
      subresource: status
      time: '2026-12-25T11:28:44Z'
    - apiVersion: stork.libopenstorage.org/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          .: {}
          f:backupName: {}
          f:namespaceMapping:
            .: {}
            f:finished-restore: {}
      manager: snapctl
      operation: Update
      time: '2026-12-25T11:28:44Z'
    name: restore
    namespace: finished-restore
    uid: 1edea6e2-4350-475b-93ea-2422b5a2b8c9
  spec:
    backupName: backup
    namespaceMapping: {finished-restore: finished-restore-other}
  status:
    finishTimestamp: '2026-12-25T11:28:44Z'
    largeResourceEnabled: false
    lastUpdateTimestamp: '2026-12-25T11:28:44Z'
    reason: restored 4 objects, retained 0, and 0 failed
    resourceCount: 4
    resources:
    - {kind: PersistentVolumeClaim, name: data, namespace: finished-restore-other, status: Successful, version: v1}
    - {kind: Secret, name: login, namespace: finished-restore-other, status: Successful, version: v1}
    - {kind: ConfigMap, name: settings, namespace: finished-restore-other, status: Successful, version: v1}
    - {group: stork.libopenstorage.org, kind: NamespacedSchedulePolicy, name: hourly, namespace: finished-restore-other, status: Successful,
      version: v1alpha1}
    restoredresourceCount: 4
    stage: Final
    status: Successful
    totalSize: 267
    volumes:
    - {driverName: csi, persistentVolumeClaim: data, persistentVolumeClaimUID: a4a85dea-ab81-4248-a1c8-7236de592be1, restoreVolume: pvc-f2292283-5ee4-472e-80dc-3a2aa8997164,
      sourceNamespace: finished-restore, sourceVolume: pvc-a4a85dea-ab81-4248-a1c8-7236de592be1, status: Successful, totalSize: 267}
saved: '2026-12-25T11:28:45.191842+00:00'
