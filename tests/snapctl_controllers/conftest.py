import pytest

from snapctl_controllers.api.rules import Rule
from tests.support.groups import Groups
from tests.support.kubelet import running_kubelet
from tests.support.schedules import STORK, Schedules
from tests.support.storage import Storage


@pytest.fixture
async def storage(cluster):
    storage = Storage(cluster)
    await storage.install()
    yield storage
    await storage.clean_up()


@pytest.fixture
async def groups(storage):
    groups = Groups(storage)
    await groups.install()
    yield groups
    await groups.clean_up()


@pytest.fixture
async def schedules(storage):
    schedules = Schedules(storage)
    await schedules.install()
    return schedules


@pytest.fixture
async def kubelet(cluster, tmp_path):
    async with running_kubelet(cluster, tmp_path) as kubelet:
        yield kubelet


@pytest.fixture
async def set_rule(cluster):
    await cluster.install(Rule)

    async def set_rule(name, *actions, **item):
        actions = [{"type": "command"} | ({"value": each} if isinstance(each, str) else each) for each in actions]
        rules = [{"actions": actions, **item}]
        return await cluster.client.apply(
            {"apiVersion": STORK, "kind": "Rule", "metadata": {"name": name}, "rules": rules}
        )

    return set_rule
