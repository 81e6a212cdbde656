"""The summary graph of draws that are of two shapes."""

import numpy as np
import pytest

import causal_ppl as cp
from causal_ppl.graphs import dags
from causal_ppl.model.problem import Problem
from causal_ppl.results import build
from causal_ppl.results.draws import Draws, pack

PROBLEM = Problem.pose(cp.Table(np.random.default_rng(0).normal(size=(30, 4))), search=False, prior=cp.SparsePrior())


def summarised(*shapes):
    """From (how many draws, their edges)."""
    graphs = np.array([[dags.from_pairs(4, np.array(edges)) for count, edges in shapes for _ in range(count)]] * 2)
    draws = Draws({}).with_graphs(pack(graphs), None)
    return build.from_draws(PROBLEM, draws, kind="posterior", settings={}, diagnosis=build.diagnosed(PROBLEM, draws))


def test_it_states_no_collider_that_no_draw_has(tmp_path):
    """The likelier directions make 0 -> 2 <- 3. Every draw with both of those links 0 and 3 as well."""
    result = summarised(
        (3, [(0, 1), (0, 2), (1, 2), (1, 3), (2, 3)]),
        (3, [(3, 1), (3, 2), (1, 2), (1, 0), (2, 0)]),
        (1, [(1, 0), (2, 0), (1, 2), (1, 3), (2, 3)]),
        (3, [(3, 0), (3, 1), (3, 2), (0, 2), (1, 2)]),
    )
    assert result.edges.loc[0, 2] == result.edges.loc[3, 2] == pytest.approx(0.6)
    assert dags.summary_dag(result.edge_matrix, 0.5)[[0, 3], 2].all()
    result.save(tmp_path / "result.nc")
    for own in (result, cp.load(tmp_path / "result.nc")):
        cpdag = own.cpdag().to_numpy()
        assert cpdag.sum() == 10 and (cpdag == cpdag.T).all()
        assert set(own.dag().edges) == set(own.graph().edges)


def test_it_keeps_a_collider_that_the_draws_do_have():
    result = summarised((6, [(0, 2), (3, 2)]), (2, [(2, 0), (2, 3)]), (2, [(2, 0), (3, 2)]))
    assert set(result.graph().edges) == {(0, 2), (3, 2)}
