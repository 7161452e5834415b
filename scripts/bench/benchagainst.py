"""The benchmarks' workloads on this build and on an earlier one, in turn.

Run it through scripts/bench.sh --against. It exits 1 if a job is slower or larger beyond noise.
"""

import argparse
import fnmatch
import importlib
import math
import statistics
import sys
from pathlib import Path
from typing import Any

import numpy as np
from benchlib import CORES, WORKLOADS, Bench, JobFailed, Result, Words, show

NOISE = 1.1  # the ratio of medians up to which nothing is concluded
FEWEST_REPEATS = 3  # fewer say nothing of the noise, and get no verdict
FEWEST_ROWS = 200  # what every recipe can work with
USAGE_ERROR = 2  # the exit status for an unknown option

# A build that lacks one of these flags does what it says without being told.
IMPLIED_FLAGS = ("--no-intercept",)

# The figures of a report that are answers, and not costs or a solver's measures of its own error.
ANSWERS = (
    "lambda",
    "noise",
    "rkhs_norm",
    "cv_rmse",
    "log_marginal_likelihood",
    "objective",
    "eigenvalues",
)


def difference(new: Any, old: Any) -> float:
    """The largest between two arrays, over the old one's largest entry. inf if they are unlike."""
    new, old = np.asarray(new, dtype=float), np.asarray(old, dtype=float)
    if new.shape != old.shape or (np.isnan(new) != np.isnan(old)).any():
        return math.inf
    new, old = np.nan_to_num(new), np.nan_to_num(old)
    return float(np.abs(new - old).max(initial=0) / (np.abs(old).max(initial=0) or 1))


def exceeds(new: list[float], old: list[float]) -> bool:
    """Beyond noise: in the medians, and in every run against every other."""
    return statistics.median(new) > NOISE * statistics.median(old) and min(new) > max(old)


def faults(new: Result, old: Result) -> list[str]:
    if len(new.runs) < FEWEST_REPEATS:
        return []
    found = []
    if exceeds([run.seconds for run in new.runs], [run.seconds for run in old.runs]):
        found.append("**slower**")
    if exceeds([run.memory_mb for run in new.runs], [run.memory_mb for run in old.runs]):
        found.append("**larger**")
    return found


def spread(result: Result) -> float:
    seconds = [run.seconds for run in result.runs]
    return (max(seconds) - min(seconds)) / result.seconds


def describe_solver(result: Result) -> str:
    report = result.report
    counts = [f"{report[key]} {key}" for key in ("iterations", "evaluations") if key in report]
    return ", ".join([report["solver"], *counts] if "solver" in report else counts)


def words_for(bench: Bench, binary: Path, words: Words) -> Words:
    """Without the implied flags that this build lacks."""
    if not any(word in IMPLIED_FLAGS for word in words):
        return words
    usage = bench.once(bench.program(binary, words[0], "--help")).runs[0].stdout
    lacking = [flag for flag in IMPLIED_FLAGS if flag not in usage]
    return [word for word in words if word not in lacking]


def race(bench: Bench, words: Words, ranks: int, outputs: bool) -> tuple[Result, Result, float]:
    """This build's runs, the earlier one's, and the difference in their answers."""
    builds = {"new": bench.binary, "old": bench.options.against.resolve()}
    lines = {side: words_for(bench, binary, words) for side, binary in builds.items()}
    results = {side: Result([]) for side in builds}
    for repeat in range(bench.options.repeats):
        # Each goes first in turn, so that neither always finds the caches warm.
        for side in sorted(builds, reverse=repeat % 2 == 1):
            out = ["--out", f"{side}.npy"] if outputs else []
            job = bench.mercer(*lines[side], *out, ranks=ranks, binary=builds[side])
            results[side].runs += bench.once(job).runs
    new, old = results["new"], results["old"]
    pairs = [(new.report.get(key), old.report[key]) for key in ANSWERS if key in old.report]
    if outputs:
        pairs.append((np.load(bench.folder / "new.npy"), np.load(bench.folder / "old.npy")))
    return new, old, max(difference(*pair) for pair in pairs)


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def measure(bench: Bench, name: str, rows: int) -> list[tuple[Result, Result]]:
    """Prints a workload's row for each number of ranks."""
    words = WORKLOADS[name](bench, rows)
    measured = []
    for ranks in bench.options.ranks:
        try:
            new, old, apart = race(bench, words, ranks, WORKLOADS[name].outputs)
        except JobFailed as failure:
            if failure.status != USAGE_ERROR or failure.program == str(bench.binary):
                raise
            print_row(name, f"{rows:,}", ranks, *[""] * 5, "the earlier build lacks an option")
            continue
        solver, earlier = describe_solver(new), describe_solver(old)
        print_row(
            name,
            f"{rows:,}",
            ranks,
            f"{new.seconds / old.seconds:.2f} ({show(new.seconds)} / {show(old.seconds)} s)",
            f"{max(spread(new), spread(old)):.0%}",
            f"{new.memory_mb / old.memory_mb:.2f} "
            f"({show(new.memory_mb)} / {show(old.memory_mb)} MiB)",
            f"{apart:.1g}",
            solver if solver == earlier else f"{solver} (was {earlier})",
            ", ".join(faults(new, old)),
        )
        measured.append((new, old))
    return measured


def choose_sizes(options: argparse.Namespace, parser: argparse.ArgumentParser) -> dict[str, int]:
    """The rows of each workload that the options pick."""
    if not 0 < options.scale <= 1:
        parser.error("--scale must be above 0 and at most 1")
    offered = {
        name: max(FEWEST_ROWS, round(rows * options.scale))
        for name, workload in WORKLOADS.items()
        if (rows := workload.quick if options.quick else workload.rows)
    }
    sizes: dict[str, int] = {}
    for pattern in options.only:
        names = fnmatch.filter(offered, pattern)
        if not names:
            parser.error(f"no workload matches '{pattern}'. They are: {' '.join(offered)}")
        sizes |= {name: offered[name] for name in names}
    return sizes


def main() -> int:
    for script in sorted(Path(__file__).parent.glob("bench_*.py")):
        importlib.import_module(script.stem)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path, required=True, help="the earlier command")
    parser.add_argument("--quick", action="store_true", help="a small job for each solver")
    parser.add_argument("--only", nargs="+", default=["*"], help="these workloads, or patterns")
    parser.add_argument("--list", action="store_true", help="print the workloads, and stop")
    parser.add_argument("--scale", type=float, default=1, help="this share of each one's rows")
    parser.add_argument(
        "--ranks", type=int, nargs="+", default=sorted({1, CORES}), help="(1, and one per core)"
    )
    bench = Bench(parser)
    earlier = bench.options.against.resolve()
    if not earlier.is_file():
        parser.error(f"there is no {earlier}")
    if min(bench.options.ranks) < 1:
        parser.error("--ranks must be at least 1")
    sizes = choose_sizes(bench.options, parser)
    if bench.options.list:
        for name, rows in sizes.items():
            print(f"{name:32}{rows:>10,} rows")
        return 0

    beside = f"{earlier}, {bench.describe_build(earlier)}"
    bench.print_heading("This build over an earlier one", beside)
    titles = ("Job", "Rows", "Ranks", "Time", "Spread", "Memory", "Answers", "Solver", "Verdict")
    print_row(*titles)
    print_row(*["---"] * len(titles))
    pairs = [pair for name, rows in sizes.items() for pair in measure(bench, name, rows)]
    if not pairs:
        return USAGE_ERROR
    time = statistics.geometric_mean(new.seconds / old.seconds for new, old in pairs)
    memory = statistics.geometric_mean(new.memory_mb / old.memory_mb for new, old in pairs)
    worse = sum(bool(faults(*pair)) for pair in pairs)
    print(f"\nGeometric means: time {time:.2f}, memory {memory:.2f}.")
    if bench.options.repeats < FEWEST_REPEATS:
        print(f"A verdict takes --repeats {FEWEST_REPEATS} or more.")
    else:
        print(f"Slower or larger beyond noise: {worse} of {len(pairs)}.")
    return int(worse > 0)


if __name__ == "__main__":
    sys.exit(main())
