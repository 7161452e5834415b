"""scripts/scaling.py: its arithmetic on known reports, and real studies under mpiexec."""

import csv
import json
import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest


def scaling(mercer, *arguments, status=0):
    launch = [mercer.root / "tests/support/launch.sh", 1]
    words = [*launch, sys.executable, mercer.root / "scripts/scaling.py", *arguments]
    done = subprocess.run(
        list(map(str, words)), cwd=mercer.folder, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == status, done.stderr
    return done


def study(mercer, kind, *arguments, status=0):
    launcher = os.environ.get("MERCER_MPIEXEC", "mpiexec")
    common = ["--out", "s", "--repeats", 1, "--mercer", mercer.binary, "--launcher", launcher]
    return scaling(mercer, kind, *common, *arguments, status=status)


def column(mercer, name):
    with mercer.path("s/table.csv").open() as file:
        return [float(row[name]) for row in csv.DictReader(file)]


def write_reports(mercer, kind, runs):
    mercer.path("s").mkdir()
    about = {"study": kind, "fit": ["krr", "--target", "<a&b>"], "cores_here": 8}
    mercer.write("s/study.json", json.dumps(about))
    for number, (ranks, n, total) in enumerate(runs):
        report = {"nodes": 1, "ranks": ranks, "threads": 2, "n": n, "solver": "cholesky"}
        report |= {"seconds": {"total": total, "factor": total / 2}, "peak_rss_mb": 10 * ranks}
        report["gflops"] = n**3 / 3e9 / (total / 2)
        mercer.write(f"s/run_{number}.json", json.dumps(report))


def test_strong_scaling_takes_medians(mercer):
    write_reports(mercer, "strong", [(4, 900, 5), (1, 900, 99), (1, 900, 10), (1, 900, 9)])
    assert "shared cores" not in scaling(mercer, "draw", "--out", "s").stdout
    assert column(mercer, "speed-up") == [1, 2]
    assert column(mercer, "efficiency") == [1, 0.5]
    for name in ("phases", "speedup", "efficiency"):
        assert "<a&b>" in "".join(
            ElementTree.parse(mercer.path(f"s/{name}.svg")).getroot().itertext()
        )


def test_weak_scaling_goes_by_flop_rate_per_core(mercer):
    write_reports(mercer, "weak", [(1, 3000, 1), (4, 6000, 2), (16, 12000, 5)])
    assert "shared cores" in scaling(mercer, "draw", "--out", "s").stdout
    assert column(mercer, "GFlop/s per core") == [4.5, 4.5, 3.6]
    assert column(mercer, "efficiency") == [1, 1, 0.8]


@pytest.mark.parametrize(
    ("kind", "options", "ranks", "threads", "rows"),
    [
        ("strong", ["--cores", 3], [1, 2, 3], [1, 1, 1], [200, 200, 200]),
        ("weak", ["--ranks", "1,4"], [1, 4], [1, 1], [200, 400]),
        ("threads", ["--cores", 2], [1, 2], [2, 1], [200, 200]),
    ],
)
def test_studies_launch_what_they_say(mercer, kind, options, ranks, threads, rows):
    study(mercer, kind, "--rows", 200, *options)
    assert [column(mercer, key) for key in ("ranks", "threads", "n")] == [ranks, threads, rows]
    assert "holds a study already" in study(mercer, kind, "--rows", 200, status=1).stderr


def test_a_failed_run_ends_the_study(mercer):
    done = study(mercer, "strong", "--data", "absent.csv", "--ranks", 1, status=1)
    assert "exited 3" in done.stderr
    assert "no finished run" in scaling(mercer, "draw", "--out", "s", status=1).stderr
