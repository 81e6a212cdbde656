"""Reproduce the computational results of Krajewska (2021) as tables and figures."""

from pathlib import Path

import numpy as np
import pandas as pd
from tqdm import tqdm

from causal_ppl.errors import whole
from causal_ppl.results.storage.folder import Folder, Layout, claimed
from causal_ppl.studies.paper import experiment, figures, published
from causal_ppl.studies.paper.experiment import ADDED, FULL, QUICK, SEARCHES, Size
from causal_ppl.studies.summary import tables
from causal_ppl.studies.summary.output import figure_files, save_figure

_TABLES = ("comparison", "probe", "questions", "pairs", "best_scores", "traces", "runtimes")
_FIGURES = ("interaction", "starts", "methods", "questions", "classes", "graphs", "traces", "runtimes")
_FILES = {
    **{f"{name}.csv": "," for name in _TABLES},
    **dict.fromkeys(figure_files(*_FIGURES), "Matplotlib"),
    "summary.md": "## Beside the paper",
}
_NOTE = (
    "The activator experiment of Krajewska (2021), with {size.chains} chains of {size.iterations:,} steps for each"
    " search and start. F1 covers the probe's whole row and column; ± is the standard deviation over chains.\n\n"
    "Expect these differences from the paper. Its figures came from code that moves only the three newest objects,"
    " where q1 and q2 follow the printed algorithms. Before the interaction nothing is known of the probe, so F1 shows"
    " only a search's guess: ours start untried objects among the activators, which is right in even phases. The"
    " paper's text swaps the empty and the full start; they are named here by what they are. The score that it prints"
    " for phase 7 is that of phase 5, and its count of DAGs is not what its own recursion gives."
)


def reproduce(out: str | Path, *, quick: bool = False, seed: int = 0) -> str:
    """Run the experiment and write CSV files, figures and summary.md to `out`. Returns that summary."""
    size = QUICK if quick else FULL
    seed = whole("seed", seed, 0)
    with claimed(out, Layout(_FILES, "summary.md"), _FILES) as folder:
        return write(measure(size, seed), size, folder)


def measure(size: Size, seed: int) -> dict[str, pd.DataFrame]:
    trials = tqdm(experiment.trials(size), desc="reproduce", unit="task", leave=False, disable=None)
    outcomes = [experiment.run_trial(trial, size, seed) for trial in trials]
    runs = pd.concat([outcome.runs for outcome in outcomes], ignore_index=True)
    probe = experiment.probe_table(runs)
    return {
        "comparison": published.comparison(probe),
        "probe": probe,
        "questions": published.questions(probe),
        "pairs": pd.concat([outcome.pairs for outcome in outcomes], ignore_index=True),
        "best_scores": experiment.best_scores(runs, seed),
        "traces": experiment.traces(size, seed),
        "runtimes": experiment.runtimes(size, seed),
    }


def write(found: dict[str, pd.DataFrame], size: Size, folder: Folder) -> str:
    drawn = {
        "interaction": figures.interaction(found["probe"]),
        "starts": figures.starts(found["probe"]),
        "methods": figures.methods(found["probe"]),
        "questions": figures.questions(found["questions"]),
        "classes": figures.classes(found["pairs"]),
        "graphs": figures.graphs(found["pairs"]),
        "traces": figures.traces(found["traces"]),
        "runtimes": figures.runtimes(found["runtimes"], size.runtime_iterations),
    }
    for name, table in found.items():
        with folder.replacing(f"{name}.csv") as path:
            table.to_csv(path, index=False)
    for name, figure in drawn.items():
        save_figure(figure, folder, figure_files(name), dpi=110)
    sections = [_beside_the_paper(found["comparison"]), _by_method(found), _arrivals(found["runtimes"], size)]
    summary = tables.markdown(sections, note=_NOTE.format(size=size))
    with folder.replacing("summary.md") as path:
        path.write_text(summary, encoding="utf-8")
    return summary


def _cell(mean: float, spread: float = np.nan) -> str:
    if pd.isna(mean):
        return "-"
    if mean and not 1e-6 < mean <= 1:
        return f"{mean:.3g}"
    return f"{mean:.2f}" if pd.isna(spread) else f"{mean:.2f} ± {spread:.2f}"


def _beside_the_paper(comparison: pd.DataFrame) -> tables.Section:
    rows = [[row[0], _cell(*row[1:3]), _cell(*row[3:])] for row in comparison.itertuples(index=False)]
    return tables.Section("Beside the paper", [["Quantity", "Paper", "Ours"], *rows])


def _by_method(found: dict[str, pd.DataFrame]) -> tables.Section:
    probe, questions = found["probe"], found["questions"]
    pooled = probe[probe["start"].isin(["all", ""])]
    last = pooled[(pooled["phase"] == 7) & pooled["interaction"]].set_index(["method", "activation"])
    measured = {
        "F1": ("f1", 1),
        "F1 at 0.5": ("f1", 0.5),
        "Probe's class at 0.5": ("probe_placed", 0.5),
        "Older classes at 0.5": ("older_placed", 0.5),
    }
    rows = [["Method", "Ideal answers", *measured, "Not converged"]]
    for method in ("humans", "paper", *SEARCHES, *ADDED):
        answers = questions[method].dropna()
        right = ((answers > 0.5) == questions["ideal"][answers.index].astype(bool)).sum()
        cells = [_cell(last[column].get((method, activation))) for column, activation in measured.values()]
        runs = pooled[pooled["method"] == method]
        doubts = f"{runs['unconverged'].sum()} of {runs['runs'].sum()}" if method in ("numpyro", "mcmc") else "-"
        rows.append([method, f"{right} of {len(answers)}", *cells, doubts])
    return tables.Section("After the interaction: answers in all phases, and phase 7 at activation 1 and 0.5", rows)


def _arrivals(runtimes: pd.DataFrame, size: Size) -> tables.Section:
    def cell(steps: pd.Series) -> str:
        median = steps.astype(float).fillna(np.inf).median()
        reached = f"{median:,.0f}" if median < np.inf else f"over {size.runtime_iterations:,}"
        return f"{reached} ({steps.notna().mean():.0%})"

    cells = runtimes[runtimes["epsilon"] == 1].groupby(["method", "phase"])["steps"].apply(cell).unstack()
    title = "Median steps to come within 1 of the true pair's log10 score, and the share of chains that do"
    return tables.Section(
        title, [["Method", *(f"Phase {phase}" for phase in cells)], *cells.reset_index().to_numpy().tolist()]
    )
