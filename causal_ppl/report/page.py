"""report.html, and a result's display in a notebook."""

import base64
import io
import json
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import numpy as np
import pandas as pd

from causal_ppl import __version__
from causal_ppl.data.names import Name
from causal_ppl.data.relation.pair_codes import PRESENT, UNKNOWN
from causal_ppl.report import effects, exports, methods_section, tables, traits, words
from causal_ppl.results import diagnostics
from causal_ppl.results.result import Result
from causal_ppl.results.storage.atomic import user_file
from causal_ppl.results.storage.plain import plain

MOST_RANKED, MOST_ROWS, MOST_MEMBERS = 15, 200, 150
MOST_SUGGESTED = 5
_FEW_RULES = 5  # of one relation, whose table of rates says much the same
_LEAST_IN_TREE = 4  # classes
_MOST_WEIGHED = 50_000  # pairs that suggestions may take to work out
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("causal_ppl.report", "."),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {
    "number": words.number,
    "interval": words.interval,
    "counted": words.counted,
    "association": words.association,
    "reason": words.REASONS.__getitem__,
    "parted": words.parted,
    "commas": "{:,}".format,
    "json": lambda value: json.dumps(plain(value), ensure_ascii=False),
}


class Ranking(NamedTuple):
    """The first rows of a longer list."""

    rows: list[dict[str, Any]]
    total: int


def brief(result: Result) -> str:
    return _TEMPLATES.get_template("brief.html").render(_lead(result), theory=words.theory(result))


def write(result: Result, path: str | Path, pairs: Any, where: Any, through: Any, horizon: Any) -> None:
    text = render(result, effects.asked(result, pairs, where, through, horizon))
    with user_file(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


export = exports.write
methods_text = methods_section.text


def render(result: Result, asked: Sequence[effects.Effect] = ()) -> str:
    return _TEMPLATES.get_template("report.html").render(
        _lead(result),
        effects=asked,
        most_paths=effects.MOST_PATHS,
        questions=words.order_questions(result),
        hidden=words.hidden_lines(result),
        suggestions=_suggestions(result),
        clear=words.leads_with_classes(result),
        large=tables.is_large(result),
        columns=list(zip(result.names, result.typed_table.shown_columns, strict=True)) if result.typed_table else [],
        classes=_classes(result),
        rules=result.rules(MOST_RANKED if result.layers else _FEW_RULES)
        if result.relation and hasattr(result, "classes")
        else [],
        groups=_groups(result),
        counts=words.has_counts(result),
        traits=traits.against_classes(result),
        laws=_first(words.strong_laws(result), MOST_RANKED) if hasattr(result, "classes") else None,
        pairs=_table_edges(result) if result.relation is None else _relation_pairs(result),
        pictures=_pictures(result, asked),
        limits=diagnostics,
        version=__version__,
        methods=(said := methods_section.paragraph(result)),
        references=methods_section.references(said),
    )


def _lead(result: Result) -> dict[str, Any]:
    return {
        "result": result,
        "headline": words.headline(result),
        "verdicts": words.verdicts(result),
        "checks": result.findings or (),
        "notices": words.notices(result),
    }


def _first(table: pd.DataFrame, most: int) -> Ranking:
    return Ranking(table.head(most).to_dict("records"), len(table))


def _classes(result: Result) -> list[dict[str, Any]]:
    if not hasattr(result, "classes"):
        return []
    confidence = getattr(result, "confidence", pd.Series(1.0, result.classes.index))
    sides = tables.class_sides(result)
    labelled = confidence.set_axis(result.labels)
    coarse = result.coarse_classes().groupby(result.classes).first() if _has_tree(result) else {}
    return [
        {"label": label, "side": sides.get(label), "coarse": coarse.get(label), "size": len(own), "sure": own.mean()}
        | {"members": list(own.nlargest(MOST_MEMBERS).items())}
        for label, own in labelled.groupby(result.classes.to_numpy())
    ]


def _has_tree(result: Result) -> bool:
    return result.relation is not None and hasattr(result, "classes") and result.classes.nunique() >= _LEAST_IN_TREE


def _groups(result: Result) -> list[list[tuple[Name, int]]]:
    """Of several relations: each one's name and its observed edges."""
    if result.relation is None or not result.layers:
        return []
    return [[(name, result.relation.layers[name].count(PRESENT)) for name in names] for names in words.groups(result)]


def _relation_pairs(result: Result) -> dict[str, Ranking]:
    table = tables.edge_table(result)
    seen = table["observed"].fillna(-1)
    ranked = table.sort_values("expected", ascending=False, kind="stable")
    ranked = ranked[ranked["expected"] > 0]
    return {
        "unknown": Ranking(_first(ranked[seen[ranked.index] == -1], MOST_RANKED).rows, int((seen == -1).sum())),
        "absent": Ranking(_first(ranked[seen[ranked.index] == 0], MOST_RANKED).rows, int((seen == 0).sum())),
        "present": _first(table[seen == 1].sort_values("expected", kind="stable"), MOST_RANKED),
    }


def _table_edges(result: Result) -> dict[str, Ranking]:
    def named(edges: pd.DataFrame, most: int) -> Ranking:
        edges = edges.sort_values("linked", ascending=False, kind="stable")
        names = np.array(result.names, object)
        return _first(edges.assign(source=names[edges["source"]], target=names[edges["target"]]), most)

    edges = tables.summary_edges(result)
    chance = result.edge_matrix
    linked = chance + chance.T if result.unrolled is None else np.maximum(chance, chance.T)
    left_out = (linked > 0.05) & (linked <= 0.5) & ~result.summary_dag & ~result.summary_dag.T
    source, target = np.nonzero(np.triu(left_out))
    near = pd.DataFrame({"source": source, "target": target, "linked": linked[source, target]})
    return {"edges": named(edges, MOST_ROWS), "near": named(near, MOST_RANKED)}


def _suggestions(result: Result) -> list[dict[str, Any]] | None:
    """The first few that gain anything. None where working them out would hold the page up."""
    is_able = hasattr(result, "classes") if result.relation else "associations" in result.arrays
    if result.posterior is None or not is_able:
        return []
    if (result.relation.total(UNKNOWN) if result.relation else len(result.names) ** 2) > _MOST_WEIGHED:
        return None
    return result.suggest(MOST_SUGGESTED).query("gain >= 0.005").to_dict("records")


def _pictures(result: Result, asked: Sequence[effects.Effect]) -> dict[str, str]:
    from causal_ppl.report.plots import canvas, chains, lags, layered, matrices, misfit, network, relations, theory

    square = canvas.SQUARE if len(result.names) > 20 else (6.5, 6.0)
    wanted: dict[str, tuple[Callable[..., Any], tuple[float, float]]] = {}
    if not result.layers:
        wanted |= {"graph": (network.graph, square), "matrix": (matrices.matrix, square)}
    if _has_tree(result):
        wanted["tree"] = relations.tree, relations.tree_size(result)
    if layered.suits(result):
        wanted["graph"] = network.graph, layered.size(result)
        for number, effect in enumerate(asked):
            wanted[f"effect {number}"] = (
                partial(network.graph, effect=(effect.cause, effect.outcome)),
                layered.size(result),
            )
    if result.unrolled is not None:
        wanted["lags"] = lags.lags, lags.size(result)
        for number, effect in enumerate(asked):
            if (
                effect.contrasts
                and (last := effect.contrasts[-1]).horizon
                and len(effect.contrasts) == last.horizon + 1
            ):
                options: dict[str, Any] = {"horizon": last.horizon, "change": last.change, "level": last.level}
                wanted[f"response {number}"] = (
                    partial(lags.response, cause=effect.cause, outcome=effect.outcome, **options),
                    lags.RESPONSE,
                )
    if hasattr(result, "classes"):
        wanted["theory"] = theory.theory, theory.size(result)
    if hasattr(result, "confidence"):
        wanted["same_class"] = matrices.same_class, square
    diagnosis = result.diagnosis
    if diagnosis is not None and diagnosis.edge_gap is not None:
        wanted["agreement"] = chains.agreement, (9.0, 3.2)
    if diagnosis is not None or (result.kind == "search" and hasattr(result, "trace")):
        wanted["trace"] = chains.trace, (9.0, 3.2)
    pictures = {name: _picture(partial(_on_one_axes, draw, result), size) for name, (draw, size) in wanted.items()}
    for number, finding in enumerate(result.findings or ()):
        if panels := finding.seen["panels"]:
            pictures[f"check {number}"] = _picture(partial(misfit.draw, panels), misfit.size(panels))
    return pictures


def _on_one_axes(draw: Callable[..., Any], result: Result, figure: Any) -> None:
    draw(result, ax=figure.add_subplot())


def _picture(draw: Callable[[Any], None], size: tuple[float, float]) -> str:
    """A plot as the address of an SVG image whose text is left to the browser, which has fonts for every script."""
    from matplotlib import style
    from matplotlib.figure import Figure

    with style.context(["default", {"svg.fonttype": "none", "svg.hashsalt": "causal-ppl"}]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Glyph \d+|Matplotlib currently does not support")
        figure = Figure(figsize=size, layout="compressed")
        image = io.BytesIO()
        draw(figure)
        figure.savefig(image, format="svg", dpi=150, metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"
