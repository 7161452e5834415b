"""What `predict` adds on request: gradients, draws, the covariance and pictures."""

import xml.etree.ElementTree as ET

import numpy as np
import pytest
from numpy.testing import assert_allclose


def table(rows, features, seed=0):
    x = np.random.default_rng(seed).uniform(0.2, 1.2, (rows, features))
    return x, np.sin(3 * x[:, 0]) + x[:, -1] ** 2


def columns(run):
    return run.stdout.split("\n", 1)[0].split(",")


def differences(mercer, points, steps, ranks=1):
    """The run with --gradient, its rows, and each output's central differences by each feature."""
    shifts = np.diag(steps)[:, None]
    rows = np.vstack([points, *(points + shifts), *(points - shifts)])
    run = mercer("predict", "m.h5", mercer.write("t.npy", rows), "--gradient", ranks=ranks)
    above, below = run.table[len(points) :].reshape(2, len(steps), len(points), -1)
    slopes = (above - below) / (2 * np.array(steps)[:, None, None])
    return run, run.table[: len(points)], slopes.transpose(1, 2, 0)


@pytest.mark.parametrize(
    ("features", "kernel"),
    [
        (3, "2*rbf(l=[0.5,1,2])*(0.3 + matern(l=1,cols=[3,1])) + rq(l=0.7)*3 + matern(nu=0.8,l=2)"),
        (3, "matern(nu=2.5,l=[1,0.4],angle=25,cols=[3,2]) + periodic(l=[1,2,3],period=0.9)"),
        (3, "rbf(sphere=[3,1],l=60) + chi2 + poly*linear + 0.1*sigmoid + cosine + tanimoto"),
        (3, "laplacian(l=[0.5,1,2]) + laplacian(l=2,cols=[3,1])*rbf(l=1)"),
        (50, "matern(l=ard) + rbf(l=2)*tanimoto + cosine + poly + periodic(l=9,period=2)"),
    ],
)
def test_gradients_match_finite_differences(mercer, features, kernel):
    x, y = table(300, features)
    mercer.write("x.npy", np.c_[x, y])
    mercer("krr", "x.npy", "--kernel", kernel, "--lambda", 1, "--model", "m.h5")
    points = table(3, features, 1)[0]
    _, rows, slopes = differences(mercer, points, [1e-5] * features, 3 if "angle" in kernel else 1)
    assert_allclose(rows[:, 1:], slopes[:, 0], rtol=1e-6, atol=1e-7)


def test_a_gradient_is_exact_far_from_the_origin_and_on_a_centre(mercer):
    x = np.array([[-1e9], [1e9], [1e9 + 1]])
    y = np.array([1.0, 2.0, -1.0])
    mercer.write("x.npy", np.c_[x, y])
    mercer("krr", "x.npy", "--kernel", "matern(l=2)", "--lambda", 0.5, "--model", "m.h5")
    new = np.array([[1e9], [1e9 + 0.25]])
    u = np.sqrt(3) * np.abs(x - x.T) / 2
    alpha = np.linalg.solve((1 + u) * np.exp(-u) + 0.5 * np.eye(3), y)
    expected = (-0.75 * (new - x.T) * np.exp(-np.sqrt(3) * np.abs(new - x.T) / 2)) @ alpha
    run = mercer("predict", "m.h5", mercer.write("t.npy", new), "--gradient", ranks=4)
    assert_allclose(run.table[:, 1], expected, rtol=1e-13)


@pytest.mark.parametrize(("features", "ranks"), [(2, 1), (50, 3)])
def test_a_laplacian_has_no_slope_along_a_tie(mercer, features, ranks):
    x, y = table(40, features)
    x = x.round(1)
    mercer.write("x.npy", np.c_[x, y])
    mercer("krr", "x.npy", "--kernel", "laplacian(l=4)", "--lambda", 0.5, "--model", "m.h5")
    gaps = x[:, None] - x
    k = np.exp(-np.abs(gaps).sum(axis=2) / 4)
    alpha = np.linalg.solve(k + 0.5 * np.eye(40), y)
    expected = np.einsum("ij,ijk->ik", -k * alpha / 4, np.sign(gaps))
    run = mercer("predict", "m.h5", mercer.write("t.npy", x), "--gradient", ranks=ranks)
    assert_allclose(run.table[:, 1:], expected, atol=1e-12)


def test_gradients_pass_through_scaling_trends_and_targets(mercer):
    x, y = table(40, 3)
    units = np.array([1000, 0.01, 5])
    mercer.write("x.csv", np.c_[x * units, y, x[:, 1] - y], header="a,b,c,u,v")
    fit = ["--kernel", "1*rbf(l=1,cols=[b,c])", "--trend", "c,a", "--standardize", "--noise", 0.1]
    mercer("gp", "x.csv", "--target", "u,v", "--shared", *fit, "--model", "m.h5")
    run, rows, slopes = differences(mercer, table(4, 3, 1)[0] * units, 1e-5 * units, ranks=2)
    assert columns(run)[4:] == [f"gradient_{t}_{name}" for t in "uv" for name in "bca"]
    assert_allclose(rows[:, 4:], slopes[:, :2, [1, 2, 0]].reshape(4, 6), rtol=1e-6)


@pytest.mark.parametrize(
    ("fit", "first", "outputs"),
    [
        ("kpca --drop y --components 2", "gradient_component_1_a", [0, 1]),
        ("kde --drop y --standardize", "gradient_a", [0]),
        ("kde --drop y", "gradient_a", [0]),
        ("svc", "gradient_a", [1]),
    ],
)
def test_gradients_and_pictures_of_other_methods(mercer, fit, first, outputs):
    x, y = table(50, 2)
    mercer.write("x.csv", np.c_[x, y > np.median(y)], header="a,b,y")
    method, *options = fit.split()
    mercer(method, "x.csv", *options, "--model", "m.h5")
    run, rows, slopes = differences(mercer, table(4, 2, 1)[0], [1e-5] * 2)
    start = columns(run).index(first)
    assert_allclose(rows[:, start:], slopes[:, outputs].reshape(4, -1), rtol=1e-6, atol=1e-8)
    mercer("predict", "m.h5", "t.npy", "--gradient", "--plot", "p.svg")
    assert f"{method}: " in "".join(ET.parse(mercer.path("p.svg")).getroot().itertext())
    mercer("predict", "m.h5", "t.npy", "--plot", "plain.svg")
    assert mercer.path("p.svg").read_text() == mercer.path("plain.svg").read_text()


def test_a_fit_that_chooses_a_laplacian_has_a_gradient(mercer):
    x = table(200, 3)[0]
    units = np.array([1000, 0.01, 5])
    mercer.write("x.npy", np.c_[x * units, (x > 0.7).sum(axis=1)])
    chosen = mercer("krr", "x.npy", "--model", "m.h5", "--report", "r.json").report["chosen"]
    assert "--standardize" in chosen and "laplacian" in chosen
    _, rows, slopes = differences(mercer, table(4, 3, 1)[0] * units, 1e-6 * units, ranks=3)
    assert_allclose(rows[:, 1:] * units, slopes[:, 0] * units, rtol=1e-5, atol=1e-5)


def test_models_without_a_gradient_are_refused(mercer):
    x, y = table(30, 2)
    mercer.write("x.npy", np.c_[x, np.arange(len(y)) % 3])
    for fit, words in [
        ("krr --lambda 1 --kernel rbf+exponential", "exponential kernel of m.h5 has no gradient"),
        ("krr --lambda 1 --kernel matern(nu=0.3)", "nu above 0.5"),
        ("svc", "votes"),
    ]:
        mercer(*fit.split(), "x.npy", "--model", "m.h5")
        assert words in mercer("predict", "m.h5", "x.npy", "--gradient", status=2).error
    assert "Gaussian process" in mercer("predict", "m.h5", "x.npy", "--samples", 1, status=2).error


def test_samples_and_covariance_are_those_of_the_fit(mercer):
    mercer.write("x.npy", np.c_[table(40, 2)])
    mercer.write("t.npy", table(7, 2, 1)[0])
    joint = ["--samples", 3, "--seed", 5, "--out", "-", "--covariance"]
    fit = ["gp", "x.npy", "--kernel", "rbf(l=0.3)", "--noise", 0.1, "--model", "m.h5"]
    fitted = mercer(*fit, "--test", "t.npy", *joint, "fit.npy")
    loaded = mercer("predict", "m.h5", "t.npy", "--gradient", *joint, "loaded.npy", ranks=3)
    assert columns(loaded) == [*columns(fitted), "gradient_1", "gradient_2"]
    assert_allclose(loaded.table[:, :-2], fitted.table, atol=1e-9)
    assert_allclose(mercer.read("loaded.npy"), mercer.read("fit.npy"), atol=1e-12)
    mercer(*fit, "--mean-only")
    assert "--mean-only lacks" in mercer("predict", "m.h5", "t.npy", *joint, "c", status=2).error


@pytest.mark.parametrize("features", [1, 2, 3])
def test_pictures_with_and_without_targets(mercer, features):
    x, y = table(30, features)
    mercer.write("x.npy", np.c_[x, y])
    mercer("gp", "x.npy", "--noise", 0.1, "--model", "m.h5", "--plot", "fit.svg")
    mercer("predict", "m.h5", "x.npy", "--plot", "same.svg")
    mercer("predict", "m.h5", mercer.write("t.npy", x), "--plot", "bare.svg", ranks=features)
    fitted, same, bare = (
        "".join(ET.parse(mercer.path(f"{name}.svg")).getroot().itertext())
        for name in ("fit", "same", "bare")
    )
    first_panel = fitted.replace("training", "test").split("its deviation")[0]
    assert same.startswith(first_panel.rstrip()) and "30 test rows" in same
    assert "gp: " in bare and "data" not in bare and "observed" not in bare
