"""What a baseline asks of its evidence and options, checked before any work starts."""

from typing import Any

import numpy as np

from causal_ppl.data.knowledge import Evidence
from causal_ppl.data.names import listing
from causal_ppl.data.relation.relation import Relation
from causal_ppl.data.table import blanks
from causal_ppl.data.table.table import Table, as_one_batch
from causal_ppl.errors import InputError, within_limit

Limit = tuple[int, str]  # the most nodes, and why
DENSE: Limit = (5_000, "it holds several matrices over all pairs")


def any_table(method: str, evidence: Evidence, limit: Limit) -> Table:
    if not isinstance(evidence, Table):
        raise InputError(f"Method {method!r} is for tables. For a relation, use mcmc, notears or low_rank.")
    within_limit(method, len(evidence.names), *limit)
    return evidence


def table_for(method: str, evidence: Evidence, limit: Limit, *, continuous: bool = False) -> Table:
    """The evidence, if it is a table of observations that the method can take, with any batches taken out."""
    evidence = any_table(method, evidence, limit)
    if evidence.intervened.any():
        raise InputError(
            f"Method {method!r} cannot honour interventions (targets). Give it the rows without one, or use mcmc."
        )
    blanks.refuse(evidence, f"Method {method!r}")
    if evidence.kind == "mixed" and not evidence.numeric:
        labelled = [name for name, levels in evidence.labels.items() if len(levels) > 1]
        raise InputError(
            f"Method {method!r} takes measurements or categories but not both, and beside the measurements there are"
            f" {listing(labelled)}. Use mcmc or map, or leave them out with exclude (--exclude)."
        )
    if evidence.kind == "categorical" and evidence.batches is not None:
        raise InputError(f"Method {method!r} cannot honour batches in a categorical table. Use mcmc or map.")
    if continuous and not evidence.numeric:
        raise InputError(
            f"Method {method!r} fits a linear model, and this table is categorical. Use mcmc, fges or pc, or, if"
            ' its columns are measurements, pass kind="continuous".'
        )
    return as_one_batch(evidence)


def relation_for(method: str, evidence: Evidence, limit: Limit) -> Relation:
    if not isinstance(evidence, Relation):
        raise InputError(f"Method {method!r} is for relations. For a table, use sort_variance or sort_r2 as a control.")
    within_limit(method, len(evidence.names), *limit)
    return evidence


def refuse_options(method: str, evidence: str, **options: Any) -> None:
    """Refuse those of the options that were given: they mean nothing for this kind of evidence."""
    if given := [name for name, value in options.items() if value is not None]:
        raise InputError(f"On {evidence}, method {method!r} cannot honour {listing(given)}. Leave that out.")


def refuse_dependence(method: str, table: Table) -> None:
    if table.dependent:
        raise InputError(
            f"Method {method!r} cannot take the columns {listing(table.dependent[0])}, which are exact linear"
            " functions of one another. Leave one out with exclude."
        )


def need_full_rank(method: str, table: Table) -> None:
    refuse_dependence(method, table)
    rows = len(table.values)
    columns = int((~table.constant).sum())
    if table.numeric and rows <= columns:
        raise InputError(
            f"Method {method!r} needs more rows than columns, and this table has {rows:,} and {columns:,}."
            " Use mcmc, or fges with a high penalty."
        )


def among_varying(table: Table, matrix: np.ndarray) -> np.ndarray:
    """A matrix over the columns that vary, as one over all columns."""
    whole = np.zeros((len(table.names),) * 2, matrix.dtype)
    whole[np.ix_(~table.constant, ~table.constant)] = matrix
    return whole
