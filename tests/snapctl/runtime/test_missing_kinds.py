"""CRDs and permissions that are absent, come later or go away."""

import secrets

import pytest
from structlog.testing import capture_logs

from informers import reflector
from snapctl import Controller, Watch, untyped
from tests.snapctl.support import LOOPBACK, LOOSE_CRD, Note, Passes, Widget, fetch, grant, note, widget

CRD = untyped("apiextensions.k8s.io/v1", "CustomResourceDefinition")


@pytest.fixture(autouse=True)
def quick_backoff(monkeypatch):
    monkeypatch.setattr(reflector, "FIRST_BACKOFF", 0.02)
    monkeypatch.setattr(reflector, "MAX_BACKOFF", 0.1)


class LateKind:
    """A kind of one test's own, whose CRD it installs and deletes."""

    def __init__(self, cluster):
        self.cluster, self.group = cluster, f"g{secrets.token_hex(4)}.test.snapctl.io"
        self.kind = untyped(f"{self.group}/v1", "Loose", plural="looses")

    def object(self, name):
        return {"apiVersion": self.kind.api_version, "kind": "Loose", "metadata": {"name": name}}

    async def install(self):
        await self.cluster.install(LOOSE_CRD.replace("runtime.test.snapctl.io", self.group))

    async def uninstall(self):
        await self.cluster.client.delete(await self.cluster.client.get(CRD, self.kind.resource))
        await self.cluster.wait_gone(CRD, self.kind.resource)


async def test_an_optional_crd_may_be_absent_come_and_go(cluster):
    late, seen = LateKind(cluster), []

    async def reconcile(obj, ctx):
        cache = ctx.cache[late.kind]
        seen.append((obj.metadata.name, cache.served, len(ctx.children(late.kind))))
        if cache.served:
            await ctx.apply(late.object("child"))

    await cluster.client.create(widget("mine"))
    await cluster.client.create(widget("filtered", size=2))
    controller = Controller(
        Widget, reconcile, owns=[Watch(late.kind, optional=True)], when=lambda _, new: new.spec.size == 1
    )
    with capture_logs() as logs:
        async with cluster.running(controller, http_endpoint=LOOPBACK, sync_timeout=300) as manager:

            def now_sees(*expected):
                assert manager.health().ready, manager.health().problems
                return seen[-1:] == [expected]

            await cluster.eventually(lambda: now_sees("mine", False, 0))
            assert await fetch(manager, "/readyz") == (200, "ok")
            assert len([entry for entry in logs if "install its CRD" in entry["event"]]) == 1
            for _ in range(2):
                await late.install()
                await cluster.eventually(lambda: now_sees("mine", True, 1))
                await late.uninstall()
                await cluster.eventually(lambda: now_sees("mine", False, 0))
                assert 'resource="looses"' not in (await fetch(manager, "/metrics"))[1]  # or an alert would fire
    assert {name for name, *_ in seen} == {"mine"}


async def test_an_optional_controller_is_idle_until_its_own_kind_comes(cluster):
    late, seen = LateKind(cluster), []

    async def reconcile(obj, ctx):
        seen.append(obj["metadata"]["name"])

    async with cluster.running(Controller(late.kind, reconcile, optional=True), sync_timeout=300) as manager:
        for name in ("first", "second"):
            assert manager.health().ready
            await late.install()
            await cluster.client.create(late.object(name))
            await cluster.eventually(lambda name=name: name in seen)
            await late.uninstall()


async def test_an_optional_kind_that_rbac_forbids_is_off_until_it_is_granted(cluster):
    await grant(cluster, "configmaps", "list", "watch")
    await cluster.client.create(note("a"))
    secret, seen = untyped("v1", "Secret"), []

    async def reconcile(obj, ctx):
        seen.append(ctx.cache[secret].served)

    controller = Controller(Note, reconcile, reads=[Watch(secret, optional=True)])
    async with cluster.running(controller, client=await cluster.connect(account="robot")) as manager:
        await cluster.eventually(lambda: seen == [False])
        assert manager.health().ready
        await grant(cluster, "*", "list", "watch")
        await cluster.eventually(lambda: seen == [False, True])


async def test_a_write_to_an_optional_kind_that_is_not_cached_holds_up_no_pass(cluster):
    relay, passes = await cluster.relay(), []
    relay.fail(403, when=lambda request: request.resource == "configmaps" and not request.is_write)

    async def reconcile(obj, ctx):
        passes.append(obj)
        if len(passes) == 1:
            await ctx.client.create(note("unseen"))
            ctx.requeue_after(0)

    await cluster.client.create(widget("a"))
    controller = Controller(Widget, reconcile, reads=[Watch(Note, optional=True)])
    async with cluster.running(controller, client=await cluster.connect(via=relay)):
        await cluster.eventually(lambda: len(passes) == 2)


async def test_an_optional_kind_that_is_there_is_cached_before_the_first_pass(cluster):
    relay, seen = await cluster.relay(), []
    relay.delay(0.5, when=lambda request: request.resource == "configmaps" and request.verb == "list")

    async def reconcile(obj, ctx):
        seen.append((ctx.cache[Note].served, len(ctx.cache[Note].list())))

    await cluster.client.create(note("a"))
    await cluster.client.create(widget("a"))
    controller = Controller(Widget, reconcile, reads=[Watch(Note, optional=True)])
    async with cluster.running(controller, client=await cluster.connect(via=relay)):
        assert (await cluster.eventually(lambda: seen))[0] == (True, 1)


async def test_a_deleted_crd_pauses_only_its_own_controllers_and_fails_no_liveness_probe(cluster, monkeypatch):
    monkeypatch.setattr("snapctl.runtime.loop.caches.DEAD_AFTER", 1.3)
    late, dependent, other = LateKind(cluster), Passes(), Passes()
    await late.install()
    controllers = (
        Controller(Note, dependent, name="dependent", reads=[late.kind]),
        Controller(Note, other, name="other"),
    )
    async with cluster.running(
        *controllers, client=await cluster.connect(deadline=2), http_endpoint=LOOPBACK
    ) as manager:
        await late.uninstall()
        await cluster.eventually(lambda: manager.health().controllers == {"dependent": "paused", "other": "running"})
        await cluster.client.create(note("a"))
        [informer] = [each for each in manager._pool.informers if each.source.kind == late.kind]
        await cluster.eventually(lambda: informer.watch_age > 2 * 1.3)
        assert (dependent, other) == ([], ["a"])
        assert await fetch(manager, "/healthz") == (200, "ok")
        assert "cannot list looses" in (await fetch(manager, "/readyz"))[1]

        await late.install()
        await cluster.eventually(lambda: dependent and manager.health().ready)


async def test_a_refusal_in_one_namespace_pauses_only_that_and_ends_with_a_fresh_list(cluster):
    relay, passes, tenant = await cluster.relay(), Passes(), f"{cluster.namespace}-tenant"
    await cluster.client.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": tenant}})
    gone = await cluster.client.create(note("gone", namespace=tenant))
    options = {"client": await cluster.connect(via=relay), "namespaces": [cluster.namespace, tenant]}
    async with cluster.running(Controller(Note, passes), **options) as manager:
        await cluster.eventually(lambda: passes)
        relay.fail(403, when=lambda request: f"/{tenant}/" in request.path)
        relay.cut()
        await cluster.eventually(lambda: manager.health().controllers == {"configmap": "paused"})
        passes.clear()
        await cluster.client.delete(gone)
        await cluster.client.create(note("theirs", namespace=tenant))
        await cluster.client.create(note("mine"))
        assert await cluster.eventually(lambda: passes) == ["mine"]
        seen = len(relay.requests)
        relay.heal()
        await cluster.eventually(lambda: "theirs" in passes)
    assert "gone" not in passes
    assert next(each.verb for each in relay.requests[seen:] if f"/{tenant}/" in each.path) == "list"
