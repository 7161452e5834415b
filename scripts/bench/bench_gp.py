"""Gaussian processes on kin40k beside scikit-learn, and mixed models beside gaston and SciPy."""

import argparse
import os
from pathlib import Path

import numpy as np
from benchlib import Bench, Words, run_parts, workload

DATA = "kin40k.csv"
TEST_START = 32_000
AVERAGE = ("--mean", "average")  # as the peers centre the target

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

# The arrays are the last bytes of their .npy files.
GASTON = """
suppressMessages(library(gaston))
n <- as.integer(commandArgs(TRUE))
numbers <- function(path, count) {
    file <- file(path, "rb")
    on.exit(close(file))
    seek(file, file.size(path) - 8 * count)
    readBin(file, "double", count)
}
k <- lapply(c("k1.npy", "k2.npy"), function(path) matrix(numbers(path, n * n), n))
y <- numbers("y.npy", n)
seconds <- system.time(fit <- lmm.aireml(y, K = k, verbose = FALSE))[["elapsed"]]
cat(format(c(seconds, fit$tau, fit$sigma2), digits = 15))
"""

# Each trait's share of the variance is then found apart from mercer.
EIGEN = """
    import numpy as np, scipy.linalg, scipy.optimize

    k = np.load("k1.npy")
    with timed("work"):
        values, vectors = scipy.linalg.eigh(k, driver="evd")
    ones = vectors.sum(axis=0)

    def loss(share, y):
        d = share * values + 1 - share
        misfit = y @ (y / d) - (ones @ (y / d)) ** 2 / (ones @ (ones / d))
        return (len(y) - 1) * np.log(misfit) + np.log(d).sum() + np.log(ones @ (ones / d))

    search = {"bounds": (0, 1), "options": {"xatol": 1e-9}}
    traits = np.load("y.npy").T @ vectors
    report["shares"] = [scipy.optimize.minimize_scalar(loss, args=(y,), **search).x for y in traits]
"""


def likelihood_row(bench: Bench, ours: float, peer: float) -> None:
    bench.at_most("its log likelihood, relative difference", 1e-7, abs(ours / peer - 1))


@workload("gp_gradient", rows=5_000, quick=4_000)
def gradient_job(bench: Bench, rows: int) -> Words:
    kernel = f"1*rbf(l=[{','.join('2' * 8)}])"
    options = ("--kernel", kernel, "--noise", 0.01, "--optimize", "--tune-steps", 1)
    return ["gp", bench.rows(DATA, 0, rows), *options, *AVERAGE]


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
    return ["gp", train, "--kernel", "1*rbf(l=2)", "--noise", 0.01, *AVERAGE, "--test", test]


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
    tuning = ("--tune-rows", rows * 3_000 // 25_600, "--optimize")
    test = ("--test", bench.rows(DATA, TEST_START))
    options = ("--kernel", "matern(nu=1.5,l=3.92)", *AVERAGE, *tuning, "--mean-only", *test)
    return ["gp", bench.rows(DATA, 0, rows), *options]


def accuracy(bench: Bench) -> None:
    run = bench.once(bench.mercer(*accuracy_job(bench), ranks=bench.options.ranks))
    bench.at_most("25,600 rows, tuned on 3,000: RMSE on 8,000", 0.099, run["test.rmse"])
    cost = f"{run.seconds:.0f} s ({run['seconds.tune']:.1f} s tuning), {run.memory_mb:,.0f} MiB"
    bench.row("its cost, for the mean alone", "", cost, None)


def population(bench: Bench, rows: int, variances: list[float], traits: int) -> Words:
    """Writes k1.npy and so on from 2,000 markers each, and traits with these variances and a noise
    that brings them to 1. Lines come in families of 20, which share half of their variance."""
    markers = 2_000
    random = np.random.default_rng(0)
    y = random.normal(10, np.sqrt(1 - sum(variances)), (rows, traits))
    for number, variance in enumerate(variances, 1):
        families = random.normal(size=(rows // 20 + 1, markers))[np.arange(rows) // 20]
        z = (families + random.normal(size=(rows, markers))) / np.sqrt(2 * markers)
        np.save(bench.folder / f"k{number}.npy", z @ z.T)
        y += z @ random.normal(0, np.sqrt(variance), (markers, traits))
    np.save(bench.folder / "y.npy", y)
    return ["gp", "k1.npy", "--target-file", "y.npy", "--mean", "constant"]


def reml(bench: Bench) -> None:
    rows = bench.options.lines or 5_000
    kernel = "1*precomputed + 1*precomputed(file=k2.npy)"
    fit = [*population(bench, rows, [0.4, 0.2], 1), "--kernel", kernel, "--optimize"]
    (bench.folder / "peer.R").write_text(GASTON)
    runs = bench.compare(
        ours=bench.mercer(*fit, ranks=bench.options.ranks),
        peer=bench.program(os.environ.get("MERCER_PEER_RSCRIPT", "Rscript"), "peer.R", rows),
    )
    ours = runs["ours"]
    seconds, *expected = np.median(
        [np.array(r.stdout.split(), float) for r in runs["peer"].runs], 0
    )
    found = np.array([part["variance"] for part in ours.report["variance_components"]])
    title = f"REML, two kernels, n = {rows:,}, the whole run beside lmm.aireml alone, speed-up"
    bench.at_least(title, 4, seconds, ours.seconds, "s")
    bench.at_most("its variances, largest difference", 1e-4, abs(found - expected).max())
    bench.at_most("its evaluations", 15, ours["evaluations"])


def traits(bench: Bench) -> None:
    rows = bench.options.lines or 4_000
    fit = [*population(bench, rows, [0.4], 100), "--kernel", "precomputed", "--separate"]
    runs = bench.compare(ours=bench.mercer(*fit, ranks=bench.options.ranks), peer=bench.peer(EIGEN))
    ours, peer = runs["ours"], runs["peer"]
    found = np.array([parts[0]["share"] for parts in ours.report["variance_components"]])
    title = f"100 traits, n = {rows:,}, the whole run over SciPy's eigh alone"
    bench.at_most(title, 2, ours.seconds, peer["seconds.work"], "s")
    difference = abs(found - peer.report["shares"]).max()
    bench.at_most("their heritabilities, largest difference", 1e-4, difference)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, default=1, help="MPI ranks that share the cores (1)")
    parser.add_argument("--lines", type=int, help="of the mixed models, in place of their own")
    run_parts("Gaussian processes", [gradient, deviations, accuracy, reml, traits], parser)
