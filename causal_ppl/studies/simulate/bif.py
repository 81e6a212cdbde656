"""Categorical networks in the Bayesian Interchange Format."""

import re
from dataclasses import dataclass
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd

from causal_ppl.data.io.text import opened
from causal_ppl.errors import InputError, file_name
from causal_ppl.studies.simulate.mechanisms import choose

# Quoted text is matched first, so that a comment cannot start inside it.
_COMMENT = re.compile(r'("[^"\n]*")|//[^\r\n]*|/\*.*?\*/', re.DOTALL)
# The word starts a property only where a statement starts, and not in a list of states.
_PROPERTY = re.compile(r'(discrete\s*\[[^}]*\})|(?<=[{;])\s*property\b(?:"[^"\n]*"|[^;])*+;')
_VARIABLE = re.compile(r"\bvariable\s+([^\s{]+)\s*\{\s*type\s+discrete\s*\[\s*\d+\s*\]\s*\{([^}]*)\}")
_PROBABILITY = re.compile(r"\bprobability\s*\(([^)]*)\)\s*\{([^}]*)\}")
_ENTRY = re.compile(r"(?:\((.*)\)|(table|default))(.*)", re.DOTALL)


@dataclass(frozen=True)
class Network:
    states: dict[str, list[str]]
    parents: dict[str, list[str]]
    chances: dict[str, np.ndarray]  # [*parents' states, own states]

    @property
    def graph(self) -> nx.DiGraph:
        return nx.DiGraph(self.parents).reverse()

    def sample(self, rng: np.random.Generator, rows: int) -> pd.DataFrame:
        """Rows of states, each given by its position in the variable's list."""
        codes: dict[str, np.ndarray] = {}
        for node in nx.topological_sort(self.graph):
            chances = self.chances[node][tuple(codes[parent] for parent in self.parents[node])]
            codes[node] = choose(rng, np.broadcast_to(chances, (rows, len(self.states[node]))))
        return pd.DataFrame(codes)[list(self.states)]


def _words(text: str) -> list[str]:
    return [word.strip('"') for word in re.findall(r'"[^"]*"|[^\s,|]+', text)]


def read_bif(path: str | Path) -> Network:
    try:
        with opened(file_name(path)) as file:
            text = _PROPERTY.sub(r"\1 ", _COMMENT.sub(r"\1 ", file.read()))
        states = {name.strip('"'): _words(listed) for name, listed in _VARIABLE.findall(text)}
        families = [(_words(head), body) for head, body in _PROBABILITY.findall(text)]
        if not states or sorted(family[0] for family, _ in families if family) != sorted(states):
            raise ValueError("it must declare discrete variables, with one probability block for each")
        network = Network(
            states,
            {family[0]: family[1:] for family, _ in families},
            {family[0]: _chances(states, family[0], family[1:], body) for family, body in families},
        )
        if not nx.is_directed_acyclic_graph(network.graph):
            raise ValueError(f"it has the cycle {nx.find_cycle(network.graph)}")
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {str(path)!r} as a BIF file: {error}.") from error
    return network


def _chances(states: dict[str, list[str]], node: str, parents: list[str], body: str) -> np.ndarray:
    if unknown := [parent for parent in parents if parent not in states]:
        raise ValueError(f"{node!r} has the undeclared parent {unknown[0]!r}")
    chances = np.full([len(states[member]) for member in (*parents, node)], np.nan)
    for line in filter(None, map(str.strip, body.split(";"))):
        try:
            _enter(chances, [states[parent] for parent in parents], line)
        except ValueError as error:
            raise ValueError(f"the entry {line!r} does not fit the states of {node!r} and its parents") from error
    total = chances.sum(axis=-1, keepdims=True)
    if not ((chances >= 0).all() and np.allclose(total, 1, atol=0.01)):
        raise ValueError(f"for some setting of its parents, {node!r} lacks probabilities that sum to 1")
    return chances / total


def _enter(chances: np.ndarray, parent_states: list[list[str]], line: str) -> None:
    if (entry := _ENTRY.fullmatch(line)) is None:
        raise ValueError(line)
    setting = entry[1]
    keyword = entry[2]
    numbers = np.array(_words(entry[3]), float)
    if keyword == "table":  # The node's own state varies slowest.
        chances[...] = np.moveaxis(numbers.reshape(chances.shape[-1], *chances.shape[:-1]), 0, -1)
    elif keyword == "default":
        chances[...] = np.where(np.isnan(chances), numbers.reshape(chances.shape[-1]), chances)
    else:
        at = tuple(own.index(state) for own, state in zip(parent_states, _words(setting), strict=True))
        chances[at] = numbers.reshape(chances.shape[-1])
