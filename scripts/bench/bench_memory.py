"""The memory promise under tight budgets and address limits, and what grows with the ranks.

tests/core/test_memory.py runs a few of the same jobs.
"""

import argparse
import json
import re
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from benchlib import Bench, Words, clean_environment, run_parts, show

UNITS = {"KiB": 2**-10, "MiB": 1, "GiB": 2**10, "TiB": 2**20}


@dataclass(frozen=True)
class Shape:
    rows: int
    features: int
    classes: int = 2
    targets: int = 1


SHAPES = {
    "square": Shape(3000, 5),
    "long": Shape(150_000, 2, classes=3),
    "wide": Shape(700, 6000),
    "classes": Shape(2000, 4, classes=60),
    "targets": Shape(1500, 4, targets=900),
}

# What each command fits, and the shapes that it finishes in seconds.
SHORT = ("square", "wide")
COMMANDS: dict[str, tuple[str, tuple[str, ...]]] = {
    "krr --lambda 1 --intercept": ("numbers", (*SHORT, "targets")),
    "krr --lambda 1 --solver cholesky": ("numbers", (*SHORT, "targets")),
    "krr --lambda 1e-4 --kernel matern": ("numbers", ("square",)),
    "krr --lambda 0.1,1 --folds 3 --train-rows 1500": ("numbers", (*SHORT, "targets")),
    "krr --lambda 1 --centers 100": ("numbers", ("long", "wide", "targets")),
    "krr --lambda 1 --classify --centers 50": ("class", ("long", "classes")),
    "gp --noise 1": ("numbers", (*SHORT, "targets")),
    "gp --noise 1 --kernel matern --neighbors 5": ("numbers", ("square", "long")),
    "huber --lambda 1": ("numbers", SHORT),
    "svr": ("numbers", SHORT),
    "svc": ("class", (*SHORT, "classes")),
    "logistic --lambda 1": ("class", (*SHORT, "classes")),
    "fisher --lambda 1": ("class", (*SHORT, "classes")),
    "kpca --components 5": ("none", SHORT),
    "eigen --components 200 --train-rows 1500": ("none", SHORT),
    "spectral --clusters 3": ("none", SHORT),
    "kde": ("none", ("long", "wide")),
    "gram": ("none", ("long", *SHORT)),
}

# What else a command is told, so that it has no parameter to search for.
WRITTEN = {
    "gp": "--mean average",
    "huber": "--delta 1",
    "svr": "--cost 1 --epsilon 0.1",
    "svc": "--cost 1",
}


def written_out(command: str) -> Words:
    """With its kernel at the median distance, and a Gaussian process's amplitude at 1."""
    name, *options = command.split()
    options += WRITTEN.get(name, "").split()
    if name == "kde":
        return [name, *options]
    if name == "krr" and "--intercept" not in options:
        options.append("--no-intercept")
    if "--kernel" not in options:
        options += ["--kernel", "rbf"]
    place = options.index("--kernel") + 1
    amplitude = "1*" if name == "gp" else ""
    options[place] = f"{amplitude}{options[place]}(l=median)"
    return [name, *options]


def write_table(folder: Path, shape: Shape, fits: str, rows: int) -> Path:
    path = folder / f"{rows}_{shape.features}_{shape.classes}_{shape.targets}_{fits}.npy"
    if not path.exists():
        random = np.random.default_rng(rows)
        x = random.random((rows, shape.features))
        y = np.sin(4 * x[:, :1]) + 0.1 * random.normal(size=(rows, shape.targets))
        last = {"numbers": y, "class": np.floor(shape.classes * x[:, :1]), "none": x[:, :0]}[fits]
        np.save(path, np.hstack([x, last]))
    return path


def job_words(folder: Path, command: str, shape: Shape) -> Words:
    fits = COMMANDS[command][0]
    words: Words = [*written_out(command), write_table(folder, shape, fits, shape.rows)]
    if fits == "numbers":
        words += ["--target", f"{shape.features + 1}-{shape.features + shape.targets}"]
    if not command.startswith("spectral"):
        words += ["--test", write_table(folder, shape, fits, 40)]
    return [*words, "--out", "out.npy"]


def draw_mix(folder: Path, seed: int) -> tuple[Words, int, int]:
    """A command line, its ranks, and a budget in MiB a little above what they start with."""
    random = np.random.default_rng(seed)
    command = list(COMMANDS)[random.integers(len(COMMANDS))]
    shape = SHAPES[random.choice(COMMANDS[command][1])]
    ranks = int(random.integers(1, 5))
    return job_words(folder, command, shape), ranks, 48 * ranks + int(2 ** random.uniform(2, 7.5))


def stated_need(message: str) -> float:
    """The largest need that a refusal names, in MiB."""
    found = re.findall(r"needs (?:about )?([\d.]+) (\w+)", message)
    return max(float(number) * UNITS[unit] for number, unit in found)


def run_within(bench: Bench, words: Words, ranks: int, budget: float) -> tuple[int, str, float]:
    """The exit status, the messages, and the sum of the ranks' peaks in MiB."""
    job = bench.mercer(*words, "--quiet", "--memory", f"{budget:.0f}M", ranks=ranks, threads=1)
    peaks = bench.folder / "peaks.txt"
    peaks.unlink(missing_ok=True)
    timer = ["time", "--quiet", "--format=%M %x", "--append", f"--output={peaks}"]
    process = subprocess.run(  # a failing rank would have the launcher kill the others' timers
        [*job.launcher, "sh", "-c", '"$@"; true', "sh", *timer, *job.command],
        cwd=bench.folder,
        env={**clean_environment(), **job.variables},
        capture_output=True,
        text=True,
        check=False,
    )
    lines = np.loadtxt(peaks, ndmin=2)
    return int(lines[:, 1].max()), process.stderr, lines[:, 0].sum() / 1024


def mixes(bench: Bench) -> None:
    over = refused = cured = 0
    fullest = 0.0
    for seed in range(bench.options.mixes):
        words, ranks, budget = draw_mix(bench.folder, seed)
        status, message, peak = run_within(bench, words, ranks, budget)
        line = f"{seed}: {' '.join(map(str, words))}, {ranks} ranks, {peak:.0f} of {budget} MiB"
        if status not in (0, 5):
            sys.exit(f"{line}: exit {status}\n{message}")
        over += peak > budget
        fullest = max(fullest, peak / budget)
        if status == 5:
            refused += 1
            again, more, _ = run_within(bench, words, ranks, 1.1 * stated_need(message))
            cured += again == 0
            line += f": {message.strip()}" + (f"\n  again: {more.strip()}" if again else "")
        print(line, file=sys.stderr)
    what = f"{bench.options.mixes} mixes, the fullest at {fullest:.0%} of its budget: those over it"
    bench.at_most(what, 0, over)
    bench.row(
        "refusals that ran with a tenth more than they named", "", f"{cured} of {refused}", None
    )


def address_limits(bench: Bench) -> None:
    words = job_words(bench.folder, "krr --lambda 1 --solver cholesky", Shape(5000, 5))
    for flag in ("-v", "-d"):
        outcomes: list[int] = []
        slowest = 0.0
        for limit in np.linspace(100_000, 1_600_000, 50):
            limited = ["sh", "-c", f'ulimit {flag} {limit:.0f}; exec "$@"', "sh", bench.binary]
            start = time.perf_counter()
            command = ["timeout", "60", *map(str, [*limited, *words])]
            run = subprocess.run(command, cwd=bench.folder, capture_output=True, check=False)
            outcomes.append(run.returncode)
            slowest = max(slowest, time.perf_counter() - start)
        tally = f"{outcomes.count(0)} ran, {outcomes.count(5)} refused, in at most {slowest:.1f} s"
        others = sum(status not in (0, 5) for status in outcomes)
        bench.at_most(f"50 values of `ulimit {flag}` ({tally}): other outcomes", 0, others)


def growth_jobs(folder: Path, rows: int) -> dict[str, Words]:
    shape = Shape(rows, 3, classes=3)
    jobs = {command: job_words(folder, command, shape) for command in COMMANDS}
    iterating = [*jobs["krr --lambda 1 --intercept"], "--solver", "cg", "--preconditioner"]
    return jobs | {f"cg, {name}": [*iterating, name] for name in ("low-rank", "blocks")}


def growth(bench: Bench) -> None:
    """Oversubscribed ranks say nothing of time, but their buffers and calls can be counted."""
    for name, words in growth_jobs(bench.folder, 3000).items():
        few, many = (bench.once(bench.mercer(*words, ranks=p, threads=1)) for p in (4, 64))
        print(name, json.dumps([few.report["traffic"], many.report["traffic"]]), file=sys.stderr)
        calls, sent = (
            " and ".join(show(run[f"traffic.{key}"]) for run in (few, many))
            for key in ("collectives", "sent_mb")
        )
        what = f"`{name}` ({calls} collectives, {sent} MiB sent): largest buffer, 64 ranks over 4"
        bench.at_most(what, 1, many["largest_buffer_mb"], few["largest_buffer_mb"], "MiB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mixes", type=int, default=200, help="how many to draw (200)")
    run_parts("Memory and growth", [mixes, address_limits, growth], parser)
