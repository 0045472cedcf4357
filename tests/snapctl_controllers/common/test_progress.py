from snapctl_controllers.api.backups import ResourceEntry
from snapctl_controllers.common.progress import ResourceList


def test_entries_stop_short_of_what_the_server_would_refuse():
    entries = ResourceList()
    for _ in range(10_000):
        entries.add(ResourceEntry(name="n" * 200))
    assert entries.overflowed and entries.count == 10_000 and len(entries.kept) * 200 < 2**20
