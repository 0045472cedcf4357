{{- with include "snapctl.storageClass" . }}
{{- $driver := $.Values.localDriver }}
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: {{ quote . }}
  labels: {{- include "snapctl.labels" $ | nindent 4 }}
  {{- if $driver.storageClass.defaultClass }}
  annotations:
    storageclass.kubernetes.io/is-default-class: "true"
  {{- end }}
provisioner: local.snapctl.io
reclaimPolicy: {{ $driver.storageClass.reclaimPolicy | default "Delete" }}
# A volume never leaves its node, so the scheduler must choose one on which the pod can run.
volumeBindingMode: WaitForFirstConsumer
{{- with $driver.nodeSelector }}
# On a node without the driver, a claim would wait for ever.
allowedTopologies:
  - matchLabelExpressions:
      {{- range $key, $value := . }}
      - {key: {{ quote $key }}, values: [{{ quote $value }}]}
      {{- end }}
{{- end }}
{{- end }}
