"""Gaussian processes on kin40k, beside scikit-learn."""

import argparse
from pathlib import Path

from benchlib import Bench, Words, run_parts, workload

DATA = "kin40k.csv"
TEST_START = 32_000

GRADIENT = """
    import numpy as np
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import RBF, WhiteKernel

    rows = np.loadtxt(train, delimiter=",")
    x, y = rows[:, :-1], rows[:, -1]
    kernel = 1.0 * RBF([2.0] * 8) + WhiteKernel(0.01)
    process = GaussianProcessRegressor(kernel, alpha=0, optimizer=None).fit(x, y - y.mean())
    with timed("tune"):
        value, _ = process.log_marginal_likelihood(kernel.theta, eval_gradient=True)
    report["log_marginal_likelihood"] = value
"""

DEVIATIONS = """
    import numpy as np
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import RBF

    rows, new = np.loadtxt(train, delimiter=","), np.loadtxt(test, delimiter=",")
    x, y = rows[:, :-1], rows[:, -1]
    process = GaussianProcessRegressor(RBF(2.0), alpha=0.01, optimizer=None).fit(x, y - y.mean())
    mean, std = process.predict(new[:, :-1], return_std=True)
    report["log_marginal_likelihood"] = process.log_marginal_likelihood_value_
    report["difference"] = abs(np.c_[mean + y.mean(), std] - np.load(ours)[:, :2]).max()
"""


def likelihood_row(bench: Bench, ours: float, peer: float) -> None:
    bench.at_most("its log likelihood, relative difference", 1e-7, abs(ours / peer - 1))


@workload("gp_gradient", rows=5_000, quick=4_000)
def gradient_job(bench: Bench, rows: int) -> Words:
    kernel = f"1*rbf(l=[{','.join('2' * 8)}])"
    options = ("--kernel", kernel, "--noise", 0.01, "--tune", "--tune-steps", 1)
    return ["gp", bench.rows(DATA, 0, rows), *options]


def gradient(bench: Bench) -> None:
    fit = gradient_job(bench)
    runs = bench.compare(
        ours=bench.mercer(*fit, ranks=bench.options.ranks),
        peer=bench.peer(GRADIENT, train=fit[1]),
    )
    ours, peer = runs["ours"], runs["peer"]
    title = "one gradient, n = 5,000, a length per feature, speed-up"
    bench.at_least(title, 4, peer["seconds.tune"], ours["seconds.tune"], "s")
    bench.at_most("its share of the memory", 0.1, ours.memory_mb, peer.memory_mb, "MiB")
    likelihood_row(bench, ours["log_marginal_likelihood"], peer["log_marginal_likelihood"])


def split(bench: Bench, rows: int) -> tuple[Path, Path]:
    """The rows to fit, and a third as many to test."""
    return bench.rows(DATA, 0, rows), bench.rows(DATA, TEST_START, TEST_START + rows // 3)


@workload("gp_deviations", rows=12_000, quick=6_000)
def deviations_job(bench: Bench, rows: int) -> Words:
    train, test = split(bench, rows)
    return ["gp", train, "--kernel", "rbf(l=2)", "--noise", 0.01, "--test", test]


def deviations(bench: Bench) -> None:
    train, test = split(bench, deviations_job.rows)
    runs = bench.compare(
        ours=bench.mercer(*deviations_job(bench), "--out", "ours.npy", ranks=bench.options.ranks),
        peer=bench.peer(DEVIATIONS, train=train, test=test, ours="ours.npy"),
    )
    ours, peer = runs["ours"], runs["peer"]
    title = "fit and deviations, n = 12,000, 4,000 test rows, speed-up"
    bench.at_least(title, 1.5, peer.seconds, ours.seconds, "s")
    bench.at_most("its means and deviations, largest difference", 1e-7, peer["difference"])
    likelihood_row(bench, ours["log_marginal_likelihood"], peer["log_marginal_likelihood"])


@workload("gp_tune", rows=25_600, quick=4_000)
def accuracy_job(bench: Bench, rows: int) -> Words:
    tuning = ("--tune-rows", rows * 3_000 // 25_600, "--tune")
    test = ("--test", bench.rows(DATA, TEST_START))
    options = ("--kernel", "matern(nu=1.5)", *tuning, "--mean-only", *test)
    return ["gp", bench.rows(DATA, 0, rows), *options]


def accuracy(bench: Bench) -> None:
    run = bench.once(bench.mercer(*accuracy_job(bench), ranks=bench.options.ranks))
    bench.at_most("25,600 rows, tuned on 3,000: RMSE on 8,000", 0.099, run["test.rmse"])
    cost = f"{run.seconds:.0f} s ({run['seconds.tune']:.1f} s tuning), {run.memory_mb:,.0f} MiB"
    bench.row("its cost, for the mean alone", "", cost, None)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, default=1, help="MPI ranks that share the cores (1)")
    run_parts("Gaussian processes", [gradient, deviations, accuracy], parser)
