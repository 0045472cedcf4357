# JOB and THRESHOLD are filled in from the values. An alert with `needs` is left out without that controller.
QueueBackingUp:
  expr: sum by (controller) (workqueue_depth{JOB}) > THRESHOLD
  summary: "{{ $value }} keys are waiting for the {{ $labels.controller }} controller."
SlowPasses:
  # Copying a volume and making or restoring a backup are slow by nature.
  expr: >-
    histogram_quantile(0.99, sum by (controller, le) (rate(
    controller_runtime_reconcile_time_seconds_bucket{JOB, controller!~"local.snapctl.io-.*|backup|backup-sync|restore"}[5m]
    ))) > THRESHOLD
  summary: "The slowest passes of the {{ $labels.controller }} controller take {{ $value | humanizeDuration }}."
StaleWatch:
  expr: max by (instance, resource) (informer_watch_age_seconds{JOB}) > THRESHOLD
  summary: "{{ $labels.instance }} has heard nothing of {{ $labels.resource }} for {{ $value | humanizeDuration }}."
NoLeader:
  # True also when no replica answers at all.
  expr: absent(leader_election_master_status{JOB} == 1)
  summary: No replica of snapctl holds the Lease, so its controllers do nothing.
SnapshotStuck:
  needs: snapshot
  expr: max by (state) (snapctl_snapshot_oldest_age_seconds{JOB, state!="ready"}) > THRESHOLD
  summary: "A VolumeSnapshot is still {{ $labels.state }} after {{ $value | humanizeDuration }}."
ScheduleOverdue:
  needs: schedule
  expr: max by (kind, namespace, name) (snapctl_schedule_overdue{JOB}) == 1
  summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} has a slot with no success."
ClaimsDropped:
  needs: schedule
  expr: max by (kind, namespace, name) (snapctl_schedule_claims_dropped{JOB}) == 1
  summary: "A claim is gone from the runs of {{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }}, and its last run will expire."
TransferFailed:
  needs: backup
  expr: sum by (operation) (increase(snapctl_transfer_attempts_total{JOB, phase="Failed"}[1h])) > 0
  summary: "A {{ $labels.operation }} of volume data has failed within the last hour."
PruneFailing:
  needs: backup
  expr: max by (namespace, name) (snapctl_prunes_failing{JOB}) > 0
  summary: "The data of deleted backups is not being removed from BackupLocation {{ $labels.namespace }}/{{ $labels.name }}."
BackupNotVerified:
  needs: backup
  expr: count by (namespace, name, result) (snapctl_backup_verified_timestamp_seconds{JOB, result!="Verified"})
  summary: "The verification of backup {{ $labels.namespace }}/{{ $labels.name }} has ended as {{ $labels.result }}."
