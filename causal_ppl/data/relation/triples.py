"""Lists of edges that name each one's relation, such as the triples (subject, predicate, object)."""

from dataclasses import replace

from causal_ppl.data.io import cells, layouts
from causal_ppl.data.io.sheets import Sheet

_TITLES = ("relation", "predicate")


def relation_column(header: list[str]) -> int | None:
    return next((at for at, name in enumerate(header) if name.lower() in _TITLES), None)


def arranged(sheet: Sheet) -> Sheet:
    """A file of triples under a header, and any list with its ends before its relation. Other sheets stay."""
    if layouts.named_ends(sheet.header) is not None:
        return sheet
    if (at := relation_column(sheet.header)) is None and (at := _unnamed_relation(sheet)) is not None:
        header = ["source", "target"]
        header.insert(at, "relation")
        said = f"There is no header in {sheet.name}, and each line was read as {', '.join(header)}."
        return replace(sheet.without_header(), header=header, notices=(*sheet.notices, said))
    if at is None or len(sheet.header) < 3:
        return sheet
    order = [*(other for other in range(len(sheet.header)) if other != at), at]
    codes = {order.index(column): own for column, own in sheet.codes.items()}
    return replace(sheet, header=[sheet.header[own] for own in order], cells=sheet.cells.iloc[:, order], codes=codes)


def _unnamed_relation(sheet: Sheet) -> int | None:
    """Of three columns whose first line is like the others, the second or third: that of fewest words, none a node."""
    if sheet.typed or len(sheet.header) != 3:
        return None
    below = [set(sheet.column(at)) for at in range(3)]
    if sum(name in set.union(*below) for name in sheet.header) < 2:
        return None
    columns = [own | {name} for own, name in zip(below, sheet.header, strict=True)]
    apart = [
        at for at in (1, 2) if not columns[at] & (columns[0] | columns[3 - at]) and all(map(_is_term, columns[at]))
    ]
    if not apart or (len(apart) == 1 and not columns[0] & columns[3 - apart[0]]):
        return None
    return min(apart, key=lambda at: len(columns[at]))


def _is_term(text: str) -> bool:
    return cells.answer(text) is None and not cells.is_number(text) and text.lower() not in ("directed", "undirected")
