"""Where a manager serves its webhooks, and how the API server reaches them."""

import os
import re
from dataclasses import KW_ONLY, dataclass, field
from typing import Any
from urllib.parse import urlsplit

from snapctl.client.environment import own_namespace
from snapctl.errors import ConfigError
from snapctl.model.text import DNS_LABEL

PORT = 9443


@dataclass(frozen=True)
class WebhookServer:
    """Says where a manager serves its webhooks. The defaults suit what `snapctl manifests` prints.

        Manager(client, [controller], webhook_server=WebhookServer("sites", url="https://127.0.0.1:9443"))

    - `name` and `namespace` identify this installation. The Service and the Secret are named `NAME-webhook`.
    - `url`: where the API server reaches it, if not through that Service.
    - `endpoint`: `host:port` to listen on. By default it is a loopback `url`'s, and else `:9443`.
    - `cert_dir`: a folder with tls.crt and tls.key, and perhaps ca.crt. Without it, it makes its own certificates.
    """

    name: str
    _: KW_ONLY
    namespace: str = field(default_factory=own_namespace)
    url: str | None = None
    endpoint: str | None = None
    cert_dir: str | os.PathLike[str] | None = None

    def __post_init__(self) -> None:
        if not (re.fullmatch(DNS_LABEL, self._service) and self.name[:1].isalpha()):
            raise ConfigError(
                f"{self.name!r} cannot name webhooks; use a letter, and then up to 54 letters, digits and dashes"
            )
        if not re.fullmatch(DNS_LABEL, self.namespace):
            raise ConfigError(
                f"{self.namespace!r} is no namespace for webhooks; name the one that this process runs in"
            )
        if self.url is not None and not _is_plain_https(self.url):
            raise ConfigError(f"{self.url!r} cannot be a webhook's URL; write one like https://127.0.0.1:9443")

    @property
    def _service(self) -> str:
        """The name of the Service, and of the Secret."""
        return f"{self.name}-webhook"

    @property
    def _configuration(self) -> str:
        """The name of the two webhook configurations."""
        return f"{self.name}.{self.namespace}"

    @property
    def _host(self) -> str:
        return urlsplit(self.url).hostname or "" if self.url else f"{self._service}.{self.namespace}.svc"

    @property
    def _endpoint(self) -> str:
        is_local = self.url is not None and self._host in ("127.0.0.1", "::1", "localhost")
        return self.endpoint or (f"{self._host}:{urlsplit(self.url).port or 443}" if is_local else f":{PORT}")

    def _client_config(self, path: str) -> dict[str, Any]:
        if self.url:
            return {"url": self.url.rstrip("/") + path}
        return {"service": {"namespace": self.namespace, "name": self._service, "port": 443, "path": path}}


def _is_plain_https(url: str) -> bool:
    try:
        parts = urlsplit(url)
        is_complete = parts.scheme == "https" and parts.hostname and parts.port != 0
    except ValueError:
        return False
    return bool(is_complete and url.isascii() and not (parts.username or parts.query or parts.fragment))
