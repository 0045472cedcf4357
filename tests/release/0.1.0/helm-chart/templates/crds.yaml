{{- /* Templates, since Helm never upgrades a crds/ folder. Kept, since a CRD takes all its objects with it. */ -}}
{{- $wanted := dict "snapshot.storage.k8s.io" .Values.crds.snapshot "stork.libopenstorage.org" .Values.crds.stork -}}
{{- $names := list -}}
{{- range include "snapctl.components" . | fromYaml -}}
{{- $names = concat $names (include "snapctl.needs" (list $ .controllers) | fromYaml).crds -}}
{{- end -}}
{{- range uniq $names }}
{{- $crd := $.Files.Get (printf "generated/crds/%s.yaml" .) | fromYaml }}
{{- if get $wanted $crd.spec.group }}
---
{{ dict "metadata" (dict "annotations" (dict "helm.sh/resource-policy" "keep")) | merge $crd | toYaml }}
{{- end }}
{{- end }}
