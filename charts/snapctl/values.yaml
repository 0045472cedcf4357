image:
  # No image is published: build the Dockerfile, push it, and name it here.
  repository: ""
  # By default the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# The account gets the rights of the enabled ones, and no others.
controllers:
  # Turn both off where the cluster runs a snapshot controller of its own. Group snapshots follow `snapshot`.
  snapshot: true
  content: true
  class-sync: true
  pvc-watcher: true
  schedule: true
  # It amounts to cluster-admin: it may read and write any object, grant any role, and exec in any pod.
  backup: false
  # Roll claims back in place. It may replace any claim, scale any workload, and delete any pod.
  rollback: false

# Turn a group off where the cluster has its own. Uninstalling never deletes them.
crds:
  snapshot: true
  # Those of VolumeGroupSnapshots, which need a CSI driver that takes groups.
  group: false
  stork: true

# Run the rules of snapshot schedules. It takes the right to exec in any pod.
enableRules: false
# Label each content with its volume's node, for CSI sidecars there. It takes the right to read nodes.
enableDistributedSnapshotting: false

rbac:
  # Let the ClusterRoles view, edit and admin use the namespaced kinds of the enabled controllers.
  aggregateClusterRoles: false

openshift:
  # Set no user, group or fsGroup on the controller's pods, so that OpenShift can assign them.
  enabled: false

backup:
  # Backups, restores and rollbacks in this namespace may cover others.
  adminNamespace: kube-system
  # The folder for file system locations, and the volume to mount there, which both replicas must share.
  root: ""
  volume: {}
  # A ConfigMap in this namespace whose key ca.crt holds private CAs, which every S3 location then trusts.
  caConfigMap: ""
  # The only servers that tenants' locations may name, such as minio.storage:9000 or "*.amazonaws.com". By default any.
  tenantEndpoints: []

# The pods that copy volume data to and from backup locations.
movers:
  # They run as root, and their Secrets hold keys, so let only administrators in. By default the chart creates one.
  namespace: ""
  # How many run at once.
  max: 4
  # One that makes no progress for this long is stopped.
  timeoutSeconds: 1800
  # Such as HTTPS_PROXY.
  env: []
  resources: {}
  priorityClassName: ""
  tolerations: []

replicas: 2
leaderElection:
  # Where the Lease is. By default the release's namespace.
  namespace: ""
disruptionBudget:
  enabled: true

# More flags of `snapctl run`, such as --worker-threads=20.
extraArgs: []
# Such as {name: TZ, value: Europe/Berlin}.
env: []
# As in a pod's volumes, and a container's volumeMounts.
extraVolumes: []
extraVolumeMounts: []
resources:
  requests: {cpu: 50m, memory: 128Mi}
serviceAccountAnnotations: {}
podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}

localDriver:
  enabled: false
  # It runs as root with a hostPath, so this namespace must allow privileged pods. By default the release's.
  namespace: ""
  root: /var/lib/snapctl
  storageClass:
    create: false
    name: snapctl-local
    # Make it the cluster's default StorageClass.
    defaultClass: false
    # Kubernetes does not let this change once the class exists.
    reclaimPolicy: Delete
  extraArgs: []
  extraVolumes: []
  extraVolumeMounts: []
  resources:
    requests: {cpu: 20m, memory: 128Mi}
  priorityClassName: ""
  nodeSelector: {}
  tolerations:
    - operator: Exists

monitoring:
  # The job label that the alerts select and the ServiceMonitor sets. By default the Deployment's name.
  job: ""
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  prometheusRule:
    enabled: false
    labels: {}
    # Where your copy of docs/monitoring.md is, for each alert's runbook_url.
    runbookUrl: ""
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}
  # A threshold is in seconds, but for the queue's, which is in keys.
  alerts:
    QueueBackingUp: {enabled: true, severity: warning, for: 15m, threshold: 100}
    SlowPasses: {enabled: true, severity: warning, for: 15m, threshold: 10}
    # Within the two minutes after which the liveness probe restarts the pod.
    StaleWatch: {enabled: true, severity: warning, for: 30s, threshold: 45}
    NoLeader: {enabled: true, severity: critical, for: 5m}
    SnapshotStuck: {enabled: true, severity: warning, for: 5m, threshold: 3600}
    ScheduleOverdue: {enabled: true, severity: warning, for: 5m}
    ClaimsDropped: {enabled: true, severity: warning, for: 5m}
    TransferFailed: {enabled: true, severity: warning, for: 0s}
    PruneFailing: {enabled: true, severity: warning, for: 1h}
    BackupNotVerified: {enabled: true, severity: critical, for: 5m}
