import asyncio
import os
import subprocess
import sys

import pytest
import uvloop

from snapctl.client.auth import exec_plugin
from snapctl.errors import ConfigError
from tests.snapctl.client.auth.files import SECRET, Plugin, assert_discreet, credentials_for, document, write

GATED = 'while [ ! -e "$0.go" ]; do sleep 0.01; done; cat "$0.out"'


async def tokens(credentials):
    """What 50 parallel requests would send."""
    auths = await asyncio.gather(*(credentials.current() for _ in range(50)))
    return {dict(auth.headers)["Authorization"].removeprefix("Bearer ") for auth in auths}


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.01)


async def test_renewal_starts_early_and_holds_up_nobody_while_the_token_is_good(tmp_path, clock):
    plugin = Plugin(tmp_path, GATED).prints(token="one", expires=clock.now + 100)
    gate = tmp_path / "plugin.go"
    gate.touch()
    credentials = credentials_for(tmp_path, plugin.user())
    assert await tokens(credentials) == {"one"}
    clock.now += 89
    assert (await tokens(credentials), plugin.runs) == ({"one"}, 1)
    gate.unlink()
    plugin.prints(token="two", expires=clock.now + 100)
    clock.now += 2
    assert await tokens(credentials) == {"one"}
    await until(lambda: plugin.runs == 2)
    clock.now += 8  # too near the expiry to send
    waiting = asyncio.create_task(tokens(credentials))
    asyncio.get_running_loop().call_later(0.02, gate.touch)  # never, if the plugin blocked the loop
    assert (await waiting, plugin.runs) == ({"two"}, 2)


async def test_many_rejections_cause_one_run(tmp_path, clock):
    plugin = Plugin(tmp_path).prints(token="one")
    credentials = credentials_for(tmp_path, plugin.user())
    refused = await credentials.current()
    clock.now += 10**6
    assert await credentials.current() is refused
    plugin.prints(token="two")
    for _ in range(50):
        credentials.reject(refused)
        assert await tokens(credentials) == {"two"}
    assert plugin.runs == 2


async def test_a_plugin_that_repeats_a_refused_token_runs_once_a_second(tmp_path, clock):
    plugin = Plugin(tmp_path).prints(token="same")
    credentials = credentials_for(tmp_path, plugin.user())
    refused = await credentials.current()
    for runs in (2, 3):
        for _ in range(10):
            credentials.reject(refused)
            assert await credentials.current() is refused
        assert plugin.runs == runs
        clock.now += 1


async def test_a_token_that_arrives_expired_is_still_tried(tmp_path, clock):
    plugin = Plugin(tmp_path).prints(token="skewed", expires=clock.now - 500)
    credentials = credentials_for(tmp_path, plugin.user())
    assert [await tokens(credentials), await tokens(credentials), plugin.runs] == [{"skewed"}, {"skewed"}, 1]


async def test_a_failed_renewal_matters_only_once_the_token_runs_out(tmp_path, clock):
    plugin = Plugin(tmp_path).prints(token="one", expires=clock.now + 100)
    credentials = credentials_for(tmp_path, plugin.user())
    await credentials.current()
    plugin.prints()
    clock.now += 91
    others = asyncio.all_tasks()
    assert await tokens(credentials) == {"one"}
    await until(lambda: asyncio.all_tasks() == others)
    assert (await tokens(credentials), plugin.runs) == ({"one"}, 2)
    clock.now += 9
    results = await asyncio.gather(*(credentials.current() for _ in range(50)), return_exceptions=True)
    assert ({type(result) for result in results}, plugin.runs) == ({ConfigError}, 3)
    plugin.prints(token="two")
    clock.now += 1
    assert await tokens(credentials) == {"two"}


async def test_a_cancelled_caller_does_not_stop_the_run(tmp_path):
    plugin = Plugin(tmp_path, GATED).prints(token="one")
    credentials = credentials_for(tmp_path, plugin.user())
    impatient = asyncio.create_task(credentials.current())
    await until(lambda: plugin.runs)
    impatient.cancel()
    (tmp_path / "plugin.go").touch()
    assert (await tokens(credentials), plugin.runs) == ({"one"}, 1)


async def test_closing_stops_a_running_plugin(tmp_path):
    plugin = Plugin(tmp_path, GATED)
    credentials = credentials_for(tmp_path, plugin.user())
    waiting = asyncio.create_task(credentials.current())
    await until(lambda: plugin.runs)
    await credentials.close()
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "plugin.runs").read_text()), 0)
    with pytest.raises(asyncio.CancelledError):
        await waiting


@pytest.mark.parametrize("run", [asyncio.run, uvloop.run], ids=["asyncio", "uvloop"])
@pytest.mark.parametrize("script", ["sleep 60", "sleep 60 &"])
def test_a_plugin_has_a_deadline(tmp_path, monkeypatch, run, script):
    monkeypatch.setattr(exec_plugin, "DEADLINE", 0.1)
    monkeypatch.setattr(os, "isatty", lambda _: False)
    with pytest.raises(ConfigError, match=r"did not finish in 0\.1 s"):
        run(credentials_for(tmp_path, Plugin(tmp_path, script).user()).current())


def test_on_a_terminal_a_plugin_may_prompt(tmp_path):
    plugin = Plugin(tmp_path, 'printf code: >&2; read code; sed s/TOKEN/$code/ "$0.out"').prints(token="TOKEN")
    path = write(tmp_path / "config", document(plugin.user(interactiveMode="Always")))
    script = """
import asyncio, sys
from snapctl.client.auth import credentials, kubeconfig
print(asyncio.run(credentials.Credentials(kubeconfig.load_config(sys.argv[1])).current()).headers)
"""
    keyboard, terminal = os.openpty()
    with open(keyboard, "r+b", buffering=0) as person, open(terminal) as tty:
        person.write(b"1234\n")
        assert b"Bearer 1234" in subprocess.check_output([sys.executable, "-c", script, path], stdin=tty, stderr=tty)
        shown = b""
        while b"code:" not in shown:
            shown += person.read(100)
    assert plugin.info["spec"] == {"interactive": True}


def test_args_and_env_reach_the_plugin_as_text_under_uvloop(tmp_path):
    plugin = Plugin(tmp_path, 'sed "s/TOKEN/$1$SUFFIX/" "$0.out"').prints(token="TOKEN")
    user = plugin.user(args=["$(id);"], env=[{"name": "SUFFIX", "value": "*"}])
    assert uvloop.run(tokens(credentials_for(tmp_path, user))) == {"$(id);*"}


@pytest.mark.parametrize(
    ("script", "status", "settings", "message"),
    [
        (f"echo {SECRET}; echo {SECRET} >&2; exit 3", {}, {}, "exit code 3"),
        (f"echo {SECRET}", {}, {}, "as JSON"),
        (f"printf '{SECRET}\\377'", {}, {}, "as JSON"),
        (f"yes {SECRET}", {}, {}, "more than 1 MiB"),
        (None, {"token": SECRET, "expirationTimestamp": SECRET}, {}, "as JSON"),
        (None, {"token": SECRET}, {"apiVersion": "client.authentication.k8s.io/v1beta1"}, "exec.apiVersion"),
        (None, {}, {}, "neither a token nor a certificate"),
        (None, {"clientKeyData": SECRET}, {}, "half of a key pair"),
        (None, {"clientKeyData": SECRET, "clientCertificateData": SECRET}, {}, "not PEM"),
        (None, {"token": f"{SECRET}\r\nX: y"}, {}, "line break"),
        (None, {}, {"command": "./gone", "installHint": "Install\nit so."}, "not found; Install it so"),
        (None, {}, {"command": "./plugin.out"}, "Permission denied"),
        (None, {}, {"args": [f"{SECRET}\0"]}, "remove NUL"),
        (None, {}, {"interactiveMode": "Always"}, "needs a terminal"),
    ],
)
async def test_a_failure_is_explained_without_the_output(tmp_path, capfd, script, status, settings, message):
    plugin = Plugin(tmp_path, script or 'cat "$0.out"').prints(**status)
    with pytest.raises(ConfigError, match=f"user 'ann' .*{message}") as caught:
        await credentials_for(tmp_path, plugin.user(**settings)).current()
    assert_discreet(caught.value)
    assert SECRET not in repr(capfd.readouterr())
