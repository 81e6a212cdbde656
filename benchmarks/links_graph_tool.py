"""graph-tool's predictions for the splits that `links.py hidden` left in a folder, which that script then scores.

    python benchmarks/links_graph_tool.py FOLDER

Run it with a Python that has graph-tool (conda-forge's graph-tool-base). It needs nothing of this package.

The model is the nested block model of a measured network (Peixoto 2018), with and without degree correction. A known
pair is one measurement without error, and a hidden pair has none. The chain starts from the partition of least
description length, and the second half of its time goes to averaging each hidden pair's conditional probability.
"""

import sys
import time
from pathlib import Path

import graph_tool.all as gt
import numpy as np

VARIANTS = {"graph-tool": False, "graph-tool-degrees": True}
NO_ERROR = np.log(1e-8)


def predict(seen, degrees, seconds):
    present, hidden = np.argwhere(seen == 1), np.argwhere(seen == -1)
    observed, measured = gt.Graph(len(seen)), gt.Graph(len(seen))
    observed.add_edge_list(present)
    measured.add_edge_list(np.concatenate([present, hidden]))
    once = measured.new_ep("int64_t", vals=np.arange(len(present) + len(hidden)) < len(present))
    start = gt.minimize_nested_blockmodel_dl(observed, state_args={"deg_corr": degrees})
    model = {"g": observed, "bs": start.get_bs(), "state_args": {"deg_corr": degrees}}
    state = gt.MeasuredBlockState(measured, n=once, x=once, lp=NO_ERROR, lq=NO_ERROR, state_args=model)

    started, draws = time.process_time(), []
    while (spent := time.process_time() - started) < seconds or not draws:
        state.mcmc_sweep(niter=10)
        if spent > seconds / 2:
            draws.append(np.exp(state.get_edges_prob(hidden)))
    said = (seen == 1).astype(float)
    said[tuple(hidden.T)] = np.mean(draws, axis=0)
    return said, len(draws)


if __name__ == "__main__":
    gt.openmp_set_num_threads(1)
    for split in sorted(Path(sys.argv[1]).glob("*_[0-9].npz"), key=lambda path: path.stem[::-1]):
        seen = np.load(split)["seen"]
        for name, degrees in VARIANTS.items():
            if not (path := split.with_stem(f"{split.stem}_{name}")).exists():
                gt.seed_rng(1)
                np.random.seed(1)
                began = time.process_time()
                said, draws = predict(seen, degrees, seconds=len(seen) / 4)
                np.savez(path, said=said, seconds=time.process_time() - began)
                print(path.stem, f"{draws} draws", flush=True)
