"""The world of Krajewska (2021): activators light up reactors, and three new objects arrive in each phase."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from causal_ppl.data.relation.relation import Relation
from causal_ppl.errors import InputError, positive, whole

ACTIVATOR, REACTOR = 0, 1
QUESTIONS = ("a activates x", "x activates a", "r activates x", "x activates r")


@dataclass(frozen=True)
class Task:
    """One test of the experiment. Objects are numbered in order of arrival, and the last three are new.

    classes: each object's true class, ACTIVATOR or REACTOR.
    graph: the true relation, cause in rows.
    seen: what the learner has observed: 1, 0, or NaN for a pair not yet tried.
    """

    classes: np.ndarray
    graph: np.ndarray
    seen: np.ndarray

    @property
    def names(self) -> list[str]:
        """A1, A2, R1, R2, R3, A3, ...: the letter is the true class, which no method reads."""
        return [f"{'AR'[kind]}{(self.classes[: i + 1] == kind).sum()}" for i, kind in enumerate(self.classes)]

    @property
    def relation(self) -> Relation:
        return Relation.from_matrix(pd.DataFrame(self.seen, self.names, self.names))

    @property
    def probe(self) -> int:
        """The new object x that the questions are about: a reactor in odd phases, an activator in even ones."""
        return len(self.classes) - 3

    @property
    def questions(self) -> dict[str, tuple[int, int]]:
        """The (source, target) pair behind each of QUESTIONS.

        a and r are the activator and the reactor of the phase before that x has not been touched against.
        """
        x = self.probe
        a, r = (x - 3, x - 1) if self.classes[x] == REACTOR else (x - 1, x - 3)
        return dict(zip(QUESTIONS, [(a, x), (x, a), (r, x), (x, r)], strict=True))

    def probe_scores(self, graphs: np.ndarray) -> dict[str, np.ndarray]:
        """F1, precision and recall over the probe's whole row and column, for each graph. 0 / 0 counts as 0."""

        def entries(graph: np.ndarray) -> np.ndarray:
            both = np.stack([graph[..., self.probe, :], graph[..., :, self.probe]], axis=-2)
            return np.delete(both, self.probe, axis=-1).astype(bool)

        said = entries(graphs)
        true = entries(self.graph)
        hits = (said & true).sum((-2, -1))
        guesses = said.sum((-2, -1))
        edges = true.sum()
        return {
            "f1": 2 * hits / np.maximum(guesses + edges, 1),
            "precision": hits / np.maximum(guesses, 1),
            "recall": hits / max(edges, 1),
        }


def task(phase: int, *, interaction: bool = True, activation: float = 1.0, seed: int = 0) -> Task:
    """The test in `phase` (1, 2, ...), with 3 * (phase + 1) objects.

    Every pair of the older objects has been tried. With `interaction`, so has the probe with one object of the
    other class from the phase before, in both directions. Each activator-to-reactor edge exists with probability
    `activation`, drawn once: one `seed` gives the same world in every phase.
    """
    count = 3 * (whole("phase", phase) + 1)
    if positive("activation", activation) > 1:
        raise InputError(f"activation is a probability of at most 1, not {activation!r}.")
    classes = np.resize([ACTIVATOR, ACTIVATOR, REACTOR, REACTOR, REACTOR, ACTIVATOR], count)
    # Filling a triangle row by row gives a pair the same draw however many objects follow.
    works = np.zeros((count, count), bool)
    works[np.tril_indices(count, -1)] = np.random.default_rng(seed).random(count * (count - 1) // 2) < activation
    graph = (classes[:, None] < classes) & (works | works.T)

    tried = np.eye(count, dtype=bool)
    tried[:-3, :-3] = True
    probe, partner = count - 3, count - 5
    tried[probe, partner] = tried[partner, probe] = interaction
    return Task(classes, graph, np.where(tried, graph, np.nan))
