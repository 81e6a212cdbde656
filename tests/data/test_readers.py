"""Files as people and spreadsheets save them give the clean file's evidence, or a message that names the cause."""

import csv
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import causal_ppl as cp
from causal_ppl.data.io.readers import read_labels, read_pairs
from causal_ppl.data.io.text import write_csv

NAMES = ["NA", "null", "02", "1.0", "β-cat", "a/b"]
VALUES = [[1.5, -2.25, 1200.0], [0.125, 4.0, 3.5], [7.0, 1.234, 25000.75], [2.5, 0.001, 1.0], [3.5, 9.0, 2.0]]
TABLE = [["mass, g", "NA", "02"], *([str(value) for value in row] for row in VALUES)]
EDGES = [["source", "target", "value"], ["NA", "02", "1"], ["02", "1.0", "0"], ["β-cat", "a,b", ""], ["NA", "1.0", "1"]]
MATRIX = [["", "NA", "02", "1.0"], ["NA", "0", "1", ""], ["02", "0", "0", "1"], ["1.0", "", "", "0"]]


def text_of(rows, separator=",", **dialect):
    csv.writer(out := io.StringIO(), delimiter=separator, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return out.getvalue()


@pytest.fixture
def file(tmp_path):
    def write(content, name="data.csv"):
        (path := tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


def workbook(path, **pages):
    book = openpyxl.Workbook()
    for title, rows in pages.items():
        page = book.create_sheet(title)
        for row in rows:
            page.append(row)
    book.save(path)
    return path


def listed(relation):
    return {
        (relation.names[i], relation.names[j]): v for (i, j), v in zip(relation.pairs, relation.values, strict=True)
    }


def assert_clean(table, edges, matrix):
    assert table.names == ("mass, g", "NA", "02") and table.values.tolist() == VALUES
    assert listed(edges) == {("NA", "02"): 1, ("02", "1.0"): 0, ("β-cat", "a,b"): -1, ("NA", "1.0"): 1}
    assert matrix.names == ("NA", "02", "1.0") and matrix.dense().tolist() == [[0, 1, -1], [0, 0, 1], [-1, -1, 0]]


READERS = {cp.read_table: TABLE, cp.read_edges: EDGES, cp.read_matrix: MATRIX}
SAVED = {
    "clean": text_of,
    "semicolons": lambda rows: text_of(rows, ";"),
    "tabs": lambda rows: text_of(rows, "\t"),
    "stated separator": lambda rows: "sep=|\n" + text_of(rows, "|"),
    "byte-order mark": lambda rows: "\ufeff" + text_of(rows, quoting=csv.QUOTE_ALL),
    "crlf": lambda rows: text_of(rows, lineterminator="\r\n"),
    "cr": lambda rows: text_of(rows, lineterminator="\r"),
    "no last line end": lambda rows: text_of(rows).rstrip("\n"),
    "blank rows": lambda rows: "\n" + text_of([*rows[:2], ["", "", ""], [], *rows[2:], [" "]]),
    "title": lambda rows: "Field season 2020\n\n" + text_of(rows),
    "padded title": lambda rows: text_of([["Season, 2020", "", ""], *rows], ";"),
    "padded cells": lambda rows: text_of([[f" {cell}\u00a0 " for cell in row] for row in rows]),
    "blank columns": lambda rows: text_of([["", *row, "", ""] for row in rows]),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_saved_another_way_reads_the_same(file, way):
    assert_clean(*(read(file(SAVED[way](rows))) for read, rows in READERS.items()))


def test_workbooks_read_the_same(tmp_path):
    pages = {cp.read_table: [TABLE[0], *VALUES], cp.read_edges: EDGES, cp.read_matrix: MATRIX}
    found = [
        read(workbook(tmp_path / "a.xlsx", cover=[["Notes"]], data=[["Title"], [], *rows]))
        for read, rows in pages.items()
    ]
    assert_clean(*found)
    assert "only number 2 was read" in found[0].notices[0] and "is on line 3" in found[0].notices[1]


def test_a_workbook_is_never_guessed_at(tmp_path, file):
    path = workbook(
        tmp_path / "two.xlsx", old=[["a", "b"], [1.5, 2], [2, 3]], new=[["c", "d"], [1.234, "2,5"], [2, "1.500"]]
    )
    with pytest.raises(cp.InputError, match="'old', 'new'.*--sheet"):
        cp.read_table(path)
    assert cp.read_table(path, sheet="new").values.tolist() == [[1.234, 2.5], [2, 1500]]
    with pytest.raises(cp.InputError, match="'=1\\+0' in row 2"):
        cp.read_edges(workbook(tmp_path / "formula.xlsx", data=[EDGES[0], ["a", "b", "=1+0"]]))
    with pytest.raises(cp.InputError, match="damaged"):
        cp.read_table(file(path.read_bytes()[:300], "cut.xlsx"))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_is_asked_for_and_never_guessed(file, encoding):
    path = file("source,target\nMüller,b\n".encode(encoding))
    with pytest.raises(cp.InputError, match="--encoding"):
        cp.read_edges(path)
    assert cp.read_edges(path, encoding=encoding).names == ("Müller", "b")
    with pytest.raises(cp.InputError, match="no text encoding 'klingon'"):
        cp.read_edges(path, encoding="klingon")


@settings(max_examples=40)
@given(
    st.lists(st.tuples(*[st.integers(-(10**9), 10**9)] * 2), min_size=2, max_size=4),
    st.sampled_from([(".", ""), (".", ","), (".", "'"), (",", ""), (",", "."), (",", "\u202f")]),
    st.sampled_from(",;\t"),
)
def test_numbers_are_read_in_any_locale(tmp_path_factory, cents, locale, separator):
    values = [[0.5, 0.25], *([a / 100, b / 100] for a, b in cents)]
    marks = str.maketrans({".": locale[0], ",": locale[1]})
    rows = [["a", "b"], *([f"{value:,.2f}".translate(marks) for value in row] for row in values)]
    (path := tmp_path_factory.mktemp("locale") / "t.csv").write_text(text_of(rows, separator), encoding="utf-8")
    assert cp.read_table(path).values.tolist() == values


def test_a_mark_that_could_be_either_is_settled_by_other_columns_or_asked_for(file):
    assert cp.read_table(file("a;b\n1.234;2,5\n17;3\n")).values.tolist() == [[1234, 2.5], [17, 3]]
    path = file("a;b\n17;2\n1.234;3\n")
    with pytest.raises(cp.InputError, match="'1.234'.*line 3.*--decimal"):
        cp.read_table(path)
    found = [cp.read_table(path, decimal=mark, kind="continuous").values[1, 0] for mark in ".,"]
    assert found == [1.234, 1234]


def test_targets_are_text_and_true_and_false_are_booleans(file):
    table = cp.read_table(
        file("NA,02,on,set\n1.5,2,True,NA\n2.5,1,FALSE,02\n0.5,7,true,\n1,3,False,02; NA\n"),
        targets="set",
        kind="continuous",
    )
    assert table.values[:, 2].tolist() == [1, 0, 1, 0]
    assert table.intervened.astype(int).tolist() == [[1, 0, 0], [0, 1, 0], [0, 0, 0], [1, 1, 0]]


def test_labels_that_python_would_take_for_numbers_or_gaps_stay_labels(file):
    table = cp.read_table(file("a,b\n1_2,None\n12_0,mild\n1_20,None\n"))
    assert table.kind == "categorical" and table.levels.tolist() == [3, 2]


def test_gaps_in_a_file_are_counted_and_can_be_dropped(file):
    path = file("a,b\n1.5,2\nNA,3\n2.5,\n#N/A,1\n4.5,inf\n3.5,7\n")
    with pytest.raises(cp.InputError, match=r"'a' \(2\), 'b' \(2\).*--missing drop"):
        cp.read_table(path, missing="refuse")
    assert cp.read_table(path, missing="drop").values.tolist() == [[1.5, 2], [3.5, 7]]


def test_joined_files_lose_their_second_header_with_a_notice(file):
    relation = cp.read_edges(file("source,target\na,b\nsource,target\nb,c\n"))
    assert relation.names == ("a", "b", "c") and "line 3" in relation.notices[0]


PERCENTS = "a,b\n" + "".join(f"{i}.5%,{i % 13}%\n" for i in range(20))


@pytest.mark.parametrize(
    ("read", "content", "said"),
    [
        *((read, content, "is empty") for read in READERS for content in ("", "\n,,\n")),
        (cp.read_table, "a,a\n1.5,2\n2,3\n", "Duplicate column names: 'a'"),
        (cp.read_table, "a,b\n1.5,2\n", "two complete rows, and this has 1"),
        (cp.read_table, "a,b\n", "two complete rows, and this has 0"),
        (cp.read_table, "a\n1.5\n2\n", "two columns"),
        (cp.read_table, "a b c\n1,5 0,2 -3,1\n2,5 1,1 0,7\n", "spaces are not"),
        *((read, "a b c\n1 0 1\n0 1 1\n", "semicolons, tabs and . are read .* spaces are not") for read in READERS),
        *(
            (read, content, "correlation or covariance matrix. Give the rows")
            for read in (cp.read_table, cp.read_matrix)
            for content in (",a,b\na,1,0.4\nb,0.4,1\n", "r;a;b;c\na;-;;\nb;0,45**;-;\nc;-0,1;0,2;-\n")
        ),
        (cp.read_table, "a,b,c\n4,1,-2\n1,9,3\n-2,3,5\n", "correlation or covariance matrix"),
        (cp.read_table, ",a,b\na,0,0.4\nb,0.7,0\n", "--matrix"),
        (cp.read_edges, "source,target\na,b\n#REF!,c\n", "'#REF!' under 'source' on line 3 .* not a name"),
        (cp.read_matrix, ",a,b,notes\na,0,1,seen twice\nb,0,0,\n", "no row for the column 'notes'"),
        (cp.read_matrix, "notes,,a,b\nrare,a,0,1\n,b,0,0\n", "no row for the column 'notes'"),
        (cp.read_matrix, ",a,b,c\na,0,1,0\nb,0,0,1\n", "no row for the column 'c'"),
        (cp.read_table, "1.5,2\n2.5,3\n4,1\n", "no header"),
        (cp.read_table, ",a,b\n0,1.5,2\n1,2.5,3\n", "--exclude 'Unnamed: 0'"),
        (cp.read_table, "a,b\nkg,cm\n1,2\n2,1\n", "'kg' on line 2"),
        (cp.read_table, "a,b\n1.5,2\n2,5,3\n4,1\n", "Line 3 .* 3 cells"),
        (cp.read_table, "k,a,b\nx,1.5,2\ny,2,3\nTotal,3.5,5\n", "'Total' on line 4"),
        (cp.read_table, "k,a,b\nx,1.5,2\ny,2,3\nSource: own data\n", "line 4 .* holds only 'Source: own data'"),
        (cp.read_table, PERCENTS, "'a' holds numbers as text"),
        (cp.read_table, text_of(EDGES), "--edges"),
        (cp.read_table, "prey,predator\nalga,krill\nkrill,cod\ncod,seal\n", "--edges"),
        (cp.read_table, text_of(MATRIX), "--matrix"),
        (cp.read_edges, text_of(TABLE), "without a flag"),
        (cp.read_edges, "smokes,coughs\n" + "yes,no\nno,no\nyes,yes\n" * 4, "without a flag"),
        (cp.read_edges, text_of(MATRIX), "--matrix"),
        (cp.read_edges, "a,b\nb,c\n", "no header"),
        (cp.read_edges, "x1,x2\nx3,x4\n", "no header"),
        (cp.read_edges, "source,target\n", "no edges"),
        (cp.read_edges, "source,target\na,b\n\nc,\n", "'target' on line 4"),
        (cp.read_edges, 'source,target\na,"b\nc,d\n', "line 2 .* never closed"),
        (cp.read_edges, 'source,target\na,"b\nc,d"\n', "line 2 .* quotation mark"),
        (cp.read_edges, "Title\nsource,target,value\na,b,1\n\nb,c,1\na,b,0\n", "both 1 and 0 at line 3 .* line 6"),
        (cp.read_edges, "source,target,value\na,b,1\nb,c,3\n", "line 3 .* '3'.*counts=True"),
        (cp.read_edges, "source,target,value\na,b,#REF!\n", "line 2 .* '#REF!'"),
        (cp.read_edges, "source,target,weight\na,b,1\nb,c,0\n", "'weight' holds '0' on line 3"),
        (cp.read_matrix, text_of(EDGES), "--edges"),
        (cp.read_matrix, text_of(TABLE), "without a flag"),
        (cp.read_matrix, ",a,b\na,0,2\nb,0,0\n", "line 2 .* '2'"),
        (cp.read_matrix, ",a,b\na,0\nb,0,0\n", "Line 2 .* fewer cells"),
        (cp.read_matrix, ",a,b\na,0,1\nc,0,0\n", "'b', 'c' are on one only"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(file, read, content, said):
    with pytest.raises(cp.InputError, match=said):
        read(file(content))


@settings(max_examples=150)
@given(st.text('ab10.,;\t"\n\r -', max_size=40), st.sampled_from(list(READERS)))
def test_any_text_is_read_or_refused(tmp_path_factory, text, read):
    (path := tmp_path_factory.getbasetemp() / "any.csv").write_bytes(text.encode())
    try:
        assert len(read(path).names) >= 2
    except cp.InputError as error:
        assert str(error).endswith((".", "?"))


def test_other_headers_and_extra_columns_are_read_and_reported(file):
    turned = cp.read_edges(file("year,To,From\n2020,b,a\n"))
    assert listed(turned) == {("a", "b"): 1} and "from 'From' to 'To'" in turned.notices[0]
    web = cp.read_edges(file("prey,predator,count\nalga,krill,12\nkrill,cod,1\nKrill,seal,2\n"))
    assert listed(web) == {("alga", "krill"): 1, ("krill", "cod"): 1, ("Krill", "seal"): 1} and web.unlisted == "absent"
    for said in (
        "from 'prey' to 'predator'",
        "'count' of the list of edges was read as how",
        "'krill', 'Krill' differ",
    ):
        assert said in " ".join(web.notices)


def test_values_may_be_spelled_as_spreadsheets_do(file):
    relation = cp.read_edges(file("source;target;value\na;b;TRUE\na;c;0,0\na;d;NA\na;e;1.0\na;f;no\na;g;1E+00\n"))
    assert relation.values.tolist() == [1, 0, -1, 1, 0, 1]


def test_a_list_of_nodes_adds_isolated_ones_and_must_be_complete(file):
    edges = file("source,target\nNA,02\n")
    for content in ("node\nNA\n02\n1.0\n", "NA\n02\n1.0\n", "Species list\ngroup;Node\nx;NA\ny;02\nz;1.0\n"):
        assert cp.read_edges(edges, nodes=file(content, "nodes.csv")).names == ("NA", "02", "1.0")
    for content, said in (
        ("node\nNA\n2\n", "unknown node '02', first at line 2"),
        ("rock\nNA\n02\n", "'rock'.*header"),
    ):
        with pytest.raises(cp.InputError, match=said):
            cp.read_edges(edges, nodes=file(content, "nodes.csv"))


@pytest.mark.parametrize(
    "content",
    [
        ",c,a,b\na,,0,1\nb,1,0,0\nc,0,0,0\n",
        "a,b,c\na,0,1,NA\nb,0,0,1\nc,0,0,0\n",
        "a,b,c\n0,1,\n0,0,1\n0,0,0\n",
        "0,1,\n0,0,1\n0,0,0\n",
        ",C,A,b\na,,0,1\nb,1,0,0\nc,0,0,0\n",
        "c,a,b,node\n,0,1,a\n1,0,0,b\n0,0,0,c\n",
    ],
    ids=["labels in another order", "no corner", "no row labels", "no labels", "another case", "labels last"],
)
def test_a_matrix_is_aligned_by_whatever_labels_it_has(file, content):
    assert cp.read_matrix(file(content)).dense().tolist() == [[0, 1, -1], [0, 0, 1], [0, 0, 0]]


def test_knowledge_files_keep_names_and_refuse_doubt(file):
    assert read_pairs(file("from;to\nNA;02\n"))[0] == [("NA", "02")]
    assert read_labels(file("node,group\n02,NA\nb,\n"), "class")[0] == {"02": "NA"}
    with pytest.raises(cp.InputError, match="line 2 .* not 1"):
        read_pairs(file("source,target,value\na,b,0\n"))
    with pytest.raises(cp.InputError, match="Duplicate node names: 'a'"):
        read_labels(file("node,class\na,1\na,2\n"), "class")


@settings(max_examples=60)
@given(st.lists(st.text("'=+-@\"a1,;β", min_size=1, max_size=4) | st.sampled_from(NAMES), min_size=2, unique=True))
def test_names_survive_csv_and_none_can_be_run(tmp_path_factory, names):
    path = tmp_path_factory.getbasetemp() / "names.csv"
    write_csv(pd.DataFrame({"source": names, "target": np.roll(names, -1).tolist()}), path)
    with path.open(encoding="utf-8", newline="") as written:
        assert not any(cell.startswith(tuple("=+-@")) for row in csv.reader(written) for cell in row)
    assert cp.read_edges(path).names == tuple(names)


@pytest.mark.parametrize("error", ["#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#NAME?", "#WERT!", "#¡DIV/0!", "Err:502"])
def test_a_spreadsheets_error_is_a_missing_cell(file, error):
    numbers, words = f"a,b\n1.5,2\n{error},3\n2.5,7\n", f"a,b\nx,u\n{error},v\ny,v\n"
    assert cp.read_table(file(numbers), missing="drop").values.tolist() == [[1.5, 2], [2.5, 7]]
    assert cp.read_table(file(words), missing="drop").levels.tolist() == [2, 2]
    for table in (cp.Table(pd.read_csv(io.StringIO(words))), cp.read_table(file(numbers))):
        assert np.argwhere(table.blank).tolist() == [[1, 0]]


def test_a_carriage_return_in_a_name_is_quoted_and_a_header_is_inert(tmp_path):
    write_csv(pd.DataFrame({"source": ["a\rb"], "target": ["c"], "=x": [0.5]}), path := tmp_path / "out.csv")
    with path.open(encoding="utf-8", newline="") as written:
        assert list(csv.reader(written)) == [["source", "target", "'=x"], ["a\rb", "c", "0.5"]]
    assert cp.read_edges(path).names == ("a\rb", "c")
