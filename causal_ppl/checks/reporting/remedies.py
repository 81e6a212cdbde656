"""Remedies that can be pasted: a sentence, and under it indented lines, each kind after a comment that says where."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

from causal_ppl.checks.sample import Sample
from causal_ppl.data.names import Name

EDITS = "# Run on the DataFrame, or change the file to match:"
ARGUMENTS = "# Pass to cp.fit(data):"
FLAGS = "# or to the command:"


class Option(NamedTuple):
    argument: str
    flag: str  # empty where a shell could not be given it


DROP_BLANKS = Option('missing="drop"', "--missing drop")
_SAMPLERS = ("mcmc", "robust")  # They take every score and prior, and blank cells.


def remedy(sentence: str, edits: Sequence[str] = (), options: Sequence[Option] = ()) -> str:
    lines = [EDITS, *edits] if edits else []
    if options:
        lines += [ARGUMENTS, ", ".join(option.argument for option in options)]
        if all(option.flag for option in options):
            lines += [FLAGS, " ".join(option.flag for option in options)]
    return "\n    ".join([sentence, *lines])


def flag(name: str, words: Sequence[Name]) -> str:
    """The flag as a shell takes it, unless a word would not survive being printed, or would be taken for a flag."""
    texts = [str(word) for word in words]
    if not all(text.isprintable() and not text.startswith("-") for text in texts):
        return ""
    return shlex.join([f"--{name}", *texts])


def columns(names: Sequence[Name]) -> str:
    return f"data[{names[0]!r}]" if len(names) == 1 else f"data[{list(names)!r}]"


def exclude(sample: Sample, nodes: list[int]) -> Option:
    names = [*sample.table.excluded, *sample.names(nodes)]
    return Option(f"exclude={names!r}", flag("exclude", names))


def transform(sample: Sample, nodes: list[int]) -> Option:
    logs = sample.table.transforms | dict.fromkeys(sample.names(nodes), "log")
    if set(logs) == set(sample.table.names):
        return Option('transform="log"', "--transform log")
    return Option(f"transform={logs!r}", flag("transform", [f"{name}={how}" for name, how in logs.items()]))


def model(sample: Sample, option: Option) -> list[Option]:
    """A score or a prior, with a method that takes it."""
    return [option] if sample.method in _SAMPLERS else [Option('method="mcmc"', "--method mcmc"), option]


def default(that: str) -> str:
    """Use the default, whose score mends the fault."""
    return f"With no score named, method mcmc {that}."


def blanking(sample: Sample, sentence: str, edits: Sequence[str]) -> str:
    """For edits that make cells blank, which most methods and `Flexible` do not take."""
    imputes = sample.method in _SAMPLERS and sample.score.takes_blanks
    return remedy(sentence, edits, [] if imputes else [DROP_BLANKS])
