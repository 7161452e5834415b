"""Checkpoints: kills at random moments, each resumed on another rank count, and their cost."""

import argparse
import contextlib
import math
import os
import random
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
from benchlib import CORES, Bench, Job, Words, clean_environment, run_parts, workload

FIT = ("--kernel", "rbf(l=1.3)", "--lambda", 0.01, "--intercept", "--solver", "cholesky")
EVERY_SECOND = ("--checkpoint", "saved", "--checkpoint-interval", "0:01")
RANKS = (1, 2, 3, 4)


def generate(bench: Bench, rows: int) -> str:
    name = f"friedman_{rows}.npy"
    bench.once(bench.mercer("generate", "friedman", "--rows", rows, "--out", name))
    return name


@workload("checkpoints", rows=12_000)
def checkpointed_job(bench: Bench, rows: int) -> Words:
    return ["krr", generate(bench, rows), *FIT, *EVERY_SECOND]


def killed_jobs(bench: Bench) -> dict[str, tuple[Words, float]]:
    """One for each kind of stage, of a few seconds, with the share of the largest output by which
    a resumed run may differ: rounding, or about what the solver's tolerance leaves open."""

    def job(command: str, rows: int, options: str, family: str = "rbf") -> Words:
        train = generate(bench, round(rows * bench.options.kill_scale))
        kernel = ("--kernel", f"{family}(l=median)")
        return [command, train, *kernel, *options.split(), "--test", generate(bench, 200)]

    search = "--mean average --optimize"
    return {
        "Cholesky": (job("krr", 8_000, "--lambda 0.01 --intercept --solver cholesky"), 1e-9),
        "cg": (job("krr", 14_000, "--lambda 1e-3 --solver cg", "laplacian"), 1e-6),
        "Newton": (job("huber", 5_000, "--lambda 0.1 --delta 1 --solver cholesky"), 1e-6),
        "Krylov": (job("kpca", 14_000, "--components 40 --solver krylov --drop 11"), 1e-6),
        "SVM": (job("svr", 14_000, "--cost 100 --epsilon 0.1 --tolerance 1e-6"), 1e-5),
        "folds": (job("krr", 4_000, "--lambda 0.001,0.01,0.1,1 --no-intercept --folds 5"), 1e-9),
        "search": (job("gp", 2_200, search), 1e-4),
        "neighbours": (job("gp", 60_000, f"{search} --neighbors 20", "matern"), 1e-4),
    }


def members(session: int) -> list[int]:
    """The processes of a session. A launcher gives each rank a process group of its own."""
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(ProcessLookupError):
            if os.getsid(int(name)) == session:
                found.append(int(name))
    return found


def kill_after(bench: Bench, job: Job, seconds: float) -> bool:
    """Kills the launcher and all ranks at once. False if the job had ended by then."""
    litter = dict.fromkeys(("TMPDIR", "OMPI_MCA_btl_vader_backing_directory"), str(bench.folder))
    with subprocess.Popen(
        job.launcher + job.command,
        cwd=bench.folder,
        env={**clean_environment(), **job.variables, **litter},
        stdin=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as process:
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(seconds)
        for member in members(process.pid) if process.returncode is None else []:
            with contextlib.suppress(ProcessLookupError):
                os.kill(member, signal.SIGKILL)
    if process.returncode > 0:
        sys.exit(f"{' '.join(job.command)}\nexited {process.returncode}")
    return process.returncode < 0


def was_writing(folder: Path) -> bool:
    """Is there a file that the manifest does not list?"""
    manifest = folder / "mercer-checkpoint.manifest"
    listed = manifest.read_text().count('"file"') if manifest.exists() else 0
    return len(list(folder.glob("*.data"))) > listed


def kill_often(bench: Bench, name: str, words: Words, tolerance: float, count: int) -> None:
    fit = (*words, *EVERY_SECOND, "--out", "fit.npy")
    seconds = bench.once(bench.mercer(*fit, ranks=min(CORES, max(RANKS)))).seconds
    expected = np.load(bench.folder / "fit.npy")
    chance = random.Random(f"{bench.options.seed} {name}")
    errors: list[float] = []
    resumed = writing = 0
    while len(errors) < count:
        before, after = chance.sample(RANKS, 2)
        moment = chance.uniform(0, seconds)
        if not kill_after(bench, bench.mercer(*fit, ranks=before), moment):
            continue
        writing += was_writing(bench.folder / "saved")
        (bench.folder / "fit.npy").unlink(missing_ok=True)
        resumed += bench.once(bench.mercer(*fit, ranks=after)).report["resumed"]
        errors.append(abs(np.load(bench.folder / "fit.npy") - expected).max() / abs(expected).max())
        print(f"{name}, {before} to {after} at {moment:.2f} s: {errors[-1]:.2g}", file=sys.stderr)
    what = (
        f"{name}, a run of {seconds:.1f} s: the largest difference after {count} kills "
        f"({writing} amid a write; {resumed} had a checkpoint to resume from)"
    )
    bench.at_most(what, tolerance, max(errors))


def kills(bench: Bench) -> None:
    jobs = killed_jobs(bench)
    for name, (words, tolerance) in jobs.items():
        kill_often(bench, name, words, tolerance, math.ceil(bench.options.kills / len(jobs)))


def share_of_time(bench: Bench, rows: int, *options: object) -> tuple[float, float]:
    """The percentage that checkpointing adds to the rest of the same run, and that run's time."""
    run = bench.compare(
        fit=bench.mercer("krr", generate(bench, rows), *FIT, *options, ranks=CORES)
    )["fit"]
    spent, total = run["seconds.checkpoint"], run["seconds.total"]
    return 100 * spent / (total - spent), total


def cost(bench: Bench) -> None:
    rows = bench.options.cost_rows
    share, total = share_of_time(bench, rows, "--checkpoint", "saved")
    what = f"cost at the default interval of 30 s, n = {rows:,}, in a run of {total:.0f} s"
    if total < 30:
        bench.row(what, "", "too short to be saved; raise --cost-rows", None)
    else:
        bench.at_most(what, 5, share, unit="%")


def eager(bench: Bench) -> None:
    rows = checkpointed_job.rows
    share, total = share_of_time(bench, rows, *EVERY_SECOND)
    what = f"cost at an interval of 1 s, n = {rows:,}, in a run of {total:.1f} s"
    bench.row(what, "", f"{share:.1f} %", None)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200, help="how many in all (200)")
    parser.add_argument("--seed", type=int, default=0, help="of their moments and rank counts")
    parser.add_argument("--kill-scale", type=float, default=1, help="a factor on their jobs' rows")
    parser.add_argument("--cost-rows", type=int, default=28_000, help="n for the cost (28,000)")
    run_parts("Checkpoints", [kills, cost, eager], parser)
