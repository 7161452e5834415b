"""A model that has been through a file predicts a frame as it did before."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.gaussian_process.kernels import RBF, WhiteKernel

import mercer

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(RNG.normal(size=(40, 2)), columns=["a", "b"])
SIDE = (FRAME["a"] > 0).to_numpy()
Y = np.sin(FRAME["b"].to_numpy()) + SIDE - 0.5 + 0.1 * RNG.normal(size=40)
DATES = pd.DataFrame({"t": pd.date_range("2020", periods=40)})


def through_file(estimator):
    estimator.save("m.h5")
    return mercer.load("m.h5")


def by_command(name, frame, **options):
    frame.to_csv("d.csv", index=False)
    mercer.run(name, "d.csv", model="m.h5", out="p.csv", **options)
    return mercer.load("m.h5"), pd.read_csv("p.csv")["prediction"]


@pytest.mark.parametrize("frame", [DATES, FRAME.assign(g=pd.Categorical(SIDE))])
def test_dates_and_truth_values_of_a_frame(frame):
    fitted = mercer.SVR().fit(frame, Y)
    assert_allclose(through_file(fitted).predict(frame), fitted.predict(frame))


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_dates_of_a_file_are_days():
    loaded, expected = by_command("krr", DATES.assign(y=Y), kernel="rbf(l=3)", lambda_=0.1)
    assert_allclose(loaded.predict(DATES), expected)
    assert_allclose(loaded.predict(DATES.to_numpy()), expected)


def test_truth_values_as_levels():
    frame = FRAME.assign(g=SIDE)
    loaded, expected = by_command("krr", frame.assign(y=Y), one_hot="g", lambda_=0.1)
    assert_allclose(loaded.predict(frame), expected)


@pytest.mark.parametrize("labels", [SIDE, SIDE * 1.0, np.where(SIDE, "1_0", "10")])
def test_labels_are_those_of_the_frame(labels):
    loaded, _ = by_command("svc", FRAME.assign(y=labels), cost=100)
    assert list(loaded.classes_) == sorted(set(labels))
    assert loaded.score(FRAME, labels) > 0.9


def test_groups_beside_an_unused_column():
    frame = FRAME.assign(g=SIDE * 1.0)
    gp = mercer.GaussianProcessRegressor("rbf(cols=[b]) + same(cols=[g])", noise=0.1).fit(frame, Y)
    assert gp.score(frame, Y) > 0.9
    assert_allclose(through_file(gp).predict(frame), gp.predict(frame))


def test_a_white_kernel_is_the_noise_of_the_command():
    gp = mercer.GaussianProcessRegressor(RBF() + WhiteKernel(0.1), optimizer=None).fit(FRAME, Y)
    expected = gp.predict(FRAME, return_std=True)[1]
    assert_allclose(through_file(gp).predict(FRAME, return_std=True)[1], expected)
    FRAME.to_csv("new.csv", index=False)
    mercer.run("predict", "m.h5", "new.csv", out="p.csv")
    assert_allclose(pd.read_csv("p.csv")["std_noisy"], expected, rtol=1e-6)


def test_a_loaded_model_of_neighbours_can_be_refitted():
    gp = mercer.GaussianProcessRegressor("matern(l=1)", noise=0.1, neighbors=5, optimizer=None)
    loaded = through_file(gp.fit(FRAME, Y))
    assert_allclose(clone(loaded).fit(FRAME, Y).predict(FRAME), gp.predict(FRAME), atol=1e-7)


def test_features_that_were_only_centred_are_not_standardised():
    far = FRAME * [1, 5] + 10_000
    loaded, expected = by_command(
        "svr", far.assign(y=Y), kernel="linear", cost=1, epsilon=0.1, tolerance=1e-8
    )
    assert not loaded.standardize
    assert_allclose(
        clone(loaded).set_params(tol=1e-8).fit(far, Y).predict(far), expected, atol=1e-5
    )
