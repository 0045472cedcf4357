{{- if .Values.monitoring.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "snapctl.name" . }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "snapctl.labels" . | nindent 4 }}
    {{- with .Values.monitoring.dashboard.labels }}{{ toYaml . | nindent 4 }}{{ end }}
data:
  snapctl.json: | {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
