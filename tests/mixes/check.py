"""Runs a mix that fits a model, and holds each of its outputs to the reference."""

import copy
from xml.etree import ElementTree

import numpy as np
import pandas as pd
from mixes import compare, references
from mixes.choices import check_choices, is_standardized
from mixes.held_out import check_held_out
from mixes.mix import SUPERVISED, Launch
from mixes.points import Points
from mixes.posterior import gp, posterior_columns
from mixes.references import Problem
from mixes.runs import interrupt, run, seeded_subset
from mixes.tables import file_name


def usable_rows(mix, table, policy):
    """The observations that get an output."""
    if policy != "drop":
        return ~table.is_empty.to_numpy()
    needed = [*mix.features, *mix.options.get("--trend", ())]
    if "site" in mix.data_columns:
        needed.append("site")
    takes_means = ~table.recorded & ("t" in mix.record_columns)
    return ((table[needed].notna().all(axis=1) | takes_means) & ~table.is_empty).to_numpy()


def rows_that_can_fit(mix, table):
    rows = usable_rows(mix, table, mix.options.get("--missing"))
    rows = rows & (table.part == "train") & table.recorded
    if mix.command in SUPERVISED:
        rows &= table[list(mix.targets)].notna().any(axis=1)
    if mix.has("--weights"):
        rows &= table.w > 0
    return rows.to_numpy()


def held_out_rows(mercer, mix, table, candidates):
    """The observations that --holdout took, which must leave their groups whole."""
    if not mix.has("--holdout"):
        return np.zeros(len(table), dtype=bool)
    held = candidates & table.entry.isin(mercer.frame("held.csv").row - 1).to_numpy()
    groups = table.fold if mix.has("--fold-column") else table.point
    if mix.options.get("--split") == "rows":
        groups = table.entry
    compare.assert_whole(groups[candidates], held[candidates])
    # Whole groups come as near to the share of the rows as they can.
    share = mix.options["--holdout"] * table.entry[candidates].nunique()
    largest = table.entry[candidates].groupby(groups).nunique().max()
    assert abs(table.entry[held].nunique() - share) <= (largest + 1) / 2
    return held


def pose(mercer, mix, tables, report):
    """The problem that a run solved, the observations that it fitted, and those held out."""
    table = tables.observations
    candidates = rows_that_can_fit(mix, table)
    held = held_out_rows(mercer, mix, table, candidates)
    fitted = candidates & ~held
    if mix.has("--train-rows"):
        fitted = seeded_subset(mercer, mix, fitted, "--train-rows")
    assert report["n"] == fitted.sum()
    centres = seeded_subset(mercer, mix, fitted, "--centers") if mix.has("--centers") else None
    points = Points(mix, tables, fitted, is_standardized(mix, report))
    return Problem(mix, points, fitted, report, centres), fitted, held


def assert_picture(mercer, options):
    if "--plot" in options:
        picture = ElementTree.parse(mercer.path(options["--plot"])).getroot()
        assert picture.tag.endswith("svg")
        values = [value for part in picture.iter() for value in part.attrib.values()]
        assert not any("nan" in value for value in values if not value.startswith("data:"))


class Fit:
    """A finished fit beside its reference."""

    def __init__(self, mercer, mix, tables, finished):
        self.mercer, self.mix, self.tables, self.finished = mercer, mix, tables, finished
        self.table = tables.observations
        self.problem, self.fitted, self.held = pose(mercer, mix, tables, finished.report)
        self.method = gp if mix.command == "gp" else getattr(references, mix.command)
        self.answer = self.method(self.problem, self.fitted)
        self.usable = usable_rows(mix, self.table, mix.options.get("--missing"))

    def columns(self, answer, options):
        columns = dict(answer.columns)
        if self.mix.command == "gp":
            columns |= posterior_columns(self.problem, answer, self.fitted, options)
        if "--gradient" in options:
            columns |= self.gradients()
        return columns

    def gradients(self):
        problem, points, answer = self.problem, self.problem.points, self.answer
        columns, slopes = {}, {}
        for name, alpha in answer.functions.items():
            prefix = f"gradient_{name}_" if len(answer.functions) > 1 else "gradient_"
            expression, trend = problem.expression, {}
            if self.mix.command == "gp":
                expression, trend = answer.expressions[name], answer.slopes[name]
            for feature in points.features:
                if (expression, feature) not in slopes:
                    slopes[expression, feature] = points.kernel_slope(expression, feature)
                columns[prefix + feature] = slopes[expression, feature] @ alpha
                if self.mix.command == "kde":
                    columns[prefix + feature] /= problem.kernel @ alpha
            for feature in sorted(trend, key=lambda name: name != "t"):
                columns[prefix + feature] = np.full(len(alpha), trend[feature])
        return columns

    def check_outputs(self, finished, options, part, usable, least_tolerance=0):
        """--out and what goes with it, for the rows of DATA or of the test file."""
        rows = self.tables.rows(part)
        found = compare.read_output(self.mercer, finished, options.get("--out", "-"))
        found = compare.without_ids(self.mix, found, rows)
        rows, columns = rows.index.to_numpy(), self.columns(self.answer, options)
        tolerance = max(self.answer.tolerance, least_tolerance)
        found = compare.compare_columns(self.problem, found, columns, rows, usable, tolerance)
        self.check_draws(found, options, rows[usable[rows]])
        if "--covariance" in options:
            self.check_covariance(finished, options, rows, usable, tolerance)
        has_targets = self.mix.test_has_targets or self.mix.test_has_records
        if part == "test" and self.mix.command in SUPERVISED and has_targets:
            scored = usable & (self.table.part == "test").to_numpy()
            compare.compare_scores(
                self.problem, finished.report["test"], columns, scored, tolerance
            )
        assert_picture(self.mercer, options)

    def check_draws(self, found, options, rows):
        for name in self.mix.targets if "--samples" in options else ():
            draws = found.filter(regex=f"^{self.problem.column('sample', name)}_").to_numpy()
            mean = self.answer.columns[self.problem.column("prediction", name)][rows]
            covariance = self.answer.conditioned[name].covariance[np.ix_(rows, rows)]
            prior = self.problem.points.kernel(self.answer.expressions[name]).diagonal().max()
            compare.compare_draws(draws, mean, covariance, prior)

    def check_covariance(self, finished, options, rows, usable, tolerance):
        found = compare.read_output(self.mercer, finished, options["--covariance"])
        found = found.select_dtypes("number")
        expected = self.answer.conditioned[self.mix.targets[0]].covariance[np.ix_(rows, rows)]
        expected[~usable[rows]] = expected[:, ~usable[rows]] = np.nan
        assert found.shape == expected.shape
        prior = self.problem.kernel.diagonal().max()
        compare.assert_close("covariance", found, expected, tolerance, prior)

    def check_holdout(self):
        mix, rows = self.mix, np.flatnonzero(self.held)
        found = self.mercer.frame("held.csv")
        assert list(found.row) == list(self.table.entry[rows] + 1)
        found = compare.without_ids(mix, found.iloc[:, 1:], self.table.loc[rows])
        for number, name in enumerate(mix.targets):
            observed = pd.Series(list(self.table[name][rows]))
            pd.testing.assert_series_equal(
                found.iloc[:, number], observed, check_names=False, check_dtype=False
            )
        columns, tolerance = self.columns(self.answer, mix.options), self.answer.tolerance
        found = found.iloc[:, len(mix.targets) :]
        compare.compare_columns(self.problem, found, columns, rows, self.usable, tolerance)
        scores = self.finished.report["test"]
        compare.compare_scores(self.problem, scores, columns, self.held, tolerance)

    def check(self):
        mix = self.mix
        compare.compare_figures(mix, self.finished.report, self.answer)
        if mix.command == "gp":
            compare.compare_estimates(mix, self.finished.report, self.answer)
        part = "test" if mix.has("--test") else "train"
        self.check_outputs(self.finished, mix.options, part, self.usable)
        if mix.has("--holdout"):
            self.check_holdout()
        if mix.has("--folds", "--fold-column", "--cv-out"):
            check_held_out(self)
        if mix.has("--checkpoint"):
            assert not list(self.mercer.path("saved").iterdir())

    def check_predict(self, launch):
        mix, options = self.mix, launch.options
        finished = run(self.mercer, mix, launch, "predict", "model.h5", file_name(mix, "test"))
        policy = options.get("--missing", mix.options.get("--missing"))
        self.check_outputs(finished, options, "test", usable_rows(mix, self.table, policy))

    def check_info(self, launch):
        """The centres must be fitted rows, and with their coefficients make the same functions."""
        mix, problem = self.mix, self.problem
        finished = run(self.mercer, mix, launch, "info", "model.h5")
        assert finished.report["kernel"] == self.finished.report["kernel"]
        if "--coefficients" not in launch.options:
            return
        found = self.mercer.frame("centres.csv")
        assert len(found) == finished.report["n"] <= self.fitted.sum()
        if mix.form.holds == "matrix" or mix.form_name == "sparse libsvm":
            return
        features = problem.points.features
        points = np.column_stack([problem.points.columns[name] for name in features])
        distances = np.abs(found.iloc[:, : len(features)].to_numpy()[:, None] - points).max(axis=2)
        distances[:, ~self.fitted] = np.inf
        assert distances.min(axis=1).max() < 1e-12
        has_lookups = any(word in problem.expression for word in ("same", "precomputed"))
        ambiguous = has_lookups and (mix.repeats or mix.twins)
        by_pairs = mix.command == "svc" and mix.classes > 2
        if ambiguous or by_pairs or mix.has("--neighbors") or mix.separates:
            return
        coefficients = found.filter(regex="^alpha").to_numpy()
        values = problem.kernel[:, distances.argmin(axis=1)] @ coefficients
        expected = problem.kernel @ np.column_stack([*self.answer.functions.values()])
        compare.assert_close("the centres' functions", values, expected, 10 * self.answer.tolerance)

    def check_inner(self, launch):
        """Against a second model of the same rows, with another penalty."""
        mix = copy.deepcopy(self.mix)
        penalty = next(name for name in ("--lambda", "--cost", "--noise") if mix.has(name))
        mix.fit = Launch(mix.fit.ranks, mix.options | {penalty: 0.7, "--model": "second.h5"})
        finished = run(self.mercer, mix, mix.fit, mix.command, file_name(mix, "train"))
        problem = Problem(
            mix, self.problem.points, self.fitted, finished.report, self.problem.centres
        )
        second = self.method(problem, self.fitted)
        report = run(self.mercer, mix, launch, "inner", "model.h5", "second.h5").report
        f, g = (np.array([*answer.functions.values()]) for answer in (self.answer, second))

        def inner(first, second):
            return ((first @ problem.kernel) * second).sum(axis=1)

        scale = max(inner(f, f).max(), inner(g, g).max())
        tolerance = 10 * max(self.answer.tolerance, second.tolerance)
        compare.assert_close("⟨f, g⟩", report["inner_product"], inner(f, g), tolerance, scale)
        for key, h in {"norm_f": f, "norm_g": g, "distance": f - g}.items():
            compare.assert_close(key, np.square(report[key]), inner(h, h), tolerance, scale)


def make_neighbors_exact(mercer, mix):
    """With n − 1 neighbours the approximation is exact, and with more it is not used at all. A
    first run tells n, which depends on the rows that --holdout takes."""
    first = run(mercer, mix, mix.fit.on(1), "gp", file_name(mix, "train"))
    mix.options["--neighbors"] = first.report["n"] - 1


def check_fit(mercer, mix, tables):
    if mix.has("--neighbors") and not mix.fit.refusal:
        make_neighbors_exact(mercer, mix)
    if mix.stop_after is not None and not mix.fit.refusal:
        interrupt(mercer, mix)
    fit = Fit(mercer, mix, tables, run(mercer, mix, mix.fit, mix.command, file_name(mix, "train")))
    fit.check()
    for name in ("predict", "info", "inner"):
        if name in mix.others:
            getattr(fit, f"check_{name}")(mix.others[name])
    check_choices(fit)
    return fit.answer.tolerance
