"""Saving and loading. These run under both ArviZ 0.x and 1.x."""

from pathlib import Path

import h5netcdf
import numpy as np
import pandas as pd
import pytest
from small_cases import EIGHT_ROWS

import causal_ppl as cp
from causal_ppl.results.diagnostics import arviz

STORED = Path(__file__).parent / "stored"
NAMES = ["NA", "02", "β/<b>", 7]
TABLE = cp.Table(EIGHT_ROWS.set_axis(NAMES, axis=1))
RELATION = cp.Relation.from_edges([("NA", "02", 1), ("NA", 7, 1), ("02", 7, 0), ("β/<b>", "02", 1)])
GIVEN = cp.BlockPrior(alpha=1, beta=(1, 1), leak=0)
RESULTS = {
    "sampled relation": lambda: cp.fit(RELATION, draws=500, classes={7: "x"}),
    "exact table": lambda: cp.fit(TABLE, "exact", prior=GIVEN, score=cp.BGe(scale=0.5), draws=50, tiers=[["NA"], [7]]),
    "search": lambda: cp.fit(RELATION, "map", iterations=32),
    "cpdag": lambda: cp.fit(TABLE, "fges"),
    "no listed pair": lambda: cp.fit(cp.Relation.from_edges([], nodes="ab", unlisted="unknown"), "exact", prior=GIVEN),
    "outside": lambda: cp.Result.from_graph(np.eye(3, k=1)),
}
QUESTIONS = [
    *(
        lambda r, name=name: getattr(r, name)
        for name in dir(cp.Result)
        if isinstance(getattr(cp.Result, name), property) and name[0] != "_"
    ),
    lambda r: (r.names, r.kind, r.method, r.settings, r.seconds, r.notices, r.complete, r.details),
    lambda r: list(r.graph().edges(data=True)),
    lambda r: [list(graph.edges) for graph in r.graphs(3)],
    lambda r: r.cpdag(),
    lambda r: r.effect(*r.names[:2]),
]


def answers(result):
    for question in QUESTIONS:
        try:
            answer = question(result)
        except cp.UnavailableError as error:
            answer = str(error)
        yield answer.to_csv() if hasattr(answer, "to_csv") else answer.tolist() if hasattr(answer, "tolist") else answer


@pytest.mark.parametrize("case", RESULTS)
def test_a_loaded_result_answers_every_question_alike(case, tmp_path):
    result = RESULTS[case]()
    result.save(tmp_path / "result.nc")
    assert list(answers(cp.load(tmp_path / "result.nc"))) == list(answers(result))
    assert [path.name for path in tmp_path.iterdir()] == ["result.nc"]


def test_format_1_still_opens():
    """The files were written once, by the first release, and are never regenerated."""
    table, relation = cp.load(STORED / "table_format_1.nc"), cp.load(STORED / "relation_format_1.nc")
    assert table.names == tuple(NAMES)
    assert table.edges.loc["NA", "02"] == pytest.approx(0.35)
    assert table.effect("NA", "02").shape == (200,)
    assert relation.edges.loc["β/<b>", 7] == pytest.approx(0.7292260)
    assert relation.classes.to_dict() == {"NA": 0, "02": 1, 7: 1, "β/<b>": 0}
    assert relation.converged is True


@pytest.mark.filterwarnings("ignore")
def test_arviz_opens_the_file():
    data = arviz().from_netcdf(STORED / "relation_format_1.nc")
    assert data.posterior["alpha"].shape == (2, 100)
    assert isinstance(arviz().summary(data), pd.DataFrame)


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.99])
def test_a_truncated_file_is_named(share, tmp_path):
    whole = (STORED / "table_format_1.nc").read_bytes()
    (tmp_path / "cut.nc").write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(cp.InputError, match="truncated"):
        cp.load(tmp_path / "cut.nc")


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    (tmp_path / "new.nc").write_bytes((STORED / "table_format_1.nc").read_bytes())
    with h5netcdf.File(tmp_path / "new.nc", "a") as file:
        file.attrs["format_version"] = 2
    with pytest.raises(cp.InputError, match="format 2.*Upgrade"):
        cp.load(tmp_path / "new.nc")


def test_a_failed_save_leaves_the_earlier_file(tmp_path, monkeypatch):
    def fail(tree, path, **options):
        Path(path).write_text("half")
        raise OSError(28, "full")

    (tmp_path / "result.nc").write_text("earlier")
    monkeypatch.setattr("xarray.DataTree.to_netcdf", fail)
    with pytest.raises(cp.InputError, match="No space left"):
        RESULTS["outside"]().save(tmp_path / "result.nc")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]
