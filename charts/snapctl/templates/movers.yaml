{{- if .Values.controllers.backup }}
{{- $movers := .Values.movers | default dict }}
{{- if not $movers.namespace }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ include "snapctl.moverNamespace" . }}
  labels: {{- include "snapctl.labels" . | nindent 4 }}
    {{- /* Movers run as root, and read the local driver's snapshots through a hostPath. */}}
    {{- $needsHost := or .Values.localDriver.enabled (hasKey .Values.backup.volume "hostPath") }}
    pod-security.kubernetes.io/enforce: {{ ternary "privileged" "baseline" $needsHost }}
  annotations:
    {{- /* It may hold a claim for the backup volume. */}}
    helm.sh/resource-policy: keep
{{- end }}
---
{{- /* It has no rights in the cluster. Only movers for a location that uses the controller's cloud identity get it. */}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "snapctl.name" . }}-mover
  namespace: {{ include "snapctl.moverNamespace" . | quote }}
  labels: {{- include "snapctl.labels" . | nindent 4 }}
  {{- include "snapctl.optional" (dict "annotations" .Values.serviceAccountAnnotations) | indent 2 }}
automountServiceAccountToken: false
{{- end }}
