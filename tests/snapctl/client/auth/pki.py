"""Certificates without key identifiers. Run as a script, an exec plugin that issues short-lived ones."""

import json
import sys
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


class Pair(NamedTuple):
    certificate: str
    key: str

    @classmethod
    def read(cls, certificate, key):
        return cls(Path(certificate).read_text(), Path(key).read_text())


def issue(name, signer=None, *, ca=False, serves=False, expires=None, password=None):
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    now = datetime.now(UTC)
    builder = x509.CertificateBuilder(
        issuer_name=x509.load_pem_x509_certificate(signer.certificate.encode()).subject if signer else subject,
        subject_name=subject,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=now - timedelta(minutes=5),
        not_valid_after=expires or now + timedelta(hours=1),
    ).add_extension(x509.BasicConstraints(ca=ca or not signer, path_length=None), critical=True)
    if serves:
        names = [x509.IPAddress(ip_address("127.0.0.1")), x509.DNSName("kubernetes")]
        builder = builder.add_extension(x509.SubjectAlternativeName(names), critical=False)
    signing_key = serialization.load_pem_private_key(signer.key.encode(), None) if signer else key
    encryption = serialization.BestAvailableEncryption(password) if password else serialization.NoEncryption()
    return Pair(
        builder.sign(signing_key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM).decode(),
        key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption).decode(),
    )


if __name__ == "__main__":
    ca_file, ca_key_file, seconds, runs = sys.argv[1:]
    expires = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=int(seconds))
    with open(runs, "a") as log:
        print(expires.timestamp(), file=log)
    pair = issue(f"run-{len(Path(runs).read_text().split())}", Pair.read(ca_file, ca_key_file), expires=expires)
    status = {
        "clientCertificateData": pair.certificate,
        "clientKeyData": pair.key,
        "expirationTimestamp": expires.isoformat(),
    }
    print(json.dumps({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status}))
