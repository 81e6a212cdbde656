"""What to try next, against gains that are worked out by refitting, and against random choices."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sampler_cases import bipartite, block, random_relation, undirected

import causal_ppl as cp
from causal_ppl.causal import active_learning

pytestmark = pytest.mark.filterwarnings("ignore::causal_ppl.errors.ConvergenceWarning")
RELATIONS = {
    "directed": (random_relation(2, 5, True, 0.5), block(leak=0.1, beta=(0.2, 0.2))),
    "undirected": (undirected(0, 6, 0.6), block(beta=(0.2, 0.2))),
    "bipartite": (bipartite(0, 3, 3, 0.6), block(beta=(0.2, 0.2))),
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", RELATIONS)
def test_a_look_s_gain_is_the_expected_fall_in_squared_error_under_enumeration(kind, monkeypatch):
    """A look settles its own pair. From 10,000 draws, what it adds through the others has an error of about 3%."""
    monkeypatch.setattr(active_learning, "_DRAWS", (100, 10_000))
    relation, prior = RELATIONS[kind]
    result, unknown = cp.fit(relation, "exact", prior=prior, draws=10_000), relation.having(-1)
    chances, gains, own = result.edge_matrix[tuple(unknown.T)], [], []
    for pair, chance in zip(unknown, chances, strict=True):
        pairs, values = np.vstack([relation.pairs, pair]), np.append(relation.values, 1)
        seen = cp.fit(relation.with_pairs(pairs, values, relation.unlisted), "exact", prior=prior, draws=1)
        moved = seen.edge_matrix[tuple(unknown.T)] - chances  # An absence moves them back, by chance / (1 - chance).
        gains.append((moved**2).sum() * chance / (1 - chance))
        own.append(result.suggest(1, among=[tuple(result.labels[pair])])["gain"].item())
    settled = chances * (1 - chances)
    np.testing.assert_allclose(own - settled, gains - settled, rtol=0.12, atol=0.001)
    assert result.suggest(1)["gain"].item() == pytest.approx(max(own))


def test_a_batch_equals_plain_conditioning_on_the_whole_covariance():
    relation, prior = RELATIONS["undirected"]
    result, unknown = cp.fit(relation, "exact", prior=prior), relation.having(-1)
    drawn = result.draws.drawn_rates(relation, unknown, 1000, np.random.default_rng(0))
    shared = active_learning._deviations(drawn).astype(float)
    chances = result.rates(unknown)
    covariance = shared.T @ shared
    np.fill_diagonal(covariance, chances * (1 - chances))
    found = result.suggest(99)
    pairs, gains = result._locate(found[["source", "target"]].to_numpy().tolist()), found["gain"]
    assert sorted(pairs.tolist()) == unknown.tolist()
    for pair, gain in zip(pairs.tolist(), gains, strict=True):
        each, at = (covariance**2).sum(axis=0) / covariance.diagonal().clip(1e-6), unknown.tolist().index(pair)
        assert gain == pytest.approx(each[at], rel=1e-3) == pytest.approx(each.max(), rel=1e-3)
        covariance = covariance - np.outer(covariance[at], covariance[at]) / covariance[at, at]


def test_a_batch_does_not_repeat_itself():
    """Three new nodes each either feed all of a class or none. One look settles each."""
    web = np.zeros((23, 23))
    web[:6, 12:20], web[20:, 12:20] = 1, np.nan
    web[:6, 6:12] = 0
    classes = {node: "prey" for node in range(12, 20)}
    result = cp.fit(cp.Relation.from_matrix(web), "mcmc", classes=classes, iterations=500)
    batch = result.suggest(3)
    assert sorted(batch["source"]) == [20, 21, 22] and list(batch) == ["source", "target", "gain"]


@pytest.mark.slow
def test_suggested_looks_leave_less_error_than_random_ones():
    errors = []
    for seed in range(100, 108):
        relation, truth = cp.simulate("layered", nodes=24, data="relation", rate=0.8, hidden=0.8, seed=seed)
        true = nx.to_numpy_array(truth, relation.names)
        ours, random = (np.where(relation.dense() < 0, np.nan, true) for _ in range(2))
        for _ in range(6):
            result = cp.fit(cp.Relation.from_matrix(ours), "mcmc", chains=2, iterations=300)
            pairs = tuple(result.suggest(10)[["source", "target"]].to_numpy().T)
            ours[pairs] = true[pairs]
        pairs = tuple(np.random.default_rng(seed).permutation(relation.having(-1))[:60].T)
        random[pairs] = true[pairs]
        fits = (cp.fit(cp.Relation.from_matrix(seen), "mcmc", chains=2, iterations=300) for seen in (ours, random))
        errors.append([((fit.edges.to_numpy() - true) ** 2).sum() for fit in fits])
    assert np.divide(*np.sum(errors, axis=0)) < 0.7


@pytest.fixture(scope="module")
def stars():
    """Two stars, whose directions no observation settles; a collider, whose directions it does; and a loner."""
    rng, columns = np.random.default_rng(0), {}
    for hub, leaves in (("big", "abcd"), ("small", "ef")):
        columns[hub] = rng.normal(size=2000)
        columns |= {leaf: columns[hub] + rng.normal(size=2000) for leaf in leaves}
    columns |= {name: rng.normal(size=2000) for name in ("p", "q", "loner")}
    columns["sink"] = columns["p"] + columns["q"] + rng.normal(size=2000)
    return cp.fit(pd.DataFrame(columns), prior=cp.SparsePrior(), iterations=1000)


def test_interventions_go_to_the_hubs_and_do_not_repeat_one_another(stars):
    batch = stars.suggest(99)
    assert batch["target"][:2].tolist() == ["big", "small"] and len(batch) == 12
    assert batch["gain"][2:].max() < 0.15 < stars.suggest(1, among=["a"])["gain"].item()
    star = ["big", *"abcd"]
    doubt = (stars.edges * (1 - stars.edges)).loc[star, star].sum(axis=None)
    assert 0.75 * doubt < batch["gain"][0] < doubt * 1.05


def test_an_effect_is_settled_by_its_cause_or_else_by_a_variable_on_the_way(stars):
    first = stars.suggest(1, effect=("e", "f")).iloc[0]
    assert first["target"] == "e" and 0.75 < first["gain"] <= 1
    assert stars.suggest(1, effect=("e", "f"), among=["big", "small", "sink"])["target"].item() == "small"


def test_what_cannot_be_suggested_is_refused(stars, monkeypatch):
    relation = cp.Relation.from_edges([("a", "b", 1), ("b", "a", 0), ("c", "a", 0)])
    result = cp.fit(relation, "exact", prior=block())
    assert cp.fit(cp.Relation.from_edges([("a", "b")]), "exact", prior=block()).suggest().empty
    monkeypatch.setattr(active_learning, "MOST_PAIRS", 2)
    assert result.suggest(among=[("a", "c")]).iloc[:, :2].to_numpy().tolist() == [["a", "c"]]
    for ask, message in [
        (result.suggest, "List those that matter in among"),
        (lambda: result.suggest(among=[("a", "b")]), "not unknown"),
        (lambda: result.suggest(effect=("a", "b")), "no effects"),
        (cp.fit(relation, "map").suggest, "need a posterior"),
        (lambda: stars.suggest(effect="ab"), "named by a pair"),
        (lambda: stars.suggest(among=["z"]), "unknown node 'z'"),
        (lambda: stars.suggest(0), "count"),
    ]:
        with pytest.raises(cp.InputError, match=message):
            ask()


def test_an_effect_along_many_strong_paths_can_still_be_settled():
    x, a, b, w, y = np.random.default_rng(0).normal(size=(5, 800))
    frame = pd.DataFrame({"x": x, "a": x + a, "b": x + b, "w": x + w, "y": 5 * x + a + b + 2 * w + 0.3 * y})
    result = cp.fit(frame, tiers=[["x", "w"], ["a", "b"], ["y"]], prior=cp.SparsePrior(), iterations=300)
    first = result.suggest(1, effect=("x", "y")).iloc[0]
    assert first["target"] in ("x", "w") and first["gain"] > 0.5
