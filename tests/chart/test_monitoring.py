import json
import re

import aiohttp
import pytest

from snapctl import untyped
from tests.chart import work
from tests.chart.prometheus import scraping
from tests.chart.release import CHART, DEPLOYMENT, Helm, running
from tests.docs.markdown import ROOT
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


def test_each_alert_has_a_runbook_entry(tmp_path):
    monitoring = {"prometheusRule": {**ON, "runbookUrl": "https://example.com/page"}}
    rules = rules_of(Helm(tmp_path).render(monitoring=monitoring, controllers={"backup": True}))
    assert len(rules) == 10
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


@pytest.mark.slow
async def test_prometheus_answers_every_query(own_cluster, helm, tmp_path):
    cluster, storage = own_cluster, Storage(own_cluster)
    manifests = helm.render(monitoring={"serviceMonitor": ON, "prometheusRule": ON})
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

            # A rate needs a sample from before the work.
            await answered('controller_runtime_reconcile_time_seconds_count{controller="snapshot"}')
            await work.healthy_schedule(storage)
            await work.schedule_that_lost_a_claim(storage)
            await work.overdue_schedule(storage)
            await work.failing_snapshot(storage)

            for query in panels:
                await answered(query)
            for query in [*panels, *(each["expr"] for each in rules_of(manifests))]:
                await prometheus.query(query)
                selectors = re.findall(r"\w+\{[^}]*\}", query)
                assert selectors, query
                for selector in selectors:
                    await answered(selector)
            metric = re.fullmatch(r"label_values\((\w+), job\)", dashboard["templating"]["list"][1]["query"])[1]
            await answered(f'{metric}{{job="snapctl"}}')
            await check_the_table_of_metrics(controller.address)
