"""Learn causal theories: what causes what, what kinds of thing there are, and how sure we can be."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Loaded on first use, because JAX, pandas and ArviZ take seconds to import.
_HOMES = {
    "BDeu": "model.scores",
    "BGe": "model.scores",
    "BlockPrior": "model.priors",
    "ConvergenceWarning": "errors",
    "InputError": "errors",
    "Relation": "evidence.relation",
    "Result": "results.result",
    "SparsePrior": "model.priors",
    "Table": "evidence.table",
    "UnavailableError": "errors",
    "compare": "studies.runner",
    "evaluate": "studies.metrics",
    "fit": "methods",
    "load": "results.storage",
    "log_score": "model.joint",
    "numpyro_model": "model.generative",
    "read_edges": "evidence.readers",
    "read_matrix": "evidence.readers",
    "read_table": "evidence.readers",
    "simulate": "studies.generators",
}
__all__ = sorted([*_HOMES, "plot"])


def __getattr__(name: str) -> Any:
    if name == "plot":
        return import_module(f"{__name__}.plot")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
