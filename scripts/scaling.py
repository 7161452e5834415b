#!/usr/bin/env python3
"""Runs a scaling study under mpirun or SLURM, and makes a table and plots of its reports.

  scaling.py strong  --rows 40000 --out DIR   one problem on more and more ranks
  scaling.py weak    --rows 10000 --out DIR   rows grow as the root of the ranks
  scaling.py threads --rows 40000 --out DIR   every way to cut the cores into ranks and threads
  scaling.py draw --out DIR                   the table and plots again, from the runs so far

Words after -- replace the fit, which is:
  krr --kernel 'rbf(l=median)' --lambda 0.01 --intercept --solver cholesky
"""

from __future__ import annotations

import argparse
import json
import math
import os
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

sys.dont_write_bytecode = True
from scaling_plots import draw_bars, draw_curve  # noqa: E402

DEFAULT_FIT = shlex.split(
    "krr --kernel 'rbf(l=median)' --lambda 0.01 --intercept --solver cholesky"
)
PHASES = ("read", "gram", "factor", "solve", "tune", "predict", "checkpoint")


@dataclass
class Point:
    """One size of launch, by its median run."""

    report: dict[str, Any]
    speedup: float = 1.0
    efficiency: float = 1.0

    @property
    def cores(self) -> int:
        return int(self.report["ranks"] * self.report["threads"])

    @property
    def label(self) -> str:
        return f"{self.report['ranks']}×{self.report['threads']}"

    @property
    def seconds(self) -> float:
        return float(self.report["seconds"]["total"])

    @property
    def rate(self) -> float:
        """The factorisation's GFlop over the whole run's time, or NaN where there was none."""
        work = self.report.get("gflops", math.nan) * self.report["seconds"].get("factor", 0)
        return float(work / self.seconds)


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from 1")
    return int(text)


def counts(text: str) -> list[int]:
    return sorted({count(word) for word in text.split(",")})


def slurm_number(name: str, default: int = 1) -> int:
    return int(os.environ.get(f"SLURM_{name}", default))


def cores_per_node() -> int:
    tasks = slurm_number("NTASKS_PER_NODE", 0)
    return tasks * slurm_number("CPUS_PER_TASK") or slurm_number("CPUS_ON_NODE")


def available_cores() -> int:
    if "SLURM_JOB_ID" in os.environ:
        return cores_per_node() * slurm_number("JOB_NUM_NODES")
    threads = [
        Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
        for cpu in os.sched_getaffinity(0)
    ]
    return len({path.read_text() if path.exists() else path for path in threads})


def launcher(options: argparse.Namespace, ranks: int, threads: int) -> list[str]:
    words = shlex.split(options.launcher)
    if Path(words[0]).name == "srun":
        words += ["--kill-on-bad-exit=1", f"--ntasks={ranks}", f"--cpus-per-task={threads}"]
        if "SLURM_JOB_ID" in os.environ:  # fill each node before taking the next
            nodes = math.ceil(ranks / max(1, cores_per_node() // threads))
            words += [f"--nodes={nodes}", f"--ntasks-per-node={math.ceil(ranks / nodes)}"]
        return words
    version = subprocess.run([words[0], "--version"], capture_output=True, text=True).stdout
    placed = len(words) > 1 or "OMPI_MCA_hwloc_base_binding_policy" in os.environ
    if "open-mpi" in version and not placed:  # it would confine a rank's threads to one core
        words += ["--map-by", f"slot:PE={threads}"]
    return [*words, "-n", str(ranks)]


def launches(options: argparse.Namespace) -> list[tuple[int, int]]:
    """Ranks and threads."""
    cores = options.cores or available_cores()
    if options.study == "threads":
        ranks = options.ranks or [r for r in range(1, cores + 1) if cores % r == 0]
        if any(cores % r for r in ranks):
            sys.exit(f"every one of --ranks must divide the {cores} cores")
        widest = cores_per_node() if "SLURM_JOB_ID" in os.environ else cores
        return [(r, cores // r) for r in ranks if widest % (cores // r) == 0]
    most = max(1, cores // options.threads)
    ranks = options.ranks or sorted({2**k for k in range(most.bit_length())} | {most})
    return [(r, options.threads) for r in ranks]


def execute(command: list[Any], threads: int = 1) -> None:
    words = [str(word) for word in command]
    print(shlex.join(words), file=sys.stderr, flush=True)
    variables = {**os.environ, "OMP_NUM_THREADS": str(threads)}
    status = subprocess.run(words, env=variables, stdin=subprocess.DEVNULL, stdout=2).returncode
    if status != 0:
        sys.exit(f"that exited {status}; 'scaling.py draw' shows the runs before it")


def run_study(options: argparse.Namespace, fit: list[str]) -> None:
    folder = options.out
    if any(folder.glob("run_*.json")):
        sys.exit(f"{folder} holds a study already; choose another --out")
    if not options.rows and (not options.data or options.study == "weak"):
        sys.exit("give --rows" if options.study == "weak" else "give --rows, --data or both")
    shapes = launches(options)
    growth = 0.5 if options.study == "weak" else 0
    sizes = [round((options.rows or 0) * (r / shapes[0][0]) ** growth) for r, _ in shapes]
    folder.mkdir(parents=True, exist_ok=True)
    about = {"study": options.study, "fit": fit, "cores_here": os.cpu_count()}
    (folder / "study.json").write_text(json.dumps(about))
    data = options.data or folder / "data.npy"
    if not options.data:
        generate = ["generate", "friedman", "--rows", max(sizes), "--features", options.features]
        execute([*launcher(options, 1, 1), options.mercer, *generate, "--out", data, "--quiet"])
    for repeat in range(1, options.repeats + 1):
        for index, (ranks, threads) in enumerate(shapes):
            subset = ["--train-rows", sizes[index]] if options.data or growth else []
            words = [fit[0], data, *fit[1:], *(subset if options.rows else []), "--quiet"]
            words += ["--report", folder / f"run_{ranks}x{threads}_{repeat}.json"]
            execute([*launcher(options, ranks, threads), options.mercer, *words], threads)
    if not options.data:
        data.unlink()


def load_points(folder: Path, study: str) -> list[Point]:
    repeats: dict[tuple[int, int], list[Point]] = {}
    for path in folder.glob("run_*.json"):
        point = Point(json.loads(path.read_text()))
        repeats.setdefault((point.cores, point.report["ranks"]), []).append(point)
    if not repeats:
        sys.exit(f"{folder} holds no finished run")
    points = [
        sorted(runs, key=lambda run: run.seconds)[(len(runs) - 1) // 2]
        for _, runs in sorted(repeats.items())
    ]
    if study == "weak" and any(math.isnan(point.rate) for point in points):
        sys.exit("weak scaling is judged by flop rate, so it needs --solver cholesky or mixed")
    base = points[0]
    for point in points:
        point.speedup = point.rate / base.rate if study == "weak" else base.seconds / point.seconds
        point.efficiency = point.speedup * base.cores / point.cores
    return points


def phase_times(points: list[Point]) -> dict[str, list[float]]:
    times = {phase: [p.report["seconds"].get(phase, 0.0) for p in points] for phase in PHASES}
    return {phase: values for phase, values in times.items() if any(values)}


def tabulate(points: list[Point]) -> list[list[str]]:
    columns = {
        **{key: [str(p.report[key]) for p in points] for key in ("nodes", "ranks", "threads", "n")},
        "solver": [p.report["solver"] for p in points],
        **{f"{phase} s": [f"{t:.3f}" for t in ts] for phase, ts in phase_times(points).items()},
        "total s": [f"{p.seconds:.3f}" for p in points],
        "GFlop/s per core": [
            "" if math.isnan(p.rate) else f"{p.rate / p.cores:.2f}" for p in points
        ],
        "MiB per rank": [f"{p.report['peak_rss_mb'] / p.report['ranks']:.0f}" for p in points],
        "speed-up": [f"{p.speedup:.3f}" for p in points],
        "efficiency": [f"{p.efficiency:.3f}" for p in points],
    }
    return [list(columns)] + [[cs[i] for cs in columns.values()] for i in range(len(points))]


def draw(folder: Path) -> None:
    about = json.loads((folder / "study.json").read_text())
    study = about["study"]
    points = load_points(folder, study)
    name = "Ranks against threads" if study == "threads" else f"{study.title()} scaling"
    rows = sorted({p.report["n"] for p in points})
    size = f"n = {rows[0]:,}" + (f" to {rows[-1]:,}" if len(rows) > 1 else "")
    caption = f"{shlex.join(about['fit'])}; {size}"
    if any(p.report["nodes"] == 1 and p.cores > about["cores_here"] for p in points):
        caption = f"Ranks shared cores, so these times do not show scaling. {caption}"
    table = tabulate(points)
    (folder / "table.csv").write_text("".join(",".join(row) + "\n" for row in table))
    table.insert(1, ["---:"] * len(table[0]))
    text = f"# {name}\n\n{caption}\n\n" + "".join(f"| {' | '.join(row)} |\n" for row in table)
    (folder / "table.md").write_text(text, encoding="utf-8")
    sys.stdout.buffer.write(text.encode())

    labels = [p.label for p in points]
    cores = [p.cores / points[0].cores for p in points]
    places = list(range(len(points))) if study == "threads" else [math.log2(c) for c in cores]
    measure = "in flop rate " if study == "weak" else ""
    plots = {
        "phases": draw_bars(
            f"{name}: time per phase",
            caption,
            labels,
            phase_times(points),
            [p.seconds for p in points],
        ),
        "speedup": draw_curve(
            f"{name}: speed-up {measure}over {labels[0]}",
            caption,
            labels,
            places,
            [p.speedup for p in points],
            cores,
        ),
        "efficiency": draw_curve(
            f"{name}: efficiency, %",
            caption,
            labels,
            places,
            [100 * p.efficiency for p in points],
            [100] * len(points),
        ),
    }
    for stem, svg in plots.items():
        (folder / f"{stem}.svg").write_text(svg, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("study", choices=("strong", "weak", "threads", "draw"))
    add("--out", type=Path, required=True, help="the folder for reports, tables and plots")
    add("--data", type=Path, help="the table to fit; left out, Friedman 1 is generated")
    add("--rows", type=count, help="rows to fit; for weak, on the fewest ranks")
    add("--features", type=count, default=10, help="of the generated table (10)")
    add("--ranks", type=counts, help="such as 1,4,16; left out, powers of two up to --cores")
    add("--threads", type=count, default=1, help="per rank, for strong and weak (1)")
    add("--cores", type=count, help="in all; left out, the allocation's or this machine's")
    add("--repeats", type=count, default=3, help="runs of each launch; the median counts (3)")
    add("--mercer", default=os.environ.get("MERCER", "mercer"), help="the command")
    usual = "srun" if "SLURM_JOB_ID" in os.environ else "mpirun"
    add("--launcher", default=usual, help=f"with any options of its own ({usual})")
    words = sys.argv[1:]
    end = words.index("--") if "--" in words else len(words)
    options = parser.parse_args(words[:end])
    try:
        if options.study != "draw":
            run_study(options, words[end + 1 :] or DEFAULT_FIT)
        draw(options.out)
    except OSError as error:
        sys.exit(f"{error.filename}: {error.strerror}")


if __name__ == "__main__":
    main()
