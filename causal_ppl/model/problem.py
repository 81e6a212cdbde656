"""Evidence, prior, score and knowledge, checked against one another once for every Bayesian method."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from causal_ppl.data.knowledge import Evidence, Knowledge
from causal_ppl.data.names import listing
from causal_ppl.data.relation.pair_codes import ABSENT, PRESENT
from causal_ppl.data.relation.relation import Relation
from causal_ppl.data.table import blanks
from causal_ppl.data.table.table import Table
from causal_ppl.errors import InputError
from causal_ppl.model import counts, priors
from causal_ppl.model.hidden_causes import NO_HIDDEN_CAUSES, HiddenPrior
from causal_ppl.model.priors import BlockPrior, Prior, SparsePrior
from causal_ppl.model.scores.interface import BoundScore, Score
from causal_ppl.model.scores.registry import score_for

_MOST_MISS = 0.1  # of a belief, for Monte Carlo error
_ALLOW_CYCLES = (
    "The strict model (leak=0) allows none. Use method mcmc with the leak left out or above 0 (--leak),"
    " or BlockPrior(ordered=False) (--unordered)."
)


@dataclass(frozen=True, eq=False)
class Problem:
    """What a method is asked. In `prior` and `score`, None marks exactly what is to be inferred."""

    evidence: Evidence  # A relation already holds the forbidden and required pairs as observations.
    prior: Prior
    score: Score | None  # None for a relation
    knowledge: Knowledge
    shapes: np.ndarray | None  # [label, label, 2] when beta is given for each pair of known classes
    start: np.ndarray  # [d] classes of nonzero probability; longest-path depths under the strict model
    edge_weights: np.ndarray | None = None  # [d, d] what each edge adds to a graph's log prior, for the beliefs
    hidden: HiddenPrior = NO_HIDDEN_CAUSES

    @classmethod
    def pose(
        cls,
        evidence: Evidence,
        *,
        search: bool,
        prior: Prior | None,
        score: Score | None = None,
        imputes: bool = False,
        **knowledge: Any,
    ) -> "Problem":
        """`knowledge` is forbidden, required, tiers, classes and beliefs. A search takes the paper's numbers.

        Only a method that `imputes` may be given blank cells.
        """
        prior = priors.suited(prior, evidence)
        prior = (priors.for_search if search else priors.for_sampling)(prior, table=isinstance(evidence, Table))
        known = Knowledge.resolve(evidence, **knowledge)
        if isinstance(prior, SparsePrior) and known.labels:
            raise InputError("SparsePrior has no classes, so it cannot honour classes=. Use tiers, or BlockPrior.")
        if isinstance(evidence, Table):
            if evidence.steps is not None and evidence.lag is None:
                raise InputError("Only fit takes a table with a time column. Give this one its lags as columns.")
            if evidence.lag is not None and isinstance(prior, BlockPrior):
                known = known.with_lags_as_classes(evidence.lag)
            if not imputes:
                blanks.refuse(evidence, "This method")
            score = score_for(evidence, score)
            if not imputes and score.imputes(evidence):
                raise InputError("This score takes some cells for unknown, which only methods mcmc and robust impute.")
            score = score.for_search() if search else score
            edges = known.required
        else:
            if score is not None:
                raise InputError("A score such as BGe or BDeu is for tables; a relation observes its edges directly.")
            evidence = known.observe(evidence)
            assert isinstance(prior, BlockPrior)
            edges = evidence.present if prior.ordered and prior.leak == 0 else np.zeros((0, 2), int)
        shapes = None
        if isinstance(prior, BlockPrior) and isinstance(prior.beta, Mapping):
            if not prior.ordered:
                raise InputError("beta can be given for each pair of classes only in the ordered model.")
            all_known = bool((known.known >= 0).all())
            shapes = priors.shapes_by_label(
                prior.beta, known.labels, all_known=all_known, forward_only=known.order_known
            )
        return cls(evidence, prior, score, known, shapes, known.layering(edges, _ALLOW_CYCLES))

    def believing(self, weights: np.ndarray, reached: np.ndarray) -> "Problem":
        """With these log weights on the believed edges, under which they have the prior probabilities `reached`."""
        beliefs = self.knowledge.beliefs
        assert beliefs is not None
        believed = ~np.isnan(beliefs)
        impossible = (reached == 0) & (beliefs[believed] > _MOST_MISS / 10)
        missed = np.argwhere(believed)[(np.abs(reached - beliefs[believed]) > _MOST_MISS) | impossible]
        if len(missed):
            edges = [(self.evidence.names[source], self.evidence.names[target]) for source, target in missed]
            raise InputError(
                f"No prior can hold all the beliefs: those in {listing(edges)} contradict one another or other"
                " knowledge. A graph has no cycle, and no edge inside a class."
            )
        matrix = np.zeros(beliefs.shape)
        matrix[believed] = weights
        return replace(self, edge_weights=matrix)

    @property
    def relation(self) -> Relation:
        assert isinstance(self.evidence, Relation)
        return self.evidence

    @property
    def table(self) -> Table:
        assert isinstance(self.evidence, Table)
        return self.evidence

    @property
    def side(self) -> np.ndarray:
        """[d] 1 for the column nodes of a bipartite relation, and 0 for any other node."""
        return self.evidence.side if isinstance(self.evidence, Relation) else np.zeros(len(self.start), np.int64)

    @property
    def layer_count(self) -> int:
        """How many relations share the classes."""
        return len(self.evidence.parts) if isinstance(self.evidence, Relation) else 1

    @cached_property
    def activity(self) -> np.ndarray | None:
        """As `counts.activity`; None without counts."""
        return counts.activity(self.relation) if self.score is None and self.relation.has_counts else None

    def by_side(self, classes: np.ndarray) -> np.ndarray:
        """The classes numbered in their order without gaps, and any that holds nodes of both sides cut in two."""
        return np.unique(2 * classes + self.side, return_inverse=True)[1]

    def fixed_pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """[d, d] bool: the edges that are observed or required, and those that are ruled out.

        An undirected pair is marked once, and a node has no pair with itself. Several relations add an axis in front.
        """
        if isinstance(self.evidence, Table):
            return self.knowledge.needed(), ~self.knowledge.allowed() & ~np.eye(len(self.start), dtype=bool)
        seen = self.evidence.by_layer(self.evidence.cube())
        counted = self.evidence.counted()
        return (seen >= PRESENT) & counted, (seen == ABSENT) & counted

    def pair_statistics(self) -> np.ndarray:
        """[2, ...] what each pair adds to its block's two Beta shapes, as `fixed_pairs`; counts at dispersion 1."""
        present, absent = self.fixed_pairs()
        if self.activity is None:
            return np.array([present, absent], float)
        times = self.relation.by_layer(self.relation.cube())
        return np.array([present * times, (present | absent) * np.outer(*self.activity.T)])

    @cached_property
    def has_blanks(self) -> bool:
        """Whether there are cells to impute: blank ones, or those that the score does not take as recorded."""
        return self.score is not None and bool(self.bound_score.rows.blank.any())

    @cached_property
    def bound_score(self) -> BoundScore:
        assert self.score is not None
        return self.score.bind(self.table)

    @property
    def hyperparameters(self) -> dict[str, float | None]:
        """Those of alpha, b1, b2, leak, dispersion and scale that this model has, with None for the inferred ones."""
        found: dict[str, float | None] = {}
        if isinstance(self.prior, BlockPrior):
            found = {"alpha": self.prior.alpha, "leak": self.prior.leak}
        if not isinstance(self.prior.beta, Mapping):
            found["b1"], found["b2"] = self.prior.beta or (None, None)
        if self.activity is not None:
            found["dispersion"] = None
        return found if self.score is None else found | self.score.hyperparameters

    def settings(self) -> dict[str, Any]:
        """The prior and the score as they were used."""
        prior = {"prior": {"type": type(self.prior).__name__, **asdict(self.prior)}}
        if self.score is not None:
            return prior | {"score": self.score.to_dict()}
        return prior | ({"relations": self.layer_count} if self.relation.layers else {})
