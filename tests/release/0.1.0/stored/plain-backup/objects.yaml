objects:
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: '2026-12-25T11:28:37Z'
    labels: {kubernetes.io/metadata.name: plain-backup}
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
    name: plain-backup
    uid: 00910b7b-28b9-4caf-8515-7237a4e13484
  spec:
    finalizers: [kubernetes]
  status: {phase: Active}
- apiVersion: v1
  data: {colour: "gr\xFCn"}
  kind: ConfigMap
  metadata:
    creationTimestamp: '2026-12-25T11:28:37Z'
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
      time: '2026-12-25T11:28:37Z'
    name: settings
    namespace: plain-backup
    uid: 66213547-0088-4255-a4d2-611392602a09
- apiVersion: v1
  data: {binary: AP8A}
  kind: Secret
  metadata:
    creationTimestamp: '2026-12-25T11:28:37Z'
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
      time: '2026-12-25T11:28:37Z'
    name: login
    namespace: plain-backup
    uid: 7b5e8e74-aa2e-4b5e-91e8-ce874aead155
  type: Opaque
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata:
    annotations: {local.snapctl.io/node: plain-backup, pv.kubernetes.io/bind-completed: 'yes', pv.kubernetes.io/bound-by-controller: 'yes',
      volume.beta.kubernetes.io/storage-provisioner: local.snapctl.io, volume.kubernetes.io/storage-provisioner: local.snapctl.io}
    creationTimestamp: '2026-12-25T11:28:37Z'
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
      time: '2026-12-25T11:28:37Z'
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
      time: '2026-12-25T11:28:37Z'
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            f:local.snapctl.io/node: {}
      manager: local.snapctl.io-claims
      operation: Update
      time: '2026-12-25T11:28:37Z'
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
      time: '2026-12-25T11:28:37Z'
    name: data
    namespace: plain-backup
    uid: f4fbc6c1-079a-44fc-bfa0-7f143d795ea4
  spec:
    accessModes: [ReadWriteOnce]
    resources:
      requests: {storage: 1Gi}
    storageClassName: plain-backup
    volumeMode: Filesystem
    volumeName: pvc-f4fbc6c1-079a-44fc-bfa0-7f143d795ea4
  status:
    accessModes: [ReadWriteOnce]
    capacity: {storage: 1Gi}
    phase: Bound
- apiVersion: v1
  kind: PersistentVolume
  metadata:
    annotations: {local.snapctl.io/node: plain-backup, pv.kubernetes.io/provisioned-by: local.snapctl.io}
    creationTimestamp: '2026-12-25T11:28:37Z'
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
      time: '2026-12-25T11:28:37Z'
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
      time: '2026-12-25T11:28:37Z'
    name: pvc-f4fbc6c1-079a-44fc-bfa0-7f143d795ea4
    uid: 0c49622f-a8c1-4424-bf16-41492bf0c1f9
  spec:
    accessModes: [ReadWriteOnce]
    capacity: {storage: 1Gi}
    claimRef: {apiVersion: v1, kind: PersistentVolumeClaim, name: data, namespace: plain-backup, uid: f4fbc6c1-079a-44fc-bfa0-7f143d795ea4}
    local: {path: /var/lib/snapctl/snapctl/volumes/pvc-f4fbc6c1-079a-44fc-bfa0-7f143d795ea4}
    nodeAffinity:
      required:
        nodeSelectorTerms:
        - matchExpressions:
          - key: kubernetes.io/hostname
            operator: In
            values: [plain-backup]
    persistentVolumeReclaimPolicy: Delete
    storageClassName: plain-backup
    volumeMode: Filesystem
  status: {lastPhaseTransitionTime: '2026-12-25T11:28:37Z', phase: Bound}
- apiVersion: storage.k8s.io/v1
  kind: StorageClass
  metadata:
    creationTimestamp: '2026-12-25T11:28:37Z'
    managedFields:
    - apiVersion: storage.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:provisioner: {}
        f:reclaimPolicy: {}
        f:volumeBindingMode: {}
      manager: snapctl
      operation: Update
      time: '2026-12-25T11:28:37Z'
    name: plain-backup
    uid: 65f178fc-8339-4f11-ad05-d16bb36eeb0b
  provisioner: local.snapctl.io
  reclaimPolicy: Delete
  volumeBindingMode: Immediate
- apiVersion: snapshot.storage.k8s.io/v1
  kind: VolumeSnapshot
  metadata:
    creationTimestamp: '2026-12-25T11:28:37Z'
    finalizers: [snapshot.storage.kubernetes.io/volumesnapshot-as-source-protection, snapshot.storage.kubernetes.io/volumesnapshot-bound-protection]
    generation: 1
    labels: {snapctl.io/backup-uid: b10cd84f-d76d-4226-b1a1-139a68a4c9c4}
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
      time: '2026-12-25T11:28:37Z'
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
      time: '2026-12-25T11:28:37Z'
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
      time: '2026-12-25T11:28:38Z'
    name: backup-139a68a4c9c4-7f143d795ea4
    namespace: plain-backup
    uid: ce99eb3f-0be3-42bc-81ab-7f0c399e1e6f
  spec:
    source: {persistentVolumeClaimName: data}
    volumeSnapshotClassName: plain-backup
  status: {boundVolumeSnapshotContentName: snapcontent-ce99eb3f-0be3-42bc-81ab-7f0c399e1e6f, creationTime: '2026-12-25T11:28:38Z',
    readyToUse: true, restoreSize: '267'}
- apiVersion: snapshot.storage.k8s.io/v1
  kind: VolumeSnapshotContent
  metadata:
    annotations: {snapctl.io/backup: '{"version":1,"namespace":"plain-backup","name":"backup","uid":"b10cd84f-d76d-4226-b1a1-139a68a4c9c4"}',
      snapctl.io/source-claim: data}
    creationTimestamp: '2026-12-25T11:28:37Z'
    finalizers: [snapshot.storage.kubernetes.io/volumesnapshotcontent-bound-protection]
    generation: 2
    labels: {snapctl.io/backup-uid: b10cd84f-d76d-4226-b1a1-139a68a4c9c4, snapshot.storage.kubernetes.io/managed-by: plain-backup}
    managedFields:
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
      time: '2026-12-25T11:28:37Z'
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
      time: '2026-12-25T11:28:38Z'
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
      time: '2026-12-25T11:28:38Z'
    name: snapcontent-ce99eb3f-0be3-42bc-81ab-7f0c399e1e6f
    uid: 0f01f330-bcf3-4607-8f11-d53380e3c20e
  spec:
    deletionPolicy: Retain
    driver: local.snapctl.io
    source: {volumeHandle: /var/lib/snapctl/snapctl/volumes/pvc-f4fbc6c1-079a-44fc-bfa0-7f143d795ea4}
    sourceVolumeMode: Filesystem
    volumeSnapshotClassName: plain-backup
    volumeSnapshotRef: {apiVersion: snapshot.storage.k8s.io/v1, kind: VolumeSnapshot, name: backup-139a68a4c9c4-7f143d795ea4,
      namespace: plain-backup, resourceVersion: '426', uid: ce99eb3f-0be3-42bc-81ab-7f0c399e1e6f}
  status: {creationTime: 1798198118026064989, readyToUse: true, restoreSize: 267, snapshotHandle: plain-backup/snapshot-ce99eb3f-0be3-42bc-81ab-7f0c399e1e6f}
- apiVersion: snapshot.storage.k8s.io/v1
  deletionPolicy: Delete
  driver: local.snapctl.io
  kind: VolumeSnapshotClass
  metadata:
    annotations: {snapctl.io/synced: '{"version":1,"name":"plain-backup","driver":"local.snapctl.io","deletionPolicy":"Delete","parameters":{},"inherited":null}'}
    creationTimestamp: '2026-12-25T11:28:37Z'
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
      time: '2026-12-25T11:28:37Z'
    name: plain-backup
    uid: 9182fcaf-ff77-4e11-af1f-20d54210244f
- apiVersion: stork.libopenstorage.org/v1alpha1
  kind: NamespacedSchedulePolicy
  metadata:
    creationTimestamp: '2026-12-25T11:28:37Z'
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
      time: '2026-12-25T11:28:37Z'
    name: hourly
    namespace: plain-backup
    uid: f174a4ed-79a7-4e1b-bdbf-3d66a90f86cb
  policy:
    interval: {intervalMinutes: 60, retain: 1}
- apiVersion: stork.libopenstorage.org/v1alpha1
  kind: BackupLocation
  location: {path: store, type: filesystem}
  metadata:
    annotations: {snapctl.io/trusted-bucket: 'true'}
    creationTimestamp: '2026-12-25T11:28:37Z'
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
      time: '2026-12-25T11:28:37Z'
    name: store
    namespace: plain-backup
    uid: 2dceecd1-bdd0-4e2e-b04e-455a221d0865
- apiVersion: stork.libopenstorage.org/v1alpha1
  kind: ApplicationBackup
  metadata:
    creationTimestamp: '2026-12-25T11:28:37Z'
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
      time: '2026-12-25T11:28:37Z'
    - apiVersion: stork.libopenstorage.org/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          .: {}
          f:backupLocation: {}
          f:namespaces: {}
      manager: snapctl
      operation: Update
      time: '2026-12-25T11:28:37Z'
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
      time: '2026-12-25T11:28:38Z'
    name: backup
    namespace: plain-backup
    uid: b10cd84f-d76d-4226-b1a1-139a68a4c9c4
  spec:
    backupLocation: store
    namespaces: [plain-backup]
  status:
    backupPath: plain-backup/backup/b10cd84f-d76d-4226-b1a1-139a68a4c9c4
    failedVolCount: 0
    finishTimestamp: '2026-12-25T11:28:38Z'
    largeResourceEnabled: false
    lastUpdateTimestamp: '2026-12-25T11:28:38Z'
    reason: backed up 5 objects and 1 volumes
    resourceCount: 5
    resources:
    - {group: core, kind: PersistentVolumeClaim, name: data, namespace: plain-backup, version: v1}
    - {group: core, kind: Secret, name: login, namespace: plain-backup, version: v1}
    - {group: core, kind: ConfigMap, name: settings, namespace: plain-backup, version: v1}
    - {group: stork.libopenstorage.org, kind: NamespacedSchedulePolicy, name: hourly, namespace: plain-backup, version: v1alpha1}
    - {group: core, kind: PersistentVolume, name: pvc-f4fbc6c1-079a-44fc-bfa0-7f143d795ea4, version: v1}
    stage: Final
    status: Successful
    totalSize: 267
    triggerTimestamp: '2026-12-25T11:28:37Z'
    volumes:
    - Options: {csi-driver-name: local.snapctl.io, volumesnapshotcontent-name: snapcontent-ce99eb3f-0be3-42bc-81ab-7f0c399e1e6f}
      backupID: backup-139a68a4c9c4-7f143d795ea4
      driverName: csi
      namespace: plain-backup
      persistentVolumeClaim: data
      persistentVolumeClaimUID: f4fbc6c1-079a-44fc-bfa0-7f143d795ea4
      status: Successful
      storageClass: plain-backup
      totalSize: 267
      volume: pvc-f4fbc6c1-079a-44fc-bfa0-7f143d795ea4
      volumeSnapshot: backup-139a68a4c9c4-7f143d795ea4
saved: '2026-12-25T11:28:38.468456+00:00'
