"""The figures of the reproduction, each drawn from one of its tables."""

from itertools import product

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from causal_ppl.inference.paper.search import STARTS
from causal_ppl.report.plots.canvas import COLOURS, PaperFigure
from causal_ppl.studies.paper.experiment import ACCURACIES, ADDED, PHASES, SEARCHES
from causal_ppl.studies.paper.published import F1

_MARKERS = "os^DvPX"
_MEASURES = {"f1": "F1", "precision": "Precision", "recall": "Recall"}


def _grid(rows: int, columns: int, title: str, height: float = 2.1, share: bool = True) -> tuple[Figure, np.ndarray]:
    figure = PaperFigure(figsize=(max(2.9 * columns, 7.5), height * rows + 1), layout="constrained")
    figure.suptitle(title, fontsize=11)
    return figure, figure.subplots(rows, columns, sharex=share, sharey=share, squeeze=False)


def _legend(figure: Figure, axes: Axes) -> Figure:
    handles, labels = axes.get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=len(labels), frameon=False, fontsize=9)
    return figure


def _by_phase(axes: Axes, rows: pd.DataFrame, measure: str, style: int, label: str, spread: bool = True) -> None:
    # The small shift keeps equal values from hiding one another.
    phases = rows["phase"] + 0.04 * (style - 1)
    means = rows[measure]
    colour = COLOURS[style]
    axes.plot(phases, means, color=colour, marker=_MARKERS[style], markersize=4, linewidth=1.2, label=label)
    if spread:
        band = (np.clip(means + sign * rows[f"{measure}_sd"], 0, 1) for sign in (-1, 1))
        axes.fill_between(phases, *band, color=colour, alpha=0.12, linewidth=0)
    axes.set(ylim=(-0.04, 1.04), xticks=PHASES, xlabel="Phase")


def _probe_grid(title: str, probe: pd.DataFrame, split: str, lines: dict[object, str]) -> Figure:
    figure, grid = _grid(len(_MEASURES), len(SEARCHES), title)
    for (row, measure), (column, method) in product(enumerate(_MEASURES), enumerate(SEARCHES)):
        axes = grid[row, column]
        rows = probe[(probe["activation"] == 1) & (probe["method"] == method)]
        for style, (value, label) in enumerate(lines.items()):
            line = rows[rows[split] == value]
            _by_phase(axes, line, measure, style, label)
            for phase, interaction, start in line[["phase", "interaction", "start"]].itertuples(index=False):
                if measure == "f1" and (printed := F1.get((method, phase, interaction, start))):
                    axes.plot(phase + 0.25, printed[0], "*", color=COLOURS[style], markersize=9)
        axes.set(ylabel=_MEASURES[measure], title=method if row == 0 else "")
        axes.label_outer()
    grid[0, 0].plot([], [], "*", color="grey", markersize=9, label="printed in the paper")
    return _legend(figure, grid[0, 0])


def interaction(probe: pd.DataFrame) -> Figure:
    title = "Predictions for the probe, all starts together (mean ± standard deviation over chains)"
    lines: dict[object, str] = {False: "before the interaction", True: "after it"}
    return _probe_grid(title, probe[probe["start"] == "all"], "interaction", lines)


def starts(probe: pd.DataFrame) -> Figure:
    title = "Predictions for the probe after the interaction, by start (mean ± standard deviation over chains)"
    return _probe_grid(title, probe[probe["interaction"]], "start", {start: start for start in STARTS})


def methods(probe: pd.DataFrame) -> Figure:
    figure, grid = _grid(2, 2, "All methods after the interaction", height=2.4)
    after = probe[probe["interaction"] & probe["start"].isin(["all", ""])]
    measures = {"f1": "F1 for the probe", "probe_placed": "Probe in the right class"}
    for (row, measure), (column, activation) in product(enumerate(measures), enumerate((1, 0.5))):
        for style, method in enumerate((*SEARCHES, *ADDED)):
            rows = after[(after["activation"] == activation) & (after["method"] == method)]
            _by_phase(grid[row, column], rows, measure, style, method, spread=False)
        grid[row, column].set(ylabel=measures[measure], title="" if row else f"Activation probability {activation}")
        grid[row, column].label_outer()
    return _legend(figure, grid[0, 0])


def questions(table: pd.DataFrame) -> Figure:
    answers = table.drop(columns=["phase", "question"]).astype(float).T
    figure = PaperFigure(figsize=(10, 4.4), layout="constrained")
    axes = figure.subplots()
    image = axes.imshow(answers, cmap=colormaps["Blues"].with_extremes(bad="0.8"), vmin=0, vmax=1, aspect="auto")
    rows, columns = np.nonzero(((answers > 0.5) != table["ideal"].astype(bool)).to_numpy() & answers.notna().to_numpy())
    axes.plot(columns, rows, "x", color=COLOURS[1], markeredgewidth=2)
    axes.vlines(np.arange(3.5, len(table) - 1, 4), -0.5, len(answers) - 0.5, color="black", linewidth=0.8)
    axes.set_xticks(range(len(table)), table["question"].str.replace(" activates ", "→"), rotation=90)
    axes.set_yticks(range(len(answers)), answers.index)
    top = axes.secondary_xaxis("top")
    top.set_xticks(np.arange(1.5, len(table), 4), [f"Phase {phase}" for phase in PHASES])
    figure.colorbar(image, label="No (0) to yes (1)")
    figure.suptitle("Answers about the probe x, an activator a and a reactor r (× wrong, grey not run)", fontsize=11)
    return figure


def _class_colours(figure: Figure, classes: pd.Series) -> ListedColormap:
    count = int(classes.max()) + 1
    colours = [*COLOURS[:count], *colormaps["Greys"](np.linspace(0.2, 0.8, max(0, count - len(COLOURS))))]
    patches = [Patch(color=colour, label=f"class {number}") for number, colour in enumerate(colours)]
    figure.legend(handles=patches, loc="outside lower center", ncols=min(count, 8), frameon=False, fontsize=9)
    return ListedColormap(colours)


def _panels(pairs: pd.DataFrame, grid: np.ndarray) -> list[tuple[Axes, pd.DataFrame]]:
    panels = []
    for (row, method), (column, start) in product(enumerate(("q1", "q2")), enumerate(STARTS)):
        grid[row, column].set_title(f"{method}, {start} start", fontsize=10)
        panels.append((grid[row, column], pairs[(pairs["method"] == method) & (pairs["start"] == start)]))
    return panels


def classes(pairs: pd.DataFrame) -> Figure:
    figure, grid = _grid(2, 3, "Classes in the first chain's best pair (A activator, R reactor)", height=3.4)
    pairs = pairs[(pairs["activation"] == 1) & pairs["method"].isin(["q1", "q2"])]
    colours = _class_colours(figure, pairs["class"])
    nodes = pairs["node"].unique()
    for axes, rows in _panels(pairs, grid):
        table = rows.pivot(index="node", columns=["phase", "interaction"], values="class").loc[nodes]
        axes.imshow(table, cmap=colours, vmin=-0.5, vmax=colours.N - 0.5, aspect="auto")
        axes.set_xticks(np.arange(0.5, table.shape[1], 2), map(str, PHASES))
        axes.set_yticks(range(len(nodes)), nodes, fontsize=7)
        axes.set_xlabel("Phase, before and after")
        axes.label_outer()
    return figure


def graphs(pairs: pd.DataFrame) -> Figure:
    title = "The first chain's best graph in phase 3 after the interaction (R5 is the probe; R6 and A6 are untried)"
    figure, grid = _grid(2, 3, title, height=2.6, share=False)
    pairs = pairs[(pairs["activation"] == 1) & (pairs["phase"] == 3) & pairs["interaction"]]
    colours = _class_colours(figure, pairs.loc[pairs["method"].isin(["q1", "q2"]), "class"])
    for axes, rows in _panels(pairs, grid):
        layers = rows.groupby("class")["node"]
        across = (layers.cumcount() + 0.5) / layers.transform("size")
        spots = dict(zip(rows["node"], zip(across, -rows["class"], strict=True), strict=True))
        arrow = {"arrowstyle": "->", "color": "0.45", "linewidth": 0.5, "shrinkA": 10, "shrinkB": 10}
        for node, children in zip(rows["node"], rows["activates"], strict=True):
            axes.annotate(node, spots[node], color="white", fontsize=7, ha="center", va="center", zorder=5)
            for child in children.split():
                axes.annotate("", spots[child], spots[node], arrowprops=arrow)
        axes.scatter(across, -rows["class"], s=300, color=colours(rows["class"].to_numpy()), zorder=4)
        axes.set(xlim=(0, 1), ylim=(-1.15 * rows["class"].max(), 0.15 * rows["class"].max()), xticks=[], yticks=[])
    return figure


def traces(table: pd.DataFrame) -> Figure:
    figure, grid = _grid(1, 2, "Scores in phase 7 after the interaction, from the random start", height=2.8)
    for axes, (method, rows) in zip(grid[0], table.groupby("method"), strict=True):
        for low, high, label, alpha in (("lowest", "highest", "all chains", 0.15), ("q10", "q90", "middle 80%", 0.4)):
            axes.fill_between(rows["step"], rows[low], rows[high], color=COLOURS[0], alpha=alpha, lw=0, label=label)
        axes.plot(rows["step"], rows["median"], color=COLOURS[0], label="median")
        axes.plot(rows["step"], rows["first_chain"], color=COLOURS[1], linewidth=0.7, label="one chain")
        axes.plot(rows["step"], rows["true_pair"], "k--", linewidth=1, label="true pair")
        axes.set(title=method, xlabel="Step", ylabel="log10 score")
        axes.label_outer()
    return _legend(figure, grid[0, 0])


def runtimes(table: pd.DataFrame, budget: int) -> Figure:
    phases = table["phase"].unique()
    figure, grid = _grid(2, len(phases), "Chains that have come within ε of the true pair's log10 score")
    colours = colormaps["viridis"](np.linspace(0, 0.9, len(ACCURACIES)))
    steps = np.arange(1, budget + 1)
    for (row, method), (column, phase) in product(enumerate(("q1", "q2")), enumerate(phases)):
        axes = grid[row, column]
        rows = table[(table["method"] == method) & (table["phase"] == phase)]
        for colour, (epsilon, chains) in zip(colours, rows.groupby("epsilon")["steps"], strict=True):
            arrived = np.sort(chains.dropna().to_numpy(int)).searchsorted(steps, side="right")
            axes.step(steps, arrived / len(chains), where="post", color=colour, label=f"ε = {epsilon}")
        axes.set(title=f"{method}, phase {phase}", xscale="log", xlabel="Step", ylabel="Share of chains")
        axes.label_outer()
    return _legend(figure, grid[0, 0])
