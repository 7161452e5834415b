"""--checkpoint through the command, mostly from checkpoints that an earlier build saved."""

import fcntl
import os
import shutil
import signal
import time

import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge

KERNEL = ("--kernel", "rbf(l=1)")
RUNS = {
    "factor": ("krr", "rows.csv", *KERNEL, "--lambda", "0.01"),
    "iterate": ("krr", "rows.csv", *KERNEL, "--lambda", "0.01", "--solver", "mixed"),
    "solution": ("krr", "rows.csv", *KERNEL, "--lambda", "0.01", "--intercept"),
    "search": ("gp", "rows.csv", *KERNEL, "--mean", "average", "--tune-steps", "6", "--optimize"),
    "precomputed": ("krr", "k.npy", "--kernel=precomputed", "--target-file=y.npy", "--lambda=1"),
}
NOTES = {
    "factor": "resumed: 40 of 40 columns",
    "iterate": "resumed: 1 iteration",
    "solution": "resumed: linear systems",
    "search": "resumed: 3 evaluations",
}
MANIFEST = "ck/mercer-checkpoint.manifest"
DATA = "ck/mercer-checkpoint-0.data"


def restore(mercer, name):
    fixtures = mercer.root / "tests" / "fixtures" / "checkpoint_format_1"
    shutil.copy(fixtures / "rows.csv", mercer.folder)
    shutil.copytree(fixtures / name, mercer.path("ck"))
    command, *rest = RUNS[name]
    return (command, "--checkpoint", "ck", *rest)


def contents(mercer):
    return {path.name: path.read_bytes() for path in mercer.path("ck").iterdir()}


def with_options(run, *options):
    return (run[0], *options, *run[1:])


@pytest.mark.parametrize(("name", "ranks"), list(zip(NOTES, (4, 1, 2, 1), strict=True)))
def test_format_1_resumes(mercer, name, ranks):
    run = restore(mercer, name)
    resumed = mercer(*with_options(run, "--out", "-", "--report", "r.json"), ranks=ranks)
    assert resumed.report["resumed"] is True
    assert resumed.report["seconds"]["checkpoint"] > 0
    assert NOTES[name] in resumed.stderr
    assert contents(mercer) == {}
    whole = mercer(*with_options(run, "--out", "-", "--report", "r.json"))
    assert whole.report["resumed"] is False
    np.testing.assert_allclose(resumed.table, whole.table, atol=1e-6)


def test_how_it_runs_may_change_and_other_files_stay(mercer):
    restore(mercer, "factor")
    rows = mercer.read("rows.csv")
    mercer.write("moved.npy", rows)
    mine = {"notes.txt": b"a", "mercer-checkpoint-1.data.copy": b"b"}
    killed = {"mercer-checkpoint-1.data": b"half", ".mercer-checkpoint.manifest.7-0.tmp": b"half"}
    for name, content in (mine | killed).items():
        mercer.write(f"ck/{name}", content)
    run = mercer(
        *("krr", "moved.npy", *KERNEL, "--lambda", "1e-2", "--checkpoint", "ck", "--seed", 0),
        *("--grid", "3x1", "--block", 3, "--threads", 1, "--memory", "4G", "--time-limit", 60),
        *("--solver", "cholesky", "--out", "-", "--report", "r.json"),
        ranks=3,
    )
    x, y = rows[:, :-1], rows[:, -1]
    expected = KernelRidge(alpha=0.01, kernel="rbf", gamma=0.5).fit(x, y).predict(x)
    np.testing.assert_allclose(run.table[:, 0], expected, atol=1e-10)
    assert run.report["resumed"] is True
    assert "gflops" not in run.report  # this launch factored nothing
    assert contents(mercer) == mine


def test_another_run_is_refused(mercer):
    run = restore(mercer, "factor")
    before = contents(mercer)
    for other, words in [
        ((*run[:-1], "0.02"), "--lambda"),
        ((*run, "--intercept"), "--intercept"),
        ((*run, "--seed", 1), "--seed"),
        (("huber", *run[1:]), "another command"),
    ]:
        assert words in mercer(*other, status=2).error
    rows = mercer.read("rows.csv")
    nudged = rows.copy()
    nudged[-1, -1] = np.nextafter(rows[-1, -1], 9)
    for other in (nudged, rows[::-1], rows[1:]):
        mercer.write("rows.csv", other, header="a,b,y")
        assert "other data" in mercer(*run, status=2).error
    assert contents(mercer) == before


def flip(content):
    return content[:-20] + bytes([content[-20] ^ 1]) + content[-19:]


@pytest.mark.parametrize(
    ("name", "file", "spoil", "ranks"),
    [
        ("factor", DATA, flip, 2),
        ("search", DATA, flip, 1),
        ("factor", DATA, lambda content: content[:-8], 1),
        ("factor", DATA, None, 1),
        ("factor", MANIFEST, flip, 2),
        ("factor", MANIFEST, lambda content: b"", 1),
        ("factor", MANIFEST, lambda content: content[:19], 1),
        ("factor", MANIFEST, lambda content: content.replace(b"point 1 ", b"point 2 "), 1),
    ],
)
def test_damage_is_named_and_its_cure_works(mercer, name, file, spoil, ranks):
    run = restore(mercer, name)
    if spoil:
        mercer.write(file, spoil(mercer.path(file).read_bytes()))
    else:
        mercer.path(file).unlink()
    error = mercer(*run, status=3, ranks=ranks).error
    assert file in error
    assert "to start afresh" in error
    mercer.path(MANIFEST).unlink()
    mercer(*run)
    assert contents(mercer) == {}


def test_usage(mercer):
    run = restore(mercer, "factor")
    for option in ("--time-limit", "--checkpoint-interval"):
        assert "goes with --checkpoint" in mercer(*RUNS["factor"], option, 5, status=2).error
    assert "rows.csv" in mercer(*RUNS["factor"], "--checkpoint", "rows.csv", status=5).error
    other = os.open(mercer.path("ck/mercer-checkpoint.lock"), os.O_RDWR | os.O_CREAT)
    fcntl.flock(other, fcntl.LOCK_EX)
    assert "another run is using" in mercer(*run, status=2).error
    os.close(other)


def stopped_while_reading(mercer, *arguments, rows, pause=0.0):
    """Feeds the rows through a pipe: after SIGUSR1, or else after a pause."""
    mercer.path("pipe").unlink(missing_ok=True)
    os.mkfifo(mercer.path("pipe"))
    with mercer.start(arguments[0], "pipe", "--checkpoint", "ck", *arguments[1:]) as process:
        with mercer.path("pipe").open("w") as pipe:
            if pause:
                time.sleep(pause)
            else:
                process.send_signal(signal.SIGUSR1)
            np.savetxt(pipe, rows, delimiter=",", fmt="%.17g")
        stderr = process.communicate(timeout=60)[1]
    assert process.returncode == 75, stderr
    return stderr


def test_a_phase_that_is_not_saved_says_so(mercer):
    rows = np.random.default_rng(0).standard_normal((30, 2))
    stderr = stopped_while_reading(mercer, "kde", "--out", "d.csv", rows=rows)
    assert "warning: kde cannot checkpoint" in stderr
    assert "not itself saved; the next run starts afresh" in stderr
    assert contents(mercer) == {}


def test_the_time_limit_counts_from_the_launch(mercer):
    restore(mercer, "factor")
    before = contents(mercer)
    options = (*RUNS["factor"][2:], "--time-limit", "0:01")
    stderr = stopped_while_reading(mercer, "krr", *options, rows=mercer.read("rows.csv"), pause=1)
    assert "ahead of the time limit" in stderr
    assert "saved nothing new" in stderr
    assert contents(mercer) == before


def test_a_precomputed_matrix_is_part_of_the_run(mercer):
    run = restore(mercer, "precomputed")
    rows = mercer.read("rows.csv")
    gram = np.minimum.outer(np.arange(1.0, 41), np.arange(1.0, 41))
    mercer.write("y.npy", rows[:, -1])
    mercer.write("k.npy", gram + np.diag(np.arange(40) == 39))
    assert "other data" in mercer(*run, status=2).error
    mercer.write("k.npy", gram)
    assert "resumed: 40 of 40" in mercer(*run, ranks=2).stderr
