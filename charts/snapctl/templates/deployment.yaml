{{- $controllers := include "snapctl.controllers" . }}
{{- $backup := .Values.controllers.backup | ternary .Values.backup dict }}
{{- if ne (empty $backup.root) (empty $backup.volume) }}
{{- fail "backup.root is where backup.volume is mounted; set both, or neither" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "snapctl.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "snapctl.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "snapctl.selector" . | nindent 6 }}
      app.kubernetes.io/component: controller
  template:
    metadata:
      labels: {{- include "snapctl.labels" . | nindent 8 }}
        app.kubernetes.io/component: controller
        {{- with .Values.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      {{- include "snapctl.optional" (dict "annotations" .Values.podAnnotations) | indent 6 }}
    spec:
      serviceAccountName: {{ include "snapctl.name" . }}
      securityContext:
        runAsNonRoot: true
        {{- if not (dig "openshift" "enabled" false .Values.AsMap) }}
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        {{- end }}
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "snapctl.selector" . | nindent 14 }}
              app.kubernetes.io/component: controller
      {{- include "snapctl.optional" (pick .Values "priorityClassName" "nodeSelector" "tolerations" "affinity") | indent 6 }}
      {{- include "snapctl.optional" (dict "imagePullSecrets" .Values.image.pullSecrets) | indent 6 }}
      containers:
        - name: controller
          {{- include "snapctl.container" . | nindent 10 }}
          args:
            - run
            - --controllers={{ $controllers }}
            - --leader-election
            {{- range $index, $lease := (include "snapctl.needs" (list . $controllers) | fromYaml).leases }}
            - --leader-election-{{ eq $index 0 | ternary "id" "also" }}={{ $lease }}
            {{- end }}
            - --leader-election-namespace={{ .Values.leaderElection.namespace | default .Release.Namespace }}
            - --http-endpoint=:8080
            - --logging-format=json
            {{- range $flag, $on := include "snapctl.switches" . | fromYaml }}
            {{- if $on }}
            - --{{ $flag }}
            {{- end }}
            {{- end }}
            {{- if and .Values.backup.adminNamespace (or .Values.controllers.backup .Values.controllers.rollback) }}
            - --admin-namespace={{ .Values.backup.adminNamespace }}
            {{- end }}
            {{- with $backup.root }}
            - {{ printf "--backup-root=%s" . | quote }}
            {{- end }}
            {{- if $backup.caConfigMap }}
            - --backup-ca-file=/etc/snapctl/backup-ca/ca.crt
            {{- end }}
            {{- with $backup.tenantEndpoints }}
            - {{ printf "--tenant-endpoints=%s" (join "," .) | quote }}
            {{- end }}
            {{- if $backup }}
            {{- include "snapctl.moverFlags" . | nindent 12 }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- include "snapctl.optional" (pick .Values "env" "resources") | indent 10 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- with $backup.root }}
            - {name: backups, mountPath: {{ quote . }}}
            {{- end }}
            {{- if $backup.caConfigMap }}
            - {name: backup-ca, mountPath: /etc/snapctl/backup-ca, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- with $backup.caConfigMap }}
        {{- /* Optional, so that a missing ConfigMap stops only the S3 locations, and not every controller. */}}
        - {name: backup-ca, configMap: {name: {{ quote . }}, optional: true}}
        {{- end }}
        {{- with $backup.volume }}
        - name: backups
          {{- toYaml . | nindent 10 }}
        {{- end }}
        {{- with .Values.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
