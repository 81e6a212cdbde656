"""Checksums for Numba's cache files.

Numba trusts what it finds there. A damaged file can raise any error, end the process or compute something else.
"""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def verified(folder: Path, name: str) -> Iterator[None]:
    """Delete the damaged files of the function `name`, and afterwards note the checksums of those that are new."""
    for entry in _entries(folder, name):
        if not _is_intact(entry):
            entry.unlink(missing_ok=True)
    yield
    for entry in _entries(folder, name):
        if not _is_intact(entry):
            with suppress(OSError):  # A full disk only costs another compilation.
                _checksum_file(entry).write_bytes(_checksum(entry))


def _entries(folder: Path, name: str) -> list[Path]:
    return list(folder.glob(f"*{name}*.nb[ic]"))


def _checksum_file(entry: Path) -> Path:
    return entry.with_name(f"{entry.name}.sha256")


def _checksum(entry: Path) -> bytes:
    return hashlib.sha256(entry.read_bytes()).digest()


def _is_intact(entry: Path) -> bool:
    try:
        return _checksum_file(entry).read_bytes() == _checksum(entry)
    except OSError:
        return False
