objects:
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: '2026-12-25T11:28:38Z'
    labels: {kubernetes.io/metadata.name: encrypted-backup}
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
      time: '2026-12-25T11:28:38Z'
    name: encrypted-backup
    uid: 63b6c231-0d24-4035-b359-04f9ad56125b
  spec:
    finalizers: [kubernetes]
  status: {phase: Active}
- apiVersion: v1
  data: {colour: "gr\xFCn"}
  kind: ConfigMap
  metadata:
    creationTimestamp: '2026-12-25T11:28:38Z'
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
      time: '2026-12-25T11:28:38Z'
    name: settings
    namespace: encrypted-backup
    uid: 9f294ffe-bb64-4e56-b508-a58335fc211c
- apiVersion: v1
  data: {binary: AP8A}
  kind: Secret
  metadata:
    creationTimestamp: '2026-12-25T11:28:38Z'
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
      time: '2026-12-25T11:28:38Z'
    name: login
    namespace: encrypted-backup
    uid: ff72d98c-31e6-480c-b32e-61605e4e593f
  type: Opaque
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata:
    annotations: {local.snapctl.io/node: encrypted-backup, pv.kubernetes.io/bind-completed: 'yes', pv.kubernetes.io/bound-by-controller: 'yes',
      volume.beta.kubernetes.io/storage-provisioner: local.snapctl.io, volume.kubernetes.io/storage-provisioner: local.snapctl.io}
    creationTimestamp: '2026-12-25T11:28:38Z'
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
      time: '2026-12-25T11:28:38Z'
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
      time: '2026-12-25T11:28:38Z'
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            f:local.snapctl.io/node: {}
      manager: local.snapctl.io-claims
      operation: Update
      time: '2026-12-25T11:28:38Z'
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
      time: '2026-12-25T11:28:38Z'
    name: data
    namespace: encrypted-backup
    uid: 79208c4b-7443-41f8-8d85-04bd4ba90c76
  spec:
    accessModes: [ReadWriteOnce]
    resources:
      requests: {storage: 1Gi}
    storageClassName: encrypted-backup
    volumeMode: Filesystem
    volumeName: pvc-79208c4b-7443-41f8-8d85-04bd4ba90c76
  status:
    accessModes: [ReadWriteOnce]
    capacity: {storage: 1Gi}
    phase: Bound
- apiVersion: v1
  kind: PersistentVolume
  metadata:
    annotations: {local.snapctl.io/node: encrypted-backup, pv.kubernetes.io/provisioned-by: local.snapctl.io}
    creationTimestamp: '2026-12-25T11:28:38Z'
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
      time: '2026-12-25T11:28:38Z'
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
      time: '2026-12-25T11:28:38Z'
    name: pvc-79208c4b-7443-41f8-8d85-04bd4ba90c76
    uid: 186af174-1466-40a7-890d-c9c2f7c1c49c
  spec:
    accessModes: [ReadWriteOnce]
    capacity: {storage: 1Gi}
    claimRef: {apiVersion: v1, kind: PersistentVolumeClaim, name: data, namespace: encrypted-backup, uid: 79208c4b-7443-41f8-8d85-04bd4ba90c76}
    local: {path: /var/lib/snapctl/snapctl/volumes/pvc-79208c4b-7443-41f8-8d85-04bd4ba90c76}
    nodeAffinity:
      required:
        nodeSelectorTerms:
        - matchExpressions:
          - key: kubernetes.io/hostname
            operator: In
            values: [encrypted-backup]
    persistentVolumeReclaimPolicy: Delete
    storageClassName: encrypted-backup
    volumeMode: Filesystem
  status: {lastPhaseTransitionTime: '2026-12-25T11:28:38Z', phase: Bound}
- apiVersion: storage.k8s.io/v1
  kind: StorageClass
  metadata:
    creationTimestamp: '2026-12-25T11:28:38Z'
    managedFields:
    - apiVersion: storage.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:provisioner: {}
        f:reclaimPolicy: {}
        f:volumeBindingMode: {}
      manager: snapctl
      operation: Update
      time: '2026-12-25T11:28:38Z'
    name: encrypted-backup
    uid: 9068150c-1318-42c4-82fb-1fdcd9a888e4
  provisioner: local.snapctl.io
  reclaimPolicy: Delete
  volumeBindingMode: Immediate
- apiVersion: snapshot.storage.k8s.io/v1
  kind: VolumeSnapshot
  metadata:
    creationTimestamp: '2026-12-25T11:28:39Z'
    finalizers: [snapshot.storage.kubernetes.io/volumesnapshot-as-source-protection, snapshot.storage.kubernetes.io/volumesnapshot-bound-protection]
    generation: 1
    labels: {snapctl.io/backup-uid: 14f27085-134c-4956-9c7b-56ad82a43447}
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
      time: '2026-12-25T11:28:39Z'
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
      time: '2026-12-25T11:28:39Z'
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
      time: '2026-12-25T11:28:39Z'
    name: backup-56ad82a43447-04bd4ba90c76
    namespace: encrypted-backup
    uid: 04ef4e94-4fca-4f27-a448-d767e0f4dfc6
  spec:
    source: {persistentVolumeClaimName: data}
    volumeSnapshotClassName: encrypted-backup
  status: {boundVolumeSnapshotContentName: snapcontent-04ef4e94-4fca-4f27-a448-d767e0f4dfc6, creationTime: '2026-12-25T11:28:39Z',
    readyToUse: true, restoreSize: '267'}
- apiVersion: snapshot.storage.k8s.io/v1
  kind: VolumeSnapshotContent
  metadata:
    annotations: {snapctl.io/backup: '{"version":1,"namespace":"encrypted-backup","name":"backup","uid":"14f27085-134c-4956-9c7b-56ad82a43447"}',
      snapctl.io/source-claim: data}
    creationTimestamp: '2026-12-25T11:28:39Z'
    finalizers: [snapshot.storage.kubernetes.io/volumesnapshotcontent-bound-protection]
    generation: 2
    labels: {snapctl.io/backup-uid: 14f27085-134c-4956-9c7b-56ad82a43447, snapshot.storage.kubernetes.io/managed-by: encrypted-backup}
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
      time: '2026-12-25T11:28:39Z'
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
      time: '2026-12-25T11:28:39Z'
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
      time: '2026-12-25T11:28:39Z'
    name: snapcontent-04ef4e94-4fca-4f27-a448-d767e0f4dfc6
    uid: 51ab6607-1104-4fba-80b6-33509d106080
  spec:
    deletionPolicy: Retain
    driver: local.snapctl.io
    source: {volumeHandle: /var/lib/snapctl/snapctl/volumes/pvc-79208c4b-7443-41f8-8d85-04bd4ba90c76}
    sourceVolumeMode: Filesystem
    volumeSnapshotClassName: encrypted-backup
    volumeSnapshotRef: {apiVersion: snapshot.storage.k8s.io/v1, kind: VolumeSnapshot, name: backup-56ad82a43447-04bd4ba90c76,
      namespace: encrypted-backup, resourceVersion: '468', uid: 04ef4e94-4fca-4f27-a448-d767e0f4dfc6}
  status: {creationTime: 1798198119188859242, readyToUse: true, restoreSize: 267, snapshotHandle: encrypted-backup/snapshot-04ef4e94-4fca-4f27-a448-d767e0f4dfc6}
- apiVersion: snapshot.storage.k8s.io/v1
  deletionPolicy: Delete
  driver: local.snapctl.io
  kind: VolumeSnapshotClass
  metadata:
    annotations: {snapctl.io/synced: '{"version":1,"name":"encrypted-backup","driver":"local.snapctl.io","deletionPolicy":"Delete","parameters":{},"inherited":null}'}
    creationTimestamp: '2026-12-25T11:28:38Z'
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
      time: '2026-12-25T11:28:38Z'
    name: encrypted-backup
    uid: 17b4efce-5342-47e1-98b3-50aa08019322
- apiVersion: stork.libopenstorage.org/v1alpha1
  kind: NamespacedSchedulePolicy
  metadata:
    creationTimestamp: '2026-12-25T11:28:38Z'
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
      time: '2026-12-25T11:28:38Z'
    name: hourly
    namespace: encrypted-backup
    uid: 2892bee7-0280-40b7-b514-70819b1339ef
  policy:
    interval: {intervalMinutes: 60, retain: 1}
- apiVersion: stork.libopenstorage.org/v1alpha1
  kind: BackupLocation
  location: {encryptionV2Key: open sesame, path: store, type: filesystem}
  metadata:
    annotations: {snapctl.io/trusted-bucket: 'true'}
    creationTimestamp: '2026-12-25T11:28:38Z'
    generation: 1
    managedFields:
    - apiVersion: stork.libopenstorage.org/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:location:
          .: {}
          f:encryptionV2Key: {}
          f:path: {}
          f:type: {}
        f:metadata:
          f:annotations:
            .: {}
            f:snapctl.io/trusted-bucket: {}
      manager: snapctl
      operation: Update
      time: '2026-12-25T11:28:38Z'
    name: store
    namespace: encrypted-backup
    uid: dda4030d-0d05-497d-9cfd-cf7b26938f86
- apiVersion: stork.libopenstorage.org/v1alpha1
  kind: ApplicationBackup
  metadata:
    creationTimestamp: '2026-12-25T11:28:39Z'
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
      time: '2026-12-25T11:28:39Z'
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
      time: '2026-12-25T11:28:39Z'
    - apiVersion: stork.libopenstorage.org/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          .: {}
          f:backupLocation: {}
          f:namespaces: {}
      manager: snapctl
      operation: Update
      time: '2026-12-25T11:28:39Z'
    name: backup
    namespace: encrypted-backup
    uid: 14f27085-134c-4956-9c7b-56ad82a43447
  spec:
    backupLocation: store
    namespaces: [encrypted-backup]
  status:
    backupPath: encrypted-backup/backup/14f27085-134c-4956-9c7b-56ad82a43447
    failedVolCount: 0
    finishTimestamp: '2026-12-25T11:28:39Z'
    largeResourceEnabled: false
    lastUpdateTimestamp: '2026-12-25T11:28:39Z'
    reason: backed up 5 objects and 1 volumes
    resourceCount: 5
    resources:
    - {group: core, kind: PersistentVolumeClaim, name: data, namespace: encrypted-backup, version: v1}
    - {group: core, kind: Secret, name: login, namespace: encrypted-backup, version: v1}
    - {group: core, kind: ConfigMap, name: settings, namespace: encrypted-backup, version: v1}
    - {group: stork.libopenstorage.org, kind: NamespacedSchedulePolicy, name: hourly, namespace: encrypted-backup, version: v1alpha1}
    - {group: core, kind: PersistentVolume, name: pvc-79208c4b-7443-41f8-8d85-04bd4ba90c76, version: v1}
    stage: Final
    status: Successful
    totalSize: 267
    triggerTimestamp: '2026-12-25T11:28:39Z'
    volumes:
    - Options: {csi-driver-name: local.snapctl.io, volumesnapshotcontent-name: snapcontent-04ef4e94-4fca-4f27-a448-d767e0f4dfc6}
      backupID: backup-56ad82a43447-04bd4ba90c76
      driverName: csi
      namespace: encrypted-backup
      persistentVolumeClaim: data
      persistentVolumeClaimUID: 79208c4b-7443-41f8-8d85-04bd4ba90c76
      status: Successful
      storageClass: encrypted-backup
      totalSize: 267
      volume: pvc-79208c4b-7443-41f8-8d85-04bd4ba90c76
      volumeSnapshot: backup-56ad82a43447-04bd4ba90c76
saved: '2026-12-25T11:28:39.556606+00:00'
