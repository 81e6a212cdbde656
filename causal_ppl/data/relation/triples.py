"""Lists of edges that name each one's relation, such as the triples (subject, predicate, object)."""

from dataclasses import replace

from causal_ppl.data.io import cells, layouts
from causal_ppl.data.io.sheets import Sheet
from causal_ppl.data.names import listing
from causal_ppl.errors import InputError

_TITLES = ("relation", "predicate")
_ENDS = (("subject", "object"), ("head", "tail"))  # Without a relation, an edge may run from its tail to its head.
_VALUES = ("value", "count", "weight")


def relation_column(header: list[str]) -> int | None:
    return next((at for at, name in enumerate(header) if name.lower() in _TITLES), None)


def arranged(sheet: Sheet) -> Sheet:
    """A list of triples under a header, with its source and its target first. Other sheets stay as they are."""
    if layouts.named_ends(sheet.header) is not None or len(sheet.header) < 3:
        return sheet
    if relation_column(sheet.header) is None:
        sheet = _with_relation_named(sheet)
    if (at := relation_column(sheet.header)) is None:
        return sheet
    folded = [name.lower() for name in sheet.header]
    unnamed = [other for other, name in enumerate(folded) if other != at and name not in _VALUES]
    ends = next((list(map(folded.index, names)) for names in _ENDS if set(names) <= set(folded)), unnamed)
    if len(ends) != 2:
        raise InputError(
            f"It is unclear which of {listing(sheet.header)} in {sheet.origin} are an edge's ends. Name those columns"
            " source and target."
        )
    order = [*ends, *(other for other in range(len(folded)) if other not in ends)]
    codes = {order.index(column): own for column, own in sheet.codes.items()}
    return replace(sheet, header=[sheet.header[own] for own in order], cells=sheet.cells.iloc[:, order], codes=codes)


def _with_relation_named(sheet: Sheet) -> Sheet:
    """Of three columns, one whose words are no nodes is the relation. Under a header it must be the middle one."""
    if len(sheet.header) != 3:
        return sheet
    columns = [set(sheet.column(at)) for at in range(3)]
    is_headless = not sheet.typed and any(name in set.union(*columns) for name in sheet.header)
    for column, name in zip(columns, sheet.header, strict=True) if is_headless else ():
        column.add(name)
    apart = [
        at for at in (1, 2) if not columns[at] & (columns[0] | columns[3 - at]) and all(map(_is_term, columns[at]))
    ]
    if is_headless and (len(apart) == 2 or any(columns[0] & columns[3 - at] for at in apart)):
        header = ["source", "target"]
        header.insert(min(apart, key=lambda at: len(columns[at])), "relation")
        said = f"There is no header in {sheet.name}, and each line was read as {', '.join(header)}."
        return replace(sheet.without_header(), header=header, notices=(*sheet.notices, said))
    if 1 in apart and columns[0] & columns[2]:
        said = f"The column {sheet.header[1]!r} of {sheet.name} was taken to name each edge's relation."
        return replace(sheet, header=[sheet.header[0], "relation", sheet.header[2]], notices=(*sheet.notices, said))
    return sheet


def _is_term(text: str) -> bool:
    return cells.answer(text) is None and not cells.is_number(text) and text.lower() not in ("directed", "undirected")
