objects:
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: '2026-12-25T11:28:42Z'
    labels: {kubernetes.io/metadata.name: unfinished-restore}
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
      time: '2026-12-25T11:28:42Z'
    name: unfinished-restore
    uid: a012583f-ccee-483b-9ae8-feb47c5a48e5
  spec:
    finalizers: [kubernetes]
  status: {phase: Active}
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: '2026-12-25T11:28:43Z'
    labels: {kubernetes.io/metadata.name: unfinished-restore-other}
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
      time: '2026-12-25T11:28:43Z'
    name: unfinished-restore-other
    uid: bedf7d97-4d48-4bf5-a12e-080d16c28b67
  spec:
    finalizers: [kubernetes]
  status: {phase: Active}
- apiVersion: v1
  data: {colour: "gr\xFCn"}
  kind: ConfigMap
  metadata:
    creationTimestamp: '2026-12-25T11:28:42Z'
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
      time: '2026-12-25T11:28:42Z'
    name: settings
    namespace: unfinished-restore
    uid: 43f62035-64eb-49c8-82f3-6a9345b80137
- apiVersion: v1
  data: {binary: AP8A}
  kind: Secret
  metadata:
    creationTimestamp: '2026-12-25T11:28:42Z'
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
      time: '2026-12-25T11:28:42Z'
    name: login
    namespace: unfinished-restore
    uid: a2a03b1b-d6eb-48d8-aaf0-ba86514385df
  type: Opaque
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata:
    annotations: {local.snapctl.io/node: unfinished-restore, snapctl.io/restored-by: 8178a4f6-8d18-472f-bebb-97744c6f6980,
      volume.beta.kubernetes.io/storage-provisioner: local.snapctl.io, volume.kubernetes.io/storage-provisioner: local.snapctl.io}
    creationTimestamp: '2026-12-25T11:28:43Z'
    finalizers: [kubernetes.io/pvc-protection]
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            f:volume.beta.kubernetes.io/storage-provisioner: {}
            f:volume.kubernetes.io/storage-provisioner: {}
      manager: kube-controller-manager
      operation: Update
      time: '2026-12-25T11:28:43Z'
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
      time: '2026-12-25T11:28:43Z'
    name: data
    namespace: unfinished-restore-other
    uid: 48399c02-0b86-4fa7-8e83-2421cf182318
  spec:
    accessModes: [ReadWriteOnce]
    dataSource: {apiGroup: snapshot.storage.k8s.io, kind: VolumeSnapshot, name: restore-vs-97744c6f6980-5e20f9734147}
    dataSourceRef: {apiGroup: snapshot.storage.k8s.io, kind: VolumeSnapshot, name: restore-vs-97744c6f6980-5e20f9734147}
    resources:
      requests: {storage: 1Gi}
    storageClassName: unfinished-restore
    volumeMode: Filesystem
  status: {phase: Pending}
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata:
    annotations: {local.snapctl.io/node: unfinished-restore, pv.kubernetes.io/bind-completed: 'yes', pv.kubernetes.io/bound-by-controller: 'yes',
      volume.beta.kubernetes.io/storage-provisioner: local.snapctl.io, volume.kubernetes.io/storage-provisioner: local.snapctl.io}
    creationTimestamp: '2026-12-25T11:28:42Z'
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
      time: '2026-12-25T11:28:42Z'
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
      time: '2026-12-25T11:28:42Z'
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            f:local.snapctl.io/node: {}
      manager: local.snapctl.io-claims
      operation: Update
      time: '2026-12-25T11:28:42Z'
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
      time: '2026-12-25T11:28:42Z'
    name: data
    namespace: unfinished-restore
    uid: 587352c6-e2e1-42a6-8067-cfe163e46a6f
  spec:
    accessModes: [ReadWriteOnce]
    resources:
      requests: {storage: 1Gi}
    storageClassName: unfinished-restore
    volumeMode: Filesystem
    volumeName: pvc-587352c6-e2e1-42a6-8067-cfe163e46a6f
  status:
    accessModes: [ReadWriteOnce]
    capacity: {storage: 1Gi}
    phase: Bound
- apiVersion: v1
  kind: PersistentVolume
  metadata:
    annotations: {local.snapctl.io/node: unfinished-restore, pv.kubernetes.io/provisioned-by: local.snapctl.io}
    creationTimestamp: '2026-12-25T11:28:42Z'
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
      time: '2026-12-25T11:28:42Z'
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
      time: '2026-12-25T11:28:42Z'
    name: pvc-587352c6-e2e1-42a6-8067-cfe163e46a6f
    uid: 516cd011-e5a1-4b9b-9724-9569659516da
  spec:
    accessModes: [ReadWriteOnce]
    capacity: {storage: 1Gi}
    claimRef: {apiVersion: v1, kind: PersistentVolumeClaim, name: data, namespace: unfinished-restore, uid: 587352c6-e2e1-42a6-8067-cfe163e46a6f}
    local: {path: /var/lib/snapctl/snapctl/volumes/pvc-587352c6-e2e1-42a6-8067-cfe163e46a6f}
    nodeAffinity:
      required:
        nodeSelectorTerms:
        - matchExpressions:
          - key: kubernetes.io/hostname
            operator: In
            values: [unfinished-restore]
    persistentVolumeReclaimPolicy: Delete
    storageClassName: unfinished-restore
    volumeMode: Filesystem
  status: {lastPhaseTransitionTime: '2026-12-25T11:28:42Z', phase: Bound}
- apiVersion: storage.k8s.io/v1
  kind: StorageClass
  metadata:
    creationTimestamp: '2026-12-25T11:28:42Z'
    managedFields:
    - apiVersion: storage.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:provisioner: {}
        f:reclaimPolicy: {}
        f:volumeBindingMode: {}
      manager: snapctl
      operation: Update
      time: '2026-12-25T11:28:42Z'
    name: unfinished-restore
    uid: 5df2b8c7-1c92-49d3-9074-66c628643a5f
  provisioner: local.snapctl.io
  reclaimPolicy: Delete
  volumeBindingMode: Immediate
- apiVersion: snapshot.storage.k8s.io/v1
  kind: VolumeSnapshot
  metadata:
    creationTimestamp: '2026-12-25T11:28:43Z'
    finalizers: [snapshot.storage.kubernetes.io/volumesnapshot-as-source-protection]
    generation: 1
    labels: {restoreUID: 8178a4f6-8d18-472f-bebb-97744c6f6980}
    managedFields:
    - apiVersion: snapshot.storage.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            .: {}
            f:restoreUID: {}
        f:spec:
          .: {}
          f:source:
            .: {}
            f:volumeSnapshotContentName: {}
      manager: restore
      operation: Update
      time: '2026-12-25T11:28:43Z'
    - apiVersion: snapshot.storage.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:finalizers:
            .: {}
            v:"snapshot.storage.kubernetes.io/volumesnapshot-as-source-protection": {}
      manager: snapshot
      operation: Update
      time: '2026-12-25T11:28:43Z'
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
      time: '2026-12-25T11:28:43Z'
    name: restore-vs-97744c6f6980-5e20f9734147
    namespace: unfinished-restore-other
    uid: 76dbc74d-1f96-4fa9-b15d-c89602b81843
  spec:
    source: {volumeSnapshotContentName: restore-vsc-97744c6f6980-5e20f9734147}
  status: {boundVolumeSnapshotContentName: restore-vsc-97744c6f6980-5e20f9734147, creationTime: '2026-12-25T11:28:42Z', readyToUse: true,
    restoreSize: '267'}
- apiVersion: snapshot.storage.k8s.io/v1
  kind: VolumeSnapshot
  metadata:
    creationTimestamp: '2026-12-25T11:28:42Z'
    finalizers: [snapshot.storage.kubernetes.io/volumesnapshot-as-source-protection, snapshot.storage.kubernetes.io/volumesnapshot-bound-protection]
    generation: 1
    labels: {snapctl.io/backup-uid: eec2f737-9519-485c-b4dc-4089d2a685e0}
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
      time: '2026-12-25T11:28:42Z'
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
      time: '2026-12-25T11:28:42Z'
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
      time: '2026-12-25T11:28:42Z'
    name: backup-4089d2a685e0-cfe163e46a6f
    namespace: unfinished-restore
    uid: 13c9e46c-1180-4e7e-85d3-5e20f9734147
  spec:
    source: {persistentVolumeClaimName: data}
    volumeSnapshotClassName: unfinished-restore
  status: {boundVolumeSnapshotContentName: snapcontent-13c9e46c-1180-4e7e-85d3-5e20f9734147, creationTime: '2026-12-25T11:28:42Z',
    readyToUse: true, restoreSize: '267'}
- apiVersion: snapshot.storage.k8s.io/v1
  kind: VolumeSnapshotContent
  metadata:
    annotations: {snapctl.io/restore: unfinished-restore/restore}
    creationTimestamp: '2026-12-25T11:28:43Z'
    finalizers: [snapshot.storage.kubernetes.io/volumesnapshotcontent-bound-protection]
    generation: 2
    labels: {restoreUID: 8178a4f6-8d18-472f-bebb-97744c6f6980, snapshot.storage.kubernetes.io/managed-by: unfinished-restore}
    managedFields:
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
      time: '2026-12-25T11:28:43Z'
    - apiVersion: snapshot.storage.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            .: {}
            f:snapctl.io/restore: {}
          f:labels:
            .: {}
            f:restoreUID: {}
            f:snapshot.storage.kubernetes.io/managed-by: {}
        f:spec:
          .: {}
          f:deletionPolicy: {}
          f:driver: {}
          f:source:
            .: {}
            f:snapshotHandle: {}
          f:sourceVolumeMode: {}
      manager: restore
      operation: Update
      time: '2026-12-25T11:28:43Z'
    - apiVersion: snapshot.storage.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:finalizers:
            .: {}
            v:"snapshot.storage.kubernetes.io/volumesnapshotcontent-bound-protection": {}
        f:spec:
          f:volumeSnapshotRef: {}
      manager: snapshot
      operation: Update
      time: '2026-12-25T11:28:43Z'
    name: restore-vsc-97744c6f6980-5e20f9734147
    uid: 2ecb6b1d-8576-4fe9-8f1e-cdcf3450be4d
  spec:
    deletionPolicy: Retain
    driver: local.snapctl.io
    source: {snapshotHandle: unfinished-restore/snapshot-13c9e46c-1180-4e7e-85d3-5e20f9734147}
    sourceVolumeMode: Filesystem
    volumeSnapshotRef: {name: restore-vs-97744c6f6980-5e20f9734147, namespace: unfinished-restore-other, uid: 76dbc74d-1f96-4fa9-b15d-c89602b81843}
  status: {creationTime: 1798198122592213431, readyToUse: true, restoreSize: 267, snapshotHandle: unfinished-restore/snapshot-13c9e46c-1180-4e7e-85d3-5e20f9734147}
- apiVersion: snapshot.storage.k8s.io/v1
  kind: VolumeSnapshotContent
  metadata:
    annotations: {snapctl.io/backup: '{"version":1,"namespace":"unfinished-restore","name":"backup","uid":"eec2f737-9519-485c-b4dc-4089d2a685e0"}',
      snapctl.io/source-claim: data}
    creationTimestamp: '2026-12-25T11:28:42Z'
    finalizers: [snapshot.storage.kubernetes.io/volumesnapshotcontent-bound-protection]
    generation: 2
    labels: {snapctl.io/backup-uid: eec2f737-9519-485c-b4dc-4089d2a685e0, snapshot.storage.kubernetes.io/managed-by: unfinished-restore}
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
      time: '2026-12-25T11:28:42Z'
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
      time: '2026-12-25T11:28:42Z'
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
      time: '2026-12-25T11:28:42Z'
    name: snapcontent-13c9e46c-1180-4e7e-85d3-5e20f9734147
    uid: b6d7e978-5536-410e-84e7-c4162bcceca4
  spec:
    deletionPolicy: Retain
    driver: local.snapctl.io
    source: {volumeHandle: /var/lib/snapctl/snapctl/volumes/pvc-587352c6-e2e1-42a6-8067-cfe163e46a6f}
    sourceVolumeMode: Filesystem
    volumeSnapshotClassName: unfinished-restore
    volumeSnapshotRef: {apiVersion: snapshot.storage.k8s.io/v1, kind: VolumeSnapshot, name: backup-4089d2a685e0-cfe163e46a6f,
      namespace: unfinished-restore, resourceVersion: '604', uid: 13c9e46c-1180-4e7e-85d3-5e20f9734147}
  status: {creationTime: 1798198122592213431, readyToUse: true, restoreSize: 267, snapshotHandle: unfinished-restore/snapshot-13c9e46c-1180-4e7e-85d3-5e20f9734147}
- apiVersion: snapshot.storage.k8s.io/v1
  deletionPolicy: Delete
  driver: local.snapctl.io
  kind: VolumeSnapshotClass
  metadata:
    annotations: {snapctl.io/synced: '{"version":1,"name":"unfinished-restore","driver":"local.snapctl.io","deletionPolicy":"Delete","parameters":{},"inherited":null}'}
    creationTimestamp: '2026-12-25T11:28:42Z'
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
      time: '2026-12-25T11:28:42Z'
    name: unfinished-restore
    uid: 28994d6b-9fbb-43c0-982f-0afac9b15f29
- apiVersion: stork.libopenstorage.org/v1alpha1
  kind: NamespacedSchedulePolicy
  metadata:
    creationTimestamp: '2026-12-25T11:28:42Z'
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
      time: '2026-12-25T11:28:42Z'
    name: hourly
    namespace: unfinished-restore
    uid: 4b2513d3-34e2-45b8-8f93-39cb94236a65
  policy:
    interval: {intervalMinutes: 60, retain: 1}
- apiVersion: stork.libopenstorage.org/v1alpha1
  kind: BackupLocation
  location: {path: store, type: filesystem}
  metadata:
    annotations: {snapctl.io/trusted-bucket: 'true'}
    creationTimestamp: '2026-12-25T11:28:42Z'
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
      time: '2026-12-25T11:28:42Z'
    name: store
    namespace: unfinished-restore
    uid: 6f3fc817-67e5-4d0f-be84-f791b0224612
- apiVersion: stork.libopenstorage.org/v1alpha1
  kind: ApplicationBackup
  metadata:
    creationTimestamp: '2026-12-25T11:28:42Z'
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
      time: '2026-12-25T11:28:42Z'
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
      time: '2026-12-25T11:28:42Z'
    - apiVersion: stork.libopenstorage.org/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          .: {}
          f:backupLocation: {}
          f:namespaces: {}
      manager: snapctl
      operation: Update
      time: '2026-12-25T11:28:42Z'
    name: backup
    namespace: unfinished-restore
    uid: eec2f737-9519-485c-b4dc-4089d2a685e0
  spec:
    backupLocation: store
    namespaces: [unfinished-restore]
  status:
    backupPath: unfinished-restore/backup/eec2f737-9519-485c-b4dc-4089d2a685e0
    failedVolCount: 0
    finishTimestamp: '2026-12-25T11:28:42Z'
    largeResourceEnabled: false
    lastUpdateTimestamp: '2026-12-25T11:28:42Z'
    reason: backed up 5 objects and 1 volumes
    resourceCount: 5
    resources:
    - {group: core, kind: PersistentVolumeClaim, name: data, namespace: unfinished-restore, version: v1}
    - {group: core, kind: Secret, name: login, namespace: unfinished-restore, version: v1}
    - {group: core, kind: ConfigMap, name: settings, namespace: unfinished-restore, version: v1}
    - {group: stork.libopenstorage.org, kind: NamespacedSchedulePolicy, name: hourly, namespace: unfinished-restore, version: v1alpha1}
    - {group: core, kind: PersistentVolume, name: pvc-587352c6-e2e1-42a6-8067-cfe163e46a6f, version: v1}
    stage: Final
    status: Successful
    totalSize: 267
    triggerTimestamp: '2026-12-25T11:28:42Z'
    volumes:
    - Options: {csi-driver-name: local.snapctl.io, volumesnapshotcontent-name: snapcontent-13c9e46c-1180-4e7e-85d3-5e20f9734147}
      backupID: backup-4089d2a685e0-cfe163e46a6f
      driverName: csi
      namespace: unfinished-restore
      persistentVolumeClaim: data
      persistentVolumeClaimUID: 587352c6-e2e1-42a6-8067-cfe163e46a6f
      status: Successful
      storageClass: unfinished-restore
      totalSize: 267
      volume: pvc-587352c6-e2e1-42a6-8067-cfe163e46a6f
      volumeSnapshot: backup-4089d2a685e0-cfe163e46a6f
- apiVersion: stork.libopenstorage.org/v1alpha1
  kind: ApplicationRestore
  metadata:
    creationTimestamp: '2026-12-25T11:28:42Z'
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
      time: '2026-12-25T11:28:42Z'
    - apiVersion: stork.libopenstorage.org/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          .: {}
          f:backupName: {}
          f:namespaceMapping:
            .: {}
            f:unfinished-restore: {}
      manager: snapctl
      operation: Update
      time: '2026-12-25T11:28:42Z'
    - apiVersion: stork.libopenstorage.org/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          .: {}
          f:lastUpdateTimestamp: {}
          f:stage: {}
          f:status: {}
          f:volumes: {}
      manager: restore
      operation: Update
      subresource: status
      time: '2026-12-25T11:28:43Z'
    name: restore
    namespace: unfinished-restore
    uid: 8178a4f6-8d18-472f-bebb-97744c6f6980
  spec:
    backupName: backup
    namespaceMapping: {unfinished-restore: unfinished-restore-other}
  status:
    lastUpdateTimestamp: '2026-12-25T11:28:43Z'
    stage: Volumes
    status: InProgress
    volumes:
    - {driverName: csi, persistentVolumeClaim: data, persistentVolumeClaimUID: 587352c6-e2e1-42a6-8067-cfe163e46a6f, reason: waiting
        for the claim to be bound; see its events, sourceNamespace: unfinished-restore, sourceVolume: pvc-587352c6-e2e1-42a6-8067-cfe163e46a6f,
      status: InProgress, totalSize: 267}
saved: '2026-12-25T11:28:43.312379+00:00'
