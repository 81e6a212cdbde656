"""The type that each column gets, its levels, and what is said about blank cells."""

import json

import numpy as np
import pandas as pd
import pytest

import causal_ppl as cp
from causal_ppl import cli
from causal_ppl.model.scores.registry import score_for

DOSES = ["none", "low", "high"]


def survey(rows=60):
    rng = np.random.default_rng(0)
    weight = rng.normal(70, 10, rows).round(1)
    return pd.DataFrame(
        {
            "weight": weight,
            "age": rng.integers(20, 80, rows),
            "smokes": weight + rng.normal(0, 5, rows) < 70,
            "sex": rng.choice(["m", "f"], rows),
            "mood": rng.choice([1, 2, 5], rows),
            "dose": pd.Categorical(rng.choice(DOSES, rows), DOSES, ordered=True),
            "site": rng.choice(["west", "east", "north"], rows),
        }
    )


def notices(frame, **options):
    return " ".join(cp.Table(frame, **options).notices)


@pytest.mark.parametrize("with_blanks", [False, True])
def test_the_rule(with_blanks):
    table = cp.Table(survey().mask(np.eye(60, 7, dtype=bool) & with_blanks))
    assert table.types.tolist() == ["continuous", "continuous", "binary", "binary", "ordinal", "ordinal", "nominal"]
    assert table.labels == {
        "smokes": (False, True),
        "sex": ("f", "m"),
        "mood": (1, 2, 5),
        "dose": tuple(DOSES),
        "site": ("east", "north", "west"),
    }


def test_types_override_kind_and_kind_the_rule():
    frame = survey()[["age", "mood", "smokes"]]
    assert cp.Table(frame, kind="continuous", types={"mood": "nominal"}).types.tolist() == [
        "continuous",
        "nominal",
        "continuous",
    ]
    assert cp.Table(frame, types={"mood": [5, 2, 1, 0]}).labels["mood"] == (5, 2, 1)


@pytest.mark.parametrize(
    ("columns", "options", "score"),
    [
        (["weight", "age"], {}, "BGe"),
        (["sex", "site"], {}, "BDeu"),
        (["sex", "mood"], {}, "BGe"),
        (["sex", "mood"], {"kind": "categorical"}, "BDeu"),
        (["sex", "mood"], {"score": cp.BDeu()}, "BDeu"),
        (["sex", "site", "dose"], {"batch": "dose"}, "BGe"),
    ],
)
def test_the_score_follows_the_types(columns, options, score):
    result = cp.fit(survey()[columns], "exact", prior=cp.SparsePrior(beta=(1, 1)), draws=5, **options)
    assert result.settings["score"]["type"] == score


@pytest.mark.parametrize(
    ("types", "message"),
    [
        ("ordinal", "types is a dict"),
        ({"height": "ordinal"}, "'height'"),
        ({"mood": "likert"}, "'likert'"),
        ({"mood": "binary"}, "'mood' cannot be binary"),
        ({"site": "continuous"}, "'site' cannot be continuous"),
        ({"site": "ordinal"}, "text has no order of its own"),
        ({"site": ["west", "east"]}, "holds 'north', which its levels in types leave out"),
        ({"site": ["west", "east", "north", "west"]}, "repeat one"),
    ],
)
def test_types_that_cannot_hold_are_refused(types, message):
    with pytest.raises(cp.InputError, match=message):
        cp.Table(survey(), types=types)


def test_a_word_among_answers_is_not_taken_for_a_level():
    with pytest.raises(cp.InputError, match="'mood' holds numbers and also 'refused'"):
        cp.Table(survey().astype({"mood": str}).replace({"mood": {"5": "refused"}}))


@pytest.mark.parametrize("levels", [3, 5])
def test_whole_numbers_whose_order_means_nothing_are_scored_as_codes(levels):
    hidden = np.random.default_rng(0).normal(size=(1000, 4)).cumsum(axis=1)
    ratings = pd.DataFrame(hidden).apply(pd.qcut, q=levels, labels=False).mask(np.eye(1000, 4) > 0)
    codes = (ratings + np.arange(4)) % levels
    assert score_for(cp.Table(ratings), None) == cp.BGe() and "taken as ordinal" in notices(ratings)
    assert score_for(cp.Table(codes), None) == cp.BDeu() and "look like codes" in notices(codes)
    assert score_for(cp.Table(codes, types={0: "ordinal"}), None) == cp.BGe()


def test_answers_on_a_scale_in_words_are_pointed_out():
    scale = ["never", "seldom", "often", "always"]
    frame = pd.DataFrame(np.random.default_rng(0).choice(scale, (40, 2)), columns=["q1", "q2"])
    assert "'q1', 'q2' share their levels" in notices(frame)
    assert not notices(frame, types=dict.fromkeys(frame, scale)) + notices(frame, kind="categorical")


def test_rare_levels_and_relabelled_copies_are_named():
    frame = survey().assign(code=lambda frame: frame["site"].map({"west": "a", "east": "c", "north": "b"}))
    assert "'site', 'code' hold the same categories" in notices(frame)
    frame.loc[0, "site"] = "moon"
    assert "fewer than 5 rows have 1 of the 4 levels" in notices(frame) and "same categories" not in notices(frame)


def test_blanks_are_counted_and_thin_columns_and_pairs_are_named():
    frame = survey()
    frame.loc[:29, "weight"], frame.loc[27:, "age"], frame.loc[6:, "site"] = np.nan, np.nan, None
    said = notices(frame)
    assert "in 60 of 60 rows: 'weight' (30), 'age' (33), 'site' (54)" in said and "missing at random" in said
    assert "have a value in 'site' (6)." in said and "both columns of ('weight', 'age')." in said


def test_a_column_of_ticks_and_blanks_is_named():
    assert "kept without any edge: 'ill'. Where a blank means no" in notices(survey().assign(ill=["x", None] * 30))


@pytest.mark.filterwarnings("ignore::causal_ppl.errors.ConvergenceWarning")
def test_the_command_takes_a_file_as_it_comes_and_shows_the_types(tmp_path, capsys):
    survey().mask(np.eye(60, 7, dtype=bool)).to_csv(tmp_path / "survey.csv", index=False)
    stated = ["--types", "dose=none,low,high", "mood=nominal"]
    cli.main(["fit", str(tmp_path / "survey.csv"), *stated, "--iterations", "20", "--out", str(tmp_path)])
    types = json.loads((tmp_path / "summary.json").read_text("utf-8"))["types"]
    assert types == cp.load(tmp_path / "result.nc").types.to_dict()
    assert (types["dose"], types["mood"], types["smokes"]) == ("ordinal", "nominal", "binary")
    assert all("ordinal" in text for text in (capsys.readouterr().out, (tmp_path / "report.html").read_text("utf-8")))
    edges = pd.read_csv(tmp_path / "edges.csv", index_col=["source", "target"])
    assert edges.loc[("weight", "smokes"), "sign"] == -1


def test_a_row_whose_set_cell_is_blank_is_dropped_with_a_notice():
    frame = survey().assign(empty=np.nan)
    frame.loc[[0, 1, 30], "weight"], frame.loc[2, "age"] = np.nan, np.nan
    table = cp.Table(frame, targets=pd.DataFrame(dict.fromkeys(["weight", "empty"], np.arange(60) < 10)))
    assert len(table.cells) == 58 and table.blank.sum() == 2 and table.intervened[:, 0].sum() == 8
    assert "Dropped 2 of 60 rows in which a cell that was set is blank: 'weight' (2)" in " ".join(table.notices)


def test_controls_that_are_all_blank_in_their_batch_are_dropped_with_a_notice():
    frame = survey().assign(plate=np.arange(60) // 4)
    frame.loc[[0, 2, 4], "weight"] = np.nan
    table = cp.Table(frame, targets=pd.DataFrame({"weight": np.arange(60) % 2 == 1}), batch="plate")
    assert len(table.cells) == 58 and "Dropped 2 of 60 rows that are blank in a column" in " ".join(table.notices)


def test_a_column_that_an_experiment_did_not_record_is_named():
    frame, was_set = survey(), np.arange(60) < 20
    said = notices(frame.assign(age=frame["age"].mask(was_set)), targets=pd.DataFrame({"weight": was_set}))
    assert "in which 'weight' was set have a value in 'age'" in said


def test_a_method_of_one_s_own_that_gets_blanks_is_pointed_out():
    def mine(table, *, seed):
        return cp.Result.from_graph(pd.DataFrame(0, table.names, table.names))

    assert any("'mine' was handed" in said for said in cp.fit(survey().mask(np.eye(60, 7) > 0), mine).notices)
    assert not any("was handed" in said for said in cp.fit(survey(), mine).notices)
