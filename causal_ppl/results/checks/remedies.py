"""Remedies that can be pasted: a sentence, and under it indented lines of Python or of the command's flags."""

import shlex
from collections.abc import Sequence

from causal_ppl.evidence.names import Name
from causal_ppl.results.checks.sample import Sample

INDENT = "    "


def remedy(sentence: str, *lines: str) -> str:
    return "\n".join([sentence, *(INDENT + line for line in lines)])


def flag(name: str, words: Sequence[Name]) -> list[str]:
    """The flag as a shell takes it, unless a word would not survive being printed."""
    texts = [str(word) for word in words]
    if not all(text.isprintable() for text in texts):
        return []
    if any(text.startswith("-") for text in texts):
        return [" ".join(shlex.quote(f"--{name}={text}") for text in texts)]
    return [shlex.join([f"--{name}", *texts])]


def columns(names: Sequence[Name]) -> str:
    return f"data[{names[0]!r}]" if len(names) == 1 else f"data[{list(names)!r}]"


def exclude(sample: Sample, nodes: list[int]) -> list[str]:
    names = [*sample.table.excluded, *sample.names(nodes)]
    return [f"exclude={names!r}", *flag("exclude", names)]


def transform(sample: Sample, nodes: list[int]) -> list[str]:
    logs = sample.table.transforms | dict.fromkeys(sample.names(nodes), "log")
    return [f"transform={logs!r}", *flag("transform", [f"{name}={how}" for name, how in logs.items()])]


def flexible(sample: Sample) -> list[str]:
    if sample.table.blank.any():
        return ['score=cp.Flexible(), missing="drop"', "--score flexible --missing drop"]
    return ["score=cp.Flexible()", "--score flexible"]


def blanks_allowed(sample: Sample) -> list[str]:
    """What must go with a remedy that makes cells blank."""
    return ['missing="drop"', "--missing drop"] if sample.score == "Flexible" else []
