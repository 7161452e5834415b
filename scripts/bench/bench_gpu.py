"""One GPU, beside PyTorch and GPyTorch on the same card. Run it through scripts/gpu.sh.

Each side's time leaves out reading, and starting the GPU. The peers' is that of a second pass."""

import argparse
import textwrap
from pathlib import Path

import numpy as np
from benchlib import Bench, Job, Result, run_parts, show

SHIFT = 0.01

PROLOGUE = """
    import numpy as np, torch
    place = "cuda" if torch.cuda.is_available() else "cpu"
    rows = torch.tensor(np.load(train), device=place)
    x, y = rows[:, :-1] * gamma**0.5, rows[:, -1]

    def wait():
        if place == "cuda":
            torch.cuda.synchronize()

    def gram():
        k = torch.empty(len(x), len(x), dtype=x.dtype, device=place)
        norms = x.square().sum(1)
        for i in range(0, len(x), 2000):
            strip = torch.addmm(-norms, x[i : i + 2000], x.T, alpha=2, out=k[i : i + 2000])
            strip.sub_(norms[i : i + 2000, None]).clamp_(max=0).exp_()
        wait()
        return k
"""

# Factoring in place, from the transposed view, needs no second matrix.
CHOLESKY = """
    for _ in range(2):
        k = None
        with timed("whole"):
            k = gram().T
            k.diagonal().add_(shift)
            with timed("factor"):
                torch.linalg.cholesky(k, out=k)
                wait()
            half = torch.linalg.solve_triangular(k, y[:, None], upper=False)
            alpha = torch.linalg.solve_triangular(k.T, half, upper=True)[:, 0]
            wait()
    report["norm"] = float((alpha @ (y - shift * alpha)).sqrt())
"""

EIGEN = """
    k = gram()
    for _ in range(2):
        with timed("factor"):
            values, _ = torch.linalg.eigh(k)
            wait()
    report["largest"] = float(values[-1])
"""

GRADIENT = """
    import gpytorch
    kernel = gpytorch.kernels.ScaleKernel(gpytorch.kernels.RBFKernel(ard_num_dims=x.shape[1]))
    likelihood = gpytorch.likelihoods.GaussianLikelihood()
    kernel.to(x), likelihood.to(x)
    kernel.outputscale, kernel.base_kernel.lengthscale, likelihood.noise = 1.0, 2.0, shift
    for _ in range(2):
        with timed("whole"), gpytorch.settings.fast_computations(False, False, False):
            prior = gpytorch.distributions.MultivariateNormal(0 * y + y.mean(), kernel(x))
            value = likelihood(prior).log_prob(y)
            value.backward()
            wait()
        del prior
    report["likelihood"] = value.item()
    report["peak_mb"] = torch.cuda.max_memory_allocated() / 2**20 if place == "cuda" else np.nan
"""


def scaled(bench: Bench, rows: int) -> int:
    return max(50, round(rows * bench.options.scale))


def public(bench: Bench, name: str, rows: int, header: int = 0) -> Path:
    """Its first rows, with standardised columns unless it is kin40k, which comes so."""
    table = np.genfromtxt(bench.data(name), delimiter=",", skip_header=header)
    table = table[:, np.isfinite(table).any(0)]  # without columns of words
    table = table[np.isfinite(table).all(1)][: scaled(bench, rows)]
    if name != "kin40k.csv":
        table = (table - table.mean(0)) / table.std(0)
    path = bench.folder / f"{Path(name).stem}_{len(table)}.npy"
    np.save(path, table)
    return path


def friedman(bench: Bench, rows: int) -> Path:
    path = bench.folder / f"friedman_{rows}.npy"
    bench.once(bench.mercer("generate", "friedman", "--rows", scaled(bench, rows), "--out", path))
    return path


def ridge_job(bench: Bench, train: Path, gamma: float, *more: object, device: str = "gpu") -> Job:
    model = ("--kernel", f"rbf(gamma={gamma})", "--lambda", SHIFT, "--no-intercept")
    return bench.mercer("krr", train, *model, "--device", device, *more)


def peer(bench: Bench, code: str, train: Path, gamma: float) -> Job:
    program = textwrap.dedent(PROLOGUE) + textwrap.dedent(code)
    job = bench.peer(program, train=train, gamma=gamma, shift=SHIFT)
    if bench.options.peer_libraries is not None:
        job.variables["LD_LIBRARY_PATH"] = bench.options.peer_libraries
    return job


def work(ours: Result) -> float:
    return ours["seconds.total"] - ours["seconds.read"] - ours["seconds.device_start"]


def describe(bench: Bench, ours: Result, theirs: Result | None = None) -> None:
    times = f"{show(ours.seconds)} s, of which {show(ours['seconds.device_start'])} to start"
    if theirs:
        times += f"; the peer's two passes {show(theirs.seconds)} s"
    solver = f"{ours.report['solver']}, {ours.report.get('iterations', 0)} iterations"
    memory = f"{show(ours['device_peak_mb'])} MiB of {ours.report['device']}"
    bench.row(
        f"the whole process, on {show(ours['n'])} rows", "", f"{times}; {solver}; {memory}", None
    )


def beside_cholesky(bench: Bench, what: str, target: float, train: Path, gamma: float) -> None:
    runs = bench.compare(
        ours=ridge_job(bench, train, gamma), peer=peer(bench, CHOLESKY, train, gamma)
    )
    ours, theirs = runs["ours"], runs["peer"]
    bench.at_least(f"ridge, {what}, speed-up", target, theirs["seconds.whole"], work(ours), "s")
    difference = abs(ours["rkhs_norm"] / theirs["norm"] - 1)
    bench.at_most("its norm, relative difference", 1e-6, difference)
    describe(bench, ours, theirs)


def ridge(bench: Bench) -> None:
    beside_cholesky(bench, "kin40k, 40,000 rows", 3, public(bench, "kin40k.csv", 40_000), 0.15)
    beside_cholesky(bench, "Friedman, 64,000 rows", 10, friedman(bench, 64_000), 0.5)


def other_data(bench: Bench) -> None:
    houses = public(bench, "california_housing.csv", 20_000, header=1)
    beside_cholesky(bench, "California housing", 1, houses, 0.3)
    beside_cholesky(bench, "kin40k, a shorter length", 1, public(bench, "kin40k.csv", 30_000), 0.6)


def million(bench: Bench) -> None:
    ours = bench.once(ridge_job(bench, friedman(bench, 1_000_000), 0.5))
    bench.at_most("ridge, Friedman, 1,000,000 rows", 30, work(ours), unit="s")
    bench.at_most("its residual", 1e-8, ours["residual"])
    describe(bench, ours)


def cholesky(bench: Bench) -> None:
    for rows in (40_000, 90_000):
        train = friedman(bench, rows)
        runs = bench.compare(
            ours=ridge_job(bench, train, 0.5, "--solver", "cholesky"),
            peer=peer(bench, CHOLESKY, train, 0.5),
        )
        what = f"a fit by Cholesky, {rows:,} rows, over cuSOLVER's factorisation alone"
        bench.at_most(what, 1.15, work(runs["ours"]), runs["peer"]["seconds.factor"], "s")
        describe(bench, runs["ours"], runs["peer"])


def eigen(bench: Bench) -> None:
    train = public(bench, "kin40k.csv", 8_000)
    problem = ("--target", 9, "--kernel", "rbf(gamma=0.15)", "--components", "all")
    runs = bench.compare(
        ours=bench.mercer("eigen", train, *problem, "--device", "gpu"),
        peer=peer(bench, EIGEN, train, 0.15),
    )
    ours, theirs = runs["ours"], runs["peer"]
    what = "all eigenpairs of 8,000 rows, over cuSOLVER alone"
    bench.at_most(what, 1.15, work(ours), theirs["seconds.factor"], "s")
    difference = abs(ours.report["eigenvalues"][0] / theirs["largest"] - 1)
    bench.at_most("the largest, relative difference", 1e-10, difference)
    describe(bench, ours, theirs)


def gradient(bench: Bench) -> None:
    train = public(bench, "kin40k.csv", 20_000)
    model = ("--kernel", f"1*rbf(l=[{','.join('2' * 8)}])", "--noise", SHIFT, "--mean", "average")
    one_step = ("--optimize", "--tune-steps", 1, "--tune-rows", scaled(bench, 20_000))
    runs = bench.compare(
        ours=bench.mercer("gp", train, *model, *one_step, "--device", "gpu"),
        peer=peer(bench, GRADIENT, train, 1),
    )
    ours, theirs = runs["ours"], runs["peer"]
    tuning = ours["seconds.tune"]
    bench.at_least(
        "a GP's gradient, 20,000 rows, speed-up", 2, theirs["seconds.whole"], tuning, "s"
    )
    bench.at_most(
        "its share of the memory", 1 / 3, ours["device_peak_mb"], theirs["peak_mb"], "MiB"
    )
    difference = abs(ours["log_marginal_likelihood"] / theirs["likelihood"] - 1)
    bench.at_most("its likelihood, relative difference", 1e-6, difference)
    describe(bench, ours, theirs)


def centers(bench: Bench) -> None:
    train = friedman(bench, 5_000_000)
    ours = bench.once(ridge_job(bench, train, 0.5, "--centers", scaled(bench, 20_000)))
    bench.at_most("20,000 centres on 5,000,000 rows", 20, work(ours), unit="s")
    describe(bench, ours)


def auto(bench: Bench) -> None:
    for rows in (2_000, 10_000, 20_000, 40_000, 100_000):
        train = friedman(bench, rows)
        left_open = ridge_job(bench, train, 0.5, device="auto")
        left_open.variables["MERCER_AUTO_GPU"] = "1"
        runs = bench.compare(auto=left_open, cpu=ridge_job(bench, train, 0.5, device="cpu"))
        what = f"`auto` over `cpu`, {rows:,} rows, on {runs['auto'].report['device']}"
        bench.at_most(what, 1.1, runs["auto"].seconds, runs["cpu"].seconds, "s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="of all the sizes, for a trial (1)")
    parser.add_argument("--peer-libraries", help="the peers' own LD_LIBRARY_PATH")
    run_parts(
        "One GPU", [ridge, million, cholesky, eigen, gradient, centers, other_data, auto], parser
    )
