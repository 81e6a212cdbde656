"""causal-ppl demo: learn which objects light up which, in the simulated world of Krajewska (2021)."""

import argparse

PHASE = 4


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", metavar="DIR", help="also write the result and its report here")


def run(args: argparse.Namespace) -> None:
    from causal_ppl.cli import output
    from causal_ppl.methods import fit
    from causal_ppl.studies.activators import task

    folder = None if args.out is None else output.checked_folder(args.out)
    world = task(PHASE)
    names, probe = world.names, world.names[world.probe]
    print(
        f"There are {len(names)} objects, and some light up others when they touch. All pairs of the first"
        f" {len(names) - 3} have been\ntried. Of the new ones, {probe} has touched one object, and {names[-2]} and"
        f" {names[-1]} none. A name's letter is the\ntrue class, activator or reactor, which the learner is not told."
        "\nLearning; the first run also compiles the sampler.\n",
        flush=True,
    )
    result = fit(world.relation)
    print(output.summary(result))
    print("\nPairs that were never tried:")
    for source, target in world.questions.values():
        chance = result.predict([(names[source], names[target])]).iloc[0]
        truth = "it does" if world.graph[source, target] else "it does not"
        print(f"  {names[source]} lights up {names[target]} with probability {chance:.2f} (in truth {truth})")
    if folder is not None:
        print(output.write(result, folder))
