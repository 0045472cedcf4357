import pytest
from structlog.testing import capture_logs

from informers import SharedInformerFactory, reflector
from tests.informers.support import Heard, Widget, install_without_schema


@pytest.fixture
def logs():
    with capture_logs() as captured:
        yield captured


@pytest.fixture
async def relay(cluster):
    return await cluster.relay()


@pytest.fixture
async def widgets(cluster):
    await install_without_schema(cluster, Widget)


@pytest.fixture
def quick_backoff(monkeypatch):
    monkeypatch.setattr(reflector, "FIRST_BACKOFF", 0.02)
    monkeypatch.setattr(reflector, "MAX_BACKOFF", 0.2)


@pytest.fixture
async def follow(cluster, relay, quick_backoff):
    """Start an informer behind the relay, and return it with a handler."""
    factories = []

    async def follow(kind, *, deadline=25, wait=True, **options):
        client = await cluster.connect(via=relay, deadline=deadline)
        factories.append(factory := SharedInformerFactory(client, namespace=cluster.namespace))
        informer = factory.informer(kind, **options)
        heard = Heard(informer)
        factory.start()
        if wait:
            await factory.wait_for_cache_sync()
        return informer, heard

    yield follow
    for factory in factories:
        await factory.shut_down()
