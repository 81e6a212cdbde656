"""JAX's compilation cache, in the processes that are ours to configure: the command and a study's workers."""

import os
from contextlib import suppress
from pathlib import Path

import platformdirs

_FOLDER = "JAX_COMPILATION_CACHE_DIR"


def keep_compiled_code() -> None:
    """JAX reads these when it is imported, and worker processes inherit them."""
    if _FOLDER not in os.environ:
        with suppress(OSError):  # Without a cache a run is only slower.
            folder = platformdirs.user_cache_path("causal-ppl", appauthor=False, ensure_exists=True)
            os.environ[_FOLDER] = str(folder / "jax")
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.1")


def delete_damaged_entries() -> None:
    """JAX warns of an entry that it cannot read, and never overwrites one. Deleted, it is written afresh."""
    if not (folder := os.environ.get(_FOLDER)):
        return
    marker = Path(folder, ".checked")
    with suppress(OSError):
        checked = marker.stat().st_mtime if marker.exists() else 0
        marker.touch()
        for entry in Path(folder).glob("*-cache"):
            if entry.stat().st_mtime >= checked and not _is_readable(entry.read_bytes()):
                entry.unlink()


def _is_readable(content: bytes) -> bool:
    # JAX has no public reader of its cache, and which compression it uses depends on what is installed.
    from jax._src.compilation_cache import decompress_executable

    try:
        decompress_executable(content)
    except Exception:  # zlib and each zstd library have errors of their own.
        return False
    return True
