import asyncio
import json
from dataclasses import dataclass

import pytest
import structlog

from snapctl.cli import main
from tests.snapctl_controllers.backup.conftest import site  # noqa: F401
from tests.support.local_driver import nodes  # noqa: F401


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def data(self):
        return json.loads(self.out)

    def failed(self, code, *texts):
        assert (self.code, self.out, len(self.err.splitlines())) == (code, "", 1), self
        assert all(text in self.err for text in texts), self
        return True


@pytest.fixture
def offline(capsys, monkeypatch, tmp_path):
    """The command line, in this process."""
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "absent"))
    for name in ("KUBERNETES_SERVICE_HOST", "FORCE_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE"):
        monkeypatch.delenv(name, raising=False)

    def call(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit:
            main(list(map(str, arguments)))
        return Result(exit.value.code, *capsys.readouterr())

    with structlog.testing.capture_logs():  # or the controllers' logs would be taken for output
        yield call


@pytest.fixture
def cli(offline, cluster, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(cluster.kubeconfig))
    return lambda *arguments: asyncio.to_thread(offline, *arguments)


@pytest.fixture
def account(cluster):
    """The flag for a user who may do anything to these resources in the namespace, and read those anywhere."""

    async def make(own, shared):
        name, rbac = cluster.namespace, "rbac.authorization.k8s.io"
        await cluster.install({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}})
        for kind, resources, verbs in (("Role", own, ["*"]), ("ClusterRole", shared, ["get", "list"])):
            head = {"apiVersion": f"{rbac}/v1", "metadata": {"name": name}}
            subject = {"kind": "ServiceAccount", "name": name, "namespace": name}
            role = {"apiGroup": rbac, "kind": kind, "name": name}
            await cluster.install(
                {**head, "kind": kind, "rules": [{"apiGroups": ["*"], "resources": resources, "verbs": verbs}]},
                {**head, "kind": f"{kind}Binding", "subjects": [subject], "roleRef": role},
            )
        for resource in (own[0], shared[0]):
            attributes = {"namespace": name, "verb": "list", "resource": resource}
            spec = {"user": f"system:serviceaccount:{name}:{name}", "resourceAttributes": attributes}

            async def allowed(spec=spec):
                path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
                return (await cluster.client.request("POST", path, body={"spec": spec}))["status"]["allowed"]

            await cluster.eventually(allowed)
        return f"--kubeconfig={await cluster.write_kubeconfig(account=name)}"

    return make
