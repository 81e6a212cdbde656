"""Keeping the paths and file names of the user's machine out of what is passed on. A name can say whose data it is."""

import os
import re
from collections.abc import Collection
from typing import Any

HIDDEN = "<path>"
_ENDINGS = (
    "arrow bif csv dat db dta feather gz h5 hdf5 ipynb joblib json log mat nc npy npz ods parquet pickle pkl pt py rds"
    " sas7bdat sav sqlite toml tsv txt xls xlsx xpt yaml yml zip"
)
_LETTER = r"""[^\s'"`,;:=()<>\[\]{}]"""
_ROOT = r"(?:(?:~|\.{1,2})?/|[A-Za-z]:[\\/]|\\\\+|[a-z][a-z0-9]+:///?)(?=[\w.\\])"
_ENDING = rf"\.(?:{'|'.join(_ENDINGS.split())})(?![\w(]|\.\w)"
_FORMS = (
    r"\w*Path\((['\"]).*?\1\)",  # the repr of a pathlib.Path
    rf"(?<=['\"]){_ROOT}[^'\"\n]*(?=['\"])",
    rf"(?<=['\"])\w[^'\"\n]*{_ENDING}(?=['\"])",
    # Without quotes, a folder's name may have spaces where more of the path follows.
    rf"(?<![\w/<)\]]){_ROOT}{_LETTER}*(?:(?: {_LETTER}+){{0,3}}? {_LETTER}*?(?:[\\/]{_LETTER}+|{_ENDING}))*",
    rf"(?<!{_LETTER}){_LETTER}+{_ENDING}",
)
_PATH = re.compile("|".join(_FORMS), re.IGNORECASE)


def is_path(value: object) -> bool:
    """Whether the whole value names a file or a folder, by its type, by its form or by its being there."""
    if not isinstance(value, str):
        return isinstance(value, os.PathLike)
    if (found := _PATH.match(value)) and found[0] == value:  # fullmatch could backtrack for ages.
        return True
    return re.search(r"\w[./\\]|[./\\]\w", value) is not None and os.path.exists(value)


def without_paths(value: Any, keep: Collection[object] = ()) -> Any:
    """JSON values, with HIDDEN for each path in their texts. `keep` has texts that are no paths, such as nodes."""
    if isinstance(value, dict):
        return {key: without_paths(item, keep) for key, item in value.items()}
    if isinstance(value, list):
        return [without_paths(item, keep) for item in value]
    if not isinstance(value, str) or value in keep:
        return value
    return HIDDEN if is_path(value) else _PATH.sub(HIDDEN, value)


class FileNumbers:
    """Stand-ins that tell paths apart without naming them: file 1, file 2 and so on, as they are first met."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}

    def shown(self, value: Any) -> Any:
        if type(value) is dict:
            return {key: self.shown(item) for key, item in value.items()}
        if type(value) in (list, tuple):
            return type(value)(map(self.shown, value))
        if not is_path(value):
            return value
        number = self._numbers.setdefault(os.fsdecode(value), len(self._numbers) + 1)
        return f"file {number}"
