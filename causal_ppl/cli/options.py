"""The flags of `fit` as evidence and as a method's options."""

import argparse
import inspect
import json
import re
from collections.abc import Collection
from dataclasses import fields
from typing import Any

from causal_ppl.causal.effects.estimand import ends, mediator
from causal_ppl.causal.effects.subgroup import subgroup
from causal_ppl.data.io import readers
from causal_ppl.data.knowledge import Evidence
from causal_ppl.data.names import listing
from causal_ppl.data.table.table import Table
from causal_ppl.data.table.transforms import TRANSFORMS
from causal_ppl.errors import InputError, one_of, whole
from causal_ppl.methods import check_options, find, is_ours
from causal_ppl.model.priors import BlockPrior, SparsePrior
from causal_ppl.model.scores.interface import Score
from causal_ppl.model.scores.registry import SCORES

_KNOWLEDGE = ("forbidden", "required", "beliefs", "tiers", "classes")
FILES = ("table", "edges", "matrix", "nodes", *_KNOWLEDGE)
_READING = dict.fromkeys(name for source in readers.READERS for name in readers.options_of(source))
# The flags that go to the method as they are.
_PLAIN = (
    *("chains", "draws", "iterations", "temperatures", "resamples", "rows", "start", "checkpoint", "max_seconds"),
    *("progress", "l1", "threshold", "rank", "ridge", "penalty", "restarts", "bootstrap", "roots", "hidden"),
)
_POSTERIORS = ("mcmc", "robust", "exact", "numpyro")
_WHOLE = re.compile(r"[-+]?\d+(?=([.,]0{1,2})?$)")


def given(args: argparse.Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(args, name, None)) is not None}


def _only(options: dict[str, Any], allowed: Collection[str], context: str) -> dict[str, Any]:
    for name, value in options.items():
        if name not in allowed:
            flag = f"{'no-' if name == 'counts' else 'un'}{name}" if value is False else name.replace("_", "-")
            raise InputError(f"--{flag} does not go with {context}. Leave it out.")
    return options


def reading(args: argparse.Namespace) -> dict[str, Any]:
    """The options of the file's reader."""
    options = given(args, *_READING)
    for name, parsed in (("transform", _transform), ("types", _types), ("na_values", _na_values)):
        if name in options:
            options[name] = parsed(options[name])
    return options


def evidence(args: argparse.Namespace) -> Evidence:
    [(source, path)] = given(args, *readers.READERS).items()
    context = "a table" if source == "table" else f"--{source}"
    return readers.READERS[source](path, **_only(reading(args), readers.options_of(source), context))


def _na_values(words: list[str]) -> list[str] | dict[str, list[str]]:
    pairs = [word.split("=", 1) for word in words]
    if any(len(pair) == 1 for pair in pairs):
        return words
    return {name: [value for other, value in pairs if other == name] for name, _ in pairs}


def _types(words: list[str]) -> dict[str, str | list[str]]:
    if bare := [word for word in words if "=" not in word]:
        raise InputError(f"--types takes NAME=TYPE for each column, as in education=ordinal, and not {listing(bare)}.")
    stated = {name: given for name, _, given in (word.rpartition("=") for word in words)}
    if len(stated) < len(words):
        raise InputError("--types names a column twice. Give each one type.")
    return {name: given.split(",") if "," in given else given for name, given in stated.items()}


def _transform(words: list[str]) -> str | dict[str, str]:
    if len(words) == 1 and words[0] in TRANSFORMS:
        return words[0]
    if bare := [word for word in words if "=" not in word]:
        raise InputError(f"--transform takes log alone, or NAME=log for each column, and not {listing(bare)}.")
    return {name: transform for name, _, transform in (word.rpartition("=") for word in words)}


def _settings(kind: type) -> list[str]:
    """The fields of a score or a prior. A flag sets the one of its name."""
    return [field.name for field in fields(kind)]


def _score(args: argparse.Namespace) -> Score | None:
    """The one that --score names, or else the first that has a setting which was given."""
    settings = given(args, *(setting for kind in SCORES.values() for setting in _settings(kind)))
    names = {name.lower(): name for name in SCORES}
    if args.score is not None:
        name = names[one_of("--score", args.score, names)]
    elif settings:
        name = next(name for name, kind in SCORES.items() if settings.keys() & _settings(kind))
    else:
        return None
    return SCORES[name](**_only(settings, _settings(SCORES[name]), f"the {name} score"))


def method_options(args: argparse.Namespace) -> dict[str, Any]:
    """Every option but the knowledge, checked against the method before any file is read."""
    method = find(args.method or "mcmc")
    options = given(args, *_PLAIN)
    prior = given(args, *_settings(BlockPrior))
    if "alpha" in prior and "alpha" in inspect.signature(method).parameters:
        options["alpha"] = prior.pop("alpha")
    if "beta" in prior:
        prior["beta"] = tuple(prior["beta"])
    if args.prior == "sparse":
        options["prior"] = SparsePrior(**_only(prior, _settings(SparsePrior), "--prior sparse"))
    elif prior or args.prior:
        options["prior"] = BlockPrior(**prior)
    if score := _score(args):
        options["score"] = score
    if args.edge_count is not None:
        options["edges"] = args.edge_count
    for name, value in map(_assignment, args.option or ()):
        if name in ("seed", "method", "evidence", *options, *given(args, *_KNOWLEDGE)):
            raise InputError(f"The option {name!r} is already set. Give it once, by its own flag if it has one.")
        options[name] = value
    if args.method or args.table:  # A relation's default depends on its size.
        check_options(args.method or "mcmc", method, options)
    return options


def check_questions(args: argparse.Namespace, evidence: Evidence) -> None:
    """What would otherwise come to light only after the run."""
    if not args.effect:
        _only(given(args, "where", "through", "horizon"), (), "a run without --effect")
    if args.horizon is not None:
        whole("--horizon", args.horizon, 0)
        _only(given(args, "where", "through"), (), "--horizon")
        _only(given(args, "horizon"), ["horizon"] * (args.time is not None), "a table without --time")
    if not isinstance(evidence, Table):
        if args.effect or args.keep_rows:
            flag = "--effect" if args.effect else "--keep-rows"
            raise InputError(f"{flag} is for a table of measurements, and this is a relation. Leave it out.")
        return
    if args.effect and args.method and is_ours(args.method) and args.method not in _POSTERIORS:
        raise InputError(f"--effect needs a posterior, which method {args.method!r} does not give. Use mcmc or robust.")
    for pair in args.effect:
        mediator(evidence.names, ends(evidence.names, *pair), args.through)
    if args.where is not None:
        subgroup(evidence, evidence.batch, evidence.batch_labels, args.where)


def _assignment(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise InputError(f"--option takes NAME=VALUE, not {text!r}.")
    try:
        return name, json.loads(value)
    except ValueError:
        return name, value


def knowledge(args: argparse.Namespace) -> tuple[dict[str, Any], list[str]]:
    """The options that come from files, and notices on how those were read."""
    known: dict[str, Any] = {}
    notices = []
    encoding = given(args, "encoding")
    for name, path in given(args, "forbidden", "required").items():
        known[name], said = readers.read_pairs(path, name, **encoding)
        notices += said
    if args.beliefs is not None:
        known["beliefs"], said = readers.read_beliefs(args.beliefs, **encoding)
        notices += said
    if args.classes is not None:
        labels, said = readers.read_labels(args.classes, "class", **encoding)
        numbered = _numbered(labels)
        known["classes"] = numbered if len(numbered) == len(labels) else labels
        notices += said
    if args.tiers is not None:
        labels, said = readers.read_labels(args.tiers, "tier", **encoding)
        numbered = _numbered(labels)
        if words := dict.fromkeys(label for node, label in labels.items() if node not in numbered):
            raise InputError(f"Tiers are whole numbers, the earliest lowest, and {args.tiers} has {listing(words)}.")
        known["tiers"] = [
            [node for node in numbered if numbered[node] == tier] for tier in sorted({*numbered.values()})
        ]
        notices += said
    return known, notices


def _numbered(labels: dict[str, str]) -> dict[str, int]:
    return {node: int(digits[0]) for node, label in labels.items() if (digits := _WHOLE.match(label))}
