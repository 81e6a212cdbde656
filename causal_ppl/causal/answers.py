"""Advice under the nodes' names, as `Result` gives it."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from causal_ppl.causal import experiments, looks
from causal_ppl.causal import sensitivity as hidden_causes
from causal_ppl.causal.adjustment import Adjustment, Judged, named
from causal_ppl.causal.effects.question import ends, pair_of
from causal_ppl.data.names import Name, listing, locate
from causal_ppl.errors import InputError, UnavailableError
from causal_ppl.results.view import View

_LEAST_VALID = 0.25  # the probability of a set for which a sensitivity analysis is made unasked


def _sets(result: View, cause: int, outcome: int, adjust_for: Any, what: str) -> list[Judged]:
    found = Adjustment(result, cause, outcome, what)
    if adjust_for is None:
        return found.ranked()
    if result.batch is not None and isinstance(adjust_for, Iterable) and not isinstance(adjust_for, str):
        adjust_for = [name for name in adjust_for if name != result.batch]
    nodes = set(locate(result.names, adjust_for, "adjust_for").tolist())
    if own := nodes & {cause, outcome}:
        raise InputError(f"adjust_for has {listing(result.names[node] for node in own)}, an end of the effect itself.")
    return [found.judged(tuple(sorted(nodes)))]


def adjustment(result: View, cause: Name, outcome: Name, adjust_for: Any) -> pd.DataFrame:
    sets = _sets(result, *ends(result.names, cause, outcome), adjust_for, "adjustment set")
    rows = [(named(result, one.nodes), one.probability, one.efficient, one.given_effect) for one in sets]
    chances = ["probability", "efficient", "given_effect"]
    return pd.DataFrame(rows, columns=["adjust_for", *chances]).astype(dict.fromkeys(chances, float))


def sensitivity(result: View, cause: Name, outcome: Name, adjust_for: Any) -> hidden_causes.Sensitivity:
    pair = ends(result.names, cause, outcome)
    sets = _sets(result, *pair, adjust_for, "sensitivity analysis")
    hidden_causes.refuse_other_effects(result, *pair)
    if not sets or (adjust_for is None and np.fmin(sets[0].probability, sets[0].given_effect) < _LEAST_VALID):
        raise UnavailableError(
            f"No adjustment is likely to give the effect of {cause!r} on {outcome!r}, as happens where an edge may run"
            " the other way. Settle the directions with tiers, or name the columns in adjust_for."
        )
    return hidden_causes.analysed(result, *pair, sets[0].nodes, sets[0].probability)


def suggestions(result: View, count: int, effect: Any, among: Any) -> pd.DataFrame:
    result.need(result.posterior, "suggestions, which need a posterior")
    if result.relation is not None:
        if effect is not None:
            raise InputError("A relation has no effects to settle. Leave effect out.")
        pairs, gains = looks.suggested(result, count, None if among is None else result.locate(among))
        source, target = result.labels[pairs.T]
        return pd.DataFrame({"source": source, "target": target, "gain": gains}).infer_objects()
    pair = None if effect is None else ends(result.names, *pair_of(effect))
    allowed = None if among is None else locate(result.names, among, "among")
    nodes, found = experiments.suggested(result, count, allowed, pair)
    return pd.DataFrame({"target": result.labels[nodes], "gain": np.array(found, float)}).infer_objects()
