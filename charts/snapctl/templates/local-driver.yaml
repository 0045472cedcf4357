{{- with get (include "snapctl.components" . | fromYaml) "local-driver" }}
{{- $driver := $.Values.localDriver }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ .name }}
  namespace: {{ .namespace | quote }}
  labels: {{- include "snapctl.labels" $ | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "snapctl.selector" $ | nindent 6 }}
      app.kubernetes.io/component: local-driver
  template:
    metadata:
      labels: {{- include "snapctl.labels" $ | nindent 8 }}
        app.kubernetes.io/component: local-driver
    spec:
      serviceAccountName: {{ .name }}
      securityContext:
        runAsUser: 0
        runAsGroup: 0
        seccompProfile: {type: RuntimeDefault}
      {{- include "snapctl.optional" (pick $driver "priorityClassName" "nodeSelector" "tolerations") | indent 6 }}
      {{- include "snapctl.optional" (dict "imagePullSecrets" $.Values.image.pullSecrets) | indent 6 }}
      containers:
        - name: local-driver
          {{- include "snapctl.container" $ | nindent 10 }}
          args:
            - run
            - --controllers={{ .controllers }}
            - {{ printf "--local-root=%s" $driver.root | quote }}
            - --http-endpoint=:8080
            - --logging-format=json
            {{- range $driver.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          {{- include "snapctl.optional" (pick $driver "resources") | indent 10 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            # To read anyone's files, and give the copies their owners, modes and file capabilities.
            capabilities: {drop: [ALL], add: [CHOWN, DAC_OVERRIDE, FOWNER, FSETID, SETFCAP]}
          volumeMounts:
            # Volumes name their folders by the node's paths, so the path must be the same in here.
            - {name: root, mountPath: {{ quote $driver.root }}, mountPropagation: HostToContainer}
            {{- with $driver.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - name: root
          hostPath: {path: {{ quote $driver.root }}, type: DirectoryOrCreate}
        {{- with $driver.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
{{- end }}
