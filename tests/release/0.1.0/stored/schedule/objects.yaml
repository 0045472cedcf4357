objects:
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: '2026-12-25T11:28:35Z'
    labels: {kubernetes.io/metadata.name: schedule}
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
    name: schedule
    uid: 5b536957-5b50-42de-a4a8-b585f46c4f46
  spec:
    finalizers: [kubernetes]
  status: {phase: Active}
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata:
    annotations: {local.snapctl.io/node: schedule, pv.kubernetes.io/bind-completed: 'yes', pv.kubernetes.io/bound-by-controller: 'yes',
      snapctl.io/schedules-created: '{"version":1,"uid":"0f061e38-455d-4fd3-8713-838b7c6a3d0e","keys":["deleted","kept"],"classParameters":false}',
      snapshotschedule.stork.libopenstorage.org/deleted: hourly, snapshotschedule.stork.libopenstorage.org/kept: hourly, stork.libopenstorage.org/snapshot-schedule-created: 'yes',
      volume.beta.kubernetes.io/storage-provisioner: local.snapctl.io, volume.kubernetes.io/storage-provisioner: local.snapctl.io}
    creationTimestamp: '2026-12-25T11:28:35Z'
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
      time: '2026-12-25T11:28:35Z'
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
      time: '2026-12-25T11:28:35Z'
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            f:local.snapctl.io/node: {}
      manager: local.snapctl.io-claims
      operation: Update
      time: '2026-12-25T11:28:35Z'
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            f:snapctl.io/schedules-created: {}
            f:stork.libopenstorage.org/snapshot-schedule-created: {}
      manager: pvc-watcher
      operation: Update
      time: '2026-12-25T11:28:35Z'
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            .: {}
            f:snapshotschedule.stork.libopenstorage.org/deleted: {}
            f:snapshotschedule.stork.libopenstorage.org/kept: {}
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
      time: '2026-12-25T11:28:35Z'
    name: data
    namespace: schedule
    uid: 0f061e38-455d-4fd3-8713-838b7c6a3d0e
  spec:
    accessModes: [ReadWriteOnce]
    resources:
      requests: {storage: 1Gi}
    storageClassName: schedule
    volumeMode: Filesystem
    volumeName: pvc-0f061e38-455d-4fd3-8713-838b7c6a3d0e
  status:
    accessModes: [ReadWriteOnce]
    capacity: {storage: 1Gi}
    phase: Bound
- apiVersion: v1
  kind: PersistentVolume
  metadata:
    annotations: {local.snapctl.io/node: schedule, pv.kubernetes.io/provisioned-by: local.snapctl.io}
    creationTimestamp: '2026-12-25T11:28:35Z'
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
      time: '2026-12-25T11:28:35Z'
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
      time: '2026-12-25T11:28:35Z'
    name: pvc-0f061e38-455d-4fd3-8713-838b7c6a3d0e
    uid: b9115e6a-d2bd-45bc-8945-c9409e3f956f
  spec:
    accessModes: [ReadWriteOnce]
    capacity: {storage: 1Gi}
    claimRef: {apiVersion: v1, kind: PersistentVolumeClaim, name: data, namespace: schedule, uid: 0f061e38-455d-4fd3-8713-838b7c6a3d0e}
    local: {path: /var/lib/snapctl/snapctl/volumes/pvc-0f061e38-455d-4fd3-8713-838b7c6a3d0e}
    nodeAffinity:
      required:
        nodeSelectorTerms:
        - matchExpressions:
          - key: kubernetes.io/hostname
            operator: In
            values: [schedule]
    persistentVolumeReclaimPolicy: Delete
    storageClassName: schedule
    volumeMode: Filesystem
  status: {lastPhaseTransitionTime: '2026-12-25T11:28:35Z', phase: Bound}
- apiVersion: storage.k8s.io/v1
  kind: StorageClass
  metadata:
    creationTimestamp: '2026-12-25T11:28:35Z'
    managedFields:
    - apiVersion: storage.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:provisioner: {}
        f:reclaimPolicy: {}
        f:volumeBindingMode: {}
      manager: snapctl
      operation: Update
      time: '2026-12-25T11:28:35Z'
    name: schedule
    uid: 593bcdfb-c8a1-47f3-abfe-1a16c437952a
  provisioner: local.snapctl.io
  reclaimPolicy: Delete
  volumeBindingMode: Immediate
- apiVersion: snapshot.storage.k8s.io/v1
  kind: VolumeSnapshot
  metadata:
    annotations: {snapctl.io/run: '{"version":1,"type":"Interval","slot":"2026-12-25T11:28:35Z","attempt":1,"started":"2026-12-25T11:28:36Z"}',
      stork.libopenstorage.org/snapshotScheduleName: data-kept, stork.libopenstorage.org/snapshotSchedulePolicyType: Interval}
    creationTimestamp: '2026-12-25T11:28:36Z'
    finalizers: [snapshot.storage.kubernetes.io/volumesnapshot-as-source-protection, snapshot.storage.kubernetes.io/volumesnapshot-bound-protection]
    generation: 1
    labels: {snapctl.io/schedule-uid: d88b3e4f-e4c6-4db9-86b0-4ad4632c4f54, stork.libopenstorage.org/snapshotName: data-kept-interval-4f54-2026-12-25-112835}
    managedFields:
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
      time: '2026-12-25T11:28:36Z'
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
      time: '2026-12-25T11:28:36Z'
    - apiVersion: snapshot.storage.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            .: {}
            f:snapctl.io/run: {}
            f:stork.libopenstorage.org/snapshotScheduleName: {}
            f:stork.libopenstorage.org/snapshotSchedulePolicyType: {}
          f:labels:
            .: {}
            f:snapctl.io/schedule-uid: {}
            f:stork.libopenstorage.org/snapshotName: {}
        f:spec:
          .: {}
          f:source:
            .: {}
            f:persistentVolumeClaimName: {}
          f:volumeSnapshotClassName: {}
      manager: snapshot-schedule
      operation: Update
      time: '2026-12-25T11:28:36Z'
    name: data-kept-interval-4f54-2026-12-25-112835
    namespace: schedule
    uid: 98e1f525-c14d-4243-82bd-76e324d6bf3e
  spec:
    source: {persistentVolumeClaimName: data}
    volumeSnapshotClassName: schedule
  status: {boundVolumeSnapshotContentName: snapcontent-98e1f525-c14d-4243-82bd-76e324d6bf3e, creationTime: '2026-12-25T11:28:36Z',
    readyToUse: true, restoreSize: '267'}
- apiVersion: snapshot.storage.k8s.io/v1
  kind: VolumeSnapshot
  metadata:
    annotations: {snapctl.io/run: '{"version":1,"type":"Interval","slot":"2026-12-25T12:28:35Z","attempt":1,"started":"2026-12-25T12:28:36Z"}',
      stork.libopenstorage.org/snapshotScheduleName: data-kept, stork.libopenstorage.org/snapshotSchedulePolicyType: Interval}
    creationTimestamp: '2026-12-25T11:28:36Z'
    finalizers: [snapshot.storage.kubernetes.io/volumesnapshot-as-source-protection, snapshot.storage.kubernetes.io/volumesnapshot-bound-protection]
    generation: 1
    labels: {snapctl.io/schedule-uid: d88b3e4f-e4c6-4db9-86b0-4ad4632c4f54, stork.libopenstorage.org/snapshotName: data-kept-interval-4f54-2026-12-25-122835}
    managedFields:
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
      time: '2026-12-25T11:28:36Z'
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
      time: '2026-12-25T11:28:36Z'
    - apiVersion: snapshot.storage.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            .: {}
            f:snapctl.io/run: {}
            f:stork.libopenstorage.org/snapshotScheduleName: {}
            f:stork.libopenstorage.org/snapshotSchedulePolicyType: {}
          f:labels:
            .: {}
            f:snapctl.io/schedule-uid: {}
            f:stork.libopenstorage.org/snapshotName: {}
        f:spec:
          .: {}
          f:source:
            .: {}
            f:persistentVolumeClaimName: {}
          f:volumeSnapshotClassName: {}
      manager: snapshot-schedule
      operation: Update
      time: '2026-12-25T11:28:36Z'
    name: data-kept-interval-4f54-2026-12-25-122835
    namespace: schedule
    uid: b83436df-2a03-4209-9912-74e90d87826e
  spec:
    source: {persistentVolumeClaimName: data}
    volumeSnapshotClassName: schedule
  status: {boundVolumeSnapshotContentName: snapcontent-b83436df-2a03-4209-9912-74e90d87826e, creationTime: '2026-12-25T11:28:36Z',
    readyToUse: true, restoreSize: '267'}
- apiVersion: snapshot.storage.k8s.io/v1
  kind: VolumeSnapshotContent
  metadata:
    annotations: {snapctl.io/source-claim: data}
    creationTimestamp: '2026-12-25T11:28:36Z'
    finalizers: [snapshot.storage.kubernetes.io/volumesnapshotcontent-bound-protection]
    generation: 1
    labels: {snapshot.storage.kubernetes.io/managed-by: schedule}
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
      time: '2026-12-25T11:28:36Z'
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
      time: '2026-12-25T11:28:36Z'
    name: snapcontent-98e1f525-c14d-4243-82bd-76e324d6bf3e
    uid: 70931246-f1ab-478f-a33a-e872824a5313
  spec:
    deletionPolicy: Delete
    driver: local.snapctl.io
    source: {volumeHandle: /var/lib/snapctl/snapctl/volumes/pvc-0f061e38-455d-4fd3-8713-838b7c6a3d0e}
    sourceVolumeMode: Filesystem
    volumeSnapshotClassName: schedule
    volumeSnapshotRef: {apiVersion: snapshot.storage.k8s.io/v1, kind: VolumeSnapshot, name: data-kept-interval-4f54-2026-12-25-112835,
      namespace: schedule, resourceVersion: '331', uid: 98e1f525-c14d-4243-82bd-76e324d6bf3e}
  status: {creationTime: 1798198116134417300, readyToUse: true, restoreSize: 267, snapshotHandle: schedule/snapshot-98e1f525-c14d-4243-82bd-76e324d6bf3e}
- apiVersion: snapshot.storage.k8s.io/v1
  kind: VolumeSnapshotContent
  metadata:
    annotations: {snapctl.io/source-claim: data}
    creationTimestamp: '2026-12-25T11:28:36Z'
    finalizers: [snapshot.storage.kubernetes.io/volumesnapshotcontent-bound-protection]
    generation: 1
    labels: {snapshot.storage.kubernetes.io/managed-by: schedule}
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
      time: '2026-12-25T11:28:36Z'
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
      time: '2026-12-25T11:28:36Z'
    name: snapcontent-b83436df-2a03-4209-9912-74e90d87826e
    uid: 1af0ad55-6f70-463f-bea5-a5b4cbb08f82
  spec:
    deletionPolicy: Delete
    driver: local.snapctl.io
    source: {volumeHandle: /var/lib/snapctl/snapctl/volumes/pvc-0f061e38-455d-4fd3-8713-838b7c6a3d0e}
    sourceVolumeMode: Filesystem
    volumeSnapshotClassName: schedule
    volumeSnapshotRef: {apiVersion: snapshot.storage.k8s.io/v1, kind: VolumeSnapshot, name: data-kept-interval-4f54-2026-12-25-122835,
      namespace: schedule, resourceVersion: '349', uid: b83436df-2a03-4209-9912-74e90d87826e}
  status: {creationTime: 1798198116343441848, readyToUse: true, restoreSize: 267, snapshotHandle: schedule/snapshot-b83436df-2a03-4209-9912-74e90d87826e}
- apiVersion: snapshot.storage.k8s.io/v1
  deletionPolicy: Delete
  driver: local.snapctl.io
  kind: VolumeSnapshotClass
  metadata:
    annotations: {snapctl.io/synced: '{"version":1,"name":"schedule","driver":"local.snapctl.io","deletionPolicy":"Delete","parameters":{},"inherited":null}'}
    creationTimestamp: '2026-12-25T11:28:35Z'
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
      time: '2026-12-25T11:28:35Z'
    name: schedule
    uid: 7594ec7f-9e1c-4dbe-8771-aec7a36de22d
- apiVersion: stork.libopenstorage.org/v1alpha1
  kind: NamespacedSchedulePolicy
  metadata:
    creationTimestamp: '2026-12-25T11:28:35Z'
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
      time: '2026-12-25T11:28:35Z'
    name: hourly
    namespace: schedule
    uid: fa202168-207c-4f8e-b1bc-6e8785f5d77a
  policy:
    interval: {intervalMinutes: 60, retain: 2}
- apiVersion: stork.libopenstorage.org/v1alpha1
  kind: SchedulePolicy
  metadata:
    creationTimestamp: '2026-12-25T11:28:36Z'
    generation: 1
    managedFields:
    - apiVersion: stork.libopenstorage.org/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:policy:
          .: {}
          f:daily:
            .: {}
            f:retain: {}
            f:time: {}
      manager: snapshot-schedule
      operation: Update
      time: '2026-12-25T11:28:36Z'
    name: default-daily-policy
    uid: cb20be94-c35e-4376-9cbe-ca4c6c117ee4
  policy:
    daily: {retain: 7, time: '12:00am'}
- apiVersion: stork.libopenstorage.org/v1alpha1
  kind: SchedulePolicy
  metadata:
    creationTimestamp: '2026-12-25T11:28:36Z'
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
      manager: snapshot-schedule
      operation: Update
      time: '2026-12-25T11:28:36Z'
    name: default-interval-policy
    uid: 98a83715-b0d6-4ab5-9564-254da2674c06
  policy:
    interval: {intervalMinutes: 15, retain: 10}
- apiVersion: stork.libopenstorage.org/v1alpha1
  kind: SchedulePolicy
  metadata:
    creationTimestamp: '2026-12-25T11:28:36Z'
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
      manager: snapshot-schedule
      operation: Update
      time: '2026-12-25T11:28:36Z'
    name: default-migration-policy
    uid: 77222c1e-3444-4d29-ac1c-5e8480699600
  policy:
    interval: {intervalMinutes: 30}
- apiVersion: stork.libopenstorage.org/v1alpha1
  kind: SchedulePolicy
  metadata:
    creationTimestamp: '2026-12-25T11:28:36Z'
    generation: 1
    managedFields:
    - apiVersion: stork.libopenstorage.org/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:policy:
          .: {}
          f:monthly:
            .: {}
            f:date: {}
            f:retain: {}
            f:time: {}
      manager: snapshot-schedule
      operation: Update
      time: '2026-12-25T11:28:36Z'
    name: default-monthly-policy
    uid: 0894d348-e0ae-4fa6-83cb-32c7986e56e4
  policy:
    monthly: {date: 15, retain: 12, time: '12:00am'}
- apiVersion: stork.libopenstorage.org/v1alpha1
  kind: SchedulePolicy
  metadata:
    creationTimestamp: '2026-12-25T11:28:36Z'
    generation: 1
    managedFields:
    - apiVersion: stork.libopenstorage.org/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:policy:
          .: {}
          f:weekly:
            .: {}
            f:day: {}
            f:retain: {}
            f:time: {}
      manager: snapshot-schedule
      operation: Update
      time: '2026-12-25T11:28:36Z'
    name: default-weekly-policy
    uid: 0bff33ac-ec31-4d8b-b49a-ccc56a9ce38f
  policy:
    weekly: {day: Sunday, retain: 4, time: '12:00am'}
- apiVersion: stork.libopenstorage.org/v1alpha1
  kind: VolumeSnapshotSchedule
  metadata:
    creationTimestamp: '2026-12-25T11:28:35Z'
    generation: 1
    managedFields:
    - apiVersion: stork.libopenstorage.org/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:ownerReferences:
            .: {}
            k:{"uid":"0f061e38-455d-4fd3-8713-838b7c6a3d0e"}: {}
        f:spec:
          .: {}
          f:reclaimPolicy: {}
          f:schedulePolicyName: {}
          f:template:
            .: {}
            f:spec:
              .: {}
              f:persistentVolumeClaimName: {}
      manager: pvc-watcher
      operation: Update
      time: '2026-12-25T11:28:35Z'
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
      manager: snapshot-schedule
      operation: Update
      subresource: status
      time: '2026-12-25T11:28:36Z'
    name: data-kept
    namespace: schedule
    ownerReferences:
    - {apiVersion: v1, controller: true, kind: PersistentVolumeClaim, name: data, uid: 0f061e38-455d-4fd3-8713-838b7c6a3d0e}
    uid: d88b3e4f-e4c6-4db9-86b0-4ad4632c4f54
  spec:
    reclaimPolicy: Retain
    schedulePolicyName: hourly
    template:
      spec: {persistentVolumeClaimName: data}
  status:
    conditions:
    - {lastTransitionTime: '2026-12-25T11:28:36Z', observedGeneration: 1, reason: OnSchedule, status: 'True', type: Ready}
    - {lastTransitionTime: '2026-12-25T11:28:36Z', observedGeneration: 1, reason: Active, status: 'False', type: Suspended}
    - {lastTransitionTime: '2026-12-25T11:28:36Z', observedGeneration: 1, reason: ByPolicy, status: 'True', type: Pruning}
    items:
      Interval:
      - {creationTimestamp: '2026-12-25T11:28:36Z', finishTimestamp: '2026-12-25T11:28:36Z', name: data-kept-interval-4f54-2026-12-25-112835,
        status: Ready}
      - {creationTimestamp: '2026-12-25T12:28:36Z', finishTimestamp: '2026-12-25T12:28:36Z', name: data-kept-interval-4f54-2026-12-25-122835,
        status: Ready}
    lastSlots:
      Interval: {attempts: 1, slot: '2026-12-25T12:28:35Z', succeeded: true}
    lastSuccessTime: '2026-12-25T12:28:36Z'
    nextRunTime: '2026-12-25T13:28:35Z'
    overdueTime: '2026-12-25T14:28:35Z'
saved: '2026-12-25T12:28:36.459743+00:00'
