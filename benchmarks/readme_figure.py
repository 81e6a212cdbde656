"""Draws the README's picture: the effect of quitting smoking on weight, in NHEFS.

python benchmarks/readme_figure.py SHARED
"""

from pathlib import Path

import pandas as pd
from common import run_parts

import causal_ppl as cp

NAMES = {
    "qsmk": "quit smoking",
    "wt82_71": "weight gain",
    "wt71": "weight in 1971",
    "smokeintensity": "cigarettes a day",
    "smokeyrs": "years smoked",
    "sex": "female",
    "race": "not white",
    "exercise": "little exercise",
    "active": "inactivity",
}


def nhefs(args):
    folder = args.shared / "data" / "nhefs"
    data = pd.read_csv(folder / "data.csv").drop(columns="seqn").rename(columns=NAMES)
    tiers = pd.read_csv(folder / "tiers.csv").replace(NAMES).groupby("tier")["node"].agg(list).tolist()
    figure = cp.plot.graph(cp.fit(data, tiers=tiers), effect=("quit smoking", "weight gain")).figure
    figure.savefig(Path(__file__).parent.parent / "docs" / "figures" / "nhefs.png", dpi=110)


if __name__ == "__main__":
    run_parts(__doc__, (nhefs,))
