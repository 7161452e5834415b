"""Likelihoods with several peaks: how often `gp --optimize` ends on the highest."""

import argparse
import re
import statistics
import sys

from benchlib import Bench, run_parts

PROBLEMS = 20
WANTED = 19

# A search has reached the best of many starts if its log likelihood is within this of theirs.
SLACK = 0.05

# A slow wave and a fast one, under noise.
SERIES = """
import numpy as np

for seed in seeds:
    rng = np.random.default_rng(seed)
    n = rng.integers(100, 250)
    t = np.sort(rng.uniform(0, 80, n))
    slow = np.sin(t / rng.uniform(8, 20) + rng.uniform(0, 6))
    fast = rng.uniform(0.08, 0.4) * np.sin(rng.uniform(0.8, 2.5) * t)
    y = slow + fast + rng.uniform(0.03, 0.12) * rng.normal(size=n)
    np.save(f"{seed}.npy", np.c_[t, y])
"""

# Two or three squares, which lie far further apart than they are wide.
CLUSTERS = """
import numpy as np

for seed in seeds:
    rng = np.random.default_rng(seed)
    n = rng.integers(150, 300)
    x = rng.uniform(0, 1000, (n, 2))
    cluster = rng.integers(0, rng.integers(2, 4), n)
    y = np.sin(x[:, 0] / rng.uniform(60, 200) + cluster) + np.cos(x[:, 1] / rng.uniform(60, 200))
    y += rng.uniform(0, 2) * cluster + rng.uniform(0.1, 0.5) * rng.normal(size=n)
    np.save(f"{seed}.npy", np.c_[x + 10 ** rng.uniform(4, 7) * cluster[:, None], y])
"""

# The restricted likelihood with a constant mean, at its best amplitude. It is maximised over the
# length and the noise's share, from many lengths, each with the best of some shares.
MANY_STARTS = """
import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

table = np.load(data)
x, y = table[:, :-1], table[:, -1]
if standardized:
    x = (x - x.mean(axis=0)) / x.std(axis=0)
distances = cdist(x, x, "cityblock" if family == "laplacian" else "euclidean")
profile = {
    "rbf": lambda r: np.exp(-np.minimum(r * r / 2, 200)),
    "matern": lambda r: (1 + 3**0.5 * r) * np.exp(-np.minimum(3**0.5 * r, 200)),
    "laplacian": lambda r: np.exp(-np.minimum(r, 200)),
}[family]
ones, freedom = np.ones(len(y)), len(y) - 1

def loss(logarithms):
    length, ratio = np.exp(logarithms)
    try:
        factor = cho_factor(profile(distances / length) + ratio * np.eye(len(y)))
    except LinAlgError:
        return 1e10
    of_ones, of_y = cho_solve(factor, np.c_[ones, y]).T
    misfit = y @ of_y - (ones @ of_y) ** 2 / (ones @ of_ones)
    determinants = 2 * np.log(np.diag(factor[0])).sum() + np.log(ones @ of_ones)
    return (freedom * (1 + np.log(2 * np.pi * misfit / freedom)) + determinants) / 2

nearest = np.median(np.sort(distances, axis=1)[:, 1])
lengths = np.linspace(np.log(nearest), np.log(distances.max()), 16)
bounds = [(lengths[0] - 5, lengths[-1] + 5), (np.log(1e-10), np.log(1e4))]
ratios = np.log([1e-6, 1e-4, 1e-3, 1e-2, 0.1, 1])
starts = [min(([length, ratio] for ratio in ratios), key=loss) for length in lengths]
report["best"] = -min(minimize(loss, s, method="L-BFGS-B", bounds=bounds).fun for s in starts)
"""


def count_highest_peaks(bench: Bench, what: str, recipe: str) -> None:
    seeds = list(range(bench.options.seed, bench.options.seed + PROBLEMS))
    bench.once(bench.peer(recipe, seeds=seeds))
    for kernel in bench.options.kernels:
        written = [] if kernel == "chosen" else ["--kernel", kernel]
        reached = 0
        evaluations = []
        for seed in seeds:
            ours = bench.mercer("gp", f"{seed}.npy", "--optimize", *written, threads=1)
            report = bench.once(ours).report
            peer = bench.peer(
                MANY_STARTS,
                threads=1,
                data=f"{seed}.npy",
                family=re.findall(r"rbf|matern|laplacian", report["kernel"])[0],
                standardized="--standardize" in report["chosen"],
            )
            shortfall = bench.once(peer).report["best"] - report["log_marginal_likelihood"]
            print(f"{what}, {kernel}, seed {seed}: {shortfall:.3f} short", file=sys.stderr)
            reached += shortfall < SLACK
            evaluations.append(report["evaluations"])
        title = f"{what}, {kernel} kernel"
        bench.at_least(f"{title}: of {PROBLEMS}, on the highest peak", WANTED, reached)
        bench.row(f"{title}: median evaluations", "", f"{statistics.median(evaluations):g}", None)


def series(bench: Bench) -> None:
    count_highest_peaks(bench, "two-scale series", SERIES)


def clusters(bench: Bench) -> None:
    count_highest_peaks(bench, "far-apart clusters", CLUSTERS)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1000, help="of the first problem (1000)")
    parser.add_argument(
        "--kernels",
        nargs="+",
        choices=["chosen", "rbf", "matern", "laplacian"],
        default=["chosen", "rbf", "matern"],
        help="'chosen' leaves out --kernel",
    )
    run_parts("The highest peak of the likelihood", [series, clusters], parser)
