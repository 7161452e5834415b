"""Compares the command's outputs, scores and draws with the reference's."""

import io

import numpy as np
import pandas as pd
from mixes.references import label
from scipy.stats import chi2, norm
from sklearn.metrics import roc_auc_score


def assert_close(what, found, expected, tolerance, scale=None):
    """Errors are measured against the largest expected value, as rounding spreads over all."""
    expected = np.ma.array(expected, dtype=float)
    found = np.array(found, dtype=float).reshape(expected.shape)
    known = ~np.ma.getmaskarray(expected)
    found, expected = found[known], expected.data[known]
    if scale is None:
        scale = np.abs(np.nan_to_num(expected)).max(initial=0)
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * scale, err_msg=what)


def assert_whole(groups, sides):
    assert (pd.Series(sides).groupby(groups.to_numpy()).nunique() == 1).all(), "a group is split"


def read_output(mercer, run, name):
    """A DataFrame of an output, whose columns are numbered if it is a .npy file."""
    if name.endswith(".npy"):
        return pd.DataFrame(np.load(mercer.path(name)))
    source = io.StringIO(run.stdout) if name == "-" else mercer.path(name)
    delimiter = "\t" if name.endswith(".tsv") else ","
    return pd.read_csv(source, sep=delimiter, float_precision="round_trip", skip_blank_lines=False)


def without_ids(mix, found, rows):
    """Checks the columns of ids that lead a text output, and drops them."""
    has_ids = mix.has("--id") or mix.link == "id"
    if not has_ids or isinstance(found.columns, pd.RangeIndex):
        return found
    is_empty = rows.is_empty.to_numpy()
    assert list(found.iloc[~is_empty, 0]) == list(rows.name[~is_empty])
    assert found.iloc[is_empty, 0].isna().all()
    return found.iloc[:, 1:]


def compare_columns(problem, found, columns, rows, usable, tolerance):
    """`found` has a line for each of the observations `rows`; those not `usable` have nan."""
    mix = problem.mix
    assert found.shape == (len(rows), len(columns)), (list(found.columns), list(columns))
    is_text = not isinstance(found.columns, pd.RangeIndex)
    if is_text and mix.form.named:
        assert list(found.columns) == list(columns)
    found = found.set_axis(list(columns), axis=1)
    kept = usable[rows]
    assert found[~kept].isna().all(axis=None), "a row that was left out has an output"
    expected = {name: np.ma.array(values)[rows[kept]] for name, values in columns.items()}
    found = found[kept]

    if mix.classes:
        classes = expected.pop("prediction")
        predicted = found.prediction.to_numpy()
        if not is_text and mix.form.words:
            predicted = np.array(problem.classes)[predicted.astype(int)]
        known = ~np.ma.getmaskarray(classes)
        assert list(predicted[known]) == list(classes.data[known])
    # Outputs may all cancel to 0, but their rounding has the size of the data.
    scale = mix.target_scale
    for values in expected.values():
        scale = max(scale, np.nanmax(np.abs(values.filled(0))))
    for name, values in expected.items():
        assert list(found[name].isna()) == list(np.isnan(values.filled(0))), name
        if name.startswith("std"):  # a root would magnify the rounding of a variance near 0
            assert_close(name, found[name] ** 2, values**2, tolerance, scale**2)
        elif name.startswith("gradient"):  # the reference's differences keep nine digits or more
            assert_close(name, found[name], values, 1e-8 + 100 * tolerance, scale)
        else:
            assert_close(name, found[name], values, tolerance, scale)
    return found


def compare_draws(draws, mean, covariance, prior):
    """Along each axis of the covariance, the draws must spread as that says. Each of the two tests
    fails by chance once in a billion."""
    variances, axes = np.linalg.eigh(covariance)
    along = axes.T @ (draws - mean[:, None])
    wide = variances > 1e-7 * prior
    assert np.all(np.abs(along[~wide]) < 7 * np.sqrt(2e-7 * prior))
    scores = along[wide] / np.sqrt(variances[wide])[:, None]
    if scores.size:
        assert 1e-9 < chi2.cdf((scores**2).sum(), scores.size) < 1 - 1e-9


def compare_figures(mix, report, answer):
    for key, values in answer.figures.items():
        found = report[key]
        floor = mix.target_scale
        if key == "rkhs_norm":  # a root would magnify the rounding of a norm near 0
            found, values, floor = np.square(found), np.square(values), floor**2
        elif key == "log_marginal_likelihood":  # it has a term for each row, and they may cancel
            floor = report["n"]
        assert_close(key, found, values, 10 * answer.tolerance, max(floor, *np.abs(values)))


def compare_estimates(mix, report, answer):
    """A Gaussian process's fixed effects and shares of variance. The report has `null` for a
    figure that the rows do not determine."""

    def compare(entries, key, expected, scale):
        found = np.array([entry[key] for entry in entries], dtype=float)
        expected = np.ma.array(expected, mask=np.isnan(found))
        assert_close(key, found, expected, 100 * answer.tolerance, scale)

    for number, name in enumerate(mix.targets):
        given = answer.conditioned[name]
        if len(given.effects):
            effects = report["fixed_effects"]
            effects = effects[number] if len(mix.targets) > 1 else effects
            compare(effects, "estimate", given.effects, mix.target_scale)
            if not mix.has("--mean-only"):
                compare(effects, "se", given.effect_errors, given.effect_errors.max())
        if mix.tunes_kernel:
            components = report["variance_components"]
            if mix.separates:
                components, parts = components[number], np.array(answer.parts[name])
            else:
                parts = np.mean([*answer.parts.values()], axis=0)
            compare(components, "share", parts / parts.sum(), 1)


def regression_scores(problem, columns, name, rows, weights=None):
    mix, y = problem.mix, problem.table[name].to_numpy()
    rows = rows & ~np.isnan(y)
    errors = (y - columns[problem.column("prediction", name)])[rows]

    def mean(values):
        return np.average(values, weights=None if weights is None else weights[rows])

    scores = {"rmse": np.sqrt(mean(errors**2)), "mae": mean(np.abs(errors))}
    if rows.sum() > 1:
        scores["r2"] = 1 - mean(errors**2) / y[rows].var()
    if mix.command == "quantile":
        tau = problem.parameter("tau", 0.5)
        scores["pinball"] = mean(np.maximum(tau * errors, (tau - 1) * errors))
    deviations = columns.get(f"std_noisy_{name}", columns.get("std_noisy"))
    if deviations is not None:
        z = errors / deviations[rows]
        scores["nll"] = -mean(norm.logpdf(errors, scale=deviations[rows]))
        scores["coverage"] = mean(np.abs(z) <= norm.ppf(0.975))
        # A row's own deviation has the noise of its weight, and `std_noisy` that of weight 1.
        variances = columns.get(f"std_{name}", columns.get("std"))[rows] ** 2
        own = variances + (deviations[rows] ** 2 - variances) / problem.weights[rows]
        scores["z"] = np.sqrt(mean(errors**2 / own))
    return scores


def class_scores(problem, columns, rows, weights=None):
    rows = rows & problem.table.label.notna().to_numpy()
    observed, predicted = problem.table.label.to_numpy()[rows], columns["prediction"][rows]
    weights, scores = None if weights is None else weights[rows], {}
    if not np.ma.is_masked(predicted):
        scores["accuracy"] = np.average(predicted.data == observed, weights=weights)
    chances = [columns.get(f"probability_{label(name)}") for name in problem.classes]
    if chances[0] is not None and not np.ma.is_masked(chances[0][rows]):
        own = (np.array(chances).T * problem.indicators)[rows].sum(axis=1)
        scores["log_loss"] = -np.average(np.log(np.maximum(own, 1e-15)), weights=weights)
    ranking = columns.get("decision", chances[-1])
    if len(problem.classes) == 2 and ranking is not None and len(set(observed)) == 2:
        gaps = np.diff(np.sort(ranking[rows]))
        if gaps.min() > 1e-5:  # else rounding may break a tie
            scores["auc"] = roc_auc_score(observed == problem.classes[-1], ranking[rows])
    return scores


def compare_scores(problem, reported, columns, rows, tolerance, prefix="", weights=None):
    """The scores of the rows, for each that the report has under `prefix`."""
    mix = problem.mix
    if mix.classes:
        by_target = [class_scores(problem, columns, rows, weights)]
    else:
        by_target = [regression_scores(problem, columns, n, rows, weights) for n in mix.targets]
    assert prefix + ("accuracy" if mix.classes else "rmse") in reported
    for key in set.intersection(*map(set, by_target)):
        if prefix + key in reported:
            values = [scores[key] for scores in by_target]
            floor = mix.target_scale if key in ("rmse", "mae", "pinball") else 1
            scale = max(floor, *np.abs(values))
            assert_close(prefix + key, reported[prefix + key], values, 100 * tolerance, scale)
