"""The `snapshot-controller` program, for manifests that start upstream's controller by that name."""

import sys

from snapctl.cli import main as snapctl


def main() -> None:
    """Run the `snapshot` and `content` controllers with this process's arguments."""
    snapctl(["run", "--controllers=snapshot,content", *sys.argv[1:]])
