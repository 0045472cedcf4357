from datetime import timedelta

from tests.support.storage import Storage


async def test_each_state_has_its_count_and_its_oldest(cluster):
    storage = Storage(cluster)
    await storage.install()
    async with storage.running() as manager:

        def by_state(metric):
            states = ("pending", "failing", "ready", "deleting")
            return [manager.registry.get_sample_value(metric, {"state": state}) for state in states]

        assert by_state("snapctl_snapshots") == by_state("snapctl_snapshot_oldest_age_seconds") == [0, 0, 0, 0]
        await storage.add_class()
        await storage.add_claim()
        for name in ("pending", "also-pending", "ready"):
            await storage.add_snapshot(name)
        await storage.make_ready(await storage.content_of("ready"))
        await storage.add_snapshot("failing", claim="absent")
        await cluster.client.delete(await storage.add_snapshot("held", claim="absent", finalizers=["example.com/hold"]))
        await cluster.eventually(lambda: by_state("snapctl_snapshots") == [2, 1, 1, 1])

        cluster.clock.advance(timedelta(hours=2))
        pending, failing, ready, deleting = by_state("snapctl_snapshot_oldest_age_seconds")
        assert [age // 3600 for age in (pending, failing, deleting)] == [2, 2, 2]
        assert ready > 365 * 86400  # from when the data was cut, which `make_ready` puts in 2023
    await storage.clean_up()
