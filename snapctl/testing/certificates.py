"""A throwaway certificate authority for the local control plane."""

import ipaddress
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path


def write_certificates(folder: Path, addresses: Sequence[str] = ()) -> None:
    """Write `ca.crt`, `server.crt`, their keys, and `accounts.key` for service-account tokens.

    The server's is for loopback and `addresses`. The CA has no key identifiers, like those of many real clusters.
    """
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    keys = {name: ec.generate_private_key(ec.SECP256R1()) for name in ("ca", "server", "accounts")}
    for name, key in keys.items():
        (folder / f"{name}.key").write_bytes(
            key.private_bytes(
                serialization.Encoding.PEM,
                serialization.PrivateFormat.TraditionalOpenSSL,
                serialization.NoEncryption(),
            )
        )
    hosts = [
        *(x509.DNSName(name) for name in ("localhost", "kubernetes")),
        *(x509.IPAddress(ipaddress.ip_address(address)) for address in ("127.0.0.1", "::1", *addresses)),
    ]
    now = datetime.now(UTC)
    for name, extension in (
        ("ca", x509.BasicConstraints(ca=True, path_length=None)),
        ("server", x509.SubjectAlternativeName(hosts)),
    ):
        certificate = (
            x509.CertificateBuilder()
            .subject_name(x509.Name.from_rfc4514_string(f"CN=snapctl-{name}"))
            .issuer_name(x509.Name.from_rfc4514_string("CN=snapctl-ca"))
            .public_key(keys[name].public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - timedelta(days=1))
            .not_valid_after(now + timedelta(days=365))
            .add_extension(extension, critical=name == "ca")
            .sign(keys["ca"], hashes.SHA256())
        )
        (folder / f"{name}.crt").write_bytes(certificate.public_bytes(serialization.Encoding.PEM))
