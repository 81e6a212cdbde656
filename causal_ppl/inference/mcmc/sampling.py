"""`mcmc`, the default method."""

from os import PathLike
from typing import Any

from causal_ppl.data.knowledge import Evidence
from causal_ppl.data.relation.relation import Relation
from causal_ppl.errors import InputError, whole, within_limit
from causal_ppl.inference.adaptation.adaptation import Adaptation
from causal_ppl.inference.adaptation.hidden import allowing
from causal_ppl.inference.experience.calibration import LEARNED
from causal_ppl.inference.mcmc.beliefs import weighted
from causal_ppl.inference.mcmc.run.checkpoint import ran_without_hidden_causes
from causal_ppl.inference.mcmc.run.execution import execute
from causal_ppl.inference.mcmc.run.rounds import Sampling
from causal_ppl.model.priors import Prior
from causal_ppl.model.problem import Problem
from causal_ppl.model.scores.interface import Score
from causal_ppl.results.result import Result

MOST_NODES, MOST_COLUMNS = 1_000_000, 1000
MOST_DRAW_BYTES = 2**31
MOST_TEMPERATURES = 100
MOST_HIDDEN = 50


def check_size(method: str, evidence: Evidence, chains: int, draws: int) -> None:
    size = len(evidence.names)
    if isinstance(evidence, Relation):
        within_limit(method, size, MOST_NODES, "every kept draw holds a class for each node")
    else:
        within_limit(method, size, MOST_COLUMNS, "a sweep's cost and a draw's size grow with the square of the columns")
    needed = chains * draws * (size if isinstance(evidence, Relation) else size * (size // 8 + 3))
    if needed > MOST_DRAW_BYTES:
        raise InputError(
            f"{chains} chains of {draws:,} draws over {size:,} nodes would take {needed / 2**30:.1f} GB, and the"
            f" limit is {MOST_DRAW_BYTES / 2**30:.0f}. Keep fewer draws; iterations sets how long the chains run."
        )


def mcmc(
    evidence: Evidence,
    *,
    seed: int,
    prior: Prior | None = None,
    score: Score | None = None,
    chains: int = 4,
    draws: int | None = None,
    iterations: int | None = None,
    temperatures: int | None = None,
    forbidden: Any = None,
    required: Any = None,
    tiers: Any = None,
    classes: Any = None,
    beliefs: Any = None,
    hidden: int | None = None,
    checkpoint: str | PathLike[str] | None = None,
    max_seconds: float | None = None,
    progress: bool | None = None,
) -> Result:
    """The posterior over graphs and classes.

    Without a `score`, one is adapted to the table. Where the table still does not bear the model out, most draws take
    their order from experience with real tables. With a `score` or a `prior`, all are that model's own.

    beliefs: prior probabilities for some of a table's edges, such as {("a", "b"): 0.8}.
    hidden: the most hidden common causes that a table may have. By default 8, or with a `score` or a `prior` none.
    draws: how many each chain keeps. By default 1,000; 4,000 up to 12 nodes, and down to 100 for large problems.
    iterations: sweeps for each chain after its warm-up. By default rounds double in length until R-hat is 1.01 and
        ESS 400, or up to a step limit that depends only on the problem's size, and the last two rounds are kept.
    temperatures: how many copies of each chain run, all but one hotter, to cross between modes; 1 for none. By default
        a run without `iterations` takes 4 once its chains prove slow to agree, and any other run 1.
    checkpoint: a file to which the run is saved as it goes, and from which the same call goes on.
    """
    chains = whole("chains", chains)
    draws = None if draws is None else whole("draws", draws)
    iterations = None if iterations is None else whole("iterations", iterations, draws or 1)
    temperatures = None if temperatures is None else whole("temperatures", temperatures)
    if temperatures is not None and temperatures > MOST_TEMPERATURES:
        raise InputError(
            f"temperatures counts a chain's copies, at most {MOST_TEMPERATURES}, and is not {temperatures}."
        )
    if hidden is not None:
        hidden = whole("hidden", hidden, 0)
        if isinstance(evidence, Relation) or hidden > MOST_HIDDEN:
            raise InputError(f"hidden is the most hidden causes of a table's columns, from 0 to {MOST_HIDDEN}.")
    check_size("mcmc", evidence, chains, draws or 100)
    known = {"forbidden": forbidden, "required": required, "tiers": tiers, "classes": classes, "beliefs": beliefs}
    problem = Problem.pose(evidence, search=False, prior=prior, score=score, imputes=True, **known)
    calibration = LEARNED if problem.score is not None and score is None and prior is None else None
    adaptation = Adaptation.of(weighted(problem), imputes=True, wanted=score is None)
    if hidden or (hidden is None and calibration is not None and not ran_without_hidden_causes(checkpoint)):
        adaptation = allowing(adaptation, hidden)
    plan = Sampling(adaptation, seed, chains, draws, iterations, temperatures, calibration)
    return execute(plan, checkpoint, max_seconds, progress)
