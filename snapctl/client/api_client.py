"""A kubernetes-asyncio `ApiClient` on our credentials, for the rest of the API: exec, logs, eviction."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import aiohttp
from multidict import CIMultiDict, CIMultiDictProxy

from snapctl.client.auth.config import Config
from snapctl.client.auth.credentials import Auth, Credentials

if TYPE_CHECKING:
    from kubernetes_asyncio.client import ApiClient

T = TypeVar("T")


@asynccontextmanager
async def open_api_client(
    config: Config, credentials: Credentials, *, websocket: bool = False
) -> AsyncIterator["ApiClient"]:
    """Open an `ApiClient` that uses our credentials; with `websocket`, the `WsApiClient` that exec needs."""
    # Imported here because it costs 40 MiB.
    from kubernetes_asyncio.client import ApiClient, Configuration
    from kubernetes_asyncio.stream import WsApiClient

    async with (WsApiClient if websocket else ApiClient)(Configuration(host=config.server)) as client:
        # Its own session fixes the TLS context for good, and can neither repeat a header nor speak SOCKS.
        rest: Any = client.rest_client
        await rest.pool_manager.close()
        rest.pool_manager = _Session(config, credentials)
        yield client


class _Session:
    """Stands in for an `ApiClient`'s `aiohttp.ClientSession`, and adds the current credentials to each request."""

    def __init__(self, config: Config, credentials: Credentials) -> None:
        self._credentials = credentials
        proxy = config.proxy_url
        connector: aiohttp.TCPConnector
        if proxy and proxy.startswith("socks5:"):
            from aiohttp_socks import ProxyConnector

            connector, proxy = ProxyConnector.from_url(proxy, rdns=True, limit=0), None
        else:
            connector = aiohttp.TCPConnector(limit=0)  # followed logs and watches must not starve other calls
        self._session = aiohttp.ClientSession(
            connector=connector,
            proxy=proxy,
            headers={"Accept-Encoding": "identity"} if config.disable_compression else None,
            read_bufsize=2**22,  # a line may be twice this; JSON escaping makes 6 MB of a 1 MiB ConfigMap
        )

    async def request(self, *, headers: Mapping[str, str], **options: Any) -> aiohttp.ClientResponse:
        send = partial(self._send, partial(self._session.request, allow_redirects=False, **options), headers)
        auth = await self._credentials.current()
        response: aiohttp.ClientResponse = await send(auth)
        if response.status == 401:
            await response.read()
            if renewed := await self._renewed(auth):
                return await send(renewed)
        return response

    @asynccontextmanager
    async def ws_connect(
        self, url: str, *, headers: Mapping[str, str], **options: Any
    ) -> AsyncIterator[aiohttp.ClientWebSocketResponse]:
        send = partial(self._send, partial(self._session.ws_connect, url, **options), headers)
        auth = await self._credentials.current()
        try:
            socket = await send(auth)
        except aiohttp.WSServerHandshakeError as error:
            if error.status != 401 or not (renewed := await self._renewed(auth)):
                raise
            socket = await send(renewed)
        async with socket:
            yield socket

    async def close(self) -> None:
        await self._session.close()

    async def _renewed(self, refused: Auth) -> Auth | None:
        """New credentials to try after a 401, or None if there are no others."""
        self._credentials.reject(refused)
        auth = await self._credentials.current()
        return None if auth is refused else auth

    async def _send(self, call: Callable[..., Awaitable[T]], headers: Mapping[str, str], auth: Auth) -> T:
        try:
            # The pool is keyed by TLS context, so a connection with an old certificate is not used again.
            return await call(headers=[*headers.items(), *auth.headers], ssl=auth.ssl or True)
        except aiohttp.ClientResponseError as error:
            # Its repr lists the request's headers, the token among them.
            info = error.request_info
            public = CIMultiDictProxy(CIMultiDict(headers))
            error.request_info = aiohttp.RequestInfo(info.url, info.method, public, info.real_url.with_user(None))
            error.args = (error.request_info, error.history)
            raise
