"""Choosing parameters: paths and searches against scikit-learn's, and what they reach."""

import argparse

from benchlib import CORES, Bench, Words, run_parts, workload

ROWS = 4_000
LENGTH = 2.0
LAMBDAS = [10 ** (-5 + 6 * k / 29) for k in range(30)]
FOLDS = 5
TARGETS = 1_000
LETTER_LENGTH = 12.5  # the median distance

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

# With every row as a component, the features span the kernel's whole space: it is the same model.
LOGISTIC_CV = """
import warnings
import pandas as pd
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegressionCV
from sklearn.pipeline import make_pipeline

warnings.simplefilter("ignore")
x, new = pd.read_csv(train), pd.read_csv(test)
y, truth = x.pop("lettr"), new.pop("lettr")
features = Nystroem(gamma=gamma, n_components=len(x), random_state=0)
fitted = make_pipeline(features, LogisticRegressionCV(cv=5)).fit(x, y)
report["accuracy"] = (fitted.predict(new) == truth).mean()
"""


@workload("lambda_path", rows=ROWS, quick=2_000)
def path_job(bench: Bench, rows: int) -> Words:
    lines = bench.rows("kin40k.csv", 0, rows).read_text().splitlines()
    train = bench.folder / "folded.csv"
    train.write_text("".join(f"{line},{row % FOLDS}\n" for row, line in enumerate(lines)))
    options = ("--target", 9, "--fold-column", 10, "--lambda", ",".join(map(repr, LAMBDAS)))
    # Like GridSearchCV, it scores the choice on the folds that made it.
    return ["krr", train, "--kernel", f"rbf(l={LENGTH})", *options, "--no-intercept", "--tune-once"]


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
    return ["krr", "x.npy", *options, "--no-intercept", "--target-file", "many.npy"]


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


@workload("softmax_lambda", rows=2_000)
def softmax_job(bench: Bench, rows: int) -> Words:
    train = bench.rows("letter.csv", 0, rows, header=True)
    test = bench.rows("letter.csv", 16_000, header=True)
    model = ("--kernel", f"rbf(l={LETTER_LENGTH})", "--lambda", "auto")
    return ["logistic", train, "--target", "lettr", *model, "--test", test]


def softmax(bench: Bench) -> None:
    fit = softmax_job(bench)
    _, train, *_, test = fit
    runs = bench.compare(
        ours=bench.mercer(*fit, ranks=bench.options.ranks),
        peer=bench.peer(LOGISTIC_CV, train=train, test=test, gamma=0.5 / LETTER_LENGTH**2),
    )
    ours, peer = runs["ours"], runs["peer"]
    what = f"letter, {softmax_job.rows:,} rows, logistic --lambda auto"
    bench.at_least(
        f"{what}: speed-up over LogisticRegressionCV", 1, peer.seconds, ours.seconds, "s"
    )
    bench.at_least("its accuracy on the last 4,000 rows", 87, 100 * ours["test.accuracy"], unit="%")
    bench.row("scikit-learn's", "", f"{100 * peer['accuracy']:.1f} %", None)


def huber(bench: Bench) -> None:
    columns = ("--target", "median_house_value", "--one-hot", "ocean_proximity")
    rows = ("--missing", "mean", "--standardize", "--holdout", 0.2)
    search = ("--kernel", "rbf(l=median)", "--optimize", "--tune-rows", 2_000)
    data = bench.data("california_housing.csv")
    run = bench.once(
        bench.mercer("huber", data, *columns, *rows, *search, ranks=bench.options.ranks)
    )
    bench.at_least(
        f"California housing, tuned huber ({run.seconds:.0f} s): R²", 0.72, run["test.r2"]
    )


@workload("krr_ard", rows=1_000)
def ard_job(bench: Bench, rows: int) -> Words:
    kernel = f"matern(l=[{','.join(['3.9'] * 8)}])"
    options = ("--kernel", kernel, "--intercept", "--optimize")
    return ["krr", bench.rows("kin40k.csv", 0, rows), *options]


def ard(bench: Bench) -> None:
    runs = [bench.once(bench.mercer(*ard_job(bench), ranks=ranks)) for ranks in (1, 2, 3, 4)]
    what = f"krr --optimize with a length per feature, {runs[0]['evaluations']:.0f} evaluations"
    errors = [run["cv_rmse"] for run in runs]
    bench.at_most(f"{what}: gap in error on 1 to 4 ranks", 1e-6, max(errors) / min(errors) - 1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, default=CORES, help="mercer's ranks (one per core)")
    run_parts("Choosing parameters", [path, many_targets, softmax, huber, ard], parser)
