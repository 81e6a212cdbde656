"""Marginal likelihoods of a table's column given its parents. `interface` says what a score offers."""

from causal_ppl.model.scores.bdeu.score import BDeu as BDeu
from causal_ppl.model.scores.bge.moments import Moments as Moments
from causal_ppl.model.scores.bge.score import SCALE_BOUNDS as SCALE_BOUNDS
from causal_ppl.model.scores.bge.score import BGe as BGe
from causal_ppl.model.scores.flexible.score import Flexible as Flexible
from causal_ppl.model.scores.interface import Score as Score
from causal_ppl.model.scores.registry import from_dict as recorded  # noqa: F401
from causal_ppl.model.scores.registry import score_for as score_for
