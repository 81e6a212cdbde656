"""Roots: the columns that were randomised or set, and so have no cause."""

from typing import Any

from causal_ppl.data.knowledge import Evidence, Knowledge
from causal_ppl.data.names import Name, locate
from causal_ppl.data.table.table import Table
from causal_ppl.errors import InputError


def forbidden_with_roots(evidence: Evidence, roots: Any, forbidden: Any, required: Any) -> list[tuple[Name, Name]]:
    """The forbidden edges, and every edge into a root."""
    if not isinstance(evidence, Table):
        raise InputError("roots are columns of a table, and this is a relation. List its edges under forbidden.")
    names = evidence.names
    nodes = locate(names, [roots] if isinstance(roots, str) else roots, "roots").tolist()
    knowledge = Knowledge.resolve(evidence, forbidden=forbidden, required=required)
    for source, target in knowledge.required.tolist():
        if target in nodes:
            raise InputError(f"The required edge {names[source]!r} -> {names[target]!r} gives a root a cause.")
    into_roots = [(source, root) for root in nodes for source in range(len(names)) if source != root]
    return [(names[source], names[target]) for source, target in [*knowledge.forbidden.tolist(), *into_roots]]
