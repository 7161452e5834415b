"""Records what a release does, in a folder of its version's name beside this file.

Add the release's new commands and options to cases.txt, build it, and run

    python3 tests/release/record.py build

with the tests' Python. Commit the folder, and never record it again: test_release.py holds every
later build to it.

    cases.json       each new command line, with its exit status, report and outputs
    interface.json   each command's options, and the shared library's name and symbols
    inputs/          the files that the cases read, with models that the release saved
    include/         the release's mercer.h
    program.c        not recorded: write one that calls any function that is new in the release
"""

import argparse
import csv
import io
import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import h5py
import numpy as np

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
LAUNCH = ROOT / "tests" / "support" / "launch.sh"
REPORT = "report.json"

# Figures of the machine, the clock, the planner's estimates or a solver's effort.
VARYING = re.compile(
    r"version|seconds|gflops|.*_mb|planned_.*|fewest_nodes|iterations|evaluations"
    r"|preconditioner_rank|preconditioner_neighbors|stored_share|traffic"
)

Record = dict[str, Any]


def launch(
    binary: Path, words: list[str], ranks: int = 1, folder: Path | None = None
) -> subprocess.CompletedProcess[str]:
    """Runs the command with one thread a rank."""
    command = [str(LAUNCH), str(ranks), str(binary), *words]
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    pipes: Record = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        command, cwd=folder, env=environment, text=True, stderr=subprocess.PIPE, **pipes
    ) as process:
        try:
            stdout, stderr = process.communicate(timeout=120)
        except subprocess.TimeoutExpired:
            process.terminate()  # mpiexec passes it on to the ranks
            raise
    return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)


def type_of(value: object) -> Any:
    """What stands for a value that may vary: its type's name, or those of an object's members."""
    if isinstance(value, dict):
        return {key: type_of(member) for key, member in value.items()}
    return f"<{type(value).__name__}>"


def read_report(path: Path, words: list[str]) -> Record:
    report = json.loads(path.read_text())
    if words[0] == "info" and not any(word.endswith(".h5") for word in words):
        return type_of(report)  # all of it describes the build and the machine
    return {key: type_of(item) if VARYING.fullmatch(key) else item for key, item in report.items()}


def read_table(text: str) -> Record:
    """The columns in order. Those that hold only numbers become numbers, with None for nan."""
    names, *rows = csv.reader(io.StringIO(text))
    columns: list[list[Any]] = []
    for cells in zip(*rows, strict=True):
        try:
            columns.append([None if cell == "nan" else float(cell) for cell in cells])
        except ValueError:
            columns.append(list(cells))
    return {"names": names, "columns": columns}


def read_model(path: Path) -> Record:
    """The layout that programs with an HDF5 library rely on."""
    layout: Record = {}
    with h5py.File(path) as model:
        for name, item in model.items():
            layout[name] = list(item.shape) if isinstance(item, h5py.Dataset) else type_of({**item})
        metadata = json.loads(model["metadata"][0])
    return {"datasets": layout, "metadata": type_of(metadata)}


def read_job(text: str) -> Record:
    """A job script's requests and its command, without the estimates and the program's path."""
    requests: Record = dict(re.findall(r"^#SBATCH --([\w-]+)=?(.*)$", text, re.MULTILINE))
    for name in {"time", "mem"} & requests.keys():
        requests[name] = type_of(requests[name])
    (command,) = re.findall(r"\bsrun\b.*/mercer'? (.*)", text.replace("\\\n", ""))
    return {"requests": requests, "command": command.split("||")[0].split()}


def read_output(path: Path) -> Record:
    match path.suffix:
        case ".csv":
            return read_table(path.read_text())
        case ".npy":
            array = np.load(path)
            return {"type": array.dtype.name, "columns": array.T.tolist()}
        case ".h5":
            return read_model(path)
        case ".svg":
            return {"root": ElementTree.parse(path).getroot().tag}
        case ".sbatch":
            return read_job(path.read_text())
    raise ValueError(f"no reader for the output {path.name}")


def observe(binary: Path, case: Record, inputs: Path, folder: Path) -> tuple[Record, str]:
    """Runs a case in an empty folder. Returns what it did, and its standard error."""
    command, *rest = words = case["arguments"].split()
    named = [*rest, *re.findall(r"file=([\w.]+)", case["arguments"])]
    given = {word for word in named if (inputs / word).is_file()}
    if command not in ("predict", "info", "inner"):
        given = {name for name in given if not name.endswith(".h5")}
    for name in given:
        shutil.copy(inputs / name, folder)
    run = launch(binary, [command, "--report", REPORT, *rest], case["ranks"], folder)
    written = sorted(path for path in folder.iterdir() if path.is_file() and path.name not in given)
    seen: Record = {"status": run.returncode, "files": [path.name for path in written]}
    for path in written:
        seen[path.name] = read_report(path, words) if path.name == REPORT else read_output(path)
    prose = command in ("info", "psd", "inner") or {"--dry-run", "--sbatch"}.intersection(words)
    if not prose:
        seen["stdout"] = read_table(run.stdout) if run.stdout else ""
    return seen, run.stderr


def read_commands(binary: Path) -> list[str]:
    listing = launch(binary, ["--help"]).stdout.split("Commands:\n")[1].split("\n\n")[0]
    return re.findall(r"^  ([a-z]+)", listing, re.MULTILINE)


def read_options(binary: Path, command: str) -> Record:
    """For each option in the help: whether it takes a value, the words it offers, its default."""
    text = launch(binary, [command, "--help"]).stdout
    options: Record = {}
    entries = re.findall(r"^  --([\w-]+)(?: (\S+))?(.*(?:\n {8,}.*)*)", text, re.MULTILINE)
    for name, argument, meaning in entries:
        options[name] = {"takes_value": bool(argument)}
        if words := [word for word in argument.split("|") if re.fullmatch(r"[a-z0-9]+", word)]:
            options[name]["words"] = dict.fromkeys(words, True)
        default = re.search(r"\(default: (.*)\)$", meaning)
        options[name]["default"] = default[1] if default else None
    return options


def read_library(binary: Path) -> Record:
    """The name that programs load the library by, and the symbols that it defines for them."""
    library = str(binary.with_name("libmercer.so"))
    header = subprocess.check_output(["objdump", "-p", library], text=True)
    listing = subprocess.check_output(["nm", "-D", "-P", "--defined-only", library], text=True)
    symbols = [line.split()[0] for line in listing.splitlines() if not line.startswith("_")]
    return {"soname": re.findall(r"SONAME\s+(\S+)", header)[0], "symbols": sorted(symbols)}


def write_table(path: Path, **columns: Any) -> None:
    def cell(value: Any) -> str:
        return f"{value:.4f}".replace("nan", "") if isinstance(value, float) else str(value)

    rows = [",".join(map(cell, row)) for row in zip(*columns.values(), strict=True)]
    path.write_text("\n".join([",".join(columns), *rows, ""]))


def write_tables(folder: Path, suffix: str, rows: int, rng: np.random.Generator) -> None:
    a, b, c = rng.normal(size=(3, rows))
    y = np.sin(a) + 0.5 * b + 0.3 * c**2 + 0.2 * rng.normal(size=rows)
    number = np.arange(rows)
    write_table(folder / f"reg{suffix}.csv", a=a, b=b, c=c, y=y)
    write_table(folder / f"two{suffix}.csv", a=a, b=b, answer=np.where(y > 0.3, "yes", "no"))
    levels = np.array(["low", "middle", "high"])[np.digitize(y, [-0.2, 0.7])]
    write_table(folder / f"three{suffix}.csv", a=a, b=b, level=levels)
    write_table(folder / f"points{suffix}.csv", a=0.4 * a + 3 * (number % 3), b=0.6 * b)
    write_table(
        folder / f"rich{suffix}.csv",
        name=[f"row {i}" for i in number],
        a=a,
        b=np.where(number % 17 == 3, np.nan, b),
        colour=rng.choice(["red", "green", "blue"], rows),
        w=rng.uniform(0.3, 2, rows) * (number != 9),
        fold=number % 4,
        noise=rng.uniform(0.05, 0.3, rows),
        y=y,
        z=np.where(number % 7 == 1, np.nan, a * b + 0.2 * c),
    )
    with (folder / f"sparse{suffix}.svm").open("w") as file:
        for i in number:
            indices = np.sort(rng.choice(12, 4, replace=False)) * 100 + 1
            entries = [f"{index}:{rng.uniform(0.1, 1):.3f}" for index in indices]
            print(1 if i % 2 else -1, *entries, file=file)


def write_field_files(folder: Path, rng: np.random.Generator) -> None:
    """Records to join by id, dates, codes for gaps, and the formats of other programs."""
    a, b, y = rng.normal(size=(3, 12))
    write_table(
        folder / "records.csv", name=[f"row {i}" for i in rng.integers(50, size=12)], trait=y
    )
    days = np.datetime64("2020-02-20") + 3 * np.arange(12)
    depth = np.where(np.arange(12) == 4, -999.0, a)
    write_table(folder / "coded.csv", day=days, wet=b > 0, depth=depth, y=y)
    np.save(folder / "transposed.npy", np.array([a, b, y]))
    rows = "".join(f"{east:.3f} {grade:.3f}\n" for east, grade in zip(a, y, strict=True))
    (folder / "named.dat").write_text(f"samples\n2\neast\ngrade\n{rows}")
    attributes = "@relation samples\n@attribute east numeric\n@attribute grade numeric\n"
    (folder / "named.arff").write_text(f"{attributes}@data\n{rows.replace(' ', ',')}")


def write_inputs(folder: Path) -> None:
    rng = np.random.default_rng(1)
    write_tables(folder, "", 48, rng)
    write_tables(folder, "_new", 6, rng)
    x = rng.normal(size=(29, 2))
    y = np.sin(x[:, 0]) + x[:, 1] + 0.2 * rng.normal(size=len(x))
    gram = np.exp(-np.linalg.norm(x[:, None] - x[None], axis=2) / 2)
    np.save(folder / "k.npy", gram[:24, :24])
    np.save(folder / "k_other.npy", x[:24] @ x[:24].T)
    np.save(folder / "k_new.npy", gram[24:, :24])
    np.save(folder / "k_new_diagonal.npy", np.diag(gram)[24:])
    write_table(folder / "k_y.csv", y=y[:24])
    write_table(folder / "k_new_y.csv", y=y[24:])
    write_table(folder / "k_class.csv", level=np.digitize(y[:24], [-0.5, 0.5]))
    write_table(folder / "unit.csv", x=[0.1, 0.25, 0.55, 0.7, 0.95])
    (folder / "dialect.txt").write_text("0,5;1,25\n1,5;2\n2,25;0,75\n4;-1,5\n")
    (folder / "twins.csv").write_text("x,y\n1,1\n1,2\n3,0\n")
    (folder / "ragged.csv").write_text("x,y\n1,1\n2\n3,0\n")
    write_field_files(folder, rng)


def read_new_cases() -> dict[str, Record]:
    recorded = {name for path in HERE.glob("*/cases.json") for name in json.loads(path.read_text())}
    cases = {}
    for line in (HERE / "cases.txt").read_text().splitlines():
        if line and not line.startswith("#"):
            name, ranks, tolerance, arguments = line.split(maxsplit=3)
            case = {"arguments": arguments, "ranks": int(ranks), "tolerance": float(tolerance)}
            cases[name] = case
    return {name: case for name, case in cases.items() if name not in recorded}


def format_json(value: Any, levels: int, indent: str = "") -> str:
    """JSON with a line for each member of the outer `levels` of objects."""
    if not levels or not isinstance(value, dict):
        return json.dumps(value, allow_nan=False)
    inner = indent + " "
    lines = [
        f"{inner}{json.dumps(key)}: {format_json(member, levels - 1, inner)}"
        for key, member in value.items()
    ]
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"


def record(binary: Path, release: Path) -> None:
    inputs = release / "inputs"
    inputs.mkdir(parents=True, exist_ok=True)
    write_inputs(inputs)
    cases = read_new_cases()
    for name, case in cases.items():
        with tempfile.TemporaryDirectory() as folder:
            case["expected"], stderr = observe(binary, case, inputs, Path(folder))
            if (case["expected"]["status"] > 1) != name.startswith("refuse_"):
                raise SystemExit(f"{name} exited {case['expected']['status']}:\n{stderr}")
            if name.startswith("save_"):
                shutil.copy(Path(folder, name.removeprefix("save_") + ".h5"), inputs)
    arguments = " ".join(case["arguments"] for case in cases.values())
    for path in list(inputs.iterdir()):
        if path.name not in re.findall(r"[\w.]+", arguments):
            path.unlink()
    options = {command: read_options(binary, command) for command in read_commands(binary)}
    interface = {"options": options, **read_library(binary)}
    (release / "include").mkdir(exist_ok=True)
    shutil.copy(ROOT / "include" / "mercer.h", release / "include")
    (release / "interface.json").write_text(format_json(interface, 3) + "\n")
    (release / "cases.json").write_text(format_json(cases, 3) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("build", type=Path, help="the release's build folder")
    binary = parser.parse_args().build.resolve() / "mercer"
    release = HERE / launch(binary, ["--version"]).stdout.split()[1]
    if (release / "cases.json").exists():
        raise SystemExit(f"{release} is already recorded")
    record(binary, release)


if __name__ == "__main__":
    main()
