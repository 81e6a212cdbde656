"""Link prediction on real relations: the default, robust, beside mcmc, low_rank and graph-tool.

    python benchmarks/links.py [SHARED] [PART ...] [--keep FOLDER]

Prints Markdown tables. The part `hidden` leaves its splits and predictions in FOLDER, and reuses those that it finds.
For graph-tool's columns, run links_graph_tool.py on that folder, and then this again.
"""

import warnings
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
from common import header, row, run_parts
from sklearn.metrics import average_precision_score

import causal_ppl as cp

WEBS = {
    "Tuesday Lake": "foodweb_tuesday_lake",
    "Mountain goat": "mountain_goat",
    "St Marks": "foodweb_st_marks",
    "Ythan": "foodweb_ythan",
    "Florida Bay": "foodweb_florida_bay",
    "Mushroom body": "mushroom_body_left",
    "E. coli": "ecoli_transcription",
}
OURS, PEERS = ("robust", "mcmc", "low_rank"), ("graph-tool", "graph-tool-degrees")
SPLITS, HIDDEN = 5, 0.2
BANDS = [0, 0.01, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 0.95, 1]


def files(args, folder):
    return {part: args.shared / "data" / folder / f"{part}.csv" for part in ("edges", "nodes")}


def predictions(args, folder, split):
    """Each method's probabilities for the hidden pairs beside the truth, and its seconds."""
    relation, truth = cp.simulate("files", seed=split, hidden=HIDDEN, **files(args, folder))
    seen, true = relation.dense(), nx.to_numpy_array(truth, relation.names, dtype=bool)
    np.savez(args.keep / f"{folder}_{split}.npz", seen=seen, true=true)
    said, seconds = {"true": true[seen < 0]}, {}
    for method in (*OURS, *PEERS):
        path = args.keep / f"{folder}_{split}_{method}.npz"
        if method in OURS and not path.exists():
            result = cp.fit(relation, method)
            np.savez(path, said=result.edges.to_numpy(), seconds=result.seconds)
            print(folder, split, result, result.details.get("weights", ""), flush=True)
        if path.exists():
            said[method], seconds[method] = np.load(path)["said"][seen < 0], float(np.load(path)["seconds"])
    return pd.DataFrame(said), seconds


def precision(said):
    return {method: average_precision_score(said["true"], said[method]) for method in said.columns[1:]}


def hidden(args):
    args.keep.mkdir(parents=True, exist_ok=True)
    found = {(web, split): predictions(args, WEBS[web], split) for web in WEBS for split in range(SPLITS)}
    scores = pd.DataFrame({key: precision(said) for key, (said, _) in found.items()}).T
    seconds = pd.DataFrame({key: own for key, (_, own) in found.items()}).T
    header("Average precision", *scores, "Lead over the better of mcmc and low_rank", "Most seconds of robust")
    for web in WEBS:
        own = scores.loc[web]
        lead = own["robust"] - own[own[["mcmc", "low_rank"]].mean().idxmax()]
        means = (f"{mean:.3f}" for mean in own.mean())
        row(web, *means, f"{lead.mean():+.3f} ± {lead.sem():.3f}", f"{seconds.loc[web, 'robust'].max():.0f}")
    row("Mean", *(f"{mean:.3f}" for mean in scores.mean()), "", "")

    header("Probability from robust", "Pairs", "Mean prediction", "Observed rate")
    pairs = pd.concat(said for said, _ in found.values())
    for band, own in pairs.groupby(pd.cut(pairs["robust"], BANDS, include_lowest=True), observed=True):
        means = (f"{own[column].mean():.4f}" for column in ("robust", "true"))
        row(f"{max(band.left, 0):g} to {band.right:g}", f"{len(own):,}", *means)


def repeats(args):
    """Two seeds on the whole relation. A pair counts if either gives it a rate above 0.1."""
    header(
        "Relation", "Pairs above 0.1", "Differing by over 0.2", "Largest difference", "Converged", "Seconds", "Weights"
    )
    for web in ("E. coli", "Mushroom body"):
        edges, nodes = files(args, WEBS[web]).values()
        relation = cp.read_edges(edges, nodes=nodes)
        results = [cp.fit(relation, "robust", seed=seed) for seed in (0, 1)]
        pairs = [(source, target) for source in relation.names for target in relation.names]
        rates = np.array([result.expected(pairs) for result in results])
        gaps, weights = np.ptp(rates, axis=0)[rates.max(axis=0) > 0.1], results[0].details["weights"].values()
        run = all(result.converged for result in results), f"{max(result.seconds for result in results):.0f}"
        row(web, f"{len(gaps):,}", (gaps > 0.2).sum(), f"{gaps.max():.2f}", *run, np.round(list(weights), 2))


def kinds(args):
    """Undirected and bipartite relations that come with networkx."""
    graphs = {
        "Karate club": (nx.karate_club_graph(), False),
        "Les Misérables": (nx.les_miserables_graph(), False),
        "Southern women": (nx.davis_southern_women_graph(), True),
    }
    methods = (*OURS, "degree")
    header("Average precision", *methods)
    for name, (graph, bipartite) in graphs.items():
        whole, scores = cp.Relation.from_networkx(graph, bipartite=bipartite), []
        for split in range(SPLITS):
            pairs = np.random.default_rng(split).permutation(np.argwhere(whole.counted()))
            relation = whole.hiding(pairs[: round(HIDDEN * len(pairs))])
            scores.append([cp.evaluate(cp.fit(relation, method), whole)["average_precision"] for method in methods])
        row(name, *(f"{mean:.3f}" for mean in np.mean(scores, axis=0)))


def options(parser):
    parser.add_argument("--keep", type=Path, default=Path("out/links"), help="where `hidden` keeps its predictions")


if __name__ == "__main__":
    warnings.simplefilter("ignore", cp.ConvergenceWarning)
    run_parts(__doc__, (hidden, repeats, kinds), options)
