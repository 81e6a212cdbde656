"""Means and paired differences over a study's seeds, with Student's 95% intervals, and ranks over its data sets."""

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


def ranks(runs: pd.DataFrame, metric: str, higher_is_better: bool) -> pd.DataFrame:
    """Each method's `mean` rank, in which all data sets weigh alike, and the numbers of seeds `lacked` and `ranked`.

    Methods are ranked within a seed, so one that fails on the hard seeds is last on those, and gains nothing by it.
    One that never has the metric is left out.
    """
    found = _good(runs, metric).pivot(index=["dataset", "seed"], columns="method", values=metric)
    found = found.dropna(how="all").dropna(how="all", axis=1)
    places = found.round(12).rank(axis=1, ascending=not higher_is_better, na_option="bottom")
    mean = places.groupby("dataset").mean().mean()
    return pd.DataFrame({"mean": mean, "lacked": found.isna().sum(), "ranked": len(found)})
