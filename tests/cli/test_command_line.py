"""What the command adds to the library: parsing, help, streams, signals and exit statuses."""

import os
import re
import shlex
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

FIT = ["krr", "train.csv", "--kernel", "rbf(l=1)", "--lambda", "0.1"]
AT_HALF = 1.3141667387  # that fit's value at 0.5


@pytest.fixture(autouse=True)
def small_files(mercer):
    mercer.write("train.csv", "x,y\n0,1\n1,2\n2,4\n")
    mercer.write("test.csv", "x\n0.5\n")


def commands(mercer):
    listing = mercer("--help").stdout.split("Commands:")[1].split("\n\n")[0]
    return re.findall(r"^  (\w+)", listing, re.MULTILINE)


def test_version(mercer):
    version = re.search(r"mercer VERSION (\S+)", (mercer.root / "CMakeLists.txt").read_text())[1]
    assert mercer("--version").stdout == f"mercer {version}\n"
    assert mercer("krr", "--version", ranks=3).stdout == f"mercer {version}\n"


def test_every_way_to_ask_for_help(mercer):
    overview = mercer("--help")
    assert overview.stdout.startswith("Usage: mercer COMMAND")
    assert overview.stderr == ""
    assert mercer("help").stdout == mercer("-h", ranks=2).stdout == overview.stdout
    text = mercer("help", "krr").stdout
    assert re.search(r"--solver auto\|cholesky\S*\s+how .*\s+\(default: auto\)", text)
    assert "--cost" not in text
    assert mercer("krr", "--help", ranks=3).stdout == text
    assert mercer("--help", "krr").stdout == text
    assert mercer("krr", "none.csv", "--bad", "-x", "--lambda", "--help").stdout == text


def test_each_command_has_help_with_an_example(mercer):
    names = commands(mercer)
    assert {"krr", "predict", "info"} <= set(names)
    for name in names:
        text, example = mercer(name, "--help").stdout.split("\nExample:\n")
        assert text.startswith(f"Usage: mercer {name} ")
        assert max(map(len, text.splitlines())) <= 80
        groups = re.findall(r"^\w.*:$", text, re.MULTILINE)
        assert len(groups) == len(set(groups))
        assert f"mercer {name}" in example
        for option in re.findall(r" (--[\w-]+)", example):
            assert re.search(rf"^  {option}\s", text, re.MULTILINE), (name, option)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("", "no command was given"),
        ("krrr train.csv", "krr"),
        ("help krrr", "krrr"),
        ("--lambda 1 krr train.csv", "the command comes before --lambda"),
        ("krr train.csv --lamda 1", "did you mean --lambda?"),
        ("krr train.csv -lambda 1", "did you mean --lambda?"),
        ("krr train.csv -z", "unknown option -z"),
        ("krr train.csv --cost=1", "krr has no option --cost"),
        ("krr train.csv --=1", "unknown option"),
        ("krr train.csv --lambda", "--lambda needs a value"),
        ("krr train.csv --lambda=", "--lambda needs a value"),
        ("krr train.csv --out --intercept", "--out needs a value"),
        ("krr train.csv --lambda -1", "not '-1'"),
        ("krr train.csv --intercept=no", "--intercept takes no value"),
        ("krr train.csv --drop x --drop y", "--drop is given twice"),
        ("krr train.csv --lambda 5 --lambda=0.1", "--lambda is given twice"),
        ("krr train.csv --target-file a.csv --target-file b.csv", "--target-file is given twice"),
        ("krr train.csv --tune", "did you mean --optimize"),
        ("gp train.csv --terms", "add --out FILE"),
        ("krr train.csv --out p.tif", ".tif"),
        ("krr train.csv --plot p.png", ".svg"),
        ("krr", "DATA"),
        ("krr train.csv test.csv", "krr"),
    ],
)
def test_usage_errors(mercer, line, words):
    run = mercer(*shlex.split(line), status=2)
    assert words in run.error
    assert run.stdout == ""


@pytest.mark.parametrize(("line", "status"), [("krr train.csv --lamda 1", 2), ("gram none.csv", 3)])
def test_all_ranks_share_the_status_and_one_speaks(mercer, line, status):
    launch = mercer.root / "tests" / "support" / "launch.sh"
    command = [launch, "3", "sh", "-c", f'"$0" {line}; echo $?', mercer.binary]
    run = subprocess.run(command, cwd=mercer.folder, capture_output=True, text=True, check=True)
    assert run.stdout.split() == [str(status)] * 3
    assert run.stderr.count("mercer: error: ") == 1


def test_forms_of_options_and_arguments(mercer):
    mercer.path("train.csv").rename(mercer.path("--quiet"))
    line = "krr --kernel=rbf(l=1) --lambda 0.1 --test test.csv --out -p.csv -- --quiet"
    run = mercer(*line.split())
    assert mercer.read("-p.csv")[0, 0] == pytest.approx(AT_HALF, abs=1e-9)
    assert run.stdout == ""
    assert run.stderr != ""


def test_a_dash_is_a_standard_stream(mercer):
    run = mercer(*FIT, "--test", "-", "--out", "-", stdin="x\n0.5\n")
    assert run.table[0, 0] == pytest.approx(AT_HALF, abs=1e-9)


def test_quiet_keeps_warnings_and_answers(mercer):
    crowded = ["--threads", os.cpu_count() + 1]
    loud = mercer(*FIT, *crowded).stderr.splitlines()
    warnings = [line for line in loud if line.startswith("mercer: warning: ")]
    assert 0 < len(warnings) < len(loud)
    assert mercer(*FIT, *crowded, "--quiet").stderr.splitlines() == warnings
    assert "mercer" in mercer("info", "--quiet").stdout


@pytest.mark.parametrize("line", ["--version", "info", "generate sine"])
def test_a_failed_write_to_standard_output(mercer, line):
    with open("/dev/full", "w") as full:
        assert "standard output" in mercer(*line.split(), stdout=full, status=5).error
    reader, writer = os.pipe()
    os.close(reader)
    assert "standard output" in mercer(*line.split(), stdout=writer, status=5).error
    os.close(writer)
    assert (
        "standard output" in mercer(*line.split(), preexec_fn=lambda: os.close(1), status=5).error
    )


def test_sigusr1_stops_at_a_safe_point(mercer):
    def handles_signal(pid):
        state = dict(re.findall(r"(\w+):\s+(.*)", Path(f"/proc/{pid}/status").read_text()))
        return state["Name"] == "mercer" and int(state["SigCgt"], 16) >> (signal.SIGUSR1 - 1) & 1

    rows = np.random.default_rng(0).normal(size=(300, 3))
    with mercer.start("krr", "-", "--lambda", 1, "--model", "m.h5") as process:
        deadline = time.monotonic() + 60
        while not handles_signal(process.pid) and time.monotonic() < deadline:
            time.sleep(0.01)
        process.send_signal(signal.SIGUSR1)
        _, stderr = process.communicate("".join(f"{a},{b},{c}\n" for a, b, c in rows), 60)
    assert process.returncode == 75, stderr
    assert "mercer: stopped on request" in stderr
    assert not mercer.path("m.h5").exists()


def test_lone_runs_start_side_by_side_with_no_settings(mercer):
    plain = {name: value for name, value in os.environ.items() if not name.startswith("OMPI_")}
    plain["OMP_NUM_THREADS"] = "1"
    command = [mercer.binary, *FIT, "--test", "test.csv", "--out", "-"]
    processes = [
        subprocess.Popen(command, cwd=mercer.folder, env=plain, stdout=subprocess.PIPE)
        for _ in range(8)
    ]
    tables = [process.communicate(timeout=60)[0] for process in processes]
    assert [process.returncode for process in processes] == [0] * 8
    assert [float(table.split()[1]) for table in tables] == pytest.approx([AT_HALF] * 8, abs=1e-9)


def test_the_pblas_take_their_strip_width_from_the_library(mercer):
    bindings = mercer("--version", env={"LD_DEBUG": "bindings", "LD_BIND_NOW": 1}).stderr
    providers = set(re.findall(r" to (\S+) \[\d+\]: normal symbol `pilaenv_'", bindings))
    assert {name.rpartition("/")[2] for name in providers} == {"libmercer.so.1"}
