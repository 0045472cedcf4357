{{- range $component, $its := include "snapctl.components" . | fromYaml }}
{{- $needs := include "snapctl.needs" (list $ $its.controllers) | fromYaml }}
{{- $role := printf "%s:%s" $.Release.Namespace $its.name | quote }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $its.name }}
  namespace: {{ $its.namespace | quote }}
  labels: {{- include "snapctl.labels" $ | nindent 4 }}
  {{- if and (eq $component "controller") $.Values.serviceAccountAnnotations }}
  annotations: {{- toYaml $.Values.serviceAccountAnnotations | nindent 4 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $role }}
  labels: {{- include "snapctl.labels" $ | nindent 4 }}
rules: {{- toYaml $needs.rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $role }}
  labels: {{- include "snapctl.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $role }}}
subjects:
  - {kind: ServiceAccount, name: {{ $its.name }}, namespace: {{ $its.namespace | quote }}}
{{- if eq $component "controller" }}
{{- $home := $.Values.leaderElection.namespace | default $.Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $role }}
  namespace: {{ $home }}
  labels: {{- include "snapctl.labels" $ | nindent 4 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ $needs.lease }}]
    verbs: [get, list, update, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $role }}
  namespace: {{ $home }}
  labels: {{- include "snapctl.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $role }}}
subjects:
  - {kind: ServiceAccount, name: {{ $its.name }}, namespace: {{ $its.namespace | quote }}}
{{- end }}
{{- end }}
