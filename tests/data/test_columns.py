"""Column roles, preprocessing and test files, against NumPy and pandas."""

import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

LAMBDA = 0.1
EXACT = ("--lambda", LAMBDA, "--solver", "cholesky")
RBF = ("--kernel", "rbf(l=2)", *EXACT)

on_ranks = pytest.mark.parametrize("ranks", [1, 3])


def rbf(a, b):
    return np.exp(-cdist(a, b, "sqeuclidean") / 8)


def ridge(gram, cross, y, weights=1):
    """Predictions from the rows where y is known."""
    known = ~np.isnan(y)
    penalty = LAMBDA / np.broadcast_to(weights, y.shape)[known]
    return cross[:, known] @ np.linalg.solve(gram[known][:, known] + np.diag(penalty), y[known])


def predict(x, y, new, weights=1):
    x, y, new = (np.asarray(values, float) for values in (x, y, new))
    return ridge(rbf(x, x), rbf(new, x), y, np.asarray(weights))


def houses(count, seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "parcel": [f"lot {seed},{i}" for i in range(count)],
            "sold": 1.7e9 + rng.integers(0, 50, count),
            "district": rng.choice(["west", "east", "north"], count),
            "area": rng.normal(100, 30, count),
            "floors": 2.0,
            "price": rng.normal(size=count),
            "rent": rng.normal(size=count),
        }
    )


@on_ranks
def test_a_model_remembers_its_preprocessing(mercer, ranks):
    train, test = houses(41, 1), houses(7, 2)
    train["trust"] = np.arange(41) % 4
    train.loc[[2, 40], "area"] = np.nan
    train.loc[[1, 9], "price"] = np.nan
    test.loc[0, "area"] = np.nan
    test.loc[[3, 5], "district"] = "south"
    test.loc[6, "floors"] = 3
    train.to_csv(mercer.path("train.csv"), index=False)
    test.iloc[:, ::-1].rename(columns=str.upper).to_csv(mercer.path("test.csv"), index=False)

    fitted = train[(train.trust > 0) & train.price.notna()]
    numeric = ["sold", "area", "floors"]
    means = fitted[numeric].mean()
    deviations = fitted[numeric].fillna(means).std(ddof=0).replace(0, 1)

    def features(rows):
        indicators = [rows.district == level for level in ("east", "north", "west")]
        return np.column_stack([(rows[numeric].fillna(means) - means) / deviations, *indicators])

    expected = predict(features(fitted), fitted.price, features(test), fitted.trust)
    options = "--target price --drop rent --id parcel --weights trust --one-hot district"
    options += " --missing mean --standardize --model m.h5 --test test.csv --out - --report r.json"
    fit = mercer("krr", "train.csv", *RBF, *options.split(), ranks=ranks)
    assert (fit.report["n"], fit.report["d"]) == (len(fitted), 6)
    assert fit.report["test"]["rmse"] == pytest.approx(np.mean((expected - test.price) ** 2) ** 0.5)
    for run in (fit, mercer("predict", "m.h5", "test.csv", ranks=4 - ranks)):
        assert list(run.frame.parcel) == list(test.parcel)
        assert_allclose(run.frame.prediction, expected, atol=1e-7)  # a mean near 1.7e9 rounds
        assert run.stderr.count("'south'") == 1


@on_ranks
def test_dropped_rows_keep_their_place_in_the_output(mercer, ranks):
    rows = houses(30, 3)[["area", "price", "rent"]].assign(area=lambda rows: rows.area / 10)
    rows.loc[[4, 29], "area"] = np.nan
    rows.loc[[0, 7], "price"] = np.nan
    rows.loc[[7, 12], "rent"] = np.nan
    rows.to_csv(mercer.path("train.csv"))
    options = "--target rent,price --missing drop --out -"
    run = mercer("krr", "train.csv", *RBF, *options.split(), ranks=ranks)
    assert list(run.frame) == ["id", "prediction_rent", "prediction_price"]
    assert list(run.frame.id) == list(range(30))
    assert "row labels" in run.stderr
    fitted = rows[rows.area.notna()]
    for target in ("rent", "price"):
        expected = predict(fitted[["area"]], fitted[target], rows[["area"]])
        assert_allclose(run.frame[f"prediction_{target}"], expected, atol=1e-10)


@on_ranks
@pytest.mark.parametrize(("name", "place"), [("x.csv", "line 10"), ("x.npy", "row 9")])
def test_nan_in_the_last_row_is_named(mercer, ranks, name, place):
    rows = np.arange(27.0).reshape(9, 3)
    rows[8, 1] = np.nan
    mercer.write(name, rows, header=["a", "b", "y"])
    run = mercer("krr", name, *RBF, ranks=ranks, status=3)
    assert f"{name}, {place}, column 2" in run.error
    assert "--missing" in run.error


@on_ranks
def test_held_out_rows_are_scored_and_not_fitted(mercer, ranks):
    rows = np.random.default_rng(4).normal(size=(50, 3))
    rows[:, 0] = np.arange(50)
    mercer.write("x.csv", rows)
    options = "--features 1,2 --holdout 0.2 --standardize --seed 5 --model m.h5 --report r.json"
    run = mercer("krr", "x.csv", *RBF, *options.split(), ranks=ranks)
    with h5py.File(mercer.path("m.h5")) as model:
        centres = model["centers"][:]
    x, y = rows[:, :2], rows[:, 2]
    # The first feature counts rows, and the nearest fitted ones are a single step apart.
    steps = np.rint((centres[:, 0] - centres[0, 0]) / np.diff(centres[:, 0]).min()).astype(int)
    first = max(
        range(50 - steps[-1]), key=lambda row: np.corrcoef(x[row + steps, 1], centres[:, 1])[0, 1]
    )
    fitted = np.isin(np.arange(50), first + steps)
    assert fitted.sum() == run.report["n"] == 40
    z = (x - x[fitted].mean(0)) / x[fitted].std(0)
    assert_allclose(centres, z[fitted], atol=1e-12)
    errors = predict(z[fitted], y[fitted], z[~fitted]) - y[~fitted]
    assert run.report["test"]["rmse"] == pytest.approx(np.mean(errors**2) ** 0.5)


def libsvm(rows, labels):
    lines = (
        " ".join([f"{label:.17g}", *(f"{j + 1}:{row[j]:.17g}" for j in np.flatnonzero(row))])
        for row, label in zip(rows, labels, strict=True)
    )
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize(("width", "ranks"), [(8, 1), (8, 3), (3000, 3)])
def test_a_new_libsvm_index_was_zero_in_training(mercer, width, ranks):
    rng = np.random.default_rng(width)
    x, y = np.zeros((26, width + 2)), rng.normal(size=26)
    x[:, [0, 3, 5, width - 1]] = rng.normal(size=(26, 4)) * (rng.random((26, 4)) < 0.7)
    x[22:24, [4, width + 1]] = 1.5
    mercer.write("train", libsvm(x[:20], y[:20]))
    mercer.write("test", libsvm(x[20:], y[20:]))
    options = "--kernel rbf(l=2)+laplacian(l=3) --test test --out -"
    run = mercer("krr", "train", *EXACT, *options.split(), ranks=ranks)
    cross = rbf(x, x[:20]) + np.exp(-cdist(x, x[:20], "cityblock") / 3)
    assert_allclose(run.table[:, 0], ridge(cross[:20], cross[20:], y[:20]), atol=1e-10)


def save_matrix(mercer, form, gram):
    if form == "hdf5":
        with h5py.File(mercer.path("k.h5"), "w") as file:
            file["kernel"] = gram
        return "k.h5:/kernel"
    if form == "grm":
        mercer.write("k.grm.id", "".join(f"family\tplant{i}\n" for i in range(len(gram))))
        return mercer.write("k.grm.bin", gram[np.tril_indices(len(gram))].astype("<f4").tobytes())
    return mercer.write(f"k.{form}", gram)


@pytest.mark.parametrize(
    ("form", "ranks"), [("csv", 3), ("npy", 1), ("npy", 3), ("hdf5", 3), ("grm", 3)]
)
def test_a_precomputed_matrix_equals_the_kernel(mercer, form, ranks):
    rng = np.random.default_rng(6)
    x, y = rng.normal(size=(45, 3)), rng.normal(size=37)
    y[[0, 20]] = np.nan
    cross = rbf(x, x[:37])
    if form == "grm":
        cross = cross.astype(np.float32).astype(float)
    name = save_matrix(mercer, form, cross[:37])
    mercer.write("y.csv", y, header=["y"])
    mercer.write("new.npy", cross[37:])
    expected = ridge(cross[:37], cross, y)
    options = "--kernel precomputed --target-file y.csv --missing drop --model m.h5 --out -"
    fit = mercer("krr", name, *EXACT, *options.split(), ranks=ranks)
    assert_allclose(fit.frame.prediction, expected[:37], atol=1e-10)
    if form == "grm":
        assert "plant36" in fit.frame.id[36]
    if form == "npy":
        new = mercer("predict", "m.h5", "new.npy", ranks=4 - ranks)
        assert_allclose(new.frame.prediction, expected[37:], atol=1e-10)
    if form == "csv":
        mercer.write("x.csv", x[:37])
        own = mercer("krr", "x.csv", *RBF, *options.split()[2:])
        assert_allclose(own.frame.prediction, fit.frame.prediction, atol=1e-10)


@pytest.mark.parametrize(
    ("value", "message"),
    [(0.5, "(8, 1030) is 0 but (1030, 8) is 0.5"), (np.inf, "row 1030, column 8")],
)
def test_a_flaw_in_another_ranks_tile_is_named(mercer, value, message):
    gram = np.eye(1030, dtype=np.float32)
    gram[1029, 7] = value
    mercer.write("k.npy", gram)
    mercer.write("y.npy", np.ones(1030))
    options = "--kernel precomputed --target-file y.npy"
    assert message in mercer("krr", "k.npy", *EXACT, *options.split(), ranks=3, status=3).error


@on_ranks
def test_wheat_with_blanked_phenotypes(mercer, shared_data, ranks):
    pedigree = pd.read_csv(shared_data / "wheat_A.csv", float_precision="round_trip").to_numpy()
    lines = pd.read_csv(shared_data / "wheat_Y.csv", float_precision="round_trip")
    traits = ["env1", "env2", "env4", "env5"]
    lines[traits] = lines[traits].mask(np.random.default_rng(7).random((599, 4)) < 0.3)
    lines.to_csv(mercer.path("y.csv"), index=False)
    options = (
        "--kernel precomputed --target-file y.csv --id line --join none --drop fold "
        "--missing drop --out -"
    )
    run = mercer("krr", shared_data / "wheat_A.csv", *EXACT, *options.split(), ranks=ranks)
    assert list(run.frame.line) == list(lines.line)
    for trait in traits:
        expected = ridge(pedigree, pedigree, lines[trait].to_numpy())
        assert_allclose(run.frame[f"prediction_{trait}"], expected, atol=1e-8)


HOUSING = "--target median_house_value --one-hot ocean_proximity --missing mean"
PUBLIC = [  # file, options, rows, features
    ("kin40k.csv", "", 40000, 8),
    ("california_housing.csv", HOUSING, 20640, 12),
    ("qm7_coulomb.csv.gz", "--target energy", 7101, 276),
    ("concrete.txt", "", 1030, 8),
    ("winequality-red.csv", "--target quality", 1599, 11),
    ("diabetes.csv", "", 442, 10),
    ("co2_monthly.csv", "", 468, 1),
    ("north_american_rainfall.csv", "--target precip --drop 5-7", 1720, 3),
    ("wheat_X.csv", "--target-file {}/wheat_Y.csv --target env1", 599, 1279),
    ("letter.csv", "--target lettr --classify", 20000, 16),
    ("iris.csv", "--classify", 150, 4),
    ("digits.csv", "--classify", 1797, 64),
    ("heart_scale", "--classify", 270, 13),
    ("a9a", "--classify --test {}/a9a.t", 16281, 123),
]


@pytest.mark.parametrize(
    ("name", "options", "rows", "features"), PUBLIC, ids=[p[0] for p in PUBLIC]
)
def test_public_files_fit_as_they_are(mercer, shared_data, name, options, rows, features):
    words = [word.format(shared_data) for word in options.split()]
    common = "--standardize --intercept --train-rows 140 --out p.csv --report r.json"
    run = mercer(
        "krr", shared_data / name, "--kernel", "rbf(l=median)", *EXACT, *words, *common.split()
    )
    assert (run.report["n"], run.report["d"]) == (140, features)
    predictions = mercer.frame("p.csv").prediction
    assert len(predictions) == rows
    assert predictions.notna().all()
    assert predictions.nunique() > 1
