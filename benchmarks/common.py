"""What the benchmarks share: the simulated cases, and printing Markdown tables."""

import argparse
import warnings
from pathlib import Path

import causal_ppl as cp


class NeedsShared(Exception):
    """A part reads public data or a yardstick, and their folder was not given."""


class Arguments(argparse.Namespace):
    folder = None

    @property
    def shared(self):
        if self.folder is None:
            raise NeedsShared
        return self.folder


def layered_case(rows, seed):
    options = {"layers": [8, 10, 12], "weights": (0.5, 1.5), "scale": "standardised"}
    return cp.simulate("layered", seed=1000 + seed, rows=rows, **options)


def classless_case(nodes, seed=0):
    return cp.simulate("erdos_renyi", seed=1000 + seed, nodes=nodes)


def row(*cells):
    print("| " + " | ".join(f"{c:.4g}" if isinstance(c, float) else str(c) for c in cells) + " |", flush=True)


def header(*cells):
    print()
    row(*cells)
    print("|" + "---|" * len(cells))


def run_parts(description, parts, add_arguments=lambda parser: None):
    """Run the parts named on the command line, or all of them. A first word that is a folder is SHARED."""
    parts = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(parts)} (default: all)")
    add_arguments(parser)
    arguments = parser.parse_intermixed_args(namespace=Arguments())
    if arguments.parts and arguments.parts[0] not in parts and Path(arguments.parts[0]).is_dir():
        arguments.folder = Path(arguments.parts.pop(0))
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"no such part: {', '.join(unknown)}")
    warnings.simplefilter("ignore", cp.ModelWarning)  # Many of the tables break the model on purpose.
    for part in arguments.parts or parts:
        try:
            parts[part](arguments)
        except NeedsShared:
            print(f"\nThe part {part} reads outside files, so it stops here. Name their folder first to run it.")
