"""What the other relations say of the same pair, and all of them of its reverse.

The stacked models take the cells of a pair as independent. A logistic regression for each relation corrects their log
odds by the *surprises* in the pair's other cells: what each holds, less what was predicted without that pair. An
unknown cell has no surprise. The regression learns from held-out predictions, so it also recalibrates them.

A surprise in the reverse pair says less once the pair's own other cells are known. So a cell's regression has only the
parts, of its own pair and of the reverse, of which something is known.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from causal_ppl.data.relation.pair_codes import UNKNOWN
from causal_ppl.data.relation.relation import Relation
from causal_ppl.results.relations.stack import Stack

# A coefficient is a normal one that is common to its kind, plus a Student t one of its own: few relations say much of
# one another, and those can say a great deal. The scale of that is chosen on a part of the pairs.
_INTERCEPT, _SAME_PAIR, _REVERSE, _OWN_REVERSE = range(4)
_UNUSED = -1
_RELATIVE_SCALES = np.array([0.3, 1.0, 1.0, 4.0, 0.0])  # by kind
_SCALES, _FREEDOM = (0.03, 0.15, 0.4), 3
_COMMON_SDS = np.array([0.2, 0.5, 1.0, 1.0, 2.0])  # of the share by which the log odds grow, and then by kind
_CHOOSING = 4  # One pair in so many is left out to choose the scale.
_LEAST_CHANCE = 1e-6


class _Regression(NamedTuple):
    terms: np.ndarray  # [pair, term]
    kinds: np.ndarray  # [term, layer] of the coefficients
    log_odds: np.ndarray  # [pair, layer] held out
    present: np.ndarray  # [pair, layer]

    def losses(self, stretch: float, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[pair, layer] minus the log likelihood, and its slope in the log odds."""
        corrected = np.float32(1 + stretch) * self.log_odds + self.terms @ coefficients.astype(np.float32)
        return np.logaddexp(0, corrected) - self.present * corrected, expit(corrected) - self.present

    def fitted(self, used: np.ndarray, scale: float) -> tuple[float, np.ndarray]:
        """The posterior mode on the `used` cells: by what share the log odds grow, and the coefficients."""
        scales = scale * _RELATIVE_SCALES[self.kinds]
        of_kind = self.kinds == np.arange(_OWN_REVERSE + 1)[:, None, None]
        information = used * expit(self.log_odds) * expit(-self.log_odds)
        by_term = (self.terms**2).T @ information
        common = np.append((information * self.log_odds**2).sum(), (of_kind * by_term).sum(axis=(1, 2)))
        # The search runs over numbers of much the same curvature. Times these, they are in units of their prior.
        units = (1 + np.append(common * _COMMON_SDS**2, by_term * scales**2)) ** -0.5

        def unpacked(numbers: np.ndarray) -> tuple[float, np.ndarray]:
            shared, own = np.split(numbers * units, [len(common)])
            stretch, *by_kind = _COMMON_SDS * shared
            return stretch, np.tensordot(by_kind, of_kind, 1) + scales * own.reshape(scales.shape)

        def loss(numbers: np.ndarray) -> tuple[float, np.ndarray]:
            shared, own = np.split(numbers * units, [len(common)])
            losses, slopes = self.losses(*unpacked(numbers))
            slopes *= used
            by_term = self.terms.T @ slopes
            by_kind = np.append((slopes * self.log_odds).sum(dtype=float), (of_kind * by_term).sum(axis=(1, 2)))
            prior = shared @ shared / 2 + (_FREEDOM + 1) / 2 * np.log1p(own**2 / _FREEDOM).sum()
            of_own = (scales * by_term).ravel() + (_FREEDOM + 1) * own / (_FREEDOM + own**2)
            return (used * losses).sum(dtype=float) + prior, units * np.append(_COMMON_SDS * by_kind + shared, of_own)

        return unpacked(minimize(loss, np.zeros(len(units)), jac=True, method="L-BFGS-B", options={"ftol": 1e-6}).x)

    def chosen(self, used: np.ndarray, left_out: np.ndarray) -> tuple[float, np.ndarray]:
        """`fitted`, at the least scale that predicts the pairs `left_out` within a standard error of the best."""
        losses = np.array([self.losses(*self.fitted(used & ~left_out, scale))[0][used & left_out] for scale in _SCALES])
        lags = losses - losses[losses.sum(axis=1).argmin()]
        return self.fitted(used, _SCALES[np.argmax(lags.sum(axis=1) <= np.linalg.norm(lags, axis=1))])


def _log_odds(rates: np.ndarray) -> np.ndarray:
    return logit(rates.clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE)).astype(np.float32)


def _steadied(rates: np.ndarray, present: np.ndarray, held_out: np.ndarray, was_held_out: np.ndarray) -> np.ndarray:
    """One layer's held-out rates, as least squares gives them from its rates with all the cells, and from each cell.

    The held-out ones themselves come from one or two chains, and large coefficients would magnify their noise.
    """
    terms = np.stack([np.ones(rates.shape), _log_odds(rates), present - rates], axis=-1)
    said = held_out[was_held_out]
    weights = np.sqrt(said * (1 - said) + (rates * (1 - rates))[was_held_out])
    fit = np.linalg.lstsq(terms[was_held_out] * weights[:, None], _log_odds(said) * weights)[0]
    return expit(terms @ fit) if len(said) > terms.shape[-1] else held_out


def added(stack: Stack, relation: Relation, cells: tuple[np.ndarray, ...]) -> Stack:
    """With its rates corrected, and its errors carried through. `cells` are those that it held out."""
    source, target = np.nonzero(relation.counted())
    seen = relation.cube()
    held_out = stack.rates.copy()
    held_out[cells] = stack.held_out
    was_held_out = np.zeros(seen.shape, bool)
    was_held_out[cells] = True
    steadied = list(map(_steadied, stack.rates, seen > 0, held_out, was_held_out))
    surprises = np.where(seen == UNKNOWN, 0, (seen > 0) - np.array(steadied)).astype(np.float32)

    def by_pair(cube: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(cube[:, source, target].T)

    known = by_pair(seen != UNKNOWN)
    has_others = known.sum(axis=1, keepdims=True) > known
    has_reverse = by_pair(seen.mT != UNKNOWN).any(axis=1, keepdims=True) & (relation.kind == "directed")
    noise = np.where(seen == UNKNOWN, 0, stack.errors**2)  # of the surprises
    is_own = np.eye(len(seen), dtype=bool)
    constant = np.ones((len(source), 1), np.float32), np.full((1, len(seen)), _INTERCEPT), np.zeros((len(source), 1))
    same_pair = by_pair(surprises), np.where(is_own, _UNUSED, _SAME_PAIR), by_pair(noise)
    reverse = by_pair(surprises.mT), np.where(is_own, _OWN_REVERSE, _REVERSE), by_pair(noise.mT)
    left_out = ((source + target) % _CHOOSING == 0)[:, None]
    before = _log_odds(by_pair(stack.rates))
    rates, errors = np.zeros((2, *before.shape))
    for with_others, with_reverse in product((False, True), repeat=2):
        if not (wanted := (has_others == with_others) & (has_reverse == with_reverse)).any():
            continue
        terms, kinds, variances = zip(constant, *[same_pair] * with_others, *[reverse] * with_reverse, strict=True)
        regression = _Regression(np.hstack(terms), np.vstack(kinds), _log_odds(by_pair(held_out)), by_pair(seen > 0))
        stretch, coefficients = regression.chosen(by_pair(was_held_out), left_out)
        after = (1 + stretch) * before + regression.terms @ coefficients
        steepness = abs(1 + stretch) * expit(after) * expit(-after) / (expit(before) * expit(-before))
        rates[wanted] = expit(after)[wanted]
        of_surprises = np.hstack(variances) @ coefficients**2 * (expit(after) * expit(-after)) ** 2
        errors[wanted] = np.sqrt((steepness * by_pair(stack.errors)) ** 2 + of_surprises)[wanted]

    cubes = np.zeros((2, *seen.shape))
    cubes[..., source, target] = rates.T, errors.T.clip(max=0.5)
    cubes = cubes if relation.directed else cubes + cubes.mT
    return stack._replace(rates=cubes[0], errors=cubes[1])
