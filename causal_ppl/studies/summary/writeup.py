"""The files that a finished study leaves for its readers."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from causal_ppl.evidence.files.text import write_csv
from causal_ppl.studies.metrics import HIGHER_IS_BETTER
from causal_ppl.studies.runner.plan import REPORTABLE, Study
from causal_ppl.studies.summary import figures, latex, tables

EARLIER = "earlier_runs.csv"
_USUAL = ("shd_cpdag", "f1_skeleton", "f1_direction", "average_precision", "adjusted_rand")


def write_up(study: Study, runs: pd.DataFrame, bins: list[Any], earlier: pd.DataFrame, out: Path) -> None:
    """`bins` are each run's for calibration, or None. `earlier` has the stored runs that are no part of the study."""
    write_csv(runs, out / "runs.csv")
    if len(earlier) or (out / EARLIER).exists():
        write_csv(earlier, out / EARLIER)
    metrics = study.metrics or [*(metric for metric in _USUAL if runs[metric].notna().any()), "seconds"]
    parts = tables.sections(runs, metrics, study.reference, _directions(study, metrics))
    (out / "summary.md").write_text(tables.markdown(parts), encoding="utf-8")
    (out / "summary.tex").write_text(latex.document(parts), encoding="utf-8")
    # A figure from an earlier version of the study is redrawn, so that none shows other runs than runs.csv.
    for metric in (*REPORTABLE, *study.own_metrics):
        if metric in metrics or (out / f"{metric}.pdf").exists():
            _save(figures.figure(study, runs, metric), out / metric)
    pooled: dict[str, np.ndarray] = {}
    for label, status, own in zip(runs["method"], runs["status"], bins, strict=True):
        if status == "ok" and own is not None:
            pooled[label] = pooled.get(label, 0) + np.array(own)
    if pooled or (out / "calibration.pdf").exists():
        _save(figures.calibration(study, pooled), out / "calibration")


def _directions(study: Study, metrics: list[str]) -> dict[str, bool]:
    """Whether higher is better, for the metrics of which that is known."""
    known = {metric: metric in HIGHER_IS_BETTER for metric in REPORTABLE if metric != "found_edges"}
    for name, metric in study.own_metrics.items():
        if hasattr(metric, "higher_is_better"):
            known[name] = bool(metric.higher_is_better)
    return {metric: known[metric] for metric in metrics if metric in known}


def _save(figure: Figure, stem: Path) -> None:
    for suffix in (".pdf", ".png"):
        figure.savefig(stem.with_suffix(suffix), dpi=150)
