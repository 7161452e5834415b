"""Runs the page on mixed models, and holds it and wheat's REML to NumPy."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

NUMBER = r"-?\d+\.\d+(?:e-\d+)?"


@pytest.fixture(scope="module")
def wheat(shared_data):
    x, a, y = (pd.read_csv(shared_data / f"wheat_{name}.csv") for name in "XAY")
    return x, a.to_numpy(), y


def projection(kernels, variances):
    """P of REML under a constant, and the logarithm of its two determinants."""
    v = sum(variance * kernel for variance, kernel in zip(variances, kernels, strict=True))
    inverse = np.linalg.inv(v)
    weights = inverse.sum(axis=0)
    logarithm = np.linalg.slogdet(v)[1] + np.log(weights.sum())
    return inverse - np.outer(weights, weights) / weights.sum(), logarithm


@pytest.mark.parametrize(
    ("trait", "ranks", "expected"),
    [
        ("env1", 1, [0.4470781, 0.1022807, 0.4337906]),
        ("env4", 2, [0.2768023, 0.1951004, 0.4552814]),
    ],
)
def test_reml_with_two_matrices(mercer, shared_data, wheat, trait, ranks, expected):
    x, a, table = wheat
    z = ((x - x.mean()) / x.std()).to_numpy()
    g = z @ z.T / z.shape[1]
    kernel = f'1*precomputed + 1*precomputed(file="{shared_data}/wheat_A.csv")'
    report = mercer(
        *("gp", mercer.write("g.npy", g), "--kernel", kernel, "--mean", "constant", "--optimize"),
        *("--target-file", shared_data / "wheat_Y.csv", "--target", trait, "--report", "r.json"),
        ranks=ranks,
    ).report
    found = pd.DataFrame(report["variance_components"])
    assert_allclose(found.variance, expected, rtol=1e-4)
    assert report["evaluations"] <= 15

    y, kernels = table[trait].to_numpy(), [g, a, np.eye(599)]
    p, logarithm = projection(kernels, expected)
    likelihood = -(y @ p @ y + logarithm + 598 * np.log(2 * np.pi)) / 2
    assert report["log_marginal_likelihood"] == pytest.approx(likelihood, abs=1e-4)
    assert trait != "env1" or likelihood == pytest.approx(-778.304155, abs=1e-5)
    working = np.column_stack([k @ p @ y for k in kernels])
    covariance = np.linalg.inv(working.T @ p @ working / 2)
    assert_allclose(found.se, np.sqrt(np.diag(covariance)), rtol=1e-3)
    weights = np.array([np.diag(k).mean() - k.mean() for k in kernels[:2]] + [1])
    total = weights @ expected
    shares = weights * expected / total
    assert_allclose(found.share, shares, rtol=1e-4)
    by_variance = (np.eye(3) - shares[:, None]) * weights / total
    errors = np.sqrt(np.diag(by_variance @ covariance @ by_variance.T))
    assert_allclose(found.share_se, errors, rtol=1e-3)


def numbers_of(line):
    return [float(number) for number in re.findall(NUMBER, line)]


def is_quoted(quoted, line):
    """The same words, and the same numbers but for the last digit that the summary shows."""
    return re.sub(NUMBER, "", quoted) == re.sub(NUMBER, "", line) and np.allclose(
        numbers_of(quoted), numbers_of(line), rtol=1e-4, atol=0
    )


@pytest.fixture(scope="module")
def page(module_mercer, shared_data):
    """Each block of commands: the lines that the page quotes, and its output."""
    mercer = module_mercer
    text = (mercer.root / "docs" / "mixed-models.md").read_text()
    steps = re.findall(r"(?ms)^```sh\n(.*?)^```\s+(?:^```text\n(.*?)^```)?", text)
    for name in "XAY":
        mercer.path(f"wheat_{name}.csv").symlink_to(shared_data / f"wheat_{name}.csv")
    outputs = mercer.shell([commands for commands, _ in steps], timeout=600)
    return list(zip((quoted for _, quoted in steps), outputs, strict=True))


def test_the_page_quotes_its_outputs(page):
    assert sum(bool(quoted) for quoted, _ in page) == 5
    for quoted, output in page:
        assert "warning" not in output
        for wanted in quoted.splitlines():
            assert any(is_quoted(wanted, line) for line in output.splitlines()), output


def test_breeding_values_and_marker_effects(page, module_mercer, wheat):
    x, a, table = wheat
    known = (table.fold != 1).to_numpy()
    kernel = next(out for quoted, out in page if "term_1" in quoted).split("kernel: ")[1]
    variances = [float(term.split("*")[0]) for term in kernel.split("\n")[0].split(" + ")]
    values = module_mercer.frame("values.csv")
    noise = values.std_noisy[0] ** 2 - values["std"][0] ** 2
    deviations = x[known].std(ddof=0).to_numpy()
    z = (x - x[known].mean()).to_numpy() / deviations
    kernels = [z[known] @ z[known].T / 1279, a[np.ix_(known, known)], np.eye(known.sum())]
    alpha = projection(kernels, [*variances, noise])[0] @ table.env1[known].to_numpy()
    effects = variances[0] / 1279 * z[known].T @ alpha
    assert_allclose(values.term_1, z @ effects, atol=1e-9)
    assert_allclose(values.term_2, variances[1] * a[:, known] @ alpha, atol=1e-9)
    listed = pd.read_csv(module_mercer.path("effects.csv"), header=None)
    assert list(listed[0]) == list(x)
    assert_allclose(listed[1], effects / deviations, atol=1e-10)


def reml(kernels, y, variances):
    """Steps of average information, from a start that is near."""
    for _ in range(6):
        p = projection(kernels, variances)[0]
        alpha = p @ y
        working = np.column_stack([k @ alpha for k in kernels])
        slope = alpha @ working - [np.sum(p * k) for k in kernels]
        variances = variances + np.linalg.solve(working.T @ p @ working, slope)
    return variances


def test_predictive_ability(page, module_mercer, wheat):
    x, a, table = wheat
    z = ((x - x.mean()) / x.std()).to_numpy()
    kernels = np.array([z @ z.T / 1279, a, np.eye(599)])
    y = table.env1.to_numpy()
    held = np.zeros(599)
    for fold in range(1, 11):
        out = (table.fold == fold).to_numpy()
        variances = reml(kernels[:, ~out][:, :, ~out], y[~out], np.array([0.45, 0.1, 0.43]))
        v = np.tensordot(variances, kernels, 1)
        of_y, of_one = np.linalg.solve(v[np.ix_(~out, ~out)], np.c_[y, np.ones(599)][~out]).T
        mean = of_y.sum() / of_one.sum()
        held[out] = mean + v[np.ix_(out, ~out)] @ (of_y - mean * of_one)
    assert_allclose(module_mercer.frame("held_out.csv").prediction, held, atol=1e-4)
    assert any(f"correlation {np.corrcoef(y, held)[0, 1]:.4g}," in quoted for quoted, _ in page)
