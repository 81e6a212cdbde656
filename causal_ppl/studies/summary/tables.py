"""A study's summary, as Markdown and as LaTeX."""

import math
import re
from dataclasses import dataclass

import pandas as pd

from causal_ppl.studies.summary import estimates

_NOTE = (
    "Each cell is a mean over seeds ± the half-width of its 95% t interval. Only runs with the status ok count;"
    " (n=...) marks a mean over fewer runs than the row has, and a dash a metric that does not apply."
)
_LATEX = {sign: f"\\{sign}" for sign in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "±": r"$\pm$",
}


@dataclass(frozen=True)
class Section:
    title: str
    rows: list[list[str]]  # the first is the header


def sections(runs: pd.DataFrame, metrics: list[str], reference: str) -> list[Section]:
    groups = runs.groupby(["dataset", "method"], sort=False)
    sizes, statuses = groups.size(), groups["status"].agg(_statuses)
    doubts = groups["converged"].agg(lambda column: (~column).sum())
    statuses += doubts.map(lambda count: f" ({count} not converged)" if count else "")
    found = [_section("Means", {"runs": statuses} | {m: _cells(estimates.means(runs, m), sizes) for m in metrics})]
    if runs["method"].nunique() > 1:
        paired = {m: _cells(estimates.differences(runs, m, reference), sizes) for m in metrics}
        found.append(_section(f"Paired differences: each method minus {reference}", paired))
    sortable = runs.groupby("dataset", sort=False)[["true_edges", "variance_sortability", "r2_sortability"]].mean()
    return [*found, _section("Data sets", {name: column.map(_number) for name, column in sortable.items()})]


def _statuses(column: pd.Series) -> str:
    return ", ".join(f"{count} {status}" for status, count in column.value_counts(sort=False).items())


def _number(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _cells(found: pd.DataFrame, sizes: pd.Series) -> pd.Series:
    cells = {}
    for key, (mean, count, margin) in found[["mean", "count", "margin"]].iterrows():
        spread = f" ± {_number(float(f'{margin:.2g}'))}" if count > 1 else ""
        cells[key] = _number(mean) + spread + (f" (n={count:.0f})" if 0 < count < sizes[key] else "")
    return pd.Series(cells).rename_axis(found.index.names)


def _section(title: str, columns: dict[str, pd.Series]) -> Section:
    frame = pd.DataFrame(columns).reset_index()
    return Section(title, [list(frame.columns), *frame.to_numpy(str).tolist()])


def markdown(parts: list[Section], note: str = _NOTE) -> str:
    def text(raw: str) -> str:
        # An underscore inside a word marks nothing.
        return re.sub(r"[\\`*\[\]<>|&$~#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(raw.split()))

    lines = ["# Summary", "", note]
    for part in parts:
        header, *body = ("| " + " | ".join(map(text, row)) + " |" for row in part.rows)
        lines += ["", f"## {text(part.title)}", "", header, "|" + "---|" * len(part.rows[0]), *body]
    return "\n".join(lines) + "\n"


def latex(parts: list[Section]) -> str:
    def text(raw: str) -> str:
        return " ".join(raw.split()).translate(str.maketrans(_LATEX))

    lines = [r"% Needs \usepackage{booktabs,longtable}.", text(_NOTE)]
    for part in parts:
        header, *body = (" & ".join(map(text, row)) + r" \\" for row in part.rows)
        lines += ["", rf"\begin{{longtable}}{{{'l' * len(part.rows[0])}}}", rf"\caption{{{text(part.title)}}} \\"]
        lines += [r"\toprule", header, r"\midrule", r"\endhead", *body, r"\bottomrule", r"\end{longtable}"]
    return "\n".join(lines) + "\n"
