import asyncio
import base64
import dataclasses
import socket
import ssl
import traceback

import pytest
from structlog.testing import capture_logs

import snapctl
from informers import WatchInterruptedError
from snapctl import ApiError, NotFoundError, UnreachableError, untyped

MAPS, SECRETS = untyped("v1", "ConfigMap"), untyped("v1", "Secret")


def manifest(name, kind="ConfigMap", **fields):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, **fields}


@pytest.fixture
async def relay(cluster):
    return await cluster.relay()


@pytest.fixture
async def client(cluster, relay):
    return await cluster.connect(via=relay)


@pytest.fixture
def send(cluster, client):
    """Send a request that succeeds by this method. Its connection comes from the pool."""

    async def send(method):
        await cluster.client.create(manifest("a"))
        path = f"/api/v1/namespaces/{cluster.namespace}/configmaps"
        body = {"GET": None, "DELETE": {}, "POST": manifest("b")}.get(method, manifest("a"))
        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        return await client.request(
            method, path if method == "POST" else f"{path}/a", body=body, content_type=content_type
        )

    return send


async def test_retry_after_is_waited_out(relay, send):
    relay.fail(429, times=1)
    await send("POST")
    first, second = relay.requests
    assert second.at - first.at >= 0.99


@pytest.mark.parametrize(
    ("method", "code", "retry_after", "sent"),
    [
        ("GET", 429, 0, 10),
        ("GET", 504, 0, 10),
        ("POST", 503, 0, 10),
        ("POST", 504, 0, 1),
        ("PUT", 500, 0, 1),
        ("GET", 500, None, 1),
        ("GET", 409, 0, 1),
        ("GET", 429, 3600, 1),
        ("GET", 429, -1, 1),
        ("GET", 401, None, 1),
        ("GET", 302, None, 1),
    ],
)
async def test_a_refusal_is_retried_only_if_invited_safe_and_soon(relay, send, method, code, retry_after, sent):
    relay.fail(code, retry_after=retry_after)
    with pytest.raises(ApiError) as raised:
        await send(method)
    assert (raised.value.code, len(relay.requests)) == (code, sent)


async def test_a_read_whose_answer_is_cut_is_sent_three_times_at_most(relay, client, send):
    relay.drop_reply(times=2)
    assert (await send("GET"))["metadata"]["name"] == "a"
    relay.drop_reply()
    with pytest.raises(UnreachableError, match="the connection broke"):
        await client.get(MAPS, "a")
    assert len(relay.requests) == 3 + 3


@pytest.mark.parametrize("method", ["POST", "PUT", "PATCH", "DELETE"])
async def test_a_write_whose_answer_is_cut_is_never_sent_again(relay, client, send, method):
    await client.request("GET", "/version")
    relay.drop_reply(times=1)
    with pytest.raises(UnreachableError):
        await send(method)
    assert sum(request.is_write for request in relay.requests) == 1


async def test_writes_on_dead_pooled_connections_time_out_and_the_pool_is_replaced(cluster, relay):
    client = await cluster.connect(via=relay, deadline=2)
    await asyncio.gather(*(client.request("GET", "/version") for _ in range(5)))
    relay.silence()
    too_big_for_the_socket_buffers = manifest("big", data={"text": "x" * 2**25})
    async with asyncio.timeout(15):
        writes = map(client.create, (manifest("small"), too_big_for_the_socket_buffers))
        errors = await asyncio.gather(*writes, return_exceptions=True)
    assert [(type(error), "no answer in time" in str(error)) for error in errors] == [(UnreachableError, True)] * 2
    await client.create(manifest("after"))
    assert [each["metadata"]["name"] for each in await client.list(MAPS, cluster.namespace)] == ["after"]


async def test_a_slow_request_does_not_cut_a_write_beside_it(cluster, relay):
    client = await cluster.connect(via=relay, deadline=3)
    relay.delay(60, when=lambda request: not request.is_write)
    relay.delay(1.2)
    slow = asyncio.create_task(client.get(MAPS, "a"))
    await asyncio.sleep(2.4)
    await client.create(manifest("a"))
    with pytest.raises(UnreachableError, match="no answer in time"):
        await slow


async def test_a_new_certificate_does_not_cut_a_write_under_way(cluster, relay, client, monkeypatch):
    relay.delay(0.5, times=1)
    write = asyncio.create_task(client.create(manifest("a")))
    await cluster.eventually(lambda: relay.requests)
    transport = client._transport
    tls = ssl.create_default_context(cafile=cluster.control_plane.ca_file)
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
    rotated = dataclasses.replace(await transport.credentials.current(), ssl=tls)
    monkeypatch.setattr(transport.credentials, "current", lambda: asyncio.sleep(0, rotated))
    await client.request("GET", "/version")
    assert (await write)["metadata"]["name"] == "a"
    assert [pool.tls for pool in transport._pools] == [tls]


async def test_closing_the_client_ends_a_watch_that_is_being_read(cluster):
    async with snapctl.connect(cluster.kubeconfig) as client:
        source = client.source(SECRETS, namespace=cluster.namespace)
        watch = source.watch((await source.list(limit=None, token="")).resource_version)
        await anext(watch)
        reading = asyncio.ensure_future(anext(watch))
        await asyncio.sleep(0)
    with pytest.raises(WatchInterruptedError):
        await asyncio.wait_for(reading, 10)


async def test_a_server_that_is_down_gets_one_line(control_plane):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{not_listening.getsockname()[1]}"
        async with snapctl.connect(control_plane.write_kubeconfig(url=f"https://{address}")) as client:
            with pytest.raises(
                UnreachableError, match=rf"^cannot reach .* at {address}: connection refused; check .*$"
            ):
                await client.get(MAPS, "a")
    with pytest.raises(RuntimeError, match="the client is closed"):
        await client.get(MAPS, "a")


async def test_the_servers_refusals_name_the_object_and_the_fix(cluster):
    await cluster.client.create(manifest("nobody", "ServiceAccount"))
    nobody = await cluster.connect(account="nobody")
    old = await cluster.client.create(manifest("a"))
    await cluster.client.delete(old)
    await cluster.client.create(manifest("a"))
    ghosts = untyped("nowhere.example.com/v1", "Ghost", plural="ghosts")
    async with snapctl.connect(cluster.control_plane.write_kubeconfig(token="wrong")) as stranger:
        for request, error, message in [
            (stranger.get(MAPS, "a"), ApiError, "get ConfigMap default/a: .* renew the token"),
            (nobody.get(SECRETS, "a"), snapctl.ForbiddenError, "get Secret .*/a: forbidden for .*:nobody; grant get"),
            (cluster.client.get(MAPS, "b"), NotFoundError, "get ConfigMap .*/b: .* not found"),
            (cluster.client.find(ghosts, "a"), snapctl.MissingKindError, "get Ghost .*/a: .* install its CRD"),
            (cluster.client.create(manifest("a")), snapctl.AlreadyExistsError, "create ConfigMap .*/a: .* exists"),
            (cluster.client.patch(old, {}), snapctl.ConflictError, "patch ConfigMap .*/a: it was replaced"),
            (cluster.client.create(manifest("a\n\x1b[2J")), ApiError, "create ConfigMap .* lowercase"),
        ]:
            with pytest.raises(error, match=f"^cannot {message}") as raised:
                await request
            assert type(raised.value) is error
            assert str(raised.value).isprintable()


async def test_secret_data_is_in_no_error_and_no_log(cluster):
    client, text = cluster.client, "hunter2-hunter2"
    encoded = base64.b64encode(text.encode()).decode()
    secret = await client.create(manifest("a", "Secret", data={"password": encoded}))
    for request in [
        client.patch(secret, {"data": {"other": 1}}),
        client.patch(secret, [{"op": "add", "path": "/immutable", "value": text}]),
        client.apply(manifest("a", "Secret", stringData={"password": [text]})),
        client.create(
            manifest("b", "Secret", type="kubernetes.io/dockerconfigjson", data={".dockerconfigjson": encoded})
        ),
    ]:
        with capture_logs() as logs, pytest.raises(ApiError, match=r"Secret .* withheld") as raised:
            await request
        shown = "".join([*traceback.format_exception(raised.value), str(logs), str(vars(raised.value))])
        assert text not in shown
        assert encoded not in shown


async def test_an_object_merely_named_secrets_gets_its_whole_error(cluster):
    with pytest.raises(ApiError, match="a valid config key"):
        await cluster.client.apply(manifest("secrets", data={"no spaces": ""}))


async def test_a_warning_is_logged_once(cluster):
    with capture_logs() as logs:
        for name in "ab":
            await cluster.client.create(manifest(name, misspelt=1))
    assert [log["event"] for log in logs] == ['the API server warns: unknown field "misspelt"']


async def test_a_name_cannot_leave_its_path_segment(cluster, relay, client):
    await cluster.client.create(manifest("a"))
    for name in ("", ".", "..", "../configmaps/a", "a/", "%61", "\udcff"):
        with pytest.raises(NotFoundError, match="nothing can be named"):
            await client.get(MAPS, name)
    with pytest.raises(NotFoundError, match="nothing can be named"):
        await client.list(MAPS, "../namespaces/default")
    assert relay.requests == []
    for name in ("a?watch=true", "a#b", "a b", "a\r\nHost: b", "a;b", "a\\b", "é"):
        with pytest.raises(NotFoundError) as raised:
            await client.get(MAPS, name)
        assert (relay.requests[-1].verb, relay.requests[-1].resource) == ("get", "configmaps")
        assert str(raised.value).isprintable()
    assert await client.list(MAPS, cluster.namespace, fields="metadata.name=a&limit") == []
