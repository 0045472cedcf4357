# Written by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations: {api-approved.kubernetes.io: 'https://github.com/kubernetes-csi/external-snapshotter/pull/955'}
  name: volumesnapshotcontents.snapshot.storage.k8s.io
spec:
  group: snapshot.storage.k8s.io
  names:
    kind: VolumeSnapshotContent
    listKind: VolumeSnapshotContentList
    plural: volumesnapshotcontents
    shortNames: [vsc, vscs]
    singular: volumesnapshotcontent
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - {jsonPath: .status.readyToUse, name: ReadyToUse, type: boolean}
    - {jsonPath: .status.restoreSize, name: RestoreSize, type: integer}
    - {jsonPath: .spec.deletionPolicy, name: DeletionPolicy, type: string}
    - {jsonPath: .spec.driver, name: Driver, type: string}
    - {jsonPath: .spec.volumeSnapshotClassName, name: VolumeSnapshotClass, type: string}
    - {jsonPath: .spec.volumeSnapshotRef.name, name: VolumeSnapshot, type: string}
    - {jsonPath: .spec.volumeSnapshotRef.namespace, name: VolumeSnapshotNamespace, type: string}
    - {jsonPath: .metadata.creationTimestamp, name: Age, type: date}
    name: v1
    schema:
      openAPIV3Schema:
        description: One snapshot in a storage system. It is to a VolumeSnapshot what a PersistentVolume is to a claim.
        properties:
          apiVersion: {type: string}
          kind: {type: string}
          metadata: {type: object}
          spec:
            description: Which snapshot this is, and whose.
            properties:
              deletionPolicy:
                description: Whether this content and its data are deleted with the VolumeSnapshot, or retained.
                enum: [Delete, Retain]
                type: string
              driver: {description: The storage driver that serves it., type: string}
              source:
                description: The storage system's name for a volume to snapshot, or for a snapshot that exists already.
                properties:
                  snapshotHandle:
                    type: string
                    x-kubernetes-validations:
                    - {message: it cannot be changed; create a new object instead, rule: self == oldSelf}
                  volumeHandle:
                    type: string
                    x-kubernetes-validations:
                    - {message: it cannot be changed; create a new object instead, rule: self == oldSelf}
                type: object
                x-kubernetes-validations:
                - {message: volumeHandle cannot be removed, rule: '!has(oldSelf.volumeHandle) || has(self.volumeHandle)'}
                - {message: snapshotHandle cannot be removed, rule: '!has(oldSelf.snapshotHandle) || has(self.snapshotHandle)'}
                - {message: give either volumeHandle or snapshotHandle, rule: (has(self.volumeHandle) && !has(self.snapshotHandle))
                    || (!has(self.volumeHandle) && has(self.snapshotHandle))}
              sourceVolumeMode:
                description: Filesystem or Block, as the volume was.
                type: string
                x-kubernetes-validations:
                - {message: it cannot be changed; create a new object instead, rule: self == oldSelf}
              volumeSnapshotClassName: {description: 'The class that it was made with, which may have changed or gone since.',
                type: string}
              volumeSnapshotRef:
                description: The VolumeSnapshot that this content is for. Its UID is filled in when the two are bound.
                properties:
                  apiVersion: {type: string}
                  fieldPath: {type: string}
                  kind: {type: string}
                  name: {type: string}
                  namespace: {type: string}
                  resourceVersion: {type: string}
                  uid: {type: string}
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - {message: give the snapshot's name and namespace, rule: has(self.name) && has(self.__namespace__)}
            required: [deletionPolicy, driver, source, volumeSnapshotRef]
            type: object
            x-kubernetes-validations:
            - {message: sourceVolumeMode cannot be removed, rule: '!has(oldSelf.sourceVolumeMode) || has(self.sourceVolumeMode)'}
          status:
            description: What the storage system reports.
            properties:
              creationTime: {description: 'The moment whose data the snapshot holds, in nanoseconds since 1970.', format: int64,
                type: integer}
              error:
                description: The latest failure. The work is tried again, and this goes away when it succeeds.
                properties:
                  message: {description: What went wrong., type: string}
                  time: {description: When it first happened., format: date-time, type: string}
                type: object
              readyToUse: {description: Whether a volume can be restored from it., type: boolean}
              restoreSize: {description: The bytes that a restored volume needs., format: int64, minimum: 0, type: integer}
              snapshotHandle: {description: Its name for the snapshot., type: string}
              volumeGroupSnapshotHandle: {description: Its name for the group snapshot that this is a member of., type: string}
            type: object
        required: [spec]
        type: object
    served: true
    storage: true
    subresources:
      status: {}
