"""Every column and file that a Gaussian process writes, with its options combined."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

TWO_TERMS = "2*rbf(l=1,cols=[a]) + 0.5*rbf(l=2,cols=[b,c])"
CLOSE = {"rtol": 1e-7, "atol": 1e-9}
NOISE = 0.1


def terms_and_slopes(new, x, amplitudes):
    """Both terms of the kernel, and the derivatives of their sum by each feature of `new`."""
    gaps = new[:, None] - x[None]
    first = amplitudes[0] * np.exp(-(gaps[..., 0] ** 2) / 2)
    second = amplitudes[1] * np.exp(-np.sum(gaps[..., 1:] ** 2, axis=2) / 8)
    slopes = [-gaps[..., 0] * first, -gaps[..., 1] * second / 4, -gaps[..., 2] * second / 4]
    return [first, second], slopes


def kriging(x, y, new, amplitudes=(2, 0.5), noise=NOISE):
    """Ordinary kriging from the bordered system, by the names of the output's columns."""
    x, y = x[~np.isnan(y)], y[~np.isnan(y)]
    ones = np.ones((len(x), 1))
    gram = sum(terms_and_slopes(x, x, amplitudes)[0]) + noise * np.eye(len(x))
    system = np.block([[gram, ones], [ones.T, np.zeros((1, 1))]])
    solution = np.linalg.solve(system, np.r_[y, 0])
    terms, slopes = terms_and_slopes(new, x, amplitudes)
    cross = np.c_[sum(terms), np.ones(len(new))]
    covariance = sum(terms_and_slopes(new, new, amplitudes)[0])
    covariance -= cross @ np.linalg.inv(system) @ cross.T
    return {
        "prediction": cross @ solution,
        "std": np.sqrt(np.diag(covariance)),
        "std_noisy": np.sqrt(np.diag(covariance) + noise),
        "terms": [term @ solution[:-1] for term in terms],
        "gradient": [slope @ solution[:-1] for slope in slopes],
        "covariance": covariance,
    }


def expected_columns(fits, options, own_deviations):
    """In the output's order. `fits` is by each target's infix; a draw has no expected value."""
    columns = {f"prediction{t}": fit["prediction"] for t, fit in fits.items()}
    for name in () if "--mean-only" in options else ("std", "std_noisy"):
        for t, fit in fits.items():
            columns[name + (t if own_deviations else "")] = fit[name]
    if "--samples=2" in options:
        columns |= {f"sample{t}_{k}": None for t in fits for k in (1, 2)}
    for t, fit in fits.items() if "--terms" in options else ():
        columns |= {f"term{t}_{k + 1}": values for k, values in enumerate(fit["terms"])}
    for t, fit in fits.items() if "--gradient" in options else ():
        columns |= {f"gradient{t}_{c}": v for c, v in zip("abc", fit["gradient"], strict=True)}
    return columns


def check_columns(frame, expected):
    assert list(frame) == list(expected)
    for name, values in expected.items():
        if values is None:
            assert (np.isnan(frame[name]) == np.isnan(frame.iloc[:, 0])).all()
        else:
            assert_allclose(frame[name], values, err_msg=name, **CLOSE)


def table(rows, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-2, 2, (rows, 3))
    signal = np.c_[np.sin(2 * x[:, 0]) + x[:, 1], 5 * np.cos(x[:, 0]) * x[:, 2]]
    return x, signal + 0.3 * rng.normal(size=(rows, 2))


@pytest.mark.parametrize(
    ("targets", "ranks"), [("one", 1), ("alike", 3), ("gaps", 1), ("separate", 3)]
)
def test_the_options_of_predict_combine(mercer, targets, ranks):
    (x, y), (new, _) = table(25), table(6, 1)
    new[2, 1] = np.nan
    y[::4, 1] = np.nan if targets == "gaps" else y[::4, 1]
    mercer.write("d.csv", np.c_[x, y], header="a,b,c,u,v")
    mercer.write("t.csv", new, header="a,b,c")
    new[2] = np.nan
    roles = ("--target", "u", "--drop", "v") if targets == "one" else ("--target", "u,v")
    noise = ("--noise", NOISE)
    kernel = TWO_TERMS
    if targets == "separate":
        noise = ("--fit-amplitude",)
        kernel = "1*(fixed(2)*rbf(l=1,cols=[a]) + fixed(0.5)*rbf(l=2,cols=[b,c]))"
    files = ("--missing", "drop", "--model", "m.h5", "--report", "r.json")
    fit = ("gp", "d.csv", "--kernel", kernel, *roles, *noise, *files)
    components = mercer(*fit).report["variance_components"]
    fits = {}
    for j, infix in enumerate([""] if targets == "one" else ["_u", "_v"]):
        v = [c["variance"] for c in (components[j] if targets == "separate" else components)]
        fits[infix] = kriging(x, y[:, j], new, v[:2], v[2])
    own_deviations = targets in ("gaps", "separate")
    spreads = ["", "--mean-only", "--samples=2"]
    if not own_deviations:
        spreads += ["--covariance=c.npy", "--covariance=c.npy --samples=2"]
    draws = []
    for words in itertools.product(spreads, ["", "--terms", "--gradient", "--terms --gradient"]):
        options = " ".join(words).split()
        frame = mercer("predict", "m.h5", "t.csv", *options, ranks=ranks).frame
        check_columns(frame, expected_columns(fits, options, own_deviations))
        if "--samples=2" in options:
            draws.append(frame.filter(like="sample"))
            assert_allclose(draws[-1], draws[0], **CLOSE)
        if "--covariance=c.npy" in options:
            assert_allclose(mercer.read("c.npy"), next(iter(fits.values()))["covariance"], **CLOSE)
            mercer.path("c.npy").unlink()


def test_terms_and_gradients_over_several_batches(mercer):
    (x, y), (new, _) = table(10), table(8300, 1)
    mercer.write("d.csv", np.c_[x, y[:, 0]], header="a,b,c,u")
    mercer.write("t.csv", new, header="a,b,c")
    fit = ("--kernel", TWO_TERMS, "--noise", NOISE, "--model", "m.h5")
    mercer("gp", "d.csv", *fit)
    options = ("--terms", "--gradient")
    frame = mercer("predict", "m.h5", "t.csv", *options, ranks=3).frame
    expected = expected_columns({"": kriging(x, y[:, 0], new[::50])}, options, False)
    check_columns(frame[::50], expected)


@pytest.mark.parametrize("ranks", [1, 3])
def test_covariance_and_samples_follow_the_output_s_rows(mercer, ranks):
    (x, y), (new, observed) = table(25), table(4, 1)
    mercer.write("d.csv", np.c_[100 + 7 * np.arange(25), x, y[:, 0]], header="id,a,b,c,u")
    mercer.write("t.csv", np.c_[[5, 9, 2, 4], new], header="id,a,b,c")
    records = [0, 1, 1, 3, 2, 1]
    values = observed[records, 0] + np.arange(6) / 10
    mercer.write("ty.csv", np.c_[np.array([5, 9, 2, 4])[records], values], header="id,u")
    fit = ("gp", "d.csv", "--id", "id", "--kernel", TWO_TERMS, "--mean", "constant")
    joint = ("--samples", 2, "--covariance", "c.npy", "--out", "-", "--report", "r.json")
    mercer(*fit, "--noise", NOISE, "--model", "m.h5")
    plain = mercer("predict", "m.h5", "t.csv", *joint).table
    expected = kriging(x, y[:, 0], new)
    for command in (
        ("predict", "m.h5", "t.csv", "--target-file", "ty.csv", "--plot", "p.svg"),
        (*fit, "--noise", NOISE, "--test", "t.csv", "--test-target-file", "ty.csv"),
    ):
        mercer.path("c.npy").unlink()
        run = mercer(*command, *joint, ranks=ranks)
        assert_allclose(mercer.read("c.npy"), expected["covariance"], **CLOSE)
        assert_allclose(run.table, plain, **CLOSE)
        errors = values - expected["prediction"][records]
        assert run.report["test"]["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)))


@pytest.mark.parametrize("ranks", [1, 3])
def test_the_files_of_a_fit_each_have_their_own_columns(mercer, ranks):
    x, y = table(30)
    mercer.write("d.csv", np.c_[x, y], header="a,b,c,u,v")
    fit = ("--target", "u,v", "--kernel", TWO_TERMS, "--noise", NOISE)
    options = ("--terms", "--samples=2", "--covariance=c.npy", "--holdout", 0.2)
    files = ("--holdout-out", "h.csv", "--cv-out", "cv.csv", "--out", "-")
    run = mercer("gp", "d.csv", *fit, *options, *files, ranks=ranks)
    held = mercer.frame("h.csv")
    rows = held["row"].to_numpy(int) - 1
    y[rows] = np.nan
    for frame, new in ((held.iloc[:, 3:], x[rows]), (run.frame, x)):
        fits = {"_u": kriging(x, y[:, 0], new), "_v": kriging(x, y[:, 1], new)}
        check_columns(frame, expected_columns(fits, options, False))
    assert_allclose(mercer.read("c.npy"), fits["_u"]["covariance"], **CLOSE)
    assert list(mercer.frame("cv.csv")) == ["prediction_u", "prediction_v", "std", "std_noisy"]


@pytest.mark.parametrize("ranks", [1, 3])
def test_an_impossible_test_diagonal_is_refused(mercer, ranks):
    x, y = table(12)
    gram = sum(terms_and_slopes(x, x, (2, 0.5))[0])
    mercer.write("k.npy", gram)
    mercer.write("y.npy", y[:, 0])
    mercer.write("new.npy", gram[:3])
    mercer.write("diagonal.npy", np.array([2.5, 0.1, 2.5]))
    fit = ("gp", "k.npy", "--kernel", "1*precomputed", "--target-file", "y.npy", "--noise", NOISE)
    test = ("--test", "new.npy", "--out", "p.csv")
    run = mercer(*fit, *test, "--test-diagonal", "diagonal.npy", ranks=ranks, status=3)
    assert "correct --test-diagonal, or give --mean-only" in run.error
    assert not mercer.path("p.csv").exists()
    mercer(*fit, *test, "--mean-only")
    assert_allclose(mercer.read("p.csv")[:, 0], kriging(x, y[:, 0], x[:3])["prediction"])


@pytest.mark.parametrize("ranks", [1, 3])
def test_an_indefinite_kernel_has_no_deviations(mercer, ranks):
    x, y = table(30)
    mercer.write("d.npy", np.c_[x, y[:, 0]])
    fit = ("gp", "d.npy", "--kernel", "1*sigmoid(gamma=1,coef0=-1)", "--noise", 50)
    fit += ("--mean", "average")
    for output in (("--out", "-"), ("--covariance", "c.npy"), ("--cv-out", "cv.csv")):
        run = mercer(*fit, *output, ranks=ranks, status=4)
        assert "the kernel is not positive semidefinite" in run.error
    assert not mercer.path("c.npy").exists()
    mercer(*fit, "--mean-only", "--out", "-")


def test_no_rows_have_no_covariance(mercer):
    mercer.write("d.csv", "x,y\n0.5,1\n1.7,3\n")
    mercer.write("t.csv", "x\n")
    fit = ("gp", "d.csv", "--noise", 1, "--test", "t.csv", "--samples", 1, "--out", "-")
    assert "--covariance" in mercer(*fit, "--covariance", "c.csv", ranks=3, status=3).error
    assert mercer(*fit).stdout == "prediction,std,std_noisy,sample_1\n"


def test_an_indefinite_covariance_has_no_samples(mercer):
    x, y = table(20)
    values, vectors = np.linalg.eigh(sum(terms_and_slopes(x, x, (2, 0.5))[0]))
    values[0] = -1e-4
    mercer.write("k.npy", (vectors * values) @ vectors.T)
    mercer.write("y.npy", y[:, 0])
    fit = ("gp", "k.npy", "--kernel", "1*precomputed", "--target-file", "y.npy", "--noise", 1)
    assert "leave out --samples" in mercer(*fit, "--samples", 1, "--out", "-", status=3).error
    mercer(*fit, "--out", "-")
