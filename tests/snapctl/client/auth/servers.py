"""Small loopback servers: proxies that lead to one port only, and an OIDC issuer."""

import asyncio
import ssl
from contextlib import asynccontextmanager, suppress

from aiohttp import web

from tests.snapctl.client.auth.files import b64, write


def server_context(folder, pair):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(write(folder / "server.pem", pair.certificate + pair.key))
    return context


async def http_greeting(reader, writer):
    head = (await reader.readuntil(b"\r\n\r\n")).decode()
    assert f"Basic {b64('ann:p@ss')}" in head
    assert "Bearer" not in head
    writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
    return int(head.split()[1].rpartition(":")[2])


async def socks5_greeting(reader, writer):
    async def counted():
        return await reader.readexactly((await reader.readexactly(1))[0])

    await reader.readexactly(1)
    await counted()
    writer.write(b"\x05\x02")
    await reader.readexactly(1)
    assert (await counted(), await counted()) == (b"ann", b"p@ss")
    writer.write(b"\x01\x00")
    is_name = (await reader.readexactly(4))[3] == 3
    await (counted() if is_name else reader.readexactly(4))
    port = int.from_bytes(await reader.readexactly(2))
    writer.write(b"\x05\x00\x00\x01" + bytes(6))
    return port


async def pump(reader, writer):
    with suppress(OSError):
        while data := await reader.read(65536):
            writer.write(data)
    writer.close()


@asynccontextmanager
async def proxy(scheme, port, context):
    """Yield a URL with a password, and the list of ports that clients asked for."""
    asked, tunnels = [], []

    async def tunnel(reader, writer):
        try:
            asked.append(await (socks5_greeting if scheme == "socks5" else http_greeting)(reader, writer))
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
            try:
                await asyncio.gather(pump(reader, far_writer), pump(far_reader, writer))
            finally:
                far_writer.transport.abort()
        finally:
            writer.transport.abort()

    def accept(reader, writer):
        tunnels.append(asyncio.create_task(tunnel(reader, writer)))

    server = await asyncio.start_server(accept, "127.0.0.1", 0, ssl=context if scheme == "https" else None)
    try:
        yield f"{scheme}://ann:p%40ss@127.0.0.1:{server.sockets[0].getsockname()[1]}", asked
    finally:
        server.close()
        for task in tunnels:
            task.cancel()
        await asyncio.gather(*tunnels, return_exceptions=True)


class Issuer:
    """Accepts each refresh token once, as Dex does."""

    def __init__(self, context, id_token, refresh_token):
        self.context = context
        self.id_token = id_token
        self.refresh_token = refresh_token
        self.grants = 0
        self.wants_form = False

    async def __aenter__(self):
        app = web.Application()
        app.router.add_get("/.well-known/openid-configuration", self.discovery)
        app.router.add_post("/token", self.token)
        self.runner = web.AppRunner(app)
        await self.runner.setup()
        await web.TCPSite(self.runner, "127.0.0.1", 0, ssl_context=self.context).start()
        self.url = f"https://127.0.0.1:{self.runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_):
        await self.runner.cleanup()

    def user(self, ca, **settings):
        config = {
            "idp-issuer-url": self.url,
            "idp-certificate-authority-data": b64(ca.certificate),
            "client-id": "app",
            "client-secret": "pw",
            "refresh-token": self.refresh_token,
        }
        return {"auth-provider": {"name": "oidc", "config": config | settings}}

    async def discovery(self, _):
        return web.json_response({"token_endpoint": f"{self.url}/token"})

    async def token(self, request):
        form = await request.post()
        if self.wants_form:
            known = (form.get("client_id"), form.get("client_secret")) == ("app", "pw")
        else:
            known = request.headers.get("Authorization") == f"Basic {b64('app:pw')}"
        if not known or (form["grant_type"], form["refresh_token"]) != ("refresh_token", self.refresh_token):
            return web.json_response({"error": f"bad {form['refresh_token']}"}, status=400)
        self.grants += 1
        self.refresh_token = f"refresh-{self.grants}"
        return web.json_response(
            {"access_token": "unused", "id_token": self.id_token, "refresh_token": self.refresh_token}
        )
