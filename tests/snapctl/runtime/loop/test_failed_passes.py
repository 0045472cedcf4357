"""What follows from a pass that raises, overruns or asks for another."""

import asyncio
from datetime import timedelta

import pytest
from structlog.testing import capture_logs

from snapctl import Controller, PermanentError, SnapctlError
from tests.snapctl.support import Note, Widget, WidgetStatus, metric, note, results, watches, widget

SLOW_RETRIES = {"retry_start": 1000, "retry_max": 10_000}


async def settle(cluster, passes):
    """Return once the controller has seen, and acted on, all that was written so far."""
    marker = (await cluster.client.create(widget("", generate_name="marker-"))).metadata.name
    await cluster.eventually(lambda: marker in passes)
    return passes.count("a")


def failing(passes, fail, **options):
    async def reconcile(obj, ctx):
        passes.append(obj.metadata.name)
        if obj.metadata.name == "a":
            await fail(obj, ctx)

    return Controller(Widget, reconcile, workers=1, **options)


@pytest.mark.parametrize("echo", ["during the pass", "after the pass"])
async def test_own_writes_do_not_cut_the_backoff_short_but_a_change_does(cluster, echo):
    relay, passes = await cluster.relay(), []

    async def fail(obj, ctx):
        count = passes.count("a")
        await ctx.apply(note("child", {"count": str(count)}))
        await ctx.set_status(WidgetStatus(count=count))
        if echo == "during the pass":
            await cluster.eventually(lambda: (ctx.cache[Widget].get("a").status or WidgetStatus()).count == count)
        raise SnapctlError("the disk is full")

    obj = await cluster.client.create(widget("a"))
    if echo == "after the pass":
        relay.delay(0.2, when=watches)
    client = await cluster.connect(via=relay)
    async with cluster.running(failing(passes, fail, owns=[Note]), client=client, **SLOW_RETRIES) as manager:
        for failures, seconds in ((1, 1000), (2, 1500)):  # the second retry is due after 2000 s
            await cluster.eventually(lambda n=failures: results(manager, "error") == n)
            assert await settle(cluster, passes) == failures
            cluster.clock.advance(seconds)
        assert await settle(cluster, passes) == 2
        await cluster.client.patch(obj, {"spec": {"size": 2}})
        await cluster.eventually(lambda: results(manager, "error") == 3)


@pytest.mark.parametrize(
    "wrap", [lambda error: error, lambda error: ExceptionGroup("tasks", [error])], ids=["bare", "group"]
)
async def test_a_permanent_error_waits_for_the_next_change(cluster, wrap):
    passes = []

    async def fail(obj, ctx):
        await ctx.set_status(WidgetStatus(count=len(passes)))
        raise wrap(PermanentError("size must be even"))

    obj = await cluster.client.create(widget("a"))
    with capture_logs() as logs:
        async with cluster.running(failing(passes, fail)) as manager:
            await cluster.eventually(lambda: results(manager, "error"))
            cluster.clock.advance(86400)
            assert await settle(cluster, passes) == 1
            await cluster.client.patch(obj, {"spec": {"size": 3}})
            await cluster.eventually(lambda: metric(manager, "controller_runtime_terminal_reconcile_errors_total") == 2)
    assert "size must be even; waiting for a change" in [entry["event"] for entry in logs]


async def test_a_change_is_not_mistaken_for_the_echo_of_a_write_that_changed_nothing(cluster):
    async def fail(obj, ctx):
        if obj.spec.size == 1:
            await cluster.client.patch(obj, {"spec": {"size": 2}})  # someone corrects it meanwhile
            await ctx.client.patch(obj, {"metadata": {"labels": {"a": "b"}}})
            raise PermanentError("size must be even")

    await cluster.client.create(widget("a", labels={"a": "b"}))
    async with cluster.running(failing([], fail)) as manager:
        await cluster.eventually(lambda: results(manager, "success"))


async def test_a_conflict_is_retried_quietly_until_it_persists(cluster):
    stale = await cluster.client.create(widget("a"))
    await cluster.client.patch(stale, {"spec": {"size": 2}})

    async def fail(obj, ctx):
        await ctx.client.set_status(stale, WidgetStatus(count=1))

    def failed():
        cluster.clock.advance(1)
        return results(manager, "error")

    with capture_logs() as logs:
        async with cluster.running(failing([], fail), **SLOW_RETRIES) as manager:
            await cluster.eventually(failed)
    assert (results(manager, "requeue"), metric(manager, "controller_runtime_reconcile_errors_total")) == (8, 1)
    assert [entry["log_level"] for entry in logs if "key" in entry] == ["debug"] * 8 + ["error"]


@pytest.mark.parametrize("stray", ["a cancelled future", "its own task"])
async def test_a_stray_cancellation_fails_the_pass_and_spares_the_worker(cluster, stray):
    passes = []

    async def fail(obj, ctx):
        if len(passes) == 1:
            future = asyncio.get_running_loop().create_future()
            (future if stray == "a cancelled future" else asyncio.current_task()).cancel()
            await future

    await cluster.client.create(widget("a"))
    async with cluster.running(failing(passes, fail)) as manager:
        await cluster.eventually(lambda: results(manager, "success"))
    assert (results(manager, "error"), metric(manager, "controller_runtime_reconcile_panics_total")) == (1, 1)


async def test_a_pass_is_cancelled_at_its_deadline_which_a_time_out_of_its_own_is_not(cluster):
    passes = []

    async def fail(obj, ctx):
        if len(passes) == 1:
            await asyncio.Event().wait()
        if len(passes) == 2:
            raise TimeoutError

    await cluster.client.create(widget("a"))
    with capture_logs() as logs:
        async with cluster.running(failing(passes, fail, timeout=0.2)) as manager:
            await cluster.eventually(lambda: results(manager, "success"))
    assert (results(manager, "error"), metric(manager, "controller_runtime_reconcile_timeouts_total")) == (2, 1)
    assert any(entry["event"].startswith("the pass took over 0.2 s") for entry in logs)


async def test_requeue_after_keeps_the_earliest_time(cluster):
    passes = []

    async def ask(obj, ctx):
        for delay in (7200, timedelta(hours=1), 9000):
            ctx.requeue_after(delay)

    await cluster.client.create(widget("a"))
    async with cluster.running(failing(passes, ask)) as manager:
        await cluster.eventually(lambda: results(manager, "requeue_after"))
        cluster.clock.advance(3400)
        assert await settle(cluster, passes) == 1
        cluster.clock.advance(200)
        await cluster.eventually(lambda: passes.count("a") == 2)


async def test_the_log_shows_where_a_pass_timed_out_and_what_caused_a_permanent_error(cluster):
    passes = []

    async def wait_for_the_database():
        await asyncio.Event().wait()

    async def fail(obj, ctx):
        if len(passes) == 1:
            await wait_for_the_database()
        try:
            int("seven")
        except ValueError as error:
            raise PermanentError("the size is no number") from error

    await cluster.client.create(widget("a"))
    with capture_logs() as logs:
        async with cluster.running(failing(passes, fail, timeout=0.2)) as manager:
            await cluster.eventually(lambda: results(manager, "error") == 2)
    late, permanent = (entry["exception"] for entry in logs if entry["log_level"] == "error")
    assert "in wait_for_the_database" in late
    assert "ValueError: invalid literal" in permanent
