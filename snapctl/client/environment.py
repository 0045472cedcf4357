"""What the environment says about the pod that this process runs in."""

import os
from contextlib import suppress
from pathlib import Path

_ACCOUNT_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


def own_namespace() -> str:
    """$POD_NAMESPACE, else the service account's namespace, else `default`."""
    with suppress(OSError):
        return os.environ.get("POD_NAMESPACE") or _ACCOUNT_NAMESPACE.read_text().strip() or "default"
    return "default"
