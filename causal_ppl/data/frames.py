"""Other libraries' frames and arrays as pandas and NumPy hold them."""

from typing import Any

import numpy as np
import pandas as pd

from causal_ppl.errors import InputError, optional_module


def as_frame(data: Any) -> pd.DataFrame | None:
    """A pandas, polars or Arrow frame as a pandas one. None for anything else."""
    if hasattr(type(data), "collect") and hasattr(type(data), "columns"):
        raise InputError(f"This {type(data).__name__} has not been computed. Call its collect() first.")
    if hasattr(type(data), "to_pandas"):
        try:
            data = data.to_pandas()
        except ImportError:
            optional_module("pyarrow", "A polars frame", "formats")
            raise
        except (ValueError, NotImplementedError) as error:
            raise InputError(f"A column of this frame has a type that pandas lacks ({error}). Cast it.") from error
    return data if isinstance(data, pd.DataFrame) else None


def unmasked(cells: Any) -> np.ndarray:
    """The cells as an array, with None for any that NumPy masks."""
    array = np.ma.asarray(cells)
    return np.array(array.tolist(), object) if np.ma.is_masked(array) else np.asarray(cells)
