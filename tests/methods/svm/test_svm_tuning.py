"""How svc, svr and quantile choose their parameters."""

import numpy as np
import pytest
from sklearn.metrics import mean_pinball_loss
from test_svm import RBF, TIGHT, blobs, table, wave

REPORT = ("--report", "r.json")


def test_quantile_takes_the_lambda_with_the_least_held_out_pinball_loss(mercer):
    x, y = wave(300)
    groups = np.arange(300) % 2
    options = (*RBF, "--tau", 0.8, "--tolerance", 1e-9)
    held_out = {}
    for penalty in 10, 0.1, 1e-5:
        held_out[penalty] = np.empty(300)
        for out in groups == 0, groups == 1:
            rest, held = table(mercer, "r.npy", x[~out], y[~out]), table(mercer, "h.npy", x[out])
            run = mercer("quantile", rest, *options, "--lambda", penalty, "--test", held, "--out=-")
            held_out[penalty][out] = run.table[:, 0]
    losses = {key: mean_pinball_loss(y, found, alpha=0.8) for key, found in held_out.items()}
    options += ("--lambda", "1e-5,10,0.1", "--fold-column", 1, "--cv-out", "-", *REPORT)
    run = mercer("quantile", table(mercer, "d.npy", groups, x, y), *options, ranks=3)
    assert run.report["lambda"] == min(losses, key=losses.get) == 0.1
    assert run.report["cv_pinball"] == pytest.approx(losses[0.1], rel=1e-6)
    np.testing.assert_allclose(run.table[:, 0], held_out[0.1], atol=1e-6)
    assert "bound" not in run.stderr


@pytest.mark.parametrize(
    ("command", "options"), [("svr", ("--optimize",)), ("quantile", ("--lambda", "auto"))]
)
def test_regressions_are_tuned_alike_in_any_units(mercer, command, options):
    x, y = wave(150)
    errors = []
    for unit in 1e-6, 1e6:
        run = mercer(command, table(mercer, "d.npy", x, unit * y), *options, "--folds=3", *REPORT)
        errors.append(run.report["cv_rmse"] / unit)
        assert "bound" not in run.stderr
    assert errors[0] == pytest.approx(errors[1], rel=0.02)
    assert errors[0] < 0.45  # the noise is 0.3, and a constant has 1.2


def test_a_given_epsilon_stays_and_a_bound_is_named(mercer):
    x, _ = wave(60)
    data = table(mercer, "d.npy", x, x @ [1e3, 2e3])
    options = ("svr", data, "--kernel", "linear", "--optimize", "--folds", 2, *REPORT)
    assert mercer(*options, "--epsilon", 30).report["epsilon"] == 30
    run = mercer(*options, "--tolerance", 1e-6)
    assert "epsilon ended on its lower bound" in run.stderr


@pytest.mark.parametrize("classes", [2, 4])
def test_warm_starts_leave_no_trace_in_what_is_reported(mercer, classes):
    data = table(mercer, "d.npy", *blobs(300, classes))
    options = ("svc", data, *TIGHT, "--folds", 3, "--cv-out", "-", "--tune-once", *REPORT)
    tuned = mercer(*options, "--optimize", "--tune-steps", 8, ranks=3)
    kernel, cost = tuned.report["kernel"], tuned.report["cost"]
    alone = mercer(*options, "--optimize", "--tune-steps", 8).report
    assert alone["cost"] == pytest.approx(cost, rel=1e-9)
    pasted = mercer(*options, "--kernel", kernel, "--cost", cost)
    np.testing.assert_allclose(pasted.table, tuned.table, atol=1e-6)
