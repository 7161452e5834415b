"""Holds a fit's cross-validation to real refits of the reference."""

import copy
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
from mixes import compare
from mixes.references import Problem
from mixes.runs import run, seeded_folds
from mixes.tables import file_name, write_files


def find_folds(fit, one_at_a_time):
    """A mask of the observations for each fold."""
    mix, observations = fit.mix, fit.table[fit.fitted]
    by_rows = mix.options.get("--split") == "rows"
    if mix.has("--fold-column"):
        numbers = pd.factorize(observations.fold)[0]
    elif one_at_a_time:
        numbers = np.arange(len(observations)) if by_rows else observations.point
    else:
        numbers = seeded_folds(fit.mercer, mix, observations, mix.options.get("--folds", 5))
        if not by_rows:
            compare.assert_whole(observations.point, numbers)
    folds = np.full(len(fit.table), -1)
    folds[fit.fitted] = numbers
    return [folds == number for number in np.unique(numbers)]


def refit(fit, problem, left_out):
    """The columns that each set of `left_out` gets from a fit without it, and their tolerance."""
    columns, tolerance = {}, 0
    for rows in left_out:
        answer = fit.method(problem, fit.fitted & ~rows)
        tolerance = max(tolerance, answer.tolerance)
        for name, values in fit.columns(answer, {}).items():
            column = columns.setdefault(name, np.ma.array(np.zeros_like(values), mask=True))
            # Each fold has a calibration of its own, which no report gives.
            if not (fit.mix.command == "svc" and name.startswith("probability")):
                column[rows] = values[rows]
    for target in fit.mix.targets if fit.mix.command == "gp" else ():
        for name in columns:
            if name.endswith(f"_{target}"):
                columns[name][fit.table[target].isna()] = np.nan
    return columns, tolerance


def read_held_out(fit, mercer):
    """--cv-out, indexed by observation: it has, for each row, the first record that was fitted."""
    found = compare.without_ids(fit.mix, mercer.frame("cv.csv"), fit.tables.rows("train"))
    train = fit.table.assign(unfitted=~fit.fitted).query("part == 'train'")
    shown = train.sort_values(["entry", "unfitted"], kind="stable").drop_duplicates("entry")
    return found.set_axis(shown.index)


def compare_held_out(fit, columns, tolerance):
    found = read_held_out(fit, fit.mercer)
    rows = found.index.to_numpy()
    compare.compare_columns(fit.problem, found, columns, rows, fit.fitted, tolerance)


def run_again(fit, mix, observations):
    """Runs a fit of other observations, in a folder of its own."""
    mercer = type(fit.mercer)(fit.mercer.path("again"))
    mercer.folder.mkdir()
    write_files(mix, replace(fit.tables, observations=observations), mercer.folder)
    if "by=parent" in mix.kernel:  # a row's parent may be among those left out
        shutil.copy(fit.mercer.path("further.txt"), mercer.folder)
    return mercer, run(mercer, mix, mix.fit, mix.command, file_name(mix, "train"))


def check_by_plain_fit(fit, fold):
    """A fit of the other folds alone reports the parameters that this fold must have been given."""
    mix = copy.deepcopy(fit.mix)
    for option in ("--holdout", "--holdout-out", "--train-rows"):
        mix.options.pop(option, None)
    mix.options["--tune-once"] = True
    if mix.has("--split") and not mix.has("--folds"):
        del mix.options["--split"]
    others = fit.fitted & ~fold
    if mix.has("--neighbors"):
        mix.options["--neighbors"] = others.sum() - 1
    _, finished = run_again(fit, mix, fit.table[others | (fit.table.part == "test")])
    problem = Problem(mix, fit.problem.points, others, finished.report)
    left_out = [fold]
    if mix.leaves_one_out:
        left_out = [rows for rows in find_folds(fit, one_at_a_time=True) if fold[rows].all()]
    columns, tolerance = refit(fit, problem, left_out)
    # The two searches round differently, and a search amplifies that.
    compare_held_out(fit, columns, max(tolerance, 1e-6))


def check_by_changing_targets(fit, fold):
    """The outputs of held-out rows must stay as they are when their own targets change."""
    mix, table = fit.mix, fit.table.copy()
    changed = fold & table[list(mix.targets)].notna().all(axis=1)
    changed = table.index[changed & ~table.point.duplicated(keep=False)]
    if mix.leaves_one_out:
        changed = changed[:1]
    for name in mix.targets:
        cells = table[name][changed].to_numpy()
        table.loc[changed, name] = np.roll(cells, 1) if mix.classes else cells + mix.target_scale
    again, _ = run_again(fit, mix, table)
    first, second = (read_held_out(fit, mercer).loc[changed] for mercer in (fit.mercer, again))
    assert first.notna().all(axis=None)
    pd.testing.assert_frame_equal(first, second, rtol=0, atol=1e-6 * mix.target_scale)


def check_nested(fit):
    """No report gives the parameters of a fold that is tuned again, so one more run is needed."""
    mix, folds = fit.mix, find_folds(fit, one_at_a_time=False)
    fold = folds[mix.seed % len(folds)]
    may_scale = mix.has("--standardize") or mix.chooses_scaling
    uses_all_rows = may_scale or mix.has("--centers") or mix.options.get("--missing") == "mean"
    targets_choose_folds = mix.classes and not mix.has("--fold-column")
    if not uses_all_rows:
        check_by_plain_fit(fit, fold)
    elif not targets_choose_folds:
        check_by_changing_targets(fit, fold)


def check_held_out(fit):
    mix = fit.mix
    if mix.nests:
        if mix.has("--cv-out"):
            check_nested(fit)
        return
    left_out = find_folds(fit, mix.leaves_one_out)
    columns, tolerance = refit(fit, fit.problem, left_out)
    if mix.has("--cv-out"):
        compare_held_out(fit, columns, tolerance)
    weights = None if mix.command == "gp" else fit.problem.weights
    report = fit.finished.report
    compare.compare_scores(fit.problem, report, columns, fit.fitted, tolerance, "cv_", weights)
