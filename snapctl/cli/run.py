"""The command `snapctl run`, which runs controllers until a signal stops it."""

import asyncio
import gc
import signal
from collections.abc import Callable
from typing import Any

import click

import snapctl
from snapctl.cli.go_flags import Duration
from snapctl.cli.selection import SelectingCommand, Selection, select
from snapctl.version import version

_IGNORED = {
    "vmodule": str,
    "automaxprocs": bool,
    "log-flush-frequency": str,
    "log-json-info-buffer-size": str,
    "log-json-split-stream": bool,
    "log-text-info-buffer-size": str,
    "log-text-split-stream": bool,
}

SHARDS = click.option(
    "--shards", type=click.IntRange(2, 64), metavar="N", help="Divide the sharded controllers' work among the replicas."
)


def _duration(name: str, default: str, help: str) -> Callable[[Any], Any]:
    return click.option(name, type=Duration(), default=default, help=help)


@click.command(
    cls=SelectingCommand,
    context_settings={"show_default": True},
    params=[click.Option([f"--{name}"], type=of, hidden=True, expose_value=False) for name, of in _IGNORED.items()],
)
@click.option("--kubeconfig", metavar="FILE", help="[default: $KUBECONFIG, the pod's account, ~/.kube/config]")
@click.option("--context", help="The kubeconfig's context to use.")
@click.option("--namespace", "-n", multiple=True, metavar="A,B", help="Work only in these namespaces.")
@click.option("--worker-threads", type=click.IntRange(1), default=10, help="Passes at once, for each controller.")
@_duration("--resync-period", "15m", "How often every object gets a pass anyway; 0 is never.")
@_duration("--retry-interval-start", "1s", "The wait after a first failure. It doubles with each further one.")
@_duration("--retry-interval-max", "5m", "The longest wait after a failure.")
@_duration("--retry-crd-interval-max", "30s", "How long to wait for a missing CRD or permission at the start.")
@_duration("--connection-deadline", "25s", "A connection that is silent for this long is replaced.")
@click.option("--kube-api-qps", type=float, default=0.0, help="Requests a second; 0 is no limit.")
@click.option("--kube-api-burst", type=click.IntRange(1), default=10, help="Requests at once above that rate.")
@click.option("--leader-election", type=bool, default=False, help="Work only while holding a Lease.")
@click.option(
    "--leader-election-id",
    help="The Lease. [default: snapshot-controller-leader if snapshot runs, else the controllers' names and -leader]",
)
@click.option("--leader-election-also", multiple=True, metavar="NAME", help="A further Lease to hold. Repeatable.")
@click.option(
    "--leader-election-namespace",
    help="Of the Lease and the webhooks' Secret. [default: $POD_NAMESPACE, else the service account's, else default]",
)
@_duration("--leader-election-lease-duration", "15s", "How long a standby waits for a silent leader.")
@_duration("--leader-election-renew-deadline", "10s", "How long the leader tries to renew before it exits.")
@_duration("--leader-election-retry-period", "5s", "The time between renewals.")
@SHARDS
@click.option("--http-endpoint", metavar="HOST:PORT", help="Serve metrics, /healthz and /readyz, as in :8080.")
@click.option("--metrics-path", default="/metrics", help="Where the metrics are.")
@click.option(
    "--webhook-endpoint", metavar="HOST:PORT", help="Serve webhooks here. [default: a loopback URL's, or :9443]"
)
@click.option("--webhook-url", metavar="URL", help="Register webhooks at this URL. [default: the Service NAME-webhook]")
@click.option(
    "--webhook-name", metavar="NAME", help="Names their Service and Secret. [default: the first controller's]"
)
@click.option("--webhook-cert-dir", metavar="DIR", help="Serve its tls.crt and tls.key, and make no certificates.")
@click.option("--logging-format", type=click.Choice(["text", "json"]), default="text", help="How to write logs.")
@click.option("--v", type=int, default=0, help="Verbosity; 6 and up adds debug lines.")
@click.version_option(version(), message="snapctl %(version)s")
def run(**options: Any) -> None:
    """Run controllers until stopped.

    MODULE is imported from the current folder. Flags follow Go's syntax: one dash or two, --flag=false, 1m30s.
    """
    snapctl.configure_logging(options["logging_format"], options["v"])
    selection = select(options)
    if options["shards"] and not options["leader_election"]:
        raise click.UsageError("--shards works through Leases; add --leader-election")
    warn_of_idle_shards(selection, options["shards"])
    try:
        from uvloop import new_event_loop
    except ImportError:
        new_event_loop = asyncio.new_event_loop  # type: ignore[assignment]
    gc.freeze()  # what the imports made stays, so collections need not visit it
    gc.set_threshold(10_000)  # most of what a pass makes is gone before a collection looks at it
    with asyncio.Runner(loop_factory=new_event_loop) as runner:
        runner.run(_serve(selection, options))


def namespaces_in(values: tuple[str, ...]) -> list[str]:
    """The namespaces in the values of a flag that may be repeated and may hold commas."""
    return [name.strip() for value in values for name in value.split(",") if name.strip()]


def warn_of_idle_shards(selection: Selection, shards: int | None) -> None:
    if shards and not any(each.sharded for each in selection.controllers):
        click.echo('Warning: --shards divides nothing; give a Controller sharded="namespace" or "object"', err=True)


def _election(selection: Selection, options: dict[str, Any]) -> "snapctl.LeaderElection | None":
    if not options["leader_election"]:
        return None
    settings = ("namespace", "lease_duration", "renew_deadline", "retry_period")
    given = {name: value for name in settings if (value := options[f"leader_election_{name}"]) not in (None, "")}
    if options["shards"]:
        given["shards"] = options["shards"]
    name = options["leader_election_id"] or selection.lease
    if also := [other for other in dict.fromkeys(options["leader_election_also"]) if other not in ("", name)]:
        return snapctl.LeaderElection(name, also=also, **given)
    return snapctl.LeaderElection(name, **given)


def _webhook_server(selection: Selection, options: dict[str, Any]) -> "snapctl.WebhookServer | None":
    from snapctl.runtime.application import Application

    application = Application(selection.parts)
    if not application.serves_webhooks:
        return None
    given = {name: options[f"webhook_{name}"] for name in ("url", "endpoint", "cert_dir")}
    if namespace := options["leader_election_namespace"]:
        given["namespace"] = namespace
    return snapctl.WebhookServer(options["webhook_name"] or application.name, **given)


async def _serve(selection: Selection, options: dict[str, Any]) -> None:
    election = _election(selection, options)
    async with snapctl.connect(
        options["kubeconfig"],
        context=options["context"],
        qps=options["kube_api_qps"] if options["kube_api_qps"] > 0 else None,
        burst=options["kube_api_burst"],
        deadline=options["connection_deadline"],
    ) as client:
        manager = snapctl.Manager(
            client,
            selection.controllers,
            namespaces=namespaces_in(options["namespace"]),
            election=election,
            http_endpoint=options["http_endpoint"],
            metrics_path=options["metrics_path"],
            workers=options["worker_threads"],
            resync=options["resync_period"],
            retry_start=options["retry_interval_start"],
            retry_max=options["retry_interval_max"],
            sync_timeout=options["retry_crd_interval_max"],
            webhooks=[*selection.webhooks, *selection.resources],
            webhook_server=_webhook_server(selection, options),
        )
        loop = asyncio.get_running_loop()

        def stop(number: signal.Signals) -> None:
            manager.stop()
            loop.remove_signal_handler(number)
            signal.signal(number, signal.SIG_DFL)  # a second signal does not wait

        for number in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(number, stop, number)
        await manager.run()
