"""The options that would get a refused table accepted."""

import shlex

import pandas as pd

from causal_ppl.evidence.columns import gaps, is_measured, is_numeric, mostly_quantities
from causal_ppl.evidence.interventions import named_targets
from causal_ppl.evidence.names import Name
from causal_ppl.evidence.suspects import identifies


def _names_nodes(column: pd.Series, header: pd.Index) -> bool:
    if is_numeric(column):
        return False
    named = {name for cell in column[~gaps(column)].unique() for name in named_targets(cell)}
    return bool(named) and named <= set(header)


def way_forward(frame: pd.DataFrame, batch: dict[Name, pd.Series], *, kind: str | None, dropping: bool) -> str:
    """A sentence with all the options that would get a refused table accepted, or "" if none would."""
    targets = next(([name] for name, column in frame.items() if _names_nodes(column, frame.columns)), [])
    frame = frame.drop(columns=targets)
    blank = pd.DataFrame({name: gaps(column) for name, column in (*frame.items(), *batch.items())})
    out = [name for name in frame if blank[name].mean() > 0.5 or (kind is None and identifies(name, frame[name]))]
    varying = {name: frame[name][~blank[name]].infer_objects() for name in frame if name not in out}
    varying = {name: column for name, column in varying.items() if column.nunique() > 1}
    labels = [name for name, column in varying.items() if not is_numeric(column)]
    if any(mostly_quantities(varying[name]) for name in labels):
        return ""  # These cells want correcting, not leaving out.
    measured = [name for name, column in varying.items() if is_measured(column)]
    if kind is None:
        out += labels if len(labels) <= len(measured) else measured
    kept = [name for name in frame if name not in out]
    rows = int((~blank[[*kept, *batch]].any(axis=1)).sum())
    python, flags = [f"exclude={out!r}"] * bool(out), ["--exclude", *map(str, out)] * bool(out)
    if rows < len(frame) and not dropping:
        python, flags = [*python, 'missing="drop"'], [*flags, "--missing", "drop"]
    for name in targets:
        python, flags = [*python, f"targets={name!r}"], [*flags, "--targets", str(name)]
    if min(rows, len(kept)) < 2 or not (out or targets):
        return ""
    advice = f"\nTo fit the other {len(kept):,} columns on {rows:,} rows, add: {shlex.join(flags)}"
    return f"{advice}\nIn Python: {', '.join(python)}"
