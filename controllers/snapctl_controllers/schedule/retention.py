"""Pure rules: which runs a schedule no longer keeps."""

from collections.abc import Mapping, Sequence

from snapctl_controllers.schedule.runs import Outcome, Run

MAX_FAILURES = 3


def surplus(runs: Sequence[Run], retain: Mapping[str, int]) -> list[Run]:
    """The runs to delete, given how many successes to `retain` in each section.

    A few recent failures are kept too. Unfinished runs, and those of any other section, are never surplus.
    """
    unwanted = []
    for type, count in retain.items():
        newest_first = sorted((run for run in runs if run.type == type), key=lambda run: run.started, reverse=True)
        successes = failures = 0
        has_data = False
        for run in newest_first:
            if run.outcome is Outcome.SUCCEEDED:
                successes += 1
                if successes > count:
                    unwanted.append(run)
            elif run.outcome is not Outcome.PENDING:
                failures += 1
                best_so_far = run.outcome is Outcome.PARTIAL and not has_data
                if not best_so_far and (failures > min(count, MAX_FAILURES) or successes >= count):
                    unwanted.append(run)
            has_data = has_data or run.outcome in (Outcome.SUCCEEDED, Outcome.PARTIAL)
    return unwanted
