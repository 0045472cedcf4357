# Written by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: volumesnapshotschedules.stork.libopenstorage.org}
spec:
  group: stork.libopenstorage.org
  names: {kind: VolumeSnapshotSchedule, listKind: VolumeSnapshotScheduleList, plural: volumesnapshotschedules, singular: volumesnapshotschedule}
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - {jsonPath: .spec.template.spec.persistentVolumeClaimName, name: Claim, type: string}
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
        description: Snapshots a claim by a policy, and prunes the old snapshots.
        properties:
          apiVersion: {type: string}
          kind: {type: string}
          metadata: {type: object}
          spec:
            description: What to snapshot, and by which policy.
            properties:
              postExecRule: {description: A Rule to run once each snapshot is cut., type: string}
              preExecRule: {description: A Rule to run before each snapshot. Rules need a controller with --enable-rules.,
                type: string}
              reclaimPolicy: {description: 'Delete or Retain: whether the runs go when the schedule does. Snapshots go by
                  default; backups stay.', type: string}
              schedulePolicyName: {description: 'A NamespacedSchedulePolicy of this namespace, else a SchedulePolicy.', type: string}
              suspend: {description: Start no runs. Old ones are still pruned., type: boolean}
              template:
                properties:
                  spec:
                    properties:
                      persistentVolumeClaimName: {description: The claim to snapshot., type: string}
                      snapshotDataName: {description: Not supported., type: string}
                      volumeSnapshotClassName: {description: 'By default the class named like the claim''s StorageClass, else
                          the driver''s default.', type: string}
                    type: object
                type: object
              timeout: {description: 'How long a run may take before it counts as failed, such as 30m. By default 1h.', type: string}
            type: object
          status:
            description: What has run, and what will.
            properties:
              conditions:
                description: Ready, Suspended and Pruning.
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
                    description: One run.
                    properties:
                      creationTimestamp: {format: date-time, type: string}
                      deleted: {description: Whether it was deleted before it finished., type: boolean}
                      finishTimestamp: {format: date-time, type: string}
                      message: {description: Why it failed., type: string}
                      name: {type: string}
                      status: {description: 'Pending, Ready or Error for a snapshot; for a backup, its own status.', type: string}
                    type: object
                  type: array
                description: The runs of each section, oldest first.
                type: object
              lastSlots:
                additionalProperties:
                  description: The latest slot that got a run.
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
