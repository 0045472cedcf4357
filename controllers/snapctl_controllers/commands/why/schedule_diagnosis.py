"""Pure rules: why a schedule is unhealthy, and what a person can do about it."""

from datetime import datetime

from snapctl_controllers.api.schedules import (
    WAITING_FOR_CLAIM,
    WAITING_FOR_CLASS,
    WAITING_FOR_RULE,
    Schedule,
    VolumeSnapshotSchedule,
)
from snapctl_controllers.commands.common.schedule_health import condition_of, health_of
from snapctl_controllers.commands.why.diagnosis import Finding

_READ_SCHEDULE_LOG = "read the schedule controller's log"
# The advice for each reason of a schedule's Ready condition.
_SCHEDULE_ADVICE = {
    "InvalidSpec": "correct the schedule's spec",
    "Unsupported": "correct the schedule's spec, or the controller's flags",
    "MissingPolicy": "create the policy, or correct spec.schedulePolicyName",
    "InvalidPolicy": "correct the policy",
    "InvalidRule": "create or correct the Rule",
    "MissingClass": "create the VolumeSnapshotClass, or name another",
    "EmptyRun": "restore what is missing, or correct what spec.template selects",
    "PostRuleFailed": "check that the application is not frozen, and correct the post rule",
    "LastRunFailed": "fix what made the run fail, and wait for the next",
    WAITING_FOR_CLAIM: "check the claim with snapctl why, or correct its name in spec.template",
    WAITING_FOR_CLASS: "wait a minute, or name a class in spec.template",
    WAITING_FOR_RULE: "wait for the post rule to end",
}


def of_schedule(schedule: Schedule, now: datetime) -> list[Finding]:
    """Explain why a schedule is unhealthy, or does not prune. It returns no findings for a healthy one."""
    health, pruning, findings = health_of(schedule, now), condition_of(schedule, "Pruning"), []
    if health.state != "Protected":
        ready = condition_of(schedule, "Ready")
        advice = health.advice or _SCHEDULE_ADVICE.get(ready.reason if ready else "", _READ_SCHEDULE_LOG)
        findings.append(Finding(health.cause, advice))
        sections = schedule.status.items.values() if schedule.status else ()
        kind = "vs" if isinstance(schedule, VolumeSnapshotSchedule) else "backup"
        findings += [
            Finding(
                f"its last run, {run.name}, is {run.status}",
                f"see snapctl why {kind}/{run.name} -n {schedule.metadata.namespace}",
            )
            for runs in sections
            for run in runs[-1:]
            if run.status not in ("Ready", "Successful") and not run.deleted
        ]
    if pruning and pruning.status == "False" and pruning.reason != "NoPolicy":
        findings.append(
            Finding(f"old runs are not pruned: {pruning.message}", "delete the runs that you no longer need")
        )
    return findings
