"""Workbooks, statistical packages' files and other libraries' frames give what the same data gives as a DataFrame."""

import gzip
import sys
import zipfile
from datetime import timedelta
from decimal import Decimal

import numpy as np
import odfdo
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
import xlwt
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl.worksheet.formula import ArrayFormula

import causal_ppl as cp
from causal_ppl.data.io.readers import read_labels
from causal_ppl.data.io.text import write_csv


def xlsx(path, rows, merged=()):
    """`merged` holds the first and last row, then the first and last column, from 0."""
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for top, bottom, left, right in merged:
        book.active.merge_cells(None, top + 1, left + 1, bottom + 1, right + 1)
    book.save(path)


def xls(path, rows, merged=()):
    book = xlwt.Workbook()
    page = book.add_sheet("data", cell_overwrite_ok=True)
    for y, row in enumerate(rows):
        for x, cell in enumerate(row):
            page.write(y, x, cell)
    for bounds in merged:
        page.merge(*bounds)
    book.save(path)


def ods(path, rows, merged=()):
    book, page = odfdo.Document("spreadsheet"), odfdo.Table("data")
    page.set_values(rows)
    for top, bottom, left, right in merged:
        page.set_span((left, top, right, bottom))
    book.body.clear()
    book.body.append(page)
    book.save(path)


WORKBOOKS = {"xlsx": xlsx, "xls": xls, "ods": ods}


def rows_of(frame):
    return [list(frame.columns), *frame.astype(object).where(frame.notna(), None).to_numpy().tolist()]


WRITERS = {
    **dict.fromkeys(("csv", "csv.gz", "csv.bz2", "csv.xz"), lambda frame, path: frame.to_csv(path, index=False)),
    "own.csv": write_csv,
    **{suffix: lambda frame, path, write=write: write(path, rows_of(frame)) for suffix, write in WORKBOOKS.items()},
    "parquet": lambda frame, path: frame.to_parquet(path),
    "dta": lambda frame, path: frame.to_stata(path, write_index=False, version=118),
    "sav": lambda frame, path: pyreadstat.write_sav(frame, str(path)),
}


def saved(folder, frame, suffix):
    WRITERS[suffix](frame, path := folder / f"data.{suffix}")
    return path


def outcome(read, *args, **options):
    try:
        table = read(*args, **options)
    except cp.InputError as error:
        return str(error)
    return table.names, table.kind, table.values.tolist(), table.intervened.tolist(), table.notices


CELLS = [
    st.integers(-8000, 8000).map(lambda count: count / 8),
    st.integers(0, 3),
    st.sampled_from(["low", "high", "β", "a,b", "-x"]),
]


@st.composite
def tables(draw):
    """Small frames of fractions, codes or words, perhaps with gaps and interventions, and options to read them."""
    rows, kinds = draw(st.integers(5, 12)), draw(st.lists(st.sampled_from(CELLS), min_size=1, max_size=2))
    frame = pd.DataFrame({name: [draw(kinds[at % len(kinds)]) for _ in range(rows)] for at, name in enumerate("abc")})
    options = {"missing": draw(st.sampled_from(["refuse", "drop"]))}
    frame["b"] = frame["b"].mask(frame.index.isin(draw(st.lists(st.integers(0, rows - 1), max_size=2))))
    if draw(st.booleans()):
        frame["done"], options["targets"] = [draw(st.sampled_from(["", "a", "b;c"])) for _ in range(rows)], "done"
    return frame, options


@pytest.mark.parametrize("suffix", WRITERS)
@settings(max_examples=25)
@given(tables())
def test_a_tables_outcome_does_not_depend_on_its_format(tmp_path_factory, suffix, drawn):
    frame, options = drawn
    path = saved(tmp_path_factory.getbasetemp(), frame, suffix)
    assert outcome(cp.read_table, path, **options) == outcome(cp.Table, frame, **options)


@settings(max_examples=80)
@given(tables(), st.data())
def test_a_tables_outcome_does_not_depend_on_its_index_or_its_library(drawn, data):
    frame, options = drawn
    labels = data.draw(st.lists(st.integers(0, 20), min_size=len(frame), max_size=len(frame)))
    indexes = (labels, list(map(str, labels)), pd.MultiIndex.from_arrays([labels, labels]), frame.index[::-1])
    others = [*map(frame.set_axis, indexes), pl.from_pandas(frame), pa.Table.from_pandas(frame)]
    assert [outcome(cp.Table, other, **options) for other in others] == [outcome(cp.Table, frame, **options)] * 6


@pytest.mark.parametrize("suffix", WRITERS)
def test_relations_are_read_from_every_format(tmp_path, suffix):
    edges = pd.DataFrame({"target": [1.125, 7, 7], "source": [2, 1.125, 2], "value": [1, 0, np.nan]})
    as_typed = edges.map("{:g}".format) if "csv" in suffix else edges
    relation = cp.read_edges(saved(tmp_path, as_typed, suffix))
    assert relation.names == ("2", "1.125", "7") and relation.dense().tolist() == [[0, 1, -1], [-1, 0, 0], [-1, -1, 0]]
    matrix = pd.DataFrame({"node": ["a", "b"], "b": [1, 0], "a": [0, np.nan]})
    assert cp.read_matrix(saved(tmp_path, matrix, suffix)).dense().tolist() == [[0, 1], [-1, 0]]


@pytest.mark.parametrize("suffix", WORKBOOKS)
def test_a_merged_value_holds_for_its_whole_range(tmp_path, suffix):
    path, write = tmp_path / f"data.{suffix}", WORKBOOKS[suffix]
    rows = [[i + 0.5, i * i, {0: "a", 12: "b"}.get(i)] for i in range(14)]
    write(path, [["A trial"], ["a", "b", "done"], *rows], [(0, 0, 0, 2), (2, 11, 2, 2), (14, 15, 2, 2)])
    intervened = cp.read_table(path, targets="done").intervened
    assert intervened.tolist() == [[True, False]] * 10 + [[False, False]] * 2 + [[False, True]] * 2
    write(
        path, [["source", "target", "value"], ["a", "b", 1], [None, "c"], ["b", "c", 0]], [(1, 2, 0, 0), (1, 2, 2, 2)]
    )
    assert cp.read_edges(path).values.tolist() == [1, 1, 0]


def test_a_banner_across_the_columns_is_not_a_case(tmp_path):
    xlsx(path := tmp_path / "data.xlsx", [["a", "b"], [1.5, 2], [2024], [2.5, 7], [0.5, 3]], [(2, 2, 0, 1)])
    assert cp.read_table(path, missing="drop").values.tolist() == [[1.5, 2], [2.5, 7], [0.5, 3]]


@pytest.mark.parametrize("suffix", WORKBOOKS)
def test_typed_cells_keep_their_types(tmp_path, suffix):
    WORKBOOKS[suffix](path := tmp_path / f"data.{suffix}", [[1.125, "on"], [1.234, True], [2, False], ["3,5", True]])
    table = cp.read_table(path, kind="continuous", decimal=",")
    assert table.names == ("1.125", "on") and table.values.tolist() == [[1.234, 1], [2, 0], [3.5, 1]]


def edited(path, old, new):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert any(old in part for part in parts.values())
    with zipfile.ZipFile(path, "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, part.replace(old, new))


@pytest.mark.parametrize("formula", ['=IF(A2>0,"a","")', ArrayFormula("C2", '=IF(A2>0,"a","")')])
def test_a_formula_is_blank_only_if_it_was_computed_to_be(tmp_path, formula):
    xlsx(path := tmp_path / "data.xlsx", [["a", "b", "done"], [-1.5, 2, formula], [2.5, 7, "b"]])
    with pytest.raises(cp.InputError, match=r"'=IF\(A2>0.* in row 2 .* no stored value"):
        cp.read_table(path, targets="done")
    edited(path, b'<c r="C2"', b'<c t="str" r="C2"')
    assert cp.read_table(path, targets="done").intervened.tolist() == [[False, False], [False, True]]


def test_an_open_document_formula_needs_a_stored_value_too(tmp_path):
    ods(path := tmp_path / "data.ods", [["source", "target", "value"], ["a", "b", 1], ["b", "c", None]])
    edited(path, b"<table:table-cell/>", b'<table:table-cell table:formula="of:=1+0"/>')
    with pytest.raises(cp.InputError, match="'of:=1\\+0' .* no stored value"):
        cp.read_edges(path)


def test_an_open_documents_comment_is_no_value_and_its_error_is_no_zero(tmp_path):
    comment = b"<table:table-cell><office:annotation><text:p>1</text:p></office:annotation></table:table-cell>"
    error = (
        b'<table:table-cell xmlns:calcext="urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0"'
        b' office:value-type="float" office:value="0" calcext:value-type="error"><text:p>#N/A</text:p>'
        b"</table:table-cell>"
    )
    for cell in (comment, error):
        ods(path := tmp_path / "data.ods", [["source", "target", "value"], ["a", "b", 1], ["b", "c", None]])
        edited(path, b"<table:table-cell/>", cell)
        assert cp.read_edges(path).values.tolist() == [1, -1]


def test_an_open_documents_rows_are_read_in_nested_groups_and_where_they_repeat(tmp_path):
    ods(path := tmp_path / "data.ods", [["a", "b"], [1.5, 2], [2.5, 7]])
    edited(path, b"<table:table-row>", b"<table:table-row-group>" * 2 + b"<table:table-row>")
    edited(path, b"</table:table-row>", b"</table:table-row>" + b"</table:table-row-group>" * 2)
    last = b'<table:table-row><table:table-cell office:value-type="float" calcext:value-type="float" office:value="2.5"'
    blank = b'<table:table-row table:number-rows-repeated="1048000"><table:table-cell/></table:table-row>'
    edited(path, last, last.replace(b"table-row>", b'table-row table:number-rows-repeated="2">'))
    edited(path, b"</table:table>", blank + b"</table:table>")
    assert cp.read_table(path).values.tolist() == [[1.5, 2], [2.5, 7], [2.5, 7]]


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_read_only_by_name(tmp_path, state):
    book = openpyxl.Workbook()
    settings_page = book.create_sheet("settings", 0)
    for page, names in ((book["Sheet"], "ab"), (settings_page, "xy")):
        for row in (list(names), [1.5, 2], [2.5, 7]):
            page.append(row)
    book.active, settings_page.sheet_state = 1, state
    book.save(path := tmp_path / "data.xlsx")
    assert cp.read_table(path).names == ("a", "b") and cp.read_table(path, sheet="settings").names == ("x", "y")


def test_spss_labels_and_declared_missing_values_are_kept(tmp_path):
    frame = pd.DataFrame(
        {"age": [31.5, 999, 47, 52], "bmi": [21.5, 30, 25, -1], "sex": [1, 2, 2, 1], "job": [1, 2, 9, 2]}
    )
    labels = {"age": {999: "no answer"}, "sex": {1: "f", 2: "m"}, "job": {1: "none", 2: "some", 9: "refused"}}
    missing = {"age": [999], "bmi": [{"lo": -9, "hi": -1}], "job": [9]}
    pyreadstat.write_sav(frame, str(path := tmp_path / "a.sav"), variable_value_labels=labels, missing_ranges=missing)
    assert cp.read_table(path, exclude=["sex", "job"], missing="drop").values.tolist() == [[31.5, 21.5], [47, 25]]
    assert cp.read_table(path, exclude=["age", "bmi"], missing="drop").values.tolist() == [[0, 0], [1, 1], [0, 1]]
    whole = cp.read_table(path)
    assert whole.labels == {"sex": ("f", "m"), "job": ("none", "some")}
    assert np.argwhere(whole.blank).tolist() == [[1, 0], [2, 3], [3, 1]]


def test_stata_labels_and_lettered_missing_values_are_kept(tmp_path):
    frame = pd.DataFrame({"source": [1, 2, 1], "target": ["cod", "cod", "krill"], "value": [1.0, "a", 0.0]})
    labels, path = {"source": {1: "alga", 2: "krill"}}, tmp_path / "a.dta"
    pyreadstat.write_dta(frame, str(path), variable_value_labels=labels, missing_user_values={"value": ["a"]})
    relation = cp.read_edges(path)
    assert relation.names == ("alga", "cod", "krill") and relation.values.tolist() == [1, 0, -1]


@pytest.fixture(params=["dta", "sav"])
def labelled(request, tmp_path):
    def write(columns, **labels):
        path = tmp_path / f"data.{request.param}"
        getattr(pyreadstat, f"write_{request.param}")(pd.DataFrame(columns), str(path), variable_value_labels=labels)
        return path

    return write


def test_codes_stay_apart_whatever_their_labels(labelled):
    scale = [1, 2, 3, 4, 5, 1]
    path = labelled({"a": scale, "b": scale}, a={1: "never", 2: "..", 3: "..", 4: ".."}, b={2: " ", 3: " ", 5: "top"})
    assert cp.read_table(path).values.T.tolist() == [[0, 1, 2, 3, 4, 0]] * 2


def test_labelled_numbers_are_continuous_only_when_that_is_stated(labelled):
    columns = {"age": [*range(30, 66, 3), 89], "sex": [1, 0] * 6 + [1]}
    path = labelled(columns, age={89: "89 or older"}, sex={0: "f", 1: "m"})
    with pytest.raises(cp.InputError, match="'age' holds measurements, some with a label: '89 = 89 or older'"):
        cp.read_table(path)
    table = cp.read_table(path, kind="continuous")
    assert table.values.T.tolist() == list(columns.values()) and "'0 = f', '1 = m'" in table.notices[1]


def test_labels_do_not_hide_whether_a_row_is_an_edge(labelled):
    ends, seen = {"source": ["a", "a"], "target": ["b", "c"]}, {0: "absent", 1: "present"}
    assert cp.read_edges(labelled(ends | {"value": [1, 0]}, value=seen)).values.tolist() == [1, 0]
    assert cp.read_edges(labelled(ends | {"value": [2, 1]}, value={1: "yes", 2: "no"})).values.tolist() == [0, 1]
    with pytest.raises(cp.InputError, match="unclear whether every row is an edge"):
        cp.read_edges(labelled(ends | {"eats": [1, 0]}, eats=seen))


def test_labelled_tiers_keep_their_order_and_labelled_classes_say_that_they_have_none(labelled):
    path = labelled({"node": ["a", "b"], "level": [2, 1]}, level={1: "early", 2: "late"})
    assert read_labels(path, "tier") == ({"a": "2", "b": "1"}, [])
    labels, [notice] = read_labels(path, "class")
    assert labels == {"a": "late", "b": "early"} and "order open" in notice


def test_a_stored_index_is_no_end_of_an_edge_unless_it_is_named_as_one(tmp_path):
    path, frame = tmp_path / "a.parquet", pd.DataFrame({"u": [10, 20], "v": [20, 30]})
    for stored in (
        frame.rename_axis("edge"),
        frame.set_index("v", drop=False),
        frame.set_axis(["source", "target"], axis=1).set_index("target"),
    ):
        stored.to_parquet(path)
        relation = cp.read_edges(path)
        assert relation.names == ("10", "20", "30") and relation.present.tolist() == [[0, 1], [1, 2]]


def test_an_arrow_matrix_keeps_its_numbered_rows():
    matrix = pd.DataFrame([[0, 1], [0, 0]])
    assert cp.Relation.from_matrix(pa.Table.from_pandas(matrix[::-1])).lookup(np.array([[1, 0]])).tolist() == [1]


def test_a_frame_that_pandas_cannot_hold_is_refused():
    with pytest.raises(cp.InputError, match=r"collect\(\)"):
        cp.Relation.from_edges(pl.LazyFrame({"source": ["a"], "target": ["b"]}))
    with pytest.raises(cp.InputError, match="a type that pandas lacks"):
        cp.Table(pl.DataFrame({"a": pl.Series([1, 2], dtype=pl.Int128), "b": [1.5, 2]}))


def test_parquet_keeps_types_and_its_index_labels_rows(tmp_path):
    path = tmp_path / "a.parquet"
    frame = pd.DataFrame(
        {"cost": map(Decimal, ["1.50", "2.25", "0.75"]), "wait": [timedelta(minutes=m) for m in (1, 5, 2)]}
    )
    frame.set_axis(pd.Index(["x", "y", "z"], name="who")).to_parquet(path)
    table = cp.read_table(path)
    assert table.values.tolist() == [[1.5, 60], [2.25, 300], [0.75, 120]] and "'who' is stored" in table.notices[0]
    for labels in (["a", "b"], [0, 1]):
        pd.DataFrame([[1, 0], [0, 0]], labels, labels[::-1]).to_parquet(path)
        assert cp.read_matrix(path).dense().tolist() == [[0, 1], [0, 0]]


@pytest.mark.parametrize("suffix", [suffix for suffix in WRITERS if not suffix.endswith("csv")])
def test_a_truncated_or_absent_file_is_named(tmp_path, suffix):
    path = saved(tmp_path, pd.DataFrame(np.random.default_rng(0).random((400, 2)), columns=["a", "b"]), suffix)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(cp.InputError, match=path.name):
        cp.read_table(path)
    with pytest.raises(cp.InputError, match="No such file"):
        cp.read_table(tmp_path / f"absent.{suffix}")


@pytest.mark.parametrize(
    ("suffix", "module"),
    [("xls", "xlrd"), ("ods", "odfdo"), ("dta", "pyreadstat"), ("sav", "pyreadstat"), ("parquet", "pyarrow")],
)
def test_an_absent_reader_names_its_extra(tmp_path, monkeypatch, suffix, module):
    path = saved(tmp_path, pd.DataFrame({"a": [1.5, 2], "b": [3, 4]}), suffix)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(cp.InputError, match=rf'{module}.*pip install "causal-ppl\[formats\]"'):
        cp.read_table(path)


def test_other_frames_are_taken_wherever_a_dataframe_is():
    table = pl.DataFrame(np.random.default_rng(0).normal(size=(20, 2)).cumsum(axis=1), ["a", "b"])
    edges = pa.table({"to": ["a"], "from": ["b"]})
    result = cp.fit(table, "exact", prior=cp.SparsePrior(beta=(1, 1)), score=cp.BGe(scale=0.5), required=edges)
    assert result.predict(edges).tolist() == pytest.approx([1]) and cp.evaluate(result, edges)["shd_cpdag"] == 0
    assert cp.Relation.from_edges(edges).names == ("b", "a")
    assert cp.Relation.from_matrix(pl.DataFrame({"a": [0, None], "b": [1, 0]})).dense().tolist() == [[0, 1], [-1, 0]]


def test_a_packed_network_may_have_a_variable_named_property(tmp_path):
    text = """network "a // b" { property "made; by hand"; }
    variable property { type discrete [ 2 ] { property , none }; property position = (1, 2); }
    variable tax { property first; type discrete [ 2 ] { high, low }; }
    probability ( property ) { table 1, 0; }
    probability ( tax | property ) { (property) 0.5, 0.5; (none) 0, 1; property note; }"""
    (path := tmp_path / "a.bif.gz").write_bytes(gzip.compress(text.encode()))
    table, truth = cp.simulate("bif", path=path, rows=50)
    assert list(truth.edges) == [("property", "tax")]
    assert dict(zip(table.names, table.levels, strict=True)) == {"property": 1, "tax": 2}
