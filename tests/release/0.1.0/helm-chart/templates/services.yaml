{{- range $component, $its := include "snapctl.components" . | fromYaml }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $its.name }}
  namespace: {{ $its.namespace | quote }}
  labels: {{- include "snapctl.labels" $ | nindent 4 }}
spec:
  clusterIP: None
  # An unready replica is the one whose metrics matter most.
  publishNotReadyAddresses: true
  selector: {{- include "snapctl.selector" $ | nindent 4 }}
    app.kubernetes.io/component: {{ $component }}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
{{- end }}
