"""BGe, compiled: all of a node's gains from one Cholesky factor, and the steps of the scale."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from causal_ppl.jit.kernels import compiled, inlined
from causal_ppl.model.hidden_causes import NO_HIDDEN_CAUSES, HiddenPrior
from causal_ppl.model.scores.bge.moments import Moments
from causal_ppl.model.scores.interface import toggles, update_unknowns

# With alpha_mu = 1 and alpha_w = d + 2, the prior expects a column's variance to be twice the scale, and it is 1.
USUAL_SCALE = 0.5
# An inferred scale is log-uniform between these. A duplicated column would drive it to zero. A larger one narrows the
# weights' prior until weak edges cost nothing, and with few rows the graph then fills up with them.
SCALE_BOUNDS = (1e-3, USUAL_SCALE)
_SCALE_STEPS = (1.0, 1.0, 1.0, 0.03)  # reaches; the last is for a scale that copied columns press against its bound


def constant(rows: np.ndarray, count: np.ndarray) -> np.ndarray:
    """The terms of one column's score that depend only on the numbers of rows and of the columns that it is given."""
    return gammaln((rows + count + 3) / 2) - gammaln((count + 3) / 2) - (rows * np.log(np.pi) + np.log(rows + 1)) / 2


class BGeScorer(NamedTuple):
    """A node with terms has a group and a design of its own, over just its columns. All other nodes share design 0.

    The last columns of every group are for hidden causes, and `hidden.py` fills them in.
    """

    scatter: np.ndarray  # this and the next three as in Moments
    group: np.ndarray
    rows: np.ndarray
    start: np.ndarray
    design: np.ndarray  # [node]
    sizes: np.ndarray  # [design] its number of columns
    columns: np.ndarray  # [design, column] where that is in Moments, which the hidden causes follow
    needs: np.ndarray  # [design, column, 2] as in Layout
    further: np.ndarray  # [design, column] bool: whether it is not a node's own
    plain: np.ndarray  # [design, node] bool: whether the node as a parent brings its one own column and no other
    constants: np.ndarray  # [node, hidden causes, parents' own columns] the terms that depend only on those numbers
    infers_scale: bool
    hidden: np.ndarray  # [node, hidden cause] bool: whether it is a parent too
    hidden_ridge: np.ndarray  # [node] as in HiddenPrior
    members: np.ndarray  # scratch: the parents' columns, then the node's
    toggled: np.ndarray  # scratch: the columns that come and go with one parent
    factor: np.ndarray  # scratch: L, the Cholesky factor of R over the members
    solved: np.ndarray  # scratch: [member, column] L^-1 R, but L^-1 itself in the parents' columns
    squares: np.ndarray  # scratch: [2, column] sums of its squares over the parents' rows, and over the node's
    block: np.ndarray  # scratch: a matrix over the toggled columns

    @classmethod
    def of(cls, moments: Moments, *, infers_scale: bool, hidden: HiddenPrior = NO_HIDDEN_CAUSES) -> "BGeScorer":
        most = hidden.most
        rows = moments.rows.astype(float)
        widths = np.diff(moments.start)
        own = moments.start[-1]
        owner = np.repeat(np.arange(len(rows)), widths)
        all_needs, with_terms = moments.layout or (np.column_stack([owner, owner]), {})
        designs = [np.arange(own), *with_terms.values()]
        size = max(map(len, designs)) + most
        design = np.zeros(len(rows), np.int64)
        design[list(with_terms)] = np.arange(1, len(designs))
        needs = np.zeros((len(designs), size, 2), np.int64)
        further = np.tile(np.arange(size) >= size - most, (len(designs), 1))
        in_moments = np.tile(moments.scatter.shape[1] + np.arange(most - size, most), (len(designs), 1))
        plain = np.tile(widths == 1, (len(designs), 1))
        for number, columns in enumerate(designs):
            in_moments[number, : len(columns)] = columns
            needs[number, : len(columns)] = all_needs[columns]
            further[number, : len(columns)] = columns >= own
            plain[number, all_needs[columns[columns >= own]]] = False
        constants = np.zeros((len(rows), own + widths.max() + 1))
        for column in range(widths.max()):
            constants[widths > column] += constant(rows[widths > column, None], np.arange(constants.shape[1]) + column)
        widest = min(widths.max() + size - own, size)
        return cls(
            *_by_group(moments, with_terms, size, most),
            rows,
            moments.start.astype(np.int64),
            design,
            np.array(list(map(len, designs)), np.int64),
            in_moments,
            needs,
            further,
            plain,
            np.ascontiguousarray(constants[:, None] + widths[:, None, None] * _of_children(hidden, constants.shape[1])),
            infers_scale,
            np.zeros((len(rows), most), bool),
            hidden.ridge,
            np.zeros(size + 1, np.int64),
            np.zeros(size + 1, np.int64),
            np.zeros((size, size)),
            np.zeros((size, size)),
            np.zeros((2, size)),
            np.zeros((widest, widest)),
        )


def _of_children(hidden: HiddenPrior, count: int) -> np.ndarray:
    """[node, hidden causes, parents' columns] what those causes add to the constant of each of a node's columns."""
    log_child = hidden.log_child[..., np.minimum(np.arange(count), hidden.log_child.shape[2] - 1)]
    return log_child + np.outer(np.log(hidden.ridge) / 2, np.arange(hidden.most + 1))[..., None]


def _by_group(
    moments: Moments, with_terms: dict[int, np.ndarray], size: int, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """The scorer's `scatter` and `group`. Adjacent columns let the kernel's loops run on whole vectors."""
    group = moments.group.astype(np.int64)
    shared = moments.scatter[:, : size - most, : size - most]
    if most:
        shared = np.pad(shared, [(0, 0), (0, most), (0, most)])
    if not with_terms:
        return np.ascontiguousarray(shared), group
    gathered = np.zeros((len(with_terms), size, size))
    for at, (node, columns) in enumerate(with_terms.items()):
        gathered[at, : len(columns), : len(columns)] = moments.scatter[group[node]][np.ix_(columns, columns)]
        group[node] = len(shared) + at
    return np.concatenate([shared, gathered]), group


@inlined
def _ridge(scorer: BGeScorer, scale: float, node: int, column: int) -> float:
    if column >= scorer.further.shape[1] - scorer.hidden.shape[1]:
        return scorer.hidden_ridge[node]
    return 1.0 if scorer.further[scorer.design[node], column] else scale


@inlined
def count_causes(scorer: BGeScorer, node: int) -> int:
    """Of the hidden ones."""
    count = 0
    for is_parent in scorer.hidden[node]:
        count += is_parent
    return count


@compiled
def factorise(scorer: BGeScorer, scale: float, node: int, parents: np.ndarray) -> tuple[int, int, float, float]:
    """Fill in `members` and `factor`.

    Returns the number of the parents' columns, how many of them are their own, the log determinant of the node's
    residuals, and the family's score.
    """
    scatter = scorer.scatter[scorer.group[node]]
    design = scorer.design[node]
    needs = scorer.needs[design]
    members = scorer.members
    factor = scorer.factor
    count = 0
    width = scorer.start[node + 1] - scorer.start[node]
    for column in range(scorer.sizes[design]):
        members[count] = column
        count += parents[needs[column, 0]] and parents[needs[column, 1]]
    for cause, is_parent in enumerate(scorer.hidden[node]):
        members[count] = len(scatter) - scorer.hidden.shape[1] + cause
        count += is_parent
    for column in range(width):
        members[count + column] = scorer.start[node] + column
    own = count
    of_parents, of_node = 0.0, 0.0
    for i in range(count + width):
        own -= scorer.further[design, members[i]]
        ridge = _ridge(scorer, scale, node, members[i])
        pivot = scatter[members[i], members[i]] + ridge
        for j in range(i):
            entry = scatter[members[i], members[j]]
            for k in range(j):
                entry -= factor[i, k] * factor[j, k]
            factor[i, j] = entry / factor[j, j]
            pivot -= factor[i, j] ** 2
        pivot = max(pivot, ridge)  # Rounding aside, no residual falls below it.
        factor[i, i] = math.sqrt(pivot)
        if i < count:
            of_parents += math.log(pivot)
        else:
            of_node += math.log(pivot)
    score = scorer.constants[node, count_causes(scorer, node), own] + width * (own + width / 2 + 1) * math.log(scale)
    return count, own, of_node, score - ((scorer.rows[node] + own + width + 2) * of_node + width * of_parents) / 2


@compiled
def _solve(scorer: BGeScorer, node: int, count: int, width: int) -> None:
    """Fill in `solved` and `squares`, by forward substitution in all the columns at once."""
    scatter = scorer.scatter[scorer.group[node]]
    members = scorer.members
    factor = scorer.factor
    solved = scorer.solved
    size = scorer.sizes[scorer.design[node]]
    of_parents = scorer.squares[0]
    of_node = scorer.squares[1]
    for column in range(size):
        of_parents[column] = of_node[column] = 0
    for i in range(count + width):
        row = solved[i]
        source = scatter[members[i]]
        squares = of_parents if i < count else of_node
        for column in range(size):
            row[column] = source[column]
        for j in range(count):
            row[members[j]] = i == j
        for j in range(i):
            weight = factor[i, j]
            earlier = solved[j]
            for column in range(size):
                row[column] -= weight * earlier[column]
        inverse = 1 / factor[i, i]
        for column in range(size):
            row[column] *= inverse
            squares[column] += row[column] ** 2


@compiled
def _list_toggled(scorer: BGeScorer, node: int, parents: np.ndarray, other: int) -> tuple[int, int]:
    """Fill in `toggled` for a parent. Returns the number of its columns, and how many of them are its own."""
    design = scorer.design[node]
    needs = scorer.needs[design]
    count, own = 0, 0
    for column in range(scorer.start[other], scorer.start[other + 1]):
        scorer.toggled[count] = column
        count += 1
        own += not scorer.further[design, column]
    for column in range(scorer.start[-1], scorer.sizes[design]):
        first, second = needs[column, 0], needs[column, 1]
        scorer.toggled[count] = column
        count += (first == other and (second == other or parents[second])) or (second == other and parents[first])
    return count, own


@compiled
def _log_residual(scorer: BGeScorer, scale: float, node: int, count: int, given: int, is_parent: bool) -> float:
    """The log determinant of what is left of the `count` toggled columns, given the first members but for themselves.

    For members, that matrix is the inverse of their block of R^-1.
    """
    scatter = scorer.scatter[scorer.group[node]]
    solved = scorer.solved
    block = scorer.block
    toggled = scorer.toggled
    total = 0.0
    for i in range(count):
        ridge = _ridge(scorer, scale, node, toggled[i])
        for j in range(i + 1):
            entry = 0.0
            for member in range(given):
                entry += solved[member, toggled[i]] * solved[member, toggled[j]]
            if not is_parent:
                entry = scatter[toggled[i], toggled[j]] + ridge * (i == j) - entry
            for k in range(j):
                entry -= block[i, k] * block[j, k]
            block[i, j] = entry / block[j, j] if j < i else math.sqrt(entry if is_parent else max(entry, ridge))
        total += 2 * math.log(block[i, i])
    return -total if is_parent else total


@toggles.register
def _toggles(scorer: BGeScorer, unknowns: np.ndarray, node: int, parents: np.ndarray, gains: np.ndarray) -> float:
    scale = unknowns[0]
    start = scorer.start
    constants = scorer.constants[node, count_causes(scorer, node)]
    if scorer.rows[node] == 0:
        for other in range(len(parents)):
            gains[other] = 0
        return 0.0
    scatter = scorer.scatter[scorer.group[node]]
    plain = scorer.plain[scorer.design[node]]
    width = start[node + 1] - start[node]
    log_scale = math.log(scale)
    count, own, of_node, score = factorise(scorer, scale, node, parents)
    _solve(scorer, node, count, width)
    for other, is_parent in enumerate(parents):
        # `alone` is the log residual of the other node given the parents, and `change` what the node adds to that.
        # By symmetry, it is also what the other node adds to the node's.
        column = start[other]
        added = 1
        if not plain[other]:
            toggled, added = _list_toggled(scorer, node, parents, other)
            alone = _log_residual(scorer, scale, node, toggled, count, is_parent)
            change = _log_residual(scorer, scale, node, toggled, count + width, is_parent) - alone
        elif is_parent:
            alone = -math.log(scorer.squares[0, column])
            change = -math.log(1 + scorer.squares[1, column] / scorer.squares[0, column])
        else:
            left = max(scatter[column, column] + scale - scorer.squares[0, column], scale)
            alone = math.log(left)
            change = math.log(max(left - scorer.squares[1, column], scale) / left)
        fewer, without = (own - added, of_node - change) if is_parent else (own, of_node)
        fit = (scorer.rows[node] + fewer + added + width + 2) * change + added * without + width * alone
        gains[other] = constants[fewer + added] - constants[fewer] + width * added * log_scale - fit / 2
    gains[node] = 0
    return score


@compiled
def _graph_score(scorer: BGeScorer, scale: float, parents: np.ndarray) -> tuple[int, float]:
    """The number of regression weights, and the score."""
    weights, total = 0, 0.0
    for node in range(len(parents)):
        if scorer.rows[node] > 0:
            _, count, _, score = factorise(scorer, scale, node, parents[node])
            weights = weights + count * (scorer.start[node + 1] - scorer.start[node])
            total = total + score
    return weights, total


@update_unknowns.register
def _update_scale(
    scorer: BGeScorer, rng: np.random.Generator, unknowns: np.ndarray, parents: np.ndarray, inverse_temperature: float
) -> tuple[int, int]:
    """A random walk in depth = sqrt(log(upper bound / scale)), whose prior density is proportional to the depth.

    Its posterior deviation is of the order of 1 / sqrt(weights + 1.5 columns), at the bound and away from it alike.
    """
    if not scorer.infers_scale:
        return 0, 0
    weights, score = _graph_score(scorer, unknowns[0], parents)
    reach = 1.8 / math.sqrt(1 + inverse_temperature * (weights + 1.5 * scorer.start[-1]))
    taken = 0
    for step in _SCALE_STEPS:
        depth = math.sqrt(math.log(SCALE_BOUNDS[1] / unknowns[0]))
        new_depth = abs(depth + step * reach * (2 * rng.random() - 1))
        scale = SCALE_BOUNDS[1] * math.exp(-(new_depth**2))
        if scale > SCALE_BOUNDS[0]:
            new_score = _graph_score(scorer, scale, parents)[1]
            needed = rng.random() * depth / new_depth  # 0 at the upper bound, where a chain starts
            if needed == 0 or math.log(needed) < inverse_temperature * (new_score - score):
                unknowns[0] = scale
                score = new_score
                taken = taken + 1
    return len(_SCALE_STEPS), taken
