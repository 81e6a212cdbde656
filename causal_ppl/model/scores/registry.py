"""The scores by name, and which of them a table gets."""

from typing import Any

from causal_ppl.data.table.observations import ORDINAL
from causal_ppl.data.table.table import Table
from causal_ppl.errors import InputError
from causal_ppl.model.scores.adapted.score import Adapted
from causal_ppl.model.scores.bdeu.score import BDeu
from causal_ppl.model.scores.bge.score import BGe
from causal_ppl.model.scores.flexible.score import Flexible
from causal_ppl.model.scores.interface import Score

SCORES: dict[str, type[Score]] = {"BGe": BGe, "BDeu": BDeu, "Flexible": Flexible}
_RECORDED = SCORES | {"Adapted": Adapted}  # No user names it: the default makes it for one table.


def score_for(table: Table, score: Score | None) -> Score:
    """The given score, checked against the table's columns, or their default."""
    if score is None:
        return BGe() if BDeu().objection(table) or (table.varying(ORDINAL) and not table.coded) else BDeu()
    if not isinstance(score, Score):
        raise InputError(f"score is BGe(), BDeu() or Flexible(), not {score!r}.")
    if objection := score.objection(table):
        raise InputError(objection)
    return score


def from_dict(settings: Any) -> Score | None:
    """The score as `Score.to_dict` gave it. A method of the user's own may mean anything by that word."""
    if not isinstance(settings, dict) or not isinstance(name := settings.get("type"), str) or name not in _RECORDED:
        return None
    return _RECORDED[name](**{key: value for key, value in settings.items() if key != "type"})
