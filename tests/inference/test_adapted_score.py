"""`Adapted` against a Student t that is written out in full, and `mcmc` under it against a sum over every DAG."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import gammaln
from test_blanks import PRIOR, completed, posterior

import causal_ppl as cp
from causal_ppl.data.table.censoring import ABOVE, BELOW
from causal_ppl.inference.mcmc.run import budget
from causal_ppl.model.scores.adapted.readings import Pile
from causal_ppl.model.scores.adapted.score import Adapted

SCALE = 0.5
PRODUCT = (("c", "a", "b"),)


def log_student(tables, node, parents, terms=PRODUCT):
    """[table] of a column given its parents, where with `terms` column 2 also has the product of the other two."""
    rows = tables.shape[1]
    causes = tables[..., list(parents)]
    shape = np.eye(rows) + 1 + causes @ causes.mT / SCALE
    if terms and node == 2 and len(parents) == 2:
        product = causes.prod(axis=2, keepdims=True)
        shape = shape + 0.5 * product @ product.mT
    own = tables[..., [node]]
    distance = (own.mT @ np.linalg.solve(shape, own))[:, 0, 0]
    freedom = len(parents) + 3
    constant = gammaln((freedom + rows) / 2) - gammaln(freedom / 2) - rows / 2 * np.log(np.pi * SCALE)
    return constant - np.linalg.slogdet(shape)[1] / 2 - (freedom + rows) / 2 * np.log1p(distance / SCALE)


def with_product(rows=16):
    a, b, noise = np.random.default_rng(3).normal(size=(3, rows))
    b += 0.7 * a
    return pd.DataFrame({"a": a, "b": b, "c": 0.5 * b + 0.6 * a * b + 0.8 * noise})


def test_a_family_with_a_product_has_the_marginal_likelihood_of_its_regression():
    score = Adapted(scale=SCALE, terms=PRODUCT).bind(cp.Table(with_product()))
    for node, parents in ((2, [0, 1]), (2, [0]), (0, [1, 2]), (1, [])):
        assert score.family_score(node, parents) == pytest.approx(log_student(score.rows.values[None], node, parents))


def test_a_table_that_counts_as_fewer_rows_has_about_their_evidence():
    few = with_product(500)
    many = cp.Table(pd.concat([few] * 8, ignore_index=True))
    scores = Adapted(scale=SCALE).bind(cp.Table(few)), Adapted(scale=SCALE, rows=500).bind(many)
    gains = [score.family_score(1, [0]) - score.family_score(1, []) for score in scores]
    assert gains[0] > 50 and gains[1] == pytest.approx(gains[0], rel=0.01)


def integrated(rows, sides, terms):
    """Edge probabilities, with the unknown cells integrated out by importance sampling."""
    values = np.where(rows.blank, np.nan, rows.values)
    limits = np.where(sides < 0, np.nanmin(values, axis=0), np.nanmax(values, axis=0))[rows.blank]
    sides = sides[rows.blank]
    rng, centre, shape = np.random.default_rng(0), np.zeros(len(sides)), np.eye(len(sides))
    for count in (3000, 3000, 3000, 12_000):  # The proposal is refitted. A bounded cell is drawn as a log distance.
        proposal = stats.multivariate_t(centre, shape, df=6)
        drawn = proposal.rvs(count, rng)
        tables = completed(values, np.where(sides, limits + sides * np.exp(drawn.clip(max=5)), drawn))
        log_weights = drawn @ np.abs(sides) - proposal.logpdf(drawn)
        edges, weights = posterior(3, partial(log_student, tables, terms=terms), log_weights)
        centre, shape = weights @ drawn, np.cov(drawn.T, aweights=weights**0.7)
    assert 1 / (weights**2).sum() > 1500
    return edges


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::causal_ppl.errors.ConvergenceWarning")
@pytest.mark.parametrize("side, terms", [(BELOW, PRODUCT), (ABOVE, ())])
def test_cells_beyond_a_limit_and_blank_causes_of_a_product_are_integrated_out(side, terms, monkeypatch):
    """The tolerance is four times the largest standard error of an edge, as measured over seeds."""
    monkeypatch.setattr(budget, "warm_up_length", lambda problem: 50)
    frame = with_product()
    sign = 1 if side == ABOVE else -1
    piled = (sign * frame["b"]).rank(ascending=False) <= 3
    frame.loc[piled, "b"] = limit = sign * (sign * frame["b"][piled]).min()
    frame.loc[frame["c"].nlargest(2).index, "a"] = np.nan
    score = Adapted(scale=SCALE, piles=(Pile("b", limit, side),), terms=terms)
    rows = score.bind(cp.Table(frame)).rows
    edges = integrated(rows, np.outer(piled, [0, sign, 0]), terms)
    found = cp.fit(frame, score=score, prior=PRIOR, chains=1, iterations=30_000)
    np.testing.assert_allclose(found.edges, edges, atol=0.08)
