"""Where the server's certificate comes from: a Secret that the replicas keep up together, or mounted files."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import timedelta
from pathlib import Path

from informers import Informer, Key
from snapctl.client.client import Client
from snapctl.client.writes import NO_SUCH_VERSION
from snapctl.errors import ConfigError
from snapctl.model.kind import Kind
from snapctl.model.resource import Resource
from snapctl.webhooks.certificates import Certificates, normalised_host
from snapctl.webhooks.server import tls_context
from snapctl.webhooks.settings import WebhookServer
from workqueue import Clock

FORMAT = "snapctl.io/webhook-certificates"
"""Annotation on the Secret: the version of its format."""
ROTATE = "snapctl.io/rotate"
"""Annotation that a user puts on the Secret to get a new CA. It is removed when the rotation has begun."""

# Short, since an injector may have removed the old CA already.
_TIME_TO_TRUST_MOUNTED = 5.0


class _Secret(Resource, api_version="v1", kind="Secret"):
    """A Secret, with its values decoded."""

    data: Mapping[str, bytes] = {}


@dataclass(frozen=True)
class Served:
    """A certificate and its key, and the CAs to publish for them. With no `bundle`, someone else publishes one."""

    certificate: bytes
    key: bytes = field(repr=False)
    bundle: bytes


class MountedCertificates:
    """The files tls.crt, tls.key and perhaps ca.crt in a folder."""

    informer = None

    def __init__(self, folder: Path, clock: Clock) -> None:
        self._folder, self._clock = folder, clock
        self._served: Served | None = None
        self._switch_at = clock.monotonic()

    async def current(self, published_for: timedelta | None, *, live: bool) -> Served:
        """What to serve. A new CA is returned at once, and its certificate a few seconds later."""
        found, now = self._read(), self._clock.monotonic()
        if self._served is not None and found.bundle != self._served.bundle:
            tls_context(found.certificate, found.key)  # raises if they are no pair
            self._served, self._switch_at = replace(self._served, bundle=found.bundle), now + _TIME_TO_TRUST_MOUNTED
        elif self._served is None or now >= self._switch_at:
            self._served = found
        return self._served

    def _read(self) -> Served:
        try:
            certificate, key = ((self._folder / name).read_bytes() for name in ("tls.crt", "tls.key"))
            ca = self._folder / "ca.crt"
            return Served(certificate, key, ca.read_bytes() if ca.exists() else b"")
        except OSError as error:
            raise ConfigError(f"cannot read {error.filename}: {error.strerror}; mount tls.crt and tls.key") from None


class SharedCertificates:
    """Our own certificates, in a Secret. Any replica may take the next step, and one of them wins."""

    def __init__(self, settings: WebhookServer, client: Client, clock: Clock) -> None:
        self._key, self._hosts = Key(settings.namespace, settings._service), [normalised_host(settings._host)]
        self._client, self._clock = client, clock
        source = client.source(_Secret, namespace=self._key.namespace, fields=f"metadata.name={self._key.name}")
        self.informer = Informer(source)
        self._known: Certificates | None = None

    async def current(self, published_for: timedelta | None, *, live: bool) -> Served:
        """Take the step that is due, and return what to serve. Raises `ConflictError` if another replica was first.

        `published_for` is how long what was returned last has been in place everywhere.
        """
        secret = await self._client.find(_Secret, self._key) if live else self.informer.lister.get(self._key)
        annotations, now = secret.metadata.annotations if secret else {}, self._clock.now()
        if secret and secret.data and annotations.get(FORMAT) != "1":
            raise ConfigError(
                f"Secret {self._key} holds certificates that this snapctl did not make; "
                "delete it, or mount it and pass --webhook-cert-dir"
            )
        files = dict(secret.data) if secret else {}
        is_known = self._known is not None and files == {name: pem for name, pem in self._known.files.items() if pem}
        stored = self._known if is_known else Certificates.of_files(files)
        if stored is None:
            # Someone may delete the Secret to be rid of its keys. The server trusts only those, so they are rotated.
            wanted = self._known.with_next_ca(now) if self._known else Certificates.new(self._hosts, now)
        elif ROTATE in annotations:
            wanted = stored.with_next_ca(now)
        else:
            wanted = stored.advanced(self._hosts, now, published_for if is_known else None)
        if wanted is not stored or ROTATE in annotations:
            await self._store(wanted, secret)
        self._known = wanted
        return Served(wanted.certificate, wanted.key, wanted.bundle)

    async def _store(self, certificates: Certificates, secret: _Secret | None) -> None:
        data = {name: base64.b64encode(pem).decode() or None for name, pem in certificates.files.items()}
        if secret is not None:
            patch = {"metadata": {"annotations": {FORMAT: "1", ROTATE: None}}, "data": data}
            await self._client.patch(secret, patch, guard=True)
            return
        # By apply, since RBAC can limit that kind of create to one name.
        metadata = {"name": self._key.name, "namespace": self._key.namespace, "annotations": {FORMAT: "1"}}
        body = {"apiVersion": "v1", "kind": "Secret", "metadata": {**metadata, "resourceVersion": NO_SUCH_VERSION}}
        present = {name: value for name, value in data.items() if value}
        await self._client._apply(Kind.of(_Secret), {**body, "data": present}, None, True)
