"""What the benchmarks share: finding the cases, and printing Markdown tables."""

import argparse
import warnings
from pathlib import Path

import pandas as pd

import causal_ppl as cp


def case(shared, name):
    folder = shared / "cases" / name
    return cp.read_table(folder / "data.csv"), pd.read_csv(folder / "truth.csv")


def row(*cells):
    print("| " + " | ".join(f"{c:.4g}" if isinstance(c, float) else str(c) for c in cells) + " |", flush=True)


def header(*cells):
    print()
    row(*cells)
    print("|" + "---|" * len(cells))


def run_parts(description, parts, add_arguments=lambda parser: None, shared=True):
    """Run the parts named on the command line, or all of them."""
    parts = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    if shared:
        parser.add_argument("shared", type=Path, help="the folder with cases/, data/ and the yardsticks")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(parts)} (default: all)")
    add_arguments(parser)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"no such part: {', '.join(unknown)}")
    warnings.simplefilter("ignore", cp.ModelWarning)  # Many of the tables break the model on purpose.
    for part in arguments.parts or parts:
        parts[part](arguments)
