"""Every script in jobs/, and those that --sbatch writes, under the SLURM of scripts/slurm.sh."""

import json
import os
import re
import subprocess
import time

import numpy as np
import pytest

pytestmark = pytest.mark.skipif(
    "MERCER_TEST_SLURM" not in os.environ, reason="run this under scripts/slurm.sh"
)
FIT = ("krr", "train.npy", "--kernel", "rbf(l=1) + linear", "--lambda", 0.1, "--intercept")
TWO_RANKS = ("--nodes=1", "--ntasks-per-node=2")


class Slurm:
    def __init__(self, mercer):
        self.mercer = mercer

    def __call__(self, *words):
        variables = {
            "MERCER": str(self.mercer.binary),
            "MERCER_SCALING": str(self.mercer.root / "scripts/scaling.py"),
        }
        return subprocess.check_output(
            list(map(str, words)), cwd=self.mercer.folder, env=os.environ | variables, text=True
        )

    def submit(self, script, *arguments, shape=TWO_RANKS):
        path = self.mercer.root / "jobs" / f"{script}.sbatch"
        return int(self("sbatch", "--parsable", *shape, path, *arguments))

    def log(self):
        return "".join(path.read_text() for path in sorted(self.mercer.folder.glob("slurm-*.out")))

    def wait_until(self, condition):
        deadline = time.monotonic() + 90
        while not condition():
            assert time.monotonic() < deadline, self("squeue") + self.log()
            time.sleep(0.05)

    def finish(self, job):
        """Waits for the job, or all the tasks of an array, and returns their final states."""
        self.wait_until(lambda: not self("squeue", "--noheader", "--jobs", job))
        return self("squeue", "-h", "-r", "--states=all", "--format=%T", "--jobs", job).split()

    def run(self, script, *arguments, **options):
        job = self.submit(script, *arguments, **options)
        assert set(self.finish(job)) == {"COMPLETED"}, self.log()
        return job

    def report(self, name):
        return json.loads(self.mercer.path(name).read_text())


@pytest.fixture
def slurm(mercer):
    mercer("generate", "friedman", "--rows", 400, "--out", "train.npy")
    yield Slurm(mercer)
    subprocess.run(["scancel", "--partition=test"], check=True)


@pytest.mark.parametrize(("script", "ranks", "threads"), [("fit_mpi", 4, 1), ("fit_hybrid", 2, 2)])
def test_fits(mercer, slurm, script, ranks, threads):
    shape = ("--nodes=1", f"--ntasks-per-node={ranks}", f"--cpus-per-task={threads}")
    job = slurm.run(script, *FIT, "--out", "two words.npy", shape=shape)
    report = slurm.report(f"mercer-{job}.json")
    assert (report["ranks"], report["threads"]) == (ranks, threads)
    mercer(*FIT, "--out", "alone.npy")
    np.testing.assert_allclose(mercer.read("two words.npy"), mercer.read("alone.npy"), rtol=1e-9)


@pytest.mark.parametrize("written", [False, True])
def test_each_rank_gets_a_gpu(mercer, slurm, monkeypatch, written):
    for name, value in mercer.gpu(cards=1).items():
        monkeypatch.setenv(name, str(value))
    fit = (*FIT, "--out", "gpu.npy")
    if written:
        mercer(*fit, "--plan-gpus", 2, "--plan-cores", 2, "--memory", "8G", "--sbatch", "job")
        job = int(slurm("sbatch", "--parsable", "job"))
        assert slurm.finish(job) == ["COMPLETED"], slurm.log()
    else:
        job = slurm.run("fit_gpu", *fit, shape=("--ntasks-per-node=2", "--cpus-per-task=1"))
    assert re.search(r"TresPerTask=\S*gpu\W1", slurm("scontrol", "show", "job", job))
    report = slurm.report(f"mercer-{job}.json")
    assert (report["ranks"], report["device"]) == (2, "Mock GPU 0")
    mercer(*FIT, "--out", "alone.npy")
    np.testing.assert_allclose(mercer.read("gpu.npy"), mercer.read("alone.npy"), rtol=1e-8)


def test_a_failed_fit_fails_the_job(slurm):
    assert slurm.finish(slurm.submit("fit_mpi", "krr", "absent.csv")) == ["FAILED"]
    assert slurm.log().count("mercer: error:") == 1


def test_decomposition(mercer, slurm):
    job = slurm.run("decompose", "train.npy", "--kernel", "linear", "--components", 3)
    expected = np.linalg.svd(mercer.read("train.npy"), compute_uv=False)[:3] ** 2
    np.testing.assert_allclose(slurm.report(f"mercer-{job}/report.json")["eigenvalues"], expected)
    assert mercer.read(f"mercer-{job}/features.csv").shape == (400, 3)


def test_sweep(mercer, slurm):
    lines = "--kernel 'rbf(l=1) * rbf(l=2)' --lambda 0.5\r\n--lambda 2\n--lambda '$(touch ran)'"
    shape = ("--array=1-3", "--ntasks-per-node=1", "--mem=1G")
    job = slurm.submit("sweep", mercer.write("grid.txt", lines), "krr", "train.npy", shape=shape)
    assert sorted(slurm.finish(job)) == ["COMPLETED", "COMPLETED", "FAILED"], slurm.log()
    first, second = (slurm.report(f"sweep-{job}/{task}.json") for task in (1, 2))
    assert (first["lambda"], first["kernel"].count("rbf"), second["lambda"]) == (0.5, 2, 2)
    assert not mercer.path("ran").exists()


@pytest.mark.parametrize(("kind", "rows"), [("strong", [300, 300]), ("weak", [300, 424])])
def test_scaling(mercer, slurm, kind, rows):
    job = slurm.run(f"{kind}_scaling", "--rows", 300, "--repeats", 1)
    table = mercer.frame(f"{kind}-{job}/table.csv")
    assert (list(table["ranks"]), list(table["n"])) == ([1, 2], rows)


def test_a_signalled_fit_requeues_itself(mercer, slurm):
    mercer("generate", "friedman", "--rows", 10_000, "--out", "train.npy")
    often = ("--checkpoint-interval", "0:01")
    job = slurm.submit("requeue", *FIT, "--solver", "cholesky", "--out", "p.npy", *often)
    slurm.wait_until(lambda: any(mercer.folder.glob("*.checkpoint/*manifest*")))
    slurm("scancel", "--signal=USR1", job)  # as --signal does ahead of the time limit
    assert slurm.finish(job) == ["COMPLETED"], slurm.log()
    assert "Restarts=1" in slurm("scontrol", "show", "job", job)
    assert slurm.report(f"mercer-{job}.json")["resumed"]
    mercer(*FIT, "--solver", "cholesky", "--out", "alone.npy")
    np.testing.assert_allclose(mercer.read("p.npy"), mercer.read("alone.npy"), rtol=1e-9)


@pytest.mark.parametrize("sized", [False, True])
def test_a_written_script_runs_its_plan(mercer, slurm, sized):
    out = "it's $HOME\r\n#SBATCH --nodes=9.npy"
    fit = (FIT[0], *FIT[2:], "--out", out, "--report", "r.json", "--threads", 2)
    data = ("--plan-size", "400x10", "--checkpoint", "saved") if sized else ("train.npy",)
    plan = mercer(*fit, *data, "--plan-cores", 4, "--memory", "8G", "--sbatch", "job").report
    job = int(slurm("sbatch", "--parsable", "job", *(["train.npy"] if sized else [])))
    assert slurm.finish(job) == ["COMPLETED"], slurm.log()
    assert "NumCPUs=8 " in slurm("scontrol", "show", "job", job)  # both threads of four cores
    real = slurm.report("r.json")
    assert "residual" in real
    for key in ("nodes", "ranks", "threads", "grid", "block", "solver"):
        assert real[key] == plan[key]
    mercer(*FIT, "--out", "alone.npy")
    np.testing.assert_allclose(mercer.read(out), mercer.read("alone.npy"), rtol=1e-9)


def test_srun_relays_a_large_standard_input(mercer):
    rows = np.random.default_rng(0).normal(size=(40_000, 3))
    fit = ["--lambda", "1", "--train-rows", "50", "--out"]
    mercer("krr", mercer.write("d.csv", rows), *fit, "alone.npy")
    with mercer.path("d.csv").open() as source:
        words = ["srun", "-n", "2", mercer.binary, "krr", "-", *fit, "p.npy"]
        subprocess.run(words, cwd=mercer.folder, stdin=source, timeout=60, check=True)
    np.testing.assert_allclose(mercer.read("p.npy"), mercer.read("alone.npy"), atol=1e-9)
