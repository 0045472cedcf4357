import json
import re
from datetime import timedelta

import aiohttp

from snapctl import untyped
from snapctl_controllers.api.schedules import VolumeSnapshotSchedule
from tests.chart.prometheus import scraping
from tests.chart.release import CHART, DEPLOYMENT, Helm, running
from tests.docs.markdown import ROOT
from tests.support.schedules import HOURLY, Schedules, past_run
from tests.support.storage import Storage

PAGE = (ROOT / "docs" / "monitoring.md").read_text()
PATIENCE = 90
ON = {"enabled": True}


def rules_of(manifests):
    (group,) = manifests["PrometheusRule"]["snapctl"]["spec"]["groups"]
    return group["rules"]


def documented_metrics():
    rows = re.findall(r"^\| `(\w+)` \| (gauge|counter|histogram) \|([^|]*)\|", PAGE, re.MULTILINE)
    return {name: (kind, set(re.findall(r"\w+", labels))) for name, kind, labels in rows}


async def check_the_table_of_metrics(address):
    async with aiohttp.ClientSession() as session, session.get(f"http://{address}/metrics") as answer:
        text = await answer.text()
    served = dict(re.findall(r"^# TYPE (?!python_|process_)(\w+) (\w+)$", text, re.MULTILINE))
    documented = documented_metrics()
    assert {name: kind for name, (kind, _) in documented.items()} == served
    for name, (_, labels) in documented.items():
        if sample := re.search(rf"^{name}(?:_count)?(\{{.*\}})? ", text, re.MULTILINE):
            assert set(re.findall(r'(\w+)="[^"]*"', sample[1] or "")) == labels, name


async def make_work(cluster):
    """A schedule that is well, one that has lost a claim, one that is overdue, and a snapshot that is stuck."""
    storage = Storage(cluster)
    schedules = Schedules(storage)
    await storage.add_class(default=True)
    await storage.add_claim()
    await schedules.set_policy(HOURLY)
    await schedules.add("well")
    await storage.make_ready(await storage.content_of((await schedules.pending("well")).metadata.name))
    await cluster.wait_for(VolumeSnapshotSchedule, "well", lambda each: each.status.last_success_time)
    await storage.add_claim("earlier")
    await schedules.add("moved", suspend=True)
    moved = await schedules.get("moved")
    for hours, claim in ((2, "earlier"), (1, "data")):
        run = past_run(moved, moved.metadata.creation_timestamp - timedelta(hours=hours), claim)
        await storage.make_ready(await storage.content_of((await cluster.client.create(run)).metadata.name))
    await storage.change(moved, {"metadata": {"labels": {"wake": "up"}}})
    await schedules.add("late", template={"persistentVolumeClaimName": "absent"}, timeout="1s")
    await storage.add_snapshot("stuck", claim="absent")
    await storage.failing("absent", "stuck")


def test_each_alert_has_a_runbook_entry(tmp_path):
    monitoring = {"prometheusRule": {**ON, "runbookUrl": "https://example.com/page"}}
    rules = rules_of(Helm(tmp_path).render(monitoring=monitoring))
    assert len(rules) == 7
    links = {rule["alert"]: rule["annotations"]["runbook_url"] for rule in rules}
    entries = re.findall(r"^### (\w+)$", PAGE, re.MULTILINE)
    assert links == {name: f"https://example.com/page#{name.lower()}" for name in entries}


def test_an_alert_goes_with_its_switch_or_its_controller(tmp_path):
    manifests = Helm(tmp_path).render(
        controllers={"snapshot": False, "content": False, "schedule": False},
        monitoring={"prometheusRule": ON, "alerts": {"SlowPasses": {"enabled": False}}},
    )
    names = [rule["alert"] for rule in rules_of(manifests)]
    assert names == ["SnapctlNoLeader", "SnapctlQueueBackingUp", "SnapctlStaleWatch"]


def test_values_from_before_an_alert_existed_still_render(tmp_path):
    rules = rules_of(Helm(tmp_path).render(monitoring={"prometheusRule": ON, "alerts": {"ClaimsDropped": None}}))
    assert len(rules) == 6


async def test_prometheus_answers_every_query_and_fires_alerts(own_cluster, helm, tmp_path):
    cluster = own_cluster
    at_once = {"for": "0s"}
    alerts = {"NoLeader": at_once, "ScheduleOverdue": at_once, "SnapshotStuck": {**at_once, "threshold": 1}}
    alerts["ClaimsDropped"] = at_once
    manifests = helm.render(monitoring={"serviceMonitor": ON, "prometheusRule": ON, "alerts": alerts})
    at_zero = {"SlowPasses": {"threshold": 0}, "StaleWatch": {"threshold": 0}}
    touchy = helm.render(monitoring={"prometheusRule": ON, "alerts": at_zero})
    backup = {"adminNamespace": cluster.namespace, "root": str(tmp_path), "volume": {"emptyDir": {}}}
    values = {"controllers": {"backup": True}, "backup": backup, "enableRules": True, "monitoring": {"dashboard": ON}}
    await helm.run("install", "snapctl", CHART, values=values)
    config_map = await cluster.client.get(untyped("v1", "ConfigMap"), "snapctl-dashboard")
    dashboard = json.loads(config_map["data"]["snapctl.json"])
    panels = [
        target["expr"].replace("$job", "snapctl").replace("$__rate_interval", "1m")
        for panel in dashboard["panels"]
        for target in panel["targets"]
    ]

    async with running(cluster, await cluster.client.get(DEPLOYMENT, "snapctl")) as controller:
        monitor, rule = manifests["ServiceMonitor"]["snapctl"], manifests["PrometheusRule"]["snapctl"]
        async with scraping(controller.address, monitor, rule, tmp_path) as prometheus:

            async def answered(query):
                await cluster.eventually(lambda: prometheus.query(query), timeout=PATIENCE)

            async def firing(*names):
                async def just_those():
                    found = await prometheus.firing()
                    return set(found) == set(names) and found

                return await cluster.eventually(just_those, timeout=PATIENCE)

            # A rate needs a sample from before the work.
            await answered('controller_runtime_reconcile_time_seconds_count{controller="snapshot"}')
            await make_work(cluster)
            await answered('ALERTS{alertname="SnapctlSnapshotStuck", state="failing"}')
            found = await firing("SnapctlSnapshotStuck", "SnapctlScheduleOverdue", "SnapctlClaimsDropped")
            assert f"{cluster.namespace}/moved," in found["SnapctlClaimsDropped"]["annotations"]["summary"]
            assert "is still failing after" in found["SnapctlSnapshotStuck"]["annotations"]["summary"]
            assert f"{cluster.namespace}/late has" in found["SnapctlScheduleOverdue"]["annotations"]["summary"]

            for query in panels:
                await answered(query)
            for query in [*panels, *(each["expr"] for each in rules_of(manifests))]:
                await prometheus.query(query)
                selectors = re.findall(r"\w+\{[^}]*\}", query)
                assert selectors, query
                for selector in selectors:
                    await answered(selector)
            for each in rules_of(touchy):
                if each["alert"] in ("SnapctlSlowPasses", "SnapctlStaleWatch"):
                    await answered(each["expr"])
            metric = re.fullmatch(r"label_values\((\w+), job\)", dashboard["templating"]["list"][1]["query"])[1]
            await answered(f'{metric}{{job="snapctl"}}')
            await check_the_table_of_metrics(controller.address)

            controller.process.terminate()
            await firing("SnapctlNoLeader")
