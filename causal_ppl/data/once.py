"""Answers that are worked out once for an object that never changes."""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar
from weakref import WeakKeyDictionary

Subject = TypeVar("Subject")
Found = TypeVar("Found")


def once(function: Callable[[Subject], Found]) -> Callable[[Subject], Found]:
    """Keep the answer while its subject lives. Callers must not change it."""
    kept: WeakKeyDictionary[Subject, Found] = WeakKeyDictionary()

    @wraps(function)
    def recall(subject: Subject) -> Found:
        if subject not in kept:
            kept[subject] = function(subject)
        return kept[subject]

    return recall
