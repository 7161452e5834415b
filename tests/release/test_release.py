"""Holds the build to what each release did, as record.py recorded it in the folders here.

A later release may add commands, options, symbols and report keys. It may not lose or retype any,
nor change an output's columns, an exit status, or a number by more than the case's tolerance.
"""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from record import HERE, ROOT, launch, observe, read_library, read_options, read_table

BINARY = Path(os.environ.get("MERCER_BINARY", ROOT / "build" / "mercer")).resolve()
RELEASES = sorted(path.parent.name for path in HERE.glob("*/cases.json"))
NUMBER = re.compile(r"(-?\d+\.?\d*(?:e[-+]?\d+)?)")

# A solver's measures of its own error. They are mostly rounding, so they only may not grow.
ERRORS = {"residual", "orthogonality", "gap", "violation"}

# Keys whose text is a kernel's, with fitted numbers in it.
EXPRESSIONS = {"kernel", "kernels", "term"}

# Runs that a release stopped, of kinds that test_checkpoints.py lacks, and what they had saved.
CHECKPOINTS = {
    "single_factor": ("krr rows.csv --lambda 0.01 --solver mixed", "40 of 40 columns"),
    "krr_search": ("krr rows.csv --lambda 0.1 --tune-steps 8 --optimize", "3 evaluations"),
    "svr_search": ("svr rows.csv --tolerance 1e-10 --tune-steps 8 --optimize", "3 evaluations"),
    # From 1.1.0 on.
    "krylov": ("kpca rows.csv --solver krylov --components 2", "2 steps"),
    "programme": ("svr rows.csv --tolerance 1e-10", "the coefficients"),
    "pairs": ("svc levels.csv --tolerance 1e-10", "the pairs of classes"),
    "folds": ("huber rows.csv --folds 3", "1 of 3 folds"),
    "path": ("krr rows.csv --lambda 0.01,0.1", "the cross-validation"),
    "neighbors_search": ("gp rows.csv --neighbors 5 --optimize", "2 evaluations"),
}


def load(release, name):
    return json.loads((HERE / release / f"{name}.json").read_text())


def size_of(values):
    return max((abs(value) for value in values if isinstance(value, float)), default=0.0)


def texts_agree(old, new, tolerance):
    """Equal but for rounding in their numbers, as in a resolved kernel."""
    old, new = NUMBER.split(old), NUMBER.split(new)
    numbers = [[float(word) for word in words[1::2]] for words in (old, new)]
    return old[::2] == new[::2] and numbers[1] == pytest.approx(numbers[0], rel=tolerance, abs=0)


def differences(old, new, tolerance, path=(), scale=0.0):
    """Yields a line for each way in which `new` falls short of `old`."""
    where = "/".join(map(str, path))
    if type(old) is not type(new):
        yield f"{where}: was {old!r}, and is now of another type: {new!r}"
    elif isinstance(old, dict):
        for key in old:
            if key in new:
                yield from differences(old[key], new[key], tolerance, (*path, key))
            else:
                yield f"{where}: lost {key}"
    elif isinstance(old, list) and len(old) == len(new):
        for i, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(*pair, tolerance, (*path, i), size_of(old))
    else:
        if isinstance(old, float) and ERRORS.intersection(path):
            agree = abs(new) <= max(10 * abs(old), tolerance)
        elif isinstance(old, float):
            agree = abs(new - old) <= tolerance * max(abs(old), scale)
        elif isinstance(old, str) and EXPRESSIONS.intersection(path):
            agree = texts_agree(old, new, tolerance)
        else:
            agree = old == new
        if not agree:
            yield f"{where}: was {old!r}, is {new!r}"


def each(members):
    """A test's parameters: every release with each of its named members."""
    return [
        pytest.param(release, name, member, id=f"{release}-{name}")
        for release in RELEASES
        for name, member in members(release).items()
    ]


def test_the_releases_are_found():
    assert {"1.0.0", "1.1.0"} <= set(RELEASES)


@pytest.mark.parametrize(("release", "name", "case"), each(lambda release: load(release, "cases")))
def test_a_command_line_does_what_it_did(release, name, case, tmp_path):
    seen, stderr = observe(BINARY, case, HERE / release / "inputs", tmp_path)
    found = list(differences(case["expected"], seen, case["tolerance"]))
    assert not found, "\n".join([f"{name}: mercer {case['arguments']}", *found[:20], stderr])


@pytest.mark.parametrize(
    ("release", "command", "options"), each(lambda release: load(release, "interface")["options"])
)
def test_a_command_keeps_its_options(release, command, options):
    assert options, f"{release} recorded none"
    assert list(differences(options, read_options(BINARY, command), 0)) == []


@pytest.mark.parametrize("name", CHECKPOINTS)
def test_a_checkpoint_resumes(name, tmp_path):
    fixtures = ROOT / "tests" / "fixtures" / "checkpoint_format_1"
    arguments, saved = CHECKPOINTS[name]
    command, data, *options = arguments.split()
    shutil.copy(fixtures / data, tmp_path)
    shutil.copytree(fixtures / name, tmp_path / "ck")
    words = [command, data, "--kernel=rbf(l=1)", "--checkpoint=ck", "--out=-", *options]
    resumed = launch(BINARY, words, 3, tmp_path)
    whole = launch(BINARY, words, 1, tmp_path)
    assert resumed.returncode == whole.returncode == 0, resumed.stderr + whole.stderr
    assert f"resumed: {saved}" in resumed.stderr
    assert "resumed:" not in whole.stderr
    assert list(differences(read_table(whole.stdout), read_table(resumed.stdout), 1e-6)) == []


@pytest.mark.parametrize("release", RELEASES)
def test_the_library_keeps_its_name_and_symbols(release):
    old, new = load(release, "interface"), read_library(BINARY)
    assert new["soname"] == old["soname"]
    assert set(old["symbols"]) - set(new["symbols"]) == set()


@pytest.mark.parametrize("release", RELEASES)
def test_the_programs_call_every_function(release):
    source = "".join(path.read_text() for path in HERE.glob("*/program.c"))
    names = set(load(release, "interface")["symbols"]) - {"pilaenv_"}  # the PBLAS call that one
    assert [name for name in names if f"{name}(" not in source] == []


def test_functions_that_await_a_release_are_called_by_a_test():
    programs = [*HERE.glob("*/program.c"), *HERE.parent.glob("*/test_api*.c")]
    source = "".join(path.read_text() for path in programs)
    names = [name for name in read_library(BINARY)["symbols"] if name.startswith("mercer_")]
    assert names
    assert [name for name in names if f"{name}(" not in source] == []
