"""Building TLS contexts that accept and refuse the same certificates as Go, and so kubectl."""

import os
import re
import ssl
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from snapctl.client.auth.config import Pem, read_text
from snapctl.errors import ConfigError

_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[\sA-Za-z0-9+/=]+-----END CERTIFICATE-----")


class _Context(ssl.SSLContext):
    """A TLS context that applies tls-server-name itself, since the SOCKS connector drops `server_hostname`."""

    server_name: str | None = None

    def wrap_bio(
        self,
        incoming: ssl.MemoryBIO,
        outgoing: ssl.MemoryBIO,
        server_side: bool = False,
        server_hostname: str | bytes | None = None,
        session: ssl.SSLSession | None = None,
    ) -> ssl.SSLObject:
        return super().wrap_bio(incoming, outgoing, server_side, self.server_name or server_hostname, session)


def read_pem(source: Pem | None, what: str) -> bytes | None:
    """The PEM data that is given inline, or in a file. `what` names it in errors."""
    return read_text(source, what).encode() if isinstance(source, Path) else source


def client_context(
    ca: bytes | None, origin: str, *, insecure: bool = False, server_name: str | None = None
) -> ssl.SSLContext:
    """Make a TLS context that trusts `ca` alone, or the system's authorities if there is none."""
    # Not create_default_context: from Python 3.13 it refuses the many CAs without key identifiers.
    context = _Context(ssl.PROTOCOL_TLS_CLIENT)
    context.server_name = server_name
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # an intermediate may be the only anchor
    context.hostname_checks_common_name = False
    if insecure:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    elif ca is None:
        context.load_default_certs()
    else:
        try:
            context.load_verify_locations(cadata=_certificates(ca).decode())
        except (ssl.SSLError, ValueError):
            raise ConfigError(
                f"{origin}: the certificate authority is not a PEM certificate; copy it again, whole"
            ) from None
    return context


def present_certificate(context: ssl.SSLContext, certificate: bytes, key: bytes, origin: str) -> None:
    """Load a client certificate and its key into a TLS context. Raises `ConfigError`."""
    try:
        with _private_file(_certificates(certificate)) as chain_path, _private_file(key) as key_path:
            # Without a password, OpenSSL would stop the whole process to ask for one on the terminal.
            context.load_cert_chain(chain_path, key_path, password="")
    except ssl.SSLError as error:
        if b"ENCRYPTED" in key:
            problem = "the client key is encrypted; decrypt it with `openssl pkey`"
        elif error.reason in ("KEY_VALUES_MISMATCH", "NO_CERTIFICATE_ASSIGNED"):
            problem = "the client key does not belong to the client certificate; use a matching pair"
        elif error.reason in ("EE_KEY_TOO_SMALL", "CA_KEY_TOO_SMALL", "CA_MD_TOO_WEAK"):
            problem = "the client certificate is too weak for OpenSSL; issue a new one"
        else:
            problem = "the client certificate or its key is not PEM; copy both again, whole"
        raise ConfigError(f"{origin}: {problem}") from None


def _certificates(pem: bytes) -> bytes:
    """The certificates of a PEM bundle without its comments, since `ssl` takes nothing but ASCII."""
    return b"".join(block + b"\n" for block in _CERTIFICATE.findall(pem))


@contextmanager
def _private_file(content: bytes) -> Iterator[str]:
    """Yield the path of a temporary file that only we can read, in memory on Linux. `ssl` loads keys by path."""
    if sys.platform == "linux" and hasattr(os, "memfd_create") and os.path.isdir("/proc/self/fd"):
        with open(os.memfd_create("pem"), "wb") as file:
            file.write(content)
            file.flush()
            yield f"/proc/self/fd/{file.fileno()}"
    else:
        with tempfile.TemporaryDirectory() as folder:  # open to its owner alone
            path = Path(folder, "pem")
            path.write_bytes(content)
            yield str(path)
