objects:
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: '2026-12-25T11:28:39Z'
    labels: {kubernetes.io/metadata.name: backup-schedule}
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
      time: '2026-12-25T11:28:39Z'
    name: backup-schedule
    uid: 8f70219a-864f-4738-aab6-06d46b8bbbe8
  spec:
    finalizers: [kubernetes]
  status: {phase: Active}
- apiVersion: v1
  data: {colour: "gr\xFCn"}
  kind: ConfigMap
  metadata:
    creationTimestamp: '2026-12-25T11:28:39Z'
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
      time: '2026-12-25T11:28:39Z'
    name: settings
    namespace: backup-schedule
    uid: 26cb7645-84a7-4475-843d-18044830d96e
- apiVersion: v1
  data: {binary: AP8A}
  kind: Secret
  metadata:
    creationTimestamp: '2026-12-25T11:28:39Z'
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
      time: '2026-12-25T11:28:39Z'
    name: login
    namespace: backup-schedule
    uid: dafe0f17-6684-40df-ae1d-1c283b5cb70d
  type: Opaque
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata:
    annotations: {local.snapctl.io/node: backup-schedule, pv.kubernetes.io/bind-completed: 'yes', pv.kubernetes.io/bound-by-controller: 'yes',
      volume.beta.kubernetes.io/storage-provisioner: local.snapctl.io, volume.kubernetes.io/storage-provisioner: local.snapctl.io}
    creationTimestamp: '2026-12-25T11:28:39Z'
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
      time: '2026-12-25T11:28:39Z'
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
      time: '2026-12-25T11:28:39Z'
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            f:local.snapctl.io/node: {}
      manager: local.snapctl.io-claims
      operation: Update
      time: '2026-12-25T11:28:39Z'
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
      time: '2026-12-25T11:28:39Z'
    name: data
    namespace: backup-schedule
    uid: 0b5658f3-9c96-47bb-8ad6-ec18e6436f3d
  spec:
    accessModes: [ReadWriteOnce]
    resources:
      requests: {storage: 1Gi}
    storageClassName: backup-schedule
    volumeMode: Filesystem
    volumeName: pvc-0b5658f3-9c96-47bb-8ad6-ec18e6436f3d
  status:
    accessModes: [ReadWriteOnce]
    capacity: {storage: 1Gi}
    phase: Bound
- apiVersion: v1
  kind: PersistentVolume
  metadata:
    annotations: {local.snapctl.io/node: backup-schedule, pv.kubernetes.io/provisioned-by: local.snapctl.io}
    creationTimestamp: '2026-12-25T11:28:39Z'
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
      time: '2026-12-25T11:28:39Z'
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
      time: '2026-12-25T11:28:39Z'
    name: pvc-0b5658f3-9c96-47bb-8ad6-ec18e6436f3d
    uid: 67b5ef5c-8c53-4d39-9718-5ded76fa4a64
  spec:
    accessModes: [ReadWriteOnce]
    capacity: {storage: 1Gi}
    claimRef: {apiVersion: v1, kind: PersistentVolumeClaim, name: data, namespace: backup-schedule, uid: 0b5658f3-9c96-47bb-8ad6-ec18e6436f3d}
    local: {path: /var/lib/snapctl/snapctl/volumes/pvc-0b5658f3-9c96-47bb-8ad6-ec18e6436f3d}
    nodeAffinity:
      required:
        nodeSelectorTerms:
        - matchExpressions:
          - key: kubernetes.io/hostname
            operator: In
            values: [backup-schedule]
    persistentVolumeReclaimPolicy: Delete
    storageClassName: backup-schedule
    volumeMode: Filesystem
  status: {lastPhaseTransitionTime: '2026-12-25T11:28:39Z', phase: Bound}
- apiVersion: storage.k8s.io/v1
  kind: StorageClass
  metadata:
    creationTimestamp: '2026-12-25T11:28:39Z'
    managedFields:
    - apiVersion: storage.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:provisioner: {}
        f:reclaimPolicy: {}
        f:volumeBindingMode: {}
      manager: snapctl
      operation: Update
      time: '2026-12-25T11:28:39Z'
    name: backup-schedule
    uid: f654500f-62eb-4082-9e0b-c45983b3f953
  provisioner: local.snapctl.io
  reclaimPolicy: Delete
  volumeBindingMode: Immediate
- apiVersion: snapshot.storage.k8s.io/v1
  kind: VolumeSnapshot
  metadata:
    creationTimestamp: '2026-12-25T11:28:40Z'
    finalizers: [snapshot.storage.kubernetes.io/volumesnapshot-as-source-protection, snapshot.storage.kubernetes.io/volumesnapshot-bound-protection]
    generation: 1
    labels: {snapctl.io/backup-uid: 208033bd-d6a9-4a85-a1c0-cd1d183f01ee}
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
      time: '2026-12-25T11:28:40Z'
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
      time: '2026-12-25T11:28:40Z'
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
      time: '2026-12-25T11:28:40Z'
    name: backup-cd1d183f01ee-ec18e6436f3d
    namespace: backup-schedule
    uid: d304ee38-b009-4a87-9bae-39a9b21a7f95
  spec:
    source: {persistentVolumeClaimName: data}
    volumeSnapshotClassName: backup-schedule
  status: {boundVolumeSnapshotContentName: snapcontent-d304ee38-b009-4a87-9bae-39a9b21a7f95, creationTime: '2026-12-25T11:28:40Z',
    readyToUse: true, restoreSize: '267'}
- apiVersion: snapshot.storage.k8s.io/v1
  kind: VolumeSnapshotContent
  metadata:
    annotations: {snapctl.io/backup: '{"version":1,"namespace":"backup-schedule","name":"all-interval-0520-2026-12-25-112840","uid":"208033bd-d6a9-4a85-a1c0-cd1d183f01ee"}',
      snapctl.io/source-claim: data}
    creationTimestamp: '2026-12-25T11:28:40Z'
    finalizers: [snapshot.storage.kubernetes.io/volumesnapshotcontent-bound-protection]
    generation: 2
    labels: {snapctl.io/backup-uid: 208033bd-d6a9-4a85-a1c0-cd1d183f01ee, snapshot.storage.kubernetes.io/managed-by: backup-schedule}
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
      time: '2026-12-25T11:28:40Z'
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
      time: '2026-12-25T11:28:40Z'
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
      time: '2026-12-25T11:28:40Z'
    name: snapcontent-d304ee38-b009-4a87-9bae-39a9b21a7f95
    uid: 6288aeb1-b78d-47bd-8e8c-96cf1a8f77be
  spec:
    deletionPolicy: Retain
    driver: local.snapctl.io
    source: {volumeHandle: /var/lib/snapctl/snapctl/volumes/pvc-0b5658f3-9c96-47bb-8ad6-ec18e6436f3d}
    sourceVolumeMode: Filesystem
    volumeSnapshotClassName: backup-schedule
    volumeSnapshotRef: {apiVersion: snapshot.storage.k8s.io/v1, kind: VolumeSnapshot, name: backup-cd1d183f01ee-ec18e6436f3d,
      namespace: backup-schedule, resourceVersion: '511', uid: d304ee38-b009-4a87-9bae-39a9b21a7f95}
  status: {creationTime: 1798198120355733365, readyToUse: true, restoreSize: 267, snapshotHandle: backup-schedule/snapshot-d304ee38-b009-4a87-9bae-39a9b21a7f95}
- apiVersion: snapshot.storage.k8s.io/v1
  deletionPolicy: Delete
  driver: local.snapctl.io
  kind: VolumeSnapshotClass
  metadata:
    annotations: {snapctl.io/synced: '{"version":1,"name":"backup-schedule","driver":"local.snapctl.io","deletionPolicy":"Delete","parameters":{},"inherited":null}'}
    creationTimestamp: '2026-12-25T11:28:39Z'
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
      time: '2026-12-25T11:28:39Z'
    name: backup-schedule
    uid: 6a9b28ca-1b65-4836-ad78-348300e9426a
- apiVersion: stork.libopenstorage.org/v1alpha1
  kind: NamespacedSchedulePolicy
  metadata:
    creationTimestamp: '2026-12-25T11:28:39Z'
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
      time: '2026-12-25T11:28:39Z'
    name: hourly
    namespace: backup-schedule
    uid: e1f31b7e-c199-4bfc-99e2-ab372c745568
  policy:
    interval: {intervalMinutes: 60, retain: 1}
- apiVersion: stork.libopenstorage.org/v1alpha1
  kind: BackupLocation
  location: {path: store, type: filesystem}
  metadata:
    annotations: {snapctl.io/trusted-bucket: 'true'}
    creationTimestamp: '2026-12-25T11:28:39Z'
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
      time: '2026-12-25T11:28:39Z'
    name: store
    namespace: backup-schedule
    uid: fdd29a3a-1279-4980-af4f-8bcbe6d26907
- apiVersion: stork.libopenstorage.org/v1alpha1
  kind: ApplicationBackup
  metadata:
    annotations: {snapctl.io/run: '{"version":1,"type":"Interval","slot":"2026-12-25T11:28:40Z","attempt":1,"started":"2026-12-25T11:28:40Z"}',
      stork.libopenstorage.org/applicationBackupScheduleName: all, stork.libopenstorage.org/applicationBackupSchedulePolicyType: Interval}
    creationTimestamp: '2026-12-25T11:28:40Z'
    finalizers: [stork.libopenstorage.org/finalizer-cleanup]
    generation: 1
    labels: {snapctl.io/schedule-uid: 97a26f21-2413-4a04-a61f-992150f80520}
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
      time: '2026-12-25T11:28:40Z'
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
      time: '2026-12-25T11:28:40Z'
    - apiVersion: stork.libopenstorage.org/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            .: {}
            f:snapctl.io/run: {}
            f:stork.libopenstorage.org/applicationBackupScheduleName: {}
            f:stork.libopenstorage.org/applicationBackupSchedulePolicyType: {}
          f:labels:
            .: {}
            f:snapctl.io/schedule-uid: {}
        f:spec:
          .: {}
          f:backupLocation: {}
          f:namespaces: {}
      manager: backup-schedule
      operation: Update
      time: '2026-12-25T11:28:40Z'
    name: all-interval-0520-2026-12-25-112840
    namespace: backup-schedule
    uid: 208033bd-d6a9-4a85-a1c0-cd1d183f01ee
  spec:
    backupLocation: store
    namespaces: [backup-schedule]
  status:
    backupPath: backup-schedule/all-interval-0520-2026-12-25-112840/208033bd-d6a9-4a85-a1c0-cd1d183f01ee
    failedVolCount: 0
    finishTimestamp: '2026-12-25T11:28:40Z'
    largeResourceEnabled: false
    lastUpdateTimestamp: '2026-12-25T11:28:40Z'
    reason: backed up 5 objects and 1 volumes
    resourceCount: 5
    resources:
    - {group: core, kind: PersistentVolumeClaim, name: data, namespace: backup-schedule, version: v1}
    - {group: core, kind: Secret, name: login, namespace: backup-schedule, version: v1}
    - {group: core, kind: ConfigMap, name: settings, namespace: backup-schedule, version: v1}
    - {group: stork.libopenstorage.org, kind: NamespacedSchedulePolicy, name: hourly, namespace: backup-schedule, version: v1alpha1}
    - {group: core, kind: PersistentVolume, name: pvc-0b5658f3-9c96-47bb-8ad6-ec18e6436f3d, version: v1}
    stage: Final
    status: Successful
    totalSize: 267
    triggerTimestamp: '2026-12-25T11:28:40Z'
    volumes:
    - Options: {csi-driver-name: local.snapctl.io, volumesnapshotcontent-name: snapcontent-d304ee38-b009-4a87-9bae-39a9b21a7f95}
      backupID: backup-cd1d183f01ee-ec18e6436f3d
      driverName: csi
      namespace: backup-schedule
      persistentVolumeClaim: data
      persistentVolumeClaimUID: 0b5658f3-9c96-47bb-8ad6-ec18e6436f3d
      status: Successful
      storageClass: backup-schedule
      totalSize: 267
      volume: pvc-0b5658f3-9c96-47bb-8ad6-ec18e6436f3d
      volumeSnapshot: backup-cd1d183f01ee-ec18e6436f3d
- apiVersion: stork.libopenstorage.org/v1alpha1
  kind: ApplicationBackupSchedule
  metadata:
    creationTimestamp: '2026-12-25T11:28:40Z'
    generation: 1
    managedFields:
    - apiVersion: stork.libopenstorage.org/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          .: {}
          f:conditions:
            .: {}
            k:{"type":"Pruning"}:
              .: {}
              f:lastTransitionTime: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Ready"}:
              .: {}
              f:lastTransitionTime: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Suspended"}:
              .: {}
              f:lastTransitionTime: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
          f:items:
            .: {}
            f:Interval: {}
          f:lastSlots:
            .: {}
            f:Interval:
              .: {}
              f:attempts: {}
              f:slot: {}
              f:succeeded: {}
          f:lastSuccessTime: {}
          f:nextRunTime: {}
          f:overdueTime: {}
      manager: backup-schedule
      operation: Update
      subresource: status
      time: '2026-12-25T11:28:40Z'
    - apiVersion: stork.libopenstorage.org/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          .: {}
          f:schedulePolicyName: {}
          f:template:
            .: {}
            f:spec:
              .: {}
              f:backupLocation: {}
              f:namespaces: {}
      manager: snapctl
      operation: Update
      time: '2026-12-25T11:28:40Z'
    name: all
    namespace: backup-schedule
    uid: 97a26f21-2413-4a04-a61f-992150f80520
  spec:
    schedulePolicyName: hourly
    template:
      spec:
        backupLocation: store
        namespaces: [backup-schedule]
  status:
    conditions:
    - {lastTransitionTime: '2026-12-25T11:28:40Z', observedGeneration: 1, reason: OnSchedule, status: 'True', type: Ready}
    - {lastTransitionTime: '2026-12-25T11:28:40Z', observedGeneration: 1, reason: Active, status: 'False', type: Suspended}
    - {lastTransitionTime: '2026-12-25T11:28:40Z', observedGeneration: 1, reason: ByPolicy, status: 'True', type: Pruning}
    items:
      Interval:
      - {creationTimestamp: '2026-12-25T11:28:40Z', finishTimestamp: '2026-12-25T11:28:40Z', name: all-interval-0520-2026-12-25-112840,
        status: Successful}
    lastSlots:
      Interval: {attempts: 1, slot: '2026-12-25T11:28:40Z', succeeded: true}
    lastSuccessTime: '2026-12-25T11:28:40Z'
    nextRunTime: '2026-12-25T12:28:40Z'
    overdueTime: '2026-12-25T13:28:40Z'
saved: '2026-12-25T11:28:40.748729+00:00'
