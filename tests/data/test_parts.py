"""A table's parts are listed once, and the digests that files store of them do not change."""

from dataclasses import dataclass, field

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import causal_ppl as cp
from causal_ppl.data.table import outline
from causal_ppl.data.table.resampling import resampled, subset
from causal_ppl.inference.mcmc.run import checkpoint
from causal_ppl.studies.runner import fingerprints

ROWS = np.arange(24)
FRAME = pd.DataFrame(
    {"a": ROWS * 7 % 24 / 4, "b": ROWS * 5 % 24 / 8, "two": ROWS % 2, "four": ROWS // 2 % 4, "word": list("xyz") * 8}
)
EDGES = [("a", "x"), ("b", "x"), ("b", "y")]


@dataclass(eq=False, repr=False, init=False)
class Weighted(cp.Table):
    weights: np.ndarray | None = field(default=None, metadata={"row": 0})


def test_a_new_part_follows_its_rows_and_enters_the_digests():
    plain, table = cp.Table(FRAME[["a", "b"]]), Weighted(FRAME[["a", "b"]])
    assert outline.digest(table) == outline.digest(plain)
    table.weights = table.cells[:, 0] + 0.5
    for drawn in (resampled(np.random.default_rng(0), table, 10), subset(table, ROWS[3:9], np.arange(2))):
        assert drawn.weights.tolist() == (drawn.cells[:, 0] + 0.5).tolist()
    assert outline.digest(table) != outline.digest(plain)
    assert checkpoint._digest(*table.content()) != checkpoint._digest(*plain.content())
    assert fingerprints.of_data((table, nx.DiGraph())) != fingerprints.of_data((plain, nx.DiGraph()))


@pytest.mark.parametrize(
    ("evidence", "in_checkpoint", "in_study"),
    [
        (cp.Table(FRAME[["a", "b"]]), "ff7d62e2b661", "7d94a5f113db"),
        (cp.Table(FRAME[["a", "two"]]), "61bab6c74d7b", "6105e91d7481"),
        (cp.Table(FRAME[["a", "word"]]), "f670fd6ecefa", "6a81be983682"),
        (cp.Table(FRAME[["two", "four"]]), "ab041b9305de", "d51037ba583a"),
        (cp.Table(FRAME[["two", "word"]]), "6ab8adc0fb27", "15bc068df136"),
        (cp.Table(FRAME[["two", "four", "word"]], batch="word"), "c7a7bbcc9909", "ff8a238d38ab"),
        (cp.Relation.from_edges(EDGES), "aa656963e693", "2e4f2b64b9fd"),
        (cp.Relation.from_edges(EDGES, bipartite=True), "19d4c810809f", "133fc7fb938b"),
    ],
)
def test_stored_digests_still_match(evidence, in_checkpoint, in_study):
    assert checkpoint._digest(*evidence.content()).startswith(in_checkpoint)
    assert fingerprints.of_data((evidence, nx.DiGraph())).startswith(in_study)
