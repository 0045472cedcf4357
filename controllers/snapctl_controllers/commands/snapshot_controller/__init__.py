"""`snapshot-controller`, for manifests that start upstream's program by that name."""

import sys

from snapctl.cli import main as snapctl


def main() -> None:
    snapctl(["run", "--controllers=snapshot,content", *sys.argv[1:]])
