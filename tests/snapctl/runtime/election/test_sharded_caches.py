"""What a controller that is sharded by namespace can read, and what wakes it."""

import asyncio
from contextlib import asynccontextmanager

import pytest
from kubernetes.client import V1Namespace, V1ObjectMeta, V1Secret

from snapctl import ConfigError, Controller, Finalizer, Index, Key, Watch
from snapctl.runtime.shard_informer import ShardInformer
from tests.snapctl.runtime.election.replicas import cached, held
from tests.snapctl.support import FINALIZER, Note

BY_NAME = Index(Note, lambda it: it.metadata.name)


@asynccontextmanager
async def two(replicas, work=None, strict=True, **options):
    """The first holds the shards 0 and 1."""
    async with replicas.running(replicas.controller("a", work, **options), strict=strict) as a:
        await replicas.cluster.settled()
        async with replicas.running(replicas.controller("b", work, **options), strict=strict) as b:
            await replicas.cluster.settled()
            assert held(a) == {0, 1}
            replicas.log.clear()
            yield a, b


async def test_what_is_not_held_never_looks_absent(replicas, cluster):
    caches = {}

    async def keep(obj, ctx):
        caches[ctx.namespace] = ctx.cache[Note]

    async with two(replicas, keep, indexes=[BY_NAME]):
        mine, _, _, theirs = replicas.namespaces
        notes = caches[mine]
        reads = [
            notes.list,
            notes.keys,
            lambda namespace=None: notes.by(BY_NAME, "note", namespace=namespace),
            lambda namespace=None: notes.keys_by(BY_NAME, "note", namespace=namespace),
        ]
        for read in [*reads, lambda namespace: [notes.get("note", namespace).metadata]]:
            assert len(read(mine)) == 1
            with pytest.raises(ConfigError, match=rf"configmaps in {theirs}; declare Watch\(Note, sharded=False\)"):
                read(theirs)
        for read in reads:
            with pytest.raises(ConfigError, match="give the read a namespace"):
                read()


async def test_a_watch_that_is_not_sharded_is_read_and_wakes_on_every_replica(replicas, cluster):
    secret = await cluster.client.create(V1Secret(metadata=V1ObjectMeta(name="shared")))

    async def read(obj, ctx):
        assert ctx.cache[V1Secret].get("shared", cluster.namespace) is not None
        assert ctx.cache[V1Secret].get("shared") is None
        assert ctx.cache[V1Namespace].get(replicas.namespaces[3]) is not None

    shared = Watch(V1Secret, lambda _, cache: cache[Note].keys(), namespaces=[cluster.namespace], sharded=False)
    async with two(replicas, read, watches=[shared], reads=[V1Secret, V1Namespace]):
        await cluster.client.patch(secret, {"stringData": {"new": "yes"}})
        await cluster.settled()
        assert [len(replicas.passes_by(each)) for each in "ab"] == [2, 2]


async def test_a_sharded_watch_that_wakes_another_namespace_fails_even_on_one_replica(replicas, cluster):
    far = Watch(V1Secret, lambda *_: Key(replicas.namespaces[0], "note"), namespaces=[cluster.namespace])
    with pytest.raises(AssertionError, match="give that Watch sharded=False"):
        async with replicas.running(replicas.controller("a", watches=[far]), strict=True):
            await cluster.settled()
            await cluster.client.create(V1Secret(metadata=V1ObjectMeta(name="shared")))
            await cluster.settled()


async def test_children_are_applied_found_and_pruned(replicas, cluster):
    found = {}

    async def work(obj, ctx):
        await ctx.apply(V1Secret(metadata=V1ObjectMeta(name="new" if "at" in obj.data else "old")))
        await ctx.prune(V1Secret)
        found[ctx.namespace] = [each.metadata.name for each in ctx.children(V1Secret)]

    async with two(replicas, work, owns=[V1Secret]):
        await replicas.touch(replicas.namespaces[3])
        await cluster.settled()
    assert [found[each] for each in replicas.namespaces] == [["old"], ["old"], ["old"], ["new"]]


async def test_a_child_in_another_namespace_needs_a_watch_that_is_not_sharded(replicas, cluster):
    async def work(obj, ctx):
        await ctx.apply(V1Secret(metadata=V1ObjectMeta(name=ctx.namespace, namespace=cluster.namespace)))
        assert len(ctx.children(V1Secret)) <= 1

    with pytest.raises(AssertionError, match=r"in owns=, give its kind as Watch\(..., sharded=False\)"):
        async with replicas.running(replicas.controller("a", work, owns=[V1Secret]), strict=True):
            await cluster.settled()
    async with two(replicas, work, owns=[Watch(V1Secret, sharded=False)]):
        await cluster.client.delete(await cluster.client.get(V1Secret, replicas.namespaces[3]))
        await cluster.wait_for(V1Secret, replicas.namespaces[3])


async def test_a_namespace_is_in_the_shard_of_its_name_and_so_are_its_children(replicas, cluster):
    found = {}

    async def reconcile(namespace, ctx):
        name = namespace.metadata.name
        await ctx.apply(V1Secret(metadata=V1ObjectMeta(name="child", namespace=name)))
        found[name] = len(ctx.children(V1Secret))

    labels = f"kubernetes.io/metadata.name in ({','.join(replicas.namespaces)})"
    controller = Controller(V1Namespace, reconcile, labels=labels, owns=[V1Secret], sharded="namespace")
    async with replicas.running(controller, strict=True), replicas.running(controller, strict=True):
        await cluster.settled()
    assert found == dict.fromkeys(replicas.namespaces, 1)


async def test_eviction_is_not_deletion(replicas, cluster):
    heard = []

    @asynccontextmanager
    async def lifespan(runtime):
        (informer,) = runtime.cache[Note].informers
        informer.add_event_handler(
            on_add=lambda _: heard.append("add"), on_delete=lambda _: heard.append("delete"), on_initial=lambda _: None
        )
        yield

    async def cleanup(obj, ctx):
        heard.append("cleanup")

    options = {"lifespan": lifespan, "finalizer": Finalizer(FINALIZER, cleanup), "namespaces": replicas.namespaces[3:]}
    async with replicas.running(replicas.controller("a", **options), strict=True) as a:
        await cluster.settled()
        async with replicas.running(replicas.controller("b", **options), strict=True):
            await cluster.settled()
            assert cached(a) == 0
        await cluster.settled()
        assert cached(a) > 0
    assert heard == []


async def test_a_shard_that_is_given_up_during_the_eviction_before_a_list_does_not_look_deleted(replicas, cluster):
    source = cluster.client.source(Note, labels=f"test={cluster.namespace}")
    informer, deleted = ShardInformer(source, None, 4, frozenset(range(4)), is_divided=True), []
    informer.add_event_handler(on_delete=deleted.append)
    running = asyncio.create_task(informer.run())
    try:
        await informer.wait_until(lambda: informer.has_synced)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("informers.informer.TIME_SLICE", -1)  # pause after each object
            informer.keep_only(frozenset({0, 1, 2}))
            informer.take(frozenset({0, 1, 2}))
            while len(informer.lister) == 4:
                await asyncio.sleep(0)
            informer.keep_only(frozenset({0, 1}))
            await cluster.eventually(lambda: informer.is_current)
        await asyncio.sleep(0)
        assert (deleted, len(informer.lister)) == ([], 2)
    finally:
        running.cancel()
        await asyncio.wait([running])
