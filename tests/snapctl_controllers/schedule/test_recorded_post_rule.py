"""A schedule's post rule runs from its record."""

import json

from snapctl import untyped
from snapctl_controllers.api.keys import POST_RULE
from tests.support.schedules import HOURLY
from tests.support.storage import built_in


async def test_no_edit_loses_the_post_rule_or_takes_it_to_another_namespace(
    schedules, storage, cluster, kubelet, set_rule
):
    client, other = cluster.client, f"{cluster.namespace}-other"
    await client.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": other}})
    await kubelet.add_pod("db", {"app": "db"})
    await kubelet.add_pod("strangers", {"app": "db"}, namespace=other)
    await storage.add_claim()
    await schedules.set_policy(HOURLY)
    await set_rule("freeze", "echo freeze $POD >>$LOG", podSelector={"app": "db"})
    thaw = await set_rule("thaw", "echo thaw $POD >>$LOG", podSelector={"app": "db"})
    await schedules.add(preExecRule="freeze", postExecRule="thaw")
    async with cluster.running(*built_in("schedule", enable_rules=True), resync=0):
        run, schedule = await schedules.pending(), await schedules.get()
        record = json.loads(schedule.metadata.annotations[POST_RULE])
        record["namespaces"].append(other)
        record["pods"][0][other] = ["strangers"]
        edit = {"metadata": {"annotations": {POST_RULE: json.dumps(record)}}, "spec": {"postExecRule": None}}
        await client.patch(schedule, edit)
        await client.delete(thaw)
        await client.patch(await client.get(untyped("v1", "Pod"), "db"), {"metadata": {"labels": {"app": "renamed"}}})
        await schedules.finish(run)
        await schedules.until(lambda each: not each.metadata.finalizers)
    assert kubelet.log == ["freeze db", "thaw db"]
