objects:
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: '2026-12-25T11:28:36Z'
    labels: {kubernetes.io/metadata.name: rules}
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
      time: '2026-12-25T11:28:36Z'
    name: rules
    uid: a88f628d-c856-45c8-ba84-cc240a980d55
  spec:
    finalizers: [kubernetes]
  status: {phase: Active}
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata:
    annotations: {local.snapctl.io/node: rules, pv.kubernetes.io/bind-completed: 'yes', pv.kubernetes.io/bound-by-controller: 'yes',
      volume.beta.kubernetes.io/storage-provisioner: local.snapctl.io, volume.kubernetes.io/storage-provisioner: local.snapctl.io}
    creationTimestamp: '2026-12-25T11:28:36Z'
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
      time: '2026-12-25T11:28:36Z'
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
      time: '2026-12-25T11:28:36Z'
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            f:local.snapctl.io/node: {}
      manager: local.snapctl.io-claims
      operation: Update
      time: '2026-12-25T11:28:36Z'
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
      time: '2026-12-25T11:28:36Z'
    name: data
    namespace: rules
    uid: 4770ed60-311e-4c16-9050-2bdd84e38528
  spec:
    accessModes: [ReadWriteOnce]
    resources:
      requests: {storage: 1Gi}
    storageClassName: rules
    volumeMode: Filesystem
    volumeName: pvc-4770ed60-311e-4c16-9050-2bdd84e38528
  status:
    accessModes: [ReadWriteOnce]
    capacity: {storage: 1Gi}
    phase: Bound
- apiVersion: v1
  kind: PersistentVolume
  metadata:
    annotations: {local.snapctl.io/node: rules, pv.kubernetes.io/provisioned-by: local.snapctl.io}
    creationTimestamp: '2026-12-25T11:28:36Z'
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
      time: '2026-12-25T11:28:36Z'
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
      time: '2026-12-25T11:28:36Z'
    name: pvc-4770ed60-311e-4c16-9050-2bdd84e38528
    uid: 874bca81-551b-439a-941a-14855fb90e6a
  spec:
    accessModes: [ReadWriteOnce]
    capacity: {storage: 1Gi}
    claimRef: {apiVersion: v1, kind: PersistentVolumeClaim, name: data, namespace: rules, uid: 4770ed60-311e-4c16-9050-2bdd84e38528}
    local: {path: /var/lib/snapctl/snapctl/volumes/pvc-4770ed60-311e-4c16-9050-2bdd84e38528}
    nodeAffinity:
      required:
        nodeSelectorTerms:
        - matchExpressions:
          - key: kubernetes.io/hostname
            operator: In
            values: [rules]
    persistentVolumeReclaimPolicy: Delete
    storageClassName: rules
    volumeMode: Filesystem
  status: {lastPhaseTransitionTime: '2026-12-25T11:28:36Z', phase: Bound}
- apiVersion: storage.k8s.io/v1
  kind: StorageClass
  metadata:
    creationTimestamp: '2026-12-25T11:28:36Z'
    managedFields:
    - apiVersion: storage.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:provisioner: {}
        f:reclaimPolicy: {}
        f:volumeBindingMode: {}
      manager: snapctl
      operation: Update
      time: '2026-12-25T11:28:36Z'
    name: rules
    uid: 96716220-248d-4878-beac-334ee010c0f2
  provisioner: local.snapctl.io
  reclaimPolicy: Delete
  volumeBindingMode: Immediate
- apiVersion: snapshot.storage.k8s.io/v1
  kind: VolumeSnapshot
  metadata:
    annotations: {snapctl.io/rule-failure: 'it was not cut in time; see why, or raise spec.timeout', snapctl.io/run: '{"version":1,"type":"Interval","slot":"2026-12-25T11:28:36Z","attempt":1,"started":"2026-12-25T11:28:36Z"}',
      stork.libopenstorage.org/snapshotScheduleName: late, stork.libopenstorage.org/snapshotSchedulePolicyType: Interval}
    creationTimestamp: '2026-12-25T11:28:37Z'
    generation: 1
    labels: {snapctl.io/schedule-uid: d08f44ff-96ba-4431-a8ee-9f69ae24002a, stork.libopenstorage.org/snapshotName: late-interval-002a-2026-12-25-112836}
    managedFields:
    - apiVersion: snapshot.storage.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            .: {}
            f:snapctl.io/rule-failure: {}
            f:snapctl.io/run: {}
            f:stork.libopenstorage.org/snapshotScheduleName: {}
            f:stork.libopenstorage.org/snapshotSchedulePolicyType: {}
          f:labels:
            .: {}
            f:snapctl.io/schedule-uid: {}
            f:stork.libopenstorage.org/snapshotName: {}
          f:ownerReferences:
            .: {}
            k:{"uid":"d08f44ff-96ba-4431-a8ee-9f69ae24002a"}: {}
        f:spec:
          .: {}
          f:source:
            .: {}
            f:persistentVolumeClaimName: {}
          f:volumeSnapshotClassName: {}
      manager: snapshot-schedule
      operation: Update
      time: '2026-12-25T11:28:37Z'
    name: late-interval-002a-2026-12-25-112836
    namespace: rules
    ownerReferences:
    - {apiVersion: stork.libopenstorage.org/v1alpha1, controller: true, kind: VolumeSnapshotSchedule, name: late, uid: d08f44ff-96ba-4431-a8ee-9f69ae24002a}
    uid: 48f65b39-0a0e-4ae5-84da-7ed3a0c1dcf8
  spec:
    source: {persistentVolumeClaimName: data}
    volumeSnapshotClassName: rules
- apiVersion: snapshot.storage.k8s.io/v1
  kind: VolumeSnapshot
  metadata:
    annotations: {snapctl.io/run: '{"version":1,"type":"Interval","slot":"2026-12-25T11:28:37Z","attempt":1,"started":"2026-12-25T11:28:37Z"}',
      snapctl.io/under-rule: '{"version":1,"deadline":"2026-12-25T12:28:37Z","background":0}', stork.libopenstorage.org/snapshotScheduleName: owing,
      stork.libopenstorage.org/snapshotSchedulePolicyType: Interval}
    creationTimestamp: '2026-12-25T11:28:37Z'
    generation: 1
    labels: {snapctl.io/schedule-uid: fff7c938-6411-40c1-a6a8-17ab4e74be8b, stork.libopenstorage.org/snapshotName: owing-interval-be8b-2026-12-25-112837}
    managedFields:
    - apiVersion: snapshot.storage.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            .: {}
            f:snapctl.io/run: {}
            f:snapctl.io/under-rule: {}
            f:stork.libopenstorage.org/snapshotScheduleName: {}
            f:stork.libopenstorage.org/snapshotSchedulePolicyType: {}
          f:labels:
            .: {}
            f:snapctl.io/schedule-uid: {}
            f:stork.libopenstorage.org/snapshotName: {}
          f:ownerReferences:
            .: {}
            k:{"uid":"fff7c938-6411-40c1-a6a8-17ab4e74be8b"}: {}
        f:spec:
          .: {}
          f:source:
            .: {}
            f:persistentVolumeClaimName: {}
          f:volumeSnapshotClassName: {}
      manager: snapshot-schedule
      operation: Update
      time: '2026-12-25T11:28:37Z'
    name: owing-interval-be8b-2026-12-25-112837
    namespace: rules
    ownerReferences:
    - {apiVersion: stork.libopenstorage.org/v1alpha1, controller: true, kind: VolumeSnapshotSchedule, name: owing, uid: fff7c938-6411-40c1-a6a8-17ab4e74be8b}
    uid: a669b52a-5c53-4f6f-b6e4-d1d96262bdce
  spec:
    source: {persistentVolumeClaimName: data}
    volumeSnapshotClassName: rules
- apiVersion: snapshot.storage.k8s.io/v1
  deletionPolicy: Delete
  driver: local.snapctl.io
  kind: VolumeSnapshotClass
  metadata:
    annotations: {snapctl.io/synced: '{"version":1,"name":"rules","driver":"local.snapctl.io","deletionPolicy":"Delete","parameters":{},"inherited":null}'}
    creationTimestamp: '2026-12-25T11:28:36Z'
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
      time: '2026-12-25T11:28:36Z'
    name: rules
    uid: 8de893dc-b6e9-4603-8e33-722acb13d89f
- apiVersion: stork.libopenstorage.org/v1alpha1
  kind: NamespacedSchedulePolicy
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
      manager: snapctl
      operation: Update
      time: '2026-12-25T11:28:36Z'
    name: hourly
    namespace: rules
    uid: 19e878ab-9452-4809-a3c4-bfe31030cf56
  policy:
    interval: {intervalMinutes: 60, retain: 2}
- apiVersion: stork.libopenstorage.org/v1alpha1
  kind: VolumeSnapshotSchedule
  metadata:
    creationTimestamp: '2026-12-25T11:28:36Z'
    generation: 1
    managedFields:
    - apiVersion: stork.libopenstorage.org/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          .: {}
          f:postExecRule: {}
          f:schedulePolicyName: {}
          f:template:
            .: {}
            f:spec:
              .: {}
              f:persistentVolumeClaimName: {}
          f:timeout: {}
      manager: snapctl
      operation: Update
      time: '2026-12-25T11:28:36Z'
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
              f:message: {}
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
          f:nextRunTime: {}
          f:overdueTime: {}
      manager: snapshot-schedule
      operation: Update
      subresource: status
      time: '2026-12-25T11:28:37Z'
    name: late
    namespace: rules
    uid: d08f44ff-96ba-4431-a8ee-9f69ae24002a
  spec:
    postExecRule: thaw
    schedulePolicyName: hourly
    template:
      spec: {persistentVolumeClaimName: data}
    timeout: 1s
  status:
    conditions:
    - {lastTransitionTime: '2026-12-25T11:28:37Z', message: 'late-interval-002a-2026-12-25-112836: it was not cut in time;
        see why, or raise spec.timeout', observedGeneration: 1, reason: LastRunFailed, status: 'False', type: Ready}
    - {lastTransitionTime: '2026-12-25T11:28:37Z', observedGeneration: 1, reason: Active, status: 'False', type: Suspended}
    - {lastTransitionTime: '2026-12-25T11:28:37Z', observedGeneration: 1, reason: ByPolicy, status: 'True', type: Pruning}
    items:
      Interval:
      - {creationTimestamp: '2026-12-25T11:28:36Z', finishTimestamp: '2026-12-25T11:28:37Z', message: 'it was not cut in time;
          see why, or raise spec.timeout', name: late-interval-002a-2026-12-25-112836, status: Error}
    lastSlots:
      Interval: {attempts: 1, slot: '2026-12-25T11:28:36Z', succeeded: false}
    nextRunTime: '2026-12-25T11:30:07Z'
    overdueTime: '2026-12-25T11:28:37Z'
- apiVersion: stork.libopenstorage.org/v1alpha1
  kind: VolumeSnapshotSchedule
  metadata:
    annotations: {snapctl.io/post-rule: '{"version":1,"run":"owing-interval-be8b-2026-12-25-112837","rule":"thaw"}'}
    creationTimestamp: '2026-12-25T11:28:37Z'
    finalizers: [snapctl.io/post-rule]
    generation: 1
    managedFields:
    - apiVersion: stork.libopenstorage.org/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          .: {}
          f:postExecRule: {}
          f:schedulePolicyName: {}
          f:template:
            .: {}
            f:spec:
              .: {}
              f:persistentVolumeClaimName: {}
      manager: snapctl
      operation: Update
      time: '2026-12-25T11:28:37Z'
    - apiVersion: stork.libopenstorage.org/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            .: {}
            f:snapctl.io/post-rule: {}
          f:finalizers:
            .: {}
            v:"snapctl.io/post-rule": {}
      manager: snapshot-schedule
      operation: Update
      time: '2026-12-25T11:28:37Z'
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
          f:nextRunTime: {}
          f:overdueTime: {}
      manager: snapshot-schedule
      operation: Update
      subresource: status
      time: '2026-12-25T11:28:37Z'
    name: owing
    namespace: rules
    uid: fff7c938-6411-40c1-a6a8-17ab4e74be8b
  spec:
    postExecRule: thaw
    schedulePolicyName: hourly
    template:
      spec: {persistentVolumeClaimName: data}
  status:
    conditions:
    - {lastTransitionTime: '2026-12-25T11:28:37Z', observedGeneration: 1, reason: OnSchedule, status: 'True', type: Ready}
    - {lastTransitionTime: '2026-12-25T11:28:37Z', observedGeneration: 1, reason: Active, status: 'False', type: Suspended}
    - {lastTransitionTime: '2026-12-25T11:28:37Z', observedGeneration: 1, reason: ByPolicy, status: 'True', type: Pruning}
    items:
      Interval:
      - {creationTimestamp: '2026-12-25T11:28:37Z', name: owing-interval-be8b-2026-12-25-112837, status: Pending}
    lastSlots:
      Interval: {attempts: 1, slot: '2026-12-25T11:28:37Z', succeeded: false}
    nextRunTime: '2026-12-25T12:28:37Z'
    overdueTime: '2026-12-25T12:28:37Z'
- apiVersion: stork.libopenstorage.org/v1alpha1
  kind: Rule
  metadata:
    creationTimestamp: '2026-12-25T11:28:36Z'
    generation: 1
    managedFields:
    - apiVersion: stork.libopenstorage.org/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:rules: {}
      manager: snapctl
      operation: Update
      time: '2026-12-25T11:28:36Z'
    name: thaw
    namespace: rules
    uid: 024113db-613a-43bb-bbc1-d522f85d73ad
  rules:
  - actions:
    - {type: command, value: echo thaw >>$LOG}
saved: '2026-12-25T11:28:37.181312+00:00'
