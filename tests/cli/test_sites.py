"""The settings that a site makes for MPI, OpenMP and HDF5, and the signals that it sends."""

import os
import signal
import subprocess
import time

import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge

FIT = ("krr", "train.npy", "--kernel", "rbf(gamma=0.5)", "--lambda", 0.1, "--solver", "cholesky")
ROWS = np.random.default_rng(0).normal(size=(700, 4))


@pytest.fixture(autouse=True)
def table(mercer):
    mercer.write("train.npy", ROWS)


def without(*prefixes):
    return {name: value for name, value in os.environ.items() if not name.startswith(prefixes)}


@pytest.mark.parametrize(
    ("name", "value", "threads"),
    [
        ("OMP_THREAD_LIMIT", 1, 1),
        ("OMP_MAX_ACTIVE_LEVELS", 0, 1),
        ("OMP_DYNAMIC", "true", 3),
        ("OMP_NUM_THREADS", "3,2", 3),
        ("OMP_STACKSIZE", "96K", 1),
        ("GOMP_STACKSIZE", "16", 1),
        ("OMP_STACKSIZE", "256 k", 3),
    ],
)
def test_openmp_settings(mercer, name, value, threads):
    outputs = ("--out", "-", "--report", "r.json")
    run = mercer(*FIT, "--threads", 3, *outputs, env={name: value}, timeout=30)
    x, y = ROWS[:, :-1], ROWS[:, -1]
    expected = KernelRidge(alpha=0.1, kernel="rbf", gamma=0.5).fit(x, y).predict(x)
    np.testing.assert_allclose(run.table[:, 0], expected, atol=1e-9)
    assert run.report["threads"] == threads
    assert (name in run.stderr) == ("STACK" in name and threads == 1)


@pytest.mark.parametrize(
    ("settings", "spins"),
    [({}, 2000), ({"GOMP_SPINCOUNT": "7"}, 7), ({"OMP_WAIT_POLICY": "passive"}, 0)],
)
def test_threads_wait_briefly_unless_the_site_says_otherwise(mercer, settings, spins):
    if len(os.sched_getaffinity(0)) == 1:
        pytest.skip("on one processor OpenMP shortens the spin itself")
    variables = without("OMP_", "GOMP_") | settings | {"OMP_DISPLAY_ENV": "verbose"}
    variables["OPENBLAS_CORETYPE"] = "Prescott"  # no second start, on any processor
    shown = subprocess.run([mercer.binary, "--version"], env=variables, capture_output=True).stderr
    if b"GOMP_SPINCOUNT" not in shown:
        pytest.skip("not GCC's OpenMP")
    assert shown.count(b"GOMP_SPINCOUNT") == 1
    assert f"GOMP_SPINCOUNT = '{spins}'".encode() in shown


def places(mercer, **settings):
    """OpenMP's list of processors, each time that it starts."""
    variables = without("OMP_", "GOMP_", "OPENBLAS_")
    variables |= {"OMP_DISPLAY_ENV": "true", "OMP_PLACES": "threads", "OMP_PROC_BIND": "true"}
    run = subprocess.run(
        [mercer.binary, "--version"], env=variables | settings, capture_output=True
    )
    return [line for line in run.stderr.splitlines() if b"OMP_PLACES" in line]


def test_binding_threads_costs_no_processors_when_the_spin_is_shortened(mercer):
    assert places(mercer) == places(mercer, OMP_WAIT_POLICY="passive") != []


@pytest.fixture
def blas_line(mercer):
    """Returns the BLAS line of `mercer info` under given settings, on a processor with AVX2."""

    def line(**settings):
        variables = without("OPENBLAS_") | settings
        run = subprocess.run([mercer.binary, "info"], env=variables, capture_output=True, text=True)
        return next(text for text in run.stdout.splitlines() if text.startswith("BLAS"))

    with open("/proc/cpuinfo") as processors:
        if "avx2" not in processors.read() or "DYNAMIC_ARCH" not in line():
            pytest.skip("not an OpenBLAS with a choice of cores for this processor")
    return line


def test_the_command_corrects_a_blas_that_does_not_know_the_processor(mercer, blas_line):
    preload = os.environ.get("MERCER_UNKNOWN_PROCESSOR")
    if not preload:
        pytest.skip("nothing can be preloaded")
    corrected = blas_line(LD_PRELOAD=preload)
    assert "SkylakeX" in corrected or "Haswell" in corrected
    assert "Prescott" in blas_line(LD_PRELOAD=preload, OPENBLAS_CORETYPE="Prescott")
    started_once = places(mercer, OPENBLAS_CORETYPE="Prescott")
    assert places(mercer, LD_PRELOAD=preload) == 2 * started_once != []


@pytest.mark.usefixtures("blas_line")
def test_a_large_fit_on_the_slow_core_says_what_to_set(mercer):
    slow = {"OPENBLAS_CORETYPE": "Prescott"}
    assert "OPENBLAS_CORETYPE" not in mercer(*FIT, env=slow).stderr
    mercer.write("train.npy", np.random.default_rng(0).normal(size=(3200, 4)))
    assert mercer(*FIT, env=slow).stderr.count("set OPENBLAS_CORETYPE=") == 1


def test_the_choice_of_transport_in_a_site_s_file_stands(mercer):
    launcher = os.environ.get("MERCER_MPIEXEC", "mpiexec")
    if b"open-mpi" not in subprocess.check_output([launcher, "--version"]):
        pytest.skip("not Open MPI")
    mercer.write("site.conf", "pml = ^cm\n")
    variables = without("OMPI_MCA_") | {
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "OMPI_MCA_mca_base_param_files": str(mercer.path("site.conf")),
        "OMPI_MCA_mpi_show_mca_params": "file,enviro",
        "TMPDIR": str(mercer.folder),
    }
    command = [launcher, "-n", "1", mercer.binary, "info"]
    run = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=60)
    assert run.returncode == 0 and "pml=^cm (file" in run.stdout + run.stderr


def test_tasks_that_mpi_has_not_joined(mercer):
    step = {"SLURM_STEP_NUM_TASKS": 4, "SLURM_PROCID": 0}
    assert "warning: each of srun's 4 tasks" in mercer("info", env=step).stderr
    assert "srun" not in mercer("info", env=step | {"SLURM_PROCID": 1}).stderr
    assert "srun" not in mercer("info", env=step | {"MERCER_ONE_JOB": 1}, ranks=2).stderr
    assert "--mpi=list" in mercer("info", env=step | {"MERCER_ONE_JOB": 1}, status=2).error


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize(
    "job",
    [
        {"SLURM_MEM_PER_NODE": 600},
        {"SLURM_MEM_PER_CPU": 100, "SLURM_CPUS_ON_NODE": 6},
        {"SLURM_MEM_PER_GPU": 300, "SLURM_GPUS_ON_NODE": 2, "SLURM_CPUS_ON_NODE": 6},
    ],
)
def test_the_budget_is_the_job_s_memory(mercer, job, ranks):
    assert "SLURM allows 600 MiB" in mercer("info", env=job, ranks=ranks).stdout


def temporaries(mercer):
    return sorted(mercer.folder.rglob(".*.tmp"))


def amid_its_predictions(mercer, checkpoint, **options):
    """Starts a fit whose test rows come through a pipe, and leaves it waiting for more."""
    outputs = ("--test", "-", "--out", "p.csv", "--checkpoint", checkpoint)
    process = mercer.start(*FIT[:2], "--lambda", 1, "--centers", 5, *outputs, **options)
    deadline = time.monotonic() + 60
    while not any(f".{process.pid}-" in path.name and size(path) for path in temporaries(mercer)):
        assert time.monotonic() < deadline
        process.stdin.write("0.5,1,2\n" * 20000)
    return process


def size(path):
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_leaves_no_temporary_file(mercer, ending):
    if ending == signal.SIGHUP:
        mercer.skip_if_linked_with("libucs", "UCX takes SIGHUP, and the run goes on")
    mercer.write("p.csv", "earlier")
    with amid_its_predictions(
        mercer, "saved", preexec_fn=lambda: signal.signal(ending, signal.SIG_DFL)
    ) as process:
        process.send_signal(ending)
        process.communicate(timeout=60)
    assert process.returncode == -ending
    assert sorted(path.name for path in mercer.folder.rglob("*")) == ["p.csv", "saved", "train.npy"]
    assert mercer.path("p.csv").read_text() == "earlier"


def test_the_next_run_clears_a_killed_run_s_files_but_no_living_one_s(mercer):
    def nohup():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)

    mine = mercer.path(mercer.write(".p.csv.mine.tmp", ""))
    with amid_its_predictions(mercer, "other", preexec_fn=nohup) as living:
        kept = temporaries(mercer)
        with amid_its_predictions(mercer, "saved") as killed:
            killed.kill()
            killed.communicate(timeout=60)
        assert len(temporaries(mercer)) == 3
        mercer(*FIT[:2], "--lambda", 1, "--out", "p.csv", "--checkpoint", "saved")
        assert temporaries(mercer) == kept and not any(mercer.path("saved").iterdir())
        living.send_signal(signal.SIGHUP)
        living.communicate(timeout=60)
    assert living.returncode == 0 and temporaries(mercer) == [mine]


def test_a_model_is_saved_where_hdf5_must_lock(mercer):
    mercer(*FIT, "--model", "m.h5", env={"HDF5_USE_FILE_LOCKING": "TRUE"})
    assert mercer("predict", "m.h5", "train.npy").table.shape == (len(ROWS), 1)
