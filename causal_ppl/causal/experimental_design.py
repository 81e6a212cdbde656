"""Which of a table's variables to intervene on next.

Setting a variable shows how strongly each other one responds. In a drawn graph that response is the sum, over paths, of
the products of the edges' strengths. An experiment's gain is the variance over the posterior that noisy readings of its
responses explain by linear regression: of the edges, or of one response.
"""

from collections.abc import Callable

import numpy as np

from causal_ppl.errors import UnavailableError

ROWS = 100  # of the experiment that is imagined: it reads a standardised response with variance 1 / ROWS
MOST_COLUMNS = 500
_MOST_NUMBERS = 2 * 10**7
_DRAWS = (200, 1000)


def suggested(
    drawn_graphs: Callable[[int], list[np.ndarray]],
    strengths: np.ndarray,
    count: int,
    among: np.ndarray | None,
    effect: tuple[int, int] | None,
) -> tuple[list[int], list[float]]:
    """The nodes in the order of their choice, and what each adds to those before it.

    `drawn_graphs` gives at most so many of the posterior's graphs.
    """
    if (size := len(strengths)) > MOST_COLUMNS:
        raise UnavailableError(f"Suggestions take at most {MOST_COLUMNS} columns, and this table has {size:,}.")
    graphs = np.array(drawn_graphs(int(np.clip(_MOST_NUMBERS // size**2, *_DRAWS))))
    identity = np.eye(size, dtype=np.float32)
    responses = np.linalg.inv(identity - graphs * np.nan_to_num(strengths).astype(np.float32)) - identity
    if effect is None:
        unsure = _deviations(graphs[:, graphs.any(axis=0) & ~graphs.all(axis=0)])
    else:
        unsure = _deviations(responses[:, effect[0], [effect[1]]])
        unsure /= np.linalg.norm(unsure) or 1
    readings = _deviations(responses.clip(-1, 1) * np.sqrt(ROWS, dtype=np.float32)).swapaxes(0, 1)  # [node, draw, d]
    left = list(dict.fromkeys(range(size) if among is None else among.tolist()))
    left.sort(key=lambda node: effect is None or node != effect[0])  # The cause itself wins a tie.

    chosen, gains = [], []
    for _ in range(min(count, len(left))):
        found = [_explained(readings[node], unsure) for node in left]
        chosen.append(left.pop(int(np.argmax(found))))
        gains.append(max(found))
        axes, sizes, _ = np.linalg.svd(readings[chosen[-1]], full_matrices=False)
        shrink = axes * (1 - 1 / np.sqrt(1 + sizes**2))
        unsure, readings = (values - shrink @ (axes.T @ values) for values in (unsure, readings))
    return chosen, gains


def _explained(readings: np.ndarray, unsure: np.ndarray) -> float:
    """By readings whose noise has variance 1."""
    readings = readings[:, np.einsum("sr,sr->r", readings, readings) > 1e-6].astype(float)
    cross = readings.T @ unsure
    return float((cross * np.linalg.solve(readings.T @ readings + np.eye(len(cross)), cross)).sum())


def _deviations(values: np.ndarray) -> np.ndarray:
    """About the mean over draws, scaled so that their products sum to covariances."""
    return ((values - values.mean(axis=0, dtype=float)) / np.sqrt(len(values))).astype(np.float32)
