# Written by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations: {api-approved.kubernetes.io: 'https://github.com/kubernetes-csi/external-snapshotter/pull/1337'}
  name: volumegroupsnapshotclasses.groupsnapshot.storage.k8s.io
spec:
  group: groupsnapshot.storage.k8s.io
  names:
    kind: VolumeGroupSnapshotClass
    listKind: VolumeGroupSnapshotClassList
    plural: volumegroupsnapshotclasses
    shortNames: [vgsclass, vgsclasses]
    singular: volumegroupsnapshotclass
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - {jsonPath: .driver, name: Driver, type: string}
    - {jsonPath: .deletionPolicy, name: DeletionPolicy, type: string}
    - {jsonPath: .metadata.creationTimestamp, name: Age, type: date}
    name: v1
    schema:
      openAPIV3Schema:
        description: 'A way of taking group snapshots: with which driver, with which settings, and what deleting one does.'
        properties:
          apiVersion: {type: string}
          deletionPolicy:
            description: Whether a group's data is deleted with its VolumeGroupSnapshot, or retained.
            enum: [Delete, Retain]
            type: string
            x-kubernetes-validations:
            - {message: it cannot be changed; create a new object instead, rule: self == oldSelf}
          driver:
            description: The CSI driver that takes them.
            type: string
            x-kubernetes-validations:
            - {message: it cannot be changed; create a new object instead, rule: self == oldSelf}
          kind: {type: string}
          metadata: {type: object}
          parameters:
            additionalProperties: {type: string}
            description: Settings that only the driver understands.
            type: object
            x-kubernetes-validations:
            - {message: it cannot be changed; create a new object instead, rule: self == oldSelf}
        required: [deletionPolicy, driver]
        type: object
    served: true
    storage: true
  - name: v1beta2
    schema:
      openAPIV3Schema:
        description: 'A way of taking group snapshots: with which driver, with which settings, and what deleting one does.'
        properties:
          apiVersion: {type: string}
          deletionPolicy:
            description: Whether a group's data is deleted with its VolumeGroupSnapshot, or retained.
            enum: [Delete, Retain]
            type: string
            x-kubernetes-validations:
            - {message: it cannot be changed; create a new object instead, rule: self == oldSelf}
          driver:
            description: The CSI driver that takes them.
            type: string
            x-kubernetes-validations:
            - {message: it cannot be changed; create a new object instead, rule: self == oldSelf}
          kind: {type: string}
          metadata: {type: object}
          parameters:
            additionalProperties: {type: string}
            description: Settings that only the driver understands.
            type: object
            x-kubernetes-validations:
            - {message: it cannot be changed; create a new object instead, rule: self == oldSelf}
        required: [deletionPolicy, driver]
        type: object
    served: true
    storage: false
