"""Our own CA and serving certificate, and the steps by which they are renewed. Nothing here does any I/O.

A new CA takes three steps, so that the API server always trusts whatever a replica serves:

1. It is added to the bundle, as the *next* CA.
2. Once that bundle has been published for a while, it signs a new serving certificate.
3. Once no replica can still serve the old certificate, the *previous* CA leaves the bundle.
"""

import ipaddress
from collections.abc import Collection, Mapping, Set
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Self

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

CA_LIFE, SERVING_LIFE = timedelta(days=3650), timedelta(days=365)
TIME_TO_PUBLISH = timedelta(seconds=30)
TIME_TO_SWITCH = timedelta(minutes=10)

_BACKDATING = timedelta(days=1)
_FILES = {
    "ca": "ca.crt",
    "ca_key": "ca.key",
    "certificate": "tls.crt",
    "key": "tls.key",
    "next_ca": "next-ca.crt",
    "next_ca_key": "next-ca.key",
    "previous_ca": "previous-ca.crt",
}


@dataclass(frozen=True, repr=False)
class Certificates:
    """The content of the Secret that all replicas share, each part as PEM."""

    ca: bytes
    ca_key: bytes
    certificate: bytes
    key: bytes
    next_ca: bytes = b""
    next_ca_key: bytes = b""
    previous_ca: bytes = b""

    @classmethod
    def new(cls, hosts: Collection[str], now: datetime) -> Self:
        ca, ca_key = _issue(None, (), now)
        return cls(ca, ca_key, *_issue((ca, ca_key), hosts, now))

    @classmethod
    def of_files(cls, files: Mapping[str, bytes]) -> Self | None:
        """The certificates in a Secret's data, or None if any is missing or damaged."""
        found = cls(**{name: files.get(file, b"") for name, file in _FILES.items()})
        pairs = [(found.ca, found.ca_key), (found.certificate, found.key), (found.next_ca, found.next_ca_key)]
        try:
            _load(found.certificate).verify_directly_issued_by(_load(found.ca))
            x509.load_pem_x509_certificates(found.bundle)
            is_whole = all(_load(each).public_key() == _key(key).public_key() for each, key in pairs if each)
        except (ValueError, TypeError, InvalidSignature):
            return None
        return found if is_whole else None

    @property
    def files(self) -> dict[str, bytes]:
        return {file: getattr(self, name) for name, file in _FILES.items()}

    @property
    def bundle(self) -> bytes:
        """The CAs that the API server must trust."""
        return self.previous_ca + self.ca + self.next_ca

    def with_next_ca(self, now: datetime) -> Self:
        """Begin a rotation, unless one is at its first step."""
        if self.next_ca:
            return self
        next_ca, next_ca_key = _issue(None, (), now)
        return replace(self, next_ca=next_ca, next_ca_key=next_ca_key)

    def advanced(self, hosts: Collection[str], now: datetime, published_for: timedelta | None) -> Self:
        """The certificates after the step that is due, if any. `published_for` is how long they have been so."""
        present = _hosts_of(self.certificate)
        hosts = {*hosts, *present}  # another replica may be known by another name
        if self.next_ca and published_for is not None and published_for >= TIME_TO_PUBLISH:
            issuer = self.next_ca, self.next_ca_key
            return type(self)(*issuer, *_issue(issuer, hosts, now), previous_ca=self.previous_ca + self.ca)
        if not self.next_ca and _is_old(self.ca, CA_LIFE, now):
            return self.with_next_ca(now)
        if hosts != present or _is_old(self.certificate, SERVING_LIFE, now):
            certificate, key = _issue((self.ca, self.ca_key), hosts, now)
            return replace(self, certificate=certificate, key=key)
        if self.previous_ca and published_for is not None and published_for >= TIME_TO_SWITCH:
            return replace(self, previous_ca=b"")
        return self


def normalised_host(host: str) -> str:
    """A host as a certificate gives it back."""
    return str(_name_of(host).value)


def _issue(issuer: tuple[bytes, bytes] | None, hosts: Collection[str], now: datetime) -> tuple[bytes, bytes]:
    """A serving certificate and its key or, without an issuer, a CA's."""
    key, serial = ec.generate_private_key(ec.SECP256R1()), x509.random_serial_number()
    signer = _key(issuer[1]) if issuer else key
    subject = x509.Name.from_rfc4514_string(f"CN=snapctl-webhook-{'server' if issuer else 'ca'}-{serial % 2**32:x}")
    uses = dict.fromkeys(("content_commitment", "key_encipherment", "data_encipherment", "key_agreement"), False)
    uses |= {"encipher_only": False, "decipher_only": False, "crl_sign": False}
    builder = (
        x509.CertificateBuilder(_load(issuer[0]).subject if issuer else subject, subject, key.public_key(), serial)
        # Also valid by the system's clock, which differs from `now` in tests.
        .not_valid_before(min(now, datetime.now(UTC)) - _BACKDATING)
        .not_valid_after(now + (SERVING_LIFE if issuer else CA_LIFE))
        .add_extension(x509.BasicConstraints(ca=not issuer, path_length=None), critical=True)
        .add_extension(x509.KeyUsage(digital_signature=True, key_cert_sign=not issuer, **uses), critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), critical=False)
    )
    if issuer:
        builder = builder.add_extension(x509.SubjectAlternativeName(map(_name_of, sorted(hosts))), critical=False)
        builder = builder.add_extension(x509.ExtendedKeyUsage([x509.OID_SERVER_AUTH]), critical=False)
    pem = serialization.Encoding.PEM
    return (
        builder.sign(signer, hashes.SHA256()).public_bytes(pem),
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()),
    )


def _name_of(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


@lru_cache(maxsize=8)
def _hosts_of(certificate: bytes) -> Set[str]:
    names = (each.value for each in _load(certificate).extensions)
    return {str(name.value) for each in names if isinstance(each, x509.SubjectAlternativeName) for name in each}


def _is_old(certificate: bytes, life: timedelta, now: datetime) -> bool:
    """Whether less than a third of its life is left, or it was made on a clock that was far ahead."""
    loaded = _load(certificate)
    return loaded.not_valid_after_utc - now < life / 3 or loaded.not_valid_before_utc > now


@lru_cache(maxsize=8)
def _load(certificate: bytes) -> x509.Certificate:
    return x509.load_pem_x509_certificate(certificate)


def _key(key: bytes) -> ec.EllipticCurvePrivateKey:
    loaded = serialization.load_pem_private_key(key, None)
    if not isinstance(loaded, ec.EllipticCurvePrivateKey):
        raise TypeError("it is not a key of ours")
    return loaded
