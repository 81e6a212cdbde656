"""What makes two runs the same: their data, and their method's version."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import is_dataclass
from functools import partial
from importlib import metadata
from types import CodeType, FunctionType
from typing import Any

import numpy as np
import pandas as pd

from causal_ppl import __version__, methods
from causal_ppl.evidence.table import Table, particulars
from causal_ppl.results.storage.plain import plain
from causal_ppl.studies.simulate.generators import Simulated

_PEERS = {"pc": "causal-learn", "ges": "causal-learn", "flop": "flopsearch"}


def digest(*parts: Any) -> str:
    found = hashlib.sha256()
    for part in parts:
        data = part.tobytes() if isinstance(part, np.ndarray) else json.dumps(plain(part), sort_keys=True).encode()
        found.update(hashlib.sha256(data).digest())
    return found.hexdigest()[:24]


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
    """The function's `version` attribute if it has one. Otherwise its package's version, and an outsider's code."""
    function = methods.find(method)
    if hasattr(function, "version"):
        return str(function.version)
    if methods.is_ours(method):
        peer = _PEERS.get(function.__name__)
        installed = metadata.distributions(name=peer) if peer else ()
        return " ".join([__version__, *(found.version for found in installed)])
    package = methods.registered()[method].dist if isinstance(method, str) else None
    code = digest(list(_definition(function, set())))
    return f"{package.version} {code}" if package else code


def _definition(value: Any, seen: set[int]) -> Iterator[str]:
    """A function's code, with the plain values and the functions of its own module that it uses."""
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
        return [value.co_code, value.co_consts, value.co_names]
    if isinstance(value, partial):
        return [value.func, repr(value.args), repr(value.keywords)]
    if isinstance(value, FunctionType):
        used = [value.__globals__.get(name) for name in _names(value.__code__)]
        near = [item for item in used if not callable(item) or getattr(item, "__module__", None) == value.__module__]
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        return [value.__code__, value.__defaults__, tuple((value.__kwdefaults__ or {}).items()), *cells, *near]
    if isinstance(value, type):
        return [item for item in vars(value).values() if isinstance(item, FunctionType)]
    if hasattr(value, "__func__"):
        return [value.__func__, tuple(getattr(value.__self__, "__dict__", {}).items())]
    if callable(value) or is_dataclass(value):
        return [type(value), tuple(getattr(value, "__dict__", {}).items())]
    return []


def _names(code: CodeType) -> list[str]:
    inner = (name for constant in code.co_consts if isinstance(constant, CodeType) for name in _names(constant))
    return [*code.co_names, *inner]
