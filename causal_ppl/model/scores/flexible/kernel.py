"""What `Terms.forms` adds to BGe's score, compiled. It does not depend on the scale, so it is remembered."""

import math
from typing import Any, NamedTuple

import numpy as np

from causal_ppl.jit.kernels import compiled, inlined
from causal_ppl.model.scores.bge.kernel import BGeScorer
from causal_ppl.model.scores.flexible import noise
from causal_ppl.model.scores.flexible.levels import Newton, levels_likelihood
from causal_ppl.model.scores.flexible.sweep import sweep
from causal_ppl.model.scores.flexible.terms import CURVE_LOG_ODDS, Terms
from causal_ppl.model.scores.interface import toggles, update_unknowns

_UNIT = 2.0**-24  # of a remembered score


class SharedArrays(NamedTuple):
    """What all chains share: the arrays of `Terms`, and the memos."""

    values: np.ndarray  # [column, row]
    start: np.ndarray
    scatter: np.ndarray
    precision: np.ndarray
    ridge: np.ndarray
    batch: np.ndarray
    sizes: np.ndarray
    free: np.ndarray
    grain: np.ndarray
    levels: np.ndarray  # [node] 0 if it is continuous
    level: np.ndarray  # [node, row]
    points: np.ndarray  # [node, level, its column]
    codes: np.ndarray  # [term + node] random 64-bit codes; a key is the XOR of a child's and its terms'
    # [entry, 2] a score, and its XOR with its key. So an entry that two threads write at once matches neither's key
    # (Hyatt and Mann 2002), and no lock is needed.
    families: np.ndarray
    fits: np.ndarray

    @classmethod
    def of(cls, terms: Terms) -> "SharedArrays":
        points = terms.embedding.points
        levels = np.array([len(own) for own in points])
        entries = 2 ** min(terms.nodes + 6, 22)
        padded = np.zeros((terms.nodes, levels.max(), max(own.shape[1] for own in points)))
        for node, own in enumerate(points):
            padded[node, : len(own), : own.shape[1]] = own
        level = np.where(levels > 0, terms.embedding.table.cells, 0).T.astype(np.int32)
        arrays = terms.values.T, terms.start, terms.scatter, terms.precision, terms.ridge, terms.batch.astype(np.int32)
        further = terms.sizes, terms.free, terms.grain, levels, level, padded
        codes = np.random.default_rng(0).integers(-(2**63), 2**63, 3 * terms.nodes)
        memos = np.zeros((entries, 2), np.int64), np.zeros((entries // 2, 2), np.int64)
        return cls(*map(np.ascontiguousarray, (*arrays, *further, codes, *memos)))


class FlexibleScorer(NamedTuple):
    linear: BGeScorer
    shared: SharedArrays
    # The rest is scratch space.
    parents: np.ndarray  # [node]
    form: np.ndarray  # [term] bool
    place: np.ndarray  # [term] its first column in `matrix`
    members: np.ndarray  # the columns in `matrix`
    matrix: np.ndarray  # `Terms.family`, swept on the form's columns
    block: np.ndarray  # its part over one term and the node
    fitted: np.ndarray  # [the node's column, row]
    means: np.ndarray  # [batch]
    bins: np.ndarray
    newton: Newton

    @classmethod
    def of(cls, linear: BGeScorer, shared: SharedArrays) -> "FlexibleScorer":
        nodes, batches = shared.sizes.shape
        columns, rows = shared.values.shape
        widest = np.diff(shared.start).max()
        return cls(
            linear,
            shared,
            np.zeros(nodes, bool),
            np.zeros(2 * nodes, bool),
            np.zeros(2 * nodes, np.int64),
            np.zeros(columns, np.int64),
            np.zeros((columns, columns)),
            np.zeros((2 * widest, 2 * widest)),
            np.zeros((shared.points.shape[2], rows)),
            np.zeros(batches),
            np.zeros((2, noise.BINS)),
            Newton.room(batches, shared.levels.max()),
        )


@inlined
def _width(scorer: Any, term: int) -> int:
    return scorer.shared.start[term + 1] - scorer.shared.start[term]


@inlined
def _recall(memo: np.ndarray, key: int) -> float:
    """NaN if it is not there."""
    score = memo[key & (len(memo) - 1), 0]
    return score * _UNIT if memo[key & (len(memo) - 1), 1] == score ^ key else math.nan


@inlined
def _remember(memo: np.ndarray, key: int, value: float) -> float:
    """Returns the value as it will be recalled."""
    score = round(value / _UNIT)
    memo[key & (len(memo) - 1), 0] = score
    memo[key & (len(memo) - 1), 1] = score ^ key
    return score * _UNIT


@compiled
def _gather(scorer: FlexibleScorer, node: int) -> int:
    """Fill `matrix` with the terms of `form` and then the node, and return the number of the terms' columns."""
    shared = scorer.shared
    members = scorer.members
    count = 0
    for term, wanted in enumerate(scorer.form):
        scorer.place[term] = count
        for own in range(_width(scorer, term) if wanted else 0):
            members[count] = shared.start[term] + own
            count += 1
    size = count + _width(scorer, node)
    scatter = shared.scatter[scorer.linear.group[node]]
    for i in range(count, size):
        members[i] = shared.start[node] + i - count
    for i in range(size):
        row = scorer.matrix[i]
        source = scatter[members[i]]
        precision = shared.precision[members[i]]
        for j in range(size):
            row[j] = source[members[j]]
        row[i] += precision if precision > 0 else shared.ridge[node]
    return count


@compiled
def _trial(scorer: FlexibleScorer, node: int, count: int, first: int, added: int) -> tuple[float, float]:
    """The log determinants of `added` columns and of the node's residuals, were those columns to be swept."""
    block = scorer.block
    size = added + _width(scorer, node)
    of_term = 0.0
    of_node = 0.0
    for i in range(size):
        row = block[i]
        source = scorer.matrix[first + i if i < added else count + i - added]
        for j in range(i + 1):
            entry = source[first + j if j < added else count + j - added]
            for k in range(j):
                entry -= row[k] * block[k, j]
            row[j] = entry
            if j < i:
                block[j, i] = entry / block[j, j]
        if i < added:
            of_term += math.log(abs(row[i]))
        else:
            of_node += math.log(abs(row[i]))
    return of_term, of_node


@compiled
def _flip(scorer: FlexibleScorer, node: int, count: int, term: int) -> None:
    """Take a gathered term into the form, or out of it."""
    scorer.form[term] = not scorer.form[term]
    for own in range(_width(scorer, term)):
        sweep(scorer.matrix, count + _width(scorer, node), scorer.place[term] + own)


@compiled
def _choose_form(scorer: FlexibleScorer, node: int, may_bend: bool) -> float:
    """Set `form` as `Terms.bent` and `Terms.pruned` do, and return what its curves add to the evidence."""
    shared, parents, form = scorer.shared, scorer.parents, scorer.form
    nodes = len(parents)
    rows = scorer.linear.rows[node]
    width = _width(scorer, node)
    total = 0.0
    for other in range(nodes):
        form[other], form[nodes + other] = parents[other], parents[other] and may_bend
    count = _gather(scorer, node)
    for other in range(nodes):
        form[other] = form[nodes + other] = False
        if parents[other]:
            _flip(scorer, node, count, other)

    for adding in (True, False):
        while may_bend or not adding:
            now = _trial(scorer, node, count, 0, 0)[1]
            best = -1
            most = 0.0
            for other in range(nodes):
                term = nodes + other if adding else other
                if not form[other] or form[nodes + other] or not _width(scorer, term):
                    continue
                cost, after = _trial(scorer, node, count, scorer.place[term], _width(scorer, term))
                gain = rows * (now - after) / 2
                if adding:
                    for column in range(shared.start[term], shared.start[term + 1]):
                        cost -= math.log(shared.precision[column])
                    gain += CURVE_LOG_ODDS - width * cost / 2
                else:
                    gain += width * _width(scorer, term) * math.log(rows) / 2
                if gain > most:
                    best, most = term, gain
            if best < 0:
                break
            _flip(scorer, node, count, best)
            total += most if adding else 0
    return total


@compiled
def _combine(scorer: FlexibleScorer, node: int, count: int, output: int, scale: float, out: np.ndarray) -> None:
    """The first `count` members, weighted by a row of `matrix` times `scale`, and centred within batches."""
    batch = scorer.shared.batch[node]
    means = scorer.means
    for row in range(len(out)):
        out[row] = 0
    for i in range(count):
        weight = scale * scorer.matrix[output, i]
        values = scorer.shared.values[scorer.members[i]]
        for row in range(len(out)):
            out[row] += weight * values[row]
    for own in range(len(means)):
        means[own] = 0
    for row, own in enumerate(batch):
        if own >= 0:
            means[own] += out[row]
    for own in range(len(means)):
        means[own] /= scorer.shared.sizes[node, own]
    for row, own in enumerate(batch):
        if own >= 0:
            out[row] -= means[own]


@compiled
def _fit(scorer: FlexibleScorer, node: int) -> float:
    """`Terms.fit_gain` of `form`. It starts afresh, so that not even its rounding depends on the way to that form."""
    shared = scorer.shared
    count = _gather(scorer, node)
    width = _width(scorer, node)
    rows = scorer.linear.rows[node]
    batch = shared.batch[node]
    fitted = scorer.fitted[:width]
    of_node = 0.0
    for column in range(count + width):
        of_node += sweep(scorer.matrix, count + width, column) * (column >= count)
    if shared.levels[node] == 0:
        _combine(scorer, node, count + 1, count, 1 / scorer.matrix[count, count], fitted[0])
        for own, size in enumerate(shared.sizes[node]):
            scorer.means[own] = math.sqrt(size / max(size - 1, 1))
        for row, own in enumerate(batch):
            fitted[0, row] *= scorer.means[max(own, 0)]
        return noise.noise_gain(fitted[0], batch, shared.grain[node], shared.free[node], scorer.bins)
    for own in range(width):
        _combine(scorer, node, count, count + own, rows, fitted[own])
    points = shared.points[node, : shared.levels[node]]
    as_levels = levels_likelihood(fitted, points, shared.level[node], batch, len(scorer.means), scorer.newton)
    return as_levels + rows / 2 * (of_node + width * math.log(2 * math.pi * math.e / rows))


@compiled
def _beyond_linear(scorer: FlexibleScorer, node: int) -> float:
    """For `scorer.parents`: the log of the sum over the curved form and the straight one."""
    shared, total = scorer.shared, -math.inf
    for may_bend in (True, False):
        of_curves = _choose_form(scorer, node, may_bend)
        key = shared.codes[len(scorer.form) + node]
        for term, taken in enumerate(scorer.form):
            key ^= shared.codes[term] * taken
        of_fit = _recall(shared.fits, key)
        if math.isnan(of_fit):
            of_fit = _remember(shared.fits, key, _fit(scorer, node))
        total = np.logaddexp(total, of_curves + of_fit)
        if of_curves == 0:
            break
    return total


@toggles.register
def _toggles(scorer: FlexibleScorer, unknowns: np.ndarray, node: int, parents: np.ndarray, gains: np.ndarray) -> float:
    score = toggles(scorer.linear, unknowns, node, parents, gains)
    nodes = len(parents)
    if scorer.linear.rows[node] == 0:
        return score
    codes, memo = scorer.shared.codes, scorer.shared.families
    family = codes[2 * nodes + node]
    own = 0.0
    for other in range(nodes):
        scorer.parents[other] = parents[other]
        family ^= codes[other] * parents[other]
    for turn in range(nodes):  # The node's own turn comes first, and scores the family as it is.
        other = node + turn if node + turn < nodes else node + turn - nodes
        key = family ^ codes[other] if turn else family
        found = _recall(memo, key)
        if math.isnan(found):
            scorer.parents[other] = turn > 0 and not parents[other]
            found = _remember(memo, key, _beyond_linear(scorer, node))
            scorer.parents[other] = parents[other]
        own = own if turn else found
        gains[other] += own - found if parents[other] else found - own
    return score + own


@update_unknowns.register
def _update_scale(
    scorer: FlexibleScorer,
    rng: np.random.Generator,
    unknowns: np.ndarray,
    parents: np.ndarray,
    inverse_temperature: float,
) -> tuple[int, int]:
    return update_unknowns(scorer.linear, rng, unknowns, parents, inverse_temperature)
