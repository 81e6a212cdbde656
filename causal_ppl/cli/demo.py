"""causal-ppl demo: learn which objects light up which, in the simulated world of Krajewska (2021)."""

import argparse
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from causal_ppl.results.result import Result

PHASE = 4


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", metavar="DIR", help="also write the result and its report here")


def run(args: argparse.Namespace) -> None:
    from causal_ppl.cli import output

    if args.out is None:
        _demonstrate()
        return
    output.check_folder(args.out)
    with output.claim(args.out) as folder:
        result = _demonstrate()
        prefix = output.keep(result, folder)
        print(output.write(result, folder, prefix))


def _demonstrate() -> "Result":
    import pandas as pd

    from causal_ppl.cli import output
    from causal_ppl.data.relation.relation import Relation
    from causal_ppl.methods import fit
    from causal_ppl.model.priors import BlockPrior
    from causal_ppl.studies.activators import task

    world = task(PHASE)
    count = world.probe + 1  # The objects after the probe have touched nothing, so their classes cannot be known.
    names = world.names[:count]
    print(
        f"There are {count} objects, and some light up others when they touch. Every pair of the first {count - 1} has"
        f" been\ntried, and the newest, {names[-1]}, has touched just one. A name's letter is the true class, activator"
        " or\nreactor, which the learner is not told.\n",
        flush=True,
    )
    result = fit(Relation.from_matrix(pd.DataFrame(world.seen[:count, :count], names, names)), prior=BlockPrior())
    print(output.summary(result))
    print("\nPairs that were never tried:")
    asked = list(world.questions.values())
    chances = result.predict([(names[source], names[target]) for source, target in asked])
    for (source, target), chance in zip(asked, chances, strict=True):
        truth = "it does" if world.graph[source, target] else "it does not"
        print(f"  {names[source]} lights up {names[target]} with probability {chance:.2f} (in truth {truth})")
    return result
