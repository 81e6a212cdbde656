"""The default on columns as people record them: does it find the true links, and no other?

    python benchmarks/columns.py [SHARED] [PART ...] [--match TEXT] [--seeds N]

A case gives its table and its true links, each as two letters.
"""

import resource
import time
import warnings

import numpy as np
import pandas as pd
from common import header, row, run_parts

import causal_ppl as cp

CHAIN, FORK = ("ab", "bc"), ("ab", "ac")


def frame(**columns):
    return pd.DataFrame(columns)


def chain(rng, rows=600, noise=0.6):
    a, first, second, d = rng.normal(size=(4, rows))
    return frame(a=a, b=a + noise * first, c=a + noise * (first + second), d=d)


def fork(rng, cause, signal):
    first, second, d = rng.normal(size=(3, len(cause)))
    return frame(a=cause, b=signal + first, c=signal + second, d=d)


def changing_b(change, **options):
    def case(rng):
        data = chain(rng, **options)
        return data.assign(b=change(rng, data.b)), CHAIN

    return case


def curve(shape, rows=600):
    def case(rng):
        cause = rng.normal(size=rows)
        return fork(rng, cause, shape(cause)), FORK

    return case


def levels(count, spread, rows=600):
    def case(rng):
        codes, means = rng.integers(count, size=rows), rng.normal(size=count)
        return fork(rng, [f"site {code}" for code in codes], spread * means[codes] / means.std()), FORK

    return case


def together(signal, binary):
    def case(rng):
        a, b = rng.integers(2, size=(2, 600)) if binary else rng.normal(size=(2, 600))
        c = signal(a, b) + rng.normal(size=600)
        others = dict(zip("efghij", rng.normal(size=(6, 600)), strict=True))
        return frame(a=a, b=b, c=c, d=c + rng.normal(size=600), **others), ("ac", "bc", "cd")

    return case


def wild_rows(rng):
    data = pd.DataFrame(rng.normal(size=(500, 6)), columns=list("abcdef"))
    data.iloc[:4] = rng.normal(9, 1, (4, 6))
    return data, ()


def coded_ratings(rng):
    data = (3 + pd.DataFrame(rng.normal(size=(400, 4)), columns=list("abcd"))).round().clip(1, 5)
    data.loc[rng.random(400) < 0.08, ["a", "b"]] = 99
    return data, ()


def heavy_tails(rng):
    return pd.DataFrame(rng.standard_t(2, (600, 3)).cumsum(axis=1), columns=list("abc")), CHAIN


def counts(rng):
    a = rng.normal(size=600)
    return frame(a=a, b=rng.poisson(np.exp(1.5 + a)), c=rng.poisson(np.exp(1 + 0.8 * a))), FORK


def mostly_zeros(rng):
    return pd.DataFrame(rng.exponential(size=(44, 8)) * (rng.random((44, 8)) < 0.1), columns=list("abcdefgh")), ()


def true_zeros(rng):
    a, first, second = rng.normal(size=(3, 600))
    b = np.maximum(a + 0.6 * first, 0)
    return frame(a=a, b=b, c=b + 0.5 * second), CHAIN


def u_shaped_risk(rng):
    a, d = rng.normal(size=(2, 1000))
    b, c = rng.logistic(a**2 - 1.5, size=(2, 1000)) > 0
    return frame(a=a, b=b, c=c, d=d), FORK


def everything(rng):
    a, first, second, third = rng.normal(size=(4, 900))
    plate = rng.integers(3, size=900)
    b = a + 0.6 * first
    data = frame(a=np.exp(a), b=np.maximum(b, -0.7), c=b + 0.6 * second + plate, d=a**2 + third)
    data.iloc[5, 2] = 999
    data = data.mask(rng.random(data.shape) < 0.05).assign(plate=plate)
    return cp.Table(data, batch="plate"), (*CHAIN, "ad")


CASES = {
    "Log-normal": lambda rng: (np.exp(chain(rng)), CHAIN),
    "Log-normal and unrelated": lambda rng: (np.exp(1.5 * pd.DataFrame(rng.normal(size=(200, 8)))), ()),
    "Counts": counts,
    "Heavy tails": heavy_tails,
    "A slipped decimal": changing_b(lambda rng, b: (b + 20) * np.where(np.arange(len(b)) < 2, 10, 1)),
    "Codes of -99": changing_b(lambda rng, b: b.mask(rng.random(len(b)) < 0.1, -99)),
    "Codes in ratings": coded_ratings,
    "Wild rows": wild_rows,
    "A square": curve(np.square),
    "A step": curve(lambda a: 2 * np.tanh(3 * a)),
    "A slight curve, 100,000 rows": curve(lambda a: a + 0.1 * a**2, 100_000),
    "A rounded mediator, 100,000 rows": changing_b(lambda rng, b: (4 * b).round() / 4, rows=100_000),
    "A U-shaped risk": u_shaped_risk,
    "Exclusive or": together(np.bitwise_xor, binary=True),
    "A product": together(np.multiply, binary=False),
    "A sum and a product": together(lambda a, b: a + b + a * b, binary=False),
    "8 levels": levels(8, 0.4),
    "40 levels": levels(40, 0.6),
    "A floor": changing_b(lambda rng, b: np.maximum(b, 0)),
    "A ceiling": changing_b(lambda rng, b: np.minimum(b, 0.8).round(1)),
    "A limit on a log-normal": changing_b(lambda rng, b: np.maximum(np.exp(b), 0.6)),
    "Cells such as <0.5": changing_b(lambda rng, b: np.exp(b).round(2).astype(str).mask(np.exp(b) < 0.5, "<0.5")),
    "Extra zeros": changing_b(lambda rng, b: np.exp(b) * (rng.random(len(b)) < 0.7)),
    "A filled-in median": changing_b(lambda rng, b: b.mask(rng.random(len(b)) < 0.3, b.median())),
    "True zeros": true_zeros,
    "90% zeros": mostly_zeros,
    "Several at once": everything,
}


def links(result):
    return {frozenset(map(str, edge)) for edge in result.graph().edges}


def kinds(args):
    header("Table", "The default", "Under `BGe`", "Most seconds")
    for name, case in CASES.items():
        if args.match not in name:
            continue
        right, seconds = np.zeros(2, int), 0
        for seed in range(args.seeds):
            table, truth = case(np.random.default_rng(seed))
            results = cp.fit(table), cp.fit(table, score=cp.BGe(), iterations=200)
            right += [links(result) == set(map(frozenset, truth)) for result in results]
            seconds = max(seconds, results[0].seconds)
        row(name, *right, f"{seconds:.0f}")


def curved(args):
    header("Blank cells", "SHD of each table", "Converged", "Most seconds")
    for share in (0, 0.05):
        errors, results = [], []
        for folder in sorted((args.shared / "cases").glob("curved_*")):
            data = pd.read_csv(folder / "data.csv")
            results.append(cp.fit(data.mask(np.random.default_rng(0).random(data.shape) < share)))
            errors.append(int(cp.evaluate(results[-1], pd.read_csv(folder / "truth.csv"))["shd_cpdag"]))
        row(f"{share:.0%}", errors, sum(one.converged for one in results), f"{max(one.seconds for one in results):.0f}")


def long(args):
    header("20 columns of 200,000 rows", "SHD", "Seconds", "Peak GB so far")
    for name, options in {"Linear": {}, "Skewed": {"skewed": 0.5}, "Curved": {"data": "curved"}}.items():
        table, truth = cp.simulate("erdos_renyi", nodes=20, edges_per_node=1.5, rows=200_000, **options)
        started = time.perf_counter()
        errors = cp.evaluate(cp.fit(table), truth)["shd_cpdag"]
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        row(name, int(errors), f"{time.perf_counter() - started:.0f}", f"{peak:.1f}")


def real(args):
    folder = args.shared / "data" / "real"
    header("Table", "Rows, columns", "CPU seconds", "Converged", "Adapted", "Findings")
    cp.fit(CASES["Several at once"](np.random.default_rng(0))[0], iterations=10)  # so that times are warm
    seconds = []
    for name in pd.read_csv(folder / "index.csv").query("kind == 'table'")["name"]:
        data = pd.read_csv(folder / name / "data.csv")
        started = time.process_time()
        result = cp.fit(data)
        seconds.append(time.process_time() - started)
        row(name, data.shape, f"{seconds[-1]:.0f}", result.converged, result.score.adapted, *result.checks["check"])
    row("Median", "", f"{np.median(seconds):.1f}")


def options(parser):
    parser.add_argument("--match", default="", help="in the part kinds, only the names that hold this text")
    parser.add_argument("--seeds", type=int, default=5)


if __name__ == "__main__":
    warnings.simplefilter("ignore", cp.ConvergenceWarning)
    run_parts(__doc__, (kinds, curved, long, real), options)
