# Written by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: applicationbackups.stork.libopenstorage.org}
spec:
  group: stork.libopenstorage.org
  names: {kind: ApplicationBackup, listKind: ApplicationBackupList, plural: applicationbackups, singular: applicationbackup}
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
        description: 'A backup of some namespaces: their objects, and a snapshot of each claim.'
        properties:
          apiVersion: {type: string}
          kind: {type: string}
          metadata: {type: object}
          spec:
            description: What to back up, and where to.
            properties:
              backupLocation: {description: A BackupLocation in this namespace., type: string}
              backupObjectType: {type: string}
              backupType: {description: 'Generic also copies each volume''s data to the location. Normal, the default, leaves
                  it in storage snapshots.', type: string}
              csiSnapshotClassMap:
                additionalProperties: {type: string}
                description: The VolumeSnapshotClass for each driver.
                type: object
              directKDMP: {type: boolean}
              includeResources:
                description: Back up only these objects, in the namespaces that this list mentions.
                items:
                  description: One Kubernetes object of a backup or restore. In a status it also has the result.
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
              namespaceSelector: {description: A label selector for further namespaces., type: string}
              namespaces:
                description: The namespaces to back up; * means all.
                items: {type: string}
                type: array
              options:
                additionalProperties: {type: string}
                type: object
              platformCredential: {type: string}
              postExecRule: {description: A Rule to run once the snapshots are cut., type: string}
              preExecRule: {description: A Rule to run before the snapshots., type: string}
              rancherProjects:
                additionalProperties: {type: string}
                type: object
              reclaimPolicy: {description: 'Delete (the default) or Retain: whether deleting this object also deletes its
                  files and snapshots.', type: string}
              resourceTypes:
                description: Back up only these kinds, in the namespaces that includeResources does not mention.
                items: {type: string}
                type: array
              selectors:
                additionalProperties: {type: string}
                description: Only objects with these labels.
                type: object
              skipAutoExecRules: {type: boolean}
              skipServiceUpdate: {description: Keep the addresses of Services., type: boolean}
            type: object
          status:
            description: The progress and the result of the backup.
            properties:
              backupPath: {type: string}
              failedVolCount: {format: int64, type: integer}
              finishTimestamp: {format: date-time, type: string}
              largeResourceEnabled: {type: boolean}
              lastUpdateTimestamp: {format: date-time, type: string}
              reason: {type: string}
              resourceCount: {format: int64, type: integer}
              resources:
                items:
                  description: One Kubernetes object of a backup or restore. In a status it also has the result.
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
              stage: {type: string}
              status: {type: string}
              totalSize: {format: int64, type: integer}
              triggerTimestamp: {format: date-time, type: string}
              volumes:
                items:
                  description: The snapshot of one claim in a backup, and its progress.
                  properties:
                    JobSecurityContext:
                      description: The user and group of a Stork backup job. Not used.
                      properties:
                        runAsGroup: {format: int64, type: integer}
                        runAsUser: {format: int64, type: integer}
                      type: object
                    Options:
                      additionalProperties: {type: string}
                      type: object
                    actualSize: {format: int64, type: integer}
                    backupID: {type: string}
                    driverName: {type: string}
                    namespace: {type: string}
                    persistentVolumeClaim: {type: string}
                    persistentVolumeClaimUID: {type: string}
                    provisioner: {type: string}
                    reason: {type: string}
                    status: {type: string}
                    storageClass: {type: string}
                    totalSize: {format: int64, type: integer}
                    volume: {type: string}
                    volumeSnapshot: {type: string}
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
