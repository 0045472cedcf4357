from itertools import pairwise

import pytest
from msgspec.structs import replace
from structlog.testing import capture_logs

from snapctl import Controller, ObjectMeta
from snapctl.runtime.events import Correlator, Occurrence, Subject
from tests.snapctl.support import Depot, Note, metric, note, results

COMBINED = "(combined from similar events): "


def occurs(message="m", *, reason="R", type="Normal", name="a", source="c"):
    return Occurrence(source, Subject("v1", "ConfigMap", "ns", name, f"uid-{name}"), type, reason, message)


def outcomes(timeline):
    """For each occurrence: the number of its Event object, its count and its message; None if it is dropped."""
    correlator, numbers, found = Correlator(), {}, []
    for at, occurrence in timeline:
        sent = correlator.correlate(occurrence, at)
        found.append(sent and (numbers.setdefault(sent[0].name, len(numbers)), sent[0].count, sent[1]))
    return found


NINE = [(0, occurs(str(n))) for n in range(9)]
BURST = [(0, occurs())] * 25


@pytest.mark.parametrize(
    ("timeline", "last"),
    [
        ([(0, occurs())] * 3, [(0, 1, "m"), (0, 2, "m"), (0, 3, "m")]),
        ([(0, occurs()), (0, occurs("n")), (0, occurs())], [(1, 1, "n"), (0, 2, "m")]),
        ([(0, occurs(**{k: "x"})) for k in ("reason", "type", "name", "source")], [(n, 1, "m") for n in range(4)]),
        (NINE, [(8, 1, "8")]),
        ([*NINE, (0, occurs("x")), (0, occurs("y"))], [(9, 1, f"{COMBINED}x"), (9, 2, f"{COMBINED}y")]),
        ([*NINE, (0, occurs("x", reason="Other"))], [(9, 1, "x")]),
        ([*NINE, (600, occurs("x"))], [(9, 1, f"{COMBINED}x")]),
        ([*NINE, (601, occurs("x"))], [(9, 1, "x")]),
        ([*BURST, (0, occurs()), (299, occurs())], [(0, 25, "m"), None, None]),
        ([*BURST, (0, occurs()), (300, occurs()), (301, occurs())], [None, (0, 27, "m"), None]),
        ([*BURST, (0, occurs(reason="Other"))], [None]),
        ([*BURST, (0, occurs(type="Warning")), (0, occurs(name="b"))], [(1, 1, "m"), (2, 1, "m")]),
        ([(0, occurs()), *[(1e6, occurs())] * 26], [(0, 26, "m"), None]),
    ],
    ids=[
        "repeats are counted",
        "each message has its count",
        "different topics stay apart",
        "nine messages stay apart",
        "the tenth is combined",
        "reasons are combined apart",
        "still combined after 600 s",
        "apart again after that",
        "a burst is 25",
        "then one in 300 s, and the dropped are counted",
        "reasons share an allowance",
        "types and objects do not",
        "the allowance never exceeds a burst",
    ],
)
def test_correlation(timeline, last):
    assert outcomes(timeline)[-len(last) :] == last


async def recorded(cluster, record, **options):
    async def reconcile(obj, ctx):
        await record(ctx)

    obj = await cluster.client.create(note("a"))
    async with cluster.running(Controller(Note, reconcile, name="teller", **options)) as manager:
        await cluster.eventually(lambda: results(manager, "success"))
        await cluster.eventually(lambda: cluster.events(obj, "Last"))
    return {event["message"]: event for event in await cluster.events(obj)}, manager


async def test_events_reach_the_server_counted_combined_and_limited(cluster):
    async def record(ctx):
        for _ in range(40):
            ctx.warn("Stuck", "again")
        for n in range(12):
            ctx.event("Step", f"step {n}")
        ctx.event("Last", "é" * 5000)

    events, _ = await recorded(cluster, record)
    assert {message: event["count"] for message, event in events.items()} == {
        "again": 25,
        **{f"step {n}": 1 for n in range(9)},
        f"{COMBINED}step 11": 3,
        "é" * 1024: 1,
    }
    assert (events["again"]["type"], events["again"]["source"]) == ("Warning", {"component": "teller"})


async def test_a_repeat_of_an_event_that_expired_makes_it_anew(cluster):
    async def record(ctx):
        ctx.event("Again", "once more")
        obj = await cluster.client.get(Note, "a")
        await cluster.client.delete((await cluster.eventually(lambda: cluster.events(obj)))[0])
        ctx.event("Again", "once more")
        ctx.event("Last", "done")

    events, _ = await recorded(cluster, record)
    assert events["once more"]["count"] == 2


async def test_an_event_about_a_cluster_scoped_object_or_an_odd_name_is_accepted(cluster):
    role = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "Odd:Name"}}
    others = [await cluster.client.create(each) for each in (Depot(metadata=ObjectMeta(name=cluster.namespace)), role)]

    async def record(ctx):
        for other in others:
            ctx.event("About", "another", on=other)
        ctx.event("Last", "done")

    await recorded(cluster, record)
    assert [len(await cluster.events(other, "About")) for other in others] == [1, 1]


async def test_events_that_overflow_or_cannot_be_sent_are_counted_and_stop_nothing(cluster, monkeypatch):
    monkeypatch.setattr("snapctl.runtime.events.QUEUE_SIZE", 1000)

    async def record(ctx):
        ctx.event("Broken", "\ud800")
        ctx.event("Last", "done")
        for _ in range(1008):
            ctx.warn("Flood", "more")

    _, manager = await recorded(cluster, record)
    assert metric(manager, "snapctl_events_dropped_total") == 1 + 10


async def stopped_with_a_backlog(cluster, relay, answer_delay):
    """Stop a manager at once after a pass has queued two events for each of 100 objects."""

    async def reconcile(obj, ctx):
        for n in range(100):
            other = replace(obj, metadata=replace(obj.metadata, name=f"other-{n}"))
            ctx.event("Late", "in a burst", on=other)
            ctx.event("Late", "in a burst", on=other)

    await cluster.client.create(note("a"))
    relay.delay(answer_delay, when=lambda it: "/events" in it.path)
    async with cluster.running(Controller(Note, reconcile), client=await cluster.connect(via=relay)) as manager:
        await cluster.eventually(lambda: results(manager, "success"))
    sent = await cluster.client.request("GET", f"/api/v1/namespaces/{cluster.namespace}/events")
    return [each["count"] for each in sent["items"]], metric(manager, "snapctl_events_dropped_total")


async def test_a_clean_stop_sends_the_backlog_side_by_side(cluster, monkeypatch):
    monkeypatch.setattr("snapctl.runtime.events.DRAIN_ROUND", 30)  # so that a busy server gets through it too
    relay = await cluster.relay()
    assert await stopped_with_a_backlog(cluster, relay, 0.2) == ([2] * 100, 0)
    arrivals = [each.at for each in relay.requests if "/events" in each.path]
    assert any(later - earlier < 0.2 for earlier, later in pairwise(arrivals))


async def test_a_stop_gives_up_on_a_silent_server_and_says_what_was_lost(cluster):
    with capture_logs() as logs:
        assert await stopped_with_a_backlog(cluster, await cluster.relay(), 600) == ([], 200)
    assert any("200 events were dropped" in line["event"] for line in logs)
