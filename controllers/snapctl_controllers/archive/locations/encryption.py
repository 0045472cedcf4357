"""Encrypting and decrypting files in Stork's format.

That is a 12-byte nonce, AES-256-GCM under the passphrase's SHA-256, and a 16-byte tag.
"""

import hashlib
import os
from typing import TYPE_CHECKING, BinaryIO

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers import Cipher, modes

_NONCE, _TAG = 12, 16
_BLOCK = 2**20


def _cipher(passphrase: bytes, nonce: bytes, tag: bytes | None = None) -> "Cipher[modes.GCM]":
    # Imported late: every process loads this module, and the package costs 7 MiB.
    from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

    return Cipher(algorithms.AES(hashlib.sha256(passphrase).digest()), modes.GCM(nonce, tag))


def encrypt_in_place(file: BinaryIO, passphrase: bytes) -> None:
    """Encrypt a file that holds `header(passphrase)` followed by the plaintext."""
    file.seek(0)
    encryptor = _cipher(passphrase, file.read(_NONCE)).encryptor()
    while block := file.read(_BLOCK):
        file.seek(-len(block), os.SEEK_CUR)
        file.write(encryptor.update(block))
    file.write(encryptor.finalize() + encryptor.tag)


def header(passphrase: bytes) -> bytes:
    """The first bytes of a new file: a random nonce, or nothing if it is not encrypted."""
    return os.urandom(_NONCE) if passphrase else b""


def decrypt_in_place(file: BinaryIO, passphrase: bytes) -> bool:
    """Decrypt the file, and return whether it is authentic. If not, what it now holds must not be used."""
    from cryptography.exceptions import InvalidTag

    size = file.seek(0, os.SEEK_END) - _NONCE - _TAG
    if size < 0:
        return False
    file.seek(-_TAG, os.SEEK_END)
    tag = file.read()
    file.seek(0)
    decryptor = _cipher(passphrase, file.read(_NONCE), tag).decryptor()
    for offset in range(0, size, _BLOCK):
        file.seek(_NONCE + offset)
        block = file.read(min(_BLOCK, size - offset))
        file.seek(offset)
        file.write(decryptor.update(block))
    file.truncate(size)
    try:
        decryptor.finalize()
    except InvalidTag:
        return False
    return True
