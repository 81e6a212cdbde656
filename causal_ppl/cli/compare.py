"""causal-ppl compare: run a study of several methods, and write its tables and figures."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("study", metavar="STUDY.toml", help="the methods, data sets and seeds")
    parser.add_argument("--out", metavar="DIR", required=True, help="where to write; runs already there are kept")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask scheduler's workers")
    parser.add_argument("--workers", metavar="N", type=int, help="local processes (default: one a core)")
    parser.add_argument("--retry", action="store_true", help="also redo the stored runs that failed")


def run(args: argparse.Namespace) -> None:
    from causal_ppl.studies.runner.compare import compare
    from causal_ppl.studies.summary.output import EARLIER

    runs = compare(args.study, out=args.out, scheduler=args.scheduler, workers=args.workers, retry=args.retry)
    counts = ", ".join(f"{count:,} {status}" for status, count in runs["status"].value_counts().items())
    print(f"{len(runs):,} runs: {counts}.")
    for (method, status), failed in runs[runs["status"] != "ok"].groupby(["method", "status"], sort=False):
        print(f"  {method}, {len(failed):,} {status}, such as: {failed['message'].iloc[0]}")
    if doubts := (~runs["converged"]).sum():
        print(f"  In {doubts:,} runs the chains had not converged.")
    print(f"Wrote runs.csv, summary.md, summary.tex and the figures in {Path(args.out)}.")
    if (Path(args.out) / EARLIER).exists():
        print(f"{EARLIER} lists the stored runs that are no part of this study, such as those of another version.")
