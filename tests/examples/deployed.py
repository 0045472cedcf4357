"""Running an example with no more rights than `snapctl manifests` prints for it."""

import asyncio
import subprocess
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import yaml
from kubernetes.client import V1Lease

from snapctl import Client, LeaderElection, Manager
from tests.support.processes import environment, run_async
from tests.support.programs import program_path

EXAMPLES = Path(__file__).parents[2] / "examples"
READ = {"get", "list", "watch"}
OWN = READ | {"create", "patch", "delete"}


@dataclass
class Deployed:
    manager: Manager
    client: Client
    home: str


async def kubectl(cluster, *arguments, stdin=None):
    command = [program_path("kubectl"), f"--cache-dir={cluster.kubeconfig}.cache", *arguments]
    variables = environment(KUBECONFIG=cluster.kubeconfig)
    return await asyncio.to_thread(
        subprocess.run, command, input=stdin, capture_output=True, text=True, env=variables, timeout=60
    )


async def new_namespace(cluster, suffix, **metadata):
    metadata["name"] = f"{cluster.namespace}-{suffix}"
    await cluster.client.create({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
    return metadata["name"]


@asynccontextmanager
async def deployed(cluster, target, controller, *, watch=None, **options):
    """Its home is a namespace of its own, in which the restricted pod-security profile warns and is enforced."""
    profile = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
    home = await new_namespace(cluster, "home", labels=profile)
    scope = [f"--watch-namespace={watch}"] if watch else []
    printed, _ = await asyncio.gather(
        run_async("manifests", target, f"--namespace={home}", *scope, cwd=EXAMPLES), cluster.install(controller)
    )
    assert printed.returncode == 0, printed.stderr
    applied = await kubectl(cluster, "apply", "--warnings-as-errors", "--filename=-", stdin=printed.stdout)
    assert (applied.returncode, applied.stderr) == (0, "")

    manifests = list(yaml.safe_load_all(printed.stdout))
    (template,) = (each["spec"]["template"] for each in manifests if each["kind"] == "Deployment")
    (lease,) = (name for each in manifests for rule in each.get("rules", ()) for name in rule.get("resourceNames", ()))
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "probe", "namespace": home}}
    await cluster.client.create({**pod, "spec": template["spec"]})  # the profile is enforced on pods alone

    client = await cluster.connect(account=f"{home}/{template['spec']['serviceAccountName']}")
    election = LeaderElection(lease, namespace=home)
    namespaces = [watch] if watch else []
    async with cluster.running(
        controller, client=client, election=election, namespaces=namespaces, **options
    ) as manager:
        await cluster.eventually(lambda: manager.is_leader)
        yield Deployed(manager, client, home)
    assert not (await cluster.client.get(V1Lease, lease, home)).spec.holder_identity


async def rights(client, namespace):
    """Verbs by resource, as the server sees them, without the self-reviews that every account may ask for."""
    path = "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews"
    review = await client.request("POST", path, body={"spec": {"namespace": namespace}})
    found = {}
    for rule in review["status"]["resourceRules"]:
        for resource in rule["resources"]:
            for name in rule.get("resourceNames") or [""]:
                if not resource.startswith("selfsubject"):
                    found.setdefault(f"{resource} {name}".strip(), set()).update(rule["verbs"])
    return found
