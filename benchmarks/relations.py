"""Several relations beside RESCAL, the tree over kinship's classes, and counts beside 0s and 1s.

python benchmarks/relations.py SHARED [PART ...] [--splits N] [--triples FILE ...]
"""

import time
import warnings
from itertools import product

import numpy as np
from common import header, row, run_parts
from sklearn.metrics import adjusted_rand_score, average_precision_score

import causal_ppl as cp

COUNTS = {"baboon_counts": False, "goat_counts": False, "pollinators_memmott1999": True}  # whether it is bipartite
RANKS, RIDGES = (4, 8, 14, 30, 60, 90), (0.3, 1, 3, 10)


def read(args, name, **options):
    folder = args.shared / "data" / name
    return cp.read_edges(folder / "edges.csv", nodes=folder / "nodes.csv", **options)


def rescal(cube, rank, ridge, steps=30):
    """Alternating least squares (Nickel, Tresp and Kriegel 2011). Each step fills the unknown cells with the last."""
    unknown = np.isnan(cube)
    filled = np.where(unknown, np.nanmean(cube, axis=(1, 2), keepdims=True), cube)
    values, vectors = np.linalg.eigh((filled + filled.mT).sum(axis=0))
    nodes = vectors[:, np.argsort(-np.abs(values))[:rank]]
    for _ in range(steps):
        left, sizes, right = np.linalg.svd(nodes, full_matrices=False)
        products = np.outer(sizes, sizes)
        cores = right.T @ (left.T @ filled @ left * products / (products**2 + ridge)) @ right
        said = nodes @ cores @ nodes.T
        filled = np.where(unknown, said.clip(0, 1), cube)
        gram = nodes.T @ nodes
        wanted = (filled @ nodes @ cores.mT + filled.mT @ nodes @ cores).sum(axis=0)
        spread = (cores @ gram @ cores.mT + cores.mT @ gram @ cores).sum(axis=0)
        nodes = np.linalg.solve(spread + ridge * np.eye(rank), wanted.T).T
    return said


def split(relation, whole_pairs, seed):
    """The cube with NaN for a tenth of its cells or pairs, the cells to score, and their truth."""
    cube = relation.cube()
    hidden = np.random.default_rng(seed).random(cube.shape[whole_pairs:]) < 0.1
    hidden = hidden & relation.counted() & (cube >= 0)
    return np.where(hidden | (cube < 0), np.nan, cube), hidden, cube[hidden] > 0


def several(args):
    """RESCAL gets the rank and ridge that do best on the first split's hidden cells."""
    relations = {name: read(args, name) for name in ("kinship", "nations")}
    relations |= {path: cp.read_edges(path) for path in args.triples}
    header("Relations", "Hidden", "The default", "Its least", "RESCAL", "Converged", "Most seconds", "RESCAL's")
    for (name, relation), whole_pairs in product(relations.items(), (False, True)):
        splits = [split(relation, whole_pairs, seed) for seed in range(args.splits)]

        def of_rescal(case, setting):
            return average_precision_score(case[2], rescal(case[0], *setting)[case[1]])

        settings = [own for own in product(RANKS, RIDGES) if own[0] <= len(relation.names)]
        best = max(settings, key=lambda setting, first=splits[0]: of_rescal(first, setting))
        started = time.perf_counter()
        theirs = np.mean([of_rescal(case, best) for case in splits])
        seconds = (time.perf_counter() - started) / len(splits)
        ours, results = [], []
        for cube, hidden, true in splits:
            results.append(cp.fit(cp.Relation.from_matrix(dict(zip(relation.layers, cube, strict=True)))))
            ours.append(average_precision_score(true, results[-1].edges.to_numpy().reshape(cube.shape)[hidden]))
        run = sum(own.converged for own in results), f"{max(own.seconds for own in results):.0f}", f"{seconds:.1f}"
        row(name, ("cells", "pairs")[whole_pairs], *(f"{x:.3f}" for x in (np.mean(ours), min(ours), theirs)), *run)
        if "group" in relation.traits:
            cuts = [adjusted_rand_score(own.coarse_classes(4), relation.traits["group"]) for own in results]
            classes = [own.classes.nunique() for own in results]
            row(name, f"classes {classes}; adjusted Rand index of four with the groups {np.round(cuts, 3)}")


def counts(args):
    header("Relation", "As counts", "As 0 and 1", "Least lead", "Covered", "Of edges", "Converged", "Most seconds")
    for name, bipartite in COUNTS.items():
        whole = read(args, name, bipartite=bipartite)
        scores, covered, results = [], [], []
        for seed in range(args.splits):
            pairs = np.random.default_rng(seed).permutation(np.argwhere(whole.counted()))
            pairs = pairs[: len(pairs) // 5]
            named, times = np.array(whole.names, object)[pairs], whole.dense(counts=True)[tuple(pairs.T)]
            relation = whole.hiding(pairs)
            results.append(cp.fit(relation))
            both = results[-1], cp.fit(relation.presence())
            scores.append([average_precision_score(times > 0, own.predict(named)) for own in both])
            said = results[-1].predict_counts(named, level=0.9)
            inside = ((said["lower"] <= times) & (times <= said["upper"])).to_numpy()
            covered.append([inside.mean(), inside[times > 0].mean()])
        figures = *np.mean(scores, axis=0), np.subtract(*np.transpose(scores)).min(), *np.mean(covered, axis=0)
        run = sum(own.converged for own in results), f"{max(own.seconds for own in results):.0f}"
        row(name, *(f"{figure:.3f}" for figure in figures), *run)


def options(parser):
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--triples", nargs="+", default=[], help="further files of several relations, for `several`")


if __name__ == "__main__":
    warnings.simplefilter("ignore", cp.ConvergenceWarning)
    run_parts(__doc__, (several, counts), options)
