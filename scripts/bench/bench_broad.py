"""Every estimator and call that scikit-learn has too, on the cases of benchcases.py."""

import argparse
import importlib
import re
import statistics
import sys
import time
import warnings
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from benchlib import Bench, run_parts, show

LEAST_RATIO = 0.8
SHORT = 0.25  # seconds: a case repeats until it has taken so long
LONG = 6  # and a case that takes so long runs once
SETTLING = 0.15  # for the other side's threads to stop spinning

# The command that does an estimator's job, and the estimator's method that gives its output.
COMMANDS = {
    "KernelRidge": ("krr --lambda 1 --no-intercept", "predict"),
    "SVC": ("svc --cost 1", "decision_function"),
    "SVR": ("svr --cost 1 --epsilon 0.1", "predict"),
    "OneClassSVM": ("oneclass --nu 0.5", "decision_function"),
    "KernelPCA": ("kpca --components 5", "transform"),
}
UNSUPERVISED = ("OneClassSVM", "KernelPCA")
KERNELS = {
    "linear": "linear",
    "poly": "poly(degree=3,gamma={gamma},coef0=1)",
    "rbf": "rbf(gamma={gamma})",
}

SCRIPT = """
    import importlib
    import numpy as np

    def read(path, width=None):
        if path.endswith(".svm"):
            from sklearn.datasets import load_svmlight_file
            X, y = load_svmlight_file(path, n_features=width, zero_based=False)
            X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
            return X, y
        table = np.load(path)
        return table[:, :-1], table[:, -1]

    module = {"KernelRidge": "kernel_ridge", "KernelPCA": "decomposition"}.get(name, "svm")
    estimator = getattr(importlib.import_module(f"sklearn.{module}"), name)
    components = [5] if name == "KernelPCA" else []
    X, y = read(train)
    model = estimator(*components, kernel=kernel, gamma=gamma, coef0=1).fit(X, y)
    np.save("peer.npy", getattr(model, method)(read(test, X.shape[1])[0]))
"""


@dataclass
class Timing:
    case: str
    call: str
    rows: int
    ours: float
    theirs: float

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours

    def __str__(self) -> str:
        return f"{self.case}: {self.call}"


def import_package(bench: Bench) -> Any:
    sys.path.insert(0, str(bench.binary.parent / "python"))
    warnings.simplefilter("ignore")
    return importlib.import_module("mercer")


def run_calls(subject: Any, shape: Any, side: Any, seconds: dict[str, list[float]]) -> list[Any]:
    """Makes each call once, or several times if it is on one row. Returns their answers."""
    d = importlib.import_module("benchcases").data(shape)
    model = subject.make(side, shape)
    answers = []
    for name, call in subject.calls.items():
        for _ in range(5 if name.startswith("one") else 1):
            start = time.perf_counter()
            answer = call(model, d)
            seconds[name].append(time.perf_counter() - start)
        answers.append(answer)
    return answers


def compare_answers(subject: Any, shape: Any, answers: dict[str, tuple[Any, Any]]) -> list[str]:
    """scikit-learn computes in single precision where its input has that."""
    tolerance = max(subject.tolerance, 0.02) if shape.storage == "float32" else subject.tolerance
    return [
        f"{subject.name}, {shape}: {name} by {subject.difference(own, other):.2g}"
        for name, (own, other) in answers.items()
        if isinstance(own, np.ndarray)
        and len(own) > 1
        and not subject.difference(own, other) <= tolerance
    ]


def time_case(bench: Bench, subject: Any, shape: Any, sides: Any) -> tuple[list[Timing], list[str]]:
    seconds: list[dict[str, list[float]]] = [defaultdict(list) for _ in sides]
    importlib.import_module("benchcases").data(shape)
    start = time.perf_counter()
    rounds = 0
    while True:
        answers = []
        for side, own in zip(sides, seconds, strict=True):
            if shape.rows > 100:
                time.sleep(SETTLING)
            answers.append(run_calls(subject, shape, side, own))
        rounds += 1
        spent = time.perf_counter() - start
        if spent > LONG or (spent > SHORT and rounds >= bench.options.repeats):
            break
    case = f"{subject.name}, {shape}"
    timings = [
        Timing(case, call, shape.rows, *(statistics.median(own[call]) for own in seconds))
        for call in subject.calls
    ]
    pairs = dict(zip(subject.calls, zip(*answers, strict=True), strict=True))
    return timings, compare_answers(subject, shape, pairs)


def summarize(bench: Bench, what: str, timings: list[Timing]) -> None:
    for timing in sorted(timings, key=lambda timing: timing.ratio):
        if timing.ratio < LEAST_RATIO:
            bench.at_least(str(timing), LEAST_RATIO, 1e3 * timing.theirs, 1e3 * timing.ours, "ms")
    least = min(timing.ratio for timing in timings)
    bench.at_least(f"{what}: the least of {len(timings)} speed-ups", LEAST_RATIO, least)
    whole = [timing for timing in timings if not timing.call.startswith("one")]
    groups = (
        ("at 100 rows", 1.2, [t for t in whole if t.rows == 100]),
        ("from 2,000 rows", 3, [t for t in whole if t.rows > 100]),
        ("of predicting one row", 1, [t for t in timings if t.call.startswith("one")]),
    )
    for name, target, group in groups:
        if group:
            bench.at_least(f"the median {name}", target, statistics.median(t.ratio for t in group))


def python(bench: Bench) -> None:
    cases = importlib.import_module("benchcases")
    sides = import_package(bench), cases.PEER
    timings, differences = [], []
    for subject in cases.SUBJECTS:
        for shape in subject.shapes():
            if not re.search(bench.options.match, f"{subject.name}, {shape}"):
                continue
            try:
                own, different = time_case(bench, subject, shape, sides)
            except ValueError as error:
                differences.append(f"{subject.name}, {shape}: {error}")
                continue
            timings += own
            differences += different
            ratios = (f"{t.call} {show(t.ratio)} ({show(1e3 * t.ours)} ms)" for t in own)
            print(f"{own[0].case}: {', '.join(ratios)}", file=sys.stderr, flush=True)
    for text in differences:
        bench.row(text, "the peer's answer", "another", False)
    summarize(bench, "Python", timings)


def write_table(bench: Bench, name: str, X: Any, y: np.ndarray, storage: str) -> str:
    """Sparse rows go in LIBSVM's format, and others in NumPy's."""
    if storage == "sparse":
        datasets = importlib.import_module("sklearn.datasets")
        datasets.dump_svmlight_file(X, y, str(bench.folder / f"{name}.svm"), zero_based=False)
        return f"{name}.svm"
    np.save(bench.folder / f"{name}.npy", np.c_[X, y].astype(X.dtype))
    return f"{name}.npy"


def command(bench: Bench) -> None:
    """Each side reads the files, fits, and writes its answers. Both are whole processes."""
    cases = importlib.import_module("benchcases")
    subjects = {subject.name: subject for subject in cases.SUBJECTS}
    timings = []
    for name, (words, method) in COMMANDS.items():
        for shape in subjects[name].shapes():
            case = f"{words.split()[0]}, {shape}"
            if shape.kernel not in KERNELS or not re.search(bench.options.match, case):
                continue
            d = cases.data(shape)
            y = d.labels[2] if name == "SVC" else d.y
            train = write_table(bench, "train", d.X, y, shape.storage)
            test = write_table(bench, "test", d.test, y[: d.test.shape[0]], shape.storage)
            gamma = 1 / shape.features
            kernel = KERNELS[shape.kernel].format(gamma=gamma)
            ours = [*words.split(), train, "--kernel", kernel, "--test", test, "--out", "ours.npy"]
            if name in UNSUPERVISED and shape.storage != "sparse":
                ours += ["--drop", shape.features + 1]
            names = {"name": name, "method": method, "kernel": shape.kernel, "gamma": gamma}
            runs = bench.compare(
                ours=bench.mercer(*ours), peer=bench.peer(SCRIPT, train=train, test=test, **names)
            )
            seconds = runs["ours"].seconds, runs["peer"].seconds
            timings.append(Timing(case, "whole", shape.rows, *seconds))
            own, other = (np.load(bench.folder / f"{side}.npy") for side in ("ours", "peer"))
            own = own[:, -1] if other.ndim == 1 else own
            for text in compare_answers(subjects[name], shape, {method: (own, other)}):
                bench.row(text, "the peer's answer", "another", False)
    summarize(bench, "the command", timings)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--match", default="", help="only the cases whose names this pattern finds")
    run_parts("Beside scikit-learn", [python, command], parser)
