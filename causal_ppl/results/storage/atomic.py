"""Replacing a file whole or not at all."""

import os
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

import psutil

from causal_ppl.errors import InputError, file_name


@contextmanager
def atomic(path: str | Path, *, private: bool = False, like: os.stat_result | None = None) -> Iterator[Path]:
    """A scratch path that replaces `path` once the block has ended without an error.

    Unless the file is `private` to its owner, it keeps its mode and its group. A new one takes those of `like`.
    """
    path = file_name(path)
    clear_abandoned(path)
    scratch = path.with_name(f"{_prefix(path)}-{_writer(os.getpid())}-{uuid4().hex[:8]}.part")
    earlier = path.stat() if path.is_file() else like
    try:
        if private or earlier:
            scratch.touch(0o600)
        yield scratch
        _flush(scratch, os.O_RDWR)  # Otherwise a power cut could keep the new name and lose the contents.
        if earlier and not private:
            _copy_access(earlier, scratch)
        os.replace(scratch, path)
        with suppress(OSError):  # Not every system can flush a folder, and the file is whole either way.
            _flush(path.parent, os.O_RDONLY)
    finally:
        with suppress(OSError):
            scratch.unlink()


@contextmanager
def user_file(path: str | Path) -> Iterator[Path]:
    """As `atomic`, for a file that the user named, so that a failure to write it is an `InputError`."""
    try:
        with atomic(path) as scratch:
            yield scratch
    except OSError as error:
        raise InputError(f"Cannot write {path}: {os.strerror(error.errno) if error.errno else error}.") from error


def _copy_access(earlier: os.stat_result, scratch: Path) -> None:
    mode = stat.S_IMODE(earlier.st_mode)
    if earlier.st_gid != scratch.stat().st_gid:
        try:
            os.chown(scratch, -1, earlier.st_gid)
        except OSError:  # Those rights were meant for another group.
            mode &= ~stat.S_IRWXG
    with suppress(OSError):  # Some file systems have no modes.
        scratch.chmod(mode)


def clear_abandoned(path: Path) -> None:
    """Delete the scratch files for `path` that a killed process left behind."""
    for scratch in path.parent.glob(f"{_prefix(path)}-*-*"):
        writer = scratch.name.split("-")[1]
        with suppress(OSError, ValueError):
            if writer != _writer(int(writer.partition("_")[0])):
                scratch.unlink()


def _prefix(path: Path) -> str:
    return f".causal_ppl_{zlib.crc32(os.fsencode(path.name)):08x}"  # The name itself could be too long to extend.


def _writer(pid: int) -> str | None:
    """A living process's number and its start, since a container gives every run the same number."""
    try:
        process = psutil.Process(pid)
        return None if process.status() == psutil.STATUS_ZOMBIE else f"{pid}_{process.create_time():.0f}"
    except psutil.Error:
        return None


def _flush(path: Path, mode: int) -> None:
    descriptor = os.open(path, mode)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
