{{- if dig "rbac" "aggregateClusterRoles" false .Values.AsMap }}
{{- $exceptions := .Files.Get "files/user-roles.yaml" | fromYaml }}
{{- $read := list "get" "list" "watch" }}
{{- $write := concat $read (list "create" "update" "patch" "delete" "deletecollection") }}
{{- $rules := dict "view" list "edit" list }}
{{- range include "snapctl.crds" . | fromYamlArray }}
{{- $spec := ($.Files.Get (printf "generated/crds/%s.yaml" .) | fromYaml).spec }}
{{- $exception := get $exceptions . | default dict }}
{{- /* Never a cluster-scoped kind: whoever writes a VolumeSnapshotContent can reach any namespace's data. */}}
{{- if and (eq $spec.scope "Namespaced") (or (not $exception.needs) (get $.Values.controllers $exception.needs)) }}
{{- $kind := dict "apiGroups" (list $spec.group) "resources" (list $spec.names.plural) }}
{{- $_ := set $rules "edit" (append $rules.edit (merge (dict "verbs" $write) $kind)) }}
{{- if not $exception.secret }}
{{- $_ := set $rules "view" (append $rules.view (merge (dict "verbs" $read) $kind)) }}
{{- end }}
{{- end }}
{{- end }}
{{- range $role, $its := $rules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ printf "%s:%s:%s" $.Release.Namespace (include "snapctl.name" $) $role | quote }}
  labels: {{- include "snapctl.labels" $ | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
rules: {{- toYaml $its | nindent 2 }}
{{- end }}
{{- end }}
