"""The `snapshot-controller` program, for manifests that start upstream's controller by that name."""

import sys

from snapctl.cli import main as snapctl


def main() -> None:
    """Run the `snapshot`, `content` and `group` controllers with this process's arguments."""
    snapctl(["run", "--controllers=snapshot,content,group", *sys.argv[1:]])
