# Written by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: rules.stork.libopenstorage.org}
spec:
  group: stork.libopenstorage.org
  names: {kind: Rule, listKind: RuleList, plural: rules, singular: rule}
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Commands to run in pods, before or after snapshots.
        properties:
          apiVersion: {type: string}
          kind: {type: string}
          metadata: {type: object}
          rules:
            items:
              description: Commands for some pods.
              properties:
                actions:
                  items:
                    description: One command.
                    properties:
                      background: {description: 'Keep it running until the snapshots are cut. It must call ${WAIT_CMD} when
                          it is ready for them.', type: boolean}
                      runInSinglePod: {description: Run it in only the first pod by name., type: boolean}
                      type: {description: Always command., type: string}
                      value: {description: It is run with sh -c., type: string}
                    type: object
                  type: array
                container: {description: 'Needed if a pod has several, and no default.', type: string}
                podSelector:
                  additionalProperties: {type: string}
                  description: The labels of the pods. Left out, every pod of the namespace.
                  type: object
              type: object
            type: array
        type: object
    served: true
    storage: true
