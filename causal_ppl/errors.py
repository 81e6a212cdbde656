"""The library's errors and warnings, and the checks that options share."""

import math
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from importlib import import_module
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from types import ModuleType


class InputError(ValueError):
    """The evidence or an option cannot be used. The message names the cause."""


class UnavailableError(InputError, AttributeError):
    """A result was asked for something that its method cannot know."""


class ConvergenceWarning(UserWarning):
    """The chains disagree, or stopped early, so the probabilities are not to be trusted."""


class ModelWarning(UserWarning):
    """The evidence breaks an assumption of the model, so even chains that agree may be wrong."""


@contextmanager
def blamed(place: str) -> Iterator[None]:
    """Say where an InputError arose."""
    try:
        yield
    except InputError as error:
        raise InputError(f"In {place}: {error}") from error


def whole(name: str, value: object, least: int = 1) -> int:
    """`value` as an int, if it is a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def positive(name: str, value: object, *, zero: bool = False) -> float:
    """`value` as a float, if it is finite and above zero (or at zero, where that is allowed)."""
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not (0 < number < math.inf or (zero and number == 0)):
        raise InputError(f"{name} must be a finite number {'of at least' if zero else 'above'} 0, not {value!r}.")
    return number


def one_of(name: str, value: object, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    return value


def within_limit(method: str, nodes: int, limit: int, reason: str) -> None:
    """Refuse input past a method's stated size, before anything is allocated."""
    if nodes > limit:
        raise InputError(f"Method {method!r} takes at most {limit:,} nodes here, and this has {nodes:,}: {reason}.")


def file_name(value: object) -> Path:
    """`value` as a path, if it can name a file."""
    if not isinstance(value, str | PathLike):
        raise InputError(f"Expected the name of a file, not a {type(value).__name__}.")
    path = Path(os.path.expanduser(os.fsdecode(value)))
    if not path.name or "\0" in str(path):
        raise InputError(f"Expected the name of a file, not {str(value)!r}.")
    return path


def optional_module(name: str, purpose: str, extra: str) -> ModuleType:
    """Import a module that only an extra of causal-ppl installs."""
    try:
        return import_module(name)
    except ImportError as error:
        raise InputError(f'{purpose} needs {name} ({error}). Run: pip install "causal-ppl[{extra}]"') from error
