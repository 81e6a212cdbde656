"""Files to evidence."""

from pathlib import Path
from typing import Any

import pandas as pd

from causal_ppl.evidence.relation import Relation
from causal_ppl.evidence.table import Table


def read_table(path: str | Path, *, encoding: str = "utf-8-sig", **options: Any) -> Table:
    return Table(pd.read_csv(path, encoding=encoding), **options)


def read_edges(
    path: str | Path, *, nodes: str | Path | None = None, unlisted: str | None = None, encoding: str = "utf-8-sig"
) -> Relation:
    edges = pd.read_csv(path, encoding=encoding, dtype={"source": str, "target": str})
    names = None if nodes is None else pd.read_csv(nodes, encoding=encoding, dtype=str).iloc[:, 0]
    return Relation.from_edges(edges, nodes=names, unlisted=unlisted)


def read_matrix(path: str | Path, *, encoding: str = "utf-8-sig") -> Relation:
    return Relation.from_matrix(pd.read_csv(path, encoding=encoding, index_col=0).rename(index=str))
