"""Reading the certificates of the private CAs that an S3 location trusts."""

from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding


def private_cas(own: str, ca_file: Path | None) -> str:
    """A location's `own` certificates and those in the controller's `ca_file`, as PEM. Raises ValueError.

    The file is read each time, so that it can be renewed.
    """
    pem = _certificates(own.encode(), "location.s3Config.caCert") if own.strip() else ""
    try:
        return pem + (_certificates(ca_file.read_bytes(), "the controller's --backup-ca-file") if ca_file else "")
    except OSError as error:
        raise ValueError(f"cannot read the controller's --backup-ca-file: {error.strerror}; mount it") from None


def _certificates(text: bytes, setting: str) -> str:
    """The certificates in a text, without any comment or key that is beside them."""
    try:
        return "".join(each.public_bytes(Encoding.PEM).decode() for each in x509.load_pem_x509_certificates(text))
    except (ValueError, x509.InvalidVersion):
        raise ValueError(f"{setting} must hold certificates as PEM text, not encoded again in base64") from None
