"""What the benchmarks share: whole processes timed side by side, and a table of targets.

    @workload("ridge", rows=12_000, quick=8_000)
    def ridge_job(bench: Bench, rows: int) -> Words:
        model = ("--kernel", "rbf(l=2)", "--lambda", 0.01)
        return ["krr", bench.rows("kin40k.csv", 0, rows), *model]

A workload is a command line of mercer's at any size. It writes its lengths, amplitudes, mean and
penalty out, in words that earlier releases know too, so that every build does the same job.
A part, a function of `bench`, measures it:

    runs = bench.compare(
        ours=bench.mercer(*ridge_job(bench), ranks=2),
        peer=bench.peer(SNIPPET, train=bench.rows("kin40k.csv", 0, ridge_job.rows)),
    )
    ours, peer = runs["ours"], runs["peer"]
    bench.at_least("whole run, speed-up", 1.4, peer.seconds, ours.seconds, "s")
    bench.at_least("Gram, speed-up", 4, peer["seconds.gram"], ours["seconds.gram"], "s")
    bench.at_most("share of the memory", 0.27, ours.memory_mb, peer.memory_mb, "MiB")

run_parts() is the main program. benchagainst.py runs every workload beside an earlier build.
Run benchmarks through scripts/bench.sh. Tables go to standard output, progress to standard error.
"""

import argparse
import itertools
import json
import os
import platform
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import textwrap
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
CORES = len(os.sched_getaffinity(0))

# These would force a choice of BLAS kernels or threads on either side.
DROPPED_VARIABLES = (
    "OPENBLAS_CORETYPE",
    "OPENBLAS_L2_SIZE",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OMP_NUM_THREADS",
)

PEER_PROLOGUE = """
import contextlib as _contextlib, json as _json, sys as _sys, time as _time
globals().update(_json.loads(_sys.argv[1]))
report = {"seconds": {}}

@_contextlib.contextmanager
def timed(name):
    start = _time.perf_counter()
    yield
    report["seconds"][name] = _time.perf_counter() - start
"""

PEER_EPILOGUE = """
with open(_sys.argv[2], "w") as _file:
    _json.dump(report, _file, default=lambda array: array.tolist())
"""

PEER_DESCRIPTION = """
import numpy, scipy.linalg, sklearn, threadpoolctl
report["text"] = ", ".join(
    [f"{module.__name__} {module.__version__}" for module in (sklearn, numpy, scipy)]
    + [
        f"{pool['internal_api']} {pool['version']} with {pool.get('architecture')} kernels"
        for pool in threadpoolctl.threadpool_info()
        if pool["user_api"] == "blas"
    ]
)
"""


@dataclass
class Job:
    """A process to measure. `launcher` starts `command` once per rank."""

    launcher: list[str]
    command: list[str]
    variables: dict[str, str]
    report: Path


@dataclass
class Run:
    seconds: float
    memory_mb: float
    report: dict[str, Any]
    stdout: str


@dataclass
class Result:
    """The repeats of one job. Figures are medians over them."""

    runs: list[Run]

    @property
    def seconds(self) -> float:
        """Wall time from launch to exit."""
        return statistics.median(run.seconds for run in self.runs)

    @property
    def memory_mb(self) -> float:
        """Peak resident MiB as the kernel counts it, summed over ranks."""
        return statistics.median(run.memory_mb for run in self.runs)

    @property
    def report(self) -> dict[str, Any]:
        """The last run's report, for what is not a single number."""
        return self.runs[-1].report

    def __getitem__(self, key: str) -> float:
        """A number in the report, by a key such as "seconds.gram"."""
        values: list[Any] = [run.report for run in self.runs]
        for part in key.split("."):
            values = [value[part] for value in values]
        return float(statistics.median(values))


def show(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def find_launcher(binary: Path) -> str:
    """MERCER_MPIEXEC, else the launcher of the MPI that the command was built with."""
    cache = binary.parent / "CMakeCache.txt"
    text = cache.read_text() if cache.exists() else ""
    found = re.search(r"^MPIEXEC_EXECUTABLE:\w+=(.+)$", text, re.MULTILINE)
    return os.environ.get("MERCER_MPIEXEC") or (found[1] if found else "mpiexec")


def clean_environment() -> dict[str, str]:
    environment = {key: value for key, value in os.environ.items() if key not in DROPPED_VARIABLES}
    if os.geteuid() == 0:
        environment |= {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    return environment


def describe_hardware() -> str:
    model = re.search(r"^model name\s*: (.+)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return f"{model[1] if model else platform.machine()}, {CORES} cores, {memory:.0f} GiB"


class JobFailed(SystemExit):
    """Ends the benchmark with the job's messages."""

    def __init__(self, job: Job, process: subprocess.CompletedProcess[str]) -> None:
        super().__init__(f"{' '.join(job.command)}\nexited {process.returncode}:\n{process.stderr}")
        self.program, self.status = job.command[0], process.returncode


class Bench:
    """One benchmark. Jobs run in `folder`, which is removed at the end.

    The `parser` may have options of its own; all of them end up in `options`.
    """

    def __init__(self, parser: argparse.ArgumentParser) -> None:
        binary = os.environ.get("MERCER_BINARY", str(ROOT / "build" / "mercer"))
        data = os.environ.get("MERCER_TEST_DATA")
        parser.add_argument("--mercer", type=Path, default=binary, help="the command to measure")
        parser.add_argument("--data", type=Path, default=data, help="the folder of data sets")
        parser.add_argument("--repeats", type=int, default=3, help="runs of each job (3)")
        self.options = parser.parse_args()
        self.binary: Path = self.options.mercer.resolve()
        if not self.binary.is_file():
            parser.error(f"there is no {self.binary}; build it, or name it with --mercer")
        if self.options.repeats < 1:
            parser.error("--repeats must be at least 1")
        self._timer = shutil.which("time") or sys.exit("GNU time is needed to measure memory")
        self._scratch = tempfile.TemporaryDirectory(prefix="mercer-bench-")
        self.folder = Path(self._scratch.name)
        self._numbers = itertools.count()
        self._table_started = False

    def data(self, name: str) -> Path:
        """A public data set."""
        if not self.options.data or not (self.options.data / name).exists():
            sys.exit(f"{name} is needed: name its folder with --data or MERCER_TEST_DATA")
        return Path(self.options.data, name).resolve()

    def rows(self, name: str, start: int, stop: int | None = None, header: bool = False) -> Path:
        """A copy of a text data set's rows [start:stop], under its header if it has one."""
        lines = self.data(name).read_text().splitlines(keepends=True)
        path = self.folder / f"rows_{start}_{stop}_{Path(name).name}"
        path.write_text("".join(lines[: int(header)] + lines[int(header) :][start:stop]))
        return path

    def mercer(
        self,
        *arguments: object,
        ranks: int = 1,
        threads: int | None = None,
        binary: Path | None = None,
    ) -> Job:
        """The command, with --report added. Left alone, it shares the cores among the ranks."""
        binary = binary or self.binary
        report = self._new_report()
        launcher = [find_launcher(binary), "-n", str(ranks)] if ranks > 1 else []
        variables = {"OMP_NUM_THREADS": str(threads)} if threads else {}
        if ranks > CORES:
            variables |= {
                "OMPI_MCA_rmaps_base_oversubscribe": "1",
                "OMPI_MCA_mpi_yield_when_idle": "1",
            }
        if 1 < ranks != CORES:  # Open MPI would confine each rank's threads to one core
            variables["OMPI_MCA_hwloc_base_binding_policy"] = "none"
        command = [str(word) for word in (binary, *arguments, "--report", report)]
        return Job(launcher, command, variables, report)

    def peer(self, code: str, threads: int | None = None, **names: object) -> Job:
        """A Python snippet in a process of its own.

        It sees `names` as variables, may fill the dict `report`, and times a part into
        report["seconds"][NAME] by `with timed(NAME):`.
        """
        report = self._new_report()
        python = os.environ.get("MERCER_PEER_PYTHON", sys.executable)
        program = PEER_PROLOGUE + textwrap.dedent(code) + "\n" + PEER_EPILOGUE
        command = [python, "-c", program, json.dumps(names, default=str), str(report)]
        return Job([], command, {"OMP_NUM_THREADS": str(threads)} if threads else {}, report)

    def program(self, *command: object) -> Job:
        """Any other program, such as svm-train. Its report is empty."""
        return Job([], [str(word) for word in command], {}, self._new_report())

    def once(self, job: Job) -> Result:
        return Result([self._run(job)])

    def compare(self, **jobs: Job) -> dict[str, Result]:
        """Runs the jobs in turn, --repeats times over, so that drift falls on all alike."""
        results = {name: Result([]) for name in jobs}
        for _ in range(self.options.repeats):
            for name, job in jobs.items():
                run = self._run(job)
                results[name].runs.append(run)
                print(f"{name}: {run.seconds:.2f} s, {run.memory_mb:.0f} MiB", file=sys.stderr)
        return results

    def row(self, what: str, target: str, measured: str, met: bool | None) -> None:
        """A row of the Markdown table. `met` is None for a figure without a target."""
        if not self._table_started:
            print("| What | Target | Measured | Verdict |\n|---|---|---|---|")
            self._table_started = True
        verdict = "" if met is None else "met" if met else "**missed**"
        print(f"| {what} | {target} | {measured} | {verdict} |", flush=True)

    def at_least(
        self, what: str, target: float, value: float, over: float | None = None, unit: str = ""
    ) -> None:
        """A row for a value, or for the ratio value / over, that should reach the target."""
        figure, text, suffix = self._figure(value, over, unit)
        self.row(what, f"≥ {show(target)}{suffix}", text, figure >= target)

    def at_most(
        self, what: str, target: float, value: float, over: float | None = None, unit: str = ""
    ) -> None:
        """The same for one that should not pass it."""
        figure, text, suffix = self._figure(value, over, unit)
        self.row(what, f"≤ {show(target)}{suffix}", text, figure <= target)

    @staticmethod
    def _figure(value: float, over: float | None, unit: str) -> tuple[float, str, str]:
        suffix = f" {unit}" if unit else ""
        if over is None:
            return value, show(value) + suffix, suffix
        return value / over, f"{show(value / over)} ({show(value)} / {show(over)}{suffix})", ""

    def _new_report(self) -> Path:
        return self.folder / f"report_{next(self._numbers)}.json"

    def _run(self, job: Job) -> Run:
        # A child's peak memory starts from its parent's, so a small parent does the counting.
        peaks = self.folder / "peaks.txt"
        peaks.unlink(missing_ok=True)
        job.report.unlink(missing_ok=True)
        timer = [self._timer, "--format=%M", "--append", f"--output={peaks}"]
        start = time.perf_counter()
        process = subprocess.run(
            job.launcher + timer + job.command,
            cwd=self.folder,
            env={**clean_environment(), **job.variables},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
        seconds = time.perf_counter() - start
        if process.returncode != 0:
            raise JobFailed(job, process)
        memory_mb = sum(map(int, peaks.read_text().split())) / 1024
        report = json.loads(job.report.read_text()) if job.report.exists() else {}
        return Run(seconds, memory_mb, report, process.stdout)

    def describe_build(self, binary: Path) -> str:
        info = self._run(self.program(binary, "info")).stdout.splitlines()
        return "; ".join(" ".join(line.split()) for line in info if "blas" in line.lower())

    def print_heading(self, title: str, beside: str) -> None:
        print(f"\n### {title}\n")
        print(f"- Hardware: {describe_hardware()}")
        print(f"- mercer: {self.describe_build(self.binary)}")
        print(f"- Beside: {beside}")
        print(f"- Repeated runs: the median of {self.options.repeats}, interleaved\n", flush=True)


Words = list[object]
Recipe = Callable[[Bench, int], Words]


@dataclass
class Workload:
    """A command line, without --out. Its recipe also writes the files that it reads."""

    recipe: Recipe
    rows: int
    quick: int | None  # its rows in the quick subset, if it belongs to that
    outputs: bool  # false where --out would add work that drowns what is measured

    def __call__(self, bench: Bench, rows: int | None = None) -> Words:
        return self.recipe(bench, rows or self.rows)


WORKLOADS: dict[str, Workload] = {}


def workload(
    name: str, rows: int, quick: int | None = None, outputs: bool = True
) -> Callable[[Recipe], Workload]:
    """Turns a recipe into a workload, and lists it in WORKLOADS."""

    def register(recipe: Recipe) -> Workload:
        if name in WORKLOADS:
            raise ValueError(f"two workloads are called {name}")
        WORKLOADS[name] = Workload(recipe, rows, quick, outputs)
        return WORKLOADS[name]

    return register


def run_parts(
    title: str,
    parts: Sequence[Callable[[Bench], None]],
    parser: argparse.ArgumentParser | None = None,
) -> None:
    """A benchmark's main program: runs all its parts, or those that --only names."""
    named = {part.__name__: part for part in parts}
    parser = parser or argparse.ArgumentParser(description=title)
    parser.add_argument("--only", nargs="+", choices=named, default=named, help="these parts")
    bench = Bench(parser)
    bench.print_heading(title, bench.once(bench.peer(PEER_DESCRIPTION)).report["text"])
    for name in bench.options.only:
        named[name](bench)
