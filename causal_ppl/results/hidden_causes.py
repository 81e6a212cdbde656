"""The hidden causes that a summary shows. They have no names, so each draw's are matched to them by their children."""

from typing import NamedTuple

import numpy as np
from scipy.special import betaln

from causal_ppl.results.draws import Draws

_MOST_DRAWS = 400
_LEAST_OVERLAP = 0.5  # as a Jaccard index; a match has more


class HiddenSummary(NamedTuple):
    children: np.ndarray  # [cause, d] bool
    probabilities: np.ndarray  # [cause] the share of the draws that have a cause of about those children


def summarised(draws: Draws, confounded: np.ndarray) -> HiddenSummary:
    """Those that are more probable than not, starting from the draw that is nearest to the `confounded` matrix."""
    found: dict[tuple[bool, ...], float] = {}
    if draws.children is not None and (confounded > 0.5).any():
        drawn = np.array([draws.children[spot] for spot in draws.spots(_MOST_DRAWS)])
        for children in min(drawn, key=lambda own: np.abs(np.triu(own.T @ own - confounded, 1)).sum()):
            overlaps = (drawn & children).sum(axis=2) / np.maximum((drawn | children).sum(axis=2), 1)
            matches = drawn[np.arange(len(drawn)), overlaps.argmax(axis=1)][overlaps.max(axis=1) > _LEAST_OVERLAP]
            if 2 * len(matches) > len(drawn) and (usual := matches.mean(axis=0) > 0.5).sum() > 1:
                found[tuple(usual)] = len(matches) / len(drawn)
    ranked = sorted(found, key=lambda own: (sum(own), own), reverse=True)
    return HiddenSummary(np.array(ranked, bool).reshape(-1, draws.nodes), np.array([found[own] for own in ranked]))


def likeliest_class(draws: Draws, classes: np.ndarray, dag: np.ndarray, children: np.ndarray) -> int | None:
    """Where the block model would seat a root with these children, in the summary. None is a class of its own."""
    if draws.shapes is not None:  # Every class is given.
        return None
    alpha, b1, b2 = (np.median((draws.scalars | draws.given)[name]) for name in ("alpha", "b1", "b2"))
    members = np.eye(classes.max() + 1)[classes]
    sizes, reached = members.sum(axis=0), children @ members
    present = b1 + members.T @ dag @ members
    absent = b2 + np.outer(sizes, sizes) - members.T @ dag @ members

    def log_links(b1: np.ndarray | float, b2: np.ndarray | float) -> np.ndarray:
        """[class] of its edges with each, under these shapes."""
        return betaln(b1 + reached, b2 + sizes - reached) - betaln(b1, b2)

    best, most = None, np.log(alpha / (len(sizes) + 1)) + log_links(b1, b2).sum()
    for own in range(classes[children].min()):
        later = np.arange(len(sizes)) > own
        shapes = (np.where(later, counts[own], counts[:, own]) for counts in (present, absent))
        if (log_chance := np.log(sizes[own]) + np.delete(log_links(*shapes), own).sum()) > most:
            best, most = own, log_chance
    return best
