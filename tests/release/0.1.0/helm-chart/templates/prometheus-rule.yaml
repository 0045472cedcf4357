{{- $rule := .Values.monitoring.prometheusRule }}
{{- if $rule.enabled }}
{{- $job := printf "job=%q" (include "snapctl.job" .) }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "snapctl.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "snapctl.labels" . | nindent 4 }}
    {{- with $rule.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  groups:
    - name: snapctl
      rules:
        {{- range $name, $alert := .Files.Get "files/alerts.yaml" | fromYaml }}
        {{- $settings := get $.Values.monitoring.alerts $name }}
        {{- if and $settings.enabled (or (not $alert.needs) (get $.Values.controllers $alert.needs)) }}
        - alert: Snapctl{{ $name }}
          expr: {{ $alert.expr | replace "THRESHOLD" (toString $settings.threshold) | replace "JOB" $job | quote }}
          for: {{ $settings.for }}
          labels:
            severity: {{ quote $settings.severity }}
          annotations:
            summary: {{ quote $alert.summary }}
            {{- with $rule.runbookUrl }}
            runbook_url: {{ printf "%s#snapctl%s" . (lower $name) | quote }}
            {{- end }}
        {{- end }}
        {{- end }}
{{- end }}
