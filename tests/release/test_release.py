"""Holds the build to what each release did, as record.py recorded it in the folders here.

A later release may add commands, options, symbols and report keys. It may not lose or retype any,
nor change an output's columns, an exit status, or a number by more than the case's tolerance.
"""

import json
import os
import re
import shlex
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

FIXTURES = ROOT / "tests" / "fixtures" / "checkpoint_format_1"

# Runs that a release stopped, of kinds that test_checkpoints.py lacks: the command line without its
# kernel, rbf(l=1); the old defaults that it lacks today; and what it had saved.
CHECKPOINTS = {
    "single_factor": ("krr rows.csv --lambda 0.01 --solver mixed", "", "40 of 40 columns"),
    "krr_search": ("krr rows.csv --lambda 0.1 --tune-steps 8 --optimize", "", "3 evaluations"),
    "svr_search": (
        "svr rows.csv --tolerance 1e-10 --tune-steps 8 --optimize",
        "--cost 1",
        "3 evaluations",
    ),
    # From 1.1.0 on.
    "krylov": ("kpca rows.csv --solver krylov --components 2", "", "2 steps"),
    "programme": ("svr rows.csv --tolerance 1e-10", "--cost 1 --epsilon 0.1", "the coefficients"),
    "pairs": ("svc levels.csv --tolerance 1e-10", "--cost 1", "the pairs of classes"),
    "folds": ("huber rows.csv --folds 3", "--lambda 1 --delta 1", "1 of 3 folds"),
    "path": ("krr rows.csv --lambda 0.01,0.1", "--no-intercept", "the cross-validation"),
    "neighbors_search": ("gp rows.csv --neighbors 5 --optimize", "--mean average", "2 evaluations"),
}

# The same for runs of 1.1.0 that left their lengths out. NAME.out.csv is that release's output.
OLD_LENGTH = "--kernel 'rbf(l=median)' --no-standardize"
DEFAULT_CHECKPOINTS = {
    "default_krr": ("krr rows.csv", f"{OLD_LENGTH} --no-intercept", "a finished cross-validation"),
    "default_gp": ("gp rows.csv", f"{OLD_LENGTH} --mean average", "40 of 40 columns"),
    "default_gp_sum": (
        "gp rows.csv --target=b,y --kernel=2*rbf+linear",
        "--fit-amplitude --kernel '1*(fixed(2)*rbf(l=0.99) + linear)' --mean average --shared",
        "40 of 40 columns",
    ),
    "default_oneclass": (
        "oneclass rows.csv",
        "--no-standardize --tolerance 0.001 --nu 0.5",
        "the coefficients",
    ),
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


def restore(name, arguments, folder):
    words = [*arguments.split(), "--checkpoint=ck", "--out=-"]
    shutil.copy(FIXTURES / words[1], folder)
    shutil.copytree(FIXTURES / name, folder / "ck")
    return words


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def follow_refusal(name, words, lacking, folder):
    """The command line with the options that its refusal names, which must be `lacking`."""
    refused = launch(BINARY, words, 1, folder)
    assert refused.returncode == 2, refused.stderr
    named = refused.stderr.split("in place of any of the same name: ")[1].strip()
    assert texts_agree(lacking, named, 1e-12), named
    assert contents(folder / "ck") == contents(FIXTURES / name)
    added = shlex.split(named)
    return [word for word in words if word.split("=")[0] not in added] + added


@pytest.mark.parametrize("name", CHECKPOINTS)
def test_a_checkpoint_resumes(name, tmp_path):
    arguments, lacking, saved = CHECKPOINTS[name]
    words = restore(name, f"{arguments} --kernel=rbf(l=1)", tmp_path)
    if lacking:
        words = follow_refusal(name, words, lacking, tmp_path)
    resumed = launch(BINARY, words, 3, tmp_path)
    whole = launch(BINARY, words, 1, tmp_path)
    assert resumed.returncode == whole.returncode == 0, resumed.stderr + whole.stderr
    assert f"resumed: {saved}" in resumed.stderr
    assert "resumed:" not in whole.stderr
    assert list(differences(read_table(whole.stdout), read_table(resumed.stdout), 1e-6)) == []


@pytest.mark.parametrize("name", DEFAULT_CHECKPOINTS)
def test_a_checkpoint_of_the_old_defaults_ends_in_the_old_fit(name, tmp_path):
    arguments, lacking, saved = DEFAULT_CHECKPOINTS[name]
    words = follow_refusal(name, restore(name, arguments, tmp_path), lacking, tmp_path)
    resumed = launch(BINARY, words, 3, tmp_path)
    assert resumed.returncode == 0, resumed.stderr
    assert f"resumed: {saved}" in resumed.stderr
    old = read_table((FIXTURES / f"{name}.out.csv").read_text())
    assert list(differences(old, read_table(resumed.stdout), 1e-9)) == []


def test_the_shorter_step_of_the_changelog_resumes_a_checkpoint_too(tmp_path):
    words = restore("default_krr", "krr rows.csv --kernel=rbf(l=median) --no-intercept", tmp_path)
    resumed = launch(BINARY, words, 1, tmp_path)
    assert resumed.returncode == 0, resumed.stderr
    assert "resumed: a finished cross-validation" in resumed.stderr


@pytest.mark.parametrize("kernel", ["rbf", "rbf(l=2)", "laplacian(l=median)"])
def test_no_other_kernel_takes_up_a_checkpoint_of_the_old_default(kernel, tmp_path):
    arguments = f"krr rows.csv --kernel={kernel} --no-intercept --no-standardize"
    words = restore("default_krr", arguments, tmp_path)
    follow_refusal("default_krr", words, "--kernel 'rbf(l=median)'", tmp_path)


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
    programs = [*HERE.glob("*/program.c"), *HERE.parent.glob("api/test_*.c")]
    source = "".join(path.read_text() for path in programs)
    names = [name for name in read_library(BINARY)["symbols"] if name.startswith("mercer_")]
    assert names
    assert [name for name in names if f"{name}(" not in source] == []
