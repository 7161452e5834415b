"""`kde`, against the sum written out, scikit-learn and closed forms."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from scipy.stats import lognorm, norm
from sklearn.neighbors import KernelDensity

SHOW = ("--out", "-", "--report", "r.json")
ROUNDING = 5e-6  # of a chosen bandwidth, to six digits
NORMAL_QUARTILE_RANGE = 2 * norm.ppf(0.75)


def log_density(x, at, h, weights):
    h = np.broadcast_to(h, x.shape[1])
    exponents = -cdist(at, x, "sqeuclidean", w=1 / (h * h)) / 2
    constant = np.log(2 * np.pi * h * h).sum() / 2
    return logsumexp(exponents, axis=1, b=weights / weights.sum()) - constant


def scott(x, weights):
    shares = weights / weights.sum()
    variance = (shares @ (x - shares @ x) ** 2).mean()
    return np.sqrt(variance) * (shares @ shares) ** (1 / (x.shape[1] + 4))


@pytest.mark.parametrize(
    ("rows", "features", "ranks"), [(600, 1, 1), (555, 3, 2), (300, 200, 3), (3, 2, 4)]
)
def test_near_and_far_from_the_data(mercer, rows, features, ranks):
    rng = np.random.default_rng(rows)
    x = rng.normal(size=(rows, features))
    weights = np.exp(3 * rng.normal(size=rows))
    at = rng.normal(size=(150, features)) * 10 ** rng.uniform(-1, 4, (150, 1))
    names = [f"x{k}" for k in range(features)]
    mercer.write("d.csv", np.c_[x, weights], header=[*names, "w"])
    mercer.write("t.csv", at, header=names)
    options = "--bandwidth scott --weights w --test t.csv --out - --model m.h5 --report r.json"
    run = mercer("kde", "d.csv", *options.split(), ranks=ranks)
    assert list(run.frame) == ["log_density"]
    assert run.report["bandwidth"] == pytest.approx(scott(x, weights), rel=1e-12)
    expected = log_density(x, at, scott(x, weights), weights)
    assert expected.min() < -1e6
    np.testing.assert_allclose(run.table[:, 0], expected, rtol=1e-11, atol=1e-11)
    again = mercer("predict", "m.h5", "t.csv", ranks=5 - ranks)
    np.testing.assert_allclose(again.table[:, 0], expected, rtol=1e-11, atol=1e-11)


def test_standardize_keeps_the_inputs_units(mercer):
    x = np.random.default_rng(0).normal(size=(200, 2)) * [1e3, 0.1] + [1.7e9, 0]
    mercer.write("d.npy", x)
    run = mercer("kde", "d.npy", "--bandwidth", "scott", "--standardize", "--out", "-", ranks=2)
    z = (x - x.mean(axis=0)) / x.std(axis=0)
    expected = KernelDensity(bandwidth="scott").fit(z).score_samples(z) - np.log(x.std(0)).sum()
    np.testing.assert_allclose(run.table[:, 0], expected, atol=1e-8)


def test_sparse_rows(mercer):
    mercer.write("d.svm", "0 1:1 5000:2\n0 7:3\n0 1:-1 7:1\n")
    mercer.write("t.svm", "0 1:1\n0 7:900\n")
    x, at = np.zeros((3, 5000)), np.zeros((2, 5000))
    x[[0, 0, 1, 2, 2], [0, 4999, 6, 0, 6]] = 1, 2, 3, -1, 1
    at[[0, 1], [0, 6]] = 1, 900
    run = mercer("kde", "d.svm", "--test", "t.svm", *SHOW, ranks=2)
    assert "kept sparse" in run.stderr
    assert run.report["bandwidth"] == pytest.approx(scott(x, np.ones(3)), rel=ROUNDING)
    expected = log_density(x, at, run.report["bandwidth"], np.ones(3))
    np.testing.assert_allclose(run.table[:, 0], expected, rtol=1e-11)
    assert "a single number" in mercer("kde", "d.svm", "--bandwidth", "1,2", status=2).error


def test_equal_rows_are_one_gaussian(mercer):
    mercer.write("d.csv", "x\n0.1\n0.1\n0.1\n")
    assert "give --bandwidth" in mercer("kde", "d.csv", ranks=4, status=3).error
    run = mercer("kde", "d.csv", "--bandwidth", 2, "--out", "-")
    np.testing.assert_allclose(run.table, -np.log(2 * np.sqrt(2 * np.pi)))
    assert "bandwidth" in mercer("kde", "d.csv", "--bandwidth", 1e-200, ranks=2, status=4).error


def quartile_spread(values, counts):
    """For whole weights, as those of repeated rows."""
    rows = np.sort(np.repeat(values, counts))
    quarter = -(-len(rows) // 4)
    return (rows[-quarter] - rows[quarter - 1]) / NORMAL_QUARTILE_RANGE


@pytest.mark.parametrize(("features", "ranks"), [(3, 1), (3, 3), (60, 3)])
def test_each_feature_gets_its_own_bandwidth(mercer, features, ranks):
    rng = np.random.default_rng(features)
    x = rng.standard_t(2, (400, features)) * 10 ** rng.uniform(-4, 4, features)
    x[:, 0] = rng.uniform(size=400)  # its deviation is the smaller spread
    counts = rng.integers(1, 9, 400)
    at = x[:50] * 10 ** rng.uniform(0, 2, (50, 1))
    names = [f"x{k}" for k in range(features)]
    mercer.write("d.csv", np.c_[x, counts], header=[*names, "w"])
    mercer.write("t.csv", at, header=names)
    words = ("kde", "d.csv", "--weights", "w", "--test", "t.csv", *SHOW)
    run = mercer(*words, "--model", "m.h5", ranks=ranks)
    assert "warning" not in run.stderr
    deviations = np.repeat(x, counts, axis=0).std(axis=0)
    spreads = np.minimum(deviations, [quartile_spread(column, counts) for column in x.T])
    rows = counts.sum() ** 2 / (counts @ counts)
    bandwidths = run.report["bandwidth"]
    np.testing.assert_allclose(bandwidths, spreads * rows ** (-1 / (features + 4)), rtol=ROUNDING)
    expected = log_density(x, at, bandwidths, counts)
    assert expected.min() < -1e3
    np.testing.assert_allclose(run.table[:, 0], expected, rtol=1e-10, atol=1e-10)
    saved = mercer("predict", "m.h5", "t.csv", ranks=2)
    np.testing.assert_allclose(saved.table[:, 0], expected, rtol=1e-10, atol=1e-10)
    pasted = mercer(*words, *run.report["chosen"].split(), ranks=ranks)
    assert pasted.stdout == run.stdout
    assert "chosen" not in pasted.stderr


def test_a_heavy_tail_does_not_flatten_the_density(mercer):
    mercer.write("d.npy", np.random.default_rng(0).lognormal(0, 2, (1000, 1)))
    at = np.array([[0.5], [1], [5]])
    run = mercer("kde", "d.npy", "--test", mercer.write("t.npy", at), *SHOW)
    np.testing.assert_allclose(run.table, lognorm(2).logpdf(at), atol=0.35)


def test_chosen_bandwidths_need_no_standardizing(mercer):
    x = np.random.default_rng(0).standard_t(3, (200, 3)) * [1e3, 1e-3, 0] + [1.7e9, 0, 4]
    mercer.write("d.npy", x)
    plain = mercer("kde", "d.npy", *SHOW).table
    scaled = mercer("kde", "d.npy", "--standardize", *SHOW, ranks=3).table
    np.testing.assert_allclose(scaled, plain, atol=1e-4)


@pytest.mark.parametrize("ranks", [1, 3])
def test_tied_and_constant_features(mercer, ranks):
    rng = np.random.default_rng(0)
    claims = np.r_[np.zeros(148), rng.lognormal(0, 3, 52)]
    rare = np.arange(200) % 10 == 0
    lines = [f"{claim},7,{'pq'[int(flag)]}\n" for claim, flag in zip(claims, rare, strict=True)]
    mercer.write("d.csv", "claim,same,kind\n" + "".join(lines))
    run = mercer("kde", "d.csv", "--one-hot", "kind", *SHOW, ranks=ranks)
    factor = 200 ** (-1 / 7)
    expected = [quartile_spread(claims[148:], 1) * factor, 1, 0.3 * factor, 0.3 * factor]
    np.testing.assert_allclose(run.report["bandwidth"], expected, rtol=ROUNDING)


def test_sampled_quartiles_find_the_heavy_rows_on_any_ranks(mercer):
    rng = np.random.default_rng(0)
    x = rng.standard_cauchy(40000)
    counts = np.ones(40000, dtype=int)
    x[::400] *= 0.01
    counts[::400] = 300
    mercer.write("d.csv", np.c_[x, counts], header="x,w")
    words = ("kde", "d.csv", "--weights", "w", "--report", "r.json")
    bandwidth = mercer(*words).report["bandwidth"]
    assert mercer(*words, ranks=3).report["bandwidth"] == bandwidth
    rows = counts.sum() ** 2 / (counts @ counts)
    assert bandwidth == pytest.approx(quartile_spread(x, counts) * rows**-0.2, rel=0.15)


def test_a_list_has_a_bandwidth_for_each_feature(mercer):
    mercer.write("d.npy", np.random.default_rng(0).normal(size=(9, 3)))
    assert (
        "2 numbers for 3 features" in mercer("kde", "d.npy", "--bandwidth", "1,2", status=2).error
    )
    for wrong in "1,0,2", "fixed(1)", "1,2,":
        assert "a list of them" in mercer("kde", "d.npy", "--bandwidth", wrong, status=2).error
