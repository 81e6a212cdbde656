"""Results on disk: netCDF, format 1.

The root has the attribute `format_version`. The group `posterior` holds the label-free draws, for ArviZ. The
group `causal_ppl` holds every array of the result under a dotted name, and the rest as UTF-8 JSON in `header`.
Nothing in a file is ever executed.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import xarray as xr

from causal_ppl.errors import InputError
from causal_ppl.evidence.relation import UNKNOWN, Relation
from causal_ppl.model.scores import Moments
from causal_ppl.results.diagnostics import Diagnosis
from causal_ppl.results.draws import Draws
from causal_ppl.results.result import Result

FORMAT_VERSION = 1
_PARTS: dict[str, Any] = {"relation": Relation, "moments": Moments, "draws": Draws}


@contextmanager
def atomic(path: str | Path) -> Iterator[Path]:
    """A scratch path that replaces `path` once the block has ended without an error."""
    path = Path(path)
    scratch = path.with_name(f".{uuid4().hex}{path.suffix}")
    try:
        yield scratch
        os.replace(scratch, path)
    finally:
        scratch.unlink(missing_ok=True)


def posterior_tree(result: Result, draws: Draws, pairs: np.ndarray | None = None) -> xr.DataTree:
    variables: dict[str, Any] = {name: (("chain", "draw"), values) for name, values in draws.scalars.items()}
    coords: dict[str, Any] = {"chain": np.arange(draws.shape[0]), "draw": np.arange(draws.shape[1])}
    if pairs is not None:
        axes = ("chain", "draw", "pair")
        coords["pair"] = [f"{result.names[i]} -> {result.names[j]}" for i, j in pairs]
        edges = [_edge_draw(result, draws, spot, pairs) for spot in draws.spots()]
        variables["edge"] = (axes, np.reshape(edges, (*draws.shape, len(pairs))))
        if draws.classes is not None:
            together = draws.classes[..., pairs[:, 0]] == draws.classes[..., pairs[:, 1]]
            variables["same_class"] = (axes, together.astype(np.int8))
    return xr.DataTree.from_dict({"posterior": xr.Dataset(variables, coords).copy(deep=True)})


def _edge_draw(result: Result, draws: Draws, spot: tuple[int, int], pairs: np.ndarray) -> np.ndarray:
    """A table's edge indicators; for a relation, the edges' probabilities given the drawn classes."""
    if result._relation is None:
        return draws.graph(spot)[tuple(pairs.T)].astype(np.int8)
    assert draws.classes is not None
    seen = result._relation.lookup(pairs)
    return np.where(seen == UNKNOWN, draws.rates(spot, result._relation)[tuple(draws.classes[spot][pairs.T])], seen)


def _split(value: Any, name: str, arrays: dict[str, np.ndarray]) -> Any:
    """`value` with each array inside it moved to `arrays`, and a note of its name and type left behind."""
    if isinstance(value, np.ndarray):
        arrays[name] = value.view(np.uint8) if value.dtype == bool else value
        return {"array": name, "bool": bool(value.dtype == bool)}
    if isinstance(value, dict):
        return {key: _split(item, f"{name}.{key}", arrays) for key, item in value.items()}
    return value


def _joined(value: Any, stored: xr.Dataset) -> Any:
    if isinstance(value, dict) and "array" in value:
        return stored[value["array"]].to_numpy().astype(bool) if value["bool"] else stored[value["array"]].to_numpy()
    if isinstance(value, dict):
        return {key: _joined(item, stored) for key, item in value.items()}
    return tuple(value) if isinstance(value, list) else value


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


def save(result: Result, path: str | Path) -> None:
    arrays: dict[str, np.ndarray] = {}
    header = {item.name: plain(getattr(result, item.name)) for item in fields(result) if item.name[0] != "_"}
    header["diagnosis"] = result._diagnosis and asdict(result._diagnosis)
    header["arrays"] = _split(result._arrays, "arrays", arrays)
    for name in _PARTS:
        part = getattr(result, f"_{name}")
        header[name] = part and _split({item.name: getattr(part, item.name) for item in fields(part)}, name, arrays)
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    stored = {name: ([f"{name}.{axis}" for axis in range(array.ndim)], array) for name, array in arrays.items()}
    tree = xr.DataTree() if result._posterior is None else posterior_tree(result, result._posterior)
    tree["causal_ppl"] = xr.DataTree(xr.Dataset(stored))
    tree.attrs["format_version"] = FORMAT_VERSION
    packing = {name: {"zlib": True, "complevel": 1} for name, array in arrays.items() if array.size > 256}
    try:
        with atomic(path) as scratch:
            tree.to_netcdf(scratch, engine="h5netcdf", encoding={"/causal_ppl": packing})
    except OSError as error:
        raise InputError(f"Cannot write {path}: {os.strerror(error.errno) if error.errno else error}.") from error


def load(path: str | Path) -> Result:
    """Open a result that `Result.save` or the command wrote."""
    if not Path(path).is_file():
        raise InputError(f"There is no file {path}.")
    try:
        with xr.open_datatree(Path(path), engine="h5netcdf", decode_cf=False) as tree:
            version = tree.attrs.get("format_version")
            if version is None:
                raise InputError(f"{path} is not a causal-ppl result: it has no format_version.")
            if version > FORMAT_VERSION:
                raise InputError(
                    f"{path} has format {version}, and this release reads up to {FORMAT_VERSION}. Upgrade causal-ppl."
                )
            return _restore(tree["causal_ppl"].to_dataset().load())
    except InputError:
        raise
    except (OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{path} is truncated, damaged or not a causal-ppl result ({error}).") from error


def _restore(stored: xr.Dataset) -> Result:
    header = json.loads(stored["header"].to_numpy().tobytes())
    parts = {f"_{name}": (part := header.pop(name)) and kind(**_joined(part, stored)) for name, kind in _PARTS.items()}
    diagnosis, arrays = header.pop("diagnosis"), _joined(header.pop("arrays"), stored)
    header |= {"names": tuple(header["names"]), "notices": tuple(header["notices"])}
    return Result(**header, **parts, _diagnosis=diagnosis and Diagnosis(**diagnosis), _arrays=arrays)
