"""Prior probabilities for edges, against enumeration."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sampler_cases import BGE, block, random_relation, random_table
from scipy.special import softmax

import causal_ppl as cp
from causal_ppl import cli
from causal_ppl.inference.mcmc.beliefs import weighted
from causal_ppl.inference.reference.exact import enumerate_states
from causal_ppl.model.problem import Problem

pytestmark = pytest.mark.filterwarnings("ignore::causal_ppl.ModelWarning", "ignore::causal_ppl.ConvergenceWarning")
TABLE = random_table(3, 4, "continuous", rows=15)
CASES = {
    "one": {"beliefs": {(2, 0): 0.8}},
    "both ways": {"beliefs": {(0, 1): 0.3, (1, 0): 0.6, (2, 3): 0.02}},
    "a sure link": {"beliefs": {(0, 1): 0.3, (1, 0): 0.7}},
    "a chain": {"beliefs": {(3, 2): 0.9, (2, 1): 0.7, (1, 0): 0.95, (0, 3): 0.05}},
    "with knowledge": {"beliefs": {(0, 1): 0.5, (1, 2): 0.1}, "tiers": [[0], [1, 2]], "required": [(3, 2)]},
    "without classes": {"beliefs": {(2, 0): 0.8, (2, 1): 0.6}, "prior": cp.SparsePrior(beta=(1, 3))},
}


def without_data(size):
    values = np.random.default_rng(0).normal(size=(10, size))
    return cp.Table(values, targets=pd.DataFrame(np.ones((10, size), bool)))


@pytest.mark.parametrize("case", CASES)
def test_the_enumerated_prior_gives_each_edge_its_belief(case):
    edges = cp.fit(without_data(4), "exact", **{"prior": block(), **BGE} | CASES[case]).edges
    for pair, belief in CASES[case]["beliefs"].items():
        assert edges.loc[pair] == pytest.approx(belief, abs=1e-4)


def test_one_belief_is_jeffreys_rule():
    options = {"prior": block(), **BGE}
    prior = cp.fit(without_data(4), "exact", **options).edges.loc[2, 0]
    plain = cp.fit(TABLE, "exact", **options).edges.loc[2, 0]
    believing = cp.fit(TABLE, "exact", beliefs={(2, 0): 0.8}, **options).edges.loc[2, 0]
    bayes_factor = plain / (1 - plain) * (1 - prior) / prior
    assert believing / (1 - believing) == pytest.approx(4 * bayes_factor, rel=1e-4)


@pytest.mark.parametrize("case", CASES)
def test_the_sampler_agrees_with_enumeration(case):
    """Under the weights that it found, to Monte Carlo error; and those weights move no edge by much."""
    options = {"prior": block(), **BGE} | CASES[case]
    problem = Problem.pose(TABLE, search=False, **options)
    states = enumerate_states(replace(problem, knowledge=replace(problem.knowledge, beliefs=None)))
    chances = softmax(states.log_joint + (states.graphs * weighted(problem).edge_weights).sum(axis=(1, 2)))
    wanted = np.tensordot(chances, states.graphs, 1)
    found = cp.fit(TABLE, iterations=8000, **options)
    assert (np.abs(found.edges - wanted) <= 4.5 * found.errors + 1e-3).all(axis=None)
    assert np.abs(cp.fit(TABLE, "exact", **options).edges - wanted).max(axis=None) < 0.02


def test_beliefs_hold_in_a_larger_table_with_inferred_hyperparameters():
    beliefs = {(0, 1): 0.8, (1, 2): 0.6, (5, 4): 0.03, (7, 9): 0.95}
    found = cp.fit(without_data(10), beliefs=beliefs, iterations=8000).predict(list(beliefs))
    assert np.abs(found.to_numpy() - list(beliefs.values())).max() < 0.04


def test_every_form_and_the_ends_of_the_range_mean_the_same():
    def edges(**options):
        return cp.fit(TABLE, "exact", prior=block(), **BGE, **options).edges

    wanted = edges(beliefs={(0, 1): 0.4}, required=[(2, 3)], forbidden=[(1, 2)])
    rows = [(0, 1, 0.4), (2, 3, 1), (1, 2, 0)]
    frame = pd.DataFrame(rows, columns=["source", "target", "probability"])
    series = frame.set_index(["target", "source"])["probability"]
    for beliefs in (
        rows,
        iter(rows),
        frame,
        frame.iloc[:, ::-1],
        series,
        frame.pivot(index="source", columns="target", values="probability"),
    ):
        assert np.allclose(edges(beliefs=beliefs), wanted)


def test_an_earlier_result_can_be_the_prior():
    options = {"prior": block(), **BGE}
    earlier = cp.fit(TABLE, "exact", **options).edges
    assert np.abs(cp.fit(without_data(4), beliefs=earlier, **options).edges - earlier).max(axis=None) < 0.05


@pytest.mark.parametrize("method", ["mcmc", "exact"])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"beliefs": {(0, 1): 80}}, "0 -> 1 is 80, and must be a probability"),
        ({"beliefs": {(0, 1): "high"}}, "must be a probability"),
        ({"beliefs": {(0, 1): np.nan}}, "must be a probability"),
        ({"beliefs": {(0, 9): 0.5}}, "unknown node 9"),
        ({"beliefs": [(0, 1)]}, "source, target and probability"),
        ({"beliefs": {0: 0.5}}, "not a .source, target. pair"),
        ({"beliefs": [(0, 1, 0.2), (0, 1, 0.3)]}, "both 0.2 and 0.3"),
        ({"beliefs": {(0, 0): 0.5}}, "self-loop"),
        ({"beliefs": {(0, 1): 0.8, (1, 0): 0.5}}, "add up to 1.3"),
        ({"beliefs": {(0, 1): 0.5}, "tiers": [[1], [0]]}, "later tier"),
        ({"beliefs": {(0, 1): 0.5}, "required": [(0, 1)]}, "is required, and beliefs doubts it"),
        ({"beliefs": {(0, 1): 0.9, (1, 2): 0.9, (2, 0): 0.9}}, "contradict one another"),
        ({"beliefs": {(0, 1): 0.05}, "classes": {0: "a", 1: "a"}}, "contradict one another"),
    ],
)
def test_beliefs_that_cannot_hold_are_refused(method, options, message):
    with pytest.raises(cp.InputError, match=message):
        cp.fit(TABLE, method, prior=block(), **options)


def test_they_are_refused_where_they_would_be_dropped():
    with pytest.raises(cp.InputError, match="table's edges"):
        cp.fit(random_relation(0, 4), beliefs={(0, 1): 0.5})
    with pytest.raises(cp.InputError, match="cannot honour the option 'beliefs'"):
        cp.fit(TABLE, "boss", beliefs={(0, 1): 0.5})


def test_a_checkpoint_knows_its_beliefs(tmp_path):
    options = {"iterations": 50, "checkpoint": tmp_path / "run.nc"}
    cp.fit(TABLE, beliefs={(0, 1): 0.5}, **options)
    for other in (None, {(0, 1): 0.6}):
        with pytest.raises(cp.InputError, match="differs in 'knowledge'"):
            cp.fit(TABLE, beliefs=other, **options)


def test_the_command_reads_them_from_a_file(tmp_path, capsys):
    pd.DataFrame(TABLE.values, columns=list("abcd")).to_csv(tmp_path / "data.csv", index=False)
    call = ["fit", str(tmp_path / "data.csv"), "--beliefs", str(tmp_path / "b.csv"), "--out", str(tmp_path / "out")]
    (tmp_path / "b.csv").write_text("Target;Source;Probability\nb;a;0,8\nc;d;1\n")
    assert cli.main([*call, "--iterations", "100"]) == 0
    result = cp.load(tmp_path / "out" / "result.nc")
    assert result.settings["beliefs"] == [["a", "b", 0.8], ["d", "c", 1]] and result.edges.loc["d", "c"] == 1
    (tmp_path / "b.csv").write_text("source,target,probability\na,b,0.8\nc,d,\n")
    assert cli.main(call) == 2
    assert "line 3" in capsys.readouterr().err
