"""causal-ppl reproduce: the results of Krajewska (2021), with the paper's numbers beside ours."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", metavar="DIR", required=True, help="where to write the tables and figures")
    parser.add_argument("--quick", action="store_true", help="20 chains, and the added methods on phase 1 only")
    parser.add_argument("--seed", metavar="N", type=int, default=0, help="the random seed (default: 0)")


def run(args: argparse.Namespace) -> None:
    from causal_ppl.studies.paper.reproduce import reproduce

    print(reproduce(args.out, quick=args.quick, seed=args.seed))
    print(f"Wrote summary.md, the CSV files and the figures in {args.out}.")
