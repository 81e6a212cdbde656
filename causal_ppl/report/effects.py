"""All that is said about one effect: in effects.csv, on the terminal and at the top of the report."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from causal_ppl.errors import InputError, UnavailableError
from causal_ppl.evidence.names import Name, listing
from causal_ppl.evidence.observations import Column, Label
from causal_ppl.report import findings, words
from causal_ppl.results import graphs
from causal_ppl.results.advice.sensitivity import Sensitivity
from causal_ppl.results.effects.question import ends, pair_of
from causal_ppl.results.result import Result
from causal_ppl.results.view import view

MOST_PATHS, LEAST_PATH = 5, 0.05
MOST_SENTENCES = 6
LEAST_VALID = 0.5  # the probability from which an adjustment set is advised
COLUMNS = [
    *("cause", "outcome", "mean", "low", "high", "no_effect"),
    *("before", "after", "level", "measure", "adjust_for", "valid", "robustness_value", "notes"),
]


class Contrast(NamedTuple):
    """One change of the cause, and one measure of the outcome."""

    change: tuple[Label, Label] | None
    level: Label | None
    action: str
    measure: str
    mean: float
    low: float
    high: float

    @property
    def numbers(self) -> tuple[str, str, str]:
        """To two digits of the interval's width."""
        width = self.high - self.low or abs(self.mean) or 1
        places = 1 - math.floor(math.log10(width))
        mean, low, high = (round(value, places) + 0.0 for value in (self.mean, self.low, self.high))
        form = f",.{max(places, 0)}f"
        return f"{mean:{'+' * bool(mean)}{form}}", format(low, form), format(high, form)

    @property
    def sentence(self) -> str:
        if self.low == self.high == 0:
            return f"{self.action} was not found to change {self.measure}."
        return "{} changes {} by {} (95% interval: {} to {}).".format(self.action, self.measure, *self.numbers)


@dataclass(frozen=True)
class Effect:
    cause: Name
    outcome: Name
    contrasts: list[Contrast]  # none if the data say nothing
    no_effect: float  # the probability that no path leads from the cause to the outcome
    reverse: float  # that one leads the other way
    paths: list[tuple[list[Name], float]]
    unsettled: list[tuple[Name, Name]]  # edges that matter here, and whose direction is not identified
    adjustment: pd.DataFrame
    sensitivity: Sensitivity | str  # or why there is none
    conditions: str  # under which a regression gives the effect
    converged: bool

    @classmethod
    def of(cls, result: Result, cause: Name, outcome: Name) -> "Effect":
        if view(result).relation is not None:
            raise InputError("Effects are for a table of measurements, and this is a relation.")
        inside, names, (first, second) = view(result), result.names, ends(result.names, cause, outcome)
        contrasts = _contrasts(result, first, second)
        paths = inside.weighed("paths").likeliest_paths(first, second, MOST_PATHS + 1, LEAST_PATH)
        try:
            sensitivity: Sensitivity | str = result.sensitivity(cause, outcome)
        except UnavailableError as error:
            sensitivity = str(error)
        return cls(
            cause=cause,
            outcome=outcome,
            contrasts=contrasts,
            no_effect=round(1 - inside.ancestors[first, second], 12),
            reverse=inside.ancestors[second, first],
            paths=[([names[node] for node in path], chance) for path, chance in paths],
            unsettled=[(names[source], names[target]) for source, target in _unsettled(result, first, second)],
            adjustment=result.adjustment(cause, outcome),
            sensitivity=sensitivity,
            conditions=" Use only the rows without an intervention." * inside.intervened
            + " Allow for curves: straight lines may not do." * inside.curved,
            converged=result.converged is not False,
        )

    @property
    def sizes(self) -> list[str]:
        """The answer itself."""
        if not self.contrasts:
            return [f"The data say nothing on this effect: {self.cause!r} or {self.outcome!r} is not seen to vary."]
        more = len(self.contrasts) - MOST_SENTENCES
        return [one.sentence for one in self.contrasts[:MOST_SENTENCES]] + [f"There are {more:,} more."] * (more > 0)

    @property
    def chances(self) -> str:
        if not self.contrasts:
            return ""
        text = f"The chance of no effect is {words.percent(self.no_effect)}."
        text += " That counts an effect which is too weak for these data to show." * bool(self.no_effect >= LEAST_PATH)
        if self.reverse >= LEAST_PATH:
            text += (
                f" The chance that {self.outcome!r} affects {self.cause!r} instead is {words.percent(self.reverse)}."
            )
        return text

    @property
    def warning(self) -> str:
        between = ", or between ".join(f"{source!r} and {target!r}" for source, target in self.unsettled[:4])
        between += f" (and {len(self.unsettled) - 4:,} more)" * (len(self.unsettled) > 4)
        return bool(between) * (
            f"These data cannot settle which way the edge runs between {between}. So the size and the chances rest"
            " on the prior. State what you know with tiers."
        )

    @property
    def advice(self) -> str:
        if self.adjustment.empty or not self.contrasts:
            return "No set of columns to adjust for gives this effect."
        best = self.adjustment.iloc[0]
        what, chance = listing(best["adjust_for"], 12) or "nothing", words.number(best["probability"])
        if advised(self.adjustment) is not None:
            return f"In a regression, adjust for {what}. That is valid with probability {chance}.{self.conditions}"
        text = f"No adjustment is safe. The best, for {what}, is valid with probability {chance}"
        if best["given_effect"] < best["probability"]:
            text += f", and with {words.number(best['given_effect'])} if there is an effect at all"
        return f"{text}."

    @property
    def notes(self) -> str:
        """What a reader of the numbers alone must know."""
        unsafe = self.contrasts and advised(self.adjustment) is None
        notes = ["The chains have not converged." * (not self.converged), self.warning]
        return " ".join(filter(None, [*notes, self.advice if unsafe else self.conditions.strip()]))

    @property
    def sets(self) -> pd.DataFrame:
        """The first few adjustment sets, and the one most likely to be efficient."""
        efficient = self.adjustment["efficient"]
        return self.adjustment[(efficient.index < 3) | ((efficient == efficient.max()) & (efficient > 0))]

    def lines(self) -> list[str]:
        paths = [f"Path: {' -> '.join(map(repr, path))}, with probability {p:.2f}" for path, p in self.paths[:3]]
        probed = str(self.sensitivity) if isinstance(self.sensitivity, Sensitivity) else ""
        return list(filter(None, [*self.sizes, self.chances, self.warning, *paths, self.advice, probed]))


def advised(adjustment: pd.DataFrame) -> tuple[Name, ...] | None:
    """The first set, unless it is likely to be invalid, or is valid only because there may be no effect to find."""
    if adjustment.empty or adjustment[["probability", "given_effect"]].iloc[0].min() < LEAST_VALID:
        return None
    return adjustment["adjust_for"].iloc[0]


def asked(result: Result, pairs: Any) -> list[Effect]:
    if not isinstance(pairs, Iterable):
        raise InputError(f"effects is a list of (cause, outcome) pairs, not {pairs!r}.")
    return [Effect.of(result, *pair) for pair in dict.fromkeys(map(pair_of, pairs))]


def _unsettled(result: Result, cause: int, outcome: int) -> list[tuple[int, int]]:
    """A total effect turns on which of the cause's neighbours are its parents, and on whether any path gets through."""
    edges = findings.summary_edges(result)
    pairs, open_ = edges[["source", "target"]].to_numpy(), ~edges["identified"].to_numpy()
    sure = np.zeros((len(result.names),) * 2, bool)
    sure[tuple(pairs[~open_].T)] = True
    possible = sure.copy()
    possible[tuple(pairs[open_].T)] = possible.T[tuple(pairs[open_].T)] = True
    possible[:, cause] = possible[outcome] = False
    reach = graphs.closure(possible)
    on_the_way = [cause, *graphs.between(reach, cause, outcome)]
    matters = open_ & np.isin(pairs, on_the_way).all(axis=1)
    if graphs.closure(sure)[cause, outcome]:
        matters &= (pairs == cause).any(axis=1)
    return list(map(tuple, pairs[matters].tolist()))


def _contrasts(result: Result, cause: int, outcome: int) -> list[Contrast]:
    """Levels are each set against the first. An outcome of two levels is measured by its second."""
    columns, names = view(result).typed_columns, result.names
    of_cause, of_outcome = columns[cause], columns[outcome]
    changes = [(of_cause.labels[0], label) for label in of_cause.labels[1:]] if _by_level(of_cause) else [None]
    levels = of_outcome.labels[len(of_outcome.labels) == 2 :] if _by_level(of_outcome) else (None,)
    found = []
    for change in changes:
        for level in levels:
            draws = result.effect(names[cause], names[outcome], change=change, level=level)
            action = f"Raising {_as_modelled(names[cause], of_cause)} by 1"
            measure = f"the mean of {_as_modelled(names[outcome], of_outcome)}"
            if change is not None:
                action = f"Setting {names[cause]!r} to {change[1]!r} rather than {change[0]!r}"
            if level is not None:
                measure = f"the chance that {names[outcome]!r} is {level!r}"
            found.append(Contrast(change, level, action, measure, draws.mean(), *np.quantile(draws, [0.025, 0.975])))
    return [one for one in found if not math.isnan(one.mean)]


def _by_level(column: Column) -> bool:
    return len(column.labels) == 2 or (len(column.labels) > 2 and not column.numeric)


def _as_modelled(name: Name, column: Column) -> str:
    return f"the natural log of {name!r}" if column.transform else repr(name)


def table(effects: Iterable[Effect]) -> pd.DataFrame:
    """The rows of effects.csv."""
    rows = []
    for effect in effects:
        common: dict[str, Any] = {"cause": effect.cause, "outcome": effect.outcome}
        if effect.contrasts:
            common |= {"no_effect": effect.no_effect, "notes": effect.notes}
        if effect.contrasts and (names := advised(effect.adjustment)) is not None:
            common |= {"adjust_for": "; ".join(map(str, names)), "valid": effect.adjustment["probability"].iloc[0]}
        if isinstance(effect.sensitivity, Sensitivity):
            common["robustness_value"] = effect.sensitivity.robustness_value
        for one in effect.contrasts:
            before, after = one.change or (None, None)
            own = {"before": before, "after": after, "measure": f"{one.action} changes {one.measure}"}
            rows.append(common | one._asdict() | own)
        rows += [common] * (not effect.contrasts)
    return pd.DataFrame(rows, columns=COLUMNS, dtype=object)
