"""What a proxy or a load balancer may answer, though an API server never does."""

import asyncio
import gzip
import json
from contextlib import asynccontextmanager, suppress
from types import SimpleNamespace

import pytest

import snapctl
from snapctl import UnreachableError
from snapctl.client.http import direct

OK = b"HTTP/1.1 200 OK\r\n"
WHOLE = OK + b"Content-Length: 4\r\n\r\ndone"
ZIPPED = gzip.compress(b"done")
CLOSE = None


@pytest.fixture
def answering(tmp_path):
    """A client, and a server that answers its first request with some steps and each later one with `WHOLE`."""

    @asynccontextmanager
    async def answering(*steps, host="127.0.0.1", prefix=""):
        seen = SimpleNamespace(heads=[], connections=[])

        async def serve(reader, writer):
            seen.connections.append(asyncio.current_task())
            with suppress(OSError, asyncio.IncompleteReadError, asyncio.LimitOverrunError):
                while True:
                    seen.heads.append((await reader.readuntil(b"\r\n\r\n")).decode())
                    for step in steps if len(seen.heads) == 1 else [WHOLE]:
                        if step is CLOSE:
                            writer.close()
                        elif isinstance(step, bytes):
                            writer.write(step)
                        await asyncio.sleep(step if isinstance(step, float) else 0.001)
            writer.close()

        async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
            seen.host = f"{host}:{server.sockets[0].getsockname()[1]}"
            kubeconfig = {
                "current-context": "it",
                "contexts": [{"name": "it", "context": {"cluster": "it"}}],
                "clusters": [{"name": "it", "cluster": {"server": f"http://{seen.host}{prefix}"}}],
            }
            (tmp_path / "config").write_text(json.dumps(kubeconfig))
            async with snapctl.connect(tmp_path / "config", deadline=2) as client:
                yield client, seen
            await asyncio.gather(*seen.connections)  # so the client has closed them all

    return answering


@pytest.mark.parametrize(
    ("steps", "connections"),
    [
        ([bytes([each]) for each in WHOLE], 1),
        ([OK + b"transfer-encoding: chunked\r\n\r\n2\r\ndo\r\n", b"2\r\nne\r\n0\r\nTrailer: x\r\n\r\n"], 1),
        ([b"HTTP/1.1 100 Continue\r\n\r\n", WHOLE], 1),
        ([OK + b"Content-Encoding: GZIP\r\nContent-Length: %d\r\n\r\n" % len(ZIPPED), ZIPPED[:9], ZIPPED[9:]], 1),
        ([OK + b"\r\ndone", CLOSE], 2),
        ([OK + b"Connection: close\r\nContent-Length: 4\r\n\r\ndone"], 2),
        ([WHOLE, CLOSE], 2),
        ([WHOLE + OK + b"Content-Length: 5\r\n\r\nstray"], 2),
        ([WHOLE, b"HTTP/1.1 408 Request Timeout\r\n"], 2),
    ],
    ids=["bytewise", "chunked", "continue", "gzip", "until-closed", "close", "closed-idle", "two", "unasked"],
)
async def test_an_answer_is_read_and_only_a_clean_connection_is_used_again(answering, steps, connections):
    async with answering(*steps) as (client, seen):
        assert await client.request("POST", "/first") == "done"
        await asyncio.sleep(0.2)
        assert await client.request("POST", "/second") == "done"
        assert (len(seen.heads), len(seen.connections)) == (2, connections)


@pytest.mark.parametrize(
    "steps",
    [
        [CLOSE],
        [b"SSH-2.0-OpenSSH\r\n"],
        [WHOLE[:-1], CLOSE],
        [OK + b"Transfer-Encoding: chunked\r\n\r\n2\r\ndo\r\n", CLOSE],
        [OK + b"Content-Encoding: gzip\r\n\r\n" + ZIPPED[:-4], CLOSE],
        [OK + b"Content-Encoding: gzip\r\nContent-Length: 4\r\n\r\ndone"],
        [b"HTTP/1.1 101 Switching Protocols\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n"],
    ],
    ids=["nothing", "no-http", "short", "short-chunks", "short-gzip", "no-gzip", "upgrade"],
)
async def test_half_an_answer_is_no_answer(answering, steps):
    async with answering(*steps) as (client, seen):
        with pytest.raises(UnreachableError, match="the connection broke"):
            await client.request("POST", "/first")
        assert len(seen.heads) == 1
        assert await client.request("POST", "/second") == "done"


async def test_the_late_answer_to_a_cancelled_request_reaches_no_other(answering):
    async with answering(0.3, OK + b"Content-Length: 4\r\n\r\nlate") as (client, _):
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(client.request("GET", "/first"), 0.1)
        assert await client.request("GET", "/second") == "done"


async def test_a_read_may_trickle_past_the_deadline_and_a_write_may_not(answering):
    steps = WHOLE[:-3], 0.9, b"o", 0.9, b"n", 0.9, b"e"
    async with answering(*steps) as (client, _):
        assert await client.request("GET", "/first") == "done"
    async with answering(*steps) as (client, _):
        with pytest.raises(UnreachableError, match="no answer in time"):
            await client.request("POST", "/first", body={})


async def test_an_idle_connection_is_closed(answering, monkeypatch):
    monkeypatch.setattr(direct, "_IDLE_SECONDS", 0.1)
    async with answering(WHOLE) as (client, seen):
        await client.request("GET", "/first")
        await asyncio.wait_for(asyncio.shield(seen.connections[0]), 10)


async def test_a_request_names_the_host_and_keeps_the_servers_path(answering):
    async with answering(WHOLE, host="localhost", prefix="/k8s/c%2D1") as (client, seen):
        await client.request("DELETE", "/api", params={"a": "b c&d"})
        line, *headers = seen.heads[0].split("\r\n")
        assert line == "DELETE /k8s/c%2D1/api?a=b+c%26d HTTP/1.1"
        assert {f"Host: {seen.host}", "Content-Length: 0"} <= set(headers)


@pytest.mark.parametrize("bad", [{"path": "/a\r\nX: y"}, {"content_type": "a\r\nX: y"}, {"method": "GET /a\r\nX:"}])
async def test_text_cannot_add_a_header(answering, bad):
    async with answering(WHOLE) as (client, seen):
        with suppress(ValueError):
            await client.request(**{"method": "POST", "path": "/a", "body": b"", **bad})
        await client.request("GET", "/harmless")
        assert seen.heads and not any("\nX:" in head for head in seen.heads)


async def test_no_request_waits_behind_a_body_that_was_refused_unread(answering):
    async with answering(b"HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n", 3.0, CLOSE) as (client, seen):
        with pytest.raises(snapctl.ApiError):
            await client.request("POST", "/first", body="x" * 2**22)
        assert await client.request("POST", "/second") == "done"
        assert len(seen.connections) == 2
