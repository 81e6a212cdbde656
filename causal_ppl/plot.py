"""Plots of a result. Each draws on `ax`, or on a new figure, and returns the axes."""

from causal_ppl.report.plots.chains import agreement, effect, trace
from causal_ppl.report.plots.lags import lags, response
from causal_ppl.report.plots.matrices import comparison, matrix, same_class
from causal_ppl.report.plots.network import graph
from causal_ppl.report.plots.relations import tree
from causal_ppl.report.plots.theory import theory

__all__ = [
    "agreement",
    "comparison",
    "effect",
    "graph",
    "lags",
    "matrix",
    "response",
    "same_class",
    "theory",
    "trace",
    "tree",
]
