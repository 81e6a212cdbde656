"""Stated types are believed, numbers and dates in text are no categories, and summaries are no cases."""

import tracemalloc
from datetime import timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
import xlwt
from hypothesis import given, settings
from hypothesis import strategies as st

import causal_ppl as cp
from causal_ppl import cli
from causal_ppl.data.io.readers import read_labels, read_pairs
from causal_ppl.model.scores.bge import moments
from causal_ppl.report import words

ROWS = 60
BASE = pd.DataFrame(np.random.default_rng(0).gamma(4, 10, (ROWS, 3)).round(1), columns=list("abc"))
SCALE = {1: "never", 2: "rarely", 3: "sometimes", 4: "often", 5: "always"}
EXACT = {"method": "exact", "prior": cp.SparsePrior(beta=(1, 1)), "score": cp.BGe(scale=0.5)}


def holding(*cells):
    """The base table with a column x, in which these cells take turns."""
    return BASE.assign(x=[cells[row % len(cells)] for row in range(ROWS)])


def said(evidence):
    return " ".join(evidence.notices)


@pytest.fixture
def from_file(tmp_path):
    def read(frame, separator=",", **options):
        frame.to_csv(path := tmp_path / "table.csv", index=False, sep=separator)
        return cp.read_table(path, **options)

    return read


@pytest.fixture(params=["frame", "file"])
def read(request, from_file):
    return cp.Table if request.param == "frame" else from_file


@pytest.fixture
def from_spss(tmp_path):
    def read(frame, labels=None, measure="unknown", **options):
        path = tmp_path / "table.sav"
        pyreadstat.write_sav(
            frame, str(path), variable_value_labels={"x": labels or {}}, variable_measure={"x": measure}
        )
        return cp.read_table(path, **options)

    return read


# A stated type


@pytest.mark.parametrize(
    "levels",
    [
        *([word, "5", "10"] for word in ("None", "-", "NA", "?", "missing")),
        ["NA", "low", "high"],
        ["01", "02", "10"],
        ["1.1", "1.2", "1.10"],
        ["false", "true"],
    ],
)
def test_a_listed_level_is_a_level(read, levels):
    table = read(holding(*levels, None), types={"x": levels})
    assert table.labels["x"] == tuple(levels)
    assert table.blank.sum() == ROWS // (len(levels) + 1)


def test_listed_numbers_stay_numbers(from_file):
    assert from_file(holding("5", "10.0", "20"), types={"x": ["5", "10", "20"]}).labels["x"] == (5, 10, 20)


def test_a_level_that_may_have_been_read_as_blank_is_named(from_file):
    assert "'x', None or a dash was read as blank" in said(from_file(holding("None", 5, 10)))
    assert "keep_default_na" in said(cp.Table(holding(None, 5, 10), types={"x": ["None", 5, 10]}))
    with pytest.raises(cp.InputError, match="'#N/A', and such a cell is always blank"):
        cp.Table(holding("#N/A", "low"), types={"x": ["#N/A", "low"]})


@pytest.mark.parametrize("codes", [("1.1", "1.10", "2"), ("7", "07", "007"), ("1e2", "100", "3"), (2**60, 2**60 + 1)])
@pytest.mark.parametrize("separator", ",;")
def test_nominal_codes_that_are_one_number_stay_apart(from_file, codes, separator):
    for options in ({"types": {"x": "nominal"}}, {"kind": "categorical"}):
        assert set(from_file(holding(*codes), separator, **options).labels["x"]) == set(map(str, codes))


@pytest.mark.parametrize("labels", [None, SCALE])
@pytest.mark.parametrize(("measure", "taken"), [("ordinal",) * 2, ("nominal",) * 2, ("scale", "continuous")])
def test_spss_level_of_measurement_is_believed_unless_the_user_states_another(from_spss, labels, measure, taken):
    table = from_spss(holding(*SCALE), labels, measure)
    assert table.types["x"] == taken
    assert table.numbers()[:5, 3].argsort().tolist() == [0, 1, 2, 3, 4]
    assert "those that the file states" in said(table)
    assert from_spss(holding(*SCALE), labels, measure, types={"x": "nominal"}).types["x"] == "nominal"


@pytest.mark.parametrize("measure", ["nominal", "scale"])
def test_a_level_of_measurement_does_not_hide_row_numbers(from_spss, measure):
    with pytest.raises(cp.InputError, match="'x' looks like row numbers"):
        from_spss(holding(*range(ROWS)), measure=measure)


@pytest.mark.parametrize("levels", [[10, 20, 30], ["low", "medium", "high"]])
@pytest.mark.parametrize("ordered", [False, True])
def test_a_dictionary_keeps_its_type_in_arrow_and_parquet(tmp_path, levels, ordered):
    frame = holding(*levels).astype({"x": pd.CategoricalDtype(levels, ordered)})
    arrow = pa.Table.from_pandas(frame).replace_schema_metadata()
    backed = arrow.to_pandas(types_mapper=pd.ArrowDtype)
    tables = [cp.Table(arrow), cp.Table(backed)]
    for write in (frame.to_parquet, backed.to_parquet, lambda path: pq.write_table(arrow, path)):
        write(tmp_path / "table.parquet")
        tables.append(cp.read_table(tmp_path / "table.parquet"))
    for table in tables:
        assert (table.types["x"], table.labels["x"]) == ("ordinal" if ordered else "nominal", tuple(levels))


def test_an_old_stata_file_is_read_in_its_encoding_and_a_new_one_refuses_another(tmp_path):
    stored = [word.encode("cp1251").decode("latin-1") for word in ("да", "нет")]
    frame = holding(*stored).assign(labelled=lambda frame: frame["x"].astype("category"))
    frame.to_stata(path := tmp_path / "table.dta", write_index=False, version=114)
    assert cp.read_table(path, encoding="cp1251").labels == dict.fromkeys(["x", "labelled"], ("да", "нет"))
    frame.to_stata(path, write_index=False, version=118)
    with pytest.raises(cp.InputError, match="UTF-8. Leave out encoding"):
        cp.read_table(path, encoding="cp1251")


@pytest.mark.parametrize(("code", "label"), [(9, "don't know"), (6, "Refused"), (99, "weiß nicht"), (-1, "k. A.")])
def test_a_labelled_non_answer_is_named_and_can_be_made_blank(from_spss, code, label):
    frame, labels = holding(*SCALE, code), SCALE | {code: label}
    assert f"{label!r} may stand for no answer" in said(from_spss(frame, labels))
    with pytest.raises(cp.InputError, match="on its scale.*na_values"):
        from_spss(frame, labels, "ordinal")
    for na_values in ([label], {"x": code}):
        table = from_spss(frame, labels, "ordinal", na_values=na_values)
        assert table.labels["x"] == tuple(SCALE.values())
        assert table.blank.sum() == ROWS // 6


def test_a_measurement_is_one_again_without_its_labelled_code(from_spss):
    table = from_spss(holding(*range(20, 49), 999), {999: "refused"}, na_values=["refused"])
    assert table.types["x"] == "continuous" and table.blank.sum() == 2


def test_a_non_answer_in_words_is_named_and_ends_no_scale(read):
    levels = ["never", "often", "Don't know"]
    assert "may stand for no answer" in said(read(holding(*levels)))
    with pytest.raises(cp.InputError, match="on its scale"):
        cp.Table(holding(*levels).astype({"x": pd.CategoricalDtype(levels, ordered=True)}))


def test_na_values_are_blank_and_counted_and_none_is_ignored(read):
    table = read(holding(1.5, 999, 2.5, "unk"), na_values={"x": ["999", "unk"]})
    np.testing.assert_array_equal(table.cells[:4, 3], [1.5, np.nan, 2.5, np.nan])
    assert "made blank: 'x' (30)" in said(table)
    with pytest.raises(cp.InputError, match="names 998, which no cell"):
        read(holding(1.5, 999, 2.5), na_values=[999, 998])


@pytest.mark.parametrize("values", [["999", "-9"], ["x=999", "x=-9"]])
def test_the_command_takes_na_values(tmp_path, capsys, values):
    holding(1.5, 999, 2.5, -9).to_csv(path := tmp_path / "table.csv", index=False)
    cli.main(
        ["fit", str(path), "--method", "empty", "--missing", "drop", "--out", str(tmp_path), "--na-values", *values]
    )
    assert "Dropped 30 of 60 rows" in capsys.readouterr().out


# Text that is a number or a date


@pytest.mark.parametrize("separator", "\t|;")
def test_dots_that_may_mark_thousands_are_asked_about(from_file, separator):
    frame = pd.DataFrame({"visits": ["812", "4.353", "8.926"], "staff": [3, 14, 25]})
    with pytest.raises(cp.InputError, match="'4.353'.*--decimal"):
        from_file(frame, separator)
    assert from_file(frame, separator, decimal=",").labels["visits"] == (812, 4353, 8926)
    assert from_file(frame.assign(staff=[0.5, 1, 2]), separator).values[:, 0].tolist() == [812, 4.353, 8.926]


@pytest.mark.parametrize(("separator", "first"), [("\t", "1.812"), (",", "812")])
def test_dots_that_more_likely_mark_decimals_get_a_notice(from_file, separator, first):
    table = from_file(pd.DataFrame({"mass": [first, "4.353", "8.926"], "staff": [3, 14, 25]}), separator)
    assert table.values[1, 0] == 4.353 and "--decimal" in said(table)


@pytest.mark.parametrize(
    "cells",
    [
        ("5%", "10%", "20%"),
        ("0", "10 mg", "20 mg"),
        ("none", "5mg", "10mg", "20mg"),
        ("$5", "$7.50", "$10"),
        ("1 tablet", "2 tablets", "3 tablets"),
        ("250 mg", "500 mg", "1 g", "2 g"),
        ("0,5 mg/m2", "1 mg/m2", "2 mg/m2"),
    ],
)
def test_a_few_amounts_with_units_are_refused_as_many_are(read, cells):
    with pytest.raises(cp.InputError, match="'x' holds numbers as text"):
        read(holding(*cells))
    assert read(holding(*cells), types={"x": list(cells)}).labels["x"] == cells


@pytest.mark.parametrize(
    "cells",
    [
        ("1st", "2nd", "3rd", "Crew"),
        ("1a", "1b", "2a", "2b"),
        ("18-25", "26-40", "41-65"),
        ("site 1", "site 2", "site 3"),
        ("1 = never", "2 = often", "3 = always"),
        ("ND", "SD", "MN"),
        ("Poor", "Average", "Good"),
        ("total hip", "partial hip", "knee"),
        ("Ada", "Max", "Min"),
    ],
)
def test_labels_that_resemble_numbers_or_summaries_stay_labels(read, cells):
    assert set(read(holding(*cells)).labels["x"]) == set(cells)


def test_a_few_numbers_that_a_frame_holds_as_text_are_named():
    assert "'x' are stored as text" in said(cp.Table(holding("0.5", "1", "2")))


@pytest.mark.parametrize(
    "word, numbers",
    [
        ("negative", ["1.7", "2.4", "9.5"]),
        ("negative", ["1,7", "2,4", "9,5"]),
        ("negative", list(map(str, range(20, 33)))),
    ],
)
def test_a_word_in_most_cells_of_a_measurement_is_named(read, word, numbers):
    with pytest.raises(cp.InputError, match=f"'x' holds numbers and also '{word}'"):
        read(holding(*[word] * 17, *numbers))


@pytest.mark.parametrize("word", ["ND", "BLQ", "<LOD"])
@pytest.mark.parametrize("numbers", [["1.7", "2.4", "9.5"], list(map(str, range(20, 33)))])
def test_a_word_for_not_detected_stands_at_the_least_value(read, word, numbers):
    table = read(holding(*[word] * 17, *numbers))
    assert table.censored == (("x", float(numbers[0]), "below"),) and table.types["x"] == "continuous"


def test_limits_at_both_ends_are_read_with_the_file_s_decimal_mark(tmp_path):
    cells = ["<0,5", "0,3", "1,25", "", "2,5", "<0,2", "7,75", "≥ 1.000,5", "12,5"]
    (tmp_path / "data.csv").write_text("x;y\n" + "".join(f"{x};{at % 4},5\n" for at, x in enumerate(cells)), "utf-8")
    table = cp.read_table(tmp_path / "data.csv")
    np.testing.assert_array_equal(table.values[:, 0], [0.5, 0.5, 1.25, np.nan, 2.5, 0.5, 7.75, 1000.5, 12.5])
    assert table.censored == (("x", 0.5, "below"), ("x", 1000.5, "above")) and "1 numbers beyond" in said(table)


@pytest.mark.parametrize("form", ["2021-0{}", "0{}/2021", "2010Q{}", "Q{} 2010", "2021-W0{}", "2020m{}", "0{}JAN2020"])
def test_months_and_quarters_are_dates(read, form):
    frame = holding(*map(form.format, range(1, 5)), "unknown")
    for stored in (frame, frame.astype({"x": "category"})):
        with pytest.raises(cp.InputError, match="'x' looks like dates"):
            read(stored)


DAYS = pd.Series(pd.to_datetime(["1970-01-01", "1970-04-01", "1971-01-01"]))


@pytest.mark.parametrize(
    "dates",
    [
        *(DAYS.dt.as_unit(unit) for unit in ("s", "us", "ns")),
        DAYS.dt.date,
        DAYS.dt.tz_localize("UTC"),
        DAYS.dt.to_period("Q"),
        DAYS.dt.strftime("%Y-%m"),
    ],
)
def test_a_continuous_date_is_in_days(read, dates):
    frame = BASE.assign(x=dates.iloc[np.arange(ROWS) % 3].array)
    for options in ({"types": {"x": "continuous"}}, {"kind": "continuous"}):
        table = read(frame, **options)
        assert table.cells[:3, 3].tolist() == [0, 90, 365] and "days since 1970-01-01" in said(table)


def test_the_order_of_day_and_month_is_not_guessed(read):
    with pytest.raises(cp.InputError, match="'01/02/2024' is not plainly one date"):
        read(holding("01/02/2024", "03/02/2024"), types={"x": "continuous"})


def test_durations_are_seconds_in_every_format(tmp_path, from_file):
    hours = [1.5, 30, 100]
    frame = pd.DataFrame({"a": [0.5, 0.1, 2], "x": [3600 * span for span in hours]})
    pyreadstat.write_sav(frame, str(tmp_path / "table.sav"), variable_format={"x": "DTIME11"})
    book = xlwt.Workbook()
    page = book.add_sheet("data")
    for row, (first, span) in enumerate([("a", "x"), *zip(frame["a"], np.divide(hours, 24), strict=True)]):
        page.write(row, 0, first)
        page.write(row, 1, span, xlwt.easyxf(num_format_str="[h]:mm:ss"))
    book.save(tmp_path / "table.xls")
    tables = [cp.read_table(tmp_path / name) for name in ("table.sav", "table.xls")]
    tables.append(from_file(frame.assign(x=[timedelta(hours=span) for span in hours])))
    for table in tables:
        assert table.numbers()[:, 1].tolist() == frame["x"].tolist() and "numbers of seconds" in said(table)


# A row that is not a case


def with_subtotals(label, statistic="sum", above=False):
    parts = []
    for area, shops in BASE.groupby(np.arange(ROWS) // 5):
        summary = shops.agg([statistic]).round(1).assign(shop=label.format(area))
        parts += [summary, shops.assign(shop="a shop")][:: 1 if above else -1]
    return pd.concat(parts, ignore_index=True)


@pytest.mark.parametrize("above", [False, True])
@pytest.mark.parametrize(
    ("label", "statistic"),
    [("Area {} Total", "sum"), ("Subtotal", "sum"), ("Summe", "sum"), ("", "sum"), ("Avg {}", "mean")],
)
def test_subtotals_are_refused_with_their_places(read, label, statistic, above):
    places = "index 0, .*index 6|line 2, .*line 8" if above else "index 5, .*index 11|line 7, .*line 13"
    with pytest.raises(cp.InputError, match=f"summaries.*({places})"):
        read(with_subtotals(label, statistic, above), exclude=["shop"])


@pytest.mark.parametrize(
    "foot",
    [{"Mean": "mean", "SD": "std"}, {"S.D.": "std"}, {"Min": "min", "Max": "max"}, {"Mittelwert": "mean", "s": "std"}],
)
def test_statistics_under_a_table_are_refused(read, foot):
    frame = pd.concat([BASE.assign(who="someone"), BASE.agg(list(foot.values())).round(2).assign(who=list(foot))])
    with pytest.raises(cp.InputError, match="summaries.*(index 60|line 62)"):
        read(frame.reset_index(drop=True), exclude=["who"])


def test_statistics_that_an_index_labels_are_refused():
    with pytest.raises(cp.InputError, match="'count' on .*'mean' on .*'std' on "):
        cp.Table(pd.concat([BASE, BASE.describe()]))


def test_a_last_row_is_a_case_if_its_label_is_listed_or_its_numbers_are_no_statistic(read):
    assert len(read(BASE.assign(x=["TX"] * 59 + ["SD"])).cells) == ROWS
    assert len(read(BASE.assign(x=["Poor"] * 59 + ["Average"]), types={"x": ["Poor", "Average"]}).cells) == ROWS


@settings(max_examples=150)
@given(st.integers(0, 10**6), st.integers(4, 40), st.integers(2, 30), st.sampled_from([0.3, 3, 300]), st.booleans())
def test_cases_are_not_taken_for_summaries(seed, rows, columns, rate, repeated):
    rng = np.random.default_rng(seed)
    counts = rng.poisson(rng.exponential(rate, (rows, columns)))
    counts = counts[np.sort(rng.integers(0, rows, rows))] if repeated else counts
    assert len(cp.Table(counts / rng.choice([1, 10]), kind="continuous").cells) == rows


# What else would be misread


def test_a_sign_between_two_words_comes_with_the_levels_that_it_compares():
    frame = holding("high", "low").assign(a=lambda frame: frame["a"] + 100 * (frame["x"] == "high"))
    result = cp.fit(frame, **EXACT)
    assert "'x' rises from 'high' to 'low'" in said(result)
    assert "strength -0.9" in (line := words.theory(result)["Edges"][0]) and "for 'low' against 'high'" in line
    assert not cp.Table(frame, types={"x": ["low", "high"]}).notices
    assert not cp.Table(holding("yes", "no")).notices


@pytest.mark.parametrize(
    ("titles", "lopsided", "named"),
    [
        (("person", "event"), False, True),
        (("source", "target"), True, True),
        (("source", "target"), False, False),
        (("node1", "node2"), False, False),
        (("gene_a", "gene_b"), False, False),
    ],
)
def test_two_sides_that_are_numbered_alike_are_pointed_out(tmp_path, titles, lopsided, named):
    frame = pd.DataFrame(1 + np.argwhere(np.random.default_rng(0).random((12, 6 if lopsided else 12)) < 0.4))
    frame.to_csv(path := tmp_path / "edges.csv", index=False, header=titles)
    for relation in (cp.read_edges(path), cp.Relation.from_edges(frame.set_axis(titles, axis=1))):
        assert ("bipartite=True" in said(relation)) == named


@pytest.mark.parametrize("rows", ["", "a,\nb,\n"])
@pytest.mark.parametrize("what", ["tier", "class"])
def test_a_file_of_labels_that_gives_none_is_refused(tmp_path, what, rows):
    (path := tmp_path / "labels.csv").write_text(f"node,{what}\n{rows}")
    with pytest.raises(cp.InputError, match=f"gives no node a {what}"):
        read_labels(path, what)


def test_a_file_of_pairs_that_gives_none_is_refused(tmp_path):
    (path := tmp_path / "pairs.csv").write_text("source,target\n")
    with pytest.raises(cp.InputError, match="a header and no pairs"):
        read_pairs(path)


def test_the_tables_options_go_to_the_table_whatever_else_a_method_takes():
    seen = []

    def mine(table, *, seed, **options):
        seen.append((table.batch, table.transforms, options))
        return cp.fit(table, "empty")

    cp.fit(holding("p", "q"), mine, batch="x", transform={"a": "log"}, types={"b": "continuous"}, depth=2)
    assert seen == [("x", {"a": "log"}, {"depth": 2})]


def test_sums_of_products_are_held_once_and_too_many_are_refused(monkeypatch):
    table = cp.Table(holding("a", "b", "c"), targets="x")
    embedding = moments.Embedding(table)
    assert embedding.moments(embedding.values) is embedding.moments(embedding.values, noisy=False)
    monkeypatch.setattr(moments, "MOST_PRODUCTS", 26)
    for score in (cp.BGe(), cp.Flexible()):
        with pytest.raises(cp.InputError, match=r"sums of products.*\(3 in all\).*--exclude"):
            score.bind(table)


def test_imputing_many_levels_takes_memory_for_each_level_and_not_for_each_pair_of_them():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(0, 100, (4000, 2))).mask(rng.random((4000, 2)) < 0.25)
    model = cp.BDeu().row_model(cp.Table(frame, kind="categorical"))
    tracemalloc.start()
    model.redraw(rng, model.values, None, np.array([[False, False], [True, False]]), np.zeros(0))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6  # A number for each pair of levels in each blank cell would take 80 MB.


# What notices may hold


@settings(max_examples=15)
@given(st.sampled_from(["csv", "xlsx"]), st.integers(1, 4))
def test_notices_on_a_table_hold_no_title_file_name_batch_or_rare_level(tmp_path_factory, suffix, rare):
    frame = BASE.assign(
        plate=["SECRET", "secret"] * 30,
        site=["n", "s", "w"] * 18 + ["n"] * (5 - rare) + ["Secret"] * rare + ["secret"],
        arm=["usual"] * (ROWS - rare) + ["secret"] * rare,
        mood=["Refused (secret)"] * rare + ["up", "down"] * 25 + ["up"] * (10 - rare),
    )
    path = tmp_path_factory.mktemp("secret") / f"secret.{suffix}"
    if suffix == "csv":
        path.write_text(f"Secret study\n{frame.to_csv(index=False)}{frame[:0].to_csv(index=False)}")
    else:
        with pd.ExcelWriter(path) as book:
            pd.DataFrame(["Secret"]).to_excel(book, sheet_name="secret cover", index=False)
            frame.to_excel(book, sheet_name="secret", index=False)
    notices = said(cp.read_table(path, batch="plate"))
    assert all(repr(name) in notices for name in ("plate", "site", "arm", "mood")) and "secret" not in notices.lower()


def test_notices_on_labelled_numbers_hold_no_rare_label(from_spss):
    notices = said(from_spss(holding(*range(20, 49), 97), {97: "secret"}, types={"x": "continuous"}))
    assert "'x' was read as numbers" in notices and "secret" not in notices and "97" not in notices


def test_notices_on_relations_and_knowledge_hold_no_title_or_file_name(tmp_path):
    readers = {
        "from,to,note\na,b,x\n": lambda path: cp.read_edges(path).notices + tuple(read_pairs(path)[1]),
        "a,b,c\n0,1,0\n0,0,1\n0,0,0\n": lambda path: cp.read_matrix(path).notices,
        "node,tier,note\na,1,x\nb,NA,x\n": lambda path: read_labels(path, "tier")[1],
    }
    for content, notices_on in readers.items():
        (path := tmp_path / "secret.csv").write_text(f"Secret study\n{content}")
        assert len(notices := notices_on(path)) > 1 and "secret" not in " ".join(notices).lower()
