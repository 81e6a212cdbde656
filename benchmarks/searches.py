"""Steps a second of q1 and q2 against the plain NumPy yardstick, and how a step's cost grows with the nodes.

    python benchmarks/searches.py PATH/TO/shared

Times are for the whole warm `fit` call: 500 chains of 2,000 steps on the activator experiment, the median of five.
"""

import argparse
import runpy
import statistics
import time
from pathlib import Path

import causal_ppl as cp
from causal_ppl.inference.driver import cores
from causal_ppl.studies import activators

CHAINS, ITERATIONS = 500, 2000


def timed(method: str, nodes: int, seed: int) -> tuple[float, float]:
    """Wall and CPU seconds of one fit."""
    relation = activators.task(nodes // 3 - 1).relation
    wall, cpu = time.perf_counter(), time.process_time()
    cp.fit(relation, method, chains=CHAINS, iterations=ITERATIONS, seed=seed, progress=False)
    return time.perf_counter() - wall, time.process_time() - cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("shared", type=Path, help="the folder that holds yardstick.py")
    steps_per_second = runpy.run_path(str(parser.parse_args().shared / "yardstick.py"))["steps_per_second"]
    yardstick = statistics.median(steps_per_second(5000) for _ in range(3))
    print(f"Yardstick: {yardstick:,.0f} steps a second on one core. The searches use {cores()}.\n")
    print(
        "| Method | Nodes | First call (s) | Warm (s) | CPU ns a step | Steps a second | Yardsticks | Cost against 24 |"
    )
    print("|---|---|---|---|---|---|---|---|")
    for method in ("q1", "q2"):
        warm = {}
        for nodes in (24, 240):
            cold = timed(method, nodes, 0)[0]
            warm[nodes], cpu = map(statistics.median, zip(*(timed(method, nodes, s) for s in range(1, 6)), strict=True))
            speed = CHAINS * ITERATIONS / warm[nodes]
            ratio = f"{speed / yardstick:,.0f}" if nodes == 24 else ""
            print(
                f"| {method} | {nodes} | {cold:.1f} | {warm[nodes]:.2f} | {1e9 * cpu / (CHAINS * ITERATIONS):.0f}"
                f" | {speed:,.0f} | {ratio} | {warm[nodes] / warm[24]:.1f} |"
            )


if __name__ == "__main__":
    main()
