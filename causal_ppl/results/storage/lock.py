"""Keeping a second run away from the files of the first. The system frees a lock when its process dies."""

import errno
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from causal_ppl.errors import InputError


@contextmanager
def locked(lock_file: Path, what: str) -> Iterator[None]:
    """Makes the lock file's folder if need be. `what` is the thing that it guards, for messages."""
    with ExitStack() as stack:
        try:
            lock_file.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(lock_file, timeout=0))
        except Timeout as error:
            raise InputError(f"Another run is writing to {what}. Wait until it ends, or choose another.") from error
        except OSError as error:
            if error.errno not in (errno.ENOLCK, errno.ENOTSUP):
                raise InputError(f"Cannot write to {what}: {error.strerror}.") from error
            warnings.warn(f"This file system has no locks. Start no other run on {what}.", RuntimeWarning, stacklevel=3)
        yield
