# Written by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: volumetransfers.snapctl.io}
spec:
  group: snapctl.io
  names: {kind: VolumeTransfer, listKind: VolumeTransferList, plural: volumetransfers, singular: volumetransfer}
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - {jsonPath: .spec.operation, name: Operation, type: string}
    - {jsonPath: .spec.namespace, name: Namespace, type: string}
    - {jsonPath: .spec.claim, name: Claim, type: string}
    - {jsonPath: .status.phase, name: Phase, type: string}
    - {jsonPath: .status.reason, name: Reason, priority: 1, type: string}
    - {jsonPath: .metadata.creationTimestamp, name: Age, type: date}
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: 'One copy of a claim''s data to or from a BackupLocation, or one check or removal of such a copy.


          The backup controller creates and deletes these. They are cluster-scoped, so that no tenant can write one.'
        properties:
          apiVersion: {type: string}
          kind: {type: string}
          metadata: {type: object}
          spec:
            description: What to do, in which restic repository.
            properties:
              backupPath: {description: 'The backup''s NAMESPACE/NAME/UID, with which its restic snapshots are tagged.', type: string}
              claim: {description: 'With namespace, the claim that was backed up. Each has a repository of its own.', type: string}
              content: {description: 'For a Backup, the VolumeSnapshotContent to copy.', type: string}
              location: {description: A BackupLocation in the owner's namespace., type: string}
              namespace: {type: string}
              operation:
                enum: [Backup, Forget, Restore, Verify]
                type: string
              owner:
                description: The ApplicationBackup, or for a Restore the ApplicationRestore, that asked for the transfer.
                properties:
                  name: {type: string}
                  namespace: {type: string}
                  uid: {type: string}
                required: [name, namespace, uid]
                type: object
              percent: {default: 100, description: 'For a Verify, how much of the data to read.', format: int64, type: integer}
              resticSnapshot: {description: 'For a Restore or a Verify, the restic snapshot to read.', type: string}
              skipUnchangedFiles: {default: false, description: 'For a Backup, do not read a file whose size and modification
                  time are as in the last one.', type: boolean}
              target: {description: 'For a Restore, the NAMESPACE/NAME of the claim that is to get the volume.', type: string}
              volume:
                description: 'The volume to make for the mover: a clone of the snapshot, or the empty one to fill.'
                properties:
                  accessModes:
                    items: {type: string}
                    type: array
                  attributesClass: {description: Its VolumeAttributesClass., type: string}
                  node: {description: 'The node to make it for, if its class waits for a first consumer.', type: string}
                  size: {default: 0, description: In bytes., format: int64, type: integer}
                  storageClass: {type: string}
                type: object
            required: [backupPath, claim, location, namespace, operation, owner]
            type: object
          status:
            description: The progress and the result of the transfer.
            properties:
              active: {default: false, description: True from the start of an attempt until its pod and its temporary objects
                  are gone., type: boolean}
              attempt: {default: 0, format: int64, type: integer}
              bytesDone: {default: 0, format: int64, type: integer}
              bytesTotal: {default: 0, format: int64, type: integer}
              bytesUploaded: {default: 0, description: 'What a Backup has added to the repository, after deduplication and
                  compression.', format: int64, type: integer}
              damaged: {default: false, description: True if it failed because data in the repository is missing or changed.,
                type: boolean}
              lastError: {description: 'Why the last attempt that ended has failed, if it has.', type: string}
              lastProgressTime: {description: 'When the attempt began, last moved on, or ended.', format: date-time, type: string}
              namespace: {description: Where its Job and its temporary objects are. They have the transfer's name., type: string}
              phase:
                default: Queued
                enum: [Failed, Queued, Retrying, Running, Succeeded]
                type: string
              progressMark: {default: 0, description: 'A counter of the mover''s, which rises whenever restic moves on.',
                format: int64, type: integer}
              reason: {type: string}
              resticSnapshot: {description: The restic snapshot that a Backup has made., type: string}
              volume: {description: The PersistentVolume that a Restore has filled., type: string}
            type: object
        required: [spec]
        type: object
    served: true
    storage: true
    subresources:
      status: {}
