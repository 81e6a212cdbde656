"""Replacing a file whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4


@contextmanager
def atomic(path: str | Path) -> Iterator[Path]:
    """A scratch path that replaces `path` once the block has ended without an error."""
    path = Path(path)
    scratch = path.with_name(f".{uuid4().hex}{path.suffix}")
    try:
        yield scratch
        _flush(scratch, os.O_RDWR)  # Otherwise a power cut could keep the new name and lose the contents.
        os.replace(scratch, path)
        with suppress(OSError):  # Not every system can flush a folder, and the file is whole either way.
            _flush(path.parent, os.O_RDONLY)
    finally:
        scratch.unlink(missing_ok=True)


def _flush(path: Path, mode: int) -> None:
    descriptor = os.open(path, mode)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
