"""Choosing lambda: a path against scikit-learn's grid search, and many targets against one."""

import argparse

from benchlib import CORES, Bench, Words, run_parts, workload

ROWS = 4_000
LENGTH = 2.0
LAMBDAS = [10 ** (-5 + 6 * k / 29) for k in range(30)]
FOLDS = 5
TARGETS = 1_000

GRID_SEARCH = """
import numpy as np
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV, PredefinedSplit

table = np.loadtxt(train, delimiter=",")
search = GridSearchCV(
    KernelRidge(kernel="rbf", gamma=gamma),
    {"alpha": lambdas},
    scoring="neg_mean_squared_error",
    cv=PredefinedSplit(table[:, -1]),
).fit(table[:, :-2], table[:, -2])
report["lambda"] = search.best_params_["alpha"]
report["cv_rmse"] = (-search.best_score_) ** 0.5
"""

# Smooth functions under noise of many sizes, so that the best lambdas differ.
MAKE_TARGETS = """
import numpy as np

rng = np.random.default_rng(0)
x = np.loadtxt(train, delimiter=",")[:, :-1]
signal = np.sin(x @ rng.standard_normal((x.shape[1], count)) / 3)
y = signal + rng.permutation(np.geomspace(0.01, 3, count)) * rng.standard_normal(signal.shape)
np.save("x.npy", x)
np.save("many.npy", y)
np.save("one.npy", y[:, :1])
"""


@workload("lambda_path", rows=ROWS, quick=2_000)
def path_job(bench: Bench, rows: int) -> Words:
    lines = bench.rows("kin40k.csv", 0, rows).read_text().splitlines()
    train = bench.folder / "folded.csv"
    train.write_text("".join(f"{line},{row % FOLDS}\n" for row, line in enumerate(lines)))
    options = ("--target", 9, "--fold-column", 10, "--lambda", ",".join(map(repr, LAMBDAS)))
    return ["krr", train, "--kernel", f"rbf(l={LENGTH})", *options]


def path(bench: Bench) -> None:
    fit = path_job(bench)
    runs = bench.compare(
        ours=bench.mercer(*fit, ranks=bench.options.ranks),
        peer=bench.peer(GRID_SEARCH, train=fit[1], gamma=0.5 / LENGTH**2, lambdas=LAMBDAS),
    )
    ours, peer = runs["ours"], runs["peer"]
    what = f"{len(LAMBDAS)} values of λ, {FOLDS} folds, n = {ROWS:,}"
    bench.at_least(f"{what}: speed-up over GridSearchCV", 4, peer.seconds, ours.seconds, "s")
    same = ours["lambda"] == peer["lambda"]
    bench.row("the λ chosen", f"{peer['lambda']:.4g}", f"{ours['lambda']:.4g}", same)
    bench.at_most("its error, relative gap", 1e-7, abs(ours["cv_rmse"] / peer["cv_rmse"] - 1))


@workload("many_targets", rows=ROWS)
def many_targets_job(bench: Bench, rows: int) -> Words:
    bench.once(bench.peer(MAKE_TARGETS, train=bench.rows("kin40k.csv", 0, rows), count=TARGETS))
    options = ("--kernel", f"rbf(l={LENGTH})", "--lambda", "auto")
    return ["krr", "x.npy", *options, "--target-file", "many.npy"]


def many_targets(bench: Bench) -> None:
    *command, targets = many_targets_job(bench)
    runs = bench.compare(
        one=bench.mercer(*command, "one.npy", ranks=bench.options.ranks),
        many=bench.mercer(*command, targets, ranks=bench.options.ranks),
    )
    one, many = runs["one"], runs["many"]
    distinct = len(set(many.report["lambda"]))
    what = f"{TARGETS:,} targets ({distinct} distinct λ), leave-one-out, n = {ROWS:,}"
    bench.at_most(f"{what}: time over one target's", 3, many.seconds, one.seconds, "s")
    bench.at_most("their largest true residual", 1e-8, max(many.report["residual"]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, default=CORES, help="mercer's ranks (one per core)")
    run_parts("Choosing lambda", [path, many_targets], parser)
