"""What a pass logs."""

import asyncio
import json
import logging
from collections import defaultdict

import pytest

from snapctl import Controller, Key, Watch, configure_logging
from tests.snapctl.support import FINALIZER, Note, Widget, WidgetStatus, note, results, widget

pytestmark = pytest.mark.usefixtures("restore_logging")


def passes_in(capsys):
    """The lines of each pass, in order."""
    lines = defaultdict(list)
    for line in map(json.loads, capsys.readouterr().err.splitlines()):
        lines[line.get("pass_id")].append(line)
    return [each for pass_id, each in lines.items() if pass_id]


async def test_a_pass_says_what_it_wrote_and_skipped_under_an_id_that_other_loggers_get(cluster, capsys):
    async def reconcile(obj, ctx):
        await ctx.apply(note("child"))
        await ctx.change_finalizers(remove=[FINALIZER])
        await ctx.set_status(WidgetStatus(count=1))
        await ctx.client.find(Note, "missing")
        await asyncio.to_thread(logging.getLogger("library").info, "from a thread")

    configure_logging("json", verbosity=10)
    await cluster.client.create(widget("a"))
    async with cluster.running(Controller(Widget, reconcile, owns=[Note])):
        await cluster.settled()
    first, *_, last = passes_in(capsys)
    key, child = f"{cluster.namespace}/a", f"{cluster.namespace}/child"
    assert [(line["event"], line.get("action"), line.get("answer")) for line in first] == [
        ("pass started", None, None),
        ("wrote", f"apply ConfigMap {child}", 201),
        ("skipped", f"change the finalizers of Widget {key}", None),
        ("wrote", f"patch the status of Widget {key}", 200),
        ("failed", f"get ConfigMap {cluster.namespace}/missing", 404),
        ("from a thread", None, None),
        ("pass ended", None, None),
    ]
    assert {(line["controller"], line["key"]) for line in first} == {("widget", key)}
    assert first[-1]["result"] == "success" and first[-1]["seconds"] >= first[1]["seconds"] > 0
    assert [line["action"].split()[0] for line in last if line["event"] == "skipped"] == ["apply", "change", "patch"]


async def test_a_pass_says_what_woke_it(cluster, capsys):
    steps, wakes = [], asyncio.Queue()

    async def reconcile(obj, ctx):
        steps.append(ctx)
        if len(steps) == 1:
            raise KeyError("once")
        ctx.requeue_after(600)

    async def trigger():
        while True:
            yield await wakes.get()

    async def after(step):
        count = len(steps)
        await step
        await cluster.eventually(lambda: len(steps) > count)
        await cluster.settled()

    async def later():
        cluster.clock.advance(601)

    configure_logging("json", verbosity=10)
    obj = await cluster.client.create(widget("a"))
    watch = Watch(Note, lambda *_: Key.of(obj))
    async with cluster.running(Controller(Widget, reconcile, watches=[watch], triggers=[trigger]), resync=0):
        await cluster.eventually(lambda: len(steps) == 2)
        await after(cluster.client.patch(obj, {"spec": {"size": 2}}))
        await after(cluster.client.create(note("settings")))
        await after(cluster.client.delete(await cluster.client.get(Note, "settings")))
        await after(wakes.put(Key.of(obj)))
        await after(later())
    assert [each[0]["woken_by"] for each in passes_in(capsys)] == [
        "the first list",
        "a failure of its last pass",
        f"Widget {cluster.namespace}/a was changed",
        f"ConfigMap {cluster.namespace}/settings was added",
        f"ConfigMap {cluster.namespace}/settings was deleted",
        "a trigger",
        "requeue_after",
    ]


async def test_at_low_verbosity_only_the_id_is_left_and_passes_side_by_side_have_their_own(cluster, capsys):
    both = asyncio.Barrier(2)

    async def reconcile(obj, ctx):
        await both.wait()
        logging.getLogger("library").warning(obj.metadata.name)
        raise KeyError("missing")

    configure_logging("json", verbosity=5)
    for name in "ab":
        await cluster.client.create(widget(name))
    async with cluster.running(Controller(Widget, reconcile), retry_start=300) as manager:
        await cluster.eventually(lambda: results(manager, "error") == 2)
    said = sorted([(line["key"][-1], line["event"]) for line in each] for each in passes_in(capsys))
    assert said == [[(name, name), (name, "the pass raised")] for name in "ab"]
