{{- if .Values.monitoring.serviceMonitor.enabled }}
{{- $namespaces := list }}
{{- range include "snapctl.components" . | fromYaml }}{{ $namespaces = append $namespaces .namespace }}{{ end }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "snapctl.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "snapctl.labels" . | nindent 4 }}
    {{- with .Values.monitoring.serviceMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  namespaceSelector:
    matchNames: {{ uniq $namespaces | toJson }}
  selector:
    matchLabels: {{- include "snapctl.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ .Values.monitoring.serviceMonitor.interval }}
      # A schedule's namespace label must win over the pod's.
      honorLabels: true
      relabelings:
        - {action: replace, targetLabel: job, replacement: {{ include "snapctl.job" . | quote }}}
{{- end }}
