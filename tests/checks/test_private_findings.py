"""What a model check stores holds no row's label or cell. The terminal says where the cells are."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from broken_tables import BROKEN, chain, rounded_total
from hypothesis import assume, given
from hypothesis import strategies as st
from test_checks import found_in
from test_remedies import follow

import causal_ppl as cp
from causal_ppl import cli
from causal_ppl.checks.reporting import bounds, panels
from causal_ppl.results.storage import writer


def labelled(frame):
    return frame.set_axis(pd.Index([f"Zed{row}" for row in range(len(frame))], name="patient"))


def blanked(frame, remedy):
    data = follow(frame, {"remedy": [remedy]})[0]
    return np.argwhere(data.isna() & frame.notna()).tolist()


@pytest.mark.parametrize("make", BROKEN)
def test_no_finding_holds_a_label_or_a_bin_of_few_rows(make):
    broken = make(np.random.default_rng(0))
    [found] = found_in(labelled(broken.frame), ["ad", "bd"] if make is rounded_total else broken.links)
    assert not re.search("Zed|town|patient", json.dumps(found._replace(where="")))
    counts = [count for panel in found.seen["panels"] for name in ("counts", "marked") for count in panel.get(name, ())]
    assert not set(counts) & {1, 2, 3, 4}


@pytest.mark.parametrize("value", [73519.25, -73519.25, 8888])
def test_a_single_cell_is_on_the_terminal_and_in_no_file(value, tmp_path, capsys):
    frame = labelled(chain(np.random.default_rng(0)))
    frame.loc["Zed17", "b"] = value
    with pytest.warns(cp.ModelWarning, match=f"{value:g} in 'b' at patient Zed17"):
        result = cp.fit(frame, "fges")
    assert "1 cell in 'b'" in result.checks["finding"][0] and blanked(frame, result.checks["remedy"][0]) == [[17, 1]]
    (tmp_path / "result").write_bytes(writer.encoded(result))
    stored = json.dumps(cp.load(tmp_path / "result").findings)
    frame.to_csv(tmp_path / "data.csv", index=False)
    assert cli.main(["fit", str(tmp_path / "data.csv"), "--out", str(tmp_path), "--method", "fges"]) == 0
    assert f"{value:g} in 'b' at line 19" in capsys.readouterr().out
    page = re.sub('src="data:[^"]*"', "", (tmp_path / "report.html").read_text("utf-8"))
    summary = json.dumps(json.loads((tmp_path / "summary.json").read_text("utf-8"))["checks"])
    for text in (stored, page, summary, result._repr_html_(), result.checks.to_json()):
        assert not re.search(rf"Zed|line 19|\b{abs(int(value))}", text)


def test_a_code_is_named_only_where_many_rows_share_it():
    frame = pd.DataFrame(np.random.default_rng(0).integers(1, 6, size=(300, 2)), columns=list("ab"))
    frame.loc[[3, 50, 99, 120, 200], "a"] = 99
    frame.loc[7, "b"] = 77
    frame = frame.astype("category")
    [found] = found_in(frame)
    assert "5 cells of 99 in 'a'; 1 cell in 'b'" in found.finding and "77" not in found.remedy
    assert blanked(frame, found.remedy) == [[3, 0], [7, 1], [50, 0], [99, 0], [120, 0], [200, 0]]


def test_a_cell_that_is_odd_only_for_its_batch_is_picked_out_by_a_rule():
    frame = chain(np.random.default_rng(0)).add(np.repeat([0, 500, 1000], 100), axis=0)
    frame = frame.assign(plate=np.repeat(list("pqr"), 100))
    frame.loc[17, "b"] = 500.125
    [found] = found_in(cp.Table(frame, batch="plate"), ["ab", "bc"])
    assert not re.search("500|17|iloc", found.remedy) and blanked(frame, found.remedy) == [[17, 1]]


def test_lines_that_name_rows_are_for_the_terminal_alone():
    frame = chain(np.random.default_rng(0))
    targets = pd.DataFrame({"b": frame.index >= 280})
    frame.loc[280:, "b"] += 600
    frame.loc[17, "b"] = 500.125
    [found] = [one for one in found_in(cp.Table(frame, targets=targets), ["ab"]) if one.check == "outliers"]
    assert "17" not in found.remedy and "shown only when the table is fitted" in found.remedy
    assert blanked(frame, found.where) == [[17, 1]]


NUMBERS = st.floats(-1e30, 1e30, width=64).map(lambda value: float(f"{value:.9g}") if abs(value) > 1e-30 else 0.0)


@given(st.lists(st.tuples(NUMBERS, st.integers(1, 7), st.booleans()), min_size=6, max_size=30))
def test_a_histogram_has_no_small_bin_and_accounts_for_every_row(heaps):
    values, times, marked = zip(*heaps, strict=True)
    panel = panels.histogram("x", np.repeat(values, times), np.repeat(marked, times))
    assume(panel is not None)
    counts = panel["counts"] + panel["marked"]
    left_out = sum(map(int, re.findall(r"\d+", panel["caption"])))
    assert not set(counts) & {1, 2, 3, 4} and sum(counts) + left_out == sum(times)
    assert (np.diff(panel["edges"]) > 0).all()


@given(st.lists(NUMBERS, min_size=3, max_size=3, unique=True))
def test_round_bounds_pick_out_the_outer_values(values):
    column = pd.Series(sorted(values))
    tests = bounds.separating(column.to_numpy(), np.array([True, False, True]))
    assert [eval(f"column.{test}", {"column": column}).tolist() for test in tests] == [[1, 0, 0], [0, 0, 1]]
