# As OpenShift does, give a pod that names no user one that is in no passwd file, with the group root.
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: assign-user
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  matchConditions:
    - {name: no-user, expression: "!has(object.spec.securityContext.runAsUser)"}
  reinvocationPolicy: Never
  mutations:
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: >
          Object{spec: Object.spec{securityContext: Object.spec.securityContext{runAsUser: 54321, fsGroup: 54321}}}
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: assign-user
spec:
  policyName: assign-user
