"""Finished runs on disk: a JSON record and the method's answer, named by the digest of all that decides them."""

import json
from pathlib import Path
from typing import Any

from causal_ppl.errors import InputError
from causal_ppl.results.storage.atomic import atomic
from causal_ppl.results.storage.paths import without_paths
from causal_ppl.results.storage.plain import plain

FORMAT_VERSION = 1
ANSWER = "answer"  # in a fresh record, the bytes of its result.nc
RunRecord = dict[str, Any]
_FREE_TEXT = ("dataset", "options", "message")


def _shareable(record: RunRecord) -> RunRecord:
    """What a run printed may hold rows, so it is left out."""
    kept = {name: value for name, value in record.items() if name != "output"}
    return kept | {name: without_paths(kept[name]) for name in _FREE_TEXT if name in kept}


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def create(self) -> None:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot make the folder {str(self.folder)!r}: {error.strerror}.") from error

    def keys(self) -> list[str]:
        return sorted(path.stem for path in self.folder.glob(f"{'[0-9a-f]' * 24}.json"))

    def answer(self, key: str) -> Path | None:
        """A failed run has none, nor has one from a release that stored no answers."""
        return path if (path := self.folder / f"{key}.nc").is_file() else None

    def get(self, key: str) -> RunRecord | None:
        path = self.folder / f"{key}.json"
        if not path.is_file():
            return None
        try:
            record = json.loads(path.read_text(encoding="utf-8"))
            version = record["format_version"]
        except (ValueError, LookupError, TypeError) as error:
            raise InputError(f"The stored run {str(path)!r} is damaged. Delete it to run it again.") from error
        if version != FORMAT_VERSION:
            raise InputError(
                f"The stored run {str(path)!r} has format {version}, and this release reads format {FORMAT_VERSION}."
                " Use the release that wrote it, or another folder."
            )
        return _shareable(record)

    def put(self, key: str, record: RunRecord) -> None:
        """Whole or not at all, wherever the process is killed: an answer counts only once its record follows."""
        record = dict(record)
        try:
            if (answer := record.pop(ANSWER, None)) is not None:
                with atomic(self.folder / f"{key}.nc") as scratch:
                    scratch.write_bytes(answer)
            with atomic(self.folder / f"{key}.json") as scratch:
                text = json.dumps({"format_version": FORMAT_VERSION} | _shareable(plain(record)), indent=1)
                scratch.write_text(text, encoding="utf-8")
        except OSError as error:
            raise InputError(f"Cannot store a run in {str(self.folder)!r}: {error.strerror}.") from error
