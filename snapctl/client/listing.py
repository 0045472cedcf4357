"""Live lists, read page by page. Unlike an informer's objects, these share nothing with any other."""

from collections.abc import AsyncIterator
from typing import Any

from informers import ExpiredError, Page
from snapctl.client.http.decoding import decode_page
from snapctl.client.http.messages import JSON, Request
from snapctl.client.http.transport import Transport
from snapctl.client.paths import collection_path
from snapctl.errors import ApiError
from snapctl.model.kind import Kind, is_metadata_only

_METADATA_ONLY = f"{JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,{JSON}"


class ListExpiredError(ApiError, ExpiredError):
    """The server no longer has the state that a paged list began with (HTTP 410), so the list must start again."""


async def pages(
    transport: Transport, kind: Kind[Any], namespace: str | None, labels: str, fields: str, limit: int | None
) -> AsyncIterator[Page]:
    """Yield the pages of one list, each of up to `limit` objects. Raises `ListExpiredError`."""
    action = f"list {kind.plural}{f' in {namespace}' if namespace and kind.namespaced else ''}"
    accept = _METADATA_ONLY if is_metadata_only(kind) else JSON
    token = ""
    while True:
        params = {"limit": str(limit or ""), "continue": token, "labelSelector": labels, "fieldSelector": fields}
        params = {name: value for name, value in params.items() if value}
        try:
            body = await transport.send(Request("GET", collection_path(kind, namespace), action, params, accept=accept))
        except ApiError as error:
            if error.code != 410:
                raise
            message = f"cannot {action}: the list expired before its last page was read; start it again"
            raise ListExpiredError(message, error.code, error.reason, error.causes) from None
        yield (page := decode_page(kind, body, for_cache=False))
        if not (token := page.token):
            return
