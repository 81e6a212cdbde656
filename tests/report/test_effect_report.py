"""An effect in words, in effects.csv and at the top of the report."""

import html
import re
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import causal_ppl as cp
from causal_ppl import cli
from causal_ppl.report import effects, page

STORED = Path(__file__).parents[1] / "stored"
FIT = "fit table.csv --out out --chains 2 --iterations 300"
pytestmark = pytest.mark.filterwarnings("ignore::causal_ppl.errors.ConvergenceWarning")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """The dose raises the score by 4, through the level. The weak pair stands apart."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(page, "_pictures", lambda *_: {})
    age, dose, level, score, left, right = np.random.default_rng(3).normal(size=(6, 400))
    dose += age
    level += 2 * dose
    columns = {"age": age, "dose": dose, "level": level, "<score>": 50 + score + 2 * level + 3 * age}
    pd.DataFrame(columns | {"left": left, "right": right + 0.16 * left}).to_csv("table.csv", index=False)
    Path("tiers.csv").write_text("node,tier\nage,1\ndose,2\nlevel,3\n<score>,4\n")


def run(line):
    return cli.main(line.split())


def test_the_file_the_terminal_and_the_page_give_the_library_s_effect(capsys):
    assert run(f"{FIT} --tiers tiers.csv --effect dose <score> --effect <score> age") == 0
    result, (row, back) = cp.load("out/result.nc"), pd.read_csv("out/effects.csv").to_dict("records")
    draws = result.effect("dose", "<score>")
    assert [row["mean"], row["low"], row["high"]] == pytest.approx([draws.mean(), *np.quantile(draws, [0.025, 0.975])])
    assert row["low"] < 4 < row["high"] and (row["no_effect"], row["adjust_for"]) == (0, "age")
    assert (back["cause"], back["mean"], back["high"], back["no_effect"]) == ("<score>", 0, 0, 1)

    said, text = " ".join(capsys.readouterr().out.split()), Path("out/report.html").read_text("utf-8")
    sentence = html.unescape(re.search("<h1>(.*)</h1>", text)[1])
    assert sentence.startswith(f"Raising 'dose' by 1 changes the mean of '<score>' by {row['mean']:+.2f} (95%")
    assert sentence in said and "Path: 'dose' -> 'level' -> '<score>', with probability 1.00" in said
    assert "no effect" not in text and "<score>" not in text and "which way the edge" not in text


def test_one_edge_has_one_probability_everywhere(capsys):
    assert run(f"{FIT} --tiers tiers.csv --effect left right") == 0
    said, text = " ".join(capsys.readouterr().out.split()), Path("out/report.html").read_text("utf-8")
    rows = pd.read_csv("out/edges.csv").set_index(["source", "target"]).loc[[("left", "right"), ("right", "left")]]
    linked = rows["probability"].sum()
    stored = nx.read_graphml("out/graph.graphml").to_undirected().edges["left", "right"]["linked"]
    assert 0.5 < linked < 0.99 and [*rows["linked"], stored] == pytest.approx([linked] * 3)
    assert f'<td class="n">{linked:.2f}</td>' in text and f"{linked:.2f}" in said
    assert "cannot settle which way the edge runs" in said and "What to try next" in text


def test_levels_are_each_set_against_the_first_and_a_logged_column_says_so():
    rng = np.random.default_rng(0)
    diet = rng.choice(["hay", "mash", "oats"], 400)
    mass = np.exp(rng.normal(size=400) / 4 + (diet == "oats"))
    sold = np.where(rng.logistic(3 * np.log(mass) - 1) > 0, "yes", "no")
    frame = pd.DataFrame({"diet": diet, "mass": mass, "sold": sold, "farm": 1.0})
    table = cp.Table(frame, transform={"mass": "log"})
    result = cp.fit(table, tiers=[["diet"], ["mass"], ["sold"]], chains=2, iterations=200)
    on_mass, on_sale, of_farm = effects.asked(result, [("diet", "mass"), ("mass", "sold"), ("farm", "mass")])
    rows = effects.table([on_mass, on_sale, of_farm])
    assert rows["after"][:2].tolist() == ["mash", "oats"] and rows["mean"][:2].tolist() == pytest.approx(
        [0, 1], abs=0.1
    )
    assert on_mass.sizes[1].startswith("Setting 'diet' to 'oats' rather than 'hay' changes the mean of the natural log")
    assert "the chance that 'sold' is 'yes' by +0." in on_sale.sizes[0] and "is binary" in on_sale.sensitivity
    assert rows.iloc[3, 2:].isna().all() and "say nothing" in page.render(result, [of_farm])


def test_an_earlier_effects_file_goes_but_the_user_s_own_stays():
    assert run(f"{FIT} --effect age dose") == run(FIT) == 0 and not Path("out/effects.csv").exists()
    Path("out/effects.csv").write_text("my,notes\n")
    assert run(FIT) == 0 and Path("out/effects.csv").read_text() == "my,notes\n"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("table.csv --effect age height", "unknown node 'height'"),
        ("table.csv --effect age age", "two"),
        ("table.csv --effect age dose --method map", "needs a posterior"),
        ("table.csv --effect age dose --method fges", "needs a posterior"),
        ("table.csv --where age>0", "without --effect"),
        ("table.csv --effect age dose --where height>0", "not a pandas query"),
        ("table.csv --effect age dose --through dose", "is an end"),
        ("--edges web.csv --keep-rows", "this is a relation"),
        ("--edges web.csv --effect a b", "this is a relation"),
    ],
)
def test_an_effect_that_cannot_be_given_is_refused_before_the_run(flags, message, capsys):
    Path("web.csv").write_text("source,target\na,b\n")
    assert run(f"fit {flags} --out out") == 2
    assert message in capsys.readouterr().err and not Path("out").exists()


@pytest.mark.parametrize(
    "name", ["table_format_1", "interventions_format_1", "measurements_format_2", "robust_format_2"]
)
def test_stored_results_give_effects_in_words(name):
    result = cp.load(STORED / f"{name}.nc")
    cause, outcome = result.names[:2]
    result.report("report.html", effects=[(cause, outcome)])
    assert re.search("<h1>Raising .* by 1 (changes|cannot change) the mean", Path("report.html").read_text("utf-8"))


def said_of(frame, cause="x", outcome="y", **options):
    [effect] = effects.asked(cp.fit(frame, chains=2, iterations=800, **options), [(cause, outcome)])
    return " ".join(effect.lines()), effects.table([effect]).iloc[0]


def test_the_advice_names_all_that_a_regression_needs():
    rng, tiers = np.random.default_rng(0), [["z"], ["x"], ["y"]]
    plate, (z, x, y) = rng.integers(5, size=600), rng.normal(size=(3, 600))
    frame = pd.DataFrame({"z": z, "x": (x := x + z + plate), "y": y + x + z - 3 * plate, "plate": plate})
    said, row = said_of(frame.assign(z=frame["z"].mask(z > 1.5)), batch="plate", tiers=tiers)
    assert row["adjust_for"] == "z; plate" and "adjust for 'z', 'plate'" in said and "adjusted for 'z', 'plate'" in said
    assert f"leaves out {(z > 1.5).sum()} more for their blanks" in said and "for each unit of 'x'" in said
    was_set = frame.assign(y=frame["y"].where(plate > 0, y), set=np.where(plate > 0, "", "y"))
    said, row = said_of(was_set, batch="plate", targets="set", tiers=tiers)
    assert row["notes"] == "Use only the rows without an intervention." and row["notes"] in said


def test_a_mediator_is_not_advised_because_the_prior_doubts_the_effect():
    x, m, y = np.random.default_rng(0).normal(size=(3, 800)).cumsum(axis=0)
    said, row = said_of(pd.DataFrame({"x": x, "m": m, "y": y}))
    assert "No adjustment is safe" in said and "In a regression" not in said and "Least squares" not in said
    assert pd.isna(row["valid"]) and "leaves out 'm', which may come after 'x'" in row["notes"]


def test_an_effect_that_was_not_found_gets_the_sizes_that_are_ruled_out():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 3)))
    said, row = said_of(frame, 0, 1, tiers=[[0], [1]])
    assert "They rule out a fall of more than" in said and "no effect" not in said
    assert row["no_effect"] == 0 and row["high"] - row["low"] == pytest.approx(2 * 1.96 / 500**0.5, rel=0.2)
    said, row = said_of(frame, 0, 1, tiers=[[1], [0]])
    assert "the order of the columns rules that out" in said and row["no_effect"] == 1


def test_the_command_takes_roots_a_subgroup_and_a_mediator():
    asked = ["--roots", "age", "--effect", "dose", "<score>", "--where", "age > 0", "--through", "level"]
    assert cli.main([*FIT.split(), "--tiers", "tiers.csv", *asked]) == 0
    result, rows = cp.load("out/result.nc"), pd.read_csv("out/effects.csv")
    assert not result.edges["age"].any() and (rows["where"] == "age > 0").all()
    assert rows["through"].fillna("").tolist() == ["", "level"] and rows["mean"].tolist() == pytest.approx(
        [4, 4], abs=0.5
    )
    assert result.effect("dose", "<score>", where="age > 0", through="level").mean() == pytest.approx(rows["mean"][1])


def test_a_chance_comes_with_its_ratios():
    rng = np.random.default_rng(0)
    x = rng.random(4000) < 0.5
    said, row = said_of(pd.DataFrame({"x": x, "y": rng.random(4000) < 0.2 + 0.2 * x}), roots=["x"])
    assert row["risk_ratio_low"] < 2 < row["risk_ratio_high"] < 2.5 and f"risk ratio is {row['risk_ratio']:.3g}" in said
    assert 2 < row["odds_ratio_low"] < 8 / 3 < row["odds_ratio_high"]
