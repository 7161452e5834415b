"""Support vector machines against LIBSVM's svm-train and svm-predict, as whole processes."""

import random
import re
import shutil
import sys
from pathlib import Path

from benchlib import CORES, Bench, Result, run_parts, show

SPEED_UPS = {"a9a": 6, "letter": 2}


def labels(path: Path, header: bool) -> list[float]:
    lines = path.read_text().splitlines()[int(header) :]
    return [float(line.split(",")[0]) for line in lines]


def objectives(run: Result) -> list[float]:
    figure = run.report["objective"]
    return figure if isinstance(figure, list) else [figure]


def classify(bench: Bench, name: str, files: list[Path], gamma: float, cost: float) -> None:
    train, test = files
    flags = ["-m", 4000, "-g", gamma, "-c", cost]
    ours = ["svc", train, "--kernel", f"rbf(gamma={gamma})", "--cost", cost, "--test", test]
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


def a9a(bench: Bench) -> None:
    classify(bench, "a9a", [bench.data("a9a"), bench.data("a9a.t")], gamma=0.05, cost=1)


def letter(bench: Bench) -> None:
    lines = []
    for line in bench.data("letter.csv").read_text().splitlines()[1:]:
        label, *values = line.replace('"', "").split(",")
        entries = (f"{index}:{value}" for index, value in enumerate(values, 1))
        lines.append(f"{ord(label) - ord('A') + 1} {' '.join(entries)}\n")
    files = [bench.folder / "letter", bench.folder / "letter.t"]
    files[0].write_text("".join(lines[:16_000]))
    files[1].write_text("".join(lines[16_000:]))
    classify(bench, "letter", files, gamma=0.05, cost=10)


def wide(bench: Bench) -> None:
    """20,000 rows with 50 of a million indices set; ten come from a range that the class picks."""
    generator = random.Random(0)
    path = bench.folder / "wide"
    with path.open("w") as file:
        for row in range(20_000):
            first = 1 + 1000 * (row % 2)
            indices = generator.sample(range(first, first + 1500), 10)
            indices += generator.sample(range(3000, 1_000_001), 40)
            print(row % 2, *(f"{index}:1" for index in sorted(indices)), file=file)
    run = bench.once(bench.mercer("svc", path, "--kernel", "rbf(gamma=0.02)", "--memory", "1G"))
    bench.at_most("wide sparse file, --memory 1G: memory", 1024, run.memory_mb, unit="MiB")
    bench.row("wide sparse file: time", "", f"{show(run.seconds)} s", None)


if __name__ == "__main__":
    if not shutil.which("svm-train"):
        sys.exit("svm-train is needed: install libsvm-tools")
    run_parts("Support vector machines", [a9a, letter, wide])
