"""`batch=`: a level for every column in each batch."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import linalg, stats

import causal_ppl as cp
from causal_ppl import cli
from causal_ppl.data.table.table import as_one_batch
from causal_ppl.model.scores.bge.moments import Embedding
from causal_ppl.model.scores.bge.score import bge
from causal_ppl.studies.runner import fingerprints

EXACT = {"method": "exact", "prior": cp.BlockPrior(alpha=1, beta=(1, 1)), "score": cp.BGe(scale=0.5), "draws": 400}
NODES = ["a", "b", "c"]


def moments_of(table):
    embedding = Embedding(table)
    return embedding.moments(embedding.values)


def plates(sizes, seed=0, shift=5.0):
    """a -> b with the weight 0.8, and c alone. Each plate shifts all three alike, which looks like three links."""
    rng = np.random.default_rng(seed)
    plate = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    a, b, c = rng.normal(size=(3, len(plate))) + shift * rng.normal(size=len(sizes))[plate]
    return pd.DataFrame({"a": a, "b": 0.8 * a + b, "c": c, "plate": [f"p{number}" for number in plate]})


def links(result):
    return result.edges + result.edges.T


def test_shifts_between_batches_make_no_link():
    frame = plates([25] * 8)
    assert links(cp.fit(frame, exclude="plate", **EXACT)).loc["c"].max() > 0.99
    result = cp.fit(frame, batch="plate", **EXACT)
    assert result.names == tuple(NODES) and result.settings["batch"] == "plate"
    assert links(result).loc["a", "b"] > 0.99 and links(result).loc["c"].max() < 0.15
    assert "each batch of 'plate'" in result.notices[0]


@settings(max_examples=20)
@given(st.lists(st.integers(1, 6), min_size=1, max_size=6), st.integers(0, 99))
def test_the_score_is_that_of_a_table_of_helmert_contrasts(sizes, seed):
    frame = plates([4, *sizes], seed)
    contrasts = np.vstack([linalg.helmert(len(rows)) @ rows[NODES].to_numpy() for _, rows in frame.groupby("plate")])
    plain = moments_of(cp.Table(linalg.helmert(len(contrasts) + 1).T @ contrasts))
    table = cp.Table(frame, batch="plate")
    for found in (moments_of(table), moments_of(as_one_batch(table))):
        np.testing.assert_allclose(found.spread, plain.spread)
        for parents in ([], [0], [0, 1]):
            assert bge(found, 2, parents, 0.3) == pytest.approx(bge(plain, 2, parents, 0.3))


@settings(max_examples=20)
@given(st.integers(0, 99))
def test_levels_labels_and_row_order_make_no_difference_under_interventions(seed):
    rng, frame = np.random.default_rng(seed), plates([6, 9, 1, 4], seed)
    frame["set"] = rng.choice(["", "a", "b;c"], len(frame))
    moved = frame.assign(plate=frame["plate"].map({"p0": 7, "p1": 3, "p2": 5, "p3": 1}))
    moved[NODES] += rng.normal(0, 1e3, (8, 3))[moved["plate"]]
    first, second = (moments_of(cp.Table(f, batch="plate", targets="set")) for f in (frame, moved.iloc[::-1]))
    np.testing.assert_allclose(first.scatter, second.scatter, atol=1e-8)
    np.testing.assert_array_equal(first.rows, second.rows)


def test_the_scatter_under_interventions_is_that_of_an_analysis_of_variance():
    frame = plates([12, 12, 12])
    frame["set"] = np.where(frame["plate"] == "p0", "b", np.resize(["", "a", "b", "a;c"], 36))
    moments, kept = moments_of(cp.Table(frame, batch="plate", targets="set")), frame[frame["set"] != "b"]

    def left_by(*factors):
        design = np.hstack([pd.get_dummies(factor).to_numpy(float) for factor in factors])
        residuals = linalg.null_space(design.T).T @ kept[NODES].to_numpy()
        return np.append(residuals.T @ residuals, len(residuals))

    plate, targets = kept["plate"], kept["set"]
    expected = left_by(plate + targets) + left_by(plate) - left_by(plate, targets)
    scatter = moments.scatter[moments.group[1]] * np.outer(moments.spread, moments.spread)
    np.testing.assert_allclose(np.append(scatter, moments.rows[1] - 1), expected)


def knockouts(seed, batches, controls, treated, level):
    """a -> b, and b is held at `level` in the last rows of each batch."""
    row, size = np.arange(batches * (controls + treated)), controls + treated
    (a, b), held = np.random.default_rng(seed).normal(size=(2, len(row))), row % size >= controls
    cells = {"a": a, "b": np.where(held, level, 0.8 * a + b), "plate": row // size, "set": np.where(held, "b", "")}
    return cp.Table(pd.DataFrame(cells), batch="plate", targets="set")


@pytest.mark.parametrize("seed", range(3))
def test_an_intervention_within_many_small_batches_does_not_reverse_the_edge(seed):
    assert cp.fit(knockouts(seed, 1000, 2, 2, level=0), **EXACT).edges.loc["a", "b"] > 0.99


def test_the_shift_of_an_intervention_within_batches_gives_the_direction():
    assert cp.fit(knockouts(0, 100, 2, 1, level=-4), **EXACT).edges.loc["a", "b"] > 0.99


def test_pairs_of_a_control_and_a_treated_row_are_refused():
    with pytest.raises(cp.InputError, match="same batch and targets"):
        knockouts(0, 20, 1, 1, level=0)


def test_an_intervention_alone_in_its_batch_settles_no_direction():
    frame = plates([40, 40, 1])
    frame["set"] = np.where(frame["plate"] == "p2", "b", "")
    [(_, _, edge)] = cp.fit(frame, batch="plate", targets="set", **EXACT).graph().edges(data=True)
    assert not edge["identified"]


def test_an_effect_from_pairs_has_the_mean_and_spread_of_least_squares_on_their_differences():
    frame = plates([2] * 200)
    draws = cp.fit(frame, batch="plate", required=[("a", "b")], **EXACT).effect("a", "b")
    differences = frame.groupby("plate")[NODES].diff().dropna()
    line = stats.linregress(differences["a"], differences["b"])
    assert draws.mean() == pytest.approx(line.slope, abs=0.3 * line.stderr)
    assert draws.std() == pytest.approx(line.stderr, rel=0.15)  # Counting all 400 rows would give 0.71 of it.


@pytest.mark.parametrize("method", ["fges", "pc", "flop", "sort_r2"])
def test_a_baseline_takes_the_batches_out_too(method):
    found = links(cp.fit(plates([2] * 150), method, batch="plate"))
    assert found.loc["a", "b"] > 0 and not found.loc["c"].any()


def test_one_batch_is_no_batch():
    frame = plates([20])
    table = cp.Table(frame, batch="plate")
    np.testing.assert_array_equal(table.values, frame[NODES])
    assert table.notices == ("The batch column 'plate' has one value, so all rows share a level.",)


def test_what_the_batches_absorb_is_named():
    frame = plates([7, 7, 1])
    frame["dose"] = frame["plate"].map({"p0": 0.1, "p1": 0.7, "p2": 1 / 3}) * frame["c"] / frame["c"]
    frame["plate"] = frame["plate"].replace({"p1": "P0"})
    result = cp.fit(frame, batch="plate", **EXACT)
    assert not links(result).loc["dose"].any()
    assert np.isnan(result.effect("dose", "b")).sum() == len(result.effect("a", "b"))
    for words in ("Constant within each batch, and so kept without any edge: 'dose'", "1 of 15", "only in case"):
        assert any(words in notice for notice in result.notices)


def test_few_free_rows_are_no_exact_dependence_and_a_shifted_copy_is_one():
    assert cp.Table(plates([2, 2, 1, 1, 1, 1]), batch="plate").dependent == []
    frame = plates([8, 8])
    assert cp.Table(frame.assign(c=frame["a"] + (frame["plate"] == "p0")), batch="plate").dependent == [["a", "c"]]


def test_the_targets_can_be_the_batches_with_the_controls_as_one():
    frame = plates([5, 5, 5])
    frame["set"] = frame.pop("plate").map({"p0": None, "p1": "a", "p2": "b"})
    assert repr(cp.Table(frame, targets="set", batch="set")).endswith("15 rows in 3 batches, 10 under intervention)")


@pytest.mark.parametrize(
    "change, batch, message",
    [
        ({}, "site", "batch names 'site', and the columns are"),
        ({}, ["plate"], "the name of one column"),
        ({"plate": range(12)}, "plate", "no two of these 12 rows have the same batch,"),
        ({"plate": [None, *"xxxxxyyyyyy"]}, "plate", r"needs its batch, and there are blanks in 'plate' \(1\)"),
        ({"plate": [None, *"xxxxxyyyyyy"], "id": range(12)}, "plate", "11 rows, add: --exclude id --missing"),
        ({"day": pd.to_datetime(["2020-01-01", "2020-01-02"] * 6)}, None, "can be their batch"),
        ({"plate": [[1]] * 12}, "plate", "one real number or one category"),
    ],
)
def test_refusals(change, batch, message):
    with pytest.raises(cp.InputError, match=message):
        cp.Table(plates([6, 6]).assign(**change), batch=batch)


def test_a_file_keeps_its_labels_as_text_and_drops_rows_without_one(tmp_path):
    frame = plates([12]).assign(plate=["1.1", "1.10", "2b"] * 3 + ["NA", "", "#N/A"])
    frame.to_csv(tmp_path / "t.csv", index=False)
    table = cp.read_table(tmp_path / "t.csv", batch="plate", missing="drop")
    assert table.batches.tolist() == [0, 1, 2] * 3
    np.testing.assert_allclose(table.values, cp.Table(frame[:9], batch="plate").values)
    marks = pd.DataFrame({"a": np.arange(12) < 2})
    assert cp.read_table(tmp_path / "t.csv", batch="plate", missing="drop", targets=marks).intervened.sum() == 2


def test_a_method_with_its_own_option_of_that_name_is_refused():
    def named(evidence, *, seed, batch, transform):
        raise NotImplementedError

    frame = plates([6, 6])[NODES]
    for evidence in (frame, cp.Table(frame)):
        with pytest.raises(cp.InputError, match="fit applies 'batch', 'transform' itself"):
            cp.fit(evidence, named, batch=32, transform="ranks")


def test_a_study_keeps_the_batches_of_a_file(tmp_path):
    frame = plates([10, 10, 10])
    frame.to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "truth.csv").write_text("source,target\na,b\n")
    files = {"table": tmp_path / "t.csv", "truth": tmp_path / "truth.csv", "batch": "plate"}
    table, truth = cp.simulate("files", **files)
    found = pd.DataFrame(table.values, columns=table.names)[NODES]
    np.testing.assert_allclose(found, cp.Table(frame, batch="plate").values)
    assert fingerprints.of_data((table, truth)) != fingerprints.of_data((cp.Table(found[list(table.names)]), truth))
    assert "20 rows in 3 batches" in repr(cp.simulate("files", rows=20, **files)[0])


def test_the_command_takes_a_batch_and_logs(tmp_path):
    frame = plates([15] * 4)
    frame.assign(a=np.exp(frame["a"])).to_csv(tmp_path / "t.csv", index=False)
    flags = "--method exact --alpha 1 --beta 1 1 --scale 0.5 --batch plate --transform a=log"
    assert cli.main(["fit", str(tmp_path / "t.csv"), "--out", str(tmp_path / "out"), *flags.split()]) == 0
    result = cp.load(tmp_path / "out" / "result.nc")
    np.testing.assert_allclose(result.edges, cp.fit(frame, batch="plate", **EXACT).edges)
    recorded = json.loads((tmp_path / "out" / "summary.json").read_text("utf-8"))["settings"]
    assert (recorded["batch"], recorded["transform"]) == ("plate", {"a": "log"})
