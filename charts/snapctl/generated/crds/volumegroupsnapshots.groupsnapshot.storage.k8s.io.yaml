# Written by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations: {api-approved.kubernetes.io: 'https://github.com/kubernetes-csi/external-snapshotter/pull/1337'}
  name: volumegroupsnapshots.groupsnapshot.storage.k8s.io
spec:
  group: groupsnapshot.storage.k8s.io
  names:
    kind: VolumeGroupSnapshot
    listKind: VolumeGroupSnapshotList
    plural: volumegroupsnapshots
    shortNames: [vgs]
    singular: volumegroupsnapshot
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - {jsonPath: .status.readyToUse, name: ReadyToUse, type: boolean}
    - {jsonPath: .spec.volumeGroupSnapshotClassName, name: VolumeGroupSnapshotClass, type: string}
    - {jsonPath: .status.boundVolumeGroupSnapshotContentName, name: VolumeGroupSnapshotContent, type: string}
    - {jsonPath: .status.creationTime, name: CreationTime, type: date}
    - {jsonPath: .metadata.creationTimestamp, name: Age, type: date}
    name: v1
    schema:
      openAPIV3Schema:
        description: A user's request for snapshots of several volumes at one instant. Each becomes a VolumeSnapshot.
        properties:
          apiVersion: {type: string}
          kind: {type: string}
          metadata: {type: object}
          spec:
            description: What to snapshot, and how.
            properties:
              source:
                description: 'Where the data comes from: claims, to take a new group snapshot, or a content, to adopt an existing
                  one.'
                properties:
                  selector:
                    description: The claims of the group's namespace that have all these labels and meet all these conditions.
                    properties:
                      matchExpressions:
                        items:
                          description: One condition on a label.
                          properties:
                            key: {type: string}
                            operator: {description: 'In, NotIn, Exists or DoesNotExist.', type: string}
                            values:
                              items: {type: string}
                              type: array
                          required: [key, operator]
                          type: object
                        type: array
                      matchLabels:
                        additionalProperties: {type: string}
                        type: object
                    type: object
                    x-kubernetes-map-type: atomic
                    x-kubernetes-validations:
                    - {message: it cannot be changed; create a new object instead, rule: self == oldSelf}
                  volumeGroupSnapshotContentName:
                    description: A VolumeGroupSnapshotContent that names this group.
                    type: string
                    x-kubernetes-validations:
                    - {message: it cannot be changed; create a new object instead, rule: self == oldSelf}
                type: object
                x-kubernetes-validations:
                - &id001 {message: selector cannot be removed, rule: '!has(oldSelf.selector) || has(self.selector)'}
                - &id002 {message: volumeGroupSnapshotContentName cannot be removed, rule: '!has(oldSelf.volumeGroupSnapshotContentName)
                    || has(self.volumeGroupSnapshotContentName)'}
                - &id003 {message: give either selector or volumeGroupSnapshotContentName, rule: (has(self.selector) && !has(self.volumeGroupSnapshotContentName))
                    || (!has(self.selector) && has(self.volumeGroupSnapshotContentName))}
              volumeGroupSnapshotClassName:
                description: The class to use. If left out, the default class of the volumes' driver is filled in.
                type: string
                x-kubernetes-validations:
                - {message: 'name a class, or leave this out', rule: size(self) > 0}
            required: [source]
            type: object
          status:
            description: The progress of the group snapshot, and the content that it is bound to.
            properties:
              boundVolumeGroupSnapshotContentName:
                description: The content that holds the data. Trust it only if that content names this group in turn.
                type: string
                x-kubernetes-validations:
                - {message: it cannot be changed; create a new object instead, rule: self == oldSelf}
              creationTime: {description: The moment whose data the group holds., format: date-time, type: string}
              error:
                description: The latest failure. The work is tried again, and this goes away when it succeeds.
                properties:
                  message: {description: What went wrong., type: string}
                  time: {description: When it first happened., format: date-time, type: string}
                type: object
              readyToUse: {description: Whether volumes can be restored from all its members., type: boolean}
            type: object
        required: [spec]
        type: object
    served: true
    storage: true
    subresources:
      status: {}
  - name: v1beta2
    schema:
      openAPIV3Schema:
        description: A user's request for snapshots of several volumes at one instant. Each becomes a VolumeSnapshot.
        properties:
          apiVersion: {type: string}
          kind: {type: string}
          metadata: {type: object}
          spec:
            description: What to snapshot, and how.
            properties:
              source:
                description: 'Where the data comes from: claims, to take a new group snapshot, or a content, to adopt an existing
                  one.'
                properties:
                  selector:
                    description: The claims of the group's namespace that have all these labels and meet all these conditions.
                    properties:
                      matchExpressions:
                        items:
                          description: One condition on a label.
                          properties:
                            key: {type: string}
                            operator: {description: 'In, NotIn, Exists or DoesNotExist.', type: string}
                            values:
                              items: {type: string}
                              type: array
                          required: [key, operator]
                          type: object
                        type: array
                      matchLabels:
                        additionalProperties: {type: string}
                        type: object
                    type: object
                    x-kubernetes-map-type: atomic
                    x-kubernetes-validations:
                    - {message: it cannot be changed; create a new object instead, rule: self == oldSelf}
                  volumeGroupSnapshotContentName:
                    description: A VolumeGroupSnapshotContent that names this group.
                    type: string
                    x-kubernetes-validations:
                    - {message: it cannot be changed; create a new object instead, rule: self == oldSelf}
                type: object
                x-kubernetes-validations:
                - *id001
                - *id002
                - *id003
              volumeGroupSnapshotClassName:
                description: The class to use. If left out, the default class of the volumes' driver is filled in.
                type: string
                x-kubernetes-validations:
                - {message: 'name a class, or leave this out', rule: size(self) > 0}
            required: [source]
            type: object
          status:
            description: The progress of the group snapshot, and the content that it is bound to.
            properties:
              boundVolumeGroupSnapshotContentName:
                description: The content that holds the data. Trust it only if that content names this group in turn.
                type: string
                x-kubernetes-validations:
                - {message: it cannot be changed; create a new object instead, rule: self == oldSelf}
              creationTime: {description: The moment whose data the group holds., format: date-time, type: string}
              error:
                description: The latest failure. The work is tried again, and this goes away when it succeeds.
                properties:
                  message: {description: What went wrong., type: string}
                  time: {description: When it first happened., format: date-time, type: string}
                type: object
              readyToUse: {description: Whether volumes can be restored from all its members., type: boolean}
            type: object
        required: [spec]
        type: object
    served: true
    storage: false
    subresources:
      status: {}
