"""What a result holds, apart from the questions that it answers."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from causal_ppl.causal.effects.question import Question
from causal_ppl.causal.probe import Probe
from causal_ppl.checks.finding import Finding
from causal_ppl.data.names import Name
from causal_ppl.data.relation.relation import Relation
from causal_ppl.data.table.observations import Column, Label, Observations
from causal_ppl.data.table.outline import Outline
from causal_ppl.model.scores import Moments
from causal_ppl.model.scores.bge.moments import Means
from causal_ppl.results.diagnostics import Diagnosis
from causal_ppl.results.draws import Draws


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Record:
    """The fields of a `Result`. Those with an underscore are not promised, and are read through `view`."""

    names: tuple[Name, ...]
    kind: str
    method: str = "custom"
    settings: dict[str, Any] = field(default_factory=dict)
    seconds: float = 0.0
    notices: tuple[str, ...] = ()
    complete: bool = True  # False when Ctrl-C or max_seconds cut the run short
    details: dict[str, Any] = field(default_factory=dict)  # what is particular to the method, as plain JSON values

    _relation: Relation | None = None
    _columns: tuple[Column, ...] | None = None  # of a table
    _outline: Outline | None = None
    _batch_labels: tuple[Label, ...] = ()
    # Effects and predictions need the rows, which are not stored unasked. For a linear model of measurements without
    # blanks, the moments and the means will do.
    _moments: Moments | None = None
    _means: Means | None = None
    _observations: Observations | None = None
    _draws: Draws | None = None
    _diagnosis: Diagnosis | None = None
    _checks: tuple[Finding, ...] | None = None  # None where the model was not checked
    # Known outright, not read from draws: edges, same_class, ancestors, weights, trace; known, settled and formed (see
    # `directions`); and associations (see `RowModel`; NaN for improbable edges).
    # For a relation, edges holds the model's own rates, and errors a stack's Monte Carlo errors.
    _arrays: dict[str, np.ndarray] = field(default_factory=dict)
    # These grow as they are asked for, and are stored, so that they can be shown again without the rows.
    _effects: dict[Question, np.ndarray] = field(default_factory=dict)  # the means of `g_formula`
    _probes: dict[tuple[int, ...], Probe] = field(default_factory=dict)  # by cause, outcome and covariates
