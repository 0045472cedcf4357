"""Whatever the server sends can be read, and one object or one reader never spoils another."""

from collections.abc import Mapping, Sequence
from zoneinfo import ZoneInfo

import pytest
from kubernetes.client import EventsV1Event, V1Container, V1CSINode, V1ResourceRequirements, V1Volume

from informers import ExpiredError
from snapctl import ApiError, Controller, Key, Model, NotFoundError, Resource, UnreadableError
from tests.snapctl.support import LOOSE, Depot, Note, Passes, create_all, loose, note

LOOSE_VIEW = {"api_version": LOOSE.api_version, "kind": LOOSE.name, "plural": LOOSE.plural, "view": True}


async def test_get_and_find_take_a_key(cluster):
    client = cluster.client
    made = await client.create(note("a"))
    elsewhere = client._scoped("default", "test", None)
    assert await elsewhere.get(Note, Key.of(made)) == await client.find(Note, Key.parse("a")) == made
    assert await client.find(Note, Key("default", "a")) is None
    with pytest.raises(NotFoundError):
        await client.get(Depot, Key("", cluster.namespace))
    with pytest.raises(ValueError, match="pass the key alone"):
        await client.get(Note, Key.of(made), "default")


def endless(text):
    return endless(text)


def refuse(text):
    raise ValueError("the zone must be on Earth")


@pytest.mark.parametrize(
    ("check", "reason"),
    [
        (ZoneInfo, "raised ZoneInfoNotFoundError"),
        (int, "raised ValueError"),
        (lambda text: getattr(1, text), "raised AttributeError"),
        (lambda text: next(iter(())), "raised StopIteration"),
        (endless, "nested too deeply"),
        (refuse, r"raised ValueError \(test_reads.py:\d+\): the zone must be on Earth - at `\$.spec`"),
    ],
)
async def test_any_exception_in_post_init_sets_only_that_object_aside(cluster, capsys, check, reason):
    class Spec(Model):
        zone: str = ""

        def __post_init__(self):
            if self.zone:
                check(self.zone)

    class Clock(Resource, **LOOSE_VIEW):
        spec: Spec

    client, passes = cluster.client, Passes()
    await create_all(client, [loose("listed", spec={"zone": "Mars/Base"}), loose("good", spec={})])
    async with cluster.running(Controller(Clock, passes)):
        await client.create(loose("watched", spec={"zone": "Mars/Base"}))
        await client.create(loose("later", spec={}))
        await cluster.eventually(lambda: set(passes) == {"good", "later"})
    for read in (lambda: client.get(Clock, "listed"), lambda: client.list(Clock, cluster.namespace)):
        with pytest.raises(UnreadableError, match=f"/listed cannot be read: .*{reason}") as refused:
            await read()
        assert "Mars" not in str(refused.value)
    log = "".join(capsys.readouterr())
    assert ("/listed" in log, "/watched" in log, "Mars" in log) == (True, True, False)


class Tags(Model):
    names: list[str] = []
    sizes: dict[str, str] = {}


class Shelf(Model):
    tags: Tags = Tags()


class Tagged(Resource, **LOOSE_VIEW):
    spec: Tags = Tags()
    shelves: Mapping[str, Sequence[Shelf]] = {}


@pytest.mark.parametrize("spec", [{"spec": {"names": ["x"], "sizes": {"a": "b"}}}, {}], ids=["stored", "default"])
async def test_live_reads_share_nothing_mutable_with_each_other_or_the_cache(cluster, spec):
    client, cached = cluster.client, {}

    async def keep(obj, ctx):
        cached[obj.metadata.name] = obj

    await create_all(client, [loose(name, shelves={"top": [{}]}, **spec) for name in "ab"])
    async with cluster.running(Controller(Tagged, keep)):
        await cluster.eventually(lambda: len(cached) == 2)
        first, second = await client.list(Tagged, cluster.namespace)
        before = repr((second.spec.names, second.spec.sizes, second.shelves["top"][0].tags.names))
        for obj in (first, await client.get(Tagged, "a"), await client.patch(first, {})):
            obj.spec.names.append("mine")
            obj.spec.sizes["mine"] = "1"
            obj.shelves["top"][0].tags.names.append("mine")
        for obj in (second, *cached.values(), *await client.list(Tagged, cluster.namespace)):
            assert repr((obj.spec.names, obj.spec.sizes, obj.shelves["top"][0].tags.names)) == before


@pytest.fixture
async def expiring(cluster, monkeypatch):
    """A client that gets a 410 for every page of a list but the first."""
    monkeypatch.setattr("snapctl.client.client._PAGE_SIZE", 2)
    await create_all(cluster.client, (note(f"n{n}") for n in range(5)))
    relay = await cluster.relay()
    relay.fail(410, when=lambda request: "continue=" in request.path)
    return await cluster.connect(via=relay)


async def test_a_list_that_expires_starts_again(cluster, expiring):
    assert [each.metadata.name for each in await expiring.list(Note, cluster.namespace)] == [f"n{n}" for n in range(5)]


async def test_an_iteration_that_expires_raises_an_api_error(cluster, expiring):
    with pytest.raises(ApiError, match=r"cannot list configmaps .*start it again") as expired:
        async for _ in expiring.iterate(Note, cluster.namespace):
            pass
    assert expired.value.code == 410 and isinstance(expired.value, ExpiredError)


async def test_an_official_model_is_read_without_the_required_fields_that_the_server_omits(cluster):
    client, metadata = cluster.client, {"name": cluster.namespace}
    about = {"kind": "ConfigMap", "name": "a", "namespace": cluster.namespace}
    await client.create({"apiVersion": "v1", "kind": "Event", "metadata": metadata, "involvedObject": about})
    (event,) = await client.list(EventsV1Event, cluster.namespace)
    assert (event.event_time, event.regarding.name, event.metadata.name) == (None, "a", cluster.namespace)

    await client.create({"apiVersion": "storage.k8s.io/v1", "kind": "CSINode", "metadata": metadata})
    assert (await client.get(V1CSINode, cluster.namespace)).spec.drivers == []


class WorkloadSpec(Model):
    resources: V1ResourceRequirements | None = None
    containers: Sequence[V1Container] = ()
    volume: V1Volume | None = None


class Workload(Resource, **LOOSE_VIEW):
    spec: WorkloadSpec


async def test_a_number_is_a_quantity_in_an_embedded_official_model(cluster):
    resources = {"limits": {"cpu": 1, "memory": "1Gi"}, "requests": {"cpu": 0.5}}
    container = {"name": "a", "resources": resources, "livenessProbe": {"tcpSocket": {"port": 80}}, "unknown": 1}
    spec = {"resources": resources, "containers": [container], "volume": {"name": "v", "emptyDir": {"sizeLimit": 9}}}
    await cluster.client.create(loose("a", spec=spec))
    passes = Passes()
    async with cluster.running(Controller(Workload, passes)):
        await cluster.eventually(lambda: passes)
    read = (await cluster.client.get(Workload, "a")).spec
    expected = V1ResourceRequirements(limits={"cpu": "1", "memory": "1Gi"}, requests={"cpu": "0.5"})
    assert read.resources == read.containers[0].resources == expected
    assert (read.containers[0].liveness_probe.tcp_socket.port, read.volume.empty_dir.size_limit) == (80, "9")


@pytest.mark.parametrize(
    ("container", "field"),
    [({"env": [{"name": "A", "value": 1.10}]}, "env.0.value"), ({"resources": {"limits": {"cpu": True}}}, "cpu")],
)
async def test_other_wrong_types_in_an_embedded_official_model_stay_unreadable(cluster, container, field):
    await cluster.client.create(loose("a", spec={"containers": [{"name": "a", **container}]}))
    with pytest.raises(UnreadableError, match=field):
        await cluster.client.get(Workload, "a")
