"""Starts the real `snapctl run`, with a window into it. Nothing here is part of the product.

Each line of input forks one process, so that a restart does not pay for the imports again. They all end
when the input does. On SIGUSR1 a process writes down its caches and what it holds.
"""

import asyncio
import gc
import json
import os
import signal
import sys
import time
import traceback
from datetime import timedelta
from pathlib import Path

import kubernetes.utils.quantity  # noqa: F401 (the driver would import it late, which would look like a leak)
import kubernetes_asyncio.client  # noqa: F401 (the first rule would import it)

import snapctl
from snapctl.cli import main
from snapctl.client.http import direct
from snapctl_controllers.drivers import DriverError
from snapctl_controllers.drivers.local.driver import LocalDriver
from snapctl_controllers.rules import engine
from snapctl_controllers.volumes import filling
from tests.chaos import breakages, crashes
from tests.chaos.last_good import LastGoodData
from tests.chaos.sharded_operator import die_when_told

CANNOT_RESTORE = {"restores": "fail"}
"""Parameters of a StorageClass whose snapshots look ready, and fill no volume."""
_LOST = "the storage has lost the snapshot"


def describe(manager):
    gc.collect()
    # Idle connections are kept on purpose, and their number follows the latest burst of work.
    pools = [transport._pool for transport in manager._transports if transport._pool]
    idle = sum(len(each) for pool in pools if pool._session for each in pool._session.connector._conns.values())
    idle += sum(len(pool._direct._idle) for pool in pools)
    return {
        "leader": manager._leadership is not None and manager.is_leader,
        "started": manager._started.is_set(),
        "tasks": len(asyncio.all_tasks()),
        "descriptors": len(os.listdir("/proc/self/fd")) - idle,
        "memory": int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20,
        "caches": [describe_cache(informer) for informer in manager._pool.informers],
    }


def describe_cache(informer):
    kind, lister = informer.source.kind, informer.lister
    stored = {str(key): lister.stored(key).metadata for key in lister.keys()}  # noqa: SIM118
    return {
        "kind": [kind.api_version, kind.name, kind.plural, kind.namespaced],
        "namespace": informer.source.namespace,
        "labels": informer.source.labels,
        "objects": {key: [metadata.uid, metadata.resource_version] for key, metadata in stored.items()},
    }


def report_on_signal(path):
    run = snapctl.Manager.run

    def report(manager):
        draft = path.with_suffix(".draft")
        draft.write_text(json.dumps(describe(manager)))
        draft.replace(path)

    async def run_observed(manager):
        asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, report, manager)
        await run(manager)

    snapctl.Manager.run = run_observed


def stamp_writes():
    """The relay sees when each write got its connection. One that was leaving as a pause began is no new write."""
    take, exchange = direct.Connections.take, direct.Connection.exchange

    async def take_and_stamp(connections, timeout):
        connection = await take(connections, timeout)
        connection.taken_at = time.monotonic()
        return connection

    def exchange_stamped(connection, request, limit):
        method, target, rest = request.split(b" ", 2)
        if method != b"GET":
            target += b"%sleaving=%r" % (b"&" if b"?" in target else b"?", connection.taken_at)
        return exchange(connection, b" ".join((method, target, rest)), limit)

    direct.Connections.take, direct.Connection.exchange = take_and_stamp, exchange_stamped


def fail_restores_on_request():
    create = LocalDriver.create_volume

    async def create_or_fail(driver, name, size, parameters, snapshot_handle):
        if snapshot_handle and CANNOT_RESTORE.items() <= parameters.items():
            raise DriverError(_LOST)
        return await create(driver, name, size, parameters, snapshot_handle)

    LocalDriver.create_volume = create_or_fail


def shorten_waits():
    """No flag sets these two. Only the error that we cause counts as lasting at once, since others do pass."""
    failing = filling.failing

    def failing_sooner(claim, message, since, ctx):
        return failing(claim, message, since - filling.ERROR_GRACE if since and _LOST in message else since, ctx)

    filling.failing = failing_sooner
    engine.POST_RETRY_DELAY = timedelta(seconds=3)


def run_child(order):
    log = os.open(order["log"], os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.dup2(log, 1)
    os.dup2(log, 2)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    report_on_signal(Path(order["report"]))
    stamp_writes()
    fail_restores_on_request()
    shorten_waits()
    LastGoodData(Path(order["log"]).parent).install()
    die_when_told(Path(order["log"]).parent)
    if order["breakage"]:
        getattr(breakages, order["breakage"])()
    if order["crashes"]:
        crashes.CrashPoints(Path(order["crashes"])).install()
    main(order["arguments"])


def serve():
    snapctl.installed_plugins()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    signal.signal(signal.SIGUSR1, signal.SIG_IGN)
    for line in sys.stdin:
        if pid := os.fork():
            print(pid, flush=True)
            continue
        try:
            run_child(json.loads(line))
        except Exception:
            traceback.print_exc()
        finally:
            os._exit(1)
    os.killpg(os.getpid(), signal.SIGKILL)  # the group that this process leads


if __name__ == "__main__":
    serve()
