"""`fedorbit deploy credentials`: an authority of its own, a certificate from it, and a secret."""

import secrets
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID

from fedorbit.transport.access import (
    AUTHORITY_FILE,
    CERTIFICATE_FILE,
    KEY_FILE,
    PEER_NAME,
    SECRET_FILE,
)

from ..records.ownership import refuse_taken
from .deployment import writing_out

VALID_DAYS = 365


def new_credentials() -> dict[str, bytes]:
    """Files by name. The authority's key is thrown away, so it can never sign another."""
    authority_key, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    authority = _name(f"fedorbit authority {secrets.token_hex(4)}")
    now = datetime.now(UTC)

    def signed(subject: x509.Name, own: ec.EllipticCurvePrivateKey) -> bytes:
        # From a day back, since the hosts' clocks may differ.
        valid = now - timedelta(days=1), now + timedelta(days=VALID_DAYS)
        serial = x509.random_serial_number()
        return (
            x509.CertificateBuilder(authority, subject, own.public_key(), serial, *valid)
            .add_extension(x509.BasicConstraints(ca=own is authority_key, path_length=None), True)
            .add_extension(x509.SubjectAlternativeName([x509.DNSName(PEER_NAME)]), False)
            .sign(authority_key, hashes.SHA256())
            .public_bytes(serialization.Encoding.PEM)
        )

    key_format = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    return {
        AUTHORITY_FILE: signed(authority, authority_key),
        CERTIFICATE_FILE: signed(_name(PEER_NAME), key),
        KEY_FILE: key.private_bytes(*key_format, serialization.NoEncryption()),
        SECRET_FILE: secrets.token_hex(32).encode(),
    }


def write_credentials(out: Path) -> None:
    refuse_taken(out)
    with writing_out():
        out.mkdir(mode=0o700, parents=True, exist_ok=True)
        # So that a folder inside a repository is not committed by accident.
        for name, content in ({".gitignore": b"*\n"} | new_credentials()).items():
            write_private(out / name, content)


def write_private(path: Path, content: bytes) -> None:
    """A new file, which only its owner can ever have read."""
    path.touch(mode=0o600, exist_ok=False)
    path.write_bytes(content)


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])
