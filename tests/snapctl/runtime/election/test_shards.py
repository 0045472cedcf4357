"""Taking and giving up shards."""

import asyncio
from contextlib import AsyncExitStack, suppress

import pytest

from snapctl import Controller, LeadershipLostError
from snapctl.runtime.election.layout import Layout
from tests.snapctl.runtime.election.replicas import LEASE, SHORT, cached, held
from tests.snapctl.support import Note, Passes, create_all, note, written

pytestmark = pytest.mark.slow


def on_notes(verb):
    return lambda request: (request.verb, request.resource) == (verb, "configmaps")


async def test_replicas_that_join_and_leave_move_only_the_shards_that_must(replicas, cluster):
    async with replicas.busy("a") as a:
        await replicas.serve((a, 4))
        async with replicas.busy("b") as b:
            await replicas.serve((a, 2), (b, 2))
            before = held(a), held(b)
            async with replicas.busy("c") as c:
                await replicas.serve((a, 2), (b, 1), (c, 1))
                await replicas.each_key_has_a_pass_by("a", "b", "c")
                assert held(a) == before[0] and held(b) | held(c) == before[1]
                await cluster.eventually(lambda: [cached(each) for each in (a, b, c)] == [2, 1, 1])
            await replicas.serve((a, 2), (b, 2))
            assert (held(a), held(b)) == before
        await replicas.each_key_has_a_pass_by("a")
    assert replicas.overlaps() == []
    assert {each["spec"]["holderIdentity"] for each in await cluster.client.list(LEASE, cluster.namespace)} == {""}


async def test_replicas_that_start_at_once_spread_evenly_and_a_spare_one_stands_by(replicas, cluster):
    async with AsyncExitStack() as stack:
        blocks = [replicas.running(replicas.controller(name), rbac=name == "a") for name in "abcde"]
        managers = await asyncio.gather(*map(stack.enter_async_context, blocks))
        await cluster.settled()
        assert sorted(sorted(held(each)) for each in managers) == [[], [0], [1], [2], [3]]
        assert sorted(each.health().controllers["configmap"] for each in managers) == [*["running"] * 4, "standby"]
        assert all(each.health().ready for each in managers)
        assert {key.namespace for _, key, _, _ in replicas.log} == set(replicas.namespaces)


async def test_a_hand_over_takes_one_list_and_writes_only_leases(replicas, cluster):
    relay = await cluster.relay()
    client = await cluster.connect(via=relay)
    async with replicas.running(replicas.controller("a"), client=client) as a:
        await cluster.settled()
        assert len(replicas.log) == 4
        assert len(list(filter(on_notes("list"), relay.requests))) == 2  # at the start, and for all four shards
        async with replicas.running(replicas.controller("b"), rbac=True):
            await cluster.settled()
            assert len(held(a)) == 2
        await cluster.settled()
    assert {each.resource for each in relay.requests if each.is_write} == {"leases"}
    assert (len(replicas.passes_by("a")), len(replicas.passes_by("b"))) == (6, 2)


async def test_other_controllers_run_on_the_leader_with_a_whole_cache(replicas, cluster):
    passes = {name: Passes() for name in "ab"}

    def replica(name):
        plain = Controller(Note, passes[name], name="plain", labels=replicas.labels)
        return replicas.running(replicas.controller(name), plain)

    async with replica("a") as a:
        await cluster.settled()
        async with replica("b") as b:
            await cluster.settled()
            assert (a.is_leader, len(held(b)), len(passes["a"]), len(passes["b"])) == (True, 2, 4, 0)


async def test_by_object_one_namespace_is_divided_and_the_cache_is_not(replicas, cluster):
    await create_all(cluster.client, [note(f"note-{number}", labels=replicas.labels) for number in range(40)])
    controllers = [replicas.controller(name, sharded="object") for name in "ab"]
    scope = {"namespaces": [cluster.namespace]}
    async with replicas.running(controllers[0], **scope) as a, replicas.running(controllers[1], **scope) as b:
        await cluster.settled()
        replicas.log.clear()
        for each in await cluster.client.list(Note, cluster.namespace, labels=replicas.labels):
            await cluster.client.patch(each, {"data": {"new": "yes"}})
        await cluster.settled()
        assert (cached(a), cached(b)) == (40, 40)
    ours, theirs = set(replicas.passes_by("a")), set(replicas.passes_by("b"))
    assert ours and theirs and not ours & theirs and len(ours | theirs) == 40


async def test_without_shards_the_declaration_changes_nothing(replicas, cluster):
    async def read_all(obj, ctx):
        assert len(ctx.cache[Note].list()) == 4

    async with replicas.running(replicas.controller("a", read_all), shards=None, strict=True):
        await cluster.settled()
    assert len(replicas.log) == 4
    assert [each["metadata"]["name"] for each in await cluster.client.list(LEASE, cluster.namespace)] == ["lock"]


@pytest.mark.parametrize("sharded", ["namespace", "object"])
async def test_a_new_owner_whose_watch_lags_sees_the_old_owners_child(replicas, cluster, sharded):
    children = {"child-of": cluster.namespace}

    async def make_child(obj, ctx):
        if "at" in obj.data and not ctx.cache[Note].list(ctx.namespace, labels=children):
            await ctx.client.create(note(generate_name="child-", labels=children))

    def replica(name, **options):
        return replicas.running(replicas.controller(name, make_child, reads=[Note], sharded=sharded), **options)

    relay = await cluster.relay()
    async with AsyncExitStack() as stack:
        async with replica("a"):
            b = await stack.enter_async_context(replica("b", client=await cluster.connect(via=relay)))
            await cluster.settled()
            lagging = [each for each in filter(on_notes("watch"), relay.requests) if "labelSelector" not in each.path]
            relay.delay(60, when=lambda it: it in lagging)
            for namespace in replicas.namespaces:
                await replicas.touch(namespace)

            async def all_have_one():
                return len(await cluster.client.list(Note, labels=children)) == 4

            await cluster.eventually(all_have_one)
        await cluster.eventually(lambda: len({key.namespace for key in replicas.passes_by("b")}) == len(held(b)) == 4)
    assert await all_have_one()


async def test_no_pass_runs_until_the_list_succeeds_though_members_come_and_go(replicas, cluster):
    relay = await cluster.relay()
    async with AsyncExitStack() as stack:
        async with replicas.running(replicas.controller("a")):
            await cluster.settled()
            relay.fail(500, when=lambda it: on_notes("list")(it) and any(map(on_notes("watch"), relay.requests)))
            client = await cluster.connect(via=relay)
            b = await stack.enter_async_context(replicas.running(replicas.controller("b"), client=client))
            await cluster.eventually(lambda: not b.health().ready)
        await cluster.eventually(lambda: len(b._shards.tenures) == 4)
        c = await stack.enter_async_context(replicas.running(replicas.controller("c")))
        await replicas.serve((c, 2))
        assert (held(b), replicas.passes_by("b")) == (set(), [])
        relay.heal()
        await cluster.settled()
        assert sorted(key.namespace for key in replicas.passes_by("b")) == sorted(
            replicas.namespaces[n] for n in held(b)
        )
        assert cached(b) == len(held(b)) == 2


async def test_a_shard_is_given_up_after_its_pass_has_ended_and_sent_its_event(replicas, cluster):
    go_on = asyncio.Event()

    async def work(obj, ctx):
        await go_on.wait()
        await ctx.client.create(note("last-word"))
        ctx.event("Done", "at last")

    async with replicas.running(replicas.controller("a", work), stop_timeout=60, strict=True) as a:
        await cluster.eventually(lambda: len(replicas.log) == 4)
        async with replicas.running(replicas.controller("b")) as b:
            await replicas.serve((a, 2))
            renewed = (await replicas.lease("shard-3"))["renewTime"]
            await cluster.wait_for(LEASE, "lock-shard-3", lambda it: it["spec"]["renewTime"] != renewed)
            assert held(b) == set()
            go_on.set()
            await cluster.settled()
            for namespace in replicas.namespaces:
                assert await cluster.events(await cluster.client.get(Note, "note", namespace), "Done")
    assert replicas.overlaps() == []


async def test_a_pass_that_outlasts_the_stop_timeout_is_cancelled_and_is_no_error(replicas, cluster):
    stuck = replicas.controller("a", lambda *_: asyncio.Event().wait())
    async with replicas.running(stuck, stop_timeout=0.2, strict=True) as a:
        await cluster.eventually(lambda: len(replicas.log) == 4)
        async with replicas.running(replicas.controller("b")) as b:
            await cluster.eventually(lambda: len(replicas.passes_by("b")) == 2)
            assert {key.namespace for who, key, _, end in replicas.log if who == "a" and end < float("inf")} == {
                replicas.namespaces[shard] for shard in held(b)
            }
            assert a.health().live
    assert replicas.overlaps() == []


@pytest.mark.parametrize("cause", ["a pass ignores its cancellation", "a write got no answer"])
async def test_a_shard_that_may_still_be_written_to_is_left_to_expire(replicas, cluster, monkeypatch, cause):
    monkeypatch.setattr("snapctl.runtime.loop.runner.HUNG_AFTER", 0.1)
    relay, go_on, refused = await cluster.relay(), asyncio.Event(), []
    relay.drop_reply(when=on_notes("create"))

    async def work(obj, ctx):
        if ctx.namespace == replicas.namespaces[3] and not go_on.is_set():
            while "ignores" in cause and not go_on.is_set():
                with suppress(asyncio.CancelledError):
                    await go_on.wait()
            try:
                await ctx.client.create(note("late"))
            except LeadershipLostError as error:
                refused.append(error)

    client = await cluster.connect(via=relay)
    async with replicas.running(replicas.controller("a", work), client=client, stop_timeout=0.2) as a:
        await cluster.eventually(lambda: len(replicas.log) >= 4)
        holder = (await replicas.lease("shard-3"))["holderIdentity"]
        async with replicas.running(replicas.controller("b")) as b:
            await cluster.eventually(lambda: held(b) == {2} and set(a._shards.tenures) == {0, 1})
            assert (await replicas.lease("shard-3"))["holderIdentity"] == holder
            assert a.health().live == ("ignores" not in cause)
            go_on.set()
            if "ignores" in cause:
                await cluster.eventually(lambda: refused)
                assert written(relay, "configmaps") == []


async def test_a_replica_that_is_cut_off_writes_no_more_and_comes_back(replicas, cluster):
    relay, waiting, outcomes = await cluster.relay(), asyncio.Event(), []

    async def write_when_cancelled(obj, ctx):
        if not waiting.is_set():
            with suppress(asyncio.CancelledError):
                await waiting.wait()
            await waiting.wait()
            ctx.event("Late", "too late")
            outcomes.extend(await asyncio.gather(ctx.client.create(note("late")), return_exceptions=True))

    async with replicas.running(replicas.controller("a"), times=SHORT) as a:
        await cluster.settled()
        client = await cluster.connect(via=relay)
        async with replicas.running(replicas.controller("b", write_when_cancelled), client=client, times=SHORT) as b:
            await cluster.eventually(lambda: len(replicas.passes_by("b")) == 2)
            relay.cut(stay_down=True)
            await replicas.serve((a, 4), (b, 0))
            await cluster.wait_for(LEASE, "lock-member-1", lambda it: not it["spec"]["holderIdentity"])
            relay.heal()
            await replicas.serve((a, 2), (b, 2))
            waiting.set()
            await cluster.settled()
    assert list(map(type, outcomes)) == [LeadershipLostError] * 2
    assert {each.resource for each in relay.requests if each.is_write} == {"leases"}


async def test_a_shard_whose_lease_was_won_without_an_answer_is_served_without_waiting(replicas, cluster):
    relay = await cluster.relay()
    relay.drop_reply(when=lambda it: it.verb == "create" and written(relay, "leases").count("create") == 4, times=1)
    async with replicas.running(replicas.controller("a"), client=await cluster.connect(via=relay)) as a:
        await cluster.settled()
        assert a.health().ready


async def test_a_controller_that_is_added_later_works_on_the_held_shards(replicas, cluster):
    async with replicas.running(replicas.controller("a")) as a, replicas.running(replicas.controller("b")):
        await cluster.settled()
        await a.add(replicas.controller("later", name="later", labels=f"test in ({cluster.namespace})"))
        await cluster.settled()
        assert {key.namespace for key in replicas.passes_by("later")} == {replicas.namespaces[n] for n in held(a)}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"shards": None}, {"shards": 4}),
        ({"shards": 4}, {"shards": 8}),
        ({"shards": 8}, {"shards": 2}),
        ({"shards": 4}, {"shards": 4, "name": "another", "election": {"also": ["lock"]}}),
    ],
    ids=["plain to 4", "4 to 8", "8 to 2", "renamed"],
)
async def test_a_rolling_update_to_another_layout_has_no_overlap(replicas, cluster, old, new):
    async with AsyncExitStack() as updated, AsyncExitStack() as second, AsyncExitStack() as first:
        await first.enter_async_context(replicas.busy("old-1", **old))
        await replicas.each_key_has_a_pass_by("old-1")
        await second.enter_async_context(replicas.busy("old-2", **old))
        one = await updated.enter_async_context(replicas.busy("new-1", **new))
        await asyncio.sleep(1)
        await replicas.each_key_has_a_pass_by("old-1", "old-2")
        assert replicas.passes_by("new-1") == [] and one.health().ready
        await first.aclose()
        await replicas.each_key_has_a_pass_by("old-2", "new-1")  # whichever now leads
        two = await updated.enter_async_context(replicas.busy("new-2", **new))
        await second.aclose()
        await replicas.serve((one, new["shards"] // 2), (two, new["shards"] // 2))
        await replicas.each_key_has_a_pass_by("new-1", "new-2")
    assert replicas.overlaps() == []


@pytest.mark.parametrize(
    "annotations",
    [{}, Layout("lock", 4, {"another": "namespace"}).annotations("plain")],
    ids=["without shards", "with shards for another controller"],
)
async def test_all_shards_stop_at_once_when_a_leader_runs_the_controller_whole(replicas, cluster, annotations):
    stuck = replicas.controller("b", lambda *_: asyncio.Event().wait())
    rejoining = {"election": {"rejoin": True}}
    async with replicas.running(stuck, stop_timeout=40, **rejoining) as b:
        await cluster.eventually(lambda: len(replicas.log) == 4)
        taken = {"metadata": {"annotations": annotations}, "spec": {"holderIdentity": "plain"}}
        await cluster.client.patch(await cluster.client.get(LEASE, "lock"), taken)
        await cluster.eventually(lambda: all(end < float("inf") for *_, end in replicas.log) and not cached(b))


async def test_a_spare_replica_is_ready_once_another_has_the_place_that_it_failed_to_take(replicas, cluster):
    relay = await cluster.relay()
    relay.fail(500, when=lambda it: it.name == "lock-member-1")
    async with replicas.running(replicas.controller("a"), shards=2) as a:
        await cluster.settled()
        async with replicas.running(replicas.controller("b"), shards=2, client=await cluster.connect(via=relay)) as b:
            await cluster.eventually(lambda: not b.health().ready)
            async with replicas.running(replicas.controller("c"), shards=2) as c:
                await replicas.serve((a, 1), (c, 1))
                await cluster.eventually(lambda: b.health().ready)


async def test_no_shard_is_given_up_for_a_newcomer_that_must_wait_for_a_left_over_lease(replicas, cluster):
    metadata = {"name": "lock-shard-7", "annotations": Layout("lock", 8, {"configmap": "namespace"}).annotations("old")}
    spec = {"holderIdentity": "old", "leaseDurationSeconds": 3}
    await cluster.client.create({"apiVersion": LEASE.api_version, "kind": "Lease", "metadata": metadata, "spec": spec})
    async with replicas.running(replicas.controller("a")) as a:
        await replicas.serve((a, 4))
        async with replicas.running(replicas.controller("b")) as b:
            await asyncio.sleep(1.5)
            assert len(held(a)) == 4
            await replicas.serve((a, 2), (b, 2))


async def test_a_leader_whose_watch_lags_does_not_take_itself_for_silent(replicas, cluster):
    relay = await cluster.relay()
    async with replicas.running(replicas.controller("a"), client=await cluster.connect(via=relay), times=SHORT):
        await cluster.settled()
        relay.delay(60, when=lambda it: (it.verb, it.resource) == ("watch", "leases"))
        relay.requests.clear()

        def checks():
            return [each for each in relay.requests if (each.verb, each.name) == ("get", "lock-member-0")]

        await cluster.eventually(lambda: len(checks()) > 2)
        assert [each.name for each in relay.requests if b'"holderIdentity":""' in each.body] == []
