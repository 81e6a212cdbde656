"""Any value as JSON."""

from typing import Any

import numpy as np


def plain(value: Any) -> Any:
    """`value` in JSON's own types. What has no such form, a function say, becomes its repr."""
    if isinstance(value, np.generic | np.ndarray):
        return plain(value.tolist())
    if isinstance(value, float):
        return value if np.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if hasattr(value, "itertuples"):
        return plain(value.to_numpy(object))
    if hasattr(value, "items"):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset | range):
        return [plain(item) for item in value]
    return repr(value)
