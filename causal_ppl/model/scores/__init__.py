"""Marginal likelihoods of a table's column given its parents. `interface` says what a score offers."""

from causal_ppl.errors import InputError
from causal_ppl.evidence.table import Table
from causal_ppl.model.scores.bdeu import BDeu
from causal_ppl.model.scores.bge import SCALE_BOUNDS, BGe, Moments
from causal_ppl.model.scores.interface import Score

__all__ = ["SCALE_BOUNDS", "BDeu", "BGe", "Moments", "Score", "score_for"]

_FOR_KIND: dict[str, type[Score]] = {"continuous": BGe, "categorical": BDeu}


def score_for(table: Table, score: Score | None) -> Score:
    """The given score, checked against the table's kind, or that kind's default."""
    fitting = _FOR_KIND[table.kind]
    if score is not None and not isinstance(score, fitting):
        raise InputError(
            f"This table is {table.kind}, so its score is {fitting.__name__}, not {score!r}."
            " To read its columns the other way, set kind (--kind)."
        )
    return fitting() if score is None else score
