# Written by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: namespacedschedulepolicies.stork.libopenstorage.org}
spec:
  group: stork.libopenstorage.org
  names: {kind: NamespacedSchedulePolicy, listKind: NamespacedSchedulePolicyList, plural: namespacedschedulepolicies, singular: namespacedschedulepolicy}
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A timetable for the schedules of one namespace. It hides a SchedulePolicy of the same name.
        properties:
          apiVersion: {type: string}
          kind: {type: string}
          metadata: {type: object}
          policy:
            description: When to run, and what to keep. Each section keeps its own runs.
            properties:
              cron:
                description: A run whenever a cron expression matches. It keeps 10.
                properties:
                  expression: {description: 'Five fields: minute, hour, day of the month, month, weekday.', type: string}
                  options:
                    additionalProperties: {type: string}
                    description: Annotations for each snapshot, or options for each backup.
                    type: object
                  retain: {description: 'How many successful runs of this section to keep. Left out or 0, the section''s default.',
                    format: int64, type: integer}
                type: object
              daily:
                description: A run each day. It keeps 30.
                properties:
                  forceFullSnapshotDay: {description: A weekday on which Portworx is asked for a full snapshot., type: string}
                  options:
                    additionalProperties: {type: string}
                    description: Annotations for each snapshot, or options for each backup.
                    type: object
                  retain: {description: 'How many successful runs of this section to keep. Left out or 0, the section''s default.',
                    format: int64, type: integer}
                  time: {description: 'The time of day, such as 10:30PM or 22:30.', type: string}
                type: object
              interval:
                description: A run at once, and then at a fixed interval counted from the schedule's creation. It keeps 10.
                properties:
                  intervalMinutes: {description: At least 1., format: int64, type: integer}
                  options:
                    additionalProperties: {type: string}
                    description: Annotations for each snapshot, or options for each backup.
                    type: object
                  retain: {description: 'How many successful runs of this section to keep. Left out or 0, the section''s default.',
                    format: int64, type: integer}
                type: object
              monthly:
                description: A run each month. It keeps 12.
                properties:
                  date: {description: 'The day of the month, from 1 to 31. In a shorter month it means the last day.', format: int64,
                    type: integer}
                  options:
                    additionalProperties: {type: string}
                    description: Annotations for each snapshot, or options for each backup.
                    type: object
                  retain: {description: 'How many successful runs of this section to keep. Left out or 0, the section''s default.',
                    format: int64, type: integer}
                  time: {description: 'The time of day, such as 10:30PM or 22:30.', type: string}
                type: object
              timeZone: {description: 'An IANA zone, such as Europe/Berlin. Left out, the controller''s own.', type: string}
              weekly:
                description: A run each week. It keeps 7.
                properties:
                  day: {description: 'The weekday, such as Sunday or sun.', type: string}
                  options:
                    additionalProperties: {type: string}
                    description: Annotations for each snapshot, or options for each backup.
                    type: object
                  retain: {description: 'How many successful runs of this section to keep. Left out or 0, the section''s default.',
                    format: int64, type: integer}
                  time: {description: 'The time of day, such as 10:30PM or 22:30.', type: string}
                type: object
            type: object
        type: object
    served: true
    storage: true
