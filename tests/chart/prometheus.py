"""A real Prometheus on loopback."""

import socket
from contextlib import asynccontextmanager

import aiohttp
import yaml

from tests.support.processes import started
from tests.support.programs import program_path

_PORT_ATTEMPTS = 3


class Prometheus:
    def __init__(self, session):
        self._session = session

    async def get(self, path, **parameters):
        async with self._session.get(f"/api/v1/{path}", params=parameters) as answer:
            assert answer.status == 200, await answer.text()
            return (await answer.json())["data"]

    async def query(self, expression):
        return (await self.get("query", query=expression))["result"]

    async def firing(self):
        """The summaries of the alerts that fire, by the alert's name."""
        found = {}
        for each in (await self.get("alerts"))["alerts"]:
            if each["state"] == "firing":
                found.setdefault(each["labels"]["alertname"], []).append(each["annotations"]["summary"])
        return found


@asynccontextmanager
async def scraping(address, monitor, rule, folder):
    """It does with a ServiceMonitor's endpoint and a PrometheusRule what the operator would."""
    (endpoint,) = monitor["spec"]["endpoints"]
    job = {
        "job_name": "from-the-service-monitor",
        "static_configs": [{"targets": [address], "labels": {"namespace": "of-the-pod"}}],
        "honor_labels": endpoint["honorLabels"],
        "relabel_configs": [
            {"target_label": each["targetLabel"], "replacement": each["replacement"]}
            for each in endpoint["relabelings"]
        ],
    }
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": ["rules.yaml"],
        "scrape_configs": [job],
    }
    (folder / "rules.yaml").write_text(yaml.safe_dump(rule["spec"]))
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    program = program_path("prometheus")
    for _ in range(_PORT_ATTEMPTS):
        with socket.create_server(("127.0.0.1", 0)) as free:
            own = f"127.0.0.1:{free.getsockname()[1]}"
        async with started(f"--web.listen-address={own}", program=program, cwd=folder) as process:
            if (await process.said("(ready to receive web requests)|address already in use"))[1]:
                async with aiohttp.ClientSession(f"http://{own}") as session:
                    yield Prometheus(session)
                return
    raise AssertionError("Prometheus found no free port")
