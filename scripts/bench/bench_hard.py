"""Rough kernels with little noise, which need a sparse preconditioner; beside GPyTorch.

The workloads are meant for `scripts/bench.sh --against c463a94 --only 'hard_*'`.
"""

import gzip
import os
import sys
from pathlib import Path

import numpy as np
from bench_ridge import QM7, difference, kin40k
from bench_solvers import describe
from benchlib import Bench, Words, run_parts, show, workload

EXPONENTIAL = ("--kernel", "matern(nu=0.5,l=0.114)", "--lambda", 1e-4, "--intercept")
HOUSING = "--target median_house_value --drop ocean_proximity --missing drop"

# Its defaults are a tolerance of 0.01 and a preconditioner of rank 15.
GPYTORCH = """
    import contextlib, gpytorch, numpy as np, torch
    from gpytorch import kernels, settings
    torch.set_default_dtype(torch.float64)
    a, b = (torch.from_numpy(np.loadtxt(file, delimiter=",")) for file in (train, test))

    class Model(gpytorch.models.ExactGP):
        def forward(self, x):
            return gpytorch.distributions.MultivariateNormal(torch.zeros(len(x)), self.kernel(x))

    likelihood = gpytorch.likelihoods.GaussianLikelihood(
        noise_constraint=gpytorch.constraints.Positive()
    )
    likelihood.noise = noise
    model = Model(a[:, :-1].contiguous(), a[:, -1].contiguous(), likelihood)
    model.kernel = kernels.MaternKernel(nu=1.5) if rough else kernels.RBFKernel()
    model.kernel.lengthscale = length
    choices = {
        "default": [],
        "cg": [settings.eval_cg_tolerance(1e-6), settings.max_preconditioner_size(500)],
        "cholesky": [settings.fast_computations(solves=False)],
    }
    with timed("work"), contextlib.ExitStack() as stack:
        for setting in (torch.no_grad(), settings.skip_posterior_variances(), *choices[way]):
            stack.enter_context(setting)
        np.save(f"{way}.npy", model.eval()(b[:, :-1].contiguous()).mean.numpy())
"""


@workload("hard_kin40k", rows=20_000, quick=10_000)
def kin40k_job(bench: Bench, rows: int) -> Words:
    train, test = kin40k(bench, rows)
    return ["krr", train, "--kernel", "matern(nu=1.5,l=3)", "--lambda", 1e-6, "--test", test]


def housing(bench: Bench, rows: int) -> Words:
    table = bench.data("california_housing.csv")
    return ["krr", table, *HOUSING.split(), "--intercept", "--train-rows", rows, "--lambda", 1e-4]


@workload("hard_california", rows=20_000)
def california_job(bench: Bench, rows: int) -> Words:
    return [*housing(bench, rows), "--standardize", "--kernel", "matern(l=2)"]


@workload("hard_california_laplacian", rows=14_000)
def california_laplacian_job(bench: Bench, rows: int) -> Words:
    return [*housing(bench, rows), "--standardize", "--kernel", "laplacian(l=7.01)"]


@workload("hard_california_map", rows=14_000)
def california_map_job(bench: Bench, rows: int) -> Words:
    """Clustered places, many of them repeated."""
    return [*housing(bench, rows), "--kernel", "matern(nu=0.5,l=50,sphere=[longitude,latitude])"]


@workload("hard_letter", rows=14_000)
def letter_job(bench: Bench, rows: int) -> Words:
    """Sixteen features, with repeated rows."""
    table = (bench.data("letter.csv"), "--drop", "lettr", "--standardize", "--train-rows", rows)
    return ["krr", *table, "--kernel", "matern(l=3)", "--lambda", 1e-4, "--intercept"]


@workload("hard_qm7", rows=7_101)
def qm7_job(bench: Bench, rows: int) -> Words:
    table = (bench.data(QM7), "--target", "energy", "--train-rows", rows)
    return ["krr", *table, "--kernel", "laplacian(l=347)", "--lambda", 1e-8, "--intercept"]


def modis(bench: Bench, rows: int) -> Path:
    """A seeded sample, under the header."""
    with gzip.open(bench.data("modis_train.csv.gz"), "rt") as file:
        header, *lines = file.readlines()
    path = bench.folder / f"modis_{rows}.csv"
    chosen = np.sort(np.random.default_rng(0).permutation(len(lines))[:rows])
    path.write_text(header + "".join(lines[i] for i in chosen))
    return path


@workload("hard_modis", rows=30_000, quick=10_000)
def modis_job(bench: Bench, rows: int) -> Words:
    return ["krr", modis(bench, rows), *EXPONENTIAL]


def whole_map(bench: Bench) -> None:
    run = bench.once(bench.mercer(*modis_job(bench, 105_569), "--memory", "1G"))
    figures = f"{run.seconds:.0f} s, {show(run.memory_mb)} MiB"
    bench.at_most(
        f"MODIS, 105,569 rows, `--memory 1G` ({figures}): residual", 1e-8, run["residual"]
    )
    bench.at_most("its iterations", 20, run["iterations"])


def beside_gpytorch(bench: Bench) -> None:
    python = os.environ.get("MERCER_PEER_GPYTORCH") or sys.exit(
        "name a Python that has GPyTorch in MERCER_PEER_GPYTORCH"
    )
    train, test = kin40k(bench, 10_000)
    for family, length, noise in (("rbf", 0.3**-0.5, 1e-2), ("matern", 3, 1e-6)):
        model = ("--kernel", f"{family}(l={length})", "--lambda", noise)
        names = {"train": train, "test": test, "length": length, "noise": noise}
        peers = {}
        for way in ("default", "cg", "cholesky"):
            peers[way] = bench.peer(GPYTORCH, None, way=way, rough=family == "matern", **names)
            peers[way].command[0] = python
        ours = bench.mercer("krr", train, *model, "--test", test, "--out", "p.npy")
        runs = bench.compare(ours=ours, **peers)
        for way in peers:
            seconds, apart = runs[way]["seconds.work"], difference(bench, "p.npy", f"{way}.npy")
            what = f"`{family}`, n = 10,000 ({describe(runs['ours'])}), beside GPyTorch's {way}"
            times = f"{show(runs['ours'].seconds)} and {show(seconds)} s"
            speed = f"{show(seconds / runs['ours'].seconds)} times as fast ({times})"
            bench.row(what, "", f"{speed}; its predictions are off by {apart:.0e}", None)


if __name__ == "__main__":
    run_parts("Hard cases", [whole_map, beside_gpytorch])
