"""`snapctl run` with OTEL_* variables, and a collector that speaks OTLP."""

import asyncio
import json
import signal

import aiohttp
import pytest

from snapctl.client.http.observing import resource_in
from tests.snapctl.support import widget
from tests.snapctl.telemetry.collector import Collector
from tests.support.ports import free_port
from tests.support.processes import started

CONFIGURATIONS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
HEAD = """
import sys
from snapctl import Controller, Validate
from tests.snapctl.support import Note, Widget, WidgetStatus, note
"""
TRACED = f"""{HEAD}
from opentelemetry import trace

async def reconcile(obj, ctx):
    if obj.metadata.name == "broken":
        await ctx.client.find(Note, "missing")
        await ctx.client.request("GET", "/version?token=swordfish")
        b"swordfish\\xff".decode()
    with trace.get_tracer("mine").start_as_current_span("my step"):
        await ctx.apply(note("child", {{"password": "swordfish"}}))
    await ctx.set_status(WidgetStatus(count=1))
    ctx.log.info("reconciled")

async def check(obj, review):
    await review.client.find(Note, "limits")
    print("reviewed", flush=True)

controller = Controller(Widget, reconcile, owns=[Note], webhooks=[Validate(Widget, check)])
"""
PLAIN = f"""{HEAD}
async def reconcile(obj, ctx):
    ctx.log.info("reconciled", imported="opentelemetry" in sys.modules)

controller = Controller(Widget, reconcile)
"""
OWN_PROVIDER = f"""{PLAIN}
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider, export

provider = TracerProvider()
provider.add_span_processor(export.SimpleSpanProcessor(export.ConsoleSpanExporter()))
trace.set_tracer_provider(provider)
"""
NOT_INSTALLED = f"{PLAIN}\nsys.modules['opentelemetry'] = None"


@pytest.fixture
def run(cluster, tmp_path, pytestconfig):
    def run(source, *flags, **variables):
        (tmp_path / "operator_.py").write_text(source)
        flags = ("run", "operator_:controller", f"--namespace={cluster.namespace}", "--logging-format=json", *flags)
        return started(
            *flags, cwd=tmp_path, KUBECONFIG=cluster.kubeconfig, PYTHONPATH=pytestconfig.rootpath, **variables
        )

    return run


async def stop(process):
    process.process.send_signal(signal.SIGTERM)
    assert await process.ended() == 0


@pytest.mark.parametrize("protocol", ["http/protobuf", "grpc"])
async def test_each_pass_request_and_webhook_has_a_span(cluster, run, protocol):
    collector, port, caller = Collector(), free_port(), "ab" * 16
    flags = (
        f"--webhook-url=https://127.0.0.1:{port}",
        f"--webhook-endpoint=127.0.0.1:{port}",
        "--retry-interval-start=5m",
    )

    async def is_reviewed():
        await cluster.client.create(widget("probe"), dry_run=True)
        return "reviewed" in process.output

    async with collector.listening(protocol) as endpoint:
        variables = {"OTEL_EXPORTER_OTLP_ENDPOINT": endpoint, "OTEL_BSP_SCHEDULE_DELAY": 600_000}  # so only at the stop
        if protocol == "grpc":
            variables |= {"OTEL_EXPORTER_OTLP_PROTOCOL": protocol, "OTEL_SERVICE_NAME": "mine"}
        async with run(TRACED, *flags, POD_NAMESPACE=cluster.namespace, **variables) as process:
            await process.said('"started"')
            hooks = await cluster.client.request("GET", CONFIGURATIONS)
            ours = [it for it in hooks["items"] if f":{port}/" in it["webhooks"][0]["clientConfig"].get("url", "")]
            try:
                url = ours[0]["webhooks"][0]["clientConfig"]["url"]
                await cluster.eventually(is_reviewed)
                await cluster.client.create(widget("good"))
                await cluster.client.create(widget("broken"))
                logged = json.loads((await process.said(r'.*"reconciled".*'))[0])
                await process.said("the pass raised")
                headers = {"traceparent": f"00-{caller}-{'cd' * 8}-01"}
                async with aiohttp.ClientSession() as session, session.post(url, headers=headers, ssl=False) as sent:
                    assert sent.status == 400
                await stop(process)
            finally:
                await cluster.client.request("DELETE", f"{CONFIGURATIONS}/{ours[0]['metadata']['name']}")

    passes = {each.fields["snapctl.pass_id"]: each for each in collector.named("reconcile widget")}
    good = passes[logged["pass_id"]]
    assert (good.trace, good.failed, good.fields["snapctl.result"]) == (logged["trace_id"], False, "success")
    assert good.fields["snapctl.woken_by"] == f"Widget {cluster.namespace}/good was added"
    assert good.resource["service.name"] == ("mine" if protocol == "grpc" else "widget")
    step, status = sorted(collector.children_of(good), key=lambda each: each.name.lower())
    assert (step.name, status.name) == ("my step", "PATCH widgets/status")
    assert [(it.name, it.fields["http.response.status_code"]) for it in collector.children_of(step)] == [
        ("PATCH configmaps", 201)
    ]

    [broken] = [each for each in passes.values() if each.failed]
    assert broken.fields["snapctl.key"] == f"{cluster.namespace}/broken"
    assert broken.fields["error.type"] == "UnicodeDecodeError"
    assert [each.fields["http.response.status_code"] for each in collector.children_of(broken)] == [404, 200]

    *reviews, direct = [each for each in collector.spans if each.name.startswith("webhook /")]
    assert [each.name for each in collector.children_of(reviews[-1])] == ["GET configmaps"]
    assert (direct.trace, direct.parent) == (caller, "cd" * 8)
    assert b"swordfish" not in collector.received


@pytest.mark.parametrize(
    ("source", "variables", "warning"),
    [
        (PLAIN, {}, None),
        (PLAIN, {"OTEL_TRACES_EXPORTER": "none", "OTEL_EXPORTER_OTLP_ENDPOINT": "http://127.0.0.1:1"}, None),
        (PLAIN, {"OTEL_SDK_DISABLED": "TRUE", "OTEL_TRACES_EXPORTER": "console"}, None),
        (NOT_INSTALLED, {"OTEL_TRACES_EXPORTER": "console"}, "install kube-snapctl[tracing]"),
        (PLAIN, {"OTEL_TRACES_EXPORTER": "pigeon"}, "the exporter 'pigeon' is not installed"),
        (PLAIN, {"OTEL_TRACES_EXPORTER": "otlp", "OTEL_EXPORTER_OTLP_PROTOCOL": "ftp"}, "use http/protobuf or grpc"),
    ],
    ids=["unset", "none", "disabled", "not-installed", "unknown-exporter", "unknown-protocol"],
)
async def test_without_traces_it_works_as_ever(cluster, run, source, variables, warning):
    await cluster.client.create(widget("a"))
    async with run(source, **variables) as process:
        logged = json.loads((await process.said(r'.*"reconciled".*'))[0])
        assert "trace_id" not in logged
        assert warning in process.output if warning else not logged["imported"]


async def test_a_provider_of_the_program_is_used(cluster, run):
    await cluster.client.create(widget("a"))
    async with run(OWN_PROVIDER) as process:
        await process.said('"name": "reconcile widget"')
        assert '"name": "GET widgets"' in process.output


async def test_a_collector_that_never_answers_holds_up_neither_work_nor_the_exit(cluster, run):
    held = []
    async with await asyncio.start_server(lambda _, writer: held.append(writer), "127.0.0.1", 0) as silent:
        endpoint = f"http://127.0.0.1:{silent.sockets[0].getsockname()[1]}"
        variables = {"OTEL_EXPORTER_OTLP_TIMEOUT": 600, "OTEL_BSP_SCHEDULE_DELAY": 10}
        async with run(PLAIN, OTEL_EXPORTER_OTLP_ENDPOINT=endpoint, **variables) as process:
            await cluster.eventually(lambda: held, timeout=60)
            await cluster.client.create(widget("a"))
            await process.said("reconciled")
            await stop(process)
        for writer in held:
            writer.close()


@pytest.mark.parametrize(
    ("path", "resource"),
    [
        ("/version", ""),
        ("/apis/apps/v1", ""),
        ("/api/v1/pods", "pods"),
        ("/api/v1/namespaces", "namespaces"),
        ("/api/v1/namespaces/shop", "namespaces"),
        ("/api/v1/namespaces/shop/status", "namespaces/status"),
        ("/api/v1/namespaces/shop/pods/web", "pods"),
        ("/apis/apps/v1/namespaces/shop/deployments/web/scale", "deployments/scale"),
        ("/api/v1/nodes/one/proxy/logs/syslog", "nodes/proxy"),
    ],
)
def test_a_span_is_named_after_the_resource_and_no_object(path, resource):
    assert resource_in(path) == resource
