"""A whole cluster on one node: the control plane, a kubelet and containerd. It has no kube-proxy and no DNS."""

import json
import os
import secrets
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from snapctl.testing.certificates import write_certificates
from tests.e2e.programs import archive_of, node_programs
from tests.support.processes import environment
from tests.support.programs import program_path

NAME = "worker"
ADDRESS = "10.88.0.1"
"""The node's. Pods reach a test's own servers there."""
_API_ADDRESS = "10.96.0.1"  # the first of the services' range, which is where pods look
_ETC = "/opt/etc"
_SOCKET = "/run/containerd/containerd.sock"

_CONTAINERD = f"""
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "docker.io/library/pause:test"
disable_cgroup = true
disable_apparmor = true
disable_hugetlb_controller = true
restrict_oom_score_adj = true
cni = {{bin_dir = "/opt/bin", conf_dir = "{_ETC}"}}
"""
_POD_NETWORK = {
    "cniVersion": "1.0.0",
    "name": "pods",
    "plugins": [
        {
            "type": "bridge",
            "isDefaultGateway": True,
            "ipam": {"type": "host-local", "ranges": [[{"subnet": "10.244.0.0/24"}]]},
        }
    ],
}
_KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "containerRuntimeEndpoint": f"unix://{_SOCKET}",
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    # It can neither make cgroups nor set firewall rules, and the host's disk is not its to tidy.
    "featureGates": {"KubeletInUserNamespace": True},
    "cgroupsPerQOS": False,
    "enforceNodeAllocatable": [],
    "failSwapOn": False,
    "localStorageCapacityIsolation": False,
    "makeIPTablesUtilChains": False,
    "resolvConf": "",
    "imageGCHighThresholdPercent": 100,
    "evictionHard": {"memory.available": "1Mi"},
}


class Node:
    """It can stand in for a `ControlPlane` in a `Cluster`. Its servers' logs are in `folder`."""

    def __init__(self, machine, folder):
        self.machine, self.folder = machine, folder
        self._token = secrets.token_hex(16)
        self._servers = {}

    def start(self):
        for program in node_programs():
            self.machine.put(program, "/opt/bin")
        set_up_addresses(self.machine)
        self._write_settings()
        self._spawn("containerd", f"--config={_ETC}/containerd.toml")
        self._start_api_server()
        self._until(_SOCKET, lambda: (self.machine.root / _SOCKET[1:]).exists())
        self.load(archive_of("pause"))
        self._until("the API server", lambda: self._answers("get", "--raw=/readyz"))
        self._start_clients()
        self._until("the node", lambda: self._answers("wait", "--for=condition=Ready", f"node/{NAME}", "--timeout=5s"))

    def load(self, archive):
        """Give the node an image."""
        with archive.open("rb") as file:
            self.ctr("images", "import", "-", stdin=file)

    def ctr(self, *arguments, **options):
        return self.machine.run("ctr", "--namespace=k8s.io", *arguments, **options)

    def write_kubeconfig(self, *, url=None, token=None, namespace="default", name=None):
        path = self.folder / (name or f"kubeconfig-{secrets.token_hex(4)}")
        cluster = {"server": url or f"https://{_API_ADDRESS}", "certificate-authority": "ca.crt"}
        config = {
            "current-context": "e2e",
            "contexts": [{"name": "e2e", "context": {"cluster": "e2e", "user": "e2e", "namespace": namespace}}],
            "clusters": [{"name": "e2e", "cluster": cluster}],
            "users": [{"name": "e2e", "user": {"token": token or self._token}}],
        }
        path.write_text(json.dumps({"apiVersion": "v1", "kind": "Config", **config}))
        return path

    def kubectl(self, *arguments, stdin="", check=True):
        own = [f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.folder / 'kubectl'}"]
        command = [program_path("kubectl"), *own, *map(str, arguments)]
        result = subprocess.run(command, input=stdin, capture_output=True, text=True, env=environment(), timeout=400)
        assert not (check and result.returncode), f"kubectl {arguments}: {result.stderr}"
        return result

    def apply(self, *manifests, namespace=None, check=True):
        text = json.dumps({"apiVersion": "v1", "kind": "List", "items": manifests})
        flags = [f"--namespace={namespace}"] if namespace else []
        return self.kubectl("apply", *flags, "--filename=-", stdin=text, check=check)

    def add_restricted_namespace(self, name):
        labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
        self.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})

    def report(self):
        """What to read when a test has failed."""
        lines = [self.kubectl("get", "pods,events", "--all-namespaces", check=False).stdout]
        for path in self.pod_logs():
            lines += [f"--- {path.parent}", *lines_of(path)[-40:]]
        return "\n".join([*lines, f"The servers' logs are in {self.folder}"])

    def pod_logs(self):
        """The log file of every container that the node still knows."""
        walk = os.walk(self.machine.root / "var/log/pods")  # unlike glob, it skips a folder that has just gone
        return sorted(Path(folder, name) for folder, _, names in walk for name in names if name.endswith(".log"))

    def _write_settings(self):
        write_certificates(self.folder, addresses=[_API_ADDRESS])
        self.kubeconfig = self.write_kubeconfig(name="kubeconfig")
        settings = {
            "tokens.csv": f"{self._token},admin,admin,system:masters\n",
            "containerd.toml": _CONTAINERD,
            "pods.conflist": json.dumps(_POD_NETWORK),
            "kubelet.yaml": json.dumps(_KUBELET),
        }
        for name, text in settings.items():
            (self.folder / name).write_text(text)
        for file in self.folder.iterdir():
            self.machine.put(file, _ETC)

    def _start_api_server(self):
        self._spawn("etcd", "--data-dir=/var/lib/etcd")
        self._spawn(
            "kube-apiserver",
            "--etcd-servers=http://127.0.0.1:2379",
            f"--bind-address={_API_ADDRESS}",
            f"--advertise-address={ADDRESS}",
            "--secure-port=443",
            "--service-cluster-ip-range=10.96.0.0/16",
            f"--tls-cert-file={_ETC}/server.crt",
            f"--tls-private-key-file={_ETC}/server.key",
            f"--token-auth-file={_ETC}/tokens.csv",
            "--authorization-mode=RBAC",
            f"--service-account-key-file={_ETC}/accounts.key",
            f"--service-account-signing-key-file={_ETC}/accounts.key",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--allow-privileged",
            "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",  # as OpenShift has it
            "--feature-gates=MutatingAdmissionPolicy=true",  # with which a test assigns user IDs, as OpenShift does
            "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
            "--kubelet-preferred-address-types=InternalIP",
            "--enable-aggregator-routing",  # it calls a webhook's Service at the Service's ready endpoints
        )

    def _start_clients(self):
        kubeconfig = f"--kubeconfig={_ETC}/kubeconfig"
        self._spawn("kube-scheduler", kubeconfig, "--secure-port=0", "--leader-elect=false")
        self._spawn(
            "kube-controller-manager",
            kubeconfig,
            "--secure-port=0",
            "--leader-elect=false",
            f"--root-ca-file={_ETC}/ca.crt",
            f"--service-account-private-key-file={_ETC}/accounts.key",
            "--flex-volume-plugin-dir=/opt/flex",
            "--pvclaimbinder-sync-period=5s",
            "--kube-api-qps=200",
            "--kube-api-burst=400",
        )
        own = [f"--config={_ETC}/kubelet.yaml", f"--node-ip={ADDRESS}", "--volume-plugin-dir=/opt/flex"]
        self._spawn("kubelet", kubeconfig, *own)

    def _spawn(self, name, *flags):
        self._servers[name] = self.machine.start(name, *flags, log=self.folder / f"{name}.log")

    def _answers(self, *arguments):
        return self.kubectl("--request-timeout=10s", *arguments, check=False).returncode == 0

    def _until(self, what, is_ready):
        deadline = time.monotonic() + 240
        while not is_ready():
            for name, server in self._servers.items():
                assert server.poll() is None, f"{name} exited: {(self.folder / f'{name}.log').read_text()[-2000:]}"
            assert time.monotonic() < deadline, f"{what} did not get ready; the logs are in {self.folder}"
            time.sleep(0.5)


def set_up_addresses(machine):
    """They belong to the network, and so outlive the machine."""
    machine.put(next(each for each in node_programs() if each.name == "busybox"), "/opt/bin")
    machine.run("busybox", "ip", "link", "set", "lo", "up")
    for address in (ADDRESS, _API_ADDRESS):
        machine.run("busybox", "ip", "address", "replace", f"{address}/32", "dev", "lo")


@contextmanager
def running_node(network, folder):
    """A new cluster on the network. On exit it is destroyed, with all its disks."""
    with network.machine(NAME) as machine:
        node = Node(machine, folder)
        node.start()
        yield node


def lines_of(log):
    """The whole lines that a container has written. There are none if the kubelet has just removed its log."""
    with suppress(FileNotFoundError):
        # A record is TIME STREAM TAG TEXT. The tag P marks a part of a long line, and the last may be half written.
        records = [record.split(" ", 3) for record in log.read_text(errors="replace").split("\n")[:-1]]
        return "".join(text if tag == "P" else f"{text}\n" for _, _, tag, text in records).split("\n")[:-1]
    return []
