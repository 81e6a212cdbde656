"""The summary graph as a file for another program."""

import re
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd

from causal_ppl.data.names import Name, listing
from causal_ppl.errors import InputError, ModelWarning, file_name
from causal_ppl.graphs import dags
from causal_ppl.report import tables
from causal_ppl.results.result import Result
from causal_ppl.results.storage.atomic import user_file

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_NOT_DAGITTY = re.compile(r"[\x00-\x1f\x7f]|\\$|^(graph|node)$")


def check_names(names: Iterable[Name]) -> None:
    if odd := [name for name in names if _NOT_XML.search(str(name))]:
        raise InputError(f"GraphML cannot hold the control characters in {listing(odd)}. Take them out of the names.")


def _hidden(result: Result) -> list[tuple[str, np.ndarray, float]]:
    """Each hidden cause's name, children and probability."""
    children, chances = result.hidden_summary
    return list(zip(result.hidden_names, map(np.flatnonzero, children), chances.tolist(), strict=True))


def graphml(result: Result, path: Path) -> None:
    graph = tables.summary_graph(result)
    relation = result.relation
    graph = graph.to_undirected() if result.undirected else graph.copy()
    for *_, marks in graph.edges(data=True) if result.undirected else ():
        del marks["directed"]
    if relation is not None and relation.sides:
        nx.set_node_attributes(graph, dict(zip(result.names, relation.side.tolist(), strict=True)), "bipartite")
    if hasattr(result, "classes"):
        nx.set_node_attributes(graph, result.classes.to_dict(), "class")
    graph.graph.pop("confounded", None)
    for name, children, chance in _hidden(result):
        graph.add_node(name, hidden=True, probability=chance)
        graph.add_edges_from((name, result.names[child]) for child in children)
    nx.write_graphml(graph, path)


def dot(result: Result, path: Path) -> None:
    edges = tables.summary_edges(result)
    names = [_dot_id(name) for name in result.names]
    lines = ["node [shape=box, style=rounded];"]
    for name, own in zip(result.names, names, strict=True):
        label = str(name).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;").replace("\n", "\\n")
        lines.append(f'{own} [label="{label}"];')
    for edge in edges.to_dict("records"):
        key = "linked" if result.relation is None else "probability"
        marks = [f'{key}="{edge[key]:.4f}"', *(f'{name}="{edge[name]}"' for name in ("sign",) if name in edge)]
        marks += [f'rests_on="{edge["rests_on"]}"'] * bool(edge["rests_on"])
        marks += [f'label="{edge[key]:.2f}"'] * (edge[key] < 0.995)
        marks += ["dir=none", "style=dashed"] * (not edge["identified"])
        arrow = "--" if result.undirected else "->"
        lines.append(f"{names[edge['source']]} {arrow} {names[edge['target']]} [{', '.join(marks)}];")
    for name, children, chance in _hidden(result):
        lines.append(f'"{name}" [shape=ellipse, style=dashed, probability="{chance:.4f}"];')
        lines += [f'"{name}" -> {names[child]} [style=dashed];' for child in children]
    _write(path, "graph" if result.undirected else "digraph", lines)


def _dot_id(name: Name) -> str:
    """DOT keeps every backslash, but cannot say an odd number of them before a quote or a line's end."""
    return '"' + re.sub(r'(\\+)(?=["\n]|\Z)', r"\1\1", str(name)).replace('"', '\\"') + '"'


def dagitty(result: Result, path: Path) -> None:
    result = result.unrolled or result  # dagitty takes no cycles.
    if odd := [name for name in result.names if _NOT_DAGITTY.search(str(name))]:
        raise InputError(
            f"dagitty cannot read {listing(odd)}: its names have no tab or line break, do not end in a backslash, and"
            " are not 'graph' or 'node'. Rename them, or export to .dot or .graphml."
        )
    names = ['"' + str(name).replace('"', '\\"') + '"' for name in result.names]  # Any other backslash is plain text.
    if (marks := result.marks) is not None:
        spelled = {(i, j): marks[i, j].replace("o", "@") for i, j in np.argwhere(np.triu(marks.astype(bool)))}
        spelled = {pair: {"-->": "->", "<--": "<-", "---": "--"}.get(mark, mark) for pair, mark in spelled.items()}
        return _write(path, "pag", names + [f"{names[i]} {mark} {names[j]}" for (i, j), mark in spelled.items()])
    edges = tables.summary_edges(result)
    if result.relation is None:
        edges = _as_class(result, edges)
    directed = edges["identified"] & (not result.undirected)
    ends = zip(edges["source"], directed, edges["target"], strict=True)
    lines = [f"{names[source]} {'->' if arrow else '--'} {names[target]}" for source, arrow, target in ends]
    for name, children, _ in _hidden(result):
        if len(children) == 2:
            lines.append(" <-> ".join(names[child] for child in children))
        else:
            lines += [f'"{name}" [latent]', *(f'"{name}" -> {names[child]}' for child in children)]
    _write(path, "dag" if directed.all() else "pdag", names + lines)


def _as_class(result: Result, edges: pd.DataFrame) -> pd.DataFrame:
    """The edges, with every arrow that dagitty needs to read them as the summary graph's equivalence class.

    It takes `--` to make no collider, and directs what that forces. So with `a -> b <- c` and one of the two written
    as `--`, it would turn that one round.
    """
    dag = result.summary_dag
    source, target = edges[["source", "target"]].to_numpy().T
    identified = np.zeros_like(dag)
    identified[source, target] = edges["identified"]
    open_ = dags.to_cpdag(dag, identified, result.hidden_summary.children)
    forced = ~edges["identified"].to_numpy() & (open_[source, target] != open_[target, source])
    turned = forced & open_[target, source]
    source, target = np.where(turned, target, source), np.where(turned, source, target)
    if forced.any():
        pairs = zip(source[forced], target[forced], strict=True)
        arrows = ", ".join(f"{result.names[i]!r} -> {result.names[j]!r}" for i, j in pairs)
        warnings.warn(
            f"dagitty cannot leave these directions open, so it gets the likelier ones, which are not identified:"
            f" {arrows}. Settle them with tiers, or use result.adjustment, which weighs both directions.",
            ModelWarning,
            stacklevel=5,
        )
    return edges.assign(source=source, target=target, identified=edges["identified"] | forced)


def _write(path: Path, kind: str, lines: list[str]) -> None:
    path.write_text("\n  ".join([f"{kind} {{", *lines]) + "\n}\n", encoding="utf-8", newline="")


_WRITERS: dict[str, Callable[[Result, Path], None]] = {".dagitty": dagitty, ".dot": dot, ".graphml": graphml}


def write(result: Result, path: str | Path) -> None:
    path = file_name(path)
    if (writer := _WRITERS.get(path.suffix.lower())) is None:
        raise InputError(f"An export's name ends in one of {listing(_WRITERS)}, and {path.name!r} does not.")
    relation = result.relation
    if relation is not None and relation.unlisted == "unknown" and len(result.names) > tables.ALL_PAIRS_UP_TO:
        raise InputError(
            f"With more than {tables.ALL_PAIRS_UP_TO:,} nodes an export would leave out the unlisted pairs, which are"
            " unknown. Write result.graph() with networkx instead."
        )
    check_names((*result.names, *result.layers))
    with user_file(path) as scratch:
        writer(result, scratch)
