"""Other libraries' frames and arrays as pandas and NumPy hold them."""

from typing import Any

import numpy as np
import pandas as pd

from causal_ppl.errors import optional_module


def as_frame(data: Any) -> pd.DataFrame | None:
    """A pandas, polars or Arrow frame as a pandas one. None for anything else."""
    if hasattr(type(data), "to_pandas"):
        try:
            data = data.to_pandas()
        except ImportError:
            optional_module("pyarrow", "A polars frame", "formats")
            raise
    return data if isinstance(data, pd.DataFrame) else None


def unmasked(cells: Any) -> np.ndarray:
    """The cells as an array, with None for any that NumPy masks."""
    array = np.ma.asarray(cells)
    return np.array(array.tolist(), object) if np.ma.is_masked(array) else np.asarray(cells)
