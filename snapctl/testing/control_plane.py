"""A real etcd, kube-apiserver and kube-controller-manager on loopback."""

import http.client
import json
import os
import secrets
import shutil
import socket
import ssl
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Self

from snapctl.errors import SnapctlError
from snapctl.testing.certificates import write_certificates
from snapctl.testing.programs import find_program

_HOST = "127.0.0.1"
_START_TIMEOUT = 120
_PORT_ATTEMPTS = 3
# Their short names, which old releases of Kubernetes know too.
_CONTROLLERS = (
    "garbagecollector",
    "namespace",
    "persistentvolume-binder",
    "pv-protection",
    "pvc-protection",
    "clusterrole-aggregation",
)
# The servers share its process group. When our end of its stdin closes, however we ended, it ends them.
_WATCHDOG = """
import os, shutil, signal, sys
sys.stdin.read()
signal.signal(signal.SIGHUP, signal.SIG_IGN)
shutil.rmtree(sys.argv[1], ignore_errors=True)
os.killpg(0, signal.SIGKILL)
"""


class _ExitedError(SnapctlError):
    """A server exited while the control plane was starting."""


class ControlPlane:
    """A real, temporary Kubernetes control plane on loopback: etcd, kube-apiserver and kube-controller-manager.

        with ControlPlane() as plane:
            async with snapctl.connect(plane.kubeconfig) as client:
                await client.list(V1Namespace)

    Its methods block, and it removes its processes and files on exit. There is no scheduler or kubelet, so pods
    never run. Garbage collection, namespace deletion and the binding of volumes work. The user's own kubeconfig
    is never read.
    """

    def __init__(self, *, api_server_flags: Sequence[str] = ()) -> None:
        self._flags = list(api_server_flags)
        self._token = secrets.token_hex(16)
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self._watchdog: subprocess.Popen[bytes] | None = None

    @property
    def url(self) -> str:
        """The API server's address."""
        return f"https://{_HOST}:{self._port}"

    @property
    def kubeconfig(self) -> Path:
        """An administrator's kubeconfig."""
        return self._folder / "kubeconfig"

    @property
    def ca_file(self) -> Path:
        """The certificate of the CA that signed the server's, and that the server trusts for clients."""
        return self._folder / "ca.crt"

    @property
    def ca_key_file(self) -> Path:
        """The private key of the CA in `ca_file`, for signing client certificates."""
        return self._folder / "ca.key"

    def __enter__(self) -> Self:
        self._programs = {name: find_program(name) for name in ("etcd", "kube-apiserver", "kube-controller-manager")}
        self._folder = Path(tempfile.mkdtemp(prefix="snapctl-"))
        try:
            self._watchdog = subprocess.Popen(
                [sys.executable, "-I", "-S", "-c", _WATCHDOG, self._folder],
                stdin=subprocess.PIPE,
                process_group=0,
            )
            write_certificates(self._folder)
            (self._folder / "tokens.csv").write_text(f"{self._token},admin,admin,system:masters\n")
            self._start_on_free_ports()
            self.restart_controller_manager()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        for name in list(self._processes):
            self._kill(name)
        if self._watchdog is not None:
            self._watchdog.communicate()
        shutil.rmtree(self._folder, ignore_errors=True)

    def write_kubeconfig(self, *, url: str | None = None, token: str | None = None, namespace: str = "default") -> Path:
        """Write a kubeconfig for another address (a relay's), user or namespace, and return its path."""
        path = self._folder / f"kubeconfig-{secrets.token_hex(4)}"
        cluster = {"server": url or self.url, "certificate-authority": str(self.ca_file)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "snapctl",
            "contexts": [{"name": "snapctl", "context": {"cluster": "local", "user": "local", "namespace": namespace}}],
            "clusters": [{"name": "local", "cluster": cluster}],
            "users": [{"name": "local", "user": {"token": token or self._token}}],
        }
        path.write_text(json.dumps(config, indent=2))
        return path

    def restart_api_server(self) -> None:
        """Kill the API server and start it on the same data. Watches from before its last write expire."""
        self._kill("kube-apiserver")
        self._start_api_server()

    def restart_controller_manager(self) -> None:
        """Start kube-controller-manager afresh. Its garbage collector notices a new CRD only every 30 s."""
        self._kill("kube-controller-manager")
        self._spawn(
            "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig}",
            "--secure-port=0",
            "--leader-elect=false",
            f"--controllers={','.join(_CONTROLLERS)}",
            "--pvclaimbinder-sync-period=5s",
            "--kube-api-qps=500",
            "--kube-api-burst=1000",
        )

    def _start_on_free_ports(self) -> None:
        for attempts_left in reversed(range(_PORT_ATTEMPTS)):
            self._port, self._etcd_port, peer_port = _free_ports(3)
            self.write_kubeconfig().replace(self.kubeconfig)
            client, peer = (f"http://{_HOST}:{port}" for port in (self._etcd_port, peer_port))
            self._spawn(
                "etcd",
                f"--data-dir={self._folder / f'etcd-{peer_port}'}",
                f"--listen-client-urls={client}",
                f"--advertise-client-urls={client}",
                f"--listen-peer-urls={peer}",
                f"--initial-advertise-peer-urls={peer}",
                f"--initial-cluster=default={peer}",
                "--unsafe-no-fsync",
            )
            try:
                return self._start_api_server()
            except _ExitedError:
                # Another process can take a port between our choosing it and the server's binding it, and be gone
                # by now. So any exit gets another try; one with a lasting cause fails again as quickly.
                if not attempts_left:
                    raise
                for name in list(self._processes):
                    self._kill(name)
        return None

    def _start_api_server(self) -> None:
        folder = self._folder
        self._spawn(
            "kube-apiserver",
            f"--etcd-servers=http://{_HOST}:{self._etcd_port}",
            f"--bind-address={_HOST}",
            f"--advertise-address={_HOST}",
            f"--secure-port={self._port}",
            "--endpoint-reconciler-type=none",
            f"--tls-cert-file={folder / 'server.crt'}",
            f"--tls-private-key-file={folder / 'server.key'}",
            f"--client-ca-file={self.ca_file}",
            f"--token-auth-file={folder / 'tokens.csv'}",
            "--authorization-mode=RBAC",
            f"--service-account-key-file={folder / 'accounts.key'}",
            f"--service-account-signing-key-file={folder / 'accounts.key'}",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--disable-admission-plugins=ServiceAccount",
            "--allow-privileged",
            *self._flags,
        )
        tls = ssl.create_default_context(cafile=self.ca_file)
        tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
        deadline = time.monotonic() + _START_TIMEOUT
        while not self._is_ready(tls):
            for name, process in self._processes.items():
                if process.poll() is not None or (name == "kube-apiserver" and time.monotonic() > deadline):
                    last_words = (folder / f"{name}.log").read_text(errors="replace").splitlines()[-3:]
                    failure = SnapctlError if process.returncode is None else _ExitedError
                    raise failure(f"{self._programs[name]} did not start: {' | '.join(last_words)}")
            time.sleep(0.1)

    def _is_ready(self, tls: ssl.SSLContext) -> bool:
        try:
            with closing(http.client.HTTPSConnection(_HOST, self._port, context=tls, timeout=5)) as connection:
                for path in ("/readyz", "/api/v1/namespaces/default"):
                    connection.request("GET", path, headers={"Authorization": f"Bearer {self._token}"})
                    answer = connection.getresponse()
                    answer.read()
                    if answer.status != 200:
                        return False
        except (OSError, http.client.HTTPException):
            return False
        return True

    def _spawn(self, name: str, *flags: str) -> None:
        assert self._watchdog is not None
        with (self._folder / f"{name}.log").open("ab") as log:
            self._processes[name] = subprocess.Popen(
                [self._programs[name], *flags],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self._folder,
                # No KUBECONFIG, ETCD_* or proxy of the user's may reach these servers.
                env={"HOME": str(self._folder), "PATH": os.defpath, "GOGC": os.environ.get("GOGC", "100")},
                process_group=self._watchdog.pid,
            )

    def _kill(self, name: str) -> None:
        if process := self._processes.pop(name, None):
            process.kill()
            process.wait()


def _free_ports(count: int) -> list[int]:
    sockets = [socket.create_server((_HOST, 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports
