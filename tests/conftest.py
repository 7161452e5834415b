"""Fixtures for tests that drive the command.

    def test_fit(mercer):
        mercer.write("train.csv", rows, header=["x", "y"])
        run = mercer("krr", "train.csv", "--out", "p.csv", "--report", "r.json", ranks=3)
        assert run.report["n"] == len(rows)
        assert mercer.read("p.csv").shape == (len(rows), 1)

MERCER_BINARY names the command (build/mercer by default), and MERCER_MPIEXEC the launcher.
With MERCER_TEST_CARD=1, the GPU's tests take the real card in place of the mock.
"""

import io
import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[1]
BINARY = Path(os.environ.get("MERCER_BINARY", ROOT / "build" / "mercer")).resolve()
LAUNCH = ROOT / "tests" / "support" / "launch.sh"


def parse_numbers(text):
    """The rows of a CSV table under its header, as a 2-D array."""
    return np.loadtxt(io.StringIO(text), delimiter=",", skiprows=1, ndmin=2)


def parse_frame(text):
    """A CSV table as a DataFrame."""
    import pandas as pd  # slow to import, and most tests do without

    return pd.read_csv(io.StringIO(text), float_precision="round_trip")


@dataclass
class Run:
    """A finished run. `report` is what --report wrote, if it was given."""

    status: int
    stdout: str
    stderr: str
    report: dict | None

    @property
    def table(self):
        """Standard output as a 2-D array."""
        return parse_numbers(self.stdout)

    @property
    def frame(self):
        """Standard output as a DataFrame."""
        return parse_frame(self.stdout)

    @property
    def error(self):
        """The error message, which must have been printed exactly once."""
        _, *messages = self.stderr.split("mercer: error: ")
        assert len(messages) == 1, self.stderr
        return messages[0].split("\n" + "-" * 20)[0].rstrip()  # mpiexec adds a box of its own


class Mercer:
    """Runs the command in one folder, to which all file names are relative."""

    root = ROOT
    binary = BINARY
    has_card = os.environ.get("MERCER_TEST_CARD") == "1"

    def __init__(self, folder):
        self.folder = folder

    def __call__(self, *arguments, ranks=1, status=0, timeout=120, stdin="", **options):
        """Runs to the end and checks the exit status: one, a tuple of several, or None for any."""
        words = [str(argument) for argument in arguments]
        with self.start(*words, ranks=ranks, **options) as process:
            try:
                stdout, stderr = process.communicate(stdin, timeout)
            except subprocess.TimeoutExpired:
                process.terminate()  # mpiexec passes it on to the ranks
                pytest.fail(f"{words} hung on {ranks} ranks:\n{process.communicate()[1]}")
        if status is not None:
            allowed = status if isinstance(status, tuple) else (status,)
            assert process.returncode in allowed, (
                f"{words} on {ranks} ranks exited {process.returncode}, not {status}:\n{stderr}"
            )
        report = None
        if "--report" in words[:-1] and process.returncode in (0, 1):
            name = words[words.index("--report") + 1]
            report = json.loads(stdout if name == "-" else self.path(name).read_text())
        return Run(process.returncode, stdout, stderr, report)

    def start(self, *arguments, ranks=1, env=None, **options):
        """Starts a run and returns its Popen. `env` adds variables; `options` go to Popen."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(
            [LAUNCH, str(ranks), self.binary, *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | {name: str(value) for name, value in (env or {}).items()},
            encoding="utf-8",
            errors="backslashreplace",
            **(pipes | options),
        )

    def shell(self, blocks, timeout):
        """Runs a page's blocks of commands in one shell, and returns the output of each."""
        separator = "=== next step ==="
        launch = self.root / "tests" / "support" / "launch.sh"
        script = 'set -e; exec 2>&1; mercer() { "$LAUNCH" 1 "$BINARY" "$@"; }\n'
        run = subprocess.run(
            ["sh", "-c", script + f"echo '{separator}'\n".join(blocks)],
            cwd=self.folder,
            env=os.environ | {"LAUNCH": str(launch), "BINARY": str(self.binary)},
            capture_output=True,
            text=True,
            timeout=timeout,
            check=False,
        )
        assert run.returncode == 0, run.stdout
        return run.stdout.split(separator)

    def gpu(self, **settings):
        """The `env` of a run that has a GPU. Settings are those of tests/device/mock/mock.h, such
        as cards=2, and skip the test on a real card."""
        if self.has_card and settings:
            pytest.skip("only the mock can be set up so")
        if self.has_card:
            return {}
        mock = self.binary.parent / "tests" / "device" / "mock"
        folders = [str(mock), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
        variables = {"LD_LIBRARY_PATH": ":".join(folders), "MOCK_CUDA_CACHE": mock / "cache"}
        return variables | {f"MOCK_CUDA_{name.upper()}": value for name, value in settings.items()}

    def skip_if_linked_with(self, library, reason):
        if library in subprocess.run(["ldd", self.binary], capture_output=True, text=True).stdout:
            pytest.skip(reason)

    def skip_if_sanitized(self):
        if b"__asan_init" in self.binary.read_bytes():
            pytest.skip("ASan takes memory and addresses of its own")

    def path(self, name):
        return self.folder / name

    def write(self, name, content, header=None):
        """Writes text or bytes as they are, and an array as .npy or exact CSV. Returns `name`."""
        path = self.path(name)
        if isinstance(content, str | bytes):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        elif path.suffix == ".npy":
            np.save(path, content)
        else:
            names = header if isinstance(header, str) else ",".join(header or [])
            np.savetxt(path, content, fmt="%.17g", delimiter=",", header=names, comments="")
        return name

    def read(self, name):
        """A .npy file, or the rows of a CSV file under its header as a 2-D array."""
        path = self.path(name)
        return np.load(path) if path.suffix == ".npy" else parse_numbers(path.read_text())

    def frame(self, name):
        """A CSV file as a DataFrame."""
        return parse_frame(self.path(name).read_text())


@pytest.fixture
def mercer(tmp_path):
    return Mercer(tmp_path)


@pytest.fixture(scope="module")
def module_mercer(tmp_path_factory):
    """For fixtures that a whole file shares, such as a fitted model."""
    return Mercer(tmp_path_factory.mktemp("module"))


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public data sets, which is not part of the repository."""
    folder = os.environ.get("MERCER_TEST_DATA")
    if not folder:
        pytest.skip("MERCER_TEST_DATA is not set")
    return Path(folder).resolve()
