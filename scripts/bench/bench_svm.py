"""Support vector machines against LIBSVM, scikit-learn and Intel's extension, as whole processes.

MERCER_PEER_INTELEX names a Python with scikit-learn-intelex; without it, that part is left out.
"""

import argparse
import math
import os
import random
import re
import shutil
import sys
from pathlib import Path

import numpy as np
from benchlib import CORES, Bench, Job, Result, Words, run_parts, show, workload

GAMMA = 0.05
COSTS = {"a9a": 1, "letter": 10}
SPEED_UPS = {"a9a": 6, "letter": 2}
NU = 0.1
SMALL_ROWS = 1500
MEDIAN_RBF = ("--kernel", "rbf(l=median)")

LOAD = """
import numpy as np
from sklearn.datasets import load_svmlight_files
x, y, test_x, test_y = load_svmlight_files(files)
x, test_x = x.toarray(), test_x.toarray()
"""

INTEL = """
from sklearnex.svm import SVC
x, test_x = x.astype(precision), test_x.astype(precision)
with timed("work"):
    machine = SVC(C=cost, gamma=gamma, cache_size=4000).fit(x, y)
    predictions = machine.predict(test_x)
assert hasattr(machine, "_onedal_estimator"), "the extension fell back on scikit-learn"
np.savez(precision, predictions=predictions, rows=machine.support_, a=machine.dual_coef_[0])
"""

# The objective and the violation of optimality that a two-class answer has in double precision.
AUDIT = """
from sklearn.metrics.pairwise import rbf_kernel
answer = np.load(precision + ".npz")
rows, a = answer["rows"], np.zeros(len(y))
a[rows] = answer["a"]
parts = np.array_split(x, len(y) // 1000 + 1)
residuals = y - np.concatenate([rbf_kernel(part, x[rows], gamma=gamma) @ a[rows] for part in parts])
slack = 1e-6 * cost
rises, falls = a < np.maximum(cost * y, 0) - slack, a > np.minimum(cost * y, 0) + slack
report["objective"] = -a @ (y + residuals) / 2
report["violation"] = residuals[rises].max() - residuals[falls].min()
"""

FOLDS = """
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.svm import SVC
with timed("work"):
    folds = StratifiedKFold(10, shuffle=True, random_state=0)
    report["accuracy"] = cross_val_score(SVC(C=cost, gamma=gamma), x, y, cv=folds).mean()
    SVC(C=cost, gamma=gamma).fit(x, y)
"""

GRID = """
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC
grid = {"C": np.logspace(-2, 4, 7), "gamma": np.logspace(-5, 1, 7)}
search = GridSearchCV(SVC(), grid, n_jobs=cores).fit(x, y)
report["accuracy"] = search.score(test_x, test_y)
"""

ONECLASS = """
from sklearn.svm import OneClassSVM
np.save("peer", OneClassSVM(nu=nu, gamma=gamma, cache_size=4000).fit(x).decision_function(test_x))
"""


def sized(bench: Bench, rows: int) -> int:
    return rows // 8 if bench.options.quick else rows


def labels(path: Path, header: bool) -> list[float]:
    lines = path.read_text().splitlines()[int(header) :]
    return [float(line.split(",")[0]) for line in lines]


def objectives(run: Result) -> list[float]:
    figure = run.report["objective"]
    return figure if isinstance(figure, list) else [figure]


def classifier(command: str, files: list[Path], *options: object) -> Words:
    return [command, files[0], "--kernel", f"rbf(gamma={GAMMA})", *options, "--test", files[1]]


def files_of(words: Words) -> list[Path]:
    """The training and test files of what classifier() gives."""
    return [Path(str(words[1])), Path(str(words[-1]))]


def true_labels(path: Path) -> list[float]:
    return [float(line.split()[0]) for line in path.read_text().splitlines()]


def classify(bench: Bench, name: str, ours: Words) -> None:
    train, test = files_of(ours)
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
    truth = true_labels(test)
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
    classify(bench, "a9a", a9a_job(bench, sized(bench, a9a_job.rows)))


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
    classify(bench, "letter", letter_job(bench, sized(bench, letter_job.rows)))


def both_jobs(bench: Bench) -> dict[str, Words]:
    jobs = {"a9a": a9a_job, "letter": letter_job}
    return {name: job(bench, sized(bench, job.rows)) for name, job in jobs.items()}


def intel(bench: Bench) -> None:
    """Ours is the whole process, and theirs only the fit and the predictions."""
    python = os.environ.get("MERCER_PEER_INTELEX")
    if not python:
        bench.row("scikit-learn-intelex", "", "left out: MERCER_PEER_INTELEX is not set", None)
        return
    for name, words in both_jobs(bench).items():

        def peer(code: str, precision: str, name: str = name, words: Words = words) -> Job:
            names = {"precision": precision, "cost": COSTS[name], "gamma": GAMMA}
            return bench.peer(LOAD + code, None, files=files_of(words), **names)

        theirs = {precision: peer(INTEL, precision) for precision in ("float32", "float64")}
        for job in theirs.values():
            job.command[0] = python
        runs = bench.compare(ours=bench.mercer(*words, "--out", "ours.csv"), **theirs)
        ours, found = runs["ours"], labels(bench.folder / "ours.csv", header=True)
        for precision in theirs:
            what, run = f"{name}, Intel's in {precision}", runs[precision]
            bench.at_least(f"{what}: speed-up", 1, run["seconds.work"], ours.seconds, "s")
            memory = f"{show(run.memory_mb)} and {show(ours.memory_mb)} MiB"
            bench.row(f"{what}: its memory, and ours", "", memory, None)
            expected = np.load(bench.folder / f"{precision}.npz")["predictions"].tolist()
            bench.row(f"{what}: equal labels", "", f"{percent_equal(found, expected):.2f}%", None)
            if len(objectives(ours)) > 1:
                continue
            audit = bench.once(peer(AUDIT, precision))
            for key, form in ("violation", ".2g"), ("objective", ".4f"):
                figures = f"{audit[key]:{form}} and {ours[key]:{form}}"
                bench.row(f"{what}: its true {key}, and ours", "", figures, None)


def log_loss(probabilities: list[dict[float, float]], truth: list[float]) -> float:
    own = [row[label] for row, label in zip(probabilities, truth, strict=True)]
    return -sum(map(math.log, own)) / len(own)


def read_probabilities(path: Path, separator: str | None) -> list[dict[float, float]]:
    """Ours have the heading probability_CLASS, and LIBSVM's just CLASS."""
    names, *rows = (line.split(separator) for line in path.read_text().splitlines())
    classes = {
        column: float(name.removeprefix("probability_"))
        for column, name in enumerate(names)
        if name not in ("prediction", "decision", "labels")
    }
    return [{label: float(row[column]) for column, label in classes.items()} for row in rows]


def probability(bench: Bench) -> None:
    """LIBSVM takes minutes, so each side runs once."""
    for name, words in both_jobs(bench).items():
        train, test = files_of(words)
        flags = ["-b", 1, "-m", 4000, "-g", GAMMA, "-c", COSTS[name]]
        ours = bench.once(bench.mercer(*words, "--probability", "--out", "ours.csv"))
        fit = bench.once(bench.program("svm-train", *flags, train, "peer.model"))
        use = bench.once(bench.program("svm-predict", "-b", 1, test, "peer.model", "peer.txt"))
        found = log_loss(read_probabilities(bench.folder / "ours.csv", ","), true_labels(test))
        expected = log_loss(read_probabilities(bench.folder / "peer.txt", None), true_labels(test))
        what = f"{name}, --probability"
        bench.at_least(f"{what}: speed-up", 5, fit.seconds + use.seconds, ours.seconds, "s")
        bench.at_most(f"{what}: log loss over LIBSVM's", 1.05, found, expected)


def oneclass(bench: Bench) -> None:
    """The peer is LIBSVM inside scikit-learn, as svm-predict writes no decisions. Two answers that
    each violate optimality by the tolerance may differ by about twice that."""
    files = letter_files(bench, sized(bench, letter_job.rows))
    runs = bench.compare(
        ours=bench.mercer(*classifier("oneclass", files, "--nu", NU), "--out", "ours.npy"),
        peer=bench.peer(LOAD + ONECLASS, files=files, nu=NU, gamma=GAMMA),
    )
    apart = np.abs(np.load(bench.folder / "ours.npy")[:, 1] - np.load(bench.folder / "peer.npy"))
    bench.at_most("letter, oneclass: largest difference in a decision", 2e-3, apart.max())
    times = f"{show(runs['ours'].seconds)} and {show(runs['peer'].seconds)} s"
    bench.row("letter, oneclass: time, and scikit-learn's", "", times, None)


@workload("svc_folds", rows=SMALL_ROWS, quick=SMALL_ROWS)
def folds_job(bench: Bench, rows: int) -> Words:
    return classifier("svc", letter_files(bench, rows), "--cost", COSTS["letter"], "--folds", 10)


@workload("svc_folds_digits", rows=SMALL_ROWS)
def digits_job(bench: Bench, rows: int) -> Words:
    model = ("--kernel", "rbf(l=49.2)", "--cost", 10)
    return ["svc", bench.rows("digits.csv", 0, rows), *model, "--folds", 10]


def small(bench: Bench) -> None:
    """On one core each; ours is the whole process, and theirs only the fits."""
    words = folds_job(bench)
    runs = bench.compare(
        ours=bench.mercer(*words[:-2], threads=1),
        peer=bench.peer(LOAD + FOLDS, 1, files=files_of(words), cost=COSTS["letter"], gamma=GAMMA),
    )
    ours, peer = runs["ours"], runs["peer"]
    what = "letter, 1,500 rows, --folds 10"
    bench.at_least(f"{what}: speed-up on one core", 1, peer["seconds.work"], ours.seconds, "s")
    accuracies = f"{ours['cv_accuracy']:.2%} and {peer['accuracy']:.2%}"
    bench.row(f"{what}: accuracy, and scikit-learn's", "", accuracies, None)


def tuning(bench: Bench) -> None:
    files = letter_files(bench, sized(bench, SMALL_ROWS))
    runs = bench.compare(
        ours=bench.mercer(
            "svc", files[0], *MEDIAN_RBF, "--cost", 1, "--optimize", "--test", files[1]
        ),
        peer=bench.peer(LOAD + GRID, files=files, cores=CORES),
    )
    ours, peer = runs["ours"], runs["peer"]
    share = peer["accuracy"]
    noise = math.sqrt(share * (1 - share) / len(true_labels(files[1])))
    what = "letter, --optimize beside GridSearchCV"
    bench.at_least(f"{what}: speed-up", 3, peer.seconds, ours.seconds, "s")
    least = 100 * (share - noise)
    what += f": accuracy, within a standard error of its {share:.2%}"
    bench.at_least(what, least, 100 * ours["test.accuracy"], unit="%")


def housing(bench: Bench) -> None:
    words: Words = [bench.data("california_housing.csv"), "--target", "median_house_value"]
    words += ["--one-hot", "ocean_proximity", "--missing", "drop", "--standardize"]
    words += [*MEDIAN_RBF, "--holdout", 0.2, "--optimize", "--tune-rows", sized(bench, 2000)]
    words += ["--train-rows", 2000] if bench.options.quick else []
    svr = bench.once(bench.mercer("svr", *words))
    upper = bench.once(bench.mercer("quantile", *words, "--tau", 0.9))
    bench.at_least("California housing, svr: R²", 0.72, svr["test.r2"])
    coverage = upper["test.coverage"]
    what = "California housing, quantile --tau 0.9: coverage"
    bench.row(what, "0.87 to 0.93", show(coverage), 0.87 <= coverage <= 0.93)
    times = f"{show(svr.seconds)} and {show(upper.seconds)} s"
    bench.row("California housing: their times", "", times, None)


# These two have no peer, and so no part.
@workload("logistic_two", rows=12_000, quick=4_000)
def two_class_logistic_job(bench: Bench, rows: int) -> Words:
    return classifier("logistic", a9a_files(bench, rows), "--lambda", 1)


@workload("logistic_many", rows=6_000, quick=1_500)
def many_class_logistic_job(bench: Bench, rows: int) -> Words:
    return classifier("logistic", letter_files(bench, rows), "--lambda", 1)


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
    return ["svc", path, "--kernel", "rbf(gamma=0.02)", "--cost", 1, "--memory", "1G"]


def wide(bench: Bench) -> None:
    run = bench.once(bench.mercer(*wide_job(bench, sized(bench, wide_job.rows))))
    bench.at_most("wide sparse file, --memory 1G: memory", 1024, run.memory_mb, unit="MiB")
    bench.row("wide sparse file: time", "", f"{show(run.seconds)} s", None)


if __name__ == "__main__":
    if not shutil.which("svm-train"):
        sys.exit("svm-train is needed: install libsvm-tools")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="an eighth of the rows, to try it")
    run_parts(
        "Support vector machines",
        [a9a, letter, wide, intel, probability, oneclass, small, tuning, housing],
        parser,
    )
