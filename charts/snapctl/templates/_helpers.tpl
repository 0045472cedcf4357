{{/*
`helm upgrade --reuse-values` uses the defaults of the chart that was installed, not those in this values.yaml.
So a template must work without any value that 0.1.0 lacked, and the schema must not require one.
*/}}

{{/* Short enough for the longest suffix, -local-driver. */}}
{{- define "snapctl.name" -}}
{{- ternary .Release.Name (printf "snapctl-%s" .Release.Name) (hasPrefix "snapctl" .Release.Name) | replace "." "-" | trunc 50 | trimSuffix "-" -}}
{{- end -}}

{{- define "snapctl.selector" -}}
app.kubernetes.io/name: snapctl
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "snapctl.labels" -}}
{{ include "snapctl.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "snapctl.job" -}}
{{- .Values.monitoring.job | default (include "snapctl.name" .) -}}
{{- end -}}

{{/* The Deployment's controllers, with commas between. */}}
{{- define "snapctl.controllers" -}}
{{- if ne .Values.controllers.snapshot .Values.controllers.content -}}
{{- fail "controllers.snapshot and controllers.content do one job; turn both on, or both off" -}}
{{- end -}}
{{- $names := list -}}
{{- range $name, $enabled := .Values.controllers -}}
{{- if $enabled }}{{ $names = append $names $name }}{{ end -}}
{{- end -}}
{{- if .Values.controllers.snapshot }}{{ $names = append $names "group" | sortAlpha }}{{ end -}}
{{- join "," $names | required "no controller is enabled; turn one on under controllers" -}}
{{- end -}}

{{/* The flags that take more rights, and whether each is on. */}}
{{- define "snapctl.switches" -}}
enable-rules: {{ .Values.enableRules }}
enable-distributed-snapshotting: {{ .Values.enableDistributedSnapshotting }}
{{- end -}}

{{/* The rules, CRDs and Leases that some controllers need. It takes (list $ "a,b"). */}}
{{- define "snapctl.needs" -}}
{{- $root := first . -}}
{{- $known := $root.Files.Get "generated/controllers.yaml" | fromYaml -}}
{{- $switches := include "snapctl.switches" $root | fromYaml -}}
{{- $rules := list -}}
{{- $crds := list -}}
{{- /* Upstream's Lease only with the controller that replaces upstream's: else the two would take turns. */ -}}
{{- /* Our own Lease always, so that old and new pods share one when the controllers change. */ -}}
{{- $leases := list (printf "%s-leader" (include "snapctl.name" $root)) -}}
{{- range splitList "," (last .) -}}
{{- $controller := get $known . -}}
{{- if $controller.lease }}{{ $leases = prepend $leases $controller.lease }}{{ end -}}
{{- $parts := list $controller -}}
{{- range $flag, $more := $controller.flags -}}
{{- if get $switches $flag }}{{ $parts = append $parts $more }}{{ end -}}
{{- end -}}
{{- range $parts -}}
{{- $rules = concat $rules .rules -}}
{{- $crds = concat $crds .crds -}}
{{- end -}}
{{- end -}}
{{- dict "rules" (uniq $rules) "crds" (uniq $crds) "leases" (uniq $leases) | toYaml -}}
{{- end -}}

{{/* What runs, by component: each has an account, a role and a Service. */}}
{{- define "snapctl.components" -}}
controller:
  name: {{ include "snapctl.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  controllers: {{ include "snapctl.controllers" . }}
{{- if .Values.localDriver.enabled }}
local-driver:
  name: {{ include "snapctl.name" . }}-local-driver
  namespace: {{ .Values.localDriver.namespace | default .Release.Namespace | quote }}
  controllers: local-driver
{{- end }}
{{- end -}}

{{/* The names of the CRDs that the components use, as a list. */}}
{{- define "snapctl.crds" -}}
{{- $names := list -}}
{{- range include "snapctl.components" . | fromYaml -}}
{{- $names = concat $names (include "snapctl.needs" (list $ .controllers) | fromYaml).crds -}}
{{- end -}}
{{- uniq $names | toYaml -}}
{{- end -}}

{{/* The name of the local driver's StorageClass, or nothing if the chart makes none. */}}
{{- define "snapctl.storageClass" -}}
{{- $class := .Values.localDriver.storageClass | default dict -}}
{{- if and .Values.localDriver.enabled $class.create }}{{ $class.name | default "snapctl-local" }}{{ end -}}
{{- end -}}

{{/* What the containers of both components share. */}}
{{- define "snapctl.container" -}}
{{- $repository := required "no image is published; build the Dockerfile, push it, and set image.repository" .Values.image.repository -}}
image: {{ printf "%s:%s" $repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
command: [snapctl]
ports:
  - {name: metrics, containerPort: 8080}
startupProbe:
  httpGet: {path: /healthz, port: metrics}
  periodSeconds: 2
  timeoutSeconds: 5
  failureThreshold: 60
livenessProbe:
  httpGet: {path: /healthz, port: metrics}
  timeoutSeconds: 5
readinessProbe:
  httpGet: {path: /readyz, port: metrics}
  timeoutSeconds: 5
terminationMessagePolicy: FallbackToLogsOnError
{{- end -}}

{{/* Those of a pod's fields that are set. It takes a dict of them. */}}
{{- define "snapctl.optional" -}}
{{- range $field, $value := . -}}
{{- if $value }}
{{ dict $field $value | toYaml }}
{{- end -}}
{{- end -}}
{{- end -}}

{{- define "snapctl.moverNamespace" -}}
{{- (.Values.movers | default dict).namespace | default (printf "%s-movers" (include "snapctl.name" .)) -}}
{{- end -}}

{{/* The controller's flags for its movers, as a list. */}}
{{- define "snapctl.moverFlags" -}}
{{- $movers := .Values.movers | default dict -}}
{{- $secrets := list -}}
{{- range .Values.image.pullSecrets }}{{ $secrets = append $secrets (printf "%s/%s" $.Release.Namespace .name) }}{{ end -}}
{{- $own := dict "imagePullPolicy" .Values.image.pullPolicy "imagePullSecrets" $secrets "backupVolume" .Values.backup.volume -}}
{{- $pod := merge $own (pick $movers "env" "resources" "priorityClassName" "tolerations") -}}
{{- $_ := set $pod "serviceAccountName" (printf "%s-mover" (include "snapctl.name" .)) -}}
- {{ printf "--mover-image=%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
- --mover-namespace={{ include "snapctl.moverNamespace" . }}
- {{ printf "--mover-pod=%s" (toJson $pod) | quote }}
{{- with $movers.max }}
- --max-movers={{ . }}
{{- end }}
{{- with $movers.timeoutSeconds }}
- --mover-timeout={{ int . }}
{{- end }}
{{- end -}}
