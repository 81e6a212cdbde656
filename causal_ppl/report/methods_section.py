"""A run in one paragraph, for a paper's methods section. Every word follows from what the result recorded."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from causal_ppl.data.relation.pair_codes import ABSENT, PRESENT, UNKNOWN
from causal_ppl.data.table.observations import CONTINUOUS
from causal_ppl.data.table.table import TABLE_OPTIONS
from causal_ppl.report.references import REFERENCES
from causal_ppl.report.words import counted, has_counts
from causal_ppl.results.diagnostics import LIKELY, MOST_EDGE_GAP
from causal_ppl.results.result import Result
from causal_ppl.results.verdict import DOUBTED

_IN_CAUSAL_LEARN = "from causal-learn (Zheng et al. 2024)"
_OWN_SOLVER = "with causal-ppl's own solver"
_METHODS = {
    "mcmc": "Markov chain Monte Carlo",
    "numpyro": "Gibbs sampling in NumPyro (Phan et al. 2019)",
    "exact": "exact enumeration of the posterior",
    "map": "a stochastic search for the most probable graph and classes",
    "q1": "the search Q1 (Krajewska 2021)",
    "q2": "the search Q2 (Krajewska 2021)",
    "notears": f"NOTEARS (Zheng et al. 2018), {_OWN_SOLVER}",
    "dagma": f"DAGMA (Bello et al. 2022), {_OWN_SOLVER}",
    "boss": "best order score search (Andrews et al. 2023), without its last phase of deletions",
    "fges": "greedy equivalence search (Chickering 2002)",
    "ges": f"greedy equivalence search (Chickering 2002) {_IN_CAUSAL_LEARN}",
    "pc": f"PC-stable (Colombo and Maathuis 2014) {_IN_CAUSAL_LEARN}",
    "fci": f"FCI (Spirtes et al. 2000) {_IN_CAUSAL_LEARN}",
    "lingam": f"DirectLiNGAM (Shimizu et al. 2011) {_IN_CAUSAL_LEARN}",
    "flop": "FLOP (Wienöbst et al. 2025), which takes no seed",
    "sort_variance": "sorting by variance (after Reisach et al. 2021), with parents chosen by stepwise BIC",
    "sort_r2": "sorting by R² (after Reisach et al. 2023), with parents chosen by stepwise BIC",
    "empty": "the empty graph, as a control",
    "random": "a random graph, as a control",
    "degree": "the nodes' edge rates alone, as a control",
    "low_rank": "low-rank logistic completion",
}
_KNOWLEDGE = {
    "tiers": "an order of tiers",
    "roots": "variables without causes",
    "required": "required edges",
    "forbidden": "forbidden edges",
    "beliefs": "prior probabilities of edges",
    "classes": "known classes",
}
_OF_ROWS = {
    "batch": "Each batch in {!r} had its own intercepts.",
    "unit": "Rows were grouped in the units of {!r}, each with its own intercepts.",
    "weights": "Rows were weighted by {!r}.",
}
_OF_CHAINS = ("chains", "iterations", "warm_up", "draws", "temperatures")
_SAID_ELSEWHERE = {"seed", "prior", "score", "hidden", "bootstrap", "relations", *_KNOWLEDGE, *TABLE_OPTIONS}
_NAMES = {"python": "Python", "numba": "Numba", "jax": "JAX", "numpyro": "NumPyro", "numpy": "NumPy"}
_NAMES |= {"scipy": "SciPy", "arviz": "ArviZ"}


def text(result: Result) -> str:
    """The paragraph, and after a blank line the works that it cites, one a line."""
    said = paragraph(result)
    return "\n\n".join(filter(None, [said, "\n".join(references(said))]))


def references(said: str) -> list[str]:
    return [reference for citation, reference in REFERENCES.items() if citation in said]


def paragraph(result: Result) -> str:
    is_ours = result.provenance.get("built_in", True) and result.method in (*_METHODS, "robust")
    sentences = [_evidence(result)]
    if is_ours:
        sentences += [*_design(result), *_prior(result), *_score(result), *_knowledge(result), *_inference(result)]
    elif result.method == "from_numpyro":
        chains, draws = (result.settings[name] for name in ("chains", "draws"))
        sampled = f"{counted(chains, 'chain')} of {counted(draws, 'draw')}"
        sentences.append(f"Our own model was sampled in NumPyro (Phan et al. 2019), with {sampled}.")
    else:
        sentences.append(f"We used our own method {result.method!r}{_with(result.settings)}.")
    return " ".join([*sentences, *_diagnostics(result), *_doubts(result), _software(result)])


def _joined(parts: Iterable[str]) -> str:
    *others, last = parts
    return f"{', '.join(others)} and {last}" if others else last


def _with(settings: dict[str, Any]) -> str:
    shown = [f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in settings.items()]
    return f", with {_joined(shown)}" if shown else ""


def _evidence(result: Result) -> str:
    if (relation := result.relation) is not None:
        what = f"{len(result.layers):,} {relation.kind} relations" if result.layers else f"one {relation.kind} relation"
        present, absent, unknown = (relation.total(value) for value in (PRESENT, ABSENT, UNKNOWN))
        return (
            f"We modelled {'the counts of ' * relation.has_counts}{what} over {counted(len(result.names), 'node')},"
            f" with {counted(present, 'observed edge')}, {counted(absent, 'absent pair')} and {unknown:,} unknown."
        )
    said = f"We learned a causal graph over {counted(len(result.names), 'variable')}"
    if result.typed_table is not None:
        types = Counter(column.type for column in result.typed_table.columns)
        said += f" ({_joined(f'{count:,} {kind}' for kind, count in types.items())})"
    if "rows" in result.provenance:
        said += f" from {counted(result.provenance['rows'], 'row')}"
    return f"{said}."


def _design(result: Result) -> Iterator[str]:
    settings = result.settings
    if settings.get("missing") == "drop":
        yield "Any row with a blank cell was dropped."
    if (blanks := result.provenance.get("blank_cells")) and "prior" in settings:
        yield f"Blank cells ({blanks:,}) were imputed during sampling, as missing at random."
    if result.table and result.table.stored_outline and result.table.outline.intervened:
        yield "A row in which a variable was set by intervention was left out of that variable's likelihood."
    yield from (said.format(settings[option]) for option, said in _OF_ROWS.items() if settings.get(option) is not None)
    if result.unrolled is not None:
        lags = counted(settings["lags"], "step")
        yield f"The rows formed a series in {settings['time']!r}, and a cause could precede its effect by up to {lags}."
    if result.unrolled is not None and ((window := result.unrolled.window).degrees or window.periods):
        terms = {"a polynomial trend": window.degrees, "seasonal cycles": window.periods}
        yield f"Each variable could also follow {_joined(name for name, found in terms.items() if found)}."
    if logged := settings.get("transform"):
        yield f"We took the logs of {counted(len(logged), 'variable')}."


def _numbers(values: dict[str, Any]) -> str:
    """Which hyperparameters were inferred, and which given."""
    inferred = [name for name, value in values.items() if value is None]
    parts = [f"{_joined(inferred)} inferred"] if inferred else []
    return _joined(parts + [f"{name} fixed at {value}" for name, value in values.items() if value is not None])


def _prior(result: Result) -> Iterator[str]:
    if (prior := result.settings.get("prior")) is None:
        return
    beta = prior["beta"]
    shapes = "given values for each pair of classes" if isinstance(beta, dict) else beta and tuple(beta)
    numbers = {"the Beta shapes": shapes}
    if prior["type"] == "SparsePrior":
        yield f"The prior was a uniform order of the variables with one Beta edge rate, with {_numbers(numbers)}."
        return
    numbers = {"the concentration": prior["alpha"]} | numbers
    if result.relation is not None and prior["ordered"]:
        numbers["the rate of edges against the order"] = prior["leak"]
    model = "an ordered stochastic block model (Krajewska 2021)"
    model = model if prior["ordered"] else "the infinite relational model (Kemp et al. 2006)"
    process = "a Chinese restaurant process" + " (weighted as printed there)" * (prior["form"] == "paper")
    yield (
        f"The prior over graphs was {model}: {process} groups the nodes into classes, and each pair of classes has a"
        f" Beta edge rate, with {_numbers(numbers)}."
    )
    if has_counts(result):
        yield (
            "A count was negative binomial, with that rate as its probability, an inferred dispersion, and a size"
            " scaled by the totals of its two nodes."
        )


def _score(result: Result) -> Iterator[str]:
    if (score := result.settings.get("score")) is None:
        return
    if score["type"] == "BDeu":
        yield f"The score was BDeu (Heckerman et al. 1995), with an equivalent sample size of {score['sample_size']:g}."
        return
    yield f"The score was BGe (Kuipers et al. 2014), with {_numbers({'its prior scale': score['scale']})}."
    if score["type"] == "Flexible":
        yield "It was extended by spline terms, kernel estimates of the noise, and logistic fits of discrete variables."
    if result.typed_table and any(column.type != CONTINUOUS for column in result.typed_table.columns):
        yield "Discrete variables entered it as numbers or indicators (Andrews et al. 2019)."
    if changes := list(_adaptations(score)):
        yield f"The score was adapted to the table by {_joined(changes)}."
        yield "Those choices were made once from the same data, and the posterior leaves out their uncertainty."
    if most := result.settings.get("hidden"):
        yield f"Up to {counted(most, 'hidden common cause')} could be added."


def _adaptations(score: dict[str, Any]) -> Iterator[str]:
    if logs := score.get("logs"):
        yield f"taking the logs of {counted(len(logs), 'variable')}"
    if wild := [*score.get("wild", ()), *score.get("wild_levels", ())]:
        yield f"treating codes and outlying cells of {counted(len(wild), 'variable')} as missing"
    if piles := score.get("piles"):
        yield f"treating {counted(len(piles), 'repeated value')} as censored or missing"
    if terms := score.get("terms"):
        yield f"adding {counted(len(terms), 'term')} for curves, products or levels"
    if rows := score.get("rows"):
        yield f"tempering the likelihood to count as {rows:,} rows (Miller and Dunson 2019)"


def _knowledge(result: Result) -> Iterator[str]:
    if given := [said for option, said in _KNOWLEDGE.items() if result.settings.get(option)]:
        yield f"Background knowledge was given as {_joined(given)}."


def _method(result: Result) -> str:
    if result.stacked:
        return (
            f"stacking (Yao et al. 2018) of the models {_joined(map(repr, result.details['weights']))} (for latent"
            " factors, see Hoff 2008)"
        )
    if result.resampled:
        return "Markov chain Monte Carlo on each of several resampled tables (Huggins and Miller 2023)"
    if result.method == "notears" and result.relation is not None:
        return "low-rank logistic completion under the acyclicity constraint of NOTEARS (Zheng et al. 2018)"
    return _METHODS["mcmc" if result.method == "robust" else result.method]  # It was stopped before any stacking.


def _inference(result: Result) -> Iterator[str]:
    settings = result.settings
    is_sampled = result.diagnosis is not None
    told = _SAID_ELSEWHERE | set(_OF_CHAINS if is_sampled else ())
    yield f"We used {_method(result)}{_with({name: settings[name] for name in settings if name not in told})}."
    if is_sampled and result.complete:  # A stopped run's settings may be what it was to do.
        each = "For each model, " if result.stacked else "For each resample, " if result.resampled else ""
        warm_up = f" after a warm-up of {settings['warm_up']:,}" if settings.get("warm_up") else ""
        copies = settings.get("temperatures") or 1
        tempered = f", with parallel tempering at {copies} temperatures" * (copies > 1)
        yield (
            f"{each}{'we' if each else 'We'} ran {counted(settings['chains'], 'chain')} for"
            f" {counted(settings['iterations'], 'sweep')}{warm_up}{tempered}, and kept"
            f" {counted(settings['draws'], 'draw')} of each."
        )
    if result.bootstrapped:
        yield f"Each edge's value is its share of {counted(settings['bootstrap'], 'bootstrap resample')}."
    if "seed" in settings and result.method != "flop":
        yield f"The seed was {settings['seed']}."


def _diagnostics(result: Result) -> Iterator[str]:
    if not result.complete:
        yield "THE RUN WAS STOPPED BEFORE ITS END."
    if (diagnosis := result.diagnosis) is None:
        return
    r_hat, ess = diagnosis.worst
    if math.isfinite(ess):
        yield (
            f"Over the {'block model' if result.stacked else 'model'}'s scalar summaries, the highest rank-normalised"
            f" split R-hat was {r_hat:.3f} and the lowest bulk effective sample size {ess:,.0f} (Vehtari et al. 2021)."
        )
    if result.stacked and diagnosis.edge_gap is not None:
        share = result.details["unsteady"]
        yield f"Another seed would move {share:.1%} of the probabilities above {LIKELY} by more than {MOST_EDGE_GAP}."
    elif diagnosis.edge_gap is not None:
        who = "The halves of the chain" if result.settings.get("chains") == 1 else "The chains"
        who = "On average, the chains of one resample" if result.resampled else who
        yield f"{who} differed by at most {diagnosis.edge_gap:.2f} in an edge's probability."
    if diagnosis.problems:
        yield f"THE CHAINS DID NOT CONVERGE: {'; '.join(diagnosis.problems)}."


def _doubts(result: Result) -> Iterator[str]:
    if result.experience:
        yield (
            f"Tests of fit cast doubt on the model's directions, so after sampling {result.experience:.0%} of"
            " the draws were redrawn in causal orders from a rule calibrated on other real tables (after Reisach et al."
            " 2023). The edge probabilities are from that mixture."
        )
    if result.findings:
        yield f"The model checks found: {_joined(dict.fromkeys(finding.check for finding in result.findings))}."
    elif result.findings is not None:
        yield "The checks for large faults, such as dependent or selected rows, found none."
    if any(DOUBTED in notice for notice in result.notices):
        yield "Links that the model's misfit could explain were left out of some draws."


def _software(result: Result) -> str:
    if not (used := result.provenance.get("versions")):
        return "The versions of the software were not recorded with this result."
    return f"The software was {_joined(f'{_NAMES.get(name, name)} {version}' for name, version in used.items())}."
