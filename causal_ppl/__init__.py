"""Learn causal theories: what causes what, what kinds of thing there are, and how sure we can be."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from causal_ppl.results import display as _display

__version__ = "0.1.0"

# Loaded on first use, because JAX, pandas and ArviZ take seconds to import.
_HOMES = {
    "BDeu": "model.scores",
    "BGe": "model.scores",
    "BlockPrior": "model.priors",
    "ConvergenceWarning": "errors",
    "Flexible": "model.scores",
    "InputError": "errors",
    "ModelWarning": "errors",
    "Relation": "data.relation.relation",
    "Result": "results.result",
    "SparsePrior": "model.priors",
    "Table": "data.table.table",
    "UnavailableError": "errors",
    "compare": "studies.runner.compare",
    "evaluate": "studies.metrics",
    "fit": "methods",
    "load": "results.storage.reader",
    "log_score": "model.joint",
    "numpyro_model": "model.numpyro.generative",
    "read_edges": "data.io.readers",
    "read_matrix": "data.io.readers",
    "read_table": "data.io.readers",
    "simulate": "studies.simulate.generators",
}
__all__ = sorted([*_HOMES, "plot"])

# A type checker sees these imports and no `__getattr__`, under which it would accept any name.
if TYPE_CHECKING:
    from causal_ppl import plot as plot
    from causal_ppl.data.io.readers import read_edges as read_edges
    from causal_ppl.data.io.readers import read_matrix as read_matrix
    from causal_ppl.data.io.readers import read_table as read_table
    from causal_ppl.data.relation.relation import Relation as Relation
    from causal_ppl.data.table.table import Table as Table
    from causal_ppl.errors import ConvergenceWarning as ConvergenceWarning
    from causal_ppl.errors import InputError as InputError
    from causal_ppl.errors import ModelWarning as ModelWarning
    from causal_ppl.errors import UnavailableError as UnavailableError
    from causal_ppl.methods import fit as fit
    from causal_ppl.model.joint import log_score as log_score
    from causal_ppl.model.numpyro.generative import numpyro_model as numpyro_model
    from causal_ppl.model.priors import BlockPrior as BlockPrior
    from causal_ppl.model.priors import SparsePrior as SparsePrior
    from causal_ppl.model.scores import BDeu as BDeu
    from causal_ppl.model.scores import BGe as BGe
    from causal_ppl.model.scores import Flexible as Flexible
    from causal_ppl.results.result import Result as Result
    from causal_ppl.results.storage.reader import load as load
    from causal_ppl.studies.metrics import evaluate as evaluate
    from causal_ppl.studies.runner.compare import compare as compare
    from causal_ppl.studies.simulate.generators import simulate as simulate
else:

    def __getattr__(name: str) -> Any:
        if name == "plot":
            return import_module(f"{__name__}.plot")
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def _pages() -> _display.Pages:
    from causal_ppl.report import page

    return page


# How `Result.report` reaches report/, which results/ may not import.
_display.pages = _pages
