"""Support vector machines against LIBSVM's svm-train and svm-predict, as whole processes."""

import random
import re
import shutil
import sys
from pathlib import Path

from benchlib import CORES, Bench, Result, Words, run_parts, show, workload

GAMMA = 0.05
COSTS = {"a9a": 1, "letter": 10}
SPEED_UPS = {"a9a": 6, "letter": 2}


def labels(path: Path, header: bool) -> list[float]:
    lines = path.read_text().splitlines()[int(header) :]
    return [float(line.split(",")[0]) for line in lines]


def objectives(run: Result) -> list[float]:
    figure = run.report["objective"]
    return figure if isinstance(figure, list) else [figure]


def classifier(command: str, files: list[Path], *options: object) -> Words:
    return [command, files[0], "--kernel", f"rbf(gamma={GAMMA})", *options, "--test", files[1]]


def classify(bench: Bench, name: str, ours: Words) -> None:
    """`ours` comes from classifier(), so its files are the second word and the last."""
    train, test = ours[1], Path(str(ours[-1]))
    flags = ["-m", 4000, "-g", GAMMA, "-c", COSTS[name]]
    runs = bench.compare(
        train=bench.program("svm-train", *flags, train, "peer.model"),
        predict=bench.program("svm-predict", test, "peer.model", "peer.txt"),
        threads=bench.mercer(*ours, "--model", "m.h5", "--out", "threads.csv"),
        ranks=bench.mercer(*ours, "--model", "m.h5", "--out", "ranks.csv", ranks=CORES),
    )
    seconds = runs["train"].seconds + runs["predict"].seconds
    printed = re.findall(r"obj = (\S+),", runs["train"].runs[-1].stdout)
    expected = labels(bench.folder / "peer.txt", header=False)
    truth = [float(line.split()[0]) for line in test.read_text().splitlines()]
    for way in ("threads", "ranks"):
        what, run = f"{name}, {CORES} {way}", runs[way]
        found = labels(bench.folder / f"{way}.csv", header=True)
        error = abs(sum(objectives(run)) / sum(map(float, printed)) - 1)
        bench.at_least(f"{what}: speed-up", SPEED_UPS[name], seconds, run.seconds, "s")
        bench.at_most(f"{what}: relative difference in the objective", 1e-4, error)
        bench.at_least(f"{what}: equal labels", 99.7, percent_equal(found, expected), unit="%")
        accuracies = f"{percent_equal(found, truth):.2f}% and {percent_equal(expected, truth):.2f}%"
        bench.row(f"{what}: accuracy, and LIBSVM's", "", accuracies, None)
        memory = f"{show(run.memory_mb)} and {show(runs['train'].memory_mb)} MiB"
        bench.row(f"{what}: memory, and LIBSVM's", "", memory, None)


def percent_equal(first: list[float], second: list[float]) -> float:
    return 100 * sum(a == b for a, b in zip(first, second, strict=True)) / len(first)


def a9a_files(bench: Bench, rows: int) -> list[Path]:
    return [bench.rows("a9a", 0, rows), bench.rows("a9a.t", 0, (rows + 1) // 2)]


@workload("svc_two", rows=32_561, quick=16_000)
def a9a_job(bench: Bench, rows: int) -> Words:
    return classifier("svc", a9a_files(bench, rows), "--cost", COSTS["a9a"])


def a9a(bench: Bench) -> None:
    classify(bench, "a9a", a9a_job(bench))


def letter_files(bench: Bench, rows: int) -> list[Path]:
    lines = []
    for line in bench.data("letter.csv").read_text().splitlines()[1:]:
        label, *values = line.replace('"', "").split(",")
        entries = (f"{index}:{value}" for index, value in enumerate(values, 1))
        lines.append(f"{ord(label) - ord('A') + 1} {' '.join(entries)}\n")
    files = [bench.folder / "letter", bench.folder / "letter.t"]
    files[0].write_text("".join(lines[:rows]))
    files[1].write_text("".join(lines[16_000:]))
    return files


@workload("svc_many", rows=16_000, quick=16_000)
def letter_job(bench: Bench, rows: int) -> Words:
    return classifier("svc", letter_files(bench, rows), "--cost", COSTS["letter"])


def letter(bench: Bench) -> None:
    classify(bench, "letter", letter_job(bench))


# These two have no peer, and so no part.
@workload("logistic_two", rows=12_000, quick=4_000)
def two_class_logistic_job(bench: Bench, rows: int) -> Words:
    return classifier("logistic", a9a_files(bench, rows))


@workload("logistic_many", rows=6_000, quick=1_500)
def many_class_logistic_job(bench: Bench, rows: int) -> Words:
    return classifier("logistic", letter_files(bench, rows))


@workload("svc_sparse", rows=20_000)
def wide_job(bench: Bench, rows: int) -> Words:
    """Rows with 50 of a million indices set; ten come from a range that the class picks."""
    generator = random.Random(0)
    path = bench.folder / "wide"
    with path.open("w") as file:
        for row in range(rows):
            first = 1 + 1000 * (row % 2)
            indices = generator.sample(range(first, first + 1500), 10)
            indices += generator.sample(range(3000, 1_000_001), 40)
            print(row % 2, *(f"{index}:1" for index in sorted(indices)), file=file)
    return ["svc", path, "--kernel", "rbf(gamma=0.02)", "--memory", "1G"]


def wide(bench: Bench) -> None:
    run = bench.once(bench.mercer(*wide_job(bench)))
    bench.at_most("wide sparse file, --memory 1G: memory", 1024, run.memory_mb, unit="MiB")
    bench.row("wide sparse file: time", "", f"{show(run.seconds)} s", None)


if __name__ == "__main__":
    if not shutil.which("svm-train"):
        sys.exit("svm-train is needed: install libsvm-tools")
    run_parts("Support vector machines", [a9a, letter, wide])
