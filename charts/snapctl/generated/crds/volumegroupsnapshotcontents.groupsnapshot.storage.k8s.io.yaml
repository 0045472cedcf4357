# Written by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations: {api-approved.kubernetes.io: 'https://github.com/kubernetes-csi/external-snapshotter/pull/1337'}
  name: volumegroupsnapshotcontents.groupsnapshot.storage.k8s.io
spec:
  group: groupsnapshot.storage.k8s.io
  names:
    kind: VolumeGroupSnapshotContent
    listKind: VolumeGroupSnapshotContentList
    plural: volumegroupsnapshotcontents
    shortNames: [vgsc, vgscs]
    singular: volumegroupsnapshotcontent
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - {jsonPath: .status.readyToUse, name: ReadyToUse, type: boolean}
    - {jsonPath: .spec.deletionPolicy, name: DeletionPolicy, type: string}
    - {jsonPath: .spec.driver, name: Driver, type: string}
    - {jsonPath: .spec.volumeGroupSnapshotClassName, name: VolumeGroupSnapshotClass, type: string}
    - {jsonPath: .spec.volumeGroupSnapshotRef.namespace, name: VolumeGroupSnapshotNamespace, type: string}
    - {jsonPath: .spec.volumeGroupSnapshotRef.name, name: VolumeGroupSnapshot, type: string}
    - {jsonPath: .metadata.creationTimestamp, name: Age, type: date}
    name: v1
    schema:
      openAPIV3Schema:
        description: One group snapshot in a storage system.
        properties:
          apiVersion: {type: string}
          kind: {type: string}
          metadata: {type: object}
          spec:
            description: The group snapshot in storage that this content stands for, and the VolumeGroupSnapshot that it belongs
              to.
            properties:
              deletionPolicy:
                description: Whether this content and its data are deleted with the VolumeGroupSnapshot, or retained.
                enum: [Delete, Retain]
                type: string
              driver:
                description: The CSI driver that serves it.
                type: string
                x-kubernetes-validations:
                - {message: it cannot be changed; create a new object instead, rule: self == oldSelf}
              source:
                description: The storage system's names for the volumes to snapshot, or for a group snapshot that exists already.
                properties:
                  groupSnapshotHandles:
                    description: The storage system's names for a group snapshot that exists already, and for its members.
                    properties:
                      volumeGroupSnapshotHandle: {type: string}
                      volumeSnapshotHandles:
                        items: {type: string}
                        type: array
                    required: [volumeGroupSnapshotHandle, volumeSnapshotHandles]
                    type: object
                    x-kubernetes-validations:
                    - {message: it cannot be changed; create a new object instead, rule: self == oldSelf}
                  volumeHandles:
                    items: {type: string}
                    type: array
                    x-kubernetes-validations:
                    - {message: it cannot be changed; create a new object instead, rule: self == oldSelf}
                type: object
                x-kubernetes-validations:
                - &id001 {message: volumeHandles cannot be removed, rule: '!has(oldSelf.volumeHandles) || has(self.volumeHandles)'}
                - &id002 {message: groupSnapshotHandles cannot be removed, rule: '!has(oldSelf.groupSnapshotHandles) || has(self.groupSnapshotHandles)'}
                - &id003 {message: give either volumeHandles or groupSnapshotHandles, rule: (has(self.volumeHandles) && !has(self.groupSnapshotHandles))
                    || (!has(self.volumeHandles) && has(self.groupSnapshotHandles))}
              volumeGroupSnapshotClassName:
                description: The class that it was made with, which may have gone since.
                type: string
                x-kubernetes-validations:
                - {message: it cannot be changed; create a new object instead, rule: self == oldSelf}
              volumeGroupSnapshotRef:
                description: The VolumeGroupSnapshot that this content is for. Its UID is filled in when the two are bound.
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
                - &id004 {message: give the group's name and namespace, rule: has(self.name) && has(self.__namespace__)}
                - &id005 {message: the group's name and namespace cannot be changed, rule: self.name == oldSelf.name && self.__namespace__
                    == oldSelf.__namespace__}
                - &id006 {message: the group's UID cannot be changed, rule: '!has(oldSelf.uid) || (has(self.uid) && self.uid
                    == oldSelf.uid)'}
            required: [deletionPolicy, driver, source, volumeGroupSnapshotRef]
            type: object
          status:
            description: What the storage system reports about the group snapshot.
            properties:
              creationTime: {description: The moment whose data the group holds., format: date-time, type: string}
              error:
                description: The latest failure. The work is tried again, and this goes away when it succeeds.
                properties:
                  message: {description: What went wrong., type: string}
                  time: {description: When it first happened., format: date-time, type: string}
                type: object
              readyToUse: {description: Whether volumes can be restored from all its members., type: boolean}
              volumeGroupSnapshotHandle:
                description: The storage system's name for the group snapshot.
                type: string
                x-kubernetes-validations:
                - {message: it cannot be changed; create a new object instead, rule: self == oldSelf}
              volumeSnapshotInfoList:
                items:
                  description: What the storage system reported about the snapshot of one volume, when it cut the group.
                  properties:
                    creationTime: {description: In nanoseconds since 1970., format: int64, type: integer}
                    readyToUse: {type: boolean}
                    restoreSize: {format: int64, type: integer}
                    snapshotHandle: {type: string}
                    volumeHandle: {type: string}
                  type: object
                type: array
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
        description: One group snapshot in a storage system.
        properties:
          apiVersion: {type: string}
          kind: {type: string}
          metadata: {type: object}
          spec:
            description: The group snapshot in storage that this content stands for, and the VolumeGroupSnapshot that it belongs
              to.
            properties:
              deletionPolicy:
                description: Whether this content and its data are deleted with the VolumeGroupSnapshot, or retained.
                enum: [Delete, Retain]
                type: string
              driver:
                description: The CSI driver that serves it.
                type: string
                x-kubernetes-validations:
                - {message: it cannot be changed; create a new object instead, rule: self == oldSelf}
              source:
                description: The storage system's names for the volumes to snapshot, or for a group snapshot that exists already.
                properties:
                  groupSnapshotHandles:
                    description: The storage system's names for a group snapshot that exists already, and for its members.
                    properties:
                      volumeGroupSnapshotHandle: {type: string}
                      volumeSnapshotHandles:
                        items: {type: string}
                        type: array
                    required: [volumeGroupSnapshotHandle, volumeSnapshotHandles]
                    type: object
                    x-kubernetes-validations:
                    - {message: it cannot be changed; create a new object instead, rule: self == oldSelf}
                  volumeHandles:
                    items: {type: string}
                    type: array
                    x-kubernetes-validations:
                    - {message: it cannot be changed; create a new object instead, rule: self == oldSelf}
                type: object
                x-kubernetes-validations:
                - *id001
                - *id002
                - *id003
              volumeGroupSnapshotClassName:
                description: The class that it was made with, which may have gone since.
                type: string
                x-kubernetes-validations:
                - {message: it cannot be changed; create a new object instead, rule: self == oldSelf}
              volumeGroupSnapshotRef:
                description: The VolumeGroupSnapshot that this content is for. Its UID is filled in when the two are bound.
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
                - *id004
                - *id005
                - *id006
            required: [deletionPolicy, driver, source, volumeGroupSnapshotRef]
            type: object
          status:
            description: What the storage system reports about the group snapshot.
            properties:
              creationTime: {description: The moment whose data the group holds., format: date-time, type: string}
              error:
                description: The latest failure. The work is tried again, and this goes away when it succeeds.
                properties:
                  message: {description: What went wrong., type: string}
                  time: {description: When it first happened., format: date-time, type: string}
                type: object
              readyToUse: {description: Whether volumes can be restored from all its members., type: boolean}
              volumeGroupSnapshotHandle:
                description: The storage system's name for the group snapshot.
                type: string
                x-kubernetes-validations:
                - {message: it cannot be changed; create a new object instead, rule: self == oldSelf}
              volumeSnapshotInfoList:
                items:
                  description: What the storage system reported about the snapshot of one volume, when it cut the group.
                  properties:
                    creationTime: {description: In nanoseconds since 1970., format: int64, type: integer}
                    readyToUse: {type: boolean}
                    restoreSize: {format: int64, type: integer}
                    snapshotHandle: {type: string}
                    volumeHandle: {type: string}
                  type: object
                type: array
            type: object
        required: [spec]
        type: object
    served: true
    storage: false
    subresources:
      status: {}
