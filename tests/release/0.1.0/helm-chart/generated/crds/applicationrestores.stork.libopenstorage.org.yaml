# Written by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: applicationrestores.stork.libopenstorage.org}
spec:
  group: stork.libopenstorage.org
  names: {kind: ApplicationRestore, listKind: ApplicationRestoreList, plural: applicationrestores, singular: applicationrestore}
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - {jsonPath: .status.stage, name: Stage, type: string}
    - {jsonPath: .status.status, name: Status, type: string}
    - {jsonPath: .status.reason, name: Reason, priority: 1, type: string}
    - {jsonPath: .metadata.creationTimestamp, name: Age, type: date}
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Brings back the claims and objects of a backup.
        properties:
          apiVersion: {type: string}
          kind: {type: string}
          metadata: {type: object}
          spec:
            description: What to restore, and where to.
            properties:
              backupLocation: {description: 'If given, it must be the backup''s.', type: string}
              backupName: {description: An ApplicationBackup in this namespace., type: string}
              backupObjectType: {type: string}
              includeOptionalResourceTypes:
                description: With Job, Jobs are restored too, and so run again.
                items: {type: string}
                type: array
              includeResources:
                description: Only these objects, named as in the backup.
                items:
                  description: One object.
                  properties:
                    group: {type: string}
                    kind: {type: string}
                    name: {type: string}
                    namespace: {type: string}
                    reason: {type: string}
                    status: {type: string}
                    version: {type: string}
                  type: object
                type: array
              namespaceMapping:
                additionalProperties: {type: string}
                description: The namespaces to restore, and the new name of each. By default all, under their old names.
                type: object
              rancherProjectMapping:
                additionalProperties: {type: string}
                type: object
              replacePolicy: {description: 'Retain (the default) or Delete: whether objects and claims that exist are kept
                  or replaced.', type: string}
              storageClassMapping:
                additionalProperties: {type: string}
                description: The new StorageClass for each old one; use-default-storage-class means the default.
                type: object
            type: object
          status:
            description: How far the restore has come.
            properties:
              finishTimestamp: {format: date-time, type: string}
              largeResourceEnabled: {type: boolean}
              lastUpdateTimestamp: {format: date-time, type: string}
              reason: {type: string}
              resourceCount: {format: int64, type: integer}
              resources:
                items:
                  description: One object.
                  properties:
                    group: {type: string}
                    kind: {type: string}
                    name: {type: string}
                    namespace: {type: string}
                    reason: {type: string}
                    status: {type: string}
                    version: {type: string}
                  type: object
                type: array
              restoredresourceCount: {format: int64, type: integer}
              stage: {type: string}
              status: {type: string}
              totalSize: {format: int64, type: integer}
              volumes:
                items:
                  description: The restore of one claim.
                  properties:
                    driverName: {type: string}
                    options:
                      additionalProperties: {type: string}
                      type: object
                    persistentVolumeClaim: {type: string}
                    persistentVolumeClaimUID: {type: string}
                    reason: {type: string}
                    restoreVolume: {type: string}
                    sourceNamespace: {type: string}
                    sourceVolume: {type: string}
                    status: {type: string}
                    totalSize: {format: int64, type: integer}
                    zones:
                      items: {type: string}
                      type: array
                  type: object
                type: array
            type: object
        required: [spec]
        type: object
    served: true
    storage: true
    subresources:
      status: {}
