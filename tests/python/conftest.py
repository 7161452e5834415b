"""Tests of the Python package: that of the build which holds MERCER_BINARY (build/mercer by
default), or else the installed one."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path
from types import SimpleNamespace

import pytest

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("MERCER_BINARY", ROOT / "build" / "mercer")).resolve()
LAUNCH = ROOT / "tests" / "support" / "launch.sh"

# Tests share the cores, so no thread may spin while it waits. NumPy reads these when it loads.
os.environ |= {"OMP_WAIT_POLICY": "passive", "OPENBLAS_THREAD_TIMEOUT": "4"}

if (BINARY.parent / "python" / "mercer").is_dir():
    sys.path.insert(0, str(BINARY.parent / "python"))
    os.environ["PYTHONPATH"] = sys.path[0]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def data():
    """Training rows with a target, two targets, two and three classes, and weights; new rows."""
    import numpy as np

    generator = np.random.default_rng(7)
    X, new = generator.normal(size=(90, 4)), generator.normal(size=(17, 4))
    y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2] / 2 + 0.1 * generator.normal(size=90)
    return SimpleNamespace(
        X=X,
        new=new,
        y=y,
        Y=np.c_[y, 5 + 3 * np.cos(X[:, 3]) + 0.3 * generator.normal(size=90)],
        two=(y > 0).astype(int),
        three=np.array(["low", "mid", "high"])[np.digitize(y, [-0.4, 0.4])],
        weights=generator.uniform(0.2, 3, 90),
    )


@pytest.fixture
def launch(tmp_path):
    """Runs a program to its end in the test's folder, and gives its standard output."""

    def run(*command, ranks=1, **variables):
        done = subprocess.run(
            [LAUNCH, str(ranks), *map(str, command)],
            cwd=tmp_path,
            env=os.environ | variables,
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture
def command(launch):
    return lambda *arguments: launch(BINARY, *arguments)


@pytest.fixture
def script(launch):
    return lambda code, **how: launch(sys.executable, "-Bc", textwrap.dedent(code), **how)
