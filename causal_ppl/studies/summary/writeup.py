"""The files that a finished study leaves for its readers."""

from pathlib import Path

import pandas as pd

from causal_ppl.evidence.files.text import write_csv
from causal_ppl.studies.runner.plan import REPORTABLE, Study
from causal_ppl.studies.summary import figures, tables

_USUAL = ("shd_cpdag", "f1_skeleton", "f1_direction", "average_precision", "adjusted_rand")


def write_up(study: Study, runs: pd.DataFrame, out: Path) -> None:
    write_csv(runs, out / "runs.csv")
    metrics = study.metrics or [*(metric for metric in _USUAL if runs[metric].notna().any()), "seconds"]
    parts = tables.sections(runs, metrics, study.reference)
    (out / "summary.md").write_text(tables.markdown(parts), encoding="utf-8")
    (out / "summary.tex").write_text(tables.latex(parts), encoding="utf-8")
    for metric in REPORTABLE:
        # A figure from an earlier version of the study is redrawn, so that none shows other runs than runs.csv.
        if metric in metrics or (out / f"{metric}.pdf").exists():
            drawn = figures.figure(study, runs, metric)
            for suffix in ("pdf", "png"):
                drawn.savefig(out / f"{metric}.{suffix}", dpi=150)
