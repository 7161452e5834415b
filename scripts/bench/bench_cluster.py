"""Plans against real runs, two ranks against one, and what oversubscribed ranks can show."""

import argparse
import math
import re
import statistics
import subprocess
from pathlib import Path

from benchlib import ROOT, Bench, Job, Result, run_parts, show

KERNEL = "rbf(l=1)"
MODEL = ("--kernel", KERNEL, "--lambda", 0.01)


def table(bench: Bench, rows: int) -> Path:
    path = bench.folder / f"friedman_{rows}.npy"
    bench.once(bench.program(bench.binary, "generate", "friedman", "--rows", rows, "--out", path))
    return path


def fit(bench: Bench, data: Path, solver: str, *more: object, ranks: int) -> Job:
    return bench.mercer("krr", data, *MODEL, "--solver", solver, *more, ranks=ranks, threads=1)


def plan_row(
    bench: Bench, what: str, planned: float, measured: float, unit: str, most: float
) -> None:
    error = planned / measured - 1
    figures = f"{error:+.1%} ({show(planned)} / {show(measured)} {unit})"
    bench.row(f"planned against measured {what}", f"within {most:.0%}", figures, abs(error) <= most)


def memory_row(bench: Bench, what: str, planned: Result, real: Result) -> None:
    figures = (planned["planned_memory_mb"], real["peak_rss_mb"])
    plan_row(bench, f"memory, {what}, n = {real['n']:,.0f}", *figures, "MiB", 0.15)


def plan(bench: Bench) -> None:
    data = table(bench, bench.options.rows or 12_000)
    for solver in ("cholesky", "mixed", "cg"):
        runs = bench.compare(
            plan=fit(bench, data, solver, "--dry-run", ranks=2),
            real=fit(bench, data, solver, ranks=2),
        )
        memory_row(bench, f"`{solver}`", runs["plan"], runs["real"])
        if solver == "cholesky":
            seconds = (runs["plan"]["planned_seconds"], runs["real"]["seconds.total"])
            plan_row(bench, "time, `cholesky`", *seconds, "s", 0.30)


def plan_others(bench: Bench) -> None:
    """Memory hardly varies between runs, so each is run once."""
    data = table(bench, bench.options.rows or 10_000)
    for words in (
        "krr --lambda 0.01",
        "krr --lambda 0.01 --centers 2000",
        "gp --noise 0.1 --mean average",
        "huber --lambda 1 --delta 1",
        "svr --cost 1 --epsilon 0.1",
        "kpca --target 11 --components 20",
        "kpca --target 11 --components 20 --solver dense",
    ):
        command, *options = words.split()
        kernel = f"1*{KERNEL}" if command == "gp" else KERNEL
        planned, real = (
            bench.once(bench.mercer(command, data, "--kernel", kernel, *options, *more, ranks=2))
            for more in (["--dry-run"], [])
        )
        memory_row(bench, f"`{words}` ({real.report['solver']})", planned, real)


def efficiency(bench: Bench) -> None:
    rows = bench.options.rows or 14_000
    data = table(bench, rows)
    runs = bench.compare(
        one=fit(bench, data, "cholesky", ranks=1), two=fit(bench, data, "cholesky", ranks=2)
    )
    what = f"efficiency from 1 to 2 ranks, `cholesky`, n = {rows:,}, whole run"
    bench.at_least(what, 0.85, runs["one"].seconds, 2 * runs["two"].seconds, "core s")


def balance(bench: Bench) -> None:
    rows = bench.options.rows or 20_000
    run = bench.once(fit(bench, table(bench, rows), "cholesky", ranks=16))
    what = f"largest over mean memory per rank, 16 ranks, n = {rows:,}"
    bench.at_most(what, 1.25, run["largest_rank_rss_mb"], run["peak_rss_mb"] / 16, "MiB")


def watch(bench: Bench, job: Job, counter: Path) -> tuple[list[float], list[float], float]:
    """Each rank's bytes sent and flops done, and the mean number of messages."""
    flops = job.report.with_suffix(".flops")
    job.variables |= {
        "OMPI_MCA_pml": "ob1,monitoring",
        "OMPI_MCA_pml_monitoring_enable": "1",  # with the messages inside collectives
        "OMPI_MCA_pml_monitoring_enable_output": "3",
        "OMPI_MCA_pml_monitoring_filename": str(job.report),
        "MERCER_FLOPS_FILE": str(flops),
    }
    job.command[:0] = ["env", f"LD_PRELOAD={counter}"]
    bench.once(job)
    sent = [
        re.findall(r"^E\t\d+\t\d+\t(\d+) bytes\t(\d+) msgs", path.read_text(), re.MULTILINE)
        for path in bench.folder.glob(f"{job.report.name}.*.prof")
    ]
    if not sent:
        raise SystemExit("counting bytes needs Open MPI's monitoring components")
    return (
        [sum(float(size) for size, _ in peers) for peers in sent],
        [float(word) for word in flops.read_text().split()],
        statistics.mean(sum(int(count) for _, count in peers) for peers in sent),
    )


def traffic(bench: Bench) -> None:
    rows = bench.options.rows or 6_000
    data = table(bench, rows)
    counter = bench.folder / "count_flops.so"
    source = ROOT / "tests/support/preload/count_flops.c"
    build = ["cc", "-D_GNU_SOURCE", "-fopenmp", "-shared", "-fPIC", str(source), "-ldl"]
    subprocess.run([*build, "-o", str(counter)], check=True)
    means = {}
    for ranks in (4, 16, 36, 64):
        job = fit(bench, data, "cholesky", ranks=ranks)
        sent, flops, messages = watch(bench, job, counter)
        means[ranks] = mean = statistics.mean(sent)
        bench.row(
            f"per rank on {ranks} ranks, `cholesky`, n = {rows:,}",
            "",
            f"{show(mean / 1e6)} MB sent, which is {mean * math.sqrt(ranks) / rows**2:.1f} n²/√p, "
            f"in {show(messages)} messages; largest over mean: bytes {max(sent) / mean:.2f}, "
            f"flops {max(flops) * ranks / sum(flops):.2f}",
            None,
        )
    # A rank sends nothing to itself, so on few ranks the 1 - 1/√p hides the slope.
    for what, fall in (
        ("bytes sent per rank", means[64] / means[4]),
        ("the same, divided by 1 − 1/√p", means[64] / means[4] * (1 - 1 / 2) / (1 - 1 / 8)),
    ):
        power = math.log(fall) / math.log(64 / 4)
        met = abs(power + 0.5) <= 0.1
        bench.row(f"{what}, from 4 to 64 ranks", "about p^-0.5", f"p^{power:.2f}", met)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, help="in place of each part's own size")
    run_parts("On a cluster", [plan, plan_others, efficiency, balance, traffic], parser)
