"""The settings of `Adapted`."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from causal_ppl.data.names import Name, listing
from causal_ppl.data.table.observations import Observations
from causal_ppl.data.table.table import Table
from causal_ppl.model.scores.adapted.readings import FILLED, Pile, Reading
from causal_ppl.model.scores.adapted.rows import AdaptedRows
from causal_ppl.model.scores.adapted.terms import Term, Terms
from causal_ppl.model.scores.bge.moments import Embedding, Moments
from causal_ppl.model.scores.bge.score import BGe
from causal_ppl.model.scores.interface import Cells, Further


@dataclass(frozen=True, kw_only=True)
class Adapted(BGe):
    """What the default makes of BGe for one table. It is a fit's `score`, and another fit of that table takes it.

    logs: the columns that are modelled as their logs.
    wild, wild_levels: the continuous and the discrete columns whose codes and outlying cells are unknown.
    piles: the values that stand in for unknown ones.
    terms: each an effect, and then one cause for its curve or its levels, or two for their product.
    rows: as how many the table counts, if it has more.
    """

    adapted = True

    logs: tuple[Name, ...] = ()
    wild: tuple[Name, ...] = ()
    wild_levels: tuple[Name, ...] = ()
    piles: tuple[Pile, ...] = ()
    terms: tuple[tuple[Name, ...], ...] = ()
    rows: int | None = None

    def __post_init__(self) -> None:
        """Stored settings come back as lists."""
        super().__post_init__()
        for name in ("logs", "wild", "wild_levels"):
            object.__setattr__(self, name, tuple(getattr(self, name)))
        object.__setattr__(self, "piles", tuple(map(Pile._make, self.piles)))
        object.__setattr__(self, "terms", tuple(map(tuple, self.terms)))

    @property
    def curved(self) -> bool:
        return bool(self.terms)

    @property
    def linear(self) -> bool:
        return self == Adapted(scale=self.scale)

    def objection(self, table: Table) -> str | None:
        named = (*self.logs, *self.wild, *self.wild_levels, *(pile.column for pile in self.piles), *sum(self.terms, ()))
        if lacking := [name for name in dict.fromkeys(named) if name not in table.names]:
            return f"This score was adapted to a table with {listing(lacking)}. For another table, leave the score out."
        return None

    def reading(self, table: Observations, *, tails: bool = True) -> Reading:
        return Reading.of(table, self.logs, self.wild + self.wild_levels, self.piles, tails=tails)

    def located_terms(self, table: Observations) -> list[Term]:
        return [(table.names.index(effect), tuple(map(table.names.index, causes))) for effect, *causes in self.terms]

    def modelled(self, table: Cells) -> Cells:
        read = self.reading(table).table
        return table.with_cells(read.cells, read.columns)

    def beyond_lines(self, table: Observations) -> Further:
        embedding = Embedding(table)
        return partial(Terms(embedding, self.located_terms(table)).beyond_lines, embedding.values)

    def cleaned(self, table: Cells, *, tails: bool = True) -> Cells:
        unknown = self.reading(table, tails=tails).wild
        for pile in self.piles:
            unknown[:, table.names.index(pile.column)] |= pile.cells(table) & (pile.kind == FILLED)
        return table.blanked(unknown) if unknown.any() else table

    def imputes(self, table: Observations) -> bool:
        reading = self.reading(table)
        return bool((reading.table.blank & ~table.blank)[reading.kept_rows()].any())

    def for_new_rows(self) -> Self:
        return replace(self, wild_levels=(), piles=(), rows=None)

    def row_model(self, table: Observations) -> AdaptedRows:
        return AdaptedRows(self.reading(table), self.located_terms(table), self.rows)

    def equivalent_part(self, statistics: Moments) -> tuple[BGe, Moments]:
        return BGe(scale=self.scale), replace(statistics, layout=None)
