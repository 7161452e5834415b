"""Kernel ridge regression by Cholesky, beside scikit-learn and LAPACK."""

from pathlib import Path

import numpy as np
from benchlib import Bench, Words, run_parts, workload

QM7 = "qm7_coulomb.csv.gz"
MODEL = ("--kernel", "rbf(gamma=0.15)", "--lambda", 0.01)
CHOLESKY = (*MODEL, "--solver", "cholesky")

KERNEL_RIDGE = """
    import numpy as np
    from sklearn.kernel_ridge import KernelRidge
    a, b = np.loadtxt(train, delimiter=","), np.loadtxt(test, delimiter=",")
    model = KernelRidge(alpha=0.01, kernel="rbf", gamma=0.15).fit(a[:, :-1], a[:, -1])
    np.save("peer.npy", model.predict(b[:, :-1]))
"""

PHASES = """
    import numpy as np
    from scipy.linalg import lapack
    from sklearn.metrics.pairwise import rbf_kernel
    a, b = np.loadtxt(train, delimiter=","), np.loadtxt(test, delimiter=",")
    with timed("gram"):
        k = rbf_kernel(a[:, :-1], gamma=0.15)
    k[np.diag_indices_from(k)] += 0.01
    with timed("factor"):
        factor, _ = lapack.dpotrf(k.T, lower=1, overwrite_a=1, clean=0)
    alpha, _ = lapack.dpotrs(factor, a[:, -1], lower=1)
    np.save("scipy.npy", rbf_kernel(b[:, :-1], a[:, :-1], gamma=0.15) @ alpha)
"""

LAPLACIAN = """
    import pandas as pd
    from sklearn.metrics.pairwise import laplacian_kernel
    x = pd.read_csv(table).drop(columns="energy").to_numpy().copy(order="C")
    with timed("gram"):
        laplacian_kernel(x, gamma=1 / 4000)
"""


def difference(bench: Bench, ours: str, theirs: str) -> float:
    return float(np.abs(np.load(bench.folder / ours)[:, 0] - np.load(bench.folder / theirs)).max())


def kin40k(bench: Bench, rows: int) -> tuple[Path, Path]:
    """The rows to fit, and those to test."""
    return bench.rows("kin40k.csv", 0, rows), bench.rows("kin40k.csv", -4000)


@workload("cholesky", rows=12_000, quick=8_000)
def cholesky_job(bench: Bench, rows: int) -> Words:
    train, test = kin40k(bench, rows)
    return ["krr", train, *CHOLESKY, "--test", test]


def whole_run(bench: Bench) -> None:
    train, test = kin40k(bench, cholesky_job.rows)
    fit = (*cholesky_job(bench), "--out")
    runs = bench.compare(
        ranks=bench.mercer(*fit, "2.npy", ranks=2),
        phases=bench.peer(PHASES, train=train, test=test),
        peer=bench.peer(KERNEL_RIDGE, train=train, test=test),
    )
    ours, phases, peer = runs["ranks"], runs["phases"], runs["peer"]
    for ranks in (1, 3, 4, 6):
        bench.once(bench.mercer(*fit, f"{ranks}.npy", ranks=ranks))
    worst = max(difference(bench, f"{ranks}.npy", "scipy.npy") for ranks in (1, 2, 3, 4, 6))
    bench.at_most("predictions against SciPy, on 1, 2, 3, 4 and 6 ranks", 1e-9, worst)
    gram = "seconds.gram"
    bench.at_least("Gram phase, speed-up over `rbf_kernel`", 4, phases[gram], ours[gram], "s")
    bench.at_least("whole run, speed-up over `KernelRidge`", 1.4, peer.seconds, ours.seconds, "s")
    bench.at_most("whole run, share of its memory", 0.27, ours.memory_mb, peer.memory_mb, "MiB")


def factorisation(bench: Bench) -> None:
    rows = 10_000
    train, test = kin40k(bench, rows)
    runs = bench.compare(
        one=bench.mercer(*cholesky_job(bench, rows)),
        lapack=bench.peer(PHASES, train=train, test=test),
        two=bench.mercer(*cholesky_job(bench, rows), ranks=2),
    )
    rate = rows**3 / 3e9 / runs["lapack"]["seconds.factor"]
    for label, run, target in (("1 rank", runs["one"], 0.97), ("2 ranks", runs["two"], 0.93)):
        what = f"factorisation of {rows:,} rows on {label}, share of `dpotrf`'s rate"
        bench.at_least(what, target, run["gflops"], rate, "GFlop/s")


@workload("laplacian", rows=7_101)
def laplacian_job(bench: Bench, rows: int) -> Words:
    table = (bench.data(QM7), "--target", "energy", "--train-rows", rows)
    options = ("--kernel", "laplacian(l=4000)", "--lambda", 1e-8, "--solver", "cholesky")
    return ["krr", *table, *options]


def laplacian(bench: Bench) -> None:
    runs = bench.compare(
        ours=bench.mercer(*laplacian_job(bench), ranks=2),
        peer=bench.peer(LAPLACIAN, table=bench.data(QM7)),
    )
    seconds = (runs["peer"]["seconds.gram"], runs["ours"]["seconds.gram"])
    bench.at_least("Gram phase on QM7, speed-up over `laplacian_kernel`", 8, *seconds, "s")


@workload("predict", rows=1_000_000)
def predict_job(bench: Bench, rows: int) -> Words:
    bench.once(bench.mercer("generate", "friedman", "--rows", 2000, "--out", "train.csv"))
    model = ("--kernel", "rbf(l=1.27)", "--lambda", 0.01)
    bench.once(bench.mercer("krr", "train.csv", *model, "--model", "m.h5"))
    bench.once(bench.mercer("generate", "friedman", "--rows", rows, "--out", "test.csv"))
    return ["predict", "m.h5", "test.csv"]


def streaming(bench: Bench) -> None:
    peaks = []
    for rows in (predict_job.rows, predict_job.rows // 10):
        job = bench.mercer(*predict_job(bench, rows), "--out", "p.csv", ranks=2)
        peaks.append(bench.once(job).memory_mb)
    bench.at_most("memory for 1,000,000 test rows over 100,000", 1.05, peaks[0], peaks[1], "MiB")


@workload("cholesky_large", rows=40_000)
def large_cholesky_job(bench: Bench, rows: int) -> Words:
    return ["krr", bench.rows("kin40k.csv", 0, rows), *CHOLESKY]


def all_rows(bench: Bench) -> None:
    run = bench.once(bench.mercer(*large_cholesky_job(bench), ranks=2))
    what = f"memory for all 40,000 rows ({run.seconds:.0f} s, {run['gflops']:.0f} GFlop/s)"
    bench.at_most(what, 7.5, run.memory_mb * 2**20 / 1e9, unit="GB")


if __name__ == "__main__":
    parts = [whole_run, factorisation, laplacian, streaming, all_rows]
    run_parts("Ridge regression by Cholesky", parts)
