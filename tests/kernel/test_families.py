"""Every kernel family against its formula in NumPy, through `gram`."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist
from scipy.special import gamma, kve

SIMD = ["avx512", "avx2", "portable"]


def distance(a, b, length=1.0):
    return np.sqrt((((a[:, None] - b[None]) / length) ** 2).sum(axis=2))


def matern(r, nu):
    u = np.sqrt(2 * nu) * r
    return {0.5: 1, 1.5: 1 + u, 2.5: 1 + u + u**2 / 3}[nu] * np.exp(-u)


def periodic(a, b, length, period):
    return np.exp(-2 * (np.sin(np.pi * (a[:, None] - b[None]) / period) ** 2 / length**2).sum(2))


def spherical(r):
    return np.where(r < 1, 1 - 1.5 * r + 0.5 * r**3, 0)


def rotated(a, b, lengths, degrees):
    """The distance in the first two features, with the lengths along and across a direction."""
    gaps = a[:, None, :2] - b[None, :, :2]
    turned = (gaps[..., 0] + 1j * gaps[..., 1]) * np.exp(-1j * np.radians(degrees))
    return np.hypot(turned.real / lengths[0], turned.imag / lengths[1])


def chi2(a, b):
    total = a[:, None] + b[None]
    return ((a[:, None] - b[None]) ** 2 / np.where(total == 0, 1, total)).sum(axis=2)


def squares(a):
    return (a**2).sum(axis=1)


def families(a, b):
    d = a.shape[1]
    lengths = np.linspace(0.5, 2, d) * np.sqrt(d)
    listed = "[" + ",".join(map(repr, lengths.tolist())) + "]"
    r, dot = distance(a, b), a @ b.T
    return {
        "rbf(l=1.7)": np.exp(-((r / 1.7) ** 2) / 2),
        "rbf(gamma=1/d)": np.exp(-(r**2) / d),
        f"rbf(l={listed})": np.exp(-(distance(a, b, lengths) ** 2) / 2),
        "laplacian(gamma=0.3)": np.exp(-0.3 * cdist(a, b, "cityblock")),
        f"laplacian(l={listed})": np.exp(-cdist(a / lengths, b / lengths, "cityblock")),
        "matern(nu=0.5,l=2)": matern(r / 2, 0.5),
        "matern(l=2)": matern(r / 2, 1.5),
        f"matern(nu=2.5,l={listed})": matern(distance(a, b, lengths), 2.5),
        "exponential(l=2) + spherical(l=0.6,cols=[1-3])*rbf(l=[2,0.5],angle=120,cols=[1,2])": (
            np.exp(-r / 2)
            + spherical(distance(a[:, :3], b[:, :3], 0.6))
            * np.exp(-(rotated(a, b, [2, 0.5], 120) ** 2) / 2)
        ),
        "rq(l=0.8,alpha=2.5)": (1 + (r / 0.8) ** 2 / 5) ** -2.5,
        "periodic(l=3,period=0.7)": periodic(a, b, 3, 0.7),
        f"periodic(l={listed},period=2)": periodic(a, b, lengths, 2),
        "linear": dot,
        "cosine": dot / np.sqrt(np.outer(squares(a), squares(b))),
        "poly": (dot / d + 1) ** 3,
        "poly(degree=2,gamma=0.5,coef0=-1)": (dot / 2 - 1) ** 2,
        "sigmoid(coef0=-0.2)": np.tanh(dot / d - 0.2),
        "chi2(gamma=0.4)": np.exp(-0.4 * chi2(a, b)),
        "tanimoto": dot / (squares(a)[:, None] + squares(b) - dot),
        "brownian(cols=[1-2])": np.minimum(a[:, None, :2], b[None, :, :2]).prod(axis=2),
        "2*(rbf(l=1,cols=[1])+0.5)*linear(cols=[2,3])+matern(l=2)*3": (
            2 * (np.exp(-(distance(a[:, :1], b[:, :1]) ** 2) / 2) + 0.5) * (a[:, 1:3] @ b[:, 1:3].T)
            + 3 * matern(r / 2, 1.5)
        ),
    }


def gram(mercer, train, kernel, *more, **options):
    name = train if isinstance(train, str) else mercer.write("x.npy", train)
    run = mercer(
        "gram", name, "--kernel", kernel, "--out", "k.npy", "--report", "r.json", *more, **options
    )
    return mercer.read("k.npy"), run.report["kernel"]


def points(rng, rows, features):
    values = rng.uniform(0.1, 1, (rows, features))
    values[:, 1:] *= rng.random((rows, features - 1)) < 0.7
    return values


@pytest.mark.parametrize(("features", "simd"), [(3, name) for name in SIMD] + [(61, "avx512")])
def test_families_match_their_formulas(mercer, features, simd):
    rng = np.random.default_rng(features)
    train, test = points(rng, 291, features), points(rng, 37, features)
    mercer.write("t.npy", test)
    for kernel, expected in families(test, train).items():
        actual, _ = gram(mercer, train, kernel, "--test", "t.npy", env={"MERCER_SIMD": simd})
        np.testing.assert_allclose(actual, expected, rtol=1e-12, atol=1e-14, err_msg=kernel)


@pytest.mark.parametrize("simd", SIMD)
def test_elementary_functions_are_good_to_a_few_ulp(mercer, simd):
    x = np.concatenate([[0], np.geomspace(1e-12, 700, 3000), [750, 1e150]])[:, None]
    mercer.write("t.npy", x)
    wide = x.astype(np.longdouble)
    for kernel, centre, expected, ulps in [
        ("laplacian(l=1)", 0.0, np.exp(-wide), 3),
        ("sigmoid(gamma=1,coef0=0)", -1.0, np.tanh(-wide), 10),
        ("rq(l=1,alpha=0.5)", 0.0, (1 + wide**2) ** -0.5, 8),
    ]:
        options = {"env": {"MERCER_SIMD": simd}}
        actual, _ = gram(mercer, np.array([[centre]]), kernel, "--test", "t.npy", **options)
        error = np.abs(actual - expected)[:-1] - ulps * np.finfo(float).eps * np.abs(expected[:-1])
        assert error.max() <= 1e-300, kernel
        assert abs(actual[-1, 0] - expected[-1, 0]) < 1e-149


def matern_by_bessel(r, nu):
    u = np.sqrt(2 * nu) * r
    return 2 / gamma(nu) * (u / 2) ** nu * kve(nu, u) * np.exp(-u)


def matern_of_half_integer(r, order):
    """For nu = order + 1/2, where kv overflows: a polynomial times exp(-u), in long doubles."""
    u = np.minimum(np.sqrt(np.longdouble(2 * order + 1)) * r.astype(np.longdouble), 1e4)
    term = total = np.ones_like(u)
    for k in range(1, order + 1):
        term = term * u * (2 * (order - k + 1)) / (k * (2 * order - k + 1))
        total = total + term
    return total * np.exp(-u)


@pytest.mark.parametrize("simd", SIMD)
def test_matern_of_any_nu_is_good_to_rounding(mercer, simd):
    r = np.concatenate([np.geomspace(1e-14, 2000, 3000), [1e-30]])
    mercer.write("t.npy", np.concatenate([r, [0, 1e200]])[:, None])
    # SciPy's own error reaches 1e-13 near u = 2.
    cases = [(nu, matern_by_bessel(r, nu), 3e-13) for nu in [0.002, 0.3, 0.8, 1, 1.001, 2, 7.3]]
    cases += [(f"free({k + 0.5})", matern_of_half_integer(r, k), 2e-15) for k in [0, 1, 30, 900]]
    cases += [(1e30, np.exp(-(r.astype(np.longdouble) ** 2) / 2), 2e-15)]
    for nu, expected, tolerance in cases if simd == "avx512" else cases[2::5]:
        kernel = f"matern(nu={nu},l=1)"
        options = {"env": {"MERCER_SIMD": simd}}
        actual = gram(mercer, np.zeros((1, 1)), kernel, "--test", "t.npy", **options)[0][:, 0]
        assert list(actual[-2:]) == [1, 0] and actual.max() == 1
        # Rounding the distance alone moves the value by eps times its logarithm.
        allowed = tolerance * expected * (1 - np.log(expected + 1e-300)) + 1e-290
        assert (np.abs(actual[:-2] - expected) <= allowed).all(), kernel


@pytest.mark.parametrize("features", [1, 64])
@pytest.mark.parametrize("kernel", ["rbf(l=1)", "matern(nu=0.5,l=1)"])
def test_close_points_far_from_the_origin(mercer, features, kernel):
    x = np.zeros((4, features))
    x[:, 0] = [-1e9, -1e9 + 1, 1e9, 1e9 + 1]
    near = np.exp(-0.5 if kernel.startswith("rbf") else -1)
    actual, _ = gram(mercer, x, kernel, ranks=3)
    np.testing.assert_allclose(actual, np.kron(np.eye(2), [[1, near], [near, 1]]), rtol=1e-15)


@pytest.mark.parametrize("features", [2, 64])
def test_points_1e_8_apart_have_a_diagonal_of_one(mercer, features):
    rng = np.random.default_rng(1)
    x = rng.normal(size=features) + 1e-8 * rng.normal(size=(70, features))
    x[:5] += 3
    actual, _ = gram(mercer, x, "matern(nu=0.5,l=1)")
    assert (np.diag(actual) == 1).all()
    np.testing.assert_allclose(actual, matern(distance(x, x), 0.5), rtol=1e-12)


def test_a_rotation_keeps_its_digits_far_from_the_origin(mercer):
    x = np.random.default_rng(6).normal(size=(70, 2)) + np.array([4e8, -7e9])
    x[0] = 0
    actual, resolved = gram(mercer, x, "exponential(l=[3,0.4],angle=fixed(-25))", ranks=3)
    assert resolved == "exponential(l=[3,0.4],angle=fixed(-25))"
    np.testing.assert_allclose(actual, np.exp(-rotated(x, x, [3, 0.4], -25)), rtol=1e-13)


def test_sphere_uses_the_chord_in_km(mercer):
    rng = np.random.default_rng(2)
    x = np.column_stack([rng.normal(size=40), rng.uniform(-90, 90, 40), rng.uniform(-180, 360, 40)])
    mercer.write("x.csv", x, header=["z", "lat", "lon"])
    lat, lon = np.radians(x[:, 1]), np.radians(x[:, 2])
    haversine = (
        np.sin((lat[:, None] - lat) / 2) ** 2
        + np.outer(np.cos(lat), np.cos(lat)) * np.sin((lon[:, None] - lon) / 2) ** 2
    )
    actual, _ = gram(mercer, "x.csv", "matern(sphere=[lon,lat],l=3000)", "--standardize", ranks=2)
    np.testing.assert_allclose(actual, matern(2 * 6371 * np.sqrt(haversine) / 3000, 1.5), 1e-12)
    run = mercer("gram", "x.csv", "--kernel", "rbf(sphere=[lat,lon])", status=3, ranks=2)
    assert "not a latitude" in run.error


def test_a_missing_length_is_the_median_distance(mercer):
    x = np.random.default_rng(3).normal(size=(90, 4)) * [1, 10, 100, 0]
    x[1] = x[0]
    for family, metric in [("rbf", "euclidean"), ("laplacian", "cityblock")]:
        distances = pdist(x, metric)
        _, resolved = gram(mercer, x, family)
        assert float(resolved.split("=")[1][:-1]) == pytest.approx(
            np.median(distances[distances > 0]), rel=1e-12
        )
    assert gram(mercer, np.ones((5, 2)), "rbf")[1] == "rbf(l=1)"


def test_the_resolved_expression_pastes_back_on_any_rank_count(mercer):
    x = np.random.default_rng(4).normal(size=(1100, 3)) * [1, 10, 100]
    mercer.write("t.npy", x[:5])
    kernel = "fixed(2)*matern(l=ard)*(poly+0.1) + periodic(period=fixed(1/3),cols=[2])"
    first, resolved = gram(mercer, x, kernel, "--test", "t.npy")
    assert gram(mercer, x, kernel, "--test", "t.npy", ranks=3)[1] == resolved
    second, again = gram(mercer, x, resolved, "--test", "t.npy")
    assert again == resolved
    assert "ard" not in resolved
    assert (first == second).all()


def test_sparse_points_give_the_dense_values(mercer):
    rng = np.random.default_rng(5)
    x = np.zeros((300, 40))
    for row in x:
        row[rng.choice(40, 6, replace=False)] = rng.uniform(0.1, 1, 6)
    x[7] = x[3] * (1 + 1e-9)
    lines = [
        " ".join(f"{1 + 9000 * k}:{v!r}" for k, v in enumerate(row) if v) for row in x.tolist()
    ]
    mercer.write("x.svm", "".join(f"1 {line}\n" for line in lines))
    expected = families(x, x)
    for kernel in ["matern(nu=0.5,l=2)", "laplacian(gamma=0.3)", "chi2(gamma=0.4)", "cosine"]:
        actual, _ = gram(mercer, "x.svm", kernel, ranks=2 if kernel == "cosine" else 1)
        np.testing.assert_allclose(actual, expected[kernel], 1e-12, 1e-15, err_msg=kernel)


@pytest.mark.parametrize(
    ("kernel", "words", "place"),
    [
        ("rfb(l=1)", "did you mean rbf?", 0),
        ("rbf(l=1) + ", "expected a kernel", 11),
        ("rbf(l=-1)", "above 0", 6),
        ("rbf(l=nan)", "finite number", 6),
        ("rbf(length=1)", "the names are l,gamma", 4),
        ("rbf(l=1,gamma=2)", "twice", 8),
        ("matern(nu=free(-1))", "nu must be above 0", 15),
        ("matern(l=free(1))", "only nu takes free()", 9),
        ("rbf(l=bounded(1,2))", "expected ',' and a bound", 17),
        ("rbf(l=bounded(5,0.1,2))", "the start 5 is not between its bounds 0.1 and 2", 6),
        ("rbf(l=bounded([1,5],0.1,2))", "the start 5 is not between", 6),
        ("rbf(l=bounded(1,2,0.1))", "the lower bound comes first", 6),
        ("rbf(l=bounded(1,1,1))", "write fixed(V)", 6),
        ("rbf(l=bounded(1,1e-200,2))", "write 0 or inf for none", 6),
        ("bounded(1,-1,2)*rbf", "write 0 for no lower bound", 0),
        ("poly(degree=bounded(2,1,3))", "takes no bounds", 12),
        ("poly(gamma=bounded(1/d,0,3))", "cannot divide by d", 11),
        ("rbf(angle=bounded(0,-100,100))", "at most 180 apart", 10),
        ("matern(nu=0)", "nu must be above 0", 10),
        ("2*rbf(l=1,angle=30)", "two lengths", 2),
        ("rbf(sphere=[a,b],angle=30)", "no angle", 0),
        ("poly(degree=1.5)", "whole number", 12),
        ("2*periodic", "needs a period", 2),
        ("(rbf", "expected ')'", 4),
        ("rbf linear", "expected '+'", 4),
        ("rbf+precomputed", "as precomputed(file=PATH)", 4),
    ],
)
def test_a_bad_expression_is_pointed_at(mercer, kernel, words, place):
    run = mercer("gram", "absent.csv", "--kernel", kernel, status=2)
    assert words in run.error
    assert run.error.splitlines()[2] == " " * (2 + place) + "^"


def test_what_does_not_suit_the_data_is_refused(mercer):
    mercer.write("x.csv", "a,b\n1,2\n-3,4e90\n")
    for kernel, status, words in [
        ("rbf(l=[1,2,3])", 2, "3 lengths for 2 features"),
        ("rbf(cols=[c])", 2, "'c'"),
        ("rbf(angle=0,cols=[a])", 2, "an angle turns two columns"),
        ("chi2", 3, "not negative"),
        ("poly(degree=3)", 4, "overflows"),
        ("(" * 1000 + "rbf" + ")" * 1000, 2, "64 deep"),
    ]:
        assert words in mercer("gram", "x.csv", "--kernel", kernel, status=status, ranks=3).error


@pytest.mark.parametrize("kernel", ["1e-240*rbf(l=1e-120)", "1e+240*rbf(gamma=1e-240)"])
def test_values_that_tuning_may_reach_are_read_back(mercer, kernel):
    mercer.write("d.csv", "x,y\n0,1\n1,2\n")
    report = mercer(
        "gram", "d.csv", "--kernel", kernel, "--out", "k.npy", "--report", "r.json"
    ).report
    assert report["kernel"] == kernel
    assert mercer.read("k.npy")[0, 0] == pytest.approx(
        float(kernel.split("*")[0]), rel=1e-15, abs=0
    )
