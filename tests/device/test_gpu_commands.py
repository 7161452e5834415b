"""Whole commands on the GPU, against NumPy or the same command on the CPU."""

import signal
import subprocess
import sys

import numpy as np
import pytest
from scipy.spatial.distance import cdist

RBF = ("--kernel", "rbf(l=1)")
RIDGE = ("krr", "rows.npy", *RBF, "--lambda", 0.01, "--no-intercept")
RESULTS = ("--out", "out.npy", "--report", "r.json")


def write_rows(mercer, rows=600, features=3):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, features))
    y = np.sin(x[:, 0]) + x[:, 1] ** 2 + 0.1 * rng.normal(size=rows)
    mercer.write("rows.npy", np.column_stack([x, y]))
    mercer.write("classes.npy", np.column_stack([x, np.digitize(y, [0.3, 1.2])]))
    mercer.write("new.npy", rng.normal(size=(70, features)))
    return x, y


def fitted_ridge(x, y, length=1):
    k = np.exp(-cdist(x, x, "sqeuclidean") / 2 / length**2)
    return k @ np.linalg.solve(k + 0.01 * np.eye(len(x)), y)


def on_gpu(mercer, *arguments, ranks=1, **settings):
    """The run, its output, and what ran on which card; None for the last on a real one."""
    log = mercer.path("gpu.log")
    log.write_text("")
    env = mercer.gpu(**settings) | {"MOCK_CUDA_LOG": log}
    run = mercer(*arguments, *RESULTS, "--device", "gpu", ranks=ranks, env=env)
    calls = None if mercer.has_card else set(map(tuple, map(str.split, log.open())))
    return run, mercer.read("out.npy"), calls


def assert_ran(calls, *names):
    assert calls is None or set(names) <= {name for _, name in calls}


@pytest.mark.parametrize(
    ("solver", "ranks", "routines"),
    [
        (("cholesky",), 1, ("evaluate_term", "dpotrf", "fused_product")),
        (("mixed",), 1, ("spotrf", "strsm")),
        (("cg", "--preconditioner", "low-rank"), 1, ("pick_rows", "dpotrf", "fused_product")),
        (("cg", "--preconditioner", "low-rank"), 3, ("pick_rows", "dpotrf", "fused_product")),
        (("cg", "--preconditioner", "blocks"), 2, ("dpotrf", "fused_product")),
    ],
)
def test_ridge_matches_numpy(mercer, solver, ranks, routines):
    x, y = write_rows(mercer)
    run, out, calls = on_gpu(mercer, *RIDGE, "--solver", *solver, ranks=ranks)
    np.testing.assert_allclose(out[:, 0], fitted_ridge(x, y), atol=1e-6)
    assert_ran(calls, *routines)
    assert run.report["device"] != "cpu" and f"device: {run.report['device']}" in run.stderr
    seconds = run.report["seconds"]
    assert run.report["device_peak_mb"] > 0 and seconds["device_start"] > 0
    assert ranks > 1 or seconds.pop("total") >= sum(seconds.values())


def test_many_features_go_by_stored_products(mercer):
    x, y = write_rows(mercer, 400, 60)
    fit = ("krr", "rows.npy", "--kernel", "rbf(l=8)", *RIDGE[4:], "--solver", "cg")
    run, out, calls = on_gpu(mercer, *fit, ranks=2)
    np.testing.assert_allclose(out[:, 0], fitted_ridge(x, y, 8), atol=1e-6)
    assert run.report["stored_share"] == 1
    assert calls is None or "fused_product" not in {name for _, name in calls}


JOBS = {
    "centers": ((*RIDGE, "--centers", 80, "--tolerance", 1e-11), ("dsyrk", "fused_product")),
    "chosen lambda": (("krr", "rows.npy", *RBF), ()),
    "deviations": (("gp", "rows.npy", *RBF, "--noise", 0.02, "--test", "new.npy"), ("dtrsm",)),
    "gradient": (
        ("gp", "rows.npy", *RBF, "--noise", 0.02, "--optimize", "--tune-steps", 3),
        ("sum_derivative",),
    ),
    "eigenpairs": (("kpca", "rows.npy", *RBF, "--components", 5, "--solver", "dense"), ("dsyevd",)),
    "krylov": (("kpca", "rows.npy", *RBF, "--components", 3, "--solver", "krylov"), ()),
    "newton": (("huber", "rows.npy", *RBF, "--lambda", 0.1, "--delta", 0.2), ("dpotrf",)),
    "softmax": (("logistic", "classes.npy", *RBF, "--lambda", 1), ("fused_product",)),
    "density": (("kde", "new.npy", "--bandwidth", 0.5), ("fused_product",)),
}


@pytest.mark.parametrize("job", JOBS)
def test_a_job_matches_the_cpu(mercer, job):
    words, routines = JOBS[job]
    write_rows(mercer, 560)
    run, out, calls = on_gpu(mercer, *words)
    assert mercer(*words, *RESULTS, "--device", "cpu").report["device"] == "cpu"
    np.testing.assert_allclose(out, mercer.read("out.npy"), atol=1e-6)
    assert run.report["device"] != "cpu" and "on the CPU" not in run.stderr
    assert_ran(calls, *routines)


@pytest.mark.parametrize("solver", ["cg", "cholesky"])
def test_a_run_repeats_in_any_order_of_threads(mercer, solver):
    write_rows(mercer, 1100)
    _, first, _ = on_gpu(mercer, *RIDGE, "--solver", solver)
    backwards = {} if mercer.has_card else {"backwards": 1}
    _, second, _ = on_gpu(mercer, *RIDGE, "--solver", solver, **backwards)
    assert np.array_equal(first, second)


def test_each_rank_takes_its_own_card(mercer):
    x, y = write_rows(mercer, 1100)
    _, out, calls = on_gpu(mercer, *RIDGE, "--solver", "cg", ranks=2, cards=2)
    np.testing.assert_allclose(out[:, 0], fitted_ridge(x, y), atol=1e-6)
    assert {card for card, name in calls if name == "fused_product"} == {"0", "1"}


@pytest.mark.parametrize(("ranks", "most"), [(1, 2), (2, 1)])
def test_a_small_card_is_shared_and_not_overrun(mercer, ranks, most):
    x, y = write_rows(mercer)
    run, out, _ = on_gpu(mercer, *RIDGE, "--solver", "cg", ranks=ranks, memory=2048)
    np.testing.assert_allclose(out[:, 0], fitted_ridge(x, y), atol=1e-6)
    assert 0 < run.report["device_peak_mb"] < most


@pytest.mark.parametrize(
    ("ranks", "settings", "words"),
    [
        (2, {}, "the factorisation, as a GPU takes it only in a job of one rank"),
        (1, {"memory": 2048}, "the factorisation, as its matrix does not fit the GPU"),
    ],
)
def test_a_factorisation_falls_back(mercer, ranks, settings, words):
    x, y = write_rows(mercer)
    run, out, _ = on_gpu(mercer, *RIDGE, "--solver", "cholesky", ranks=ranks, **settings)
    np.testing.assert_allclose(out[:, 0], fitted_ridge(x, y), atol=1e-9)
    assert f"on the CPU: {words}" in run.stderr


def test_the_eigensolver_falls_back_with_its_matrix_whole(mercer):
    x, _ = write_rows(mercer, 300)
    problem = ("eigen", "rows.npy", "--target", 4, *RBF, "--components", 3, "--solver", "dense")
    run, _, _ = on_gpu(mercer, *problem, memory=2048)
    values = np.linalg.eigvalsh(np.exp(-cdist(x, x, "sqeuclidean") / 2))[::-1]
    np.testing.assert_allclose(run.report["eigenvalues"][:3], values[:3], rtol=1e-10)
    assert "on the CPU: the eigensolver, as its workspace does not fit" in run.stderr


def test_a_precomputed_kernel_is_read_by_the_cpu_and_factored_by_the_gpu(mercer):
    x, y = write_rows(mercer, 900)
    mercer.write("k.npy", np.exp(-cdist(x, x, "sqeuclidean") / 2))
    targets = ("--target-file", mercer.write("y.npy", y))
    fit = ("krr", "k.npy", "--kernel", "precomputed", *targets, *RIDGE[4:], "--threads", 1)
    run, out, calls = on_gpu(mercer, *fit)
    np.testing.assert_allclose(out[:, 0], fitted_ridge(x, y), atol=1e-9)
    assert "on the CPU: the kernel's values, as they are precomputed" in run.stderr
    assert_ran(calls, "dpotrf")


def test_a_factor_from_the_gpu_resumes_on_the_cpu(mercer):
    x, y = write_rows(mercer, 1100)
    fit = (*RIDGE, "--solver", "cholesky", "--checkpoint", "ck", *RESULTS)
    env = mercer.gpu(fail="cusolverDnXpotrf 2", signal=int(signal.SIGUSR1))
    mercer(*fit, "--device", "gpu", env=env, status=75)
    assert "resumed: 1024 of 1100 columns" in mercer(*fit, "--device", "cpu", ranks=2).stderr
    np.testing.assert_allclose(mercer.read("out.npy")[:, 0], fitted_ridge(x, y), atol=1e-9)


PYTHON = """
import pickle, sys, numpy as np, mercer
rows, new = np.load("rows.npy"), np.load("new.npy")
def fitted(device):
    return mercer.GaussianProcessRegressor("rbf(l=1)", noise=0.02, optimizer=None, device=device
        ).fit(rows[:, :-1], rows[:, -1])
gpu, cpu = fitted("gpu"), fitted("cpu")
assert gpu.report_["device"] != "cpu" == cpu.report_["device"]
expected = cpu.predict(new, return_std=True)
np.testing.assert_allclose(gpu.predict(new, return_std=True), expected, atol=1e-8)
swapped = [gpu.set_params(device="cpu"), cpu.set_params(device="gpu")]
for moved in (*swapped, pickle.loads(pickle.dumps(cpu))):
    np.testing.assert_allclose(moved.predict(new, return_std=True), expected, atol=1e-8)
"""


# Both models have their factors on the card when it fails.
AFTER_A_FAILURE = """
import os, warnings
first, second = fitted("gpu"), fitted("gpu")
os.environ["MOCK_CUDA_FAIL"] = "cuLaunchKernel 1"
np.testing.assert_raises_regex(RuntimeError, "the GPU failed", first.predict, new, return_std=True)
warnings.simplefilter("ignore", mercer.MercerWarning)
for model in (first, second):
    model.set_params(device="cpu")
    np.testing.assert_allclose(model.predict(new, return_std=True), expected, atol=1e-8)
"""


def test_python_moves_a_model_between_the_devices(mercer):
    code = PYTHON if mercer.has_card else PYTHON + AFTER_A_FAILURE
    package = mercer.binary.parent / "python"
    mercer.skip_if_sanitized()
    if not package.is_dir():
        pytest.skip("this build has no Python package")
    write_rows(mercer, 200)
    variables = [f"{name}={value}" for name, value in mercer.gpu().items()]
    command = ["env", *variables, f"PYTHONPATH={package}", sys.executable, "-B", "-c", code]
    run = subprocess.run(command, cwd=mercer.folder, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stderr
