"""`mcmc` on tables with blank cells, against a posterior that shares no code with the library.

The reference sums over every DAG and integrates the blanks out: for BDeu by listing every completion, and for BGe by
importance sampling. Each tolerance is about four times the largest standard error of an edge, measured over seeds
and with the reference's own included.
"""

import functools
import itertools
import math

import numpy as np
import pandas as pd
import pytest
from sampler_cases import block
from scipy import stats
from scipy.special import betaln, gammaln, multigammaln, softmax

import causal_ppl as cp
from causal_ppl.inference.mcmc.run import budget, surrogate

PRIOR = block()
POINTS = 2**14

pytestmark = pytest.mark.filterwarnings("ignore::causal_ppl.errors.ConvergenceWarning")


@pytest.fixture(autouse=True)
def short_warm_up(monkeypatch):
    """Redrawing the blanks takes most of the time, and tables this small forget their start at once."""
    monkeypatch.setattr(budget, "warm_up_length", lambda problem: 50)


@functools.cache
def every_dag(size):
    """[graph, source, target] and their log prior, summed over the ordered partitions that allow each."""
    weights = {}
    for classes in map(np.array, itertools.product(range(size), repeat=size)):
        sizes = np.bincount(classes)
        if not sizes.all():
            continue
        partition = PRIOR.alpha ** len(sizes) * np.exp(gammaln(sizes).sum()) / math.factorial(len(sizes))
        forward, members = classes[:, None] < classes, np.eye(len(sizes))[classes]
        for present in itertools.product((False, True), repeat=forward.sum()):
            graph = forward.copy()
            graph[forward] = present
            p, q = (members.T @ marked @ members for marked in (graph, forward & ~graph))
            blocks = betaln(PRIOR.beta[0] + p, PRIOR.beta[1] + q) - betaln(*PRIOR.beta)
            weights[graph.tobytes()] = weights.get(graph.tobytes(), 0) + partition * np.exp(blocks.sum())
    graphs = np.array([np.frombuffer(key, bool).reshape(size, size) for key in weights])
    return graphs, np.log(list(weights.values()))


def posterior(size, family, log_weights):
    """Edge probabilities and each completion's probability. `family` scores a node in every completion."""
    graphs, log_prior = every_dag(size)
    family = functools.cache(family)
    joint = np.array([sum(family(j, tuple(np.flatnonzero(g[:, j]))) for j in range(size)) for g in graphs])
    joint = softmax(joint + log_prior[:, None] + log_weights)
    return np.tensordot(joint.sum(axis=1), graphs, 1), joint.sum(axis=0)


def completed(values, fills):
    tables = np.repeat(values[None], len(fills), axis=0)
    tables[:, np.isnan(values)] = fills
    return tables


def bdeu_edges(values, was_set, sample_size):
    levels = np.nanmax(values, axis=0).astype(int) + 1
    assert list(levels) == list(pd.DataFrame(values).nunique())
    fills = list(itertools.product(*map(range, levels[np.nonzero(np.isnan(values))[1]])))
    tables = completed(values, fills).astype(int)

    def log_marginal(rows, columns):
        codes = np.zeros(rows.shape[:2], int)
        for column in columns:
            codes = codes * levels[column] + rows[..., column]
        cells = levels[list(columns)].prod()
        counts = (codes[..., None] == np.arange(cells)).sum(axis=1)
        return (gammaln(sample_size / cells + counts) - gammaln(sample_size / cells)).sum(axis=1)

    def family(node, parents):
        rows = tables[:, ~was_set[:, node]]
        return log_marginal(rows, (*parents, node)) - log_marginal(rows, parents)

    return posterior(len(levels), family, 0)[0]


def indicators(codes):
    return (codes[:, None] == np.unique(codes)).astype(float)


def projection(design):
    return design @ np.linalg.pinv(design)


class Gaussian:
    """BGe's view of a table. `types` names the columns that are not continuous, which hold the codes 0, 1, ..."""

    def __init__(self, values, was_set, batches=None, types=()):
        self.was_set, self.batches, rows = was_set, batches, len(values)
        groups = indicators(np.zeros(rows) if batches is None else batches)
        share, parts = (rows - groups.shape[1] + 1) / rows, []
        for node, cells in enumerate(values.T):
            seen, kind = ~np.isnan(cells), dict(types).get(node)
            numbers = indicators(cells[seen]) if kind == "nominal" else cells[seen, None]
            numbers = numbers - numbers.mean(axis=0)
            means = groups @ np.linalg.pinv(groups[seen]) @ numbers
            within = numbers - means[seen]
            variances, axes = np.linalg.eigh(within.T @ within / (seen.sum() * share))
            floor, levels = 0, len(set(cells[seen]))
            if kind:
                rare = min(seen.sum() ** -0.5, 0.5 / levels)
                floor = rare * (1 - rare) * (levels / (levels - 1) if kind == "nominal" else 1)
            for variance, axis in zip(variances[variances > 1e-9], axes.T[variances > 1e-9], strict=True):
                column, raised = np.full(rows, np.nan), max(variance, floor)
                column[seen] = numbers @ axis / np.sqrt(raised)
                parts.append((column, means @ axis / np.sqrt(raised), node, share * (1 - variance / raised)))
        self.values, self.means, self.owner, self.noise = (np.array(part).T for part in zip(*parts, strict=True))
        self.blank = np.isnan(self.values)

    def form(self, kept):
        """The matrix between two columns that gives their scatter in these rows, and the rows that it counts for."""
        count = kept.sum()
        if self.batches is None:
            return np.eye(count) - 1 / (count + 1), count
        batches, sets = self.batches[kept], self.was_set[kept] @ 2 ** np.arange(self.was_set.shape[1])
        by_batch, by_cell = indicators(batches), indicators(batches * (sets.max() + 1) + sets)
        pooled = projection(np.hstack([by_batch, indicators(sets)])) - projection(by_batch)
        form = np.eye(count) - projection(by_cell) + pooled
        return form, round(form.trace()) + 1

    def posterior(self, fills, scales, log_weights):
        tables = completed(self.values, fills)

        @functools.cache
        def scatter(kept):
            kept = np.array(kept)
            (form, count), rows = self.form(kept), tables[:, kept]
            return rows.mT @ (form @ rows) + np.diag(self.noise * (~self.blank[kept]).sum(axis=0)), count

        @functools.cache
        def log_marginal(kept, nodes):
            (whole, count), columns = scatter(kept), np.flatnonzero(np.isin(self.owner, list(nodes)))
            if not (width := len(columns)):
                return 0
            log_det = np.linalg.slogdet(whole[:, columns[:, None], columns] + np.multiply.outer(scales, np.eye(width)))
            before, after = (width + 2) / 2, (width + 2 + count) / 2
            gammas = multigammaln(after, width) - multigammaln(before, width)
            return gammas + before * width * np.log(scales) - after * log_det[1]

        def family(node, parents):
            kept = tuple(~self.was_set[:, node])
            return log_marginal(kept, frozenset([*parents, node])) - log_marginal(kept, frozenset(parents))

        return posterior(self.was_set.shape[1], family, log_weights)

    def edges(self, scale):
        """A t proposal, refitted to the weights of earlier rounds. Its last axis is for a scale that is inferred."""
        rng, centre = np.random.default_rng(0), np.append(self.means[self.blank], 0)
        shape = np.eye(len(centre))
        for count in [POINTS // 4] * 3 + [POINTS]:
            proposal = stats.multivariate_t(centre, shape, df=6)
            drawn = proposal.rvs(count, rng)
            scales = scale or 0.001 * 500 ** stats.logistic.cdf(drawn[:, -1])
            log_weights = stats.logistic.logpdf(drawn[:, -1]) - proposal.logpdf(drawn)
            edges, weights = self.posterior(drawn[:, :-1], scales, log_weights)
            centre, shape = weights @ drawn, np.cov(drawn.T, aweights=weights**0.7)
        assert 1 / (weights**2).sum() > POINTS / 16
        return edges


def chain_of(seed, rows, size, weight, set_rows=0):
    """Each column leans on the one before it, but for column 1 in the first `set_rows` rows."""
    values, was_set = np.random.default_rng(seed).normal(size=(rows, size)), np.zeros((rows, size), bool)
    was_set[:set_rows, 1] = True
    for node in range(1, size):
        values[:, node] += np.where(was_set[:, node], 0, weight * values[:, node - 1])
    return values, was_set


def blank_where_it_matters(values, counts):
    """Blank so many of each column's cells, in the rows where the next column is most extreme."""
    extreme = np.argsort(-np.abs(np.roll(values - values.mean(axis=0), -1, axis=1)), axis=0, kind="stable")
    for node, count in enumerate(counts):
        values[extreme[:count, node], node] = np.nan
    return values


def continuous():
    values, was_set = chain_of(1, 12, 4, 1.2)
    return {"values": blank_where_it_matters(values, (3, 2, 2, 1)), "was_set": was_set}


def mixed():
    """The nominal column has a level of one row, which gets noise on the diagonal."""
    values, was_set = chain_of(0, 16, 3, 1.5)
    values[:, 0] = values[:, 0] > 0
    values[:, 2] = values[:, 2] > 0
    values = blank_where_it_matters(values, (2, 2, 2))
    values[np.flatnonzero(~np.isnan(values[:, 2]))[0], 2] = 2
    return {"values": values, "was_set": was_set, "types": {0: "binary", 2: "nominal"}}


def intervened():
    values, was_set = chain_of(0, 14, 3, 1.2, 5)
    values[[1, 5, 6], 0] = values[[7, 8, 9, 10], 1] = values[[0, 3, 7], 2] = np.nan
    return {"values": values, "was_set": was_set}


def batched():
    values, was_set = chain_of(1, 16, 3, 0.8, 6)
    batches = np.arange(16) % 2
    values += np.outer(batches, [4, -3, 5])
    values[[6, 7, 8], 0] = values[[9, 12, 13], 1] = values[[2, 10], 2] = np.nan
    return {"values": values, "was_set": was_set, "batches": batches}


def categorical(set_rows):
    values, was_set = chain_of(2, 18, 3, 2, set_rows)
    values = np.column_stack([values[:, 0] > 0, np.digitize(values[:, 1], [-0.8, 0.8]), values[:, 2] > 0]).astype(float)
    values[[6, 7, 8, 9], 0] = values[[9, 11, 12, 13], 1] = values[[2, 10], 2] = np.nan
    return {"values": values, "was_set": was_set}


def sampled(values, was_set, batches=None, types=None, **options):
    frame = pd.DataFrame(values) if batches is None else pd.DataFrame(values).assign(plate=batches)
    table = cp.Table(frame, targets=pd.DataFrame(was_set), types=types, batch=None if batches is None else "plate")
    return cp.fit(table, prior=PRIOR, chains=1, **options).edges


@pytest.mark.parametrize(
    "case, scale, iterations, tolerance",
    [
        (continuous, 0.5, 30_000, 0.06),
        (mixed, None, 60_000, 0.06),
        (intervened, None, 60_000, 0.06),
        (batched, 0.5, 30_000, 0.1),
    ],
)
@pytest.mark.slow
def test_bge_integrates_the_blanks_out(case, scale, iterations, tolerance):
    found = sampled(**case(), score=cp.BGe(scale=scale), iterations=iterations)
    np.testing.assert_allclose(found, Gaussian(**case()).edges(scale), atol=tolerance)


@pytest.mark.parametrize("temperatures", [1, 3])
def test_the_moves_of_a_large_table_follow_the_blanks(temperatures, monkeypatch):
    monkeypatch.setattr(surrogate, "MOST_COLUMNS", 0)
    found = sampled(**intervened(), score=cp.BGe(scale=0.1), iterations=40_000, temperatures=temperatures)
    np.testing.assert_allclose(found, Gaussian(**intervened()).edges(0.1), atol=0.06)


@pytest.mark.parametrize("set_rows", [0, 6])
def test_bdeu_sums_over_every_completion(set_rows):
    case, types = categorical(set_rows), dict.fromkeys(range(3), "nominal")
    found = sampled(**case, types=types, score=cp.BDeu(sample_size=2), iterations=30_000)
    np.testing.assert_allclose(found, bdeu_edges(**case, sample_size=2), atol=0.06)


@pytest.mark.parametrize("case", [mixed, intervened, batched])
def test_filling_the_blanks_with_means_would_fail_these_tests(case):
    table = Gaussian(**case())
    filled = table.posterior(table.means[table.blank][None], 0.5, 0)[0]
    assert np.abs(filled - table.edges(0.5)).max() > 0.25
