"""`simulate`: evidence together with the truth behind it."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from causal_ppl.data.io.readers import READERS, options_of, read_edges, read_labels
from causal_ppl.data.knowledge import Evidence
from causal_ppl.data.names import Name, locate
from causal_ppl.data.relation import alignment
from causal_ppl.data.relation.pair_codes import UNKNOWN
from causal_ppl.data.relation.relation import Relation
from causal_ppl.data.table.resampling import subset
from causal_ppl.data.table.table import Table
from causal_ppl.errors import InputError, one_of, whole
from causal_ppl.methods import as_evidence
from causal_ppl.studies.metrics import true_edges
from causal_ppl.studies.simulate import dependent_rows, mechanisms, topologies
from causal_ppl.studies.simulate.bif import read_bif

Simulated = tuple[Evidence, nx.DiGraph]
Generator = Callable[..., tuple[Any, Any]]

_TOPOLOGIES: dict[str, Callable[..., topologies.Drawn]] = {
    "erdos_renyi": topologies.erdos_renyi,
    "scale_free": topologies.scale_free,
    "layered": topologies.layered,
    "block_prior": topologies.block_prior,
}
_DATA: dict[str, Callable[..., Any]] = {
    "linear": mechanisms.linear,
    "categorical": mechanisms.categorical,
    "mixed": mechanisms.mixed,
    "curved": partial(mechanisms.mixed, discrete=0.0, curved=1.0),
    "relation": mechanisms.hide,
    "series": dependent_rows.series,
    "survey": dependent_rows.survey,
}
_DEPENDENT = ("series", "survey")
GENERATORS = (*_TOPOLOGIES, "bif", "files")


def simulate(generator: str | Generator, *, seed: int = 0, **options: Any) -> Simulated:
    """Evidence, and its truth as a networkx.DiGraph with each node's "class" and edge's "weight" where they exist.

    "erdos_renyi", "scale_free", "layered" and "block_prior" draw a graph, and then `data` of the kind "linear",
    "curved", "categorical", "mixed" or "relation". A table may have `blanks` and `skewed`, shares of its cells and of
    its continuous columns; and numbers of `interventions`, of hidden `confounders` and of their `children`, and unless
    it is categorical, of `batches`. `truth.graph["confounded"]` lists each confounder's children.
    A "series" has `steps`, `lags` and for a panel `units`; `truth.graph["lagged"]` lists its (source, target, lag,
    weight). A "survey" has `units`, of which `unit_level` columns are traits, and weights that undo a `selection`.
    A seed's graph does not depend on the data's options. "bif" samples a network from a file, and "files" reads your
    own data. The nodes come in a shuffled order, so that it gives nothing away.

    `generator` may also be your own `f(*, seed, **options) -> (evidence, truth)`.
    """
    if callable(generator):
        return _own(generator, whole("seed", seed, 0), options)
    one_of("generator", generator, GENERATORS)
    # The extra word keeps these streams apart from those of a method that is given the same seed.
    structure, rng = np.random.default_rng([whole("seed", seed, 0), 0x5EED]).spawn(2)
    if generator == "files":
        return _files(rng, options)
    if generator == "bif":
        return _bif(rng, **_share_out(generator, options, _bif)[0])
    return _drawn(structure, rng, generator, options)


def _own(generator: Generator, seed: int, options: dict[str, Any]) -> Simulated:
    """A DataFrame is read as a table, and the truth may have any form that `evaluate` takes."""
    try:
        inspect.signature(generator).bind(seed=seed, **options)
    except TypeError as error:
        raise InputError(f"A generator is called as f(seed=..., **options), and this cannot be: {error}.") from error
    if not isinstance(drawn := generator(seed=seed, **options), tuple | list) or len(drawn) != 2:
        raise InputError(f"A generator returns the pair (evidence, truth), not a {type(drawn).__name__}.")
    evidence = as_evidence(drawn[0])
    truth = drawn[1]
    true = true_edges(truth, evidence.names, evidence)
    if not isinstance(truth, nx.DiGraph):
        return evidence, _truth(evidence.names, np.argwhere(true))
    truth = truth.copy()
    truth.add_nodes_from(evidence.names)
    return evidence, truth


def _drawn(
    structure: np.random.Generator, rng: np.random.Generator, generator: str, options: dict[str, Any]
) -> Simulated:
    data = one_of("data", options.pop("data", "linear"), _DATA)
    steps: list[Callable[..., Any]] = [_TOPOLOGIES[generator], _DATA[data]]
    if data in _DEPENDENT:
        steps.append(mechanisms.erase)
    elif data != "relation":
        steps += topologies.setting, mechanisms.skew, mechanisms.erase
    of_graph, of_data, *of_table = _share_out(f"{generator} with {data} data", options, *steps)
    graph, classes = _TOPOLOGIES[generator](structure, **of_graph)
    order = structure.permutation(len(graph))
    names = [f"x{i}" for i in range(len(graph))]
    pairs = np.ix_(order, order)
    truth = _truth(names, np.argwhere(graph[pairs]))
    if classes is not None:
        nx.set_node_attributes(truth, dict(zip(names, classes[order].tolist(), strict=True)), "class")
    if data == "relation":
        return mechanisms.hide(rng, Relation.from_edges(truth.edges, nodes=names), **of_data), truth
    if data in _DEPENDENT:
        return _dependent(rng, _DATA[data](rng, graph, **of_data), order, truth, *of_table)
    of_setting, of_skew, of_blanks = of_table
    whole_graph, targets = topologies.setting(structure, graph, **of_setting)
    hidden = len(whole_graph) - len(graph)
    if hidden:
        truth.graph["confounded"] = [
            tuple(names[at] for at in np.flatnonzero(effects[hidden + order])) for effects in whole_graph[:hidden]
        ]
    values, weights = _DATA[data](rng, whole_graph, targets, **of_data)
    frame = pd.DataFrame(values).iloc[:, hidden + order].set_axis(names, axis=1)
    skewed = mechanisms.skew(rng, frame, **of_skew)
    if weights is not None:
        for i, j in np.argwhere(graph[pairs]):
            if names[i] not in skewed and names[j] not in skewed:
                truth.edges[names[i], names[j]]["weight"] = float(weights[hidden + order[i], hidden + order[j]])
    was_set = mechanisms.set_cells(len(frame), len(whole_graph), targets)[:, hidden + order]
    frame = mechanisms.erase(rng, frame.assign(**skewed), was_set, **of_blanks)
    kind = {"linear": "continuous", "categorical": "categorical"}.get(data)
    marks = pd.DataFrame(was_set, columns=frame.columns) if was_set.any() else None
    if (batches := of_data.get("batches", 1)) != 1:
        frame = frame.assign(batch=mechanisms.batch_of_each(len(frame), batches))
    return Table(frame, kind=kind, targets=marks, batch="batch" if "batch" in frame else None), truth


def _dependent(
    rng: np.random.Generator, drawn: dependent_rows.Rows, order: np.ndarray, truth: nx.DiGraph, blanks: dict[str, Any]
) -> Simulated:
    names = list(truth)
    weights = drawn.weights[:, order][:, :, order]
    listed = [(names[i], names[j], lag, weights[lag, i, j].item()) for lag, i, j in np.argwhere(weights).tolist()]
    if "time" in drawn.placing:
        truth.graph["lagged"] = listed
        truth.add_edges_from((source, target) for source, target, *_ in listed if source != target)
    else:
        truth.add_weighted_edges_from((source, target, weight) for source, target, _, weight in listed)
    frame = pd.DataFrame(drawn.values[:, order], columns=names)
    frame = mechanisms.erase(rng, frame, np.zeros(frame.shape, bool), **blanks).assign(**drawn.placing)
    return Table(frame, kind="continuous", **{option: option for option in drawn.placing}), truth  # type: ignore[arg-type]


def _share_out(what: str, options: dict[str, Any], *functions: Callable[..., Any]) -> list[dict[str, Any]]:
    """The options that each function takes by keyword. One that none takes is refused."""
    taken = [inspect.getfullargspec(function).kwonlyargs for function in functions]
    _refuse_others(what, options, [name for names in taken for name in names])
    return [{name: options[name] for name in names if name in options} for names in taken]


def _refuse_others(what: str, options: dict[str, Any], taken: Sequence[str]) -> None:
    if unknown := [name for name in options if name not in taken]:
        raise InputError(f"The generator {what} has no option {unknown[0]!r}. Its options are: {', '.join(taken)}.")


def _truth(names: Sequence[Name], pairs: np.ndarray) -> nx.DiGraph:
    truth = nx.DiGraph()
    truth.add_nodes_from(names)
    truth.add_edges_from((names[i], names[j]) for i, j in pairs.tolist())
    return truth


def _bif(rng: np.random.Generator, *, path: str | Path | None = None, rows: int = 1000) -> Simulated:
    if not isinstance(path, str | Path):
        raise InputError(f"The generator bif needs path, the name of a BIF file, not {path!r}.")
    network = read_bif(path)
    order = rng.permutation(len(network.states))
    frame = network.sample(rng, whole("rows", rows, 2))
    return Table(frame.iloc[:, order], kind="categorical"), network.graph


def _files(rng: np.random.Generator, options: dict[str, Any]) -> Simulated:
    """A table with its truth, or a relation with a truth or with some of its own pairs hidden."""
    source = next((name for name in READERS if name in options), None)
    if source is None or (source == "table" and "truth" not in options):
        raise InputError("The generator files needs table and truth, or edges, or matrix: each the name of a file.")
    reading = options_of(source)
    own = (source, "truth", "classes", "rows" if source == "table" else "hidden", *reading)
    _refuse_others(f"files with {source}", options, own)
    evidence = READERS[source](options[source], **{name: options[name] for name in reading if name in options})
    if isinstance(evidence, Relation):
        evidence.refuse_layers("The generator files")
    graph = _true_graph(evidence, options.get("truth"))
    if "classes" in options:
        labels, _ = read_labels(options["classes"], "class")
        locate(evidence.names, labels.keys(), "The file of classes")
        nx.set_node_attributes(graph, labels, "class")
    if isinstance(evidence, Table):
        return _sampled(rng, evidence, options.get("rows")), graph
    hidden = options.get("hidden", 0.0 if "truth" in options else 0.2)
    return _shuffled(rng, mechanisms.hide(rng, evidence, hidden=hidden)), graph


def _true_graph(evidence: Evidence, path: str | Path | None) -> nx.DiGraph:
    kind: dict[str, Any] = {}
    if isinstance(evidence, Relation):
        kind = {"bipartite": evidence.sides is not None, "directed": evidence.directed}
    source = evidence if path is None else read_edges(path, unlisted="absent", **kind)
    assert isinstance(source, Relation)
    if source.count(UNKNOWN):
        raise InputError("The truth must settle every pair, and this leaves some unknown. Give a complete truth file.")
    if isinstance(evidence, Relation):
        at = alignment.positions(evidence, source, "The truth")
    else:
        at = locate(evidence.names, source.names, "The truth")
    graph = _truth(evidence.names, at[source.present])
    if isinstance(evidence, Table) and evidence.steps is None and not nx.is_directed_acyclic_graph(graph):
        raise InputError(f"A table's truth must be acyclic, and {str(path)!r} has the cycle {nx.find_cycle(graph)}.")
    return graph


def _sampled(rng: np.random.Generator, table: Table, rows: int | None) -> Table:
    """The table with its columns shuffled, and with `rows` of its rows if that is given."""
    count = len(table.cells)
    if rows is not None and whole("rows", rows, 2) > count:
        raise InputError(f"rows is {rows:,}, and the table has only {count:,}.")
    order = rng.permutation(len(table.names))
    if not table.is_simple_sample:
        if rows is not None:
            raise InputError(
                "rows draws a simple sample, which a table with time, units or weights is not. Leave it out."
            )
        return table.of_columns(order.tolist())
    kept = np.sort(rng.choice(count, rows or count, replace=False))
    return subset(table, kept, order)


def _shuffled(rng: np.random.Generator, relation: Relation) -> Relation:
    order = rng.permutation(len(relation.names))
    order = order[np.argsort(relation.side[order], kind="stable")]
    sides = relation.sides
    if sides is not None:
        labels = [(*sides.rows, *sides.columns)[i] for i in order]
        rows = len(sides.rows)
        sides = replace(sides, rows=tuple(labels[:rows]), columns=tuple(labels[rows:]))
    traits = {name: tuple(values[i] for i in order) for name, values in relation.traits.items()}
    renamed = replace(relation, names=tuple(relation.names[i] for i in order), sides=sides, traits=traits)
    return renamed.with_pairs(np.argsort(order)[relation.pairs], relation.numbers, relation.unlisted)
