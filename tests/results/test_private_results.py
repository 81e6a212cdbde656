"""What is written to be kept or passed on holds nobody's record, and a stored result can get its rows back."""

import base64
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from small_cases import EIGHT_ROWS

import causal_ppl as cp
from causal_ppl import cli
from causal_ppl.report import effects

pytestmark = [
    pytest.mark.filterwarnings("ignore::causal_ppl.errors.ConvergenceWarning"),
    pytest.mark.filterwarnings("ignore::causal_ppl.errors.ModelWarning"),
]
STORED = Path(__file__).parents[1] / "stored"
ROWS = 60
SHORT = {"chains": 2, "draws": 20, "iterations": 20}
TIERS = {"tiers": [["x"], ["y"]]}
MARK, WILD, COUNT = "quixote", 7319.4682, 864213
COLUMNS = {
    "measured": lambda rng: {"z": np.r_[WILD, rng.lognormal(size=ROWS - 1)]},
    "blank": lambda rng: {"z": np.r_[WILD, np.nan, rng.lognormal(size=ROWS - 2)]},
    "nominal": lambda rng: {"z": [f"{MARK} a", f"{MARK} A", *rng.choice(["red", "blue"], ROWS - 2)]},
    "binary": lambda rng: {"z": [MARK, MARK, *["well"] * (ROWS - 2)]},
    "ordinal": lambda rng: {"z": [COUNT, *rng.integers(3, size=ROWS - 1)]},
    "categorical": lambda rng: {
        "x": rng.choice(["a", "b"], ROWS),
        "y": [MARK, *rng.choice(["c", "d"], ROWS - 1)],
        "z": rng.random(ROWS) < 0.5,
    },
}
# Each is given to the library and to the command.
OPTIONS = {
    "none": ({}, ""),
    "batch": ({"batch": "patient"}, "--batch patient"),
    "targets": ({"targets": "set"}, "--targets set"),
    "drop": ({"missing": "drop"}, "--missing drop"),
    "flexible": ({"score": cp.Flexible()}, "--score flexible"),
    "robust": ({"method": "robust", "resamples": 2}, "--method robust --resamples 2"),
    "search": ({"method": "map"}, "--method map"),
}


def marked(kind, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.lognormal(size=ROWS)
    columns = {"x": x, "y": rng.normal(20 + x)} | COLUMNS[kind](rng)
    columns |= {"patient": [f"{MARK}-{row // 3}" for row in range(ROWS)], "set": ["", "", "x"] + [""] * (ROWS - 3)}
    return pd.DataFrame(columns, index=[f"{MARK}/{row}" for row in range(ROWS)])


def contents(path):
    """A file's text, with that of its pictures, and its arrays."""
    if path.suffix != ".nc":
        text = path.read_text("utf-8")
        pictures = (base64.b64decode(found).decode() for found in re.findall(r'svg\+xml;base64,([^"]*)', text))
        return re.sub(r'base64,[^"]*', "", text) + " ".join(re.findall(">([^<]*)</text>", "".join(pictures))), []
    with xr.open_datatree(path, engine="h5netcdf", decode_cf=False) as tree:
        arrays = {name: array.to_numpy() for node in tree.subtree for name, array in node.data_vars.items()}
    return arrays.pop("header").tobytes().decode(), list(arrays.values())


def leaks(path, frame):
    text, arrays = contents(path)
    cells = frame.select_dtypes(float).stack().dropna().to_numpy()
    found = re.findall(rf"(?i){MARK}|(?<![\d.])(?:7,?319\.|864,?213)", text)
    found += [cell for cell in cells if f"{cell:.10f}"[:-1] in text]
    found += [array.shape for array in arrays if ROWS in array.shape or np.isin(array, [*cells, COUNT]).any()]
    return found


@pytest.mark.parametrize("kind", COLUMNS)
@settings(max_examples=5)
@given(st.sampled_from(list(OPTIONS)), st.integers(0, 100))
def test_no_mark_is_in_what_the_library_writes(tmp_path_factory, kind, option, seed):
    frame, folder, options = marked(kind, seed), tmp_path_factory.mktemp(MARK), OPTIONS[option][0]
    if option == "flexible" and kind in ("blank", "categorical"):
        return
    exclude = [name for name in ("patient", "set") if name not in options.values()]
    run = {"iterations": 8} if option == "search" else SHORT
    result = cp.fit(frame, exclude=exclude, **options, **run)
    pairs = [] if option == "search" else [("x", "y"), ("z", "y")]
    effects.table(effects.asked(result, pairs)).to_csv(folder / "effects.csv")
    (folder / "brief.html").write_text(result._repr_html_(), "utf-8")
    result.save(folder / "result.nc")
    assert {path.name: found for path in folder.iterdir() if (found := leaks(path, frame))} == {}


@pytest.mark.parametrize(("kind", "option"), list(zip(COLUMNS, OPTIONS, strict=False)))
def test_no_mark_is_in_what_the_command_writes(tmp_path, kind, option):
    frame, flags, table = marked(kind), OPTIONS[option][1].split(), tmp_path / f"{MARK}.csv"
    table.write_text(f"Records of Don {MARK}\n\n{frame.to_csv(index_label='name')}")
    flags += ["--exclude", *(name for name in ("name", "patient", "set") if name not in flags)]
    flags += ["--types", f"z={MARK},well"] * (kind == "binary")
    flags += ["--chains", "2", "--draws", "20", "--iterations", "20", "--effect", "z", "y"]
    assert cli.main(["fit", str(table), "--out", str(tmp_path / "out"), *flags]) == 0
    files = [path for path in (tmp_path / "out").iterdir() if path.stat().st_size]
    assert len(files) >= 7 and {path.name: found for path in files if (found := leaks(path, frame))} == {}


def test_the_rows_are_stored_on_purpose(tmp_path):
    frame = marked("nominal").drop(columns="set")
    result = cp.fit(frame, batch="patient", **SHORT)
    result.save(tmp_path / "all.nc", rows=True)
    assert MARK in leaks(tmp_path / "all.nc", frame)
    np.testing.assert_array_equal(cp.load(tmp_path / "all.nc").effect("x", "y"), result.effect("x", "y"))
    frame.to_csv(tmp_path / "a.csv", index=False)
    flags = ["--batch", "patient", "--keep-rows", "--chains", "1", "--iterations", "20"]
    assert cli.main(["fit", str(tmp_path / "a.csv"), "--out", str(tmp_path), *flags]) == 0
    assert np.isfinite(cp.load(tmp_path / "result.nc").effect("x", "y")).all()


def test_options_that_are_parts_of_the_table_are_not_recorded():
    frame = marked("binary")[["x", "y", "z"]]
    targets = pd.DataFrame({"x": np.arange(ROWS) < 9}, frame.index)
    result = cp.fit(frame, "empty", targets=targets, types={"z": ["well", MARK]})
    assert result.settings["types"] == {"z": ["well", "(rare level 1)"]}
    assert result.settings["targets"] == "<values for each row>"


@pytest.mark.parametrize(("set_rows", "kept"), [(1, False), (10, True)])
def test_moments_that_would_give_a_row_away_are_left_out(tmp_path, set_rows, kept):
    frame = marked("measured")[["x", "y"]].assign(set=["y"] * set_rows + [""] * (ROWS - set_rows))
    cp.fit(frame, targets="set", **SHORT).save(tmp_path / "a.nc")
    assert (json.loads(contents(tmp_path / "a.nc")[0])["moments"] is not None) == kept


@pytest.mark.parametrize("kind", ["blank", "nominal", "ordinal", "categorical"])
def test_a_loaded_result_shows_the_same_report(tmp_path, kind):
    frame = marked(kind).drop(columns="set")
    result, pairs = cp.fit(frame, batch="patient", **SHORT, **TIERS), [("x", "y"), ("z", "y")]
    said = [effect.lines() for effect in effects.asked(result, pairs)]
    result.save(tmp_path / "a.nc")
    loaded = cp.load(tmp_path / "a.nc")
    assert [effect.lines() for effect in effects.asked(loaded, pairs)] == said
    assert loaded._repr_html_() == result._repr_html_()


def test_a_new_question_says_what_it_needs(tmp_path):
    frame = marked("nominal")[["x", "y", "z"]]
    cp.fit(frame, **SHORT, **TIERS).save(tmp_path / "a.nc")
    loaded = cp.load(tmp_path / "a.nc")
    for ask in (
        lambda: loaded.effect("x", "y"),
        lambda: loaded.effect("z", "y", change=("red", f"{MARK} a")),
        lambda: loaded.sensitivity("x", "y"),
        lambda: loaded.log_predictive(frame),
        lambda: loaded.save(tmp_path / "b.nc", rows=True),
    ):
        with pytest.raises(cp.UnavailableError, match=r"load\(path, data=frame\)"):
            ask()


def test_measurements_answer_new_questions_without_their_rows(tmp_path):
    z, x, y = np.random.default_rng(0).normal(size=(3, 200)).cumsum(axis=0)
    result = cp.fit(pd.DataFrame({"z": z, "x": x, "y": y}), tiers=[["z"], ["x"], ["y"]], **SHORT)
    result.save(tmp_path / "a.nc")
    loaded = cp.load(tmp_path / "a.nc")
    np.testing.assert_allclose(loaded.effect("x", "y"), result.effect("x", "y"))
    assert loaded.sensitivity("x", "y") == result.sensitivity("x", "y")


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("measured", {"batch": "patient", "transform": {"x": "log"}}),
        ("blank", {"missing": "drop", "targets": "set"}),
        ("nominal", {"types": {"z": [f"{MARK} a", "red", "blue", f"{MARK} A"]}}),
        ("ordinal", {"na_values": {"z": [COUNT]}}),
        ("ordinal", {"batch": "patient"}),
    ],
)
@pytest.mark.parametrize("from_file", [False, True])
def test_the_fitted_table_gives_the_rows_back(tmp_path, kind, options, from_file):
    frame = marked(kind)
    frame.to_csv(tmp_path / "a.csv", index=False)
    options = options | {"exclude": [name for name in ("patient", "set") if name not in options.values()]}
    table = cp.read_table(tmp_path / "a.csv", **options) if from_file else cp.Table(frame, **options)
    result = cp.fit(table, **SHORT, **TIERS)
    result.save(tmp_path / "a.nc")
    for data in (table, pd.read_csv(tmp_path / "a.csv").iloc[:, ::-1].assign(note="new")):
        loaded = cp.load(tmp_path / "a.nc", data=data)
        assert loaded.table.columns == table.columns and loaded.table.batch_labels == table.batch_labels
        np.testing.assert_allclose(loaded.table.observations.cells, table.cells)
        np.testing.assert_allclose(loaded.effect("x", "y"), result.effect("x", "y"), atol=1e-9)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda frame: frame.assign(x=frame["x"] + 0.001 * (np.arange(ROWS) == 9)), "some cell"),
        (lambda frame: frame.assign(y=frame["y"].mask(np.arange(ROWS) == 9)), "some cell"),
        (lambda frame: frame.assign(z=frame["z"].replace({"red": "blue", "blue": "red"})), "some cell"),
        (lambda frame: frame.assign(patient=np.roll(frame["patient"], 1)), "some cell"),
        (lambda frame: frame[:-1], "the rows"),
        (lambda frame: frame.replace("red", "green"), "'z' has other levels"),
        (lambda frame: frame.drop(columns="y"), "lacks 'y'"),
        (lambda frame: "table.csv", "read_table"),
    ],
)
def test_another_table_is_refused(tmp_path, other, message):
    frame = marked("nominal").drop(columns="set")
    cp.fit(frame, "empty", batch="patient").save(tmp_path / "a.nc")
    with pytest.raises(cp.InputError, match=message):
        cp.load(tmp_path / "a.nc", data=other(frame))


def test_a_file_of_an_earlier_format_knows_its_table_too():
    frame = EIGHT_ROWS.set_axis(["NA", "02", "β/<b>", 7], axis=1)
    assert cp.load(STORED / "table_format_1.nc", data=frame).table.observations is not None
    with pytest.raises(cp.InputError, match="not the table"):
        cp.load(STORED / "table_format_1.nc", data=frame * 2)
    with pytest.raises(cp.InputError, match="Leave data out"):
        cp.load(STORED / "relation_format_1.nc", data=frame)
