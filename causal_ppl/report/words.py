"""A result in sentences, for the terminal, the notebook and the page."""

import textwrap
from typing import NamedTuple

import numpy as np
import pandas as pd

from causal_ppl.causal import directions
from causal_ppl.data.names import Name, listing
from causal_ppl.data.relation.pair_codes import ABSENT, PRESENT, UNKNOWN
from causal_ppl.data.table.column_types import compared_levels
from causal_ppl.data.table.observations import TYPES
from causal_ppl.report import tables
from causal_ppl.results import diagnostics, verdict
from causal_ppl.results.result import Result

MOST_LINES = 8
MOST_QUESTIONS = 3
WEAK = 0.05  # A weak law has less than this share of the strongest rate, and of all edges.
VAGUE = 0.7  # A vague law's 95% interval is wider than this, or reaches below a hundredth of its rate.
SURE = 0.7  # Below this mean confidence the classes are called uncertain.
CLEAR = 0.85  # From this one on, a table's classes are in its headline.
REASONS = {
    directions.INTERVENTION: "an intervention",
    directions.KNOWLEDGE: "your knowledge",
    directions.TIME: "time",
    directions.EITHER: "an intervention or your knowledge",
    directions.INDEPENDENCE: "the pattern of independence",
    directions.FORM: "the form of the model",
    directions.EXPERIENCE: "experience with other tables",
    directions.PRIOR: "the prior alone",
}


class Verdict(NamedTuple):
    level: str  # "good", "bad" or "plain"
    text: str


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"


def number(value: float) -> str:
    """A rate or probability, with enough digits that a small one is not shown as 0."""
    return f"{value:.2g}" if 0 < value < 0.01 else f"{value:.2f}"


def percent(chance: float) -> str:
    """Draws cannot show that a chance is exactly 0 or 1."""
    return "below 1%" if chance < 0.005 else "above 99%" if chance > 0.995 else f"{chance:.0%}"


def interval(lower: float, upper: float) -> str:
    """A tiny lower end gets its digits only beside a small upper one."""
    return f"{number(lower) if upper < 0.1 else format(lower, '.2f')} to {number(upper)}"


def has_counts(result: Result) -> bool:
    return result.relation is not None and result.relation.has_counts


def rate_name(result: Result) -> str:
    """What a law's rate is."""
    return "mean count" if has_counts(result) else "chance of an edge"


def leads_with_classes(result: Result) -> bool:
    """A relation is fitted for its classes, and a table for its edges: its classes must be several, and sure."""
    if not hasattr(result, "classes") or result.relation is not None:
        return hasattr(result, "classes")
    return result.kind == "posterior" and result.classes.nunique() > 1 and result.confidence.mean() >= CLEAR


def headline(result: Result) -> str:
    nodes = counted(len(result.names), "node")
    relation = result.relation
    if sides := result.sides:
        nodes += f" on two sides ({len(sides.rows):,} and {len(sides.columns):,})"
    if leads_with_classes(result):
        nodes = f"{counted(result.classes.nunique(), 'class')} among {nodes}"
    if relation is not None:
        present, absent, unknown = (relation.total(value) for value in (PRESENT, ABSENT, UNKNOWN))
        edge = "observed edge" if relation.directed else "undirected edge"
        seen = f"{counted(present, edge)}, {counted(absent, 'absent pair')}"
        nodes += f" in {counted(len(result.layers), 'relation')}" * bool(result.layers)
        seen = f"the counts of {seen}" if relation.has_counts else seen
        return f"{nodes}, from {seen} and {unknown:,} unknown."
    edges = tables.summary_edges(result)
    open_ = int(edges["rests_on"].isin(directions.NOT_FROM_THIS_TABLE).sum())
    tail = f", {open_:,} of them with a direction that the data cannot settle" if open_ else ""
    hidden = f" and {counted(len(result.hidden_names), 'hidden cause')}" * bool(result.hidden_names)
    return f"{nodes}{hidden}, with {counted(len(edges), 'edge')}{tail}."


def verdicts(result: Result) -> list[Verdict]:
    """Whether the run can be trusted, and whether the model can."""
    level, text = _run_verdict(result)
    if level == "good" and leads_with_classes(result) and (sure := result.confidence.mean()) < SURE:
        text += f" The classes are uncertain: on average a node is in its class in {sure:.0%} of draws."
    if (relation := result.relation) is None:
        return [Verdict(level, text), _model_verdict(result), *_experience_verdict(result)]
    if verdict.NO_ABSENCES in result.notices or verdict.lacks_absences(relation):
        return [Verdict("bad", verdict.NO_ABSENCES), Verdict("plain" if level == "good" else level, text)]
    return [Verdict(level, text)]


def notices(result: Result) -> list[str]:
    """Those that no verdict repeats."""
    return [notice for notice in result.notices if notice != verdict.NO_ABSENCES]


def _model_verdict(result: Result) -> Verdict:
    if (found := result.findings) is None:
        return Verdict("plain", "Model not checked: fit the table again to see whether the model suits it.")
    if found:
        return Verdict("bad", f"{verdict.faults(found)} Edges may be wrong however sure they look.")
    if result.settings.get("hidden"):
        return Verdict(
            "good", "Model checks passed. They cannot see feedback, or a hidden cause that looks like an edge."
        )
    return Verdict("good", "Model checks passed. They cannot see a hidden common cause or feedback.")


def _experience_verdict(result: Result) -> list[Verdict]:
    if not result.experience or not tables.summary_edges(result)["rests_on"].isin(directions.NOT_FROM_THIS_TABLE).any():
        return []
    text = (
        f"The table does not bear the model out closely enough to trust its directions, so {result.experience:.0%} of"
        " the draws take their order from experience with other real tables. Say which columns come first, with tiers"
        " (--tiers): nothing else helps as much."
    )
    return [Verdict("plain", text)]


def order_questions(result: Result) -> list[str]:
    """The facts about a table's order that would settle the most."""
    if result.relation is not None or result.posterior is None:
        return []
    within_steps = (result.unrolled or result).edge_matrix[: len(result.names), : len(result.names)]
    return [
        f"Does {result.names[node]!r} come before or after {'each of ' * (len(others) > 1)}"
        f"{listing([result.names[other] for other in others])}?"
        for node, others in directions.worth_placing(within_steps, MOST_QUESTIONS)
    ]


def _run_verdict(result: Result) -> Verdict:
    if not result.complete:
        return Verdict("bad", "Incomplete: the run was stopped early. Run it to the end before you rely on it.")
    if result.converged is False:
        return Verdict("bad", "Not converged: do not report these numbers yet. The first notice says why.")
    if result.converged and result.stacked:
        return Verdict("good", _repeats(result))
    if result.converged:
        draws, diagnosis = result.draws, result.diagnosis
        assert draws is not None and diagnosis is not None
        who = "the halves of the one chain" if draws.shape[0] == 1 else f"the {draws.shape[0]} chains"
        if result.resampled:
            who = "on average, the chains of one resample"
        return Verdict("good", f"Converged: {who} agree on every edge to within {diagnosis.edge_gap:.2f}.")
    if result.kind == "posterior" and "edges" not in result.arrays:
        return Verdict("plain", f"Graphs sampled by {result.method}, which were not checked for convergence.")
    if result.kind == "posterior":
        return Verdict("good", "Exact: the posterior was enumerated, so there are no chains to compare.")
    if result.kind == "search":
        return Verdict(
            "plain",
            f"A search: this is the best theory found (log score {result.log_score:,.1f}). Others may be nearly as"
            " good; method mcmc weighs them all.",
        )
    if result.bootstrapped:
        count = result.settings["bootstrap"]
        return Verdict("plain", f"A bootstrap: how often {result.method} found each edge in {count:,} resamples.")
    return Verdict("plain", f"A point estimate by {result.method}, with no measure of its uncertainty.")


def _repeats(result: Result) -> str:
    text = (
        f"Converged: another seed would move {result.details['unsteady']:.1%} of the pairs above {diagnostics.LIKELY}"
        f" by more than {diagnostics.MOST_EDGE_GAP}."
    )
    gap = result.need(result.diagnosis, "diagnostics").class_gap or 0
    rough = (
        f" Classes and their rates are rough: two halves of the chains differ by up to {gap:.2f} on sharing a class."
    )
    return text + rough * (gap > diagnostics.MOST_CLASS_GAP)


def parted(remedy: str) -> tuple[str, str]:
    """A remedy's sentence, and its lines to paste."""
    sentence, _, lines = remedy.partition("\n")
    return sentence, textwrap.dedent(lines)


def strong_laws(result: Result) -> pd.DataFrame:
    """The laws that are not weak, those that account for most edges first, with a column that marks the `vague`."""
    laws = result.laws
    laws["vague"] = (laws["upper"] - laws["lower"] > VAGUE * np.maximum(2 * laws["rate"] * has_counts(result), 1)) | (
        laws["lower"] < laws["rate"] / 100
    )
    edges = (laws["rate"] * laws["pairs"]).sort_values(ascending=False, kind="stable")
    laws = laws.loc[edges.index]
    return laws[(laws["rate"] > WEAK * laws["rate"].max()) | (edges > WEAK * edges.sum())]


def _some(title: str, shown: int, total: int, which: str) -> str:
    return title if shown == total else f"{title} ({which} {shown} of {total:,})"


def theory(result: Result) -> dict[str, list[str]]:
    """A few lines under each of a few titles."""
    parts = _edge_lines(result) if result.relation is None else {}
    if result.hidden_names:
        parts["Hidden common causes"] = hidden_lines(result)
    if questions := order_questions(result):
        parts["What would settle most directions, given as tiers"] = questions
    if leads_with_classes(result) or (result.kind == "search" and hasattr(result, "classes")):
        parts |= _class_lines(result)
        if result.layers:
            parts["Relations that are alike"] = [listing(names) for names in groups(result) if len(names) > 1]
        if result.relation is not None and (rules := result.rules(MOST_LINES if result.layers else MOST_QUESTIONS)):
            parts["The strongest rules"] = rules
    elif hasattr(result, "classes"):
        parts["Classes"] = ["No division of the nodes into classes is clear."]
    return parts | {"Column types": _type_lines(result)} if hasattr(result, "types") else parts


def groups(result: Result) -> list[list[Name]]:
    """The names of the relations in each group."""
    return [names.tolist() for names in result.relation_groups.groupby(result.relation_groups).groups.values()]


def hidden_lines(result: Result) -> list[str]:
    return [
        f"{name.capitalize()} acts on {listing(children, 12)}, with probability {number(chance)}"
        + ("" if pd.isna(own) else f", like a node of class {own}")
        for name, children, chance, own in (result.hidden.itertuples() if result.hidden_names else ())
    ]


def _type_lines(result: Result) -> list[str]:
    members = {kind: result.types.index[result.types == kind].tolist() for kind in TYPES}
    return [f"{len(names):,} {kind}: {listing(names, 12)}" for kind, names in members.items() if names]


def association(sign: int, strength: float) -> str:
    """Such as +0.42, or 0.42 where a nominal column leaves it without a sign."""
    return f"{sign * strength:+.2f}" if sign else f"{strength:.2f}"


def _compared(result: Result, *ends: int) -> str:
    """What a sign compares, where an end is one of two words."""
    assert result.table is not None
    levels = [compared_levels(result.table.shown_columns[end]) for end in ends]
    said = " and ".join(f"{pair[1]!r} against {pair[0]!r}" for pair in levels if pair)
    return f" for {said}" if said else ""


def _lags(result: Result, source: int, target: int) -> str:
    """The likeliest, and any other that is more probable than not."""
    unrolled = result.need(result.unrolled, "lags")
    chances = unrolled.window.by_lag(unrolled.edge_matrix)[:, source, target]
    return " and ".join(str(lag) for lag, chance in enumerate(chances) if chance > 0.5 or lag == chances.argmax())


def _class_lines(result: Result) -> dict[str, list[str]]:
    members = result.classes.groupby(result.classes).groups
    largest = sorted(sorted(members, key=lambda label: -len(members[label]))[:MOST_LINES])
    sides = {label: f" ({title})" for label, title in tables.class_sides(result).items()}
    classes = [
        f"Class {label}{sides.get(label, '')} has {counted(len(members[label]), 'node')}:"
        f" {listing(members[label].tolist(), 8)}"
        for label in largest
    ]
    lines = {_some("Classes", len(largest), len(members), "the largest"): classes}
    if result.relation is not None and len(members) > MOST_LINES:
        coarse = result.classes.groupby(result.coarse_classes())
        lines["Coarse classes"] = [
            f"Coarse class {label} has {counted(len(own), 'node')}, in class {listing(np.unique(own).tolist(), 20)}"
            for label, own in coarse
        ]
    return lines if result.layers else lines | _law_lines(result)


def _law_lines(result: Result) -> dict[str, list[str]]:
    strong = strong_laws(result)
    linked = "is linked to" if result.undirected else "has an edge to"
    measure = "a mean count of" if has_counts(result) else "probability"
    shown = strong[~strong["vague"]].head(MOST_LINES)
    laws = [
        f"A node of class {law.source_class} {linked} a given node of class {law.target_class} with"
        f" {measure} {number(law.rate)} (95%: {interval(law.lower, law.upper)})"
        for law in shown.itertuples()
    ]
    if vague := int(strong["vague"].sum()):
        laws.append(f"Too uncertain to state: {counted(vague, 'rate')}")
    return {f"Edge rates ({len(shown)} of {len(result.laws):,} shown)": laws}


def _edge_lines(result: Result) -> dict[str, list[str]]:
    edges = tables.summary_edges(result)
    weighed = result.kind == "posterior"
    first = edges.nlargest(MOST_LINES, "linked")
    lines = [
        f"{result.names[edge.source]!r} {'->' if edge.identified else '--'} {result.names[edge.target]!r}"
        + (f" at lag {_lags(result, edge.source, edge.target)}" if result.unrolled else "")
        + (f", linked with probability {number(edge.linked)}" if weighed else "")
        + (f", strength {association(edge.sign, edge.strength)}" if "strength" in edges else "")
        + (_compared(result, edge.source, edge.target) if getattr(edge, "sign", 0) else "")
        + (f", direction from {REASONS[edge.rests_on]}" if edge.identified else ", direction not identified")
        for edge in first.itertuples()
    ]
    return {_some("Edges", len(first), len(edges), "the surest" if weighed else "the first"): lines}
