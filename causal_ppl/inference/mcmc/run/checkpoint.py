"""A run on disk. The file is a stored result of the draws so far, with the run itself in one more group.

That group, `checkpoint`, has a JSON header, and for chain i the arrays `i.<field>` and `i.draws.<quantity>`.
They include the imputed cells, so the file is private to its owner.
"""

import hashlib
import json
import os
import sys
import tempfile
import time
import warnings
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from causal_ppl.data.names import Name, listing
from causal_ppl.data.table.table import Table
from causal_ppl.errors import InputError
from causal_ppl.inference.mcmc.kernel.state import MOVES
from causal_ppl.inference.mcmc.run.chain import Chain
from causal_ppl.inference.mcmc.run.plan import DONE, Plan, Round, Run
from causal_ppl.inference.mcmc.run.surrogate import Guide
from causal_ppl.results.result import Result
from causal_ppl.results.storage import writer
from causal_ppl.results.storage.atomic import atomic
from causal_ppl.results.storage.lock import locked
from causal_ppl.results.storage.plain import plain
from causal_ppl.results.storage.reader import load

FORMAT_VERSION = 3
INTERVAL_SECONDS = 15.0
_GROUP = "checkpoint"
_UNREADABLE = (OSError, KeyError, ValueError, RuntimeError)
_FIELDS = (
    "stream",
    "classes",
    "hyper",
    "parents",
    "unknowns",
    "was_hottest",
    "swap_chance",
    "round_trips",
    "acceptance",
)
_OPTIONAL = ("equations", "frozen", "partitions")  # left out while they are empty
# The stored name of each field of a `Round`.
_ROUND = (
    *("phase", "number", "start", "end", "warm_up", "recorded", "heats", "draws", "limit"),
    *("guide", "partition_sweeps", "revisits"),
)


def _digest(*parts: Any) -> str:
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            digest.update(repr(part.shape).encode() + part.astype("<f8").tobytes())
        else:
            digest.update(json.dumps(plain(part)).encode())
    return digest.hexdigest()


def _call(plan: Plan) -> dict[str, Any]:
    """All that decides the run's draws, by the names that a user knows."""
    data = _digest(*plan.problem.evidence.content())
    known = plan.problem.knowledge
    pairs = (np.unique(edges, axis=0) for edges in (known.forbidden, known.required))
    call = {"method": plan.method, "seed": plan.seed, "data": data} | plan.problem.settings() | plan.options
    call["hidden"] = plan.problem.hidden.most or None
    beliefs = [] if known.beliefs is None else [np.nan_to_num(known.beliefs)]
    return plain(call | {"knowledge": _digest(*pairs, known.tier, known.known, known.labels, *beliefs)})


def _read(path: Path) -> tuple[xr.Dataset, dict[str, Any]]:
    stored = xr.load_dataset(path, engine="h5netcdf", group=_GROUP, decode_cf=False)
    return stored, json.loads(stored["header"].to_numpy().tobytes())


def _header(path: Any) -> dict[str, Any]:
    """Empty without a checkpoint there."""
    try:
        return _read(Path(path).expanduser())[1]
    except (TypeError, *_UNREADABLE):
        return {}


def saved_call(path: Any) -> dict[str, Any]:
    """The same call goes on with the defaults that it had then."""
    return _header(path).get("call", {})


def ran_without_hidden_causes(path: Any) -> bool:
    """Whether the run began in format 1, whose default allowed none. The same call then goes on without."""
    header = _header(path)
    return bool(header) and header.get("first_version", 1) == 1


class Checkpoint:
    def __init__(self, path: str | os.PathLike[str], plan: Plan) -> None:
        if not isinstance(path, str | os.PathLike) or not os.fspath(path):
            raise InputError(f"checkpoint must be the path of a file, such as 'run.nc', not {path!r}.")
        self._path = Path(path).expanduser().absolute()
        self._plan = plan
        self._call = _call(plan)
        self._first_version = FORMAT_VERSION
        if self._path.is_dir():
            raise InputError(f"The checkpoint {path} is a folder. Name a file, such as {Path(path) / 'run.nc'}.")
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self._path.parent).close()
        except OSError as error:
            raise InputError(f"Cannot write the checkpoint {path}: {error.strerror}.") from error
        self._due = time.monotonic() + INTERVAL_SECONDS

    def held(self) -> AbstractContextManager[None]:
        """A second run on this file is refused meanwhile."""
        return locked(self._path.with_name(f".{self._path.name}.lock"), f"the checkpoint {self._path}")

    def saved_run(self) -> Run | None:
        """The run in the file, if there is one. Any other file is refused, and left as it is."""
        if not self._path.exists():
            return None
        try:
            stored, header = _read(self._path)
        except _UNREADABLE as error:
            raise InputError(
                f"{self._path} exists, and is damaged or not a checkpoint. Name another file, or delete this one."
            ) from error
        if header["format_version"] > FORMAT_VERSION:
            raise InputError(f"The checkpoint {self._path} is from a later release. Upgrade causal-ppl.")
        changed = [repr(name) for name, value in self._call.items() if header["call"].get(name) != value]
        if "'score'" in changed:
            changed[changed.index("'score'")] = "'score', which was the one that cp.load(path).score gives"
        if retyped := self._retyped():
            changed.append(f"'types', for {listing(retyped)}")
        if changed:
            raise InputError(
                f"The checkpoint {self._path} is of another run: it differs in {', '.join(changed)}. Repeat that"
                " run's call to go on with it, or name another file."
            )
        self._first_version = header.get("first_version", 1)
        current = Round(*(header["round"][name] for name in _ROUND if name in header["round"]))  # Old ones end early.
        current = current._replace(guide=current.guide and Guide(*current.guide))
        current = current._replace(inverse_temperatures=tuple(current.inverse_temperatures))
        state = "has ended" if current.phase == DONE else f"goes on from sweep {min(header['sweeps']):,}"
        print(f"The run in {self._path} {state}.", file=sys.stderr, flush=True)
        return Run(current, [_chain(stored, header, index) for index in range(len(header["sweeps"]))])

    def _retyped(self) -> list[Name]:
        """The columns that the saved run took to be of another type, or to have another scale of levels."""
        table = self._plan.asked.evidence
        if not isinstance(table, Table):
            return []
        saved = load(self._path).typed_table
        earlier = dict(zip(saved.names, saved.columns, strict=True)) if saved else {}
        return [
            name
            for name, column in zip(table.names, table.columns, strict=True)
            if name in earlier and (earlier[name].type, earlier[name].ranks) != (column.type, column.ranks)
        ]

    def save_if_due(self, run: Run) -> None:
        if time.monotonic() >= self._due and any(chain.sweeps for chain in run.chains):
            self.save(Run(run.round, list(run.chains)))

    def save(self, run: Run, result: Result | None = None) -> None:
        """A failure to write is no reason to lose the run, so it only warns."""
        self._due = time.monotonic() + INTERVAL_SECONDS
        result = result or self._plan.result(run, "this is its checkpoint", interim=True)
        settings = plain({"seed": self._plan.seed} | result.settings)
        content = writer.encoded(
            replace(result, method=self._plan.method, settings=settings), {_GROUP: self._group(run)}
        )
        try:
            with atomic(self._path, private=True) as scratch:
                scratch.write_bytes(content)
        except OSError as error:
            said = f"The checkpoint {self._path} was not saved, and the run goes on: {error.strerror}."
            warnings.warn(said, RuntimeWarning, stacklevel=2)

    def _group(self, run: Run) -> xr.Dataset:
        header = {
            "format_version": FORMAT_VERSION,
            "first_version": self._first_version,
            "call": self._call,
            "round": dict(zip(_ROUND, run.round, strict=True)),
            "sweeps": [chain.sweeps for chain in run.chains],
            "draws": [list(chain.draws) for chain in run.chains],
        }
        arrays = {"header": np.frombuffer(json.dumps(plain(header)).encode(), np.uint8)}
        for index, chain in enumerate(run.chains):
            arrays |= {f"{index}.{name}": getattr(chain, name) for name in _FIELDS}
            arrays |= {f"{index}.blanks": chain.latent} if chain.latent.size else {}
            arrays |= {f"{index}.{name}": getattr(chain, name) for name in _OPTIONAL if getattr(chain, name).size}
            arrays |= {f"{index}.draws.{name}": values for name, values in chain.draws.items()}
        # netCDF has no Booleans.
        arrays = {name: array.view(np.uint8) if array.dtype == bool else array for name, array in arrays.items()}
        return xr.Dataset({name: ([f"{name}.{i}" for i in range(array.ndim)], array) for name, array in arrays.items()})


def _chain(stored: xr.Dataset, header: dict[str, Any], index: int) -> Chain:
    fields = {name: stored[f"{index}.{name}"].to_numpy() for name in _FIELDS}
    fields |= {name: fields[name].astype(bool) for name in ("parents", "was_hottest")}
    blanks = stored[f"{index}.blanks"].to_numpy() if f"{index}.blanks" in stored else np.zeros(0)
    fields["latent"] = blanks
    fields["frozen"] = blanks  # before format 3
    fields |= {name: stored[f"{index}.{name}"].to_numpy() for name in _OPTIONAL if f"{index}.{name}" in stored}
    fields["acceptance"] = np.pad(fields["acceptance"], [(0, len(MOVES) - len(fields["acceptance"])), (0, 0)])
    draws = {name: stored[f"{index}.draws.{name}"].to_numpy() for name in header["draws"][index]}
    if "children" in draws:
        draws["children"] = draws["children"].view(bool)
    return Chain(sweeps=header["sweeps"][index], records=(draws,) if draws else (), **fields)
