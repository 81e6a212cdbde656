"""The graph in layers."""

import itertools

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.colors import to_hex
from matplotlib.patches import FancyBboxPatch, Polygon

import causal_ppl as cp
from causal_ppl.report.plots import dot_layout, layered


@pytest.fixture(scope="module")
def result():
    """age -> dose -> score <- age, and a weak pair that stands apart."""
    age, dose, score, left, right = np.random.default_rng(3).normal(size=(5, 300))
    dose += age
    columns = {"age": age, "$dose_$": dose, "<score>": score + age - dose, "left": left, "right": right + 0.15 * left}
    options = {"prior": cp.SparsePrior(beta=(1, 2)), "score": cp.BGe(scale=0.5), "draws": 200}
    return cp.fit(pd.DataFrame(columns), "exact", tiers=[["age"], ["$dose_$"], ["<score>"]], **options)


def texts(ax):
    return [text.get_text() for text in ax.texts]


@settings(max_examples=15)
@given(st.integers(1, 14), st.floats(0, 0.5), st.integers(0, 99))
def test_edges_run_one_way_between_boxes_that_do_not_overlap(size, rate, seed):
    rng = np.random.default_rng(seed)
    edges = rng.permutation(size)[np.argwhere(np.triu(rng.random((size, size)) < rate, 1))]
    boxes = rng.uniform((20, 20), (120, 40), (size, 2))
    layout = dot_layout.arranged(boxes, edges, np.ones(len(edges), bool))
    steps = layout.centres[edges[:, 1]] - layout.centres[edges[:, 0]]
    assert (steps[:, 0] > 0).all() or (steps[:, 1] < 0).all()
    for pair in map(list, itertools.combinations(range(size), 2)):
        assert (np.ptp(layout.centres[pair], axis=0) > boxes[pair].mean(axis=0)).any()
    for (source, target), curve, tip in zip(edges, layout.curves, layout.tips, strict=True):
        assert (
            abs(np.array([curve[0], tip]) - layout.centres[[source, target]]) < boxes[[source, target]] / 2 + 3
        ).all()


def test_crossings_are_counted_and_a_shuffled_tree_has_none():
    lines = np.array([[(0, 0), (9, 10)], [(0, 10), (10, 1)], [(20, 0), (20, 10)]], float)
    assert dot_layout.crossings(list(lines)) == 1
    edges = np.random.default_rng(0).permutation(15)[np.array(nx.balanced_tree(2, 3, nx.DiGraph).edges)]
    assert dot_layout.crossings(dot_layout.arranged(np.full((15, 2), 20.0), edges, np.ones(14, bool)).curves) == 0


def test_the_drawing_has_level_names_signs_and_the_one_probability(result):
    ax, graph = cp.plot.graph(result), result.graph()
    [linked] = [own for *ends, own in graph.edges(data="linked") if set(ends) == {"left", "right"}]
    assert linked == pytest.approx(result.edges.loc["left", "right"] + result.edges.loc["right", "left"])
    assert sorted(texts(ax)) == sorted([*result.names, "+", "+", "−", f"+ ({linked:.2f})"])
    assert {text.get_rotation() for text in ax.texts} == {0}
    assert sum(isinstance(patch, Polygon) for patch in ax.patches) == 3
    assert sum(line.get_linestyle() == "--" for line in ax.lines) == 1


def test_an_effect_is_picked_out_with_its_path_and_its_adjustment(result):
    ax = cp.plot.graph(result, effect=("$dose_$", "<score>"))
    fills = [to_hex(patch.get_facecolor()).upper() for patch in ax.patches if isinstance(patch, FancyBboxPatch)]
    assert fills == [*(layered._FILLS[role] for role in ("adjust for", "cause", "outcome")), "#FFFFFF", "#FFFFFF"]
    assert sum(line.get_color() == layered._HALO for line in ax.lines) == 1


def test_layers_are_the_default_for_small_tables_only(result):
    def is_layered(found, **options):
        return any(isinstance(patch, FancyBboxPatch) for patch in cp.plot.graph(found, **options).patches)

    large = cp.Result.from_graph(np.eye(41, k=1))
    web = cp.fit(cp.Relation.from_networkx(nx.cycle_graph(3, nx.DiGraph)), "degree")
    assert is_layered(result) and is_layered(large, layout="layered") and is_layered(web, layout="layered")
    assert not (is_layered(result, layout="ring") or is_layered(large) or is_layered(web))
    for options, message in [
        ({"layout": "spring"}, "layout"),
        ({"layout": "ring", "effect": ("age", "left")}, "picked out only"),
        ({"effect": ("age", "height")}, "unknown node"),
    ]:
        with pytest.raises(cp.InputError, match=message):
            cp.plot.graph(result, **options)


@pytest.mark.parametrize("plot", [cp.plot.graph, cp.plot.matrix])
def test_a_pdf_embeds_no_type_3_font(result, plot, tmp_path):
    plot(result).figure.savefig(tmp_path / "figure.pdf")
    content = (tmp_path / "figure.pdf").read_bytes()
    assert b"/FontFile2" in content and b"/Type3" not in content
