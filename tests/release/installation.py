"""The installed `snapctl` command at work on a release's CRDs, under that release's roles."""

import json
import re
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

import aiohttp
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.release import sites
from tests.release.sites import BACKUP_SCHEDULE, RBAC, RESTORE, SCHEDULE, outcomes, runs
from tests.support.processes import started

# One process and account each. Beside `backup`, which may do nearly anything, no other's missing right would show.
ACCOUNTS = {
    "main": ("snapshot", "content", "class-sync", "pvc-watcher", "schedule"),
    "backup": ("backup",),
    "driver": ("local-driver",),
}
HOME = "kube-system"
LEASE_NAME = "snapshot-controller-leader"
# The chart's template adds these to the generated rules.
_LEASES = {"apiGroups": ["coordination.k8s.io"], "resources": ["leases"]}
_LEASE_RULES = [
    {**_LEASES, "verbs": ["create"]},
    {**_LEASES, "resourceNames": [LEASE_NAME], "verbs": ["get", "list", "update", "watch"]},
]


@dataclass
class Work:
    """The files of a volume and of its copies."""

    original: dict
    from_snapshot: dict
    from_scheduled_run: dict
    from_backup: dict


async def install(cluster, chart):
    needs = yaml.safe_load((chart / "controllers.yaml").read_text())
    manifests = []
    for account, controllers in ACCOUNTS.items():
        rules = [rule for name in controllers for rule in needs[name]["rules"]]
        metadata = {"name": account}
        binding = {
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": account},
            "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": HOME}],
        }
        rules += _LEASE_RULES if account == "main" else []
        manifests += [
            {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {**metadata, "namespace": HOME}},
            {"apiVersion": RBAC, "kind": "ClusterRole", "metadata": metadata, "rules": rules},
            {"apiVersion": RBAC, "kind": "ClusterRoleBinding", "metadata": metadata, **binding},
        ]
    await cluster.install(*sorted(chart.glob("crds/*.yaml")), *manifests)


@asynccontextmanager
async def running(site):
    """Yields the address of each process, by its account.

    A metric shows its labels only once it has a sample. Hence the rate limit, the host name and the one refusal.
    """
    cluster = site.cluster
    relay = await cluster.relay()
    relay.fail(429, times=1, retry_after=0)
    common = [f"--{name}={value}" for name, value in site.flags.items()]
    common += ["--http-endpoint=127.0.0.1:0", "--kube-api-qps=1000", "--retry-interval-start=100ms"]
    election = ["--leader-election", f"--leader-election-namespace={site.name}"]
    async with AsyncExitStack() as stack:
        processes = {}
        for account, controllers in ACCOUNTS.items():
            via = relay if account == "driver" else None
            kubeconfig = await cluster.write_kubeconfig(account=f"{HOME}/{account}", via=via)
            config = json.loads(kubeconfig.read_text())
            server = config["clusters"][0]["cluster"]
            server["server"] = server["server"].replace("127.0.0.1", "localhost")
            kubeconfig.write_text(json.dumps(config))
            own = election if account == "main" else [f"--controllers={','.join(controllers)}"]
            processes[account] = await stack.enter_async_context(started("run", *common, *own, KUBECONFIG=kubeconfig))
        for process in processes.values():
            await process.said("started")
        yield {account: (await each.said(r"http://127\.0\.0\.1:\d+"))[0] for account, each in processes.items()}


async def work(site):
    """Take a snapshot, a scheduled one and a scheduled backup, and restore each."""
    cluster = site.cluster
    await site.add_storage_class()
    await site.add_hourly_policy(retain=1)
    sites.fill(folder := await site.add_claim())
    await site.add_snapshot()
    await site.annotate(sites.CLAIM, "data", {f"{sites.WANTS_SCHEDULE}often": "hourly"})
    await site.add_location()
    template = {"spec": {"backupLocation": "store", "namespaces": [site.name]}}
    await site.create(BACKUP_SCHEDULE, "all", spec={"schedulePolicyName": "hourly", "template": template})

    await site.ready()
    schedule = await cluster.wait_for(SCHEDULE, "data-often", lambda it: outcomes(it) == ["Ready"])
    backups = await cluster.wait_for(BACKUP_SCHEDULE, "all", lambda it: outcomes(it) == ["Successful"])
    await site.start_restore(runs(backups)[0][0])
    copies = [await site.claim_from("snap"), await site.claim_from(runs(schedule)[0][0])]
    await site.final(RESTORE, "restore")
    return Work(*map(sites.tree, [folder, *copies, await site.folder(namespace=site.other)]))


def metrics_in(text):
    """Python's own metrics are not ours to promise."""
    found = {}
    for name, kind in re.findall(r"^# TYPE (?!python_|process_)(\S+) (\w+)$", text, re.MULTILINE):
        found[name] = {"type": kind, "labels": set()}
    for family in text_string_to_metric_families(text):
        if facts := found.get(family.name + "_total" * (family.type == "counter")):
            facts["labels"].update(label for sample in family.samples for label in sample.labels)
    return {name: {**facts, "labels": sorted(facts["labels"])} for name, facts in found.items()}


async def metrics(addresses):
    found = {}
    for address in addresses.values():
        async with aiohttp.request("GET", f"{address}/metrics") as answer:
            for name, facts in metrics_in(await answer.text()).items():
                found[name] = {**facts, "labels": sorted({*facts["labels"], *found.get(name, facts)["labels"]})}
    return found


async def routes(address, paths):
    found = {}
    for path in paths:
        async with aiohttp.request("GET", address + path) as answer:
            found[path] = {"status": answer.status, "content type": answer.content_type}
    return found
