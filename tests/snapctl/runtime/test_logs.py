import base64
import json
import logging

import pytest
import structlog
from kubernetes.client import V1ObjectMeta, V1Secret

from snapctl import Controller, Resource, configure_logging
from tests.snapctl.support import Note, note, results

pytestmark = pytest.mark.usefixtures("restore_logging")


async def test_json_lines_name_the_controller_and_the_object(cluster, capsys):
    async def reconcile(obj, ctx):
        ctx.log.info("two\nlines", size=3)
        logging.getLogger("library").warning("from %s", "elsewhere")
        raise KeyError("missing")

    configure_logging("json")
    await cluster.client.create(note("a"))
    async with cluster.running(Controller(Note, reconcile, name="notes"), retry_start=300) as manager:
        await cluster.eventually(lambda: results(manager, "error"))
    lines = {entry["event"]: entry for entry in map(json.loads, capsys.readouterr().err.splitlines())}
    expected = {"controller": "notes", "key": f"{cluster.namespace}/a", "level": "info", "size": 3}
    assert expected.items() < lines["two\nlines"].items()
    assert lines["from elsewhere"]["level"] == "warning"
    assert lines["the pass raised"]["exception"].endswith("KeyError: 'missing'\n")


def test_text_from_the_cluster_cannot_move_the_cursor_or_forge_a_line(capsys):
    text = "a\x1b[2J\r\x9b\nforged"
    configure_logging()
    structlog.get_logger().info(text, field=text, nested={text: [text]})
    logging.getLogger("library").warning(text)
    structlog.get_logger().error("failed", exc_info=ValueError(text))
    lines = capsys.readouterr().err.rstrip("\n").split("\n")
    assert all(line.isprintable() for line in lines)
    assert len([line for line in lines if not line.startswith(" ")]) == 3
    assert all(r"a\x1b[2J\r\x9b\nforged" in line for line in lines[:2])


@pytest.mark.parametrize(("verbosity", "shown"), [(0, False), (5, False), (6, True)])
def test_debug_lines_begin_at_verbosity_6(capsys, verbosity, shown):
    configure_logging(verbosity=verbosity)
    structlog.get_logger().debug("detail")
    assert ("detail" in capsys.readouterr().err) == shown


class Misread(Resource, api_version="v1", kind="Secret"):
    data: dict[str, int]


@pytest.mark.parametrize("format", ["text", "json", "unconfigured"])
async def test_no_secret_data_or_token_reaches_a_log_an_event_or_an_error(cluster, capsys, format):
    password = "swordfish-" * 2
    metadata = V1ObjectMeta(name="copy")
    mistakes = [
        lambda obj, ctx: obj.data["no-such-key"],
        lambda obj, ctx: V1Secret(string_data={"password": password.encode()}),
        lambda obj, ctx: ctx.client.patch(obj, {"data": password}),
        lambda obj, ctx: ctx.client.patch(obj, {"data": {"password": password}}),
        lambda obj, ctx: ctx.apply({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": [password]}),
        lambda obj, ctx: ctx.client.get(Misread, "login"),
    ]
    pending = iter(mistakes)

    async def reconcile(obj, ctx):
        if mistake := next(pending, None):
            try:
                await mistake(obj, ctx)
            except Exception as error:
                ctx.warn("Failed", str(error))
                raise

    if format != "unconfigured":
        configure_logging(format, verbosity=9)
    secret = await cluster.client.create(V1Secret(metadata=V1ObjectMeta(name="login"), string_data={"key": password}))
    controllers = Controller(V1Secret, reconcile), Controller(Misread, reconcile, name="misread")
    async with cluster.running(*controllers, retry_start=0.001) as manager:
        await cluster.eventually(lambda: results(manager, "success"))

        async def all_recorded():
            events = await cluster.events(secret)
            return sum(event["count"] for event in events) == len(mistakes) + 1 and events  # and one Unreadable

        events = await cluster.eventually(all_recorded)
    assert results(manager, "error") == len(mistakes)
    token = json.loads(cluster.kubeconfig.read_text())["users"][0]["user"]["token"]
    output = "".join([*capsys.readouterr(), str(events)])
    assert "the pass raised" in output
    for hidden in (password, base64.b64encode(password.encode()).decode(), token):
        assert hidden not in output
