"""Write kubeconfigs and exec plugins."""

import base64
import json
from datetime import UTC, datetime

import yaml

from snapctl.client.auth.credentials import Credentials
from snapctl.client.auth.kubeconfig import EXEC_V1, load_config

SECRET = "s3cr3t-value"
SERVER = "https://127.0.0.1:6443"  # for tests that never connect


def b64(text):
    return base64.b64encode(text.encode()).decode()


def document(user=None, cluster=None, context=None):
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "dev",
        "clusters": [{"name": "east", "cluster": {"server": SERVER, **(cluster or {})}}],
        "contexts": [{"name": "dev", "context": {"cluster": "east", "user": "ann", **(context or {})}}],
        "users": [{"name": "ann", "user": user or {}}],
    }


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else yaml.safe_dump(content))
    return path


def credentials_for(folder, user=None, cluster=None):
    return Credentials(load_config(write(folder / "config", document(user, cluster))))


def assert_discreet(error):
    """One line, and no secret in it or in any exception that it holds on to."""
    assert str(error).isprintable()
    while error is not None:
        assert SECRET not in f"{error} {error!r}"
        error = error.__cause__ or error.__context__


class Plugin:
    """A shell script that counts its runs, keeps its KUBERNETES_EXEC_INFO and prints what it was told to."""

    def __init__(self, folder, script='cat "$0.out"', api_version=EXEC_V1):
        self.folder = folder
        self.api_version = api_version
        self.path = write(
            folder / "plugin",
            f'#!/bin/sh\necho $$ >> "$0.runs"\nprintf %s "$KUBERNETES_EXEC_INFO" > "$0.info"\n{script}\n',
        )
        self.path.chmod(0o700)

    def user(self, **settings):
        required = {"command": str(self.path), "apiVersion": self.api_version, "interactiveMode": "Never"}
        return {"exec": required | settings}

    def prints(self, expires=None, **status):
        if expires:
            status["expirationTimestamp"] = datetime.fromtimestamp(expires, UTC).isoformat()
        credential = {"apiVersion": self.api_version, "kind": "ExecCredential", "status": status}
        write(self.folder / "plugin.out", json.dumps(credential))
        return self

    @property
    def runs(self):
        runs = self.folder / "plugin.runs"
        return len(runs.read_text().split()) if runs.exists() else 0

    @property
    def info(self):
        return json.loads((self.folder / "plugin.info").read_text())
