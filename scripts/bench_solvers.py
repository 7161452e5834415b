"""The auto, mixed and cg solvers and --centers, beside scikit-learn and --solver cholesky."""

from bench_ridge import CHOLESKY, KERNEL_RIDGE, MODEL, difference
from benchlib import Bench, Result, run_parts, show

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

FRIEDMAN = ("--kernel", "rbf(gamma=0.5)", "--intercept", "--test", "test.npy")

# Lengths are the default, the median distance. Each is cut to at most 10,000 seeded rows.
DATA_SETS = {
    "kin40k.csv": "--train-rows 10000",
    "california_housing.csv": "--train-rows 10000 --target median_house_value "
    "--one-hot ocean_proximity --missing drop --standardize",
    "qm7_coulomb.csv.gz": "--target energy",
}
LAMBDAS = (1, 1e-2, 1e-4, 1e-6, 1e-8)


def describe(run: Result) -> str:
    iterations = run.report.get("iterations")
    return str(run.report["solver"]) + (f", {iterations} iterations" if iterations else "")


def headline(bench: Bench) -> None:
    train, test = bench.rows("kin40k.csv", 0, 20_000), bench.rows("kin40k.csv", -4000)
    runs = bench.compare(
        ours=bench.mercer("krr", train, *MODEL, "--test", test, "--out", "p.npy", ranks=2),
        peer=bench.peer(KERNEL_RIDGE, train=train, test=test),
    )
    ours, peer = runs["ours"], runs["peer"]
    what = f"`auto` ({describe(ours)}), n = 20,000, speed-up over `KernelRidge`"
    bench.at_least(what, 8, peer.seconds, ours.seconds, "s")
    bench.row("its memory", "", f"{show(ours.memory_mb)} / {show(peer.memory_mb)} MiB", None)
    bench.at_most("its predictions' difference", 1e-6, difference(bench, "p.npy", "peer.npy"))


def mixed(bench: Bench) -> None:
    train = bench.rows("kin40k.csv", 0, 20_000)
    runs = bench.compare(
        mixed=bench.mercer("krr", train, *MODEL, "--solver", "mixed", ranks=2),
        cholesky=bench.mercer("krr", train, *CHOLESKY, ranks=2),
    )
    ours, double = runs["mixed"], runs["cholesky"]
    what = "`mixed`, n = 20,000, speed-up over `cholesky`"
    bench.at_least(what, 1.7, double.seconds, ours.seconds, "s")
    bench.at_most("its share of the memory", 0.6, ours.memory_mb, double.memory_mb, "MiB")


def small_memory(bench: Bench) -> None:
    train = bench.rows("kin40k.csv", 0, 30_000)
    run = bench.once(bench.mercer("krr", train, *MODEL, "--memory", "1G", ranks=2))
    what = f"n = 30,000 with `--memory 1G` ({run.seconds:.1f} s, residual {run['residual']:.1e})"
    bench.at_most(what, 1024, run.memory_mb, unit="MiB")


def generate(bench: Bench, rows: int) -> str:
    test = ("--rows", 10_000, "--seed", 1, "--out", "test.npy")
    bench.once(bench.mercer("generate", "friedman", *test))
    bench.once(bench.mercer("generate", "friedman", "--rows", rows, "--out", f"{rows}.npy"))
    return f"{rows}.npy"


def past_memory(bench: Bench) -> None:
    job = bench.mercer("krr", generate(bench, 100_000), *FRIEDMAN, "--lambda", 0.01, ranks=2)
    run = bench.once(job)
    figures = f"{run.seconds:.0f} s, {show(run.memory_mb)} MiB, {describe(run)}"
    bench.at_most(f"residual of Friedman, n = 100,000 ({figures})", 1e-8, run["residual"])


def centers(bench: Bench) -> None:
    options = (*FRIEDMAN, "--lambda", 0.01, "--centers", 2000)
    train = generate(bench, 200_000)
    runs = bench.compare(
        ours=bench.mercer("krr", train, *options, ranks=2), peer=bench.peer(NYSTROEM, train=train)
    )
    ours, peer = runs["ours"], runs["peer"]
    what = f"`--centers 2000` ({describe(ours)}), n = 200,000, speed-up over `Nystroem` + `Ridge`"
    bench.at_least(what, 2, peer.seconds, ours.seconds, "s")
    bench.at_most("its share of the memory", 0.15, ours.memory_mb, peer.memory_mb, "MiB")
    bench.at_most("its test RMSE over the peer's", 1.01, ours["test.rmse"], peer["rmse"])
    large = bench.once(bench.mercer("krr", generate(bench, 2_000_000), *options, ranks=2))
    bench.at_most("n = 2,000,000, time over that", 10, large.seconds, ours.seconds, "s")
    bench.at_most("n = 2,000,000, memory over that", 10, large.memory_mb, ours.memory_mb, "MiB")


def every_case(bench: Bench) -> None:
    """Cholesky's time does not depend on lambda, so one series of it serves all."""
    for name, options in DATA_SETS.items():
        for kernel in ("rbf", "laplacian"):
            fit = ("krr", bench.data(name), *options.split(), "--intercept", "--kernel", kernel)
            direct = bench.mercer(*fit, "--lambda", 0.01, "--solver", "cholesky", ranks=2)
            jobs = {f"{v:g}": bench.mercer(*fit, "--lambda", v, ranks=2) for v in LAMBDAS}
            runs = bench.compare(cholesky=direct, **jobs)
            for penalty in jobs:
                run, case = runs[penalty], f"{name.split('.')[0]}, `{kernel}`, λ = {penalty}"
                what = f"{case}: `auto` ({describe(run)}) over `cholesky`"
                bench.at_most(what, 1.3, run.seconds, runs["cholesky"].seconds, "s")


if __name__ == "__main__":
    run_parts("Solvers", [headline, mixed, small_memory, past_memory, centers, every_case])
