"""Ordinary jobs in one Python process, beside scikit-learn: loops, SVMs, graphs and deviations."""

import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from bench_broad import LONG, SETTLING, import_package
from benchcases import PEER, Shape, data, difference, difference_of_clusters, process
from benchlib import Bench, run_parts
from sklearn import datasets
from sklearn.gaussian_process.kernels import Matern, WhiteKernel

Job = Callable[[Any], np.ndarray]  # takes mercer or PEER, and returns its answer


def race(
    bench: Bench,
    what: str,
    target: float,
    job: Job,
    tolerance: float,
    measure: Callable[[Any, Any], float] = difference,
) -> None:
    sides = import_package(bench), PEER
    seconds: list[list[float]] = [[], []]
    answers: list[Any] = [None, None]
    for _ in range(bench.options.repeats):
        for i, side in enumerate(sides):
            if seconds[i] and seconds[i][0] > LONG:
                continue
            time.sleep(SETTLING)
            start = time.perf_counter()
            answers[i] = job(side)
            seconds[i].append(time.perf_counter() - start)
    ours, theirs = (statistics.median(own) for own in seconds)
    bench.at_least(f"{what}, speed-up", target, theirs, ours, "s")
    bench.at_most("its answer's difference", tolerance, measure(*answers))


def optimize_by_lower_bounds(side: Any) -> np.ndarray:
    """Each step fits all points so far, and tries the best of 1,000 candidates."""
    generator = np.random.default_rng(0)

    def observe(X: np.ndarray) -> np.ndarray:
        return (np.sin(3 * X) + (X - 0.3) ** 2).sum(axis=1) + 0.05 * generator.normal(size=len(X))

    X, candidates = generator.uniform(-2, 2, (10, 3)), generator.uniform(-2, 2, (1000, 3))
    y = observe(X)
    kernel = 1.0 * Matern([1, 1, 1], nu=2.5) + WhiteKernel(0.01)
    for _ in range(20):
        model = side.GaussianProcessRegressor(kernel, normalize_y=True).fit(X, y)
        mean, deviation = model.predict(candidates, return_std=True)
        chosen = candidates[[np.argmin(mean - 2 * deviation)]]
        X, y = np.r_[X, chosen], np.r_[y, observe(chosen)]
    return y


def optimisation(bench: Bench) -> None:
    """The two searches may find different peaks, and then try different points."""

    def shortfall(ours: np.ndarray, theirs: np.ndarray) -> float:
        return float((ours.min() - theirs.min()) / theirs.std())

    race(bench, "20 steps of Bayesian optimisation", 2, optimize_by_lower_bounds, 0.1, shortfall)


def linear_svms(bench: Bench) -> None:
    generator = np.random.default_rng(0)
    X = generator.normal(size=(2000, 500))
    y = X @ generator.normal(size=500) / 500**0.5 + 0.5 * generator.normal(size=2000)
    jobs: dict[str, Job] = {
        "SVC": lambda side: side.SVC(kernel="linear").fit(X, y > 0).coef_,
        "SVR": lambda side: side.SVR(kernel="linear").fit(X, y).coef_,
    }
    for name, job in jobs.items():
        race(bench, f"linear `{name}`, 2,000 by 500", 2, job, 0.02)

    # The origin lies among these points, so the exact answer is w = 0.
    def larger_norm(ours: np.ndarray, theirs: np.ndarray) -> float:
        return float(np.linalg.norm(ours) / np.linalg.norm(theirs))

    def one_class(side: Any) -> np.ndarray:
        return np.asarray(side.OneClassSVM(kernel="linear").fit(X).coef_)

    race(bench, "linear `OneClassSVM`, 2,000 by 500", 2, one_class, 2, larger_norm)


def digits(bench: Bench) -> None:
    X, y = datasets.load_digits(return_X_y=True)
    race(bench, "`SVC()` on digits", 1.5, lambda side: side.SVC().fit(X, y).intercept_, 0.02)


def cluster(X: np.ndarray, side: Any) -> np.ndarray:
    return np.asarray(side.SpectralClustering(2, affinity="nearest_neighbors").fit_predict(X))


def further_from(truth: np.ndarray, ours: np.ndarray, theirs: np.ndarray) -> float:
    return difference_of_clusters(ours, truth) - difference_of_clusters(theirs, truth)


def graphs(bench: Bench) -> None:
    """These moons overlap, and the sides scale their embeddings differently before k-means. So each
    cuts at a place of its own, and is judged against the truth."""
    for rows in (8_000, 200_000):
        X, y = datasets.make_moons(rows, noise=0.1, random_state=0)
        what = f"a neighbour graph of {rows:,} rows"
        race(bench, what, 1.5, partial(cluster, X), 0.01, partial(further_from, y))


def deviations(bench: Bench) -> None:
    def predict(models: dict[int, Any], test: np.ndarray, side: Any) -> np.ndarray:
        return np.asarray(models[id(side)].predict(test, return_std=True)[1])

    for rows in (2_000, 4_000, 8_000):
        shape = Shape(rows, 20, "rbf")
        d = data(shape)
        make = process(tuned=False)
        models = {id(s): make(s, shape).fit(d.X, d.y) for s in (import_package(bench), PEER)}
        job = partial(predict, models, d.test)
        race(bench, f"1,000 deviations from {rows:,} rows", 1.3, job, 1e-6)


if __name__ == "__main__":
    run_parts("Ordinary jobs from Python", [optimisation, linear_svms, digits, graphs, deviations])
