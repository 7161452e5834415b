"""Kriging from neighbours: the MODIS temperatures beside GpGp, and the growth with the rows.

GpGp is not on conda-forge. Its part runs if the Rscript in MERCER_PEER_RSCRIPT has it.
"""

import os
import subprocess

import numpy as np
from benchlib import Bench, Result, Words, run_parts, show

KERNEL = "matern(nu=0.5,l=[2.4,1.26],angle=0,cols=[longitude,latitude])"

# As its authors fitted these data, with the same trend.
GPGP = """
suppressMessages(library(GpGp))
files <- commandArgs(TRUE)
train <- read.csv(files[1])
test <- read.csv(files[2])
places <- function(rows) as.matrix(rows[, c("longitude", "latitude")])
set.seed(0)
seconds <- system.time({
    fit <- fit_model(train$temperature, places(train), cbind(1, places(train)),
                     "exponential_isotropic", silent = TRUE)
    predicted <- predictions(fit, places(test), cbind(1, places(test)))
})[["elapsed"]]
cat(seconds, sqrt(mean((predicted - test$temperature)^2)))
"""


def modis_job(bench: Bench) -> Words:
    files = (bench.data("modis_train.csv.gz"), "--test", bench.data("modis_test.csv.gz"))
    model = ("--kernel", KERNEL, "--trend", "longitude,latitude", "--neighbors", 30)
    return ["gp", *files, *model, "--optimize", "--memory", "2G"]


def cost(run: Result) -> str:
    return f"{show(run.seconds)} s, {show(run.memory_mb)} MiB"


def coverage_row(bench: Bench, run: Result) -> None:
    share = run["test.coverage"]
    bench.row("its 95% band's coverage", "0.92 to 0.98", f"{share:.3f}", 0.92 <= share <= 0.98)


def modis(bench: Bench) -> None:
    rscript = os.environ.get("MERCER_PEER_RSCRIPT", "Rscript")
    probe = ["sh", "-c", '"$0" -e "library(GpGp)"', rscript]
    jobs = {"ours": bench.mercer(*modis_job(bench))}
    if subprocess.run(probe, capture_output=True, check=False).returncode == 0:
        (bench.folder / "peer.R").write_text(GPGP)
        files = (bench.data(f"modis_{part}.csv.gz") for part in ("train", "test"))
        jobs["peer"] = bench.program(rscript, "peer.R", *files)
    runs = bench.compare(**jobs)
    ours = runs["ours"]
    bench.at_most(f"MODIS, `--neighbors 30` ({cost(ours)}): RMSE", 1.6, ours["test.rmse"])
    coverage_row(bench, ours)
    if "peer" not in runs:
        bench.row("its speed-up over GpGp", "≥ 4", "GpGp is not installed", None)
        return
    peer = runs["peer"]
    seconds, rmse = np.median([np.array(run.stdout.split(), float) for run in peer.runs], 0)
    what = f"its speed-up over GpGp (RMSE {rmse:.2f}, {show(peer.memory_mb)} MiB)"
    bench.at_least(what, 4, seconds, ours.seconds, "s")


def exact_mean(bench: Bench) -> None:
    run = bench.once(bench.mercer(*modis_job(bench), "--exact-mean"))
    bench.at_most(f"MODIS, with `--exact-mean` ({cost(run)}): RMSE", 1.45, run["test.rmse"])
    coverage_row(bench, run)


def field(bench: Bench, rows: int) -> Words:
    """A rough surface from random waves, with noise; a tenth of the rows are held out."""
    random = np.random.default_rng(0)
    frequencies = 20 * random.standard_normal((200, 2)) / abs(random.standard_normal((200, 1)))
    phases = random.uniform(0, 2 * np.pi, 200)
    x = random.random((rows, 2))
    y = 0.1 * random.standard_normal(rows)
    for frequency, phase in zip(frequencies, phases, strict=True):
        y += 0.1 * np.cos(x @ frequency + phase)
    np.save(bench.folder / f"field_{rows}.npy", np.c_[x, y])
    model = ("--kernel", "matern(nu=0.5,l=median)", "--mean", "average", "--neighbors", 30)
    return ["gp", f"field_{rows}.npy", *model, "--optimize", "--holdout", 0.1]


def growth(bench: Bench) -> None:
    runs = bench.compare(
        few=bench.mercer(*field(bench, 100_000)), many=bench.mercer(*field(bench, 1_000_000))
    )
    few, many = runs["few"], runs["many"]
    bench.at_most("1,000,000 rows over 100,000: time", 13, many.seconds, few.seconds, "s")
    bench.at_most("the same: memory", 11, many.memory_mb, few.memory_mb, "MiB")


def wide_field(bench: Bench, rows: int) -> Words:
    """Friedman's function on 20 features, where the search for neighbours is approximate."""
    for name, count, seed in ((f"wide_{rows}.npy", rows, 1), ("wide_test.npy", 5000, 2)):
        table = ("--rows", count, "--features", 20, "--seed", seed, "--out", name)
        bench.once(bench.mercer("generate", "friedman", *table))
    model = ("--kernel", "30*matern(nu=2.5,l=2)", "--noise", 1, "--neighbors", 30)
    return ["gp", f"wide_{rows}.npy", *model, "--test", "wide_test.npy"]


def many_features(bench: Bench) -> None:
    runs = bench.compare(
        few=bench.mercer(*wide_field(bench, 40_000)), many=bench.mercer(*wide_field(bench, 400_000))
    )
    few, many = runs["few"], runs["many"]
    bench.at_most("20 features, 400,000 rows over 40,000: time", 15, many.seconds, few.seconds, "s")


if __name__ == "__main__":
    run_parts("Kriging from neighbours", [modis, exact_mean, growth, many_features])
