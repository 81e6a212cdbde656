"""`transform=`: columns that are modelled as their logs."""

import numpy as np
import pandas as pd
import pytest

import causal_ppl as cp
from causal_ppl import cli


def doses(rows=200):
    a, b, c = np.random.default_rng(0).normal(size=(3, rows))
    return pd.DataFrame({"dose": np.exp(a), "response": np.exp(1.5 * a + 0.2 * b), "age": 50 + c})


@pytest.mark.parametrize("transform, logged", [("log", [0, 1, 2]), ({"response": "log"}, [1]), ({}, [])])
def test_the_named_columns_are_logged_and_the_callers_frame_is_not(transform, logged):
    frame, expected = doses(), doses().to_numpy(copy=True)
    expected[:, logged] = np.log(expected[:, logged])
    np.testing.assert_allclose(cp.Table(frame, transform=transform).values, expected)
    assert frame.equals(doses())


def test_an_effect_between_logs_is_the_power_and_says_its_units():
    model = {"prior": cp.BlockPrior(alpha=1, beta=(1, 1)), "score": cp.BGe(scale=0.5), "draws": 100}
    table = cp.Table(doses(), transform={"dose": "log", "response": "log"})
    result = cp.fit(table, "exact", required=[("dose", "response")], **model)
    assert result.effect("dose", "response").mean() == pytest.approx(1.5, abs=0.05)
    assert "natural logs: 'dose', 'response'" in result.notices[0]
    assert result.settings["transform"] == {"dose": "log", "response": "log"}


def test_a_constant_column_needs_no_log():
    assert list(cp.Table(doses().assign(age=0), transform="log").transforms) == ["dose", "response"]


def test_a_value_that_is_not_positive_is_refused_with_its_cell(tmp_path):
    frame = doses(8).set_axis(pd.Index(list("stuvwxyz"), name="patient"))
    frame["response"] = [1, np.nan, 2, -0.5, 3, 0, 4, 5]
    with pytest.raises(cp.InputError, match="'response' has no log: it holds -0.5 at patient 'v', and 1 more"):
        cp.Table(frame, transform="log", missing="drop")
    (tmp_path / "t.csv").write_text("A title\n\n" + frame.to_csv(index=False))
    with pytest.raises(cp.InputError, match="-0.5 at line 7"):
        cp.read_table(tmp_path / "t.csv", transform="log", missing="drop")


@pytest.mark.parametrize(
    "options, message",
    [
        ({"transform": "sqrt"}, "one of 'log', not 'sqrt'"),
        ({"transform": {"dose": np.log}}, "The transform of 'dose' must be"),
        ({"transform": np.array(["dose", "age"])}, "or a dict"),
        ({"transform": {"dose": "log"}, "exclude": "dose"}, "unknown node 'dose'"),
        ({"transform": "log", "kind": "categorical"}, "is for continuous columns"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(cp.InputError, match=message):
        cp.Table(doses(), **options)


def test_the_command_refuses_a_column_without_its_transform(tmp_path, capsys):
    doses().to_csv(tmp_path / "t.csv", index=False)
    assert cli.main(["fit", str(tmp_path / "t.csv"), "--out", str(tmp_path / "out"), "--transform", "dose"]) == 2
    assert "NAME=log for each column, and not 'dose'" in capsys.readouterr().err
