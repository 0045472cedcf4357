import os
import time

import pytest

from snapctl.client.auth import credentials, kubeconfig


@pytest.fixture(autouse=True)
def no_ambient_cluster(monkeypatch, tmp_path):
    """Keep the developer's own kubeconfig, pod and proxies out of reach."""
    for name in list(os.environ):
        if name.upper().endswith("_PROXY") or name.startswith(("KUBECONFIG", "KUBERNETES_", "POD_NAMESPACE")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setattr(kubeconfig, "SERVICE_ACCOUNT", tmp_path / "serviceaccount")


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    clock.now = float(int(time.time()))
    monkeypatch.setattr(credentials, "time", clock)
    return clock
