"""Whether a run takes the GPU, what it says when it cannot, and plans for GPUs."""

import subprocess
import sys

import numpy as np
import pytest

FIT = ("krr", "rows.npy", "--kernel", "rbf(l=1)", "--lambda", 0.1, "--report", "r.json")
AUTO = {"MERCER_AUTO_GPU": 1}


@pytest.fixture(autouse=True)
def rows(mercer):
    mercer("generate", "friedman", "--rows", 300, "--out", "rows.npy")


def skip_if_installed(library):
    code = f"import ctypes; ctypes.CDLL('{library}')"
    if subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0:
        pytest.skip(f"the real {library} would be found")


def test_without_a_driver(mercer):
    skip_if_installed("libcuda.so.1")
    assert "no GPU here" in mercer(*FIT, "--device", "gpu", ranks=2, status=5).error
    report = mercer(*FIT, env=AUTO).report
    assert report["device"] == "cpu" and "device_start" not in report["seconds"]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"cards": 0}, "no GPU is visible"),
        ({"driver": 11040}, "too old, as it is for CUDA 11.4"),
        ({"architecture": 52}, "compute capability 6.0"),
        ({"architecture": 200}, "cannot compile for the GPU"),
        ({"fail": "cuDevicePrimaryCtxRetain 1"}, "is full"),
        ({"memory": 100}, "is full"),
        ({"fail": "cuMemAlloc_v2 4"}, "has no room"),
        ({"fail": "cuLaunchKernel 2"}, "unspecified launch failure"),
    ],
)
def test_a_card_that_will_not_do_is_named(mercer, settings, words):
    run = mercer(*FIT, "--device", "gpu", "--out", "p.csv", env=mercer.gpu(**settings), status=5)
    assert words in run.error and "--device cpu" in run.error
    assert not mercer.path("p.csv").exists()


@pytest.mark.parametrize(
    "fault", ["cuLaunchKernel 1", "cuLaunchKernel 40", "cuMemcpyDtoH_v2 9", "cuMemcpyDtoH_v2 11"]
)
def test_one_card_that_fails_stops_all_ranks(mercer, fault):
    env = mercer.gpu(cards=3, fail=fault, fail_card=1)
    run = mercer(*FIT, "--solver", "cg", "--device", "gpu", ranks=3, env=env, status=5)
    assert "the GPU failed" in run.error


def libraries_in(mercer, folder, names):
    """The mock's environment with only its driver on the loader's path, and these in a folder."""
    skip_if_installed(names[0])
    env = mercer.gpu(driver=12040)
    mock = mercer.binary.parent / "tests" / "device" / "mock" / "libmercer_mock_cuda.so"
    for path in [mercer.path("driver/libcuda.so.1"), *(mercer.path(folder) / n for n in names)]:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(mock)
    _, *others = env["LD_LIBRARY_PATH"].split(":")
    return env | {"LD_LIBRARY_PATH": ":".join([str(mercer.path("driver")), *others])}


CUDA_12 = ["libnvrtc.so.12", "libcublas.so.12", "libcusolver.so.11"]


@pytest.mark.parametrize(
    ("variable", "folder"),
    [
        ("CUDA_HOME", "lib64"),
        ("CONDA_PREFIX", "lib"),
        ("VIRTUAL_ENV", "lib/python3.12/site-packages/nvidia/cublas/lib"),
    ],
)
def test_the_libraries_are_found(mercer, variable, folder):
    env = libraries_in(mercer, f"prefix/{folder}", CUDA_12) | {variable: mercer.path("prefix")}
    assert mercer(*FIT, "--device", "gpu", env=env).report["device"] == "Mock GPU 0"


def test_a_missing_library_is_named(mercer):
    env = libraries_in(mercer, "driver", CUDA_12[:2])
    assert "libcusolver.so.11" in mercer(*FIT, "--device", "gpu", env=env, status=5).error


def test_a_library_that_does_not_load_says_why(mercer):
    env = libraries_in(mercer, "prefix/lib64", CUDA_12[:2]) | {"CUDA_HOME": mercer.path("prefix")}
    mercer.write("prefix/lib64/libcusolver.so.11", "")
    error = mercer(*FIT, "--device", "gpu", env=env, status=5).error
    assert "lib64/libcusolver.so.11: " in error


def test_auto_leaves_a_small_job_on_the_cpu(mercer):
    run = mercer(*FIT, env=mercer.gpu(fail="cuDevicePrimaryCtxRetain 1") | AUTO)
    assert run.report["device"] == "cpu" and "GPU" not in run.stderr


# A factorisation for which one core is expected to take 4 s.
LARGE = ("krr", "large.npy", *FIT[2:], "--solver", "cholesky", "--threads", 1)


@pytest.fixture
def large(mercer):
    mercer("generate", "friedman", "--rows", 7000, "--out", "large.npy")


@pytest.mark.parametrize(
    ("settings", "allowed", "tries"),
    [({}, True, True), ({}, False, False), ({"double_ratio": 10_000}, True, False)],
)
def test_auto_tries_a_card_that_would_pay(mercer, large, settings, allowed, tries):
    """The card is full, so that an attempt shows. The checkpoint's limit then ends the run."""
    env = mercer.gpu(fail="cuDevicePrimaryCtxRetain 1", **settings) | (AUTO if allowed else {})
    run = mercer(*LARGE, "--checkpoint", "ck", "--time-limit", "0:01", env=env, status=75)
    assert ("warning: going on without the GPU" in run.stderr) == tries


def test_auto_starts_again_on_the_cpu_after_a_failure(mercer, large):
    run = mercer(*LARGE, "--out", "p.npy", env=mercer.gpu(fail="cuLaunchKernel 2") | AUTO)
    assert run.stderr.count("warning: going on without the GPU") == 1
    assert run.report["device"] == "cpu" and run.report["residual"] < 1e-10
    assert np.isfinite(mercer.read("p.npy")).all()


def test_auto_does_not_write_twice_to_a_redirected_stream(mercer, large):
    env = mercer.gpu(fail="cuLaunchKernel 2") | AUTO
    with (
        mercer.path("p.csv").open("w") as out,
        mercer.start(*LARGE, "--out", "/dev/stdout", stdout=out, env=env) as process,
    ):
        assert process.wait() == 5


def plan(mercer, size, *options, status=0):
    return mercer("krr", "--plan-size", size, *FIT[2:], "--memory", "500G", *options, status=status)


def test_a_plan_gives_each_gpu_a_rank(mercer):
    shape = ("--plan-nodes", 2, "--plan-cores", 32)
    run = plan(mercer, "1e6x10", *shape, "--plan-gpus", 4, "--sbatch", "job.sbatch")
    assert [run.report[key] for key in ("ranks", "threads", "planned_gpus")] == [8, 8, 8]
    script = mercer.path("job.sbatch").read_text()
    for line in ("--ntasks-per-node=4", "--gpus-per-task=1", "--cpus-per-task=8", "--device=gpu"):
        assert line in script
    without = plan(mercer, "1e6x10", *shape, "--sbatch", "job.sbatch")
    assert "gpu" not in mercer.path("job.sbatch").read_text().split("srun")[0].split("\ncd ")[0]
    assert run.report["planned_seconds"] < without.report["planned_seconds"] / 5


def test_a_plan_factors_on_a_gpu_only_in_one_rank(mercer):
    cholesky = ("--solver", "cholesky", "--plan-cores", 16, "--plan-gflops", 40, "--dry-run")
    one, two = (plan(mercer, "40000x8", *cholesky, "--plan-gpus", gpus).report for gpus in (1, 2))
    assert 0.3 < one["planned_seconds"] < 2 and two["planned_seconds"] > 20


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--plan-gpus", 4, "--plan-cores", 2), "4 GPUs need a rank each"),
        (("--plan-gpus", 1, "--device", "cpu"), "would not use"),
        (("--plan-nodes", 2, "--device", "gpu"), "add --plan-gpus"),
        (("--plan-gpus", 10**12), "at most 64 GPUs"),
    ],
)
def test_a_plan_that_contradicts_itself_is_refused(mercer, options, words):
    assert words in plan(mercer, "1000x3", "--dry-run", *options, status=2).error
