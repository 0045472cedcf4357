import asyncio

import pytest
from prometheus_client import CollectorRegistry

from informers import InformerCollector, SharedInformerFactory, SyncError
from snapctl import Resource, untyped
from tests.informers.support import FORMS, ConfigMap, Heard, config_map, seen

pytestmark = pytest.mark.usefixtures("quick_backoff")


@pytest.fixture
async def factory(cluster, relay):
    return SharedInformerFactory(await cluster.connect(via=relay), namespace=cluster.namespace, sync_timeout=0.2)


async def test_equal_requests_share_one_list_and_watch(cluster, relay, factory):
    shared = factory.informer(ConfigMap, labels="b=2, a in (1)")
    assert factory.informer(ConfigMap, labels={"a": "1", "b": "2"}, namespace=cluster.namespace) is shared
    nodes = untyped("v1", "Node")
    assert factory.informer(nodes) is factory.informer(nodes, namespace="other")
    for options in ({}, {"namespace": "default"}, {"fields": "metadata.name=a"}, {"transform": lambda obj: obj}):
        factory.informer(ConfigMap, **options)
    factory.informer(FORMS["dict"])
    async with factory:
        assert len(factory.informers) == len(seen(relay, "list")) == len(seen(relay, "watch")) == 7


async def test_a_late_informer_starts_at_once_and_all_stop_for_good(cluster, factory):
    await cluster.client.create(config_map("a"))
    with pytest.raises(RuntimeError, match="not running"):
        await factory.wait_for_cache_sync()
    async with factory:
        informer = factory.informer(ConfigMap)
        await Heard(informer).next("add a")
    assert len(informer.lister) == 1
    assert not [task for task in asyncio.all_tasks() if task.get_name().startswith("watch ")]
    with pytest.raises(RuntimeError, match="make a new one"):
        factory.start()


async def test_a_missing_crd_is_named(factory):
    factory.informer(untyped("nowhere.example.com/v1", "Ghost", plural="ghosts"))
    with pytest.raises(SyncError, match=r"^cannot list ghosts in .*; install its CRD"):
        await factory.__aenter__()


async def test_a_version_that_always_expires_ends_the_wait(relay, factory):
    relay.fail(410, when=lambda request: request.verb == "watch")
    factory.informer(ConfigMap)
    with pytest.raises(SyncError, match="cannot watch configmaps"):
        await factory.__aenter__()


async def test_a_slow_list_is_waited_for_unless_the_factory_shuts_down(relay, factory):
    relay.delay(60)
    factory.informer(ConfigMap)
    waiting = asyncio.create_task(factory.__aenter__())
    assert not (await asyncio.wait([waiting], timeout=0.4))[0]
    await factory.shut_down()
    with pytest.raises(SyncError, match="shut down before configmaps"):
        await waiting


async def test_a_missing_watch_verb_is_named_and_granting_it_is_enough(cluster):
    rbac = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": "reader"}}

    def role(*verbs):
        return {**rbac, "kind": "Role", "rules": [{"apiGroups": [""], "resources": ["configmaps"], "verbs": verbs}]}

    subjects = [{"kind": "ServiceAccount", "name": "reader"}]
    await cluster.install(
        {**rbac, "apiVersion": "v1", "kind": "ServiceAccount"},
        role("list"),
        {**rbac, "kind": "RoleBinding", "subjects": subjects, "roleRef": {"kind": "Role", "name": "reader"}},
    )
    factory = SharedInformerFactory(await cluster.connect(account="reader"), namespace=cluster.namespace)
    informer = factory.informer(ConfigMap)
    entering = asyncio.create_task(factory.__aenter__())
    await cluster.eventually(lambda: "cannot watch configmaps" in str(informer.error))
    assert ":reader; grant list and watch" in str(informer.error)
    assert not entering.done()
    await cluster.install(role("list", "watch"))
    await entering
    assert informer.error is None
    await factory.shut_down()


async def test_metrics_describe_each_informer(cluster, factory):
    class Numbers(Resource, api_version="v1", kind="ConfigMap"):
        data: dict[str, int] = {}

    def read(metric, name=f"configmaps in {cluster.namespace}", **labels):
        labels |= {"name": name, "group": "", "version": "v1", "resource": "configmaps"}
        return registry.get_sample_value(f"informer_{metric}", labels)

    registry = CollectorRegistry()
    registry.register(InformerCollector(factory))
    informer, _ = factory.informer(Numbers), factory.informer(ConfigMap)
    assert (read("store_objects"), read("store_resource_version"), read("watch_age_seconds")) == (0, None, None)
    await cluster.client.create(config_map("bad", text="text"))
    async with factory:
        good = await cluster.client.create(config_map("good"))
        await cluster.eventually(lambda: read("store_objects") == 2)
        heard = Heard(informer)
        assert read("queued_items") == 2
        await heard.next("add good")
        assert (read("queued_items"), read("unreadable_objects")) == (0, 1)
        assert read("unreadable_objects", f"configmaps in {cluster.namespace} #2") == 0
        assert read("store_resource_version") >= int(good["metadata"]["resourceVersion"])
        assert read("watch_age_seconds") >= 0
        assert read("processing_latency_seconds_bucket", le="10") == read("processing_latency_seconds_count") >= 1
