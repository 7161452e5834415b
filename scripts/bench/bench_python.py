"""The Python package beside the command, and on small data beside scikit-learn."""

import argparse
from typing import Any

import numpy as np
from benchlib import Bench, Job, run_parts

# The package of the build that is measured.
IMPORT = """
    import sys
    sys.path.insert(0, package)
    import mercer, numpy as np
"""

LARGE = """
    train, test = np.load("train.npy"), np.load("test.npy")
    with timed("all"):
        model = getattr(mercer, estimator)(**parameters).fit(train[:, :-1], train[:, -1])
        np.save("package.npy", model.predict(test[:, :-1]))
"""

WIDE = """
    import tracemalloc
    X = np.random.default_rng(0).normal(size=(rows, 500))
    model = mercer.KernelRidge(kernel="rbf", centers=100)
    tracemalloc.start()
    model.fit(X, X[:, 0]).predict(X)
    report["share"] = tracemalloc.get_traced_memory()[1] / X.nbytes
"""

SMALL = """
    import time, warnings
    from sklearn import cluster, decomposition, gaussian_process, kernel_ridge, neighbors, svm
    from sklearn.gaussian_process.kernels import RBF, WhiteKernel
    warnings.simplefilter("ignore")
    rows = np.loadtxt(train, delimiter=",")
    X, y = rows[:, :-1], rows[:, -1]
    GP = gaussian_process.GaussianProcessRegressor
    PCA, Spectral = decomposition.KernelPCA, cluster.SpectralClustering
    cases = {
        "KernelRidge": (kernel_ridge.KernelRidge, {"kernel": "rbf"}, y, "predict"),
        "GaussianProcessRegressor": (GP, {"alpha": 0.01, "optimizer": None}, y, "predict"),
        "the same, tuned": (GP, {"kernel": 1.0 * RBF() + WhiteKernel()}, y, "predict"),
        "SVC": (svm.SVC, {}, y > 0, "predict"),
        "SVR": (svm.SVR, {}, y, "predict"),
        "OneClassSVM": (svm.OneClassSVM, {}, None, "predict"),
        "KernelPCA": (PCA, {"n_components": 5, "kernel": "rbf"}, None, "transform"),
        "SpectralClustering": (Spectral, {"n_clusters": 3, "gamma": 0.1}, None, ""),
        "KernelDensity": (neighbors.KernelDensity, {}, None, "score_samples"),
    }
    for name, (peer, parameters, target, method) in cases.items():
        times = []
        for _ in range(1 + repeats):
            for kind in getattr(mercer, peer.__name__), peer:
                start = time.perf_counter()
                fitted = kind(**parameters).fit(X, target)
                if method:
                    getattr(fitted, method)(X)
                times.append(time.perf_counter() - start)
        report[name] = 1e3 * np.median(np.reshape(times, (-1, 2))[1:], axis=0)
"""

KERNEL = "rbf(gamma=0.15)"


def package(bench: Bench, code: str, **names: Any) -> Job:
    return bench.peer(IMPORT + code, package=bench.binary.parent / "python", **names)


def large(bench: Bench) -> None:
    rows = 4_000 if bench.options.quick else 20_000
    table = np.loadtxt(bench.data("kin40k.csv"), delimiter=",")
    np.save(bench.folder / "train.npy", table[:rows])
    np.save(bench.folder / "test.npy", table[-4000:])
    files = "train.npy", "--test", "test.npy", "--out", "command.npy", "--kernel", KERNEL
    for estimator, own, words in (
        ("KernelRidge", {"alpha": 0.01}, ("krr", "--lambda", 0.01)),
        ("SVR", {}, ("svr", "--cost", 1, "--epsilon", 0.1)),
    ):
        runs = bench.compare(
            command=bench.mercer(*words, *files),
            package=package(bench, LARGE, estimator=estimator, parameters={"kernel": KERNEL} | own),
        )
        what = f"`{estimator}` on {rows:,} rows"
        seconds = runs["package"]["seconds.all"], runs["command"].seconds
        bench.at_most(f"{what}, share of the command's time", 1.1, *seconds, "s")
        ours, theirs = (np.load(bench.folder / name) for name in ("package.npy", "command.npy"))
        bench.at_most(f"{what}, difference from it", 1e-6, np.abs(ours - theirs[:, 0]).max())
    share = bench.once(package(bench, WIDE, rows=rows))["share"]
    bench.at_most("Python's allocations on 500 features, share of X", 0.1, share)


def small(bench: Bench) -> None:
    train, repeats = bench.rows("kin40k.csv", 0, 200), 7 * bench.options.repeats
    report = bench.once(package(bench, SMALL, train=train, repeats=repeats)).report
    del report["seconds"]
    for name, (ours, theirs) in report.items():
        bench.at_most(f"200 rows, share of scikit-learn's time: {name}", 2, ours, theirs, "ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="4,000 rows in place of 20,000")
    run_parts("The Python package", [large, small], parser)
