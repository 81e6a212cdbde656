"""The numbers that were learned from real tables. `benchmarks/directions.py refit` fits them again."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit
from scipy.stats import betabinom

from causal_ppl.checks.goodness_of_fit import ASSUMPTIONS

# The kinds of table in which the model's directions are right: each one's weight, and the share of its columns that
# fail each test. A test that is left out says nothing. Noise that is not Gaussian also fails the test of additivity,
# wherever the graph has picked an open direction wrongly.
_SOUND_TABLES = (
    (0.485, {"gaussian": 0.05, "additive": 0.05, "markov": 0.05}),
    (0.485, {"continuous": 0.02, "additive": 0.2, "markov": 0.05}),
    (0.03, {"additive": 0.1, "markov": 0.05}),  # rounded too, and so hard to tell from a real table
)
_FALSE_ALARM_CONCENTRATION = 20
# Up to the first doubt the model stands alone, and from the second it has its least share. Passing every test
# leaves a table of categories a doubt of about a third, since it has only one kind of test.
_DOUBTS = (0.35, 0.65)


class Calibration(NamedTuple):
    """A column's place in the order is `distinct` and `correlation` times its features, plus Gumbel noise."""

    distinct: float
    correlation: float
    model_share: float  # of the draws, where the table contradicts the model
    failure_rates: tuple[float, ...]  # of the ASSUMPTIONS, among the columns of real tables
    concentration: float  # of the beta distribution of those rates over the tables

    def places(self, features: np.ndarray) -> np.ndarray:
        """[d] The difference of two is the log odds that the lower one comes first."""
        return features @ [self.distinct, self.correlation]

    def log_likelihood(self, failures: np.ndarray) -> np.ndarray:
        """[assumption] of [assumption, 2] counts from a real table."""
        return _log_chance(failures, np.array(self.failure_rates), self.concentration)

    def doubt(self, failures: np.ndarray) -> float:
        """The probability that a table is like the real ones and not like the model's own, from even odds."""
        as_real = self.log_likelihood(failures)
        log_ratios = []
        for weight, rates in _SOUND_TABLES:
            tests = [ASSUMPTIONS.index(name) for name in rates]
            as_sound = _log_chance(failures[tests], np.array([*rates.values()]), _FALSE_ALARM_CONCENTRATION)
            log_ratios.append(np.log(weight) + (as_sound - as_real[tests]).sum())
        return float(expit(-np.logaddexp.reduce(log_ratios)))

    def share(self, failures: np.ndarray) -> float:
        """Of the draws, that take their order from experience."""
        if not failures.any():  # With too few rows for any test, there is nothing to direct either.
            return 0.0
        return float(np.interp(self.doubt(failures), _DOUBTS, (0, 1 - self.model_share)))


def _log_chance(failures: np.ndarray, rates: np.ndarray, concentration: float) -> np.ndarray:
    return betabinom.logpmf(failures[:, 0], failures[:, 1], rates * concentration, (1 - rates) * concentration)


LEARNED = Calibration(
    distinct=0.08,
    correlation=3.68,
    model_share=0.25,
    failure_rates=(0.59, 0.78, 0.78, 0.28),
    concentration=2.36,
)
