# Written by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations: {api-approved.kubernetes.io: 'https://github.com/kubernetes-csi/external-snapshotter/pull/814'}
  name: volumesnapshotclasses.snapshot.storage.k8s.io
spec:
  group: snapshot.storage.k8s.io
  names:
    kind: VolumeSnapshotClass
    listKind: VolumeSnapshotClassList
    plural: volumesnapshotclasses
    shortNames: [vsclass, vsclasses]
    singular: volumesnapshotclass
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - {jsonPath: .driver, name: Driver, type: string}
    - {jsonPath: .deletionPolicy, name: DeletionPolicy, type: string}
    - {jsonPath: .metadata.creationTimestamp, name: Age, type: date}
    name: v1
    schema:
      openAPIV3Schema:
        description: 'A way of taking snapshots: with which driver, with which settings, and what deleting one does.'
        properties:
          apiVersion: {type: string}
          deletionPolicy:
            description: Whether a snapshot's data is deleted with its VolumeSnapshot, or retained.
            enum: [Delete, Retain]
            type: string
          driver: {description: The storage driver that takes them., type: string}
          kind: {type: string}
          metadata: {type: object}
          parameters:
            additionalProperties: {type: string}
            description: Settings that only the driver understands.
            type: object
        required: [deletionPolicy, driver]
        type: object
    served: true
    storage: true
