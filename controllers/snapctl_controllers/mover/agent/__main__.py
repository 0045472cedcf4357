"""The entry point of a mover's container."""

import sys
from pathlib import Path

import msgspec

from snapctl_controllers.mover.agent.operations import OPERATIONS
from snapctl_controllers.mover.agent.protocol import ORDER, REPORT, Order, Report
from snapctl_controllers.mover.agent.restic import Restic, StoppedError


def main() -> int:
    order = msgspec.json.decode(Path(ORDER).read_bytes(), type=Order)
    try:
        report = OPERATIONS[order.operation](order, Restic(order))
    except StoppedError as error:
        report = Report(False, str(error))
    except OSError as error:
        report = Report(False, f"{error.filename or 'the mover'}: {error.strerror}")
    text = msgspec.json.encode(report)
    Path(REPORT).write_bytes(text)
    print(text.decode(), flush=True)
    return 0 if report.succeeded else 1


if __name__ == "__main__":
    sys.exit(main())
