"""The warnings: that the chains disagree, with the answers that can still be used, and that the model is wrong."""

from typing import Any

from causal_ppl.checks.reporting.finding import Finding
from causal_ppl.data.knowledge import Evidence
from causal_ppl.data.names import listing
from causal_ppl.data.relation.pair_codes import ABSENT, PRESENT, UNKNOWN
from causal_ppl.data.relation.relation import Relation
from causal_ppl.results.diagnostics import MOST_CLASS_GAP, MOST_EDGE_GAP, Diagnosis, compared_pairs

NO_ABSENCES = (
    "No pair is known to be absent, so nothing here can teach how rare an edge is, and unknown pairs will look far too"
    ' likely. If the other pairs were looked for and not found, say so with --unlisted absent (unlisted="absent").'
)
DOUBTED = "was left out of"  # in the notice of any link that the model's misfit could explain
ONE_CHAIN = "With one chain, only its two halves could be compared. Run several to detect a missed mode."
_INCOMPLETE = "The run is incomplete:"
_UNCONVERGED = "The chains have not converged:"
_UNSTEADY = "The stacked probabilities may not repeat:"
_ANSWERS = {
    "edges": ("Edge probabilities", MOST_EDGE_GAP),
    "classes": ("Same-class probabilities", MOST_CLASS_GAP),
}


def lacks_absences(relation: Relation) -> bool:
    return not relation.total(ABSENT) and relation.total(PRESENT) > 0 and relation.total(UNKNOWN) > 0


def _usable(part: str, nodes: list[int], evidence: Evidence) -> str:
    what, gap = _ANSWERS[part]
    if not nodes:
        return f"{what} agree between the chains to within {gap}, and can be used as rough values."
    names = listing([evidence.names[i] for i in nodes])
    size = len(evidence.names)
    where = f"{what} are unsettled at {len(nodes):,} of {size:,} nodes: {names}."
    if isinstance(evidence, Relation) and compared_pairs(evidence) is not None:
        return f"{where} Only a sample of pairs was compared, so there may be more."
    if len(nodes) > size / 3:
        return f"{where} That is too many to use any."
    return f"{where} Those among the other nodes agree to within {gap}, and can be used as rough values."


def is_about_convergence(notice: str) -> bool:
    return notice.startswith((_INCOMPLETE, _UNCONVERGED, _UNSTEADY))


def incomplete(reason: str) -> str:
    return f"{_INCOMPLETE} {reason}. The result holds what had been found by then."


def disagreement(diagnosis: Diagnosis) -> str:
    more = f", and {len(diagnosis.problems) - 3} more checks fail" if len(diagnosis.problems) > 3 else ""
    return f"{_UNCONVERGED} {'; '.join(diagnosis.problems[::-1][:3])}{more}."


def not_converged(diagnosis: Diagnosis, evidence: Evidence, settings: dict[str, Any]) -> str:
    if "folds" in settings:
        return (
            f"{_UNSTEADY} {diagnosis.problems[0]}. Do not report them yet. Run with"
            f" more chains (this run had {settings['chains']:,})."
        )
    usable = [_usable(part, nodes, evidence) for part, nodes in diagnosis.unsettled.items()]
    rest = "anything else" if any("can be used" in sentence for sentence in usable) else "these numbers"
    had = {name: f" (this run had {settings[name]:,})" for name in ("iterations", "temperatures") if settings.get(name)}
    tempered = f" and temperatures{had['temperatures']}" if "temperatures" in had else ""
    unordered = isinstance(evidence, Relation) and evidence.kind != "directed"
    return " ".join(
        [
            disagreement(diagnosis),
            *usable,
            f"Do not report {rest} yet. Run with more iterations{had.get('iterations', '')}{tempered}, or add what you"
            f" know through {'classes' if unordered else 'tiers or classes'}.",
        ]
    )


def faults(found: tuple[Finding, ...]) -> str:
    return f"The model does not fit: {', '.join(dict.fromkeys(finding.check for finding in found))}."


def misfit(found: tuple[Finding, ...]) -> str:
    """For the terminal, so it says which cells are meant."""
    told = (f"{one.finding} {one.remedy}\n{one.where}".strip() for one in found)
    return "\n\n".join([f"{faults(found)} See result.checks.", *told])
