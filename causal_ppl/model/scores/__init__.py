"""Marginal likelihoods of a table's column given its parents. `interface` says what a score offers."""

from typing import Any

from causal_ppl.data.table.observations import ORDINAL
from causal_ppl.data.table.table import Table
from causal_ppl.errors import InputError
from causal_ppl.model.scores.bdeu.score import BDeu
from causal_ppl.model.scores.bge.moments import Moments
from causal_ppl.model.scores.bge.score import SCALE_BOUNDS, BGe
from causal_ppl.model.scores.flexible.score import Flexible
from causal_ppl.model.scores.interface import Score

__all__ = ["SCALE_BOUNDS", "BDeu", "BGe", "Flexible", "Moments", "Score", "recorded", "score_for"]

_BY_NAME: dict[str, type[Score]] = {"BGe": BGe, "BDeu": BDeu, "Flexible": Flexible}


def score_for(table: Table, score: Score | None) -> Score:
    """The given score, checked against the table's columns, or their default."""
    if score is None:
        return BGe() if BDeu().objection(table) or (table.varying(ORDINAL) and not table.coded) else BDeu()
    if not isinstance(score, Score):
        raise InputError(f"score is BGe(), BDeu() or Flexible(), not {score!r}.")
    if objection := score.objection(table):
        raise InputError(objection)
    return score


def recorded(settings: Any) -> Score | None:
    """The score as `Problem.settings` recorded it. A method of the user's own may mean anything by that word."""
    if not isinstance(settings, dict) or not isinstance(name := settings.get("type"), str) or name not in _BY_NAME:
        return None
    return _BY_NAME[name](**{key: value for key, value in settings.items() if key != "type"})
