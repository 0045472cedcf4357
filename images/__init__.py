"""Building container images without Docker, for `make image` and the end-to-end tests."""

import os
from pathlib import Path

from snapctl.version import version

NAME = f"snapctl:{version()}"
ROOT = Path(__file__).parent.parent
ARCHIVE = ROOT / "dist" / "snapctl.tar"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "snapctl" / "images"


class BuildError(Exception):
    """An image cannot be built. The message says what to do."""
