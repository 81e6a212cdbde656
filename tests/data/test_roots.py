"""Columns that are declared to have no cause."""

import pytest

import causal_ppl as cp

TABLE = cp.simulate("erdos_renyi", nodes=4, rows=80, seed=1)[0]
A, B, C, D = TABLE.names
PRIOR = cp.BlockPrior(alpha=1, beta=(1, 1))


def test_roots_are_the_same_as_forbidding_every_edge_into_them():
    declared = cp.fit(TABLE, "exact", prior=PRIOR, roots=[B], forbidden=[(A, C)])
    listed = cp.fit(TABLE, "exact", prior=PRIOR, forbidden=[(A, C), (A, B), (C, B), (D, B)])
    assert declared.edges.equals(listed.edges) and not declared.edges[B].any()
    assert declared.settings["roots"] == [B]


def test_a_method_with_an_option_of_that_name_is_refused():
    def own(table, *, seed, roots, forbidden=None):
        raise NotImplementedError

    with pytest.raises(cp.InputError, match="fit applies 'roots' itself"):
        cp.fit(TABLE, own, roots=[A])


@pytest.mark.parametrize(
    ("evidence", "method", "options", "message"),
    [
        (TABLE, "exact", {"roots": ["nobody"]}, "roots names the unknown node 'nobody'"),
        (TABLE, "exact", {"roots": [B], "required": [(A, B)]}, "gives a root a cause"),
        (TABLE, lambda table, seed: None, {"roots": [B]}, "cannot honour the option 'roots'"),
        (cp.Relation.from_edges([("a", "b")]), "exact", {"roots": ["a"]}, "this is a relation"),
    ],
)
def test_roots_that_cannot_be_honoured_are_refused(evidence, method, options, message):
    with pytest.raises(cp.InputError, match=message):
        cp.fit(evidence, method, **options)
