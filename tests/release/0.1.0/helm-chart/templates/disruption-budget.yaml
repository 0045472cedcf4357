{{- if .Values.disruptionBudget.enabled }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "snapctl.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "snapctl.labels" . | nindent 4 }}
spec:
  # Not minAvailable, which would block every drain of a single replica.
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "snapctl.selector" . | nindent 6 }}
      app.kubernetes.io/component: controller
{{- end }}
