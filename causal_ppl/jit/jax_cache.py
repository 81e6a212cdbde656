"""JAX's compilation cache, in the processes that are ours to configure: the command and a study's workers."""

import glob
import os
import re
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import platformdirs

_FOLDER = "JAX_COMPILATION_CACHE_DIR"
_UNREADABLE = re.compile(r"Error reading persistent compilation cache entry for '([^']+)'")


def keep_compiled_code() -> None:
    """JAX reads these when it is imported, and worker processes inherit them."""
    if _FOLDER not in os.environ:
        with suppress(OSError):  # Without a cache a run is only slower.
            folder = platformdirs.user_cache_path("causal-ppl", appauthor=False, ensure_exists=True)
            os.environ[_FOLDER] = str(folder / "jax")
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.1")


def heal_damaged_entries() -> None:
    """JAX warns of an entry that it cannot read, and never overwrites one. Deleted, it is written afresh."""
    show = warnings.showwarning

    def heal_or_show(message: Warning | str, *where: Any, **more: Any) -> None:
        damaged, folder = _UNREADABLE.match(str(message)), os.environ.get(_FOLDER)
        if damaged and folder:
            with suppress(OSError):
                entries = list(Path(folder).glob(f"{glob.escape(damaged[1])}-*"))
                for entry in entries:
                    entry.unlink(missing_ok=True)
                if entries:
                    return
            message = f"{message}. Delete the folder {folder} to mend this."
        show(message, *where, **more)

    warnings.showwarning = heal_or_show
