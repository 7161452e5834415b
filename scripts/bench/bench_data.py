"""Reading a large table beside pandas, joining by id, and the memory of a precomputed kernel."""

import random

from benchlib import Bench, Words, run_parts, show, workload

SMALL_FIT = ("--kernel", "rbf(l=1.27)", "--lambda", 1, "--train-rows", 100)

READ_CSV = """
    import pandas as pd
    with timed("read"):
        pd.read_csv(table)
"""


@workload("csv", rows=950_000, quick=950_000, outputs=False)
def reading_job(bench: Bench, rows: int) -> Words:
    """The fit is on 100 rows; `seconds.read` covers parsing and spreading all of them."""
    bench.once(bench.mercer("generate", "friedman", "--rows", rows, "--out", "table.csv"))
    return ["krr", "table.csv", *SMALL_FIT]


def reading(bench: Bench) -> None:
    results = []
    for rows in (reading_job.rows // 10, reading_job.rows):
        runs = bench.compare(
            ours=bench.mercer(*reading_job(bench, rows)),
            peer=bench.peer(READ_CSV, table="table.csv"),
        )
        results.append(runs["ours"])
    small, large = results
    size = (bench.folder / "table.csv").stat().st_size / 1e6
    what = f"a {size:.0f} MB CSV, speed-up over `pandas.read_csv`"
    bench.at_least(what, 1, runs["peer"]["seconds.read"], large["seconds.read"], "s")
    times = f"{show(large['seconds.read'])} / {show(small['seconds.read'])} s"
    memory = f"{show(large.memory_mb)} / {show(small.memory_mb)} MiB"
    bench.row("the same over a tenth of the rows", "", f"{times}, {memory}", None)


def joining(bench: Bench) -> None:
    """`seconds.read` covers both files, and the join unless the rows pair by position."""
    rows = 1_000_000
    rng = random.Random(0)
    ids = [f"line_{i:07d}" for i in range(rows)]
    with (bench.folder / "points.csv").open("w") as file:
        file.write("line,a,b,c\n")
        file.writelines(
            f"{name},{rng.random():.6f},{rng.random():.6f},{rng.random():.6f}\n" for name in ids
        )
    rng.shuffle(ids)
    with (bench.folder / "records.csv").open("w") as file:
        file.write("line,y\n")
        file.writelines(f"{name},{rng.gauss(0, 1):.6f}\n" for name in ids)
    files = ("points.csv", "--id", "line", "--target-file", "records.csv", "--target", "y")
    fit = ("krr", *files, *SMALL_FIT)
    for ranks in (1, 2):
        runs = bench.compare(
            joined=bench.mercer(*fit, ranks=ranks),
            paired=bench.mercer(*fit, "--join", "none", ranks=ranks),
        )
        what = f"joining 1,000,000 shuffled ids, over reading both files (ranks: {ranks})"
        bench.at_most(what, 2, runs["joined"]["seconds.read"], runs["paired"]["seconds.read"], "s")


@workload("precomputed", rows=16_000)
def precomputed_job(bench: Bench, rows: int) -> Words:
    train = bench.rows("kin40k.csv", 0, rows)
    kernel = ("--target", 9, "--kernel", "rbf(gamma=0.15)")
    bench.once(bench.mercer("gram", train, *kernel, "--out", "k.npy", ranks=2))
    targets = ("--target-file", train, "--target", 9)
    return ["krr", "k.npy", "--kernel", "precomputed", *targets, "--lambda", 0.01]


def precomputed(bench: Bench) -> None:
    fit = precomputed_job(bench)
    size = (bench.folder / "k.npy").stat().st_size / 2**20
    for solver in ("cholesky", "auto"):
        run = bench.once(bench.mercer(*fit, "--solver", solver, ranks=4))
        what = f"precomputed, n = 16,000, 4 ranks, `{solver}`: largest rank over the file"
        bench.at_most(what, 0.3, run["largest_rank_rss_mb"], size, "MiB")


if __name__ == "__main__":
    run_parts("Data", [reading, joining, precomputed])
