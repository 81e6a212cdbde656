"""Weights and probabilities beside background knowledge. Knowledge is certain, so they are refused, not dropped."""

import re
from collections.abc import Iterable
from typing import Any

import networkx as nx

from causal_ppl.data.io import cells
from causal_ppl.data.io.sheets import Sheet, as_text
from causal_ppl.data.screening.non_measurements import ID_NAME
from causal_ppl.errors import InputError

_CERTAIN = "Knowledge is taken as certain, so that number would be lost. A probability goes under beliefs (--beliefs)."
_REFERENCE = re.compile(r"(.*[ _.])?(year|date|pmid|doi|page|ref(erence)?)", re.IGNORECASE)
_BELIEF = re.compile(r"prob|weight|confiden|certain|belief|likel|prior\b|strength|^p$", re.IGNORECASE)


def _is_weight(text: str) -> bool:
    """Whether a cell holds a number, or a percentage, other than 1."""
    return cells.is_number(text.rstrip("% ")) and cells.answer(text) != 1 and text.replace(" ", "") != "100%"


def _is_reference(name: str) -> bool:
    """Whether the numbers under this name say which row it is, or where it comes from."""
    return bool(ID_NAME.fullmatch(name) or _REFERENCE.fullmatch(name))


def speaks_of_belief(name: str) -> bool:
    return bool(_BELIEF.search(name))


def is_probability(sheet: Sheet, at: int) -> bool:
    """By the column's name, or by its fractions or percentages."""
    fractions = (text for text in sheet.column(at) if re.search(r"[.,]\d*[1-9]|%|[eE]-", text))
    return speaks_of_belief(sheet.header[at]) or any(map(_is_weight, fractions))


def refuse_in_columns(sheet: Sheet, unread: Iterable[int]) -> None:
    """Refuse a column that weighs the rows, or takes some of them back."""
    for at in unread:
        name = sheet.header[at]
        if _is_reference(name):
            continue
        for row, text in enumerate(sheet.column(at)):
            if cells.answer(text) == 0:
                fault = f"says no in {sheet.place(row)}."
            elif _is_weight(text):
                fault = f"holds {text} in {sheet.place(row)}. {_CERTAIN}"
            elif name.lower() == "value" and cells.answer(text) != 1:
                fault = f"is not 1 in {sheet.place(row)}."
            else:
                continue
            raise InputError(f"The column {name!r} {fault} List only what you are sure of, without that column.")


def refuse_on_edges(pairs: Any, where: str) -> None:
    """Refuse a networkx graph, or its `edges`, if an edge has a weight."""
    edges = pairs.edges if isinstance(pairs, nx.Graph) else pairs
    if not isinstance(edges, nx.reportviews.OutEdgeView):
        return
    for source, target, attributes in edges(data=True):
        for name, value in attributes.items():
            if _is_weight(as_text(value)) and not _is_reference(str(name)):
                raise InputError(
                    f"In {where}, the edge {source!r} -> {target!r} has the {name} {as_text(value)}. {_CERTAIN} Give a"
                    " list of the pairs that you are sure of."
                )
