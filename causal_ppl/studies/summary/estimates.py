"""Means and paired differences over a study's seeds, with Student's 95% intervals."""

import pandas as pd
from scipy.special import stdtrit


def _intervals(values: pd.DataFrame, metric: str) -> pd.DataFrame:
    found = values.groupby(["dataset", "method"], sort=False)[metric].agg(["mean", "sem", "count"])
    return found.assign(margin=found["sem"] * stdtrit(found["count"] - 1, 0.975)).drop(columns="sem")


def _good(runs: pd.DataFrame, metric: str) -> pd.DataFrame:
    return runs[["dataset", "seed", "method"]].assign(**{metric: runs[metric].where(runs["status"] == "ok")})


def means(runs: pd.DataFrame, metric: str) -> pd.DataFrame:
    """`mean`, `margin` and `count` for each data set and method, over the good runs that have the metric."""
    return _intervals(_good(runs, metric), metric)


def differences(runs: pd.DataFrame, metric: str, reference: str) -> pd.DataFrame:
    """The same for each other method minus `reference`, over the seeds on which both have the metric."""
    good = _good(runs, metric)
    own = good["method"] == reference
    pairs = good[~own].merge(good[own], on=["dataset", "seed"], suffixes=("", "_reference"))
    return _intervals(pairs.assign(difference=pairs[metric] - pairs[f"{metric}_reference"]), "difference")
