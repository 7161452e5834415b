"""The auto, mixed and cg solvers and --centers, beside scikit-learn and --solver cholesky."""

from functools import partial

from bench_ridge import KERNEL_RIDGE, MODEL, QM7, difference, kin40k, large_cholesky_job
from benchlib import Bench, Result, Words, run_parts, show, workload

NYSTROEM = """
    import numpy as np
    from sklearn.kernel_approximation import Nystroem
    from sklearn.linear_model import Ridge
    from sklearn.pipeline import make_pipeline
    a, b = np.load(train), np.load("test.npy")
    model = make_pipeline(Nystroem(gamma=0.5, n_components=2000, random_state=0), Ridge(alpha=0.01))
    errors = model.fit(a[:, :-1], a[:, -1]).predict(b[:, :-1]) - b[:, -1]
    report["rmse"] = np.sqrt(np.mean(errors**2))
"""

FRIEDMAN = ("--kernel", "rbf(gamma=0.5)", "--lambda", 0.01, "--intercept", "--test", "test.npy")

# Each is cut to at most 10,000 seeded rows.
DATA_SETS = {
    "kin40k": ("kin40k.csv", 10_000, ""),
    "california": (
        "california_housing.csv",
        10_000,
        "--target median_house_value --one-hot ocean_proximity --missing drop --standardize",
    ),
    "qm7": (QM7, 7_101, "--target energy"),
}
KERNELS = ("rbf", "laplacian")
MEDIAN_DISTANCES = {
    "kin40k": {"rbf": 3.92, "laplacian": 9.16},
    "california": {"rbf": 3.48, "laplacian": 8.76},
    "qm7": {"rbf": 61.1, "laplacian": 347},
}
LAMBDAS = (1, 1e-2, 1e-4, 1e-6, 1e-8)


def describe(run: Result) -> str:
    iterations = run.report.get("iterations")
    return str(run.report["solver"]) + (f", {iterations} iterations" if iterations else "")


@workload("cg", rows=20_000, quick=12_000)
def headline_job(bench: Bench, rows: int) -> Words:
    """`auto` takes cg for this."""
    train, test = kin40k(bench, rows)
    return ["krr", train, *MODEL, "--test", test]


def headline(bench: Bench) -> None:
    train, test = kin40k(bench, headline_job.rows)
    runs = bench.compare(
        ours=bench.mercer(*headline_job(bench), "--out", "p.npy", ranks=2),
        peer=bench.peer(KERNEL_RIDGE, train=train, test=test),
    )
    ours, peer = runs["ours"], runs["peer"]
    what = f"`auto` ({describe(ours)}), n = 20,000, speed-up over `KernelRidge`"
    bench.at_least(what, 8, peer.seconds, ours.seconds, "s")
    bench.row("its memory", "", f"{show(ours.memory_mb)} / {show(peer.memory_mb)} MiB", None)
    bench.at_most("its predictions' difference", 1e-6, difference(bench, "p.npy", "peer.npy"))


@workload("mixed", rows=20_000, quick=10_000)
def mixed_job(bench: Bench, rows: int) -> Words:
    return ["krr", bench.rows("kin40k.csv", 0, rows), *MODEL, "--solver", "mixed"]


def mixed(bench: Bench) -> None:
    runs = bench.compare(
        mixed=bench.mercer(*mixed_job(bench), ranks=2),
        cholesky=bench.mercer(*large_cholesky_job(bench, mixed_job.rows), ranks=2),
    )
    ours, double = runs["mixed"], runs["cholesky"]
    what = "`mixed`, n = 20,000, speed-up over `cholesky`"
    bench.at_least(what, 1.7, double.seconds, ours.seconds, "s")
    bench.at_most("its share of the memory", 0.6, ours.memory_mb, double.memory_mb, "MiB")


@workload("cg_small_memory", rows=30_000)
def small_memory_job(bench: Bench, rows: int) -> Words:
    return ["krr", bench.rows("kin40k.csv", 0, rows), *MODEL, "--memory", "1G"]


def small_memory(bench: Bench) -> None:
    run = bench.once(bench.mercer(*small_memory_job(bench), ranks=2))
    what = f"n = 30,000 with `--memory 1G` ({run.seconds:.1f} s, residual {run['residual']:.1e})"
    bench.at_most(what, 1024, run.memory_mb, unit="MiB")


def generate(bench: Bench, rows: int) -> str:
    test = ("--rows", 10_000, "--seed", 1, "--out", "test.npy")
    bench.once(bench.mercer("generate", "friedman", *test))
    bench.once(bench.mercer("generate", "friedman", "--rows", rows, "--out", f"{rows}.npy"))
    return f"{rows}.npy"


@workload("cg_past_memory", rows=100_000)
def past_memory_job(bench: Bench, rows: int) -> Words:
    return ["krr", generate(bench, rows), *FRIEDMAN, "--memory", "8G"]


def past_memory(bench: Bench) -> None:
    run = bench.once(bench.mercer(*past_memory_job(bench), ranks=2))
    figures = f"{run.seconds:.0f} s, {show(run.memory_mb)} MiB, {describe(run)}"
    bench.at_most(f"residual of Friedman, n = 100,000 ({figures})", 1e-8, run["residual"])


@workload("centers", rows=200_000, quick=80_000)
def centers_job(bench: Bench, rows: int) -> Words:
    return ["krr", generate(bench, rows), *FRIEDMAN, "--centers", min(2000, rows // 100)]


def centers_at_gamma_job(gamma: float, bench: Bench, rows: int) -> Words:
    """The smaller gamma is, the worse the equations are conditioned."""
    model = ("--kernel", f"rbf(gamma={gamma})", "--lambda", 0.01, "--no-intercept")
    fit = ["krr", generate(bench, rows), *model, "--centers", min(2000, rows // 100)]
    return [*fit, "--test", "test.npy"]


for _gamma in (0.1, 0.2, 0.3, 0.6, 1):
    workload(f"centers_gamma_{_gamma}", rows=200_000)(partial(centers_at_gamma_job, _gamma))


def centers(bench: Bench) -> None:
    fit = centers_job(bench)
    runs = bench.compare(ours=bench.mercer(*fit, ranks=2), peer=bench.peer(NYSTROEM, train=fit[1]))
    ours, peer = runs["ours"], runs["peer"]
    what = f"`--centers 2000` ({describe(ours)}), n = 200,000, speed-up over `Nystroem` + `Ridge`"
    bench.at_least(what, 2, peer.seconds, ours.seconds, "s")
    bench.at_most("its share of the memory", 0.15, ours.memory_mb, peer.memory_mb, "MiB")
    bench.at_most("its test RMSE over the peer's", 1.01, ours["test.rmse"], peer["rmse"])
    large = bench.once(bench.mercer(*centers_job(bench, 10 * centers_job.rows), ranks=2))
    bench.at_most("n = 2,000,000, time over that", 10, large.seconds, ours.seconds, "s")
    bench.at_most("n = 2,000,000, memory over that", 10, large.memory_mb, ours.memory_mb, "MiB")


def case_job(name: str, kernel: str, penalty: float, bench: Bench, rows: int) -> Words:
    file, _, options = DATA_SETS[name]
    table = (bench.data(file), "--train-rows", rows, *options.split())
    expression = f"{kernel}(l={MEDIAN_DISTANCES[name][kernel]})"
    return ["krr", *table, "--intercept", "--kernel", expression, "--lambda", penalty]


CASES = {
    (name, kernel, penalty): workload(f"auto_{name}_{kernel}_{penalty:g}", rows)(
        partial(case_job, name, kernel, penalty)
    )
    for name, (_, rows, _) in DATA_SETS.items()
    for kernel in KERNELS
    for penalty in LAMBDAS
}


def every_case(bench: Bench) -> None:
    """Cholesky's time does not depend on lambda, so one series of it serves all."""
    for name in DATA_SETS:
        for kernel in KERNELS:
            fits = {v: CASES[name, kernel, v](bench) for v in LAMBDAS}
            direct = bench.mercer(*fits[0.01], "--solver", "cholesky", ranks=2)
            jobs = {f"{v:g}": bench.mercer(*fit, ranks=2) for v, fit in fits.items()}
            runs = bench.compare(cholesky=direct, **jobs)
            for penalty in jobs:
                run, case = runs[penalty], f"{name}, `{kernel}`, λ = {penalty}"
                what = f"{case}: `auto` ({describe(run)}) over `cholesky`"
                bench.at_most(what, 1.3, run.seconds, runs["cholesky"].seconds, "s")


if __name__ == "__main__":
    run_parts("Solvers", [headline, mixed, small_memory, past_memory, centers, every_case])
