"""A networkx graph as a list of edges and a list of nodes."""

from typing import Any

import networkx as nx
import pandas as pd

from causal_ppl.data.io.sheets import as_text
from causal_ppl.data.names import as_name, listing
from causal_ppl.data.relation.node_lists import NodeList
from causal_ppl.errors import InputError


def listed(
    graph: Any, *, bipartite: bool, directed: bool | None, counts: bool
) -> tuple[list[tuple[Any, ...]], NodeList, list[str]]:
    """The edges with any `counts`, the nodes with their attributes as traits, and notices."""
    if not isinstance(graph, nx.Graph):
        raise InputError(f"Expected a networkx graph, not a {type(graph).__name__}.")
    read = "count" if nx.get_edge_attributes(graph, "count") else "weight"

    def edges_of(graph: nx.Graph) -> list[tuple[Any, ...]]:
        return list(graph.edges(data=read if counts else False, default=1))

    edges = edges_of(graph)
    notices = attributes_notice(graph.edges, read if counts else None)
    names = dict.fromkeys(name for _, marks in graph.nodes(data=True) for name in marks)
    traits = {str(name): tuple(_text(value) for _, value in graph.nodes(data=name)) for name in names}
    if bipartite:
        side = _sides(graph)
        edges = [(one, other, *rest) if side[other] else (other, one, *rest) for one, other, *rest in edges]
        traits = {name: values for name, values in traits.items() if name.lower() not in ("bipartite", "side")}
        traits["side"] = tuple(("source", "target")[own] for own in side.values())
    elif directed and not graph.is_directed():
        edges = edges_of(graph.to_directed(as_view=True))
        notices.append("The graph is undirected, and each of its edges was counted twice, once in each direction.")
    elif directed is None and not graph.is_directed():
        notices.append("The graph is undirected, so each pair counts once.")
    return edges, NodeList(tuple(map(as_name, graph.nodes)), traits), notices


def attributes_notice(edges: Any, read: str | None = None) -> list[str]:
    """For `graph.edges`, of whose attributes at most one is `read`."""
    if not isinstance(edges, nx.reportviews.OutEdgeView):
        return []
    unread = dict.fromkeys(name for *_, marks in edges(data=True) for name in marks if name != read)
    tail = "" if read else "; every edge counts as one, whatever its weight or sign"
    hint = " To model counts, pass counts=True to from_networkx." * bool(not read and {"count", "weight"} & set(unread))
    return [f"Not read from the graph: the edge attribute {listing(unread)}{tail}.{hint}"] if unread else []


def view_notice(edges: Any) -> list[str]:
    """For `graph.edges` of an undirected graph, read as any other list of pairs."""
    views = nx.reportviews
    if not isinstance(edges, views.EdgeView | views.EdgeDataView | views.MultiEdgeView | views.MultiEdgeDataView):
        return []
    return [
        "These are the edges of an undirected graph, and each was taken to run from its first node to its second."
        " To read them as undirected, pass directed=False."
    ]


def _text(value: Any) -> str:
    return as_text(value) if pd.api.types.is_scalar(value) else str(value)


def _sides(graph: nx.Graph) -> dict[Any, int]:
    """By networkx's own convention."""
    side = dict(graph.nodes(data="bipartite"))
    if unmarked := [node for node, own in side.items() if own not in (0, 1)]:
        raise InputError(
            f"In a bipartite graph each node's attribute 'bipartite' is 0 or 1, unlike {listing(unmarked)}."
        )
    if within := [(source, target) for source, target in graph.edges() if side[source] == side[target]]:
        raise InputError(f"A bipartite graph has no edge within a side, and this has {listing(within, 3)}.")
    return {node: int(own) for node, own in side.items()}
