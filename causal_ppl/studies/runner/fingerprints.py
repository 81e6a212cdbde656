"""What makes two runs the same: their data, and their method's version."""

import hashlib
import json
import re
import sys
import sysconfig
from collections.abc import Iterator
from dataclasses import is_dataclass
from functools import partial
from importlib import metadata
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

from causal_ppl import __version__, baselines, methods
from causal_ppl.evidence.table import Table, particulars
from causal_ppl.results.storage.plain import plain
from causal_ppl.studies.simulate.generators import Simulated

_PACKAGE = Path(methods.__file__).parent
_PEERS = ("causal-learn", "flopsearch")
_INSTALLED = [Path(sysconfig.get_path(kind)) for kind in ("stdlib", "purelib", "platlib")]


def digest(*parts: Any) -> str:
    found = hashlib.sha256()
    for part in parts:
        data = part.tobytes() if isinstance(part, np.ndarray) else json.dumps(plain(part), sort_keys=True).encode()
        found.update(hashlib.sha256(data).digest())
    return found.hexdigest()[:24]


def _of_sources(*patterns: str, folder: Path = _PACKAGE) -> str:
    return digest(*(path.read_text("utf-8") for pattern in patterns for path in sorted(folder.glob(pattern))))


# Read on import, so that an upgrade under a running process cannot mislabel its code.
_FITTING = digest(
    _of_sources("*.py", *(f"{part}/**/*.py" for part in ("evidence", "model", "results", "inference"))),
    _of_sources("*.py", folder=Path(baselines.__file__).parent),
)
OF_METRICS = digest(_FITTING, _of_sources("studies/metrics.py"))


def of_data(data: Simulated) -> str:
    evidence, truth = data
    cells = (
        (evidence.kind, evidence.values, evidence.intervened)
        if isinstance(evidence, Table)
        else (evidence.unlisted, evidence.pairs, evidence.values)
    )
    further = particulars(evidence) if isinstance(evidence, Table) else evidence.particulars
    return digest(evidence.names, *cells, *further, list(truth.edges), list(truth.nodes(data="class")))


def of_method(method: str | methods.Method) -> str:
    """The function's `version` attribute if it has one. Otherwise its package's version, and a digest of its code."""
    function = methods.find(method)
    if hasattr(function, "version"):
        return str(function.version)
    if methods.is_ours(method):
        calls_peers = function.__module__ == "causal_ppl.baselines.peers"
        peers = [found.version for peer in _PEERS * calls_peers for found in metadata.distributions(name=peer)]
        return " ".join([__version__, _FITTING, *peers])
    package = methods.registered()[method].dist if isinstance(method, str) else None
    code = digest(list(_definition(function, set())))
    return f"{package.version} {code}" if package else code


def _definition(value: Any, seen: set[int]) -> Iterator[str]:
    """A function's code, with the plain values and the user's other functions that it uses."""
    parts: list[Any] = []
    if value is None or isinstance(value, str | bytes | int | float):
        yield repr(value)
    elif isinstance(value, set | frozenset):
        yield from sorted(map(repr, value))
    elif isinstance(value, np.ndarray | np.generic | pd.Series | pd.DataFrame):
        yield digest(plain(value))
    elif isinstance(value, tuple):
        parts = list(value)
    elif id(value) not in seen:
        seen.add(id(value))
        parts = _parts(value)
    for part in parts:
        yield from _definition(part, seen)


def _parts(value: Any) -> list[Any]:
    if isinstance(value, list | dict):
        return list(value.items() if isinstance(value, dict) else value)
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names, *[_FITTING] * ("fit" in value.co_names)]
    if isinstance(value, partial):
        return [value.func, *(re.sub(" at 0x[0-9a-fA-F]+", "", repr(given)) for given in (value.args, value.keywords))]
    if isinstance(value, FunctionType):
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        return [value.__code__, value.__defaults__, tuple((value.__kwdefaults__ or {}).items()), *cells, *_used(value)]
    if isinstance(value, type):
        return [item for _, item in sorted(vars(value).items()) if isinstance(item, FunctionType)]
    if hasattr(value, "__func__"):
        return [value.__func__, tuple(getattr(value.__self__, "__dict__", {}).items())]
    if callable(value) and hasattr(value, "__wrapped__"):  # The rest of a cached or a compiled function is its cache.
        return [value.__wrapped__]
    if callable(value) or is_dataclass(value):
        return [type(value), tuple(getattr(value, "__dict__", {}).items())]
    return []


def _used(function: FunctionType) -> list[Any]:
    """The global values that a function names, in its own module or in another of the user's."""
    names = _names(function.__code__)
    used = [function.__globals__.get(name) for name in names]
    modules = [item for item in used if isinstance(item, ModuleType) and _is_the_user_s(item.__name__)]
    used += [vars(module)[name] for module in modules for name in names if name in vars(module)]
    homes = [getattr(item, "__module__", None) for item in used]
    return [
        item
        for item, home in zip(used, homes, strict=True)
        if not callable(item) or home == function.__module__ or _is_the_user_s(home)
    ]


def _is_the_user_s(module: str | None) -> bool:
    file = getattr(sys.modules.get(module or ""), "__file__", None)
    if file is None or f"{module}.".startswith("causal_ppl."):
        return False
    return "site-packages" not in file and not any(map(Path(file).is_relative_to, _INSTALLED))


def _names(code: CodeType) -> list[str]:
    inner = (name for constant in code.co_consts if isinstance(constant, CodeType) for name in _names(constant))
    return [*code.co_names, *inner]
