"""Finished runs on disk: one JSON file each, named by the digest of all that decides its outcome."""

import json
from pathlib import Path
from typing import Any

from causal_ppl.errors import InputError
from causal_ppl.results.storage.atomic import atomic
from causal_ppl.results.storage.plain import plain

FORMAT_VERSION = 1
Record = dict[str, Any]


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def create(self) -> None:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot make the folder {str(self.folder)!r}: {error.strerror}.") from error

    def get(self, key: str) -> Record | None:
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
        return record

    def put(self, key: str, record: Record) -> None:
        """Whole or not at all, wherever the process is killed."""
        with atomic(self.folder / f"{key}.json") as scratch:
            text = json.dumps({"format_version": FORMAT_VERSION} | plain(record), indent=1)
            scratch.write_text(text, encoding="utf-8")
