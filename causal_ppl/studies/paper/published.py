"""The figures that Krajewska (2021) prints, and ours beside them."""

import math

import numpy as np
import pandas as pd

from causal_ppl.studies import activators
from causal_ppl.studies.activators import QUESTIONS
from causal_ppl.studies.paper.experiment import ADDED, PHASES, SEARCHES, true_score

# (method, phase, after the interaction, start) -> mean and standard deviation of F1, from sections 5.4 and 5.5.
# The paper's starts A, B and C are "full", "random" and "empty": its text has A and C the other way round from the
# code that made its figures.
F1 = {
    ("q1", 6, False, "all"): (0.08, 0.25),
    ("q1", 6, True, "all"): (0.72, 0.33),
    ("q1", 7, False, "all"): (0.52, 0.42),
    ("q1", 7, True, "all"): (0.68, 0.32),
    ("q1", 7, True, "full"): (0.92, 0.02),
    ("q1", 7, True, "random"): (0.83, 0.12),
    ("q1", 7, True, "empty"): (0.27, 0.15),
    ("q2", 7, False, "all"): (0.76, 0.29),
    ("q2", 7, True, "all"): (0.88, 0.03),
    ("q2", 7, True, "full"): (0.91, 0.03),
    ("q2", 7, True, "random"): (0.88, 0.03),
    ("q2", 7, True, "empty"): (0.87, 0.03),
}
# Table 1: the mean answer of 37 students, from 0 (definitely not) to 10 (definitely yes), as [question, phase].
HUMANS = np.array(
    [
        [7.28, 4.17, 7.28, 2.39, 6.28, 2.11, 7.94],
        [3.00, 4.94, 3.00, 2.89, 2.78, 3.39, 2.59],
        [7.11, 3.78, 7.11, 3.33, 3.73, 2.94, 4.17],
        [6.22, 5.89, 6.22, 7.44, 2.33, 7.28, 0.67],
    ]
)
TRUE_SCORE, DAGS = 5.16e-12, 1.4e103  # both printed for phase 7, in section 6


def count_dags(nodes: int) -> int:
    """Robinson's recursion."""
    counts = [1]
    for d in range(1, nodes + 1):
        counts.append(
            sum((-1) ** (i + 1) * math.comb(d, i) * 2 ** (i * (d - i)) * counts[d - i] for i in range(1, d + 1))
        )
    return counts[-1]


def comparison(probe: pd.DataFrame) -> pd.DataFrame:
    ours = probe[probe["activation"] == 1].set_index(["method", "phase", "interaction", "start"])
    rows = []
    for key, printed in F1.items():
        method, phase, interaction, start = key
        when = "after" if interaction else "before"
        where = "all starts" if start == "all" else f"{start} start"
        rows.append((f"F1 of {method}, phase {phase} {when}, {where}", *printed, *ours.loc[key, ["f1", "f1_sd"]]))
    for phase in (7, 5):
        score = math.exp(true_score(activators.task(phase)))
        rows.append(
            (f"Score of the true pair, phase {phase}", TRUE_SCORE if phase == 7 else np.nan, np.nan, score, np.nan)
        )
    rows.append(("DAGs on 24 nodes", DAGS, np.nan, float(count_dags(24)), np.nan))
    return pd.DataFrame(rows, columns=["quantity", "paper", "paper_sd", "ours", "ours_sd"])


def questions(probe: pd.DataFrame) -> pd.DataFrame:
    """Tables 1 and 2, all on a scale from 0 (no) to 1 (yes): a search's share of chains, or a probability."""
    asked = probe[(probe["activation"] == 1) & probe["interaction"] & probe["start"].isin(["all", ""])]
    ours = asked.set_index(["method", "phase"])
    rows = []
    for phase in PHASES:
        task = activators.task(phase)
        for number, question in enumerate(QUESTIONS):
            # In Table 2 the paper's model says yes only to an activator probe's effect on a reactor.
            said = question == "x activates r" and task.classes[task.probe] == activators.ACTIVATOR
            row = {"phase": phase, "question": question, "ideal": int(task.graph[task.questions[question]])}
            row |= {"humans": HUMANS[number, phase - 1] / 10, "paper": int(said)}
            rows.append(row | {method: ours[question].get((method, phase)) for method in (*SEARCHES, *ADDED)})
    return pd.DataFrame(rows)
