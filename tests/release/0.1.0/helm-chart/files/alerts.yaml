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
