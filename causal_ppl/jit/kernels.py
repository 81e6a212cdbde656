"""Numba as the sampler uses it: compiled once for an installation, and never stale.

Compiled code allocates nothing, which lets Numba leave out its reference counting. Whatever needs room is handed
scratch space.
"""

import hashlib
import math
import sys
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import cache, singledispatch
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar

import llvmlite.binding
import numba
import numpy as np
from numba.core import event
from numba.extending import overload, register_jitable

from causal_ppl.jit import kernel_cache
from causal_ppl.jit.linking import PartCompiler

Function = TypeVar("Function", bound=Callable[..., Any])
_OPTIONS: Any = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True, "forceinline": False}
_PART_OPTIONS = _OPTIONS | {"pipeline_class": PartCompiler}
_MEMO_SLOTS = 1024
_PACKAGE = Path(__file__).parents[1]
# All that a kernel can call, or take a constant from. A test holds the kernels to it.
SOURCES = (
    "jit/*.py",
    "model/*.py",
    "model/scores/*.py",
    "model/scores/bdeu/*.py",
    "model/scores/bge/*.py",
    "model/scores/flexible/*.py",
    "inference/mcmc/kernel/**/*.py",
    "inference/mcmc/initialisation/order_search.py",
    "regression/logistic.py",
    "data/relation/pair_codes.py",
)


def compiled(function: Function) -> Function:
    """Let kernels call this function. Called from Python, it runs as Python."""
    return register_jitable(**_PART_OPTIONS)(function)


def inlined(function: Function) -> Function:
    """As `compiled`, for a few lines in an inner loop that call only other such functions."""
    return register_jitable(**_PART_OPTIONS | {"forceinline": True})(function)


def by_type(interface: Callable[..., Any]) -> Any:
    """`functools.singledispatch` on a first argument that is a NamedTuple. A kernel chooses as it is compiled."""
    function = singledispatch(interface)

    @overload(function, jit_options=_PART_OPTIONS, strict=False)
    def _(*types: Any) -> Any:
        return function.dispatch(types[0].instance_class)

    return function


def _source_digest() -> str:
    paths = sorted(path for pattern in SOURCES for path in _PACKAGE.glob(pattern))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


_SOURCE_DIGEST = _source_digest()  # Read on import, so that an upgrade under a running process cannot mislabel it.


class _Announcement(event.Listener):
    """Numba tells its listeners when it compiles, and not when it finds the code on disk."""

    def __init__(self, text: str) -> None:
        self._text = text

    def on_start(self, _: event.Event) -> None:
        if self._text:
            print(self._text, file=sys.stderr, flush=True)
            self._text = ""

    def on_end(self, _: event.Event) -> None:
        pass


def _outline(value: Any) -> Any:
    """All that decides a value's Numba type. `numba.typeof` takes milliseconds over the sampler's arguments."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim, value.flags.num
    return (type(value), *map(_outline, value)) if isinstance(value, tuple) else type(value)


class Kernel:
    """A function that Python calls and Numba runs, without holding the interpreter. `what` is for the user."""

    _lock = threading.Lock()

    def __init__(self, function: Callable[..., Any], what: str) -> None:
        self._function, self._what = function, what
        self._for_types = cache(self._compile)
        self._for_outline: dict[Any, Callable[..., Any]] = {}

    def __call__(self, *args: Any) -> Any:
        if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
            return self._function(*args)
        outline = _outline(args)
        with self._lock:
            if outline not in self._for_outline:
                self._for_outline[outline] = self._for_types(tuple(map(numba.typeof, args)))
        return self._for_outline[outline](*args)

    def _compile(self, types: tuple[Any, ...]) -> Callable[..., Any]:
        # Numba names its cache files after the function, and notices changes in that function's own file alone. Two
        # processes that add different versions under one name can also mix them up. So each version has its own name.
        processor = llvmlite.binding.get_host_cpu_name(), llvmlite.binding.get_host_cpu_features().flatten()
        version = (_SOURCE_DIGEST, types, processor, numba.__version__, numba.config.BOUNDSCHECK)  # type: ignore[attr-defined]
        function = FunctionType(self._function.__code__, self._function.__globals__)
        function.__qualname__ = f"{function.__name__}_{hashlib.sha256(repr(version).encode()).hexdigest()[:16]}"
        kernel = numba.njit(function, nogil=True, **_OPTIONS)
        with suppress(RuntimeError):  # There is no folder for a cache.
            kernel.enable_caching()
        if folder := kernel.stats.cache_path:
            with (
                self._announced("Later fits of this kind, of any size, start at once."),
                suppress(OSError),  # A full disk loses only the copy.
                kernel_cache.verified(Path(folder), function.__qualname__),
            ):
                kernel.compile(types)
        if not kernel.signatures:
            kernel = numba.njit(function, nogil=True, **_OPTIONS)
            with self._announced("There is no folder to keep it in for the next process; name one in NUMBA_CACHE_DIR."):
                kernel.compile(types)
        return kernel.get_overload(types)  # Called directly, which spares working out the types twice.

    def _announced(self, then: str) -> AbstractContextManager[object]:
        text = f"causal-ppl is compiling {self._what}, which takes under a minute. {then}"
        return event.install_listener("numba:compile", _Announcement(text))


def log_gamma_memo(rows: int) -> np.ndarray:
    """Room for `log_gamma`: in each row's slots, an argument and its value."""
    return np.zeros(2 * rows * _MEMO_SLOTS)


@inlined
def log_gamma(memo: np.ndarray, row: int, shape: float, count: int) -> float:
    """log Gamma(shape + count). The same few counts recur, so each row of `memo` remembers those of one shape."""
    at = 2 * (row * _MEMO_SLOTS + (count & (_MEMO_SLOTS - 1)))
    argument = shape + count
    if memo[at] != argument:
        memo[at], memo[at + 1] = argument, math.lgamma(argument)
    return memo[at + 1]
