import msgspec
import pytest

from snapctl import Key, to_json, untyped
from snapctl_controllers.api.backups import ResourceEntry, RestoreStatus, RestoreVolume
from snapctl_controllers.restore.order import Item, in_order
from snapctl_controllers.restore.results import Results


@pytest.mark.parametrize(
    ("stored", "owners", "order"),
    [
        ("Secret ConfigMap Service", {"ConfigMap": "Secret"}, "ConfigMap Secret Service"),
        ("Secret ConfigMap Service", {"ConfigMap": "Secret", "Service": "ConfigMap"}, "Service ConfigMap Secret"),
        ("ServiceAccount Secret", {"Secret": "ServiceAccount"}, "ServiceAccount Secret"),
        ("ResourceQuota Secret", {}, "Secret ResourceQuota"),
        ("Secret ConfigMap Service", {"ConfigMap": "Secret", "Secret": "ConfigMap"}, "Service Secret ConfigMap"),
        ("Secret", {"Secret": "Secret"}, "Secret"),
    ],
)
def test_children_come_before_their_owners_and_a_cycle_stops_nothing(stored, owners, order):
    items = {
        kind: Item(ResourceEntry(kind=kind), untyped("v1", kind), number) for number, kind in enumerate(stored.split())
    }
    for child, owner in owners.items():
        items[child].restored_owners.append(items[owner])
        items[owner].children.append(items[child])
    ordered = in_order(list(items.values()))
    assert [item.entry.kind for item in ordered] == order.split()
    assert all(set(item.waits_for) <= set(ordered[:number]) for number, item in enumerate(ordered))


def test_the_status_of_a_restore_of_ten_thousand_claims_fits_into_etcd():
    results, key = Results(volumes=10_000), Key("n" * 63, "c" * 100)
    for _ in range(10_000):
        results.add(ResourceEntry(name=key.name, namespace=key.namespace), "Failed", "x" * 400)
    volume = RestoreVolume(persistent_volume_claim=key.name, source_namespace=key.namespace, reason="x" * 500)
    status = RestoreStatus(reason=results.summary, resources=results.unsuccessful.kept, volumes=[volume] * 1000)
    assert status.resources and len(msgspec.json.encode(to_json(status))) < 1.25 * 2**20
