"""Checkpoints: kills at random moments, each resumed on another rank count, and their cost."""

import argparse
import contextlib
import os
import random
import signal
import subprocess
import sys
from pathlib import Path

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


def read_column(path: Path) -> list[float]:
    return [float(line) for line in path.read_text().splitlines()[1:]]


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
    listed = manifest.read_text().count('"file"') + 1 if manifest.exists() else 0
    return len(list(folder.glob("*"))) > listed


def kills(bench: Bench) -> None:
    options = bench.options
    fit = (*checkpointed_job(bench, options.kill_rows), "--out", "fit.csv")
    seconds = bench.once(bench.mercer(*fit, ranks=min(CORES, max(RANKS)))).seconds
    expected = read_column(bench.folder / "fit.csv")
    chance = random.Random(options.seed)
    errors: list[float] = []
    resumed = writing = 0
    while len(errors) < options.kills:
        before, after = chance.sample(RANKS, 2)
        moment = chance.uniform(0, seconds)
        if not kill_after(bench, bench.mercer(*fit, ranks=before), moment):
            continue
        writing += was_writing(bench.folder / "saved")
        (bench.folder / "fit.csv").unlink(missing_ok=True)
        resumed += bench.once(bench.mercer(*fit, ranks=after)).report["resumed"]
        pairs = zip(read_column(bench.folder / "fit.csv"), expected, strict=True)
        errors.append(max(abs(actual - wanted) for actual, wanted in pairs))
        print(f"{before} to {after} ranks at {moment:.2f} s: {errors[-1]:.2g}", file=sys.stderr)
    what = (
        f"largest difference in a prediction after {len(errors)} kills, n = {options.kill_rows:,} "
        f"({writing} amid a write; {resumed} had a checkpoint to resume from)"
    )
    bench.at_most(what, 1e-9, max(errors))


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
    rows = bench.options.kill_rows
    share, total = share_of_time(bench, rows, *EVERY_SECOND)
    what = f"cost at an interval of 1 s, n = {rows:,}, in a run of {total:.1f} s"
    bench.row(what, "", f"{share:.1f} %", None)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20, help="how many (20)")
    parser.add_argument("--seed", type=int, default=0, help="of their moments and rank counts")
    parser.add_argument("--kill-rows", type=int, default=12_000, help="n for the kills (12,000)")
    parser.add_argument("--cost-rows", type=int, default=28_000, help="n for the cost (28,000)")
    run_parts("Checkpoints", [kills, cost, eager], parser)
