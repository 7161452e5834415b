"""Every supervised command with no options, beside scikit-learn's grid search.

The suite `public` is the public data. The suite `other` holds tables that the defaults were not
tuned to, so look at its results to judge a recipe, and not while choosing one.
"""

import argparse
import json
import statistics
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from benchlib import Bench, Job, run_parts
from benchtables import SOURCES, SUITES, Table

MOST_ROWS = 2_000
TEST_SHARE = 0.2
OUTLIER_SHARE = 0.05

REGRESSORS = {name: [name] for name in ("krr", "gp", "svr", "huber", "quantile")}
CLASSIFIERS = {
    "krr-classify": ["krr", "--classify"],
    "svc": ["svc"],
    "logistic": ["logistic"],
    "fisher": ["fisher"],
}
COMMANDS = REGRESSORS | CLASSIFIERS

GRID_SEARCH = """
import joblib
import numpy as np
from sklearn.datasets import load_svmlight_files
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

if train.endswith(".libsvm"):
    x, y, new, truth = load_svmlight_files([train, test])
    x, new = x.toarray(), new.toarray()
else:
    rows, new_rows = (np.loadtxt(path, delimiter=",") for path in (train, test))
    x, y, new, truth = rows[:, :-1], rows[:, -1], new_rows[:, :-1], new_rows[:, -1]

grid = {"gamma": 4.0 ** np.arange(-3, 3) / x.shape[1]}
if classes:
    model, scoring, center = SVC(), "accuracy", 0
    grid["C"] = 4.0 ** np.arange(-1, 5)
else:
    model, scoring, center = KernelRidge(kernel="rbf"), "neg_mean_squared_error", y.mean()
    grid["alpha"] = 10.0 ** np.arange(-4, 2)

# Starting the workers, and their imports, are kept out of the time.
joblib.Parallel(n_jobs=-1)(joblib.delayed(type(model))() for _ in range(4 * joblib.cpu_count()))
with timed("search"):
    scaler = StandardScaler().fit(x)
    search = GridSearchCV(model, grid, scoring=scoring, cv=5, n_jobs=-1)
    search.fit(scaler.transform(x), y - center)
    report["predictions"] = search.predict(scaler.transform(new)) + center
report["chosen"] = search.best_params_
"""


@dataclass
class Split:
    train: Path
    test: Path
    peer: Path  # where the peer's score is kept
    classes: bool


@cache
def whole_table(bench: Bench, name: str) -> Table:
    return SOURCES[name].read(bench)


def split_rows(x: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The training and the test rows.

    Identical rows stay on one side. They also follow each other, so that the peer's folds, which
    are runs of rows, do not part them.
    """
    rng = np.random.default_rng(seed)
    rows = rng.permutation(len(x))[:MOST_ROWS]
    _, group = np.unique(x[rows], axis=0, return_inverse=True)
    place = rng.permutation(len(rows))[group.ravel()]
    held_out = place < np.quantile(place, TEST_SHARE)
    order = np.argsort(place, kind="stable")
    return rows[order][~held_out[order]], rows[order][held_out[order]]


def write_table(path: Path, x: np.ndarray, y: np.ndarray) -> None:
    lines = []
    for features, target in zip(x.tolist(), y.tolist(), strict=True):
        if path.suffix == ".libsvm":
            pairs = [f"{j}:{value}" for j, value in enumerate(features, start=1) if value != 0]
            lines.append(" ".join([str(target), *pairs]))
        else:
            cells = [str(value).removesuffix(".0") for value in (*features, target)]
            lines.append(",".join(cells))
    path.write_text("\n".join(lines) + "\n")


def read_csv(path: Path) -> Table:
    rows = np.loadtxt(path, delimiter=",")
    return Table(rows[:, :-1], rows[:, -1])


def targets_in(path: Path) -> np.ndarray:
    if path.suffix == ".libsvm":
        return np.array([float(line.split()[0]) for line in path.read_text().splitlines()])
    return read_csv(path).y


def split_of(bench: Bench, name: str, seed: int) -> Split:
    """Writes the split's files, unless they were kept."""
    folder = (bench.options.keep or bench.folder).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    suffix = "libsvm" if SOURCES[name].sparse else "csv"
    split = Split(
        train=folder / f"{name}_{seed}_train.{suffix}",
        test=folder / f"{name}_{seed}_test.{suffix}",
        peer=folder / f"{name}_{seed}_peer.json",
        classes=SOURCES[name].classes,
    )
    if not split.test.exists():
        table = whole_table(bench, name)
        train, test = split_rows(table.x, seed)
        write_table(split.train, table.x[train], table.y[train])
        write_table(split.test, table.x[test], table.y[test])
    return split


def table_names(bench: Bench) -> list[str]:
    return [name for word in bench.options.tables for name in SUITES.get(word, [word])]


def commands_for(bench: Bench, name: str) -> list[str]:
    suitable = CLASSIFIERS if SOURCES[name].classes else REGRESSORS
    return [command for command in suitable if command in bench.options.commands]


def our_job(bench: Bench, command: str, train: Path, test: Path) -> Job:
    files = (train, "--test", test, "--out", "predictions.csv")
    return bench.mercer(*COMMANDS[command], *files, ranks=bench.options.ranks)


def our_predictions(bench: Bench, command: str, train: Path, test: Path) -> np.ndarray:
    bench.once(our_job(bench, command, train, test))
    return np.loadtxt(bench.folder / "predictions.csv", delimiter=",", skiprows=1, usecols=0)


def peer_job(bench: Bench, split: Split) -> Job:
    return bench.peer(GRID_SEARCH, train=split.train, test=split.test, classes=split.classes)


def score(split: Split, predictions: np.ndarray) -> float:
    """The accuracy or the RMSE on the test rows."""
    truth = targets_in(split.test)
    if split.classes:
        return float(np.mean(predictions == truth))
    return float(np.sqrt(np.mean((predictions - truth) ** 2)))


@cache
def our_score(bench: Bench, command: str, name: str, seed: int) -> float:
    split = split_of(bench, name, seed)
    return score(split, our_predictions(bench, command, split.train, split.test))


def peer_score(bench: Bench, name: str, seed: int) -> float:
    split = split_of(bench, name, seed)
    if not split.peer.exists():
        report = bench.once(peer_job(bench, split)).report
        kept = {"score": score(split, np.array(report["predictions"])), "chosen": report["chosen"]}
        split.peer.write_text(json.dumps(kept))
    return float(json.loads(split.peer.read_text())["score"])


def accuracy(bench: Bench) -> None:
    seeds = bench.options.splits
    behind = {}  # by what share of the peer's score each run is worse
    for name in table_names(bench):
        for command in commands_for(bench, name):
            peer = statistics.mean(peer_score(bench, name, seed) for seed in seeds)
            ours = statistics.mean(our_score(bench, command, name, seed) for seed in seeds)
            run = f"{name}, {command}"
            measured = f"{ours / peer:.3f} ({ours:.4g} / {peer:.4g})"
            if SOURCES[name].classes:
                behind[run] = 1 - ours / peer
                what, target = "accuracy", "≥ 0.98"
            else:
                behind[run] = ours / peer - 1
                what, target = "RMSE", "≤ 1.02"
            bench.row(f"{run}: {what} over the grid's", target, measured, behind[run] <= 0.02)
    if not behind:
        return
    close = sum(share <= 0.02 for share in behind.values())
    bench.at_least("share of runs within 2% of the grid, or better", 0.9, close, len(behind))
    worst = max(behind, key=behind.__getitem__)
    bench.at_most(f"the furthest behind ({worst})", 10, 100 * behind[worst], unit="%")


def times(bench: Bench) -> None:
    """On the first split: the whole command, beside the peer's search and prediction alone."""
    for name in table_names(bench):
        split = split_of(bench, name, bench.options.splits[0])
        commands = commands_for(bench, name)
        raced = [command for command in commands if command in ("krr", "svc")]
        jobs = {command: our_job(bench, command, split.train, split.test) for command in commands}
        if raced:
            jobs["peer"] = peer_job(bench, split)
        runs = bench.compare(**jobs)
        for command in raced:
            what = f"{name}, {command}: speed-up over the grid"
            bench.at_least(what, 3, runs["peer"]["seconds.search"], runs[command].seconds, "s")
        for command in commands:
            bench.at_most(f"{name}, {command}: time", 3, runs[command].seconds, unit="s")


def regression_runs(bench: Bench) -> list[tuple[str, str]]:
    """Pairs of a table and a command."""
    names = [name for name in table_names(bench) if not SOURCES[name].classes]
    return [(name, command) for name in names for command in commands_for(bench, name)]


def units(bench: Bench) -> None:
    """On the first split: the target is shifted by 100 deviations, and then multiplied."""
    for name, command in regression_runs(bench):
        split = split_of(bench, name, bench.options.splits[0])
        plain = our_predictions(bench, command, split.train, split.test)
        train, test = read_csv(split.train), read_csv(split.test)
        deviation = train.y.std()
        shift = 100 * deviation
        files = bench.folder / "scaled_train.csv", bench.folder / "scaled_test.csv"
        gaps = []
        for factor in (1e-6, 1e6):
            for path, table in zip(files, (train, test), strict=True):
                write_table(path, table.x, factor * (table.y + shift))
            restored = our_predictions(bench, command, *files) / factor - shift
            gaps.append(np.abs(restored - plain).max() / deviation)
        what = f"{name}, {command}: largest change in other units, in deviations of the target"
        bench.at_most(what, 1e-3, max(gaps))


def score_with_outliers(
    bench: Bench, command: str, name: str, seed: int, signs: list[int]
) -> float:
    """Some of the training targets are moved by 10 to 30 deviations."""
    split = split_of(bench, name, seed)
    train = read_csv(split.train)
    rng = np.random.default_rng(seed)
    count = round(OUTLIER_SHARE * len(train.y))
    rows = rng.choice(len(train.y), count, replace=False)
    train.y[rows] += rng.uniform(10, 30, count) * rng.choice(signs, count) * train.y.std()
    spoiled = bench.folder / "spoiled_train.csv"
    write_table(spoiled, train.x, train.y)
    return score(split, our_predictions(bench, command, spoiled, split.test))


def outliers(bench: Bench) -> None:
    seeds = bench.options.splits
    for name, command in regression_runs(bench):
        if command not in ("huber", "quantile"):
            continue
        clean = statistics.mean(our_score(bench, command, name, seed) for seed in seeds)
        for sides, signs in (("one-sided", [1]), ("two-sided", [-1, 1])):
            scores = [score_with_outliers(bench, command, name, seed, signs) for seed in seeds]
            what = f"{name}, {command}: RMSE with {OUTLIER_SHARE:.0%} {sides} outliers over without"
            bench.at_most(what, 1.1, statistics.mean(scores), clean)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--tables",
        nargs="+",
        choices=[*SUITES, *SOURCES],
        default=["public"],
        help="suites or single tables (public)",
    )
    parser.add_argument("--commands", nargs="+", choices=COMMANDS, default=list(COMMANDS))
    parser.add_argument(
        "--splits", nargs="+", type=int, default=[0, 1, 2], help="the splits' seeds (0 1 2)"
    )
    parser.add_argument("--ranks", type=int, default=1, help="ranks, which share the cores (1)")
    parser.add_argument(
        "--keep",
        type=Path,
        metavar="DIR",
        help="keep the splits and the peer's scores here, and use those that are here already",
    )
    run_parts("A good model with no options", [accuracy, times, units, outliers], parser)
