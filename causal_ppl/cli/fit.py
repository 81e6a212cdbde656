"""causal-ppl fit: learn from a table, a list of edges or a matrix, and write the result with a report."""

import argparse
import warnings
from dataclasses import replace

from causal_ppl.errors import ConvergenceWarning, ModelWarning

SET_ASIDE = 1  # The exit status when the folder's own result is still that of an earlier run.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    files = parser.add_mutually_exclusive_group(required=True).add_argument
    files("table", nargs="?", metavar="TABLE", help="measurements: a row a case, a column a node (CSV, xlsx, dta, ...)")
    files("--edges", metavar="FILE", help="a relation: source,target and perhaps value (1, 0, blank), count, relation")
    files("--matrix", metavar="FILE", help="a relation: a labelled matrix of 1, 0 and blanks, with causes in rows")
    parser.add_argument("--out", metavar="DIR", required=True, help="where to write the result and report.html")
    parser.add_argument(
        "--effect",
        metavar=("CAUSE", "OUTCOME"),
        nargs=2,
        action="append",
        default=[],
        help="table: open the report with this effect, and write it to effects.csv; may be repeated",
    )
    add = parser.add_argument
    add("--where", metavar="QUERY", help='with --effect: only among the rows that this picks, such as "age > 60"')
    add("--through", metavar="COLUMN", help="with --effect: also the part that runs through this mediator")
    add("--horizon", metavar="N", type=int, help="with --effect and --time: up to N steps later (default: 5)")
    add("--keep-rows", action="store_true", help="table: store every row in result.nc, for new questions later")
    for add_group in (_add_reading, _add_run, _add_model, _add_knowledge, _add_baselines):
        add_group(parser)


def _add_reading(parser: argparse.ArgumentParser) -> None:
    reading = parser.add_argument_group("reading")
    add = reading.add_argument
    add("--encoding", metavar="NAME", help="of every text file, such as cp1252 or utf-16 (default: UTF-8)")
    add("--sheet", metavar="NAME", help="the sheet to read, where a workbook has several")
    add("--nodes", metavar="FILE", help="edges: every node, isolated ones included, with any known traits")
    add(
        "--unlisted",
        choices=("absent", "unknown"),
        help="relation: unlisted pairs, or a matrix's blanks (default: unknown, but absent in a list without values)",
    )
    add("--bipartite", action="store_true", default=None, help="relation: sources and targets are two kinds of thing")
    add("--counts", action=argparse.BooleanOptionalAction, help="relation: whether its numbers say how often")
    either = reading.add_mutually_exclusive_group().add_argument
    either(
        "--undirected", dest="directed", action="store_false", default=None, help="relation: no pair has a direction"
    )
    either("--directed", action="store_true", default=None, help="edges: count an Undirected one in both directions")
    add("--targets", metavar="COLUMN", help="table: the column that names each row's intervened nodes, split by ;")
    add("--exclude", metavar="COLUMN", nargs="+", action="extend", help="table: columns to leave out")
    add(
        "--missing", choices=("keep", "drop", "refuse"), help="table: rows with blank cells (default: keep, and impute)"
    )
    add(
        "--na-values",
        metavar="VALUE",
        nargs="+",
        action="extend",
        help="table: values that stand for a blank, such as 999; or each as NAME=VALUE, for one column",
    )
    add(
        "--types",
        metavar="NAME=TYPE",
        nargs="+",
        action="extend",
        help="table: continuous, binary, ordinal or nominal; or levels in order, as in dose=low,high",
    )
    add("--kind", choices=("continuous", "categorical"), help="table: one type for all the columns that --types leaves")
    add("--batch", metavar="COLUMN", help="table: the column that names each row's plate, site or condition")
    add("--time", metavar="COLUMN", help="table: the column of dates or numbers that makes the rows a series")
    add("--lags", metavar="N", type=int, help="with --time: the most steps that a cause takes (default: from the data)")
    add("--unit", metavar="COLUMN", help="table: whose row it is: a panel's unit with --time, and a cluster without")
    add("--weights", metavar="COLUMN", help="table: the column of survey weights")
    add("--transform", metavar="NAME=log", nargs="+", action="extend", help="table: columns to log; log alone for all")
    add("--decimal", choices=(".", ","), metavar="MARK", help="table: . or , where numbers could be read either way")


def _add_run(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the run").add_argument
    add(
        "--method",
        metavar="NAME",
        help="mcmc, robust, map, exact, q1, q2, notears, ... (default: one of the first two)",
    )
    add("--seed", metavar="N", type=int, default=0, help="the random seed (default: 0)")
    add("--chains", metavar="N", type=int, help="independent chains (mcmc: 4 by default)")
    add("--draws", metavar="N", type=int, help="draws that each chain keeps")
    add("--iterations", metavar="N", type=int, help="steps for each chain (mcmc: by default until the chains agree)")
    add("--temperatures", metavar="N", type=int, help="mcmc: copies of each chain for tempering (default: as needed)")
    add("--hidden", metavar="N", type=int, help="mcmc on a table: the most hidden common causes (default: 8)")
    add("--resamples", metavar="N", type=int, help="robust on a table: how many resampled tables (default: 50)")
    add("--rows", metavar="N", type=int, help="robust on a table: the rows of each (default: by the table's size)")
    add("--start", metavar="NAME", help="where the chains of q1 and q2 start (default: random)")
    add("--checkpoint", metavar="FILE", help="mcmc, robust, map: save the run here; the same command goes on from it")
    add("--max-seconds", metavar="S", type=float, help="stop then, and mark the result incomplete")
    add("--progress", action=argparse.BooleanOptionalAction, help="a progress bar (default: on a terminal)")


def _add_model(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("prior and score (a sampler infers the numbers that are left out)").add_argument
    add("--prior", choices=("block", "sparse"), help="ordered classes (default), or for a table no classes")
    add("--alpha", metavar="A", type=float, help="larger expects more classes; for method pc, the tests' level")
    add("--beta", metavar=("B1", "B2"), nargs=2, type=float, help="the shape of the edge rates' Beta prior")
    add("--leak", metavar="P", type=float, help="the rate of edges inside a class or against the order")
    add("--form", choices=("crp", "paper"), help="of the prior over classes")
    add("--unordered", dest="ordered", action="store_const", const=False, help="give every pair of classes a rate")
    add(
        "--score",
        metavar="NAME",
        help="bge: continuous or mixed columns; bdeu: categorical ones; flexible: curves, and noise of any shape",
    )
    add("--scale", metavar="T", type=float, help="the prior scale of BGe and Flexible")
    add("--sample-size", metavar="N", type=float, help="BDeu's equivalent sample size (default: 1)")


def _add_knowledge(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("what you know already").add_argument
    add("--forbidden", metavar="FILE", help="source,target: edges that cannot exist")
    add("--required", metavar="FILE", help="source,target: edges that must exist")
    add("--beliefs", metavar="FILE", help="table: source,target,probability: how likely edges are before the data")
    add("--tiers", metavar="FILE", help="node,tier: no edge runs from a higher number to a lower one")
    add("--roots", metavar="COLUMN", nargs="+", action="extend", help="table: columns that were randomised or set")
    add("--classes", metavar="FILE", help="node,class: known classes; whole numbers also fix their order")


def _add_baselines(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("other methods").add_argument
    add("--l1", metavar="X", type=float, help="notears, dagma: the penalty on weights")
    add("--threshold", metavar="X", type=float, help="notears, dagma: weights up to this are cut")
    add("--rank", metavar="N", type=int, help="notears and robust on a relation, low_rank: the model's rank")
    add("--ridge", metavar="X", type=float, help="notears on a relation, low_rank: the ridge penalty")
    add("--penalty", metavar="X", type=float, help="fges, ges, boss, flop, sort_*: the multiple of BIC's penalty")
    add("--restarts", metavar="N", type=int, help="flop: perturbations of the order; boss: further starts")
    add("--bootstrap", metavar="N", type=int, help="any baseline on a table: each edge's share of N resamples")
    add("--edge-count", metavar="N", type=int, help="random: how many edges")
    add("--option", metavar="NAME=VALUE", action="append", help="any other option of a method; VALUE is JSON or text")


def run(args: argparse.Namespace) -> int:
    from causal_ppl.cli import options, output
    from causal_ppl.inference.driver import as_ctrl_c
    from causal_ppl.methods import fit
    from causal_ppl.report import effects, exports
    from causal_ppl.results.storage.settings import recorded

    files = options.given(args, *options.FILES)
    chosen = options.method_options(args)
    output.check_folder(args.out, files.values(), chosen.get("checkpoint"))
    evidence = options.evidence(args)
    exports.check_names((*evidence.names, *getattr(evidence, "layers", ())))
    options.check_questions(args, evidence)
    known, notices = options.knowledge(args)
    with (
        output.claim(args.out, with_effects=bool(args.effect), with_lags=args.time is not None) as folder,
        as_ctrl_c("SIGTERM", "SIGHUP"),
        warnings.catch_warnings(),
    ):
        print(output.opening(evidence), flush=True)
        for category in (ConvergenceWarning, ModelWarning):  # The summary leads with them.
            warnings.simplefilter("ignore", category)
        result = fit(evidence, args.method, seed=args.seed, **chosen, **known)
        reading = {name: value for name, value in options.reading(args).items() if name not in files}
        settings = result.settings | {"input": {"files": list(files)} | recorded(reading, evidence)}  # No file's name
        result = output.noted(replace(result, settings=settings, notices=(*result.notices, *notices)))
        asked = []
        try:
            prefix = output.keep(result, folder, rows=args.keep_rows)
            if asked := effects.asked(result, args.effect, args.where, args.through, args.horizon):
                output.keep(result, folder, rows=args.keep_rows)  # now with those effects
            written = output.write(result, folder, prefix, asked)
        finally:  # The files come first, since the terminal or the pipe may be gone.
            print(output.summary(result, asked), flush=True)
        print(written)
    return SET_ASIDE if prefix else 0
