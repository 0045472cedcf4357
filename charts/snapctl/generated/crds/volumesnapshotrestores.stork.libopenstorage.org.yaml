# Written by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: volumesnapshotrestores.stork.libopenstorage.org}
spec:
  group: stork.libopenstorage.org
  names: {kind: VolumeSnapshotRestore, listKind: VolumeSnapshotRestoreList, plural: volumesnapshotrestores, singular: volumesnapshotrestore}
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - {jsonPath: .spec.sourceName, name: Source, type: string}
    - {jsonPath: .status.status, name: Status, type: string}
    - {jsonPath: .metadata.creationTimestamp, name: Age, type: date}
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A request to put the data of snapshots back into their claims, which keep their names.
        properties:
          apiVersion: {type: string}
          kind: {type: string}
          metadata: {type: object}
          spec:
            description: 'The snapshots to go back to: one, a group''s, or one for each claim.'
            properties:
              groupSnapshot: {description: Whether sourceName is a VolumeGroupSnapshot., type: boolean}
              pvcs:
                additionalProperties: {type: string}
                description: 'In place of sourceName: the VolumeSnapshot for each claim.'
                type: object
              sourceName: {description: 'A VolumeSnapshot or, with groupSnapshot, a VolumeGroupSnapshot. Each snapshot goes
                  back to its own claim.', type: string}
              sourceNamespace: {description: The namespace of the snapshots and claims. By default this one; only the admin
                  namespace may name another., type: string}
            type: object
          status:
            description: The progress and the result of the rollback.
            properties:
              reason: {description: 'What it is waiting for, or why it failed.', type: string}
              status: {description: 'Pending, Staged, InProgress, Successful or Failed.', type: string}
              volumes:
                items:
                  description: One claim of a rollback, and its progress.
                  properties:
                    namespace: {type: string}
                    pvc: {type: string}
                    reason: {type: string}
                    safetySnapshot: {description: The snapshot of the data that the claim held just before. Rolling back to
                        it undoes this rollback., type: string}
                    snapshot: {description: The snapshot that the claim goes back to., type: string}
                    status: {type: string}
                    volume: {description: 'The claim''s PersistentVolume: the new one once the rollback is Successful.', type: string}
                  type: object
                type: array
            type: object
        required: [spec]
        type: object
    served: true
    storage: true
    subresources:
      status: {}
