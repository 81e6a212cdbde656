"""Saving and loading. These run under both ArviZ 0.x and 1.x."""

import json
import os
import stat
from dataclasses import replace
from pathlib import Path

import h5netcdf
import networkx as nx
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sampler_cases import block, layered, mixed_frame
from small_cases import EIGHT_ROWS

import causal_ppl as cp
from causal_ppl.results.diagnostics import arviz
from causal_ppl.results.storage import reader, writer
from causal_ppl.results.storage.atomic import atomic

STORED = Path(__file__).parents[1] / "stored"
# The first release wrote these files and gave these answers. Neither is ever regenerated.
RELEASED = json.loads((STORED / "answers_format_1.json").read_text("utf-8"))
SECOND = json.loads((STORED / "answers_format_2.json").read_text("utf-8"))
CHECKED = json.loads((STORED / "answers_checked_format_2.json").read_text("utf-8"))
THIRD = json.loads((STORED / "answers_format_3.json").read_text("utf-8"))
FOURTH = json.loads((STORED / "answers_format_4.json").read_text("utf-8"))
NAMES = ["NA", "02", "β/<b>", 7]
TABLE = cp.Table(EIGHT_ROWS.set_axis(NAMES, axis=1))
RELATION = cp.Relation.from_edges([("NA", "02", 1), ("NA", 7, 1), ("02", 7, 0), ("β/<b>", "02", 1)])
MIXED = cp.Table(
    mixed_frame(1)[[1, 3, 2, 0]].set_axis(NAMES, axis=1).mask(np.eye(60, 4, dtype=bool)).assign(plate=[0, 1] * 30),
    targets=pd.DataFrame({7: np.arange(60) > 49}),
    batch="plate",
)
GIVEN = cp.BlockPrior(alpha=1, beta=(1, 1), leak=0)
RESULTS = {
    "sampled relation": lambda: cp.fit(RELATION, "mcmc", draws=500, classes={7: "x"}),
    "exact table": lambda: cp.fit(TABLE, "exact", prior=GIVEN, score=cp.BGe(scale=0.5), draws=50, tiers=[["NA"], [7]]),
    "mixed table": lambda: cp.fit(MIXED, chains=1, draws=20, iterations=20),
    "bipartite": lambda: cp.fit(
        cp.Relation.from_matrix([[1, 0, None], [0, 1, 1]], bipartite=True), "mcmc", iterations=50
    ),
    "stacked": lambda: cp.fit(cp.Relation.from_networkx(nx.karate_club_graph()), "robust", chains=2, iterations=6),
    "counts": lambda: cp.fit(layered(0, (4, 4), counts=True), "exact", prior=block(leak=0.2), draws=50),
    "layers": lambda: cp.fit(layered(0, (5, 5), 2, counts=True), chains=2, iterations=6),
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
    lambda r: r.missing_links(5),
    lambda r: r.predict_counts([r.names[:2]]),
    lambda r: r.rules(),
    lambda r: r.effect(*r.names[:2]),
]


def answers(result):
    for question in QUESTIONS:
        try:
            answer = question(result)
        except (cp.UnavailableError, cp.InputError) as error:
            answer = str(error)
        yield answer.to_csv() if hasattr(answer, "to_csv") else answer.tolist() if hasattr(answer, "tolist") else answer


@pytest.mark.filterwarnings("ignore::causal_ppl.errors.ConvergenceWarning")
@pytest.mark.parametrize("case", RESULTS)
def test_a_loaded_result_answers_every_question_alike(case, tmp_path):
    result = RESULTS[case]()
    shown = list(answers(result))
    result.save(tmp_path / "result.nc")
    assert list(answers(cp.load(tmp_path / "result.nc"))) == shown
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


@pytest.mark.parametrize("name", RELEASED)
def test_every_kind_of_file_gives_the_first_release_s_answers(name):
    result, said = cp.load(STORED / name), RELEASED[name]
    assert type(result) is cp.Result
    assert {
        "names": list(result.names),
        "kind": result.kind,
        "method": result.method,
        "converged": result.converged,
    } == said["facts"]
    for question, numbers in said["numbers"].items():
        np.testing.assert_allclose(getattr(result, question), numbers, rtol=0, atol=1e-7)


@pytest.mark.parametrize("name", SECOND)
def test_format_2_gives_the_answers_that_it_was_written_with(name):
    result, said = cp.load(STORED / name), SECOND[name]
    assert result.types.tolist() == said["types"]
    assert [[*edge[:2], edge[2]["sign"]] for edge in result.graph().edges(data=True)] == said["signs"]
    np.testing.assert_allclose(result.edges, said["edges"], rtol=0, atol=1e-7)
    if said["effect"]:  # It was drawn towards 0 then, so it is now only within the interval.
        low, high = np.quantile(result.effect(*said["effect"]["pair"]), [0.025, 0.975])
        assert low <= said["effect"]["mean"] <= high


@pytest.mark.parametrize("name", CHECKED)
def test_findings_directions_and_predictions_are_those_that_were_stored(name):
    result, said = cp.load(STORED / name), CHECKED[name]
    assert result.checks["finding"].tolist() == said["findings"]
    assert [list(edge) for edge in result.graph().edges(data="rests_on")] == said["rests_on"]
    assert result.log_predictive(pd.DataFrame(said["new"])) == pytest.approx(said["log_predictive"])
    np.testing.assert_allclose(result.errors, said["errors"], rtol=0, atol=1e-7)


@pytest.mark.parametrize("name", THIRD)
def test_format_3_gives_the_answers_that_it_was_written_with(name):
    result, said = cp.load(STORED / name), THIRD[name]
    relation = result.relation
    assert (relation.kind, result.details.get("weights")) == (said["kind"], said["weights"])
    assert {trait: list(values) for trait, values in relation.traits.items()} == said["traits"]
    pd.testing.assert_frame_equal(
        result.edges, pd.DataFrame(**said["edges"]), check_names=False, check_index_type=False, check_column_type=False
    )
    assert list(map(list, result.classes.items())) == said["classes"]
    assert result.missing_links(3).iloc[:, :2].to_numpy().tolist() == said["links"]


def opened(path):
    """A file's header, and the rest of its tree."""
    with xr.open_datatree(path, engine="h5netcdf", decode_cf=False) as tree:
        groups = {node.path: node.to_dataset().load() for node in tree.subtree}
    header = json.loads(groups["/causal_ppl"]["header"].to_numpy().tobytes())
    return header, groups | {"/causal_ppl": groups["/causal_ppl"].drop_vars("header")}


def holds(new, old):
    """Whether a header has all that an older one had. A later format may have added keys."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@pytest.mark.parametrize("name", [*RELEASED, *SECOND, *CHECKED, *THIRD, *FOURTH])
def test_a_file_is_read_whole_and_written_back_with_all_that_it_had(name, tmp_path):
    first_header, first_groups = opened(STORED / name)
    result = cp.load(STORED / name)
    result.save(tmp_path / name, rows=name not in FOURTH or first_header["rows"] is not None)
    header, groups = opened(tmp_path / name)
    assert holds(header, first_header) and groups.keys() == first_groups.keys()
    assert groups.pop("/").attrs == {"format_version": 4}
    for path, group in groups.items():
        xr.testing.assert_identical(group[list(first_groups[path])], first_groups[path])
        assert dict(first_groups[path].dtypes).items() <= dict(group.dtypes).items()
    assert list(answers(cp.load(tmp_path / name))) == list(answers(result))


@pytest.mark.parametrize("name", FOURTH)
def test_format_4_gives_the_answers_that_it_was_written_with(name):
    result, said = cp.load(STORED / name), FOURTH[name]
    np.testing.assert_allclose(result.edges, said["edges"], rtol=0, atol=1e-7)
    assert [list(column.labels) for column in result.table.columns] == said["labels"]
    assert result.effect("dose", "score").mean() == pytest.approx(said["effect"])
    assert result.sensitivity("dose", "score").robustness_value == pytest.approx(said["robustness_value"])
    reunited = cp.load(STORED / name, data=pd.DataFrame(said["table"]))
    assert np.isfinite(reunited.effect("ward", "score", change=("east", "isolation"))).all()


def test_several_relations_of_counts_give_the_answers_that_they_were_written_with():
    result = cp.load(STORED / "layers_format_4.nc")
    assert result.layers == ("a", "b") and result.relation.layer("b").counts.sum() == 22
    assert result.layer("b").expected_counts.loc[0, 1] == pytest.approx(6.2131217)
    assert result.chain(0).layer("a").expected_counts.loc[0, 1] == pytest.approx(2.9342341)


def test_an_array_outside_the_schema_is_refused_and_not_dropped(tmp_path):
    result = RESULTS["outside"]()
    with pytest.raises(ValueError, match="no place for an array 'spare'"):
        replace(result, arrays=result.arrays | {"spare": np.eye(3)}).save(tmp_path / "result.nc")


@pytest.mark.filterwarnings("ignore")
def test_further_groups_are_kept_in_the_file_and_ignored_by_load(tmp_path):
    result, path = cp.load(STORED / "relation_format_1.nc"), tmp_path / "result.nc"
    # Its axis `chain` is not as long as the posterior's.
    state = xr.Dataset(
        {"stream": (("chain", "word"), np.full((3, 4), 2**64 - 1, np.uint64)), "warm": ("chain", [True, False, True])},
        attrs={"sweeps": 7},
    )
    writer.save(result, path, groups={"checkpoint": state})
    xr.testing.assert_identical(xr.load_dataset(path, group="checkpoint", engine="h5netcdf"), state)
    assert list(answers(cp.load(path))) == list(answers(result))
    assert arviz().from_netcdf(path).posterior["alpha"].shape == (2, 100)


@pytest.mark.parametrize("name", ["causal_ppl", "posterior", "causal_ppl/more", "/", ""])
def test_a_further_group_cannot_displace_the_result(name, tmp_path):
    with pytest.raises(ValueError, match="Cannot add a group"):
        writer.save(RESULTS["outside"](), tmp_path / "result.nc", groups={name: xr.Dataset()})
    assert not list(tmp_path.iterdir())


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
        file.attrs["format_version"] = 5
    with pytest.raises(cp.InputError, match="format 5.*Upgrade"):
        cp.load(tmp_path / "new.nc")


def test_a_format_is_read_by_its_own_reader(tmp_path, monkeypatch):
    (tmp_path / "new.nc").write_bytes((STORED / "table_format_1.nc").read_bytes())
    with h5netcdf.File(tmp_path / "new.nc", "a") as file:
        file.attrs["format_version"] = 2
    monkeypatch.setitem(reader.READERS, 2, lambda header, stored: RESULTS["outside"]())
    assert cp.load(tmp_path / "new.nc").names == (0, 1, 2)
    assert cp.load(STORED / "table_format_1.nc").names == tuple(NAMES)


def test_a_file_is_on_disk_before_it_takes_the_name(tmp_path, monkeypatch):
    path, flushed = tmp_path / "file", []

    def fsync(descriptor):
        status = os.fstat(descriptor)
        if stat.S_ISREG(status.st_mode):
            flushed.append((status.st_size, path.exists()))

    monkeypatch.setattr(os, "fsync", fsync)
    with atomic(path) as scratch:
        scratch.write_text("whole")
    assert flushed == [(5, False)] and path.read_text() == "whole"


def test_a_failed_save_leaves_the_earlier_file(tmp_path, monkeypatch):
    def fail(path, content):
        path.write_text("half")
        raise OSError(28, "full")

    (tmp_path / "result.nc").write_text("earlier")
    monkeypatch.setattr(Path, "write_bytes", fail)
    with pytest.raises(cp.InputError, match="No space left"):
        RESULTS["outside"]().save(tmp_path / "result.nc")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]
