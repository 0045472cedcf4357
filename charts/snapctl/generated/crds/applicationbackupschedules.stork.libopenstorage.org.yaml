# Written by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: applicationbackupschedules.stork.libopenstorage.org}
spec:
  group: stork.libopenstorage.org
  names: {kind: ApplicationBackupSchedule, listKind: ApplicationBackupScheduleList, plural: applicationbackupschedules, singular: applicationbackupschedule}
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - {jsonPath: .spec.schedulePolicyName, name: Policy, type: string}
    - {jsonPath: '.status.conditions[?(@.type=="Ready")].status', name: Ready, type: string}
    - {jsonPath: '.status.conditions[?(@.type=="Ready")].reason', name: Reason, type: string}
    - {jsonPath: .status.lastSuccessTime, name: Last Success, type: date}
    - {jsonPath: .status.nextRunTime, name: Next Run, type: string}
    - {jsonPath: '.status.conditions[?(@.type=="Ready")].message', name: Message, priority: 1, type: string}
    - {jsonPath: .metadata.creationTimestamp, name: Age, type: date}
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Creates ApplicationBackups by a policy, and prunes the old ones.
        properties:
          apiVersion: {type: string}
          kind: {type: string}
          metadata: {type: object}
          spec:
            description: What to back up, and by which policy.
            properties:
              backupType: {description: Unused., type: string}
              reclaimPolicy: {description: 'Delete or Retain: whether the runs go when the schedule does. Snapshots go by
                  default; backups stay.', type: string}
              schedulePolicyName: {description: 'A NamespacedSchedulePolicy of this namespace, else a SchedulePolicy.', type: string}
              suspend: {description: Start no runs. Old ones are still pruned., type: boolean}
              template:
                description: The template for each backup.
                properties:
                  spec:
                    description: What to back up, and where to.
                    properties:
                      backupLocation: {description: A BackupLocation in this namespace., type: string}
                      backupObjectType: {type: string}
                      backupType: {description: 'Generic also copies each volume''s data to the location. Normal, the default,
                          leaves it in storage snapshots.', type: string}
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
                      reclaimPolicy: {description: 'Delete (the default) or Retain: whether deleting this object also deletes
                          its files and snapshots.', type: string}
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
                type: object
              timeout: {description: 'How long a run may take before it counts as failed, such as 30m. By default 1h.', type: string}
            type: object
          status:
            description: The schedule's past runs, its next run and its health.
            properties:
              conditions:
                description: Ready, Suspended and Pruning; and, while they apply, ClaimsDropped and SettingsIgnored.
                items:
                  description: One aspect of an object's state.
                  properties:
                    lastTransitionTime: {description: When the status last changed., format: date-time, type: string}
                    message: {description: 'Why, for people.', type: string}
                    observedGeneration: {description: The generation of the object that this is about., format: int64, type: integer}
                    reason: {description: 'Why, as one CamelCase word.', type: string}
                    status:
                      description: Whether it holds.
                      enum: ['False', 'True', Unknown]
                      type: string
                    type: {description: 'The aspect, such as Ready.', type: string}
                  required: [status, type]
                  type: object
                type: array
                x-kubernetes-list-map-keys: [type]
                x-kubernetes-list-type: map
              items:
                additionalProperties:
                  items:
                    description: One snapshot or backup that the schedule created, and its result.
                    properties:
                      creationTimestamp: {format: date-time, type: string}
                      deleted: {description: Whether it was deleted before it finished., type: boolean}
                      finishTimestamp: {format: date-time, type: string}
                      message: {description: Why it failed., type: string}
                      name: {type: string}
                      status: {description: 'Pending, Ready or Error for a snapshot; for a backup, its own status.', type: string}
                    type: object
                  type: array
                description: The newest 100 runs of each section, oldest first.
                type: object
              lastSlots:
                additionalProperties:
                  description: The latest scheduled time for which a run was started, and how its attempts went.
                  properties:
                    attempts: {format: int64, type: integer}
                    slot: {format: date-time, type: string}
                    succeeded: {type: boolean}
                  required: [attempts, slot, succeeded]
                  type: object
                description: For each section, the last slot served, so that none is lost or repeated.
                type: object
              lastSuccessTime: {description: When the newest successful run began., format: date-time, type: string}
              nextRunTime: {format: date-time, type: string}
              overdueTime: {description: 'From when the schedule counts as overdue, unless a run succeeds.', format: date-time,
                type: string}
              resumedTime: {description: When the schedule was last resumed. Earlier slots do not run., format: date-time,
                type: string}
            type: object
        required: [spec]
        type: object
    served: true
    storage: true
    subresources:
      status: {}
