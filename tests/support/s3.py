"""A real S3 server, SeaweedFS, on loopback. Import the fixture `s3` where it is needed."""

import asyncio
import atexit
import base64
import functools
import hashlib
import json
import os
import secrets
import socket
import ssl
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, asynccontextmanager, suppress
from datetime import timedelta
from pathlib import Path

import aiohttp
import pytest
from aiohttp import web
from obstore.exceptions import BaseError
from obstore.store import S3Store
from yarl import URL

from tests.support.programs import program_path

HOST = "127.0.0.1"
# It kills its own process group, and so the server, when the tests end in whatever way.
_WATCHDOG = "import os, sys; sys.stdin.read(); os.killpg(0, 9)"
_PORTS = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
_BACKOFF = {"init_backoff": timedelta(seconds=0.1), "max_backoff": timedelta(seconds=1), "base": 2}
_NO_CHECKSUM = "<Error><Code>InvalidRequest</Code><Message>Object Lock needs a digest</Message></Error>"


class S3:
    def __init__(self, host=HOST):
        self._host = host
        self.access_key, self.secret_key = "tester", secrets.token_hex(16)

    def config(self, **changes):
        """An `s3Config`."""
        keys = {"accessKeyID": self.access_key, "secretAccessKey": self.secret_key}
        return {"endpoint": self.endpoint, "disableSSL": True, **keys, **changes}

    def store(self, bucket):
        """For a look at what is really stored."""
        keys = {"access_key_id": self.access_key, "secret_access_key": self.secret_key, "expires_at": None}
        url = f"http://{self.endpoint}"
        return S3Store(
            bucket,
            config={"endpoint": url, "aws_endpoint_url_s3": url, "region": "us-east-1"},
            credential_provider=lambda: keys,
            client_options={"allow_http": True, "timeout": timedelta(seconds=30)},
            retry_config={"max_retries": 0, "retry_timeout": timedelta(seconds=1), "backoff": _BACKOFF},
        )

    @asynccontextmanager
    async def gate(self):
        """Another endpoint for the same server, which a test can interrupt."""
        gate = Gate(self._host, self.port)
        async with await asyncio.start_server(gate.serve, self._host, 0) as server:
            gate.endpoint = f"{self._host}:{server.sockets[0].getsockname()[1]}"
            try:
                yield gate
            finally:
                gate.cut()

    @asynccontextmanager
    async def front(self, *, certificate=None, object_lock=False):
        """Yield another endpoint for the same server, perhaps with TLS, or with Amazon's rule for Object Lock.

        That rule refuses an upload, or a part of one, that has no checksum.
        """

        async def forward(request):
            body = await request.read()
            is_upload = request.method == "PUT" and "/" in request.path.strip("/")
            if object_lock and is_upload and not _has_checksum(request.headers, body):
                return web.Response(status=400, text=_NO_CHECKSUM)
            url = URL(f"http://{self.endpoint}{request.raw_path}", encoded=True)
            async with session.request(request.method, url, headers=request.headers, data=body or None) as answer:
                headers = {name: value for name, value in answer.headers.items() if name != "Transfer-Encoding"}
                return web.Response(status=answer.status, headers=headers, body=await answer.read())

        application = web.Application(client_max_size=2**26)
        application.router.add_route("*", "/{path:.*}", forward)
        runner = web.AppRunner(application, access_log=None, shutdown_timeout=1)
        await runner.setup()
        try:
            async with aiohttp.ClientSession(auto_decompress=False, skip_auto_headers=["Accept-Encoding"]) as session:
                await web.TCPSite(runner, HOST, 0, ssl_context=certificate and _serving(certificate)).start()
                yield f"{HOST}:{runner.addresses[0][1]}"
        finally:
            await runner.cleanup()

    def start(self):
        """Whether it came up; another process may have taken one of its ports."""
        program = program_path("weed")
        self._cleanup = ExitStack()
        folder = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="s3-")))
        credentials = [{"accessKey": self.access_key, "secretKey": self.secret_key}]
        identity = {"name": "tester", "credentials": credentials, "actions": ["Admin", "Read", "Write", "List"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        (folder / "master.toml").write_text("[master.volume_growth]\ncopy_1 = 1\n")
        with ExitStack() as held:
            ports = {name: held.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for name in _PORTS}
        self.port = ports["s3.port"]
        self.endpoint = f"{self._host}:{self.port}"
        flags = ports | {
            "dir": folder,
            "ip": self._host,
            "ip.bind": self._host,
            "master.telemetry": "false",
            "master.peers": "none",
            "master.volumeSizeLimitMB": 256,
            "volume.max": 500,
            "volume.minFreeSpace": "100MiB",
            "filer.localSocket": folder / "filer.sock",
            "s3": "true",
            "s3.config": folder / "s3.json",
            "s3.iam": "false",
            "s3.port.iceberg": 0,
            "s3.localSocket": folder / "s3.sock",
        }
        watchdog = subprocess.Popen([sys.executable, "-I", "-c", _WATCHDOG], stdin=subprocess.PIPE, process_group=0)
        self._cleanup.enter_context(watchdog)
        for part in ("master", "volume", "filer", "s3"):  # no flag moves these
            leftover = Path(f"/tmp/seaweedfs-{part}-grpc-{ports[f'{part}.port.grpc']}.sock")
            self._cleanup.callback(leftover.unlink, missing_ok=True)
        with (folder / "log").open("wb") as log:
            self.process = subprocess.Popen(
                [program, f"-logdir={folder}", "server", *(f"-{name}={value}" for name, value in flags.items())],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=folder,
                env={"HOME": str(folder), "TMPDIR": str(folder), "PATH": os.defpath},
                process_group=watchdog.pid,
            )
        self._cleanup.callback(self.process.wait)
        self._cleanup.callback(self.process.kill)
        deadline = time.monotonic() + 60
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(BaseError, OSError):
                # Uploads to any other bucket wait until the server is 15 s old.
                self.store("ready").put("ready", bytes(2**16))
                return True
            time.sleep(0.1)
        print((folder / "log").read_text(errors="replace")[-3000:])
        self.stop()
        return False

    def stop(self):
        self._cleanup.close()


def _has_checksum(headers, body):
    digests = {"Content-MD5": hashlib.md5(body), "x-amz-checksum-sha256": hashlib.sha256(body)}
    return any(headers.get(name) == base64.b64encode(digest.digest()).decode() for name, digest in digests.items())


def _serving(pair):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with tempfile.NamedTemporaryFile("w") as file:
        print(pair.certificate, pair.key, file=file, flush=True, sep="")
        context.load_cert_chain(file.name)
    return context


class Gate:
    def __init__(self, host, port):
        self._address = host, port
        self._allowance = None
        self._writers = set()
        self.is_cut = False

    def cut_after(self, size):
        """Go down once clients have sent this many more bytes, and stay down until `heal`."""
        self._allowance = size

    def cut(self):
        self.is_cut = True
        for writer in self._writers:
            writer.transport.abort()

    def heal(self):
        self.is_cut, self._allowance = False, None

    async def serve(self, reader, writer):
        answers, server = await asyncio.open_connection(*self._address)
        self._writers |= {writer, server}
        if self.is_cut:
            self.cut()
        await asyncio.gather(self._copy(reader, server, counted=True), self._copy(answers, writer, counted=False))
        self._writers -= {writer, server}

    async def _copy(self, reader, writer, counted):
        with suppress(OSError):
            while data := await reader.read(2**16):
                if counted and self._allowance is not None:
                    self._allowance -= len(data)
                    if self._allowance < 0:
                        self.cut()
                        break
                writer.write(data)
                await writer.drain()
        writer.close()


@functools.cache
def _server():
    """One for the run, however many folders import the fixture."""
    server = S3()
    assert any(server.start() for _ in range(3)), "SeaweedFS did not start"
    atexit.register(server.stop)
    return server


@pytest.fixture
def closed_port():
    """An endpoint that is this test's own, and refuses every connection."""
    with socket.socket() as held:
        held.bind((HOST, 0))
        yield f"{HOST}:{held.getsockname()[1]}"


@pytest.fixture(scope="session")
def s3():
    return _server()
