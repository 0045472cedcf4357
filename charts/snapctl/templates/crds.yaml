{{- /* Templates, since Helm never upgrades a crds/ folder. Kept, since a CRD takes all its objects with it. */ -}}
{{- $wanted := dict "snapshot.storage.k8s.io" .Values.crds.snapshot "groupsnapshot.storage.k8s.io" .Values.crds.group "stork.libopenstorage.org" .Values.crds.stork "snapctl.io" true -}}
{{- range include "snapctl.crds" . | fromYamlArray }}
{{- $crd := $.Files.Get (printf "generated/crds/%s.yaml" .) | fromYaml }}
{{- if get $wanted $crd.spec.group }}
---
{{ dict "metadata" (dict "annotations" (dict "helm.sh/resource-policy" "keep")) | merge $crd | toYaml }}
{{- end }}
{{- end }}
