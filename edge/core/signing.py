"""Ed25519 keys and signatures. A public key is written as 64 hexadecimal digits."""

from pathlib import Path

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from edge.core.atomic import write_atomically
from edge.core.errors import InputError


def create_key(path: Path) -> Ed25519PrivateKey:
    """Make a private key, in a PEM file that only its owner can read."""
    if path.exists():
        raise InputError(f"{path} already exists; move it away to make a new key")
    key = Ed25519PrivateKey.generate()
    pem = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    write_atomically(path, pem, mode=0o600)
    return key


def load_key(path: Path) -> Ed25519PrivateKey:
    try:
        key = serialization.load_pem_private_key(path.read_bytes(), password=None)
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is not a private key without a password") from error
    if not isinstance(key, Ed25519PrivateKey):
        raise InputError(f"{path} is not an Ed25519 key")
    return key


def public_hex(key: Ed25519PrivateKey) -> str:
    return key.public_key().public_bytes_raw().hex()


def is_signed_by(public_key: str, signature: bytes, content: bytes) -> bool:
    try:
        key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(public_key))
    except ValueError as error:
        raise InputError("a public key is 64 hexadecimal digits") from error
    try:
        key.verify(signature, content)
    except InvalidSignature:
        return False
    return True
