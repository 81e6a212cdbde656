"""Tables that each break one assumption of the model, with the check that should say so and their true links."""

from typing import NamedTuple

import numpy as np
import pandas as pd


class Broken(NamedTuple):
    frame: pd.DataFrame
    check: str
    columns: str  # one letter for each that the finding has to name
    links: tuple[str, ...] = ()


def noise(rng, rows, columns):
    return pd.DataFrame(rng.normal(size=(rows, columns)), columns=list("abcdefgh"[:columns]))


def chain(rng, rows=300):
    return noise(rng, rows, 3).cumsum(axis=1)


def one_code(rng):
    frame = chain(rng)
    frame.loc[17, "b"] = 999
    return Broken(frame, "missing-value codes", "b", ("ab", "bc"))


def row_of_codes(rng):
    frame = noise(rng, 300, 6)
    frame.loc[40] = -999
    return Broken(frame, "missing-value codes", "abcdef")


def codes_in_ratings(rng):
    frame = (3 + noise(rng, 400, 4)).round().clip(1, 5).astype(int)
    frame.loc[::15, ["a", "b"]] = 99
    return Broken(frame, "missing-value codes", "ab")


def slipped_decimal(rng):
    frame = chain(rng) + 50
    frame.loc[17, "b"] *= 10
    return Broken(frame, "outliers", "b", ("ab", "bc"))


def trend(rng):
    return Broken(noise(rng, 300, 5).add(np.linspace(0, 4, 300), axis=0), "dependent rows", "abcde")


def walks(rng):
    return Broken(noise(rng, 300, 5).cumsum(), "dependent rows", "abcde")


def copies(rng):
    return Broken(pd.concat([noise(rng, 50, 6)] * 10, ignore_index=True), "repeated rows", "abcdef")


def log_normal(rng):
    return Broken(np.exp(chain(rng, 500)), "skew", "abc", ("ab", "bc"))


def detection_limit(rng):
    frame = chain(rng, 600)
    return Broken(frame.assign(b=frame["b"].clip(lower=0)), "piles of ties", "b", ("ab", "bc"))


def filled_in_mean(rng):
    frame = chain(rng, 600)
    kept = frame["b"].mask(rng.random(600) < 0.3)
    return Broken(frame.assign(b=kept.fillna(kept.mean())), "piles of ties", "b", ("ab", "bc"))


def mostly_zeros(rng):
    frame = np.exp(noise(rng, 44, 8)) * (rng.random((44, 8)) < 0.1)
    frame.loc[0, ["a", "b"]] = 9
    return Broken(frame, "rare values", "ab", ("ab",))


def dose_squared(rng):
    frame = noise(rng, 1000, 3)
    frame[["b", "c"]] = frame[["b", "c"]].add(frame["a"] ** 2, axis=0)
    return Broken(frame, "curved dependence", "abc", ("ab", "ac"))


def curve_without_an_edge(rng):
    frame = noise(rng, 400, 3)
    frame["b"] += 2 * np.cos(2 * frame["a"])
    return Broken(frame, "curved dependence", "ab", ("ab",))


def rounded_total(rng):
    frame = noise(rng, 300, 3)
    return Broken(frame.assign(d=(frame["a"] + frame["b"]).round(2)), "near-exact sums", "abd")


def five_rows(rng):
    return Broken(noise(rng, 5, 8), "too few rows", "abcdefgh")


def many_levels(rng):
    frame = noise(rng, 60, 2).assign(c=[f"town {row % 25}" for row in rng.permutation(60)])
    return Broken(frame, "too few rows", "c")


# The default's score takes these in. Under any other, they get a finding.
MENDED = (
    one_code,
    row_of_codes,
    codes_in_ratings,
    slipped_decimal,
    log_normal,
    detection_limit,
    filled_in_mean,
    dose_squared,
    curve_without_an_edge,
)
BROKEN = (*MENDED, trend, walks, copies, mostly_zeros, rounded_total, five_rows, many_levels)
