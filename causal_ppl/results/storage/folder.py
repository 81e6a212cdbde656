"""A command's output folder: one run at a time, and no file replaced unless an earlier run wrote it.

A hidden manifest has the digests of what was written, so a file that has been edited since counts as the user's.
"""

import hashlib
import json
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from causal_ppl.errors import InputError
from causal_ppl.results.storage.atomic import atomic, clear_abandoned
from causal_ppl.results.storage.lock import locked

MANIFEST, LOCK = ".causal-ppl.json", ".causal-ppl.lock"
_LONGEST_PAUSE = 60  # seconds between two files of one run


class Layout(NamedTuple):
    """How to know a command's files in a folder that has no manifest."""

    signatures: Mapping[str, str]  # each file in the order of writing, with a text that it always holds
    summary: str  # the file whose signature only this command writes


class Folder:
    def __init__(self, path: Path, layout: Layout) -> None:
        self.path = path
        self._digests = _manifest(path) or {name: [_digest(path / name)] for name in _of_one_run(path, layout)}
        self._deleted: dict[str, os.stat_result] = {}  # A file that is written again keeps its mode.

    def wrote(self, name: str) -> bool:
        """Whether the file is there, just as a run left it."""
        path = self.path / name
        return name in self._digests and _is_plain_file(path) and _digest(path) in self._digests[name]

    def check(self, names: Iterable[str]) -> None:
        """Refuse unless each of these files is absent or can be replaced."""
        present = [name for name in names if os.path.lexists(self.path / name)]
        for name in present:
            if (self.path / name).is_dir():
                raise InputError(f"Cannot write {self.path / name}: there is a folder of that name.")
        if others := [name for name in present if not self.wrote(name)]:
            raise InputError(
                f"The output would replace {', '.join(others)} in {self.path}, which causal-ppl did not write, or which"
                " changed since it did. Move or delete what is named, or choose another folder (--out)."
            )
        for name in present:
            with _writing(self.path / name):
                os.replace(self.path / name, self.path / name)  # Windows refuses this while the file is open.

    @contextmanager
    def replacing(self, name: str, *, outdated: Iterable[str] = ()) -> Iterator[Path]:
        """As `atomic`. Those of the `outdated` files that a run wrote are deleted just before the replacement."""
        path = self.path / name
        with _writing(path):
            path.parent.mkdir(exist_ok=True)
            with atomic(path, like=self._deleted.get(name)) as scratch:
                yield scratch
                doomed = [other for other in outdated if other != name and self.wrote(other)]
                self.check([name, *doomed])
                self._record(name, scratch)
                for other in doomed:
                    self._delete(other)

    def _record(self, name: str, scratch: Path) -> None:
        """The old content stays listed beside the new, since a kill may leave either."""
        versions = [path for path in (self.path / name, scratch) if path.exists()]
        self._digests[name] = [_digest(path) for path in versions]
        with atomic(self.path / MANIFEST) as manifest:
            manifest.write_text(json.dumps({"sha256": self._digests}, indent=1), encoding="utf-8")

    def _delete(self, name: str) -> None:
        path = self.path / name
        with _writing(path):
            self._deleted[name] = path.stat()
            path.unlink()
            clear_abandoned(path)
            if not any(path.parent.iterdir()):
                path.parent.rmdir()


@contextmanager
def claimed(out: str | Path, layout: Layout, names: Collection[str]) -> Iterator[Folder]:
    """The folder, for this run alone, once it is known that the files `names` can be written there."""
    path = Path(out).expanduser()
    nearest = next(place for place in (path, *path.absolute().parents) if os.path.lexists(place))
    if not nearest.is_dir():
        raise InputError(f"Cannot make the folder {path}: {nearest} is not a folder.")
    Folder(path, layout).check(names)  # Before the lock, so that a refusal leaves nothing behind.
    with locked(path / LOCK, f"the folder {path}"):
        if not os.access(path, os.W_OK):
            raise InputError(f"Cannot write to the folder {path}. Choose another.")
        yield Folder(path, layout)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        hint = " If it is open in another program, close it." if isinstance(error, PermissionError) else ""
        raise InputError(f"Cannot write {path}: {error.strerror}.{hint}") from error


def _is_plain_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def _digest(path: Path) -> str:
    with _writing(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _manifest(folder: Path) -> dict[str, list[str]]:
    """Empty where it is absent or damaged."""
    try:
        listed = json.loads((folder / MANIFEST).read_bytes())["sha256"]
        return {name: list(digests) for name, digests in listed.items()}
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return {}


def _of_one_run(folder: Path, layout: Layout) -> list[str]:
    """The files that have their signatures, if their times show that they were written in turn and left alone."""
    signed = [name for name, signature in layout.signatures.items() if _holds(folder / name, signature)]
    times = [(folder / name).stat().st_mtime for name in signed]
    in_turn = all(0 <= later - earlier <= _LONGEST_PAUSE for earlier, later in pairwise(times))
    return signed if in_turn and layout.summary in signed else []


def _holds(path: Path, signature: str) -> bool:
    return _is_plain_file(path) and os.access(path, os.R_OK) and signature.encode() in path.read_bytes()
