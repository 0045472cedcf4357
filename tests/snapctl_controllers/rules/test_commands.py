"""Rules through the real API server, to a stand-in for the kubelet."""

import asyncio
from pathlib import Path

import pytest

from snapctl import Controller, untyped
from snapctl_controllers.rules import RuleError, end_background, execution, run_rule, waiting_in_background

HOLD = {
    "value": "echo locked >>$LOG; sh -c 'echo ${WAIT_CMD} >script; ${WAIT_CMD}'; echo freed >>$LOG",
    "background": True,
}


@pytest.fixture
async def run(cluster):
    """Runs a Rule with the context of a pass."""
    contexts = asyncio.Queue()

    async def reconcile(_, ctx):
        contexts.put_nowait(ctx)

    await cluster.client.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "owner"}})
    async with cluster.running(Controller(untyped("v1", "ConfigMap"), reconcile)):
        ctx, here = await contexts.get(), cluster.namespace
        yield lambda name="rule", **options: run_rule(name, here, [here], ctx, owner_uid=here, **options)
        await end_background(here)


async def test_commands_run_in_order_in_the_selected_running_pods(run, set_rule, kubelet, cluster):
    for name in ("b", "a"):
        await kubelet.add_pod(name, {"app": "db"}, containers=["proxy", "db"])
    await kubelet.add_pod("web", {"app": "web"})
    await kubelet.add_pod("waiting", {"app": "db"}, phase="Pending")
    once = {"value": "echo \"$POD 'é' &+%20\" >>$LOG; printf '\\377'", "runInSinglePod": True}
    await set_rule("rule", "echo $POD $CONTAINER >>$LOG", once, podSelector={"app": "db"}, container="db")
    await run()
    assert (sorted(kubelet.log[:2]), kubelet.log[2:]) == (["a db", "b db"], ["a 'é' &+%20"])

    await set_rule("rule", "true", podSelector={"app": "db"})
    with pytest.raises(RuleError, match="set container to one of proxy, db"):
        await run()
    await set_rule("rule", "false", podSelector={"app": "absent"})
    await run()


async def test_a_failure_stops_a_pre_rule_but_not_a_post_rule(run, set_rule, kubelet):
    await kubelet.add_pod("db")
    await set_rule("rule", "printf 'no\\033\\nlock' >&2; exit 3", "echo next >>$LOG")
    with pytest.raises(RuleError, match=r"actions\[0\] failed in pod .*/db: exit code 3: no\\x1b lock$"):
        await run()
    assert kubelet.log == []
    with pytest.raises(RuleError, match="exit code 3"):
        await run(post=True)
    assert kubelet.log == ["next"]


async def test_a_bad_rule_runs_nothing(run, set_rule, kubelet):
    await kubelet.add_pod("db")
    for name in ("absent", "../rule"):
        with pytest.raises(RuleError, match=name):
            await run(name)
    for action, item, words in [
        ({"type": "script", "value": "true"}, {}, "write command"),
        ({"value": " "}, {}, "no value"),
        ({"value": "true", "background": True}, {}, "WAIT_CMD"),
        ("true", {"podSelector": {"app": "a,b"}}, "podSelector"),
    ]:
        await set_rule("rule", "echo ran >>$LOG", action, **item)
        with pytest.raises(RuleError, match=words):
            await run()
    await set_rule("rule", HOLD)
    with pytest.raises(RuleError, match="only a pre rule"):
        await run(post=True)
    assert kubelet.log == []


async def test_a_command_that_is_not_seen_to_end_has_failed(run, set_rule, kubelet, cluster, monkeypatch):
    await kubelet.add_pod("db")
    await set_rule("rule", "echo began >>$LOG; sleep 100")
    running = asyncio.create_task(run())
    await cluster.eventually(lambda: kubelet.log)
    kubelet.disconnect()
    with pytest.raises(RuleError, match="connection was lost"):
        await running
    monkeypatch.setattr(execution, "COMMAND_SECONDS", 0.3)
    with pytest.raises(RuleError, match="did not end within"):
        await run()


@pytest.mark.parametrize("lost", [False, True])
async def test_a_background_command_waits_until_it_is_ended_or_lost(run, set_rule, kubelet, cluster, lost):
    folder = await kubelet.add_pod("db")
    await set_rule("rule", HOLD, "sleep 0.5; echo next >>$LOG")
    await run()
    assert kubelet.log == ["locked", "next"]
    assert waiting_in_background(cluster.namespace) == 1
    if lost:
        kubelet.disconnect()
        await cluster.eventually(lambda: len(kubelet.log) == 3 and not waiting_in_background(cluster.namespace))
    else:
        await end_background(cluster.namespace)
    assert kubelet.log == ["locked", "next", "freed"]
    await cluster.eventually(lambda: not Path((folder / "script").read_text().strip()).parent.exists())


async def test_a_failed_rule_ends_its_background_commands(run, set_rule, kubelet):
    await kubelet.add_pod("db")
    await set_rule("rule", HOLD, {"value": "exit 4; ${WAIT_CMD}", "background": True})
    with pytest.raises(RuleError, match="exit code 4"):
        await run()
    assert kubelet.log == ["locked", "freed"]
    await set_rule("rule", {"value": "true || ${WAIT_CMD}", "background": True})
    with pytest.raises(RuleError, match="without waiting"):
        await run()
