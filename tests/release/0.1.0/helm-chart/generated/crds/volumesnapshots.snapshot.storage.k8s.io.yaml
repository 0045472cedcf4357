# Written by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations: {api-approved.kubernetes.io: 'https://github.com/kubernetes-csi/external-snapshotter/pull/814'}
  name: volumesnapshots.snapshot.storage.k8s.io
spec:
  group: snapshot.storage.k8s.io
  names:
    kind: VolumeSnapshot
    listKind: VolumeSnapshotList
    plural: volumesnapshots
    shortNames: [vs]
    singular: volumesnapshot
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - {jsonPath: .status.readyToUse, name: ReadyToUse, type: boolean}
    - {jsonPath: .spec.source.persistentVolumeClaimName, name: SourcePVC, type: string}
    - {jsonPath: .spec.source.volumeSnapshotContentName, name: SourceSnapshotContent, type: string}
    - {jsonPath: .status.restoreSize, name: RestoreSize, type: string}
    - {jsonPath: .spec.volumeSnapshotClassName, name: SnapshotClass, type: string}
    - {jsonPath: .status.boundVolumeSnapshotContentName, name: SnapshotContent, type: string}
    - {jsonPath: .status.creationTime, name: CreationTime, type: date}
    - {jsonPath: .metadata.creationTimestamp, name: Age, type: date}
    name: v1
    schema:
      openAPIV3Schema:
        description: A user's request for a snapshot of a volume, and the name by which claims restore from it.
        properties:
          apiVersion: {type: string}
          kind: {type: string}
          metadata: {type: object}
          spec:
            description: What to snapshot, and how.
            properties:
              source:
                description: 'Where the data comes from: a claim, to take a new snapshot, or a content, to adopt an existing
                  one.'
                properties:
                  persistentVolumeClaimName:
                    description: A claim in the same namespace.
                    type: string
                    x-kubernetes-validations:
                    - {message: it cannot be changed; create a new object instead, rule: self == oldSelf}
                  volumeSnapshotContentName:
                    description: A VolumeSnapshotContent that names this snapshot.
                    type: string
                    x-kubernetes-validations:
                    - {message: it cannot be changed; create a new object instead, rule: self == oldSelf}
                type: object
                x-kubernetes-validations:
                - {message: volumeSnapshotContentName cannot be removed, rule: '!has(oldSelf.volumeSnapshotContentName) ||
                    has(self.volumeSnapshotContentName)'}
                - {message: persistentVolumeClaimName cannot be removed, rule: '!has(oldSelf.persistentVolumeClaimName) ||
                    has(self.persistentVolumeClaimName)'}
                - {message: give either volumeSnapshotContentName or persistentVolumeClaimName, rule: (has(self.volumeSnapshotContentName)
                    && !has(self.persistentVolumeClaimName)) || (!has(self.volumeSnapshotContentName) && has(self.persistentVolumeClaimName))}
              volumeSnapshotClassName:
                description: The class to use. If left out, the default class of the volume's driver is filled in.
                type: string
                x-kubernetes-validations:
                - {message: 'name a class, or leave this out', rule: size(self) > 0}
            required: [source]
            type: object
          status:
            description: How far the snapshot has come.
            properties:
              boundVolumeSnapshotContentName: {description: The content that holds the data. Trust it only if that content
                  names this snapshot in turn., type: string}
              creationTime: {description: The moment whose data the snapshot holds., format: date-time, type: string}
              error:
                description: The latest failure. The work is tried again, and this goes away when it succeeds.
                properties:
                  message: {description: What went wrong., type: string}
                  time: {description: When it first happened., format: date-time, type: string}
                type: object
              readyToUse: {description: Whether a volume can be restored from it., type: boolean}
              restoreSize: {description: The smallest claim that it can be restored into., pattern: '^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$',
                type: string, x-kubernetes-int-or-string: true}
              volumeGroupSnapshotName: {description: The group snapshot that it is a member of., type: string}
            type: object
        required: [spec]
        type: object
    served: true
    storage: true
    subresources:
      status: {}
