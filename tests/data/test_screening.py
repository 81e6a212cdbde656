"""Columns and tables that are not measurements of cases are named, and true measurements are left alone."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import causal_ppl as cp
from causal_ppl.data.screening import collinearity

FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 4)).cumsum(axis=1), columns=list("abcd"))
PATTERNS = pd.DataFrame(itertools.product(["no", "yes"], repeat=3), columns=list("xyz"))


def said(frame, **options):
    """The refusal, or the notices."""
    try:
        return " ".join(cp.Table(frame, **options).notices)
    except cp.InputError as error:
        return str(error)


@pytest.mark.parametrize(
    "square",
    [
        FRAME.corr(),
        FRAME.cov(),
        FRAME.corr().round(2).reset_index(),
        FRAME.corr().where(np.tri(4, dtype=bool)),
        FRAME.cov().reset_index(drop=True),
        FRAME[["a", "b"]].corr(),
        FRAME.corr().where(np.tri(4, dtype=bool), 0),
        pd.concat([FRAME.corr(), FRAME.agg(["mean", "std"])]),
        pd.concat([FRAME.agg(["mean"]), FRAME.corr()]),
    ],
)
def test_correlations_are_not_cases(square):
    for take in (cp.Table, cp.fit):
        with pytest.raises(cp.InputError, match="correlation or covariance matrix. Give the rows"):
            take(square)


def test_a_square_table_is_one_whatever_the_order_of_its_rows():
    square = pd.DataFrame(FRAME.to_numpy()[:4])
    assert cp.fit(square.iloc[[2, 0, 3, 1]], "empty").names == cp.fit(square, "empty").names == (0, 1, 2, 3)


@pytest.mark.parametrize("name", ["Freq", "people"])
@pytest.mark.parametrize("rows", [8, 7])
def test_a_column_that_may_count_rows_is_named(name, rows):
    frame = PATTERNS.assign(**{name: [40, 3, 12, 7, 3, 25, 9, 61]})[:rows]
    assert f"{name!r} may count rows" in said(frame)


def test_counts_are_named_in_a_refusal_too_and_not_among_measurements():
    crossed = pd.DataFrame(itertools.product("ab", "cd", "efgh"), columns=list("xyz")).assign(n=np.arange(16) ** 2 % 37)
    assert "'n' may count rows" in said(crossed)
    assert "cannot be binary" in (refusal := said(crossed, types={"z": "binary"})) and "'n' may count rows" in refusal
    assert "count rows" not in said(FRAME.assign(count=np.arange(300) % 7)) + said(PATTERNS)


def test_serial_numbers_with_gaps_are_named_and_sorted_measurements_are_kept():
    rng = np.random.default_rng(1)
    serial = rng.geometric(0.3, 300).cumsum()
    for name, column in (("seqn", serial * 9), ("person", serial), ("person", rng.permutation(serial))):
        with pytest.raises(cp.InputError, match=rf"ID.*exclude=\['{name}'\]"):
            cp.Table(FRAME.assign(**{name: column}))
    income = np.sort(rng.choice(10**6, 300, replace=False))
    assert "'income' rise with every row" in cp.Table(FRAME.assign(income=income)).notices[0]
    assert "serial" not in said(FRAME.assign(income=rng.permutation(income)))


def test_measurements_taken_as_categories_are_named():
    notices = said(FRAME.assign(b=FRAME["b"] > 0)[["a", "b"]], kind="categorical")
    assert "300 rows in 'a' (300)." in notices and "'b'" not in notices


def test_durations_are_seconds():
    table = cp.Table(FRAME.assign(wait=pd.to_timedelta(np.arange(300) % 40, "min")))
    assert table.values[1, -1] == 60 and "durations in the column 'wait'" in table.notices[0]


@pytest.mark.parametrize("kind", [None, "continuous", "categorical"])
@pytest.mark.parametrize("column", [FRAME["a"] * 1j, [[1, 2]] * 300, [{"k": 1}, "x"] * 150, [np.zeros(2), 1] * 150])
def test_a_cell_that_is_no_single_real_value_is_refused(column, kind):
    with pytest.raises(cp.InputError, match="The column 'odd' holds"):
        cp.Table(FRAME.assign(odd=column), kind=kind)


def test_targets_may_be_lists():
    table = cp.Table(FRAME[:3].assign(done=[["a", "c"], [], None]), targets="done")
    assert table.intervened.astype(int).tolist() == [[1, 0, 1, 0], [0] * 4, [0] * 4]


@pytest.mark.parametrize("index", [np.arange(300)[::-1], np.arange(300) // 2, np.arange(300) * 3])
def test_a_refusal_does_not_depend_on_the_index(index):
    messy = FRAME.assign(a=FRAME["a"].mask(FRAME["b"] > 2), site=["n", "s"] * 150, done=["b", None] * 150)
    refusals = [said(frame, missing="refuse") for frame in (messy, messy.set_axis(index))]
    assert "add: --missing drop --targets done" in refusals[0] == refusals[1]


def test_a_table_that_is_too_wide_is_refused_before_its_columns_are_compared(monkeypatch):
    monkeypatch.setattr(collinearity, "dependent_groups", lambda *args: pytest.fail("They were compared."))
    with pytest.raises(cp.InputError, match="at most"):
        cp.fit(
            FRAME.join((FRAME**2).add_suffix("2")), "exact", prior=cp.SparsePrior(beta=(1, 1)), score=cp.BGe(scale=1)
        )


@settings(max_examples=40)
@given(st.lists(st.lists(st.integers(0, 3), min_size=1, max_size=3, unique=True), max_size=3), st.integers(0, 99))
def test_planted_dependences_are_found_and_no_others(sums, seed):
    rng = np.random.default_rng(seed)
    free = rng.normal(size=(20, 5))
    planted = [free[:, parts] @ rng.uniform(1, 2, len(parts)) + 3 for parts in sums]
    table = cp.Table(np.column_stack([free[:, :4], *planted, free[:, 4]]))
    assert table.dependent == [[*sorted(parts), 4 + at] for at, parts in enumerate(sums)]


def test_with_few_rows_only_copies_are_dependent():
    values = np.random.default_rng(0).normal(size=(6, 40))
    values[:, 17], values[:, 30] = 5 - 3 * values[:, 2], values[:, 2] / 7
    assert cp.Table(values).dependent == [[2, 17], [2, 30]]
