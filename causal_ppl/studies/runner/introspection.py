"""All that can be seen of what a user's function does: its code, and the values and other code that it uses."""

import dis
import hashlib
import re
import sys
import sysconfig
from collections.abc import Iterator
from dataclasses import is_dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from causal_ppl.results.storage.plain import plain

_FIT = "a call of fit"
OUR_FIT = repr(_FIT)  # among the parts, wherever the code may run one of our methods
_INSTALLED = [Path(sysconfig.get_path(kind)) for kind in ("stdlib", "purelib", "platlib")]


def describe(value: Any, seen: dict[int, Any] | None = None) -> Iterator[str]:
    """`seen` keeps what it has met alive, so that no id is used twice."""
    seen = {} if seen is None else seen
    parts: list[Any] = []
    if value is None or isinstance(value, str | bytes | int | float):
        yield repr(value)
    elif isinstance(value, set | frozenset):
        yield from sorted(map(without_addresses, value))
    elif isinstance(value, np.ndarray | np.generic | pd.Series | pd.DataFrame):
        yield hashlib.sha256(without_addresses(plain(value)).encode()).hexdigest()
    elif isinstance(value, tuple):
        parts = list(value)
    elif id(value) not in seen:
        seen[id(value)] = value
        parts = _parts(value)
    for part in parts:
        yield from describe(part, seen)


def without_addresses(value: Any) -> str:
    return re.sub(" at 0x[0-9a-fA-F]+", "", repr(value))


def state(value: Any) -> tuple[Any, ...]:
    """What tells a callable object from others of its class."""
    if isinstance(value, partial):
        return value.args, value.keywords, without_addresses((value.args, value.keywords))
    return tuple(getattr(getattr(value, "__self__", value), "__dict__", {}).items())


def _parts(value: Any) -> list[Any]:
    if isinstance(value, list | dict):
        return list(value.items() if isinstance(value, dict) else value)
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names, *[_FIT] * ("fit" in value.co_names)]
    if isinstance(value, partial):
        return [value.func, state(value)]
    if isinstance(value, FunctionType):
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        return [value.__code__, value.__defaults__, tuple((value.__kwdefaults__ or {}).items()), *cells, *_used(value)]
    if isinstance(value, type):
        own = (kind for kind in value.__mro__ if _is_user_code(kind.__module__))
        members = [member for kind in own for member in sorted(vars(kind).items())]
        return [item for name, item in members if isinstance(item, FunctionType) or not name.startswith("__")]
    if isinstance(value, property):
        return [value.fget]
    if hasattr(value, "__func__"):
        return [value.__func__, type(getattr(value, "__self__", None)), state(value)]
    if callable(value) and hasattr(value, "__wrapped__"):  # The rest of a cached or a compiled function is its cache.
        return [value.__wrapped__]
    if (
        callable(value)
        or is_dataclass(value)
        or type(value) is SimpleNamespace
        or _is_user_code(type(value).__module__)
    ):
        return [type(value), state(value)]
    return []


def _used(function: FunctionType) -> list[Any]:
    """The globals that a function reads, and the source of any module of the user's that it reaches into."""
    used = [function.__globals__.get(name) for name in _named(function.__code__, "LOAD_GLOBAL", "LOAD_NAME")]
    modules = [item for item in used if isinstance(item, ModuleType) and _is_user_code(item.__name__)]
    members = _named(function.__code__, "LOAD_ATTR", "LOAD_METHOD")
    used += [vars(module)[name] for module in modules for name in members if name in vars(module)]
    packages = [name.partition(".")[0] for name in _named(function.__code__, "IMPORT_NAME")]
    imported = [name if name and find_spec(name) else function.__module__ for name in packages]  # or it is relative
    sources = [text for name in (*(module.__name__ for module in modules), *imported) for text in _sources(name)]

    def is_near(item: Any) -> bool:
        home = getattr(item, "__module__", None)
        return not callable(item) or home == function.__module__ or _is_user_code(home)

    return [*filter(is_near, used), *sources]


def _named(code: CodeType, *operations: str) -> list[str]:
    inner = (name for own in code.co_consts if isinstance(own, CodeType) for name in _named(own, *operations))
    return [*(step.argval for step in dis.get_instructions(code) if step.opname in operations), *inner]


def _sources(module: str) -> list[str]:
    """Of the whole package that holds the module, unless that is installed."""
    package = module.partition(".")[0]
    spec = None if package in ("__main__", "causal_ppl") else find_spec(package)
    if spec is None:
        return []
    folders = [folder for folder in spec.submodule_search_locations or () if not _is_installed(folder)]
    paths = [path for folder in folders for path in sorted(Path(folder).rglob("*.py"))]
    if not folders and spec.origin and spec.origin.endswith(".py") and not _is_installed(spec.origin):
        paths = [Path(spec.origin)]
    return [path.read_text("utf-8", "replace") for path in paths]


def _is_installed(path: str) -> bool:
    return "site-packages" in path or any(map(Path(path).is_relative_to, _INSTALLED))


def _is_user_code(name: str | None) -> bool:
    """A module that is not loaded is one whose code came with the request."""
    if name is None or f"{name}.".startswith("causal_ppl."):
        return False
    if name == "__main__" or name not in sys.modules:
        return True
    places = [getattr(sys.modules[name], "__file__", None), *getattr(sys.modules[name], "__path__", ())]
    return any(place and not _is_installed(place) for place in places)
