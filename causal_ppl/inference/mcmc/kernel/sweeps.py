"""The kernel: sweeps of every move, at each rung of a ladder of temperatures, with swaps between the rungs."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from causal_ppl.inference.mcmc.kernel import state as names
from causal_ppl.inference.mcmc.kernel.density import log_classes, log_coefficients, log_edges
from causal_ppl.inference.mcmc.kernel.graph import total_score
from causal_ppl.inference.mcmc.kernel.moves import hidden_causes
from causal_ppl.inference.mcmc.kernel.moves.class_order import redraw_order
from causal_ppl.inference.mcmc.kernel.moves.hyperparameters import update_hyperparameters
from causal_ppl.inference.mcmc.kernel.moves.jump import jump_nodes
from causal_ppl.inference.mcmc.kernel.moves.node_class import redraw_classes
from causal_ppl.inference.mcmc.kernel.moves.parents import redraw_parents, swap_parents
from causal_ppl.inference.mcmc.kernel.moves.partitions import Partitions, sweep_partitions
from causal_ppl.inference.mcmc.kernel.moves.reinsertion import reinsert_nodes
from causal_ppl.inference.mcmc.kernel.moves.reversal import reverse_edges
from causal_ppl.inference.mcmc.kernel.moves.split_merge import split_or_merge
from causal_ppl.inference.mcmc.kernel.moves.triangles import redraw_triangles
from causal_ppl.inference.mcmc.kernel.moves.unknowns import update_score
from causal_ppl.inference.mcmc.kernel.moves.whole_graph import redraw_graph
from causal_ppl.inference.mcmc.kernel.replicas import Replicas, recount, replica, score_graph
from causal_ppl.inference.mcmc.kernel.state import (
    EDGES,
    ClassPrior,
    ListedPairs,
    ScoredTable,
    State,
    Target,
    Temperature,
)
from causal_ppl.jit.kernels import Kernel, compiled
from causal_ppl.jit.references import by_reference
from causal_ppl.model.scores.bge.hidden import HiddenCauses, first_cause

EXCESS, TERMS = 4, 5  # the term of a log density that only rung 0 has; how many terms there are
_FULL_PERIOD = 3  # To pay for any revisits, the moves that reverse edges go over all nodes once in this many sweeps.


class Ladder(NamedTuple):
    """Rung 0 is the density that is wanted, and each later one is hotter.

    Only rung 0 redraws a table's blank cells. The others keep one imputation, and a swap makes up for the difference.
    """

    temperatures: np.ndarray  # [rung, 4] the fields of Temperature
    replica: np.ndarray  # [rung] which replica is there
    terms: np.ndarray  # [replica, TERMS] what those fields multiply in its log density, and then EXCESS
    swap_chance: np.ndarray  # [rung] the summed probabilities of accepting a swap with the next
    was_hottest: np.ndarray  # [replica] bool: it has been on the last rung since it was last on the first
    round_trips: np.ndarray  # [1] how often such a replica has come down to the first


class Recording(NamedTuple):
    """Rung 0 after each of some sweeps."""

    sweeps: np.ndarray  # [draw] their numbers, in increasing order
    log_density: np.ndarray  # [draw] at temperature 1, without the hyperpriors
    hyper: np.ndarray
    unknowns: np.ndarray
    classes: np.ndarray
    graphs: np.ndarray  # [draw, source, byte] packed
    children: np.ndarray  # this and the next as in Draws
    covariances: np.ndarray


@compiled
def _measure(prior: ClassPrior, evidence: Any, state: State, terms: np.ndarray) -> None:
    terms[0] = log_classes(prior, state.blocks)
    terms[1] = log_edges(prior, state.blocks) + log_coefficients(evidence, prior, state.blocks)
    terms[2] = total_score(state.graph)
    terms[3] = -state.blocks.totals[EDGES]


@compiled
def _swap_rungs(rng: Generator, ladder: Ladder, sweep: int, first: int) -> None:
    """From the `first` rung on.

    Even and odd pairs of rungs take turns, so a replica keeps its direction until refused (Syed et al. 2022).
    """
    temperatures, at = ladder.temperatures, ladder.replica
    for rung in range(first, len(at) - 1):
        colder, hotter = ladder.terms[at[rung]], ladder.terms[at[rung + 1]]
        log_ratio = 0.0 if rung else hotter[EXCESS] - colder[EXCESS]
        for i in range(4):
            log_ratio += (temperatures[rung, i] - temperatures[rung + 1, i]) * (hotter[i] - colder[i])
        if rung % 2 == sweep % 2:
            chance = math.exp(min(log_ratio, 0.0))
            ladder.swap_chance[rung] += chance
            if rng.random() < chance:
                at[rung], at[rung + 1] = at[rung + 1], at[rung]
    ladder.round_trips[0] += ladder.was_hottest[at[0]]
    ladder.was_hottest[at[0]], ladder.was_hottest[at[-1]] = False, True


@compiled
def _record(state: State, terms: np.ndarray, recording: Recording, draw: int) -> None:
    recording.log_density[draw] = terms[0] + terms[1] + terms[2] + terms[EXCESS]
    for i, value in enumerate(state.blocks.hyper):
        recording.hyper[draw, i] = value
    for i, value in enumerate(state.graph.unknowns):
        recording.unknowns[draw, i] = value
    for node, own in enumerate(state.blocks.classes):
        recording.classes[draw, node] = own
    for node in range(len(state.graph.parents)):
        for parent, present in enumerate(state.graph.parents[node]):
            if present:
                recording.graphs[draw, parent, node // 8] |= 1 << node % 8


@compiled
def _record_causes(table: ScoredTable, hidden: HiddenCauses, recording: Recording, draw: int) -> None:
    rows = 0.0
    for count in hidden.counts:
        rows += count
    for cause in range(hidden.present[0]):
        at = first_cause(hidden) + cause
        for node in range(len(table.status)):
            recording.children[draw, cause, node] = hidden.equations[table.scorer.start[node], at] != 0
        for cells in hidden.rows:
            for column in range(len(hidden.equations)):
                recording.covariances[draw, cause, column] += cells[at] * cells[column] / rows


class SweepArguments(NamedTuple):
    """What the kernel is handed."""

    prior: ClassPrior
    evidence: Any
    hot_evidence: Any  # on the rungs after the first
    has_two_tables: bool  # whether those two differ
    schedule: np.ndarray  # [move] how often it is made in a sweep
    revisits: np.ndarray  # nodes that get one more turn at the moves of single nodes, each as often as it is listed
    replicas: Replicas
    ladder: Ladder
    partitions: Partitions
    recording: Recording
    done: int  # The kernel makes the sweeps after this one,
    end: int  # up to and with this one.


def _run_sweeps(
    rng: Generator,
    given: SweepArguments,
    relation: ListedPairs | None,
    table: ScoredTable | None,
    causes: HiddenCauses | None,
) -> None:
    """The evidence comes once more as `relation` or `table`, because Numba leaves out the branches on a None.

    The moves are called from here directly, since it compiles them anew for every level of calls above them.
    """
    work = by_reference(given)
    schedule, revisits, ladder, recording = work.schedule, work.revisits, work.ladder, work.recording
    rungs = len(ladder.replica)
    draw = 0
    present = 0  # hidden causes
    if causes is not None:
        hidden = by_reference(causes)
    for index in range(rungs):
        state = by_reference(replica(work.replicas, index, 0))
        recount(work.prior, work.evidence, state.blocks, state.graph, state.scratch)
        score_graph(work.hot_evidence, state.graph)

    for sweep in range(work.done + 1, work.end + 1):
        wanted = draw < len(recording.sweeps) and recording.sweeps[draw] == sweep
        for rung, index in enumerate(ladder.replica):
            state = by_reference(replica(work.replicas, index, rung))
            row = ladder.temperatures[rung]
            evidence = work.hot_evidence if rung else work.evidence
            target = by_reference(Target(work.prior, evidence, Temperature(row[0], row[1], row[2], row[3])))
            if work.has_two_tables and rung == 0:
                score_graph(work.evidence, state.graph)
            if causes is not None and rung == 0 and len(hidden.counts):
                hidden_causes.take_up_causes(work.evidence.scorer, hidden)
                for _ in range(schedule[names.HIDDEN_PAIR]):
                    hidden_causes.redraw_pair(rng, target, state, hidden)
                present = hidden.present[0]
                for turn in range(present * schedule[names.HIDDEN_CHILDREN]):
                    hidden_causes.redraw_child(rng, target, state, hidden, turn % present)
                if present:
                    hidden_causes.impute_causes(rng, target, state, hidden, schedule[names.PARENTS] > 0)
            for _ in range(schedule[names.HYPER]):
                update_hyperparameters(rng, target, state)
            if relation is not None:
                for _ in range(schedule[names.NODE_CLASS]):
                    redraw_classes(rng, target, state)
            if table is not None:
                for _ in range(schedule[names.PARENTS]):
                    redraw_parents(rng, target, state)
                for _ in range(schedule[names.PARENT_SWAP]):
                    swap_parents(rng, target, state)
                for visit in range(-1, len(revisits)):
                    nodes = range(len(table.status)) if visit < 0 else range(revisits[visit], revisits[visit] + 1)
                    for _ in range(schedule[names.REINSERTION]):
                        reinsert_nodes(rng, target, state, nodes)
                    if visit < 0 and len(revisits) and sweep % _FULL_PERIOD:
                        continue
                    for _ in range(schedule[names.JUMP]):
                        jump_nodes(rng, target, state, nodes)
                    for _ in range(schedule[names.TRIANGLES]):
                        redraw_triangles(rng, target, state, nodes)
                for _ in range(schedule[names.REVERSAL]):
                    reverse_edges(rng, target, state)
                for turn in range(schedule[names.PARTITIONS] * (rung == 0)):
                    turns = sweep * schedule[names.PARTITIONS] + turn
                    sweep_partitions(rng, target, work.partitions, state.scratch, turns)
                    for _ in range(schedule[names.WHOLE_GRAPH]):
                        redraw_graph(rng, target, state, work.partitions)
                for _ in range(schedule[names.UNKNOWNS]):
                    update_score(rng, target, state)
            for _ in range(schedule[names.SPLIT_MERGE]):
                split_or_merge(rng, target, state)
            for _ in range(schedule[names.CLASS_ORDER]):
                redraw_order(rng, target, state)
            if rungs > 1 or wanted:
                if work.has_two_tables and rung == 1:
                    score_graph(work.evidence, state.graph)
                coldest_score = total_score(state.graph)
                if work.has_two_tables and rung <= 1:
                    score_graph(work.hot_evidence, state.graph)
                _measure(work.prior, work.evidence, state, ladder.terms[index])
                ladder.terms[index, EXCESS] = coldest_score - ladder.terms[index, 2]
            if causes is not None and rung == 0 and present:
                ladder.terms[index, EXCESS] += hidden.log_ratio[0]
                ladder.terms[index, EXCESS] += hidden_causes.log_prior(work.evidence.scorer, hidden)
                hidden_causes.put_down_causes(rng, target, state, hidden)
        if rungs > 1:
            _swap_rungs(rng, ladder, sweep, min(present, 1))
        if wanted:
            coldest = ladder.replica[0]
            _record(by_reference(replica(work.replicas, coldest, 0)), ladder.terms[coldest], recording, draw)
            if causes is not None:
                _record_causes(work.evidence, hidden, recording, draw)
            draw += 1


run_sweeps = Kernel(_run_sweeps, "its sampler")
