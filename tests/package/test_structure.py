"""The rules of the architecture, checked on the sources and on the build's object files."""

import graphlib
import json
import os
import re
import shlex
import subprocess
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SRC = ROOT / "src"
BINARY = Path(os.environ.get("MERCER_BINARY", ROOT / "build" / "mercer")).resolve()

# A folder of src/ includes only itself and those before it. One subfolder has a place of its own.
FOLDERS = [
    "core",
    "device",
    "io",
    "checkpoint",
    "plot",
    "linalg",
    "data",
    "kernel",
    "device/gram",
    "operator",
    "solve",
    "model",
    "select",
    "methods",
    "commands",
    "plan",
    "api",
    "cli",
]
NUMERICS = ["linalg", "operator", "solve"]

# Each header, and the folders that may see it.
PRIVATE_HEADERS = {
    "linalg/local.h": ("linalg/",),
    "operator/implementation.h": ("operator/",),
    "operator/forms.h": ("operator/",),
    "kernel/packed.h": ("kernel/", "device/gram/", "operator/"),
    "device/cuda/api.h": ("device/",),
    "device/program.h": ("device/",),
    "kernel/block.h": ("kernel/", "solve/vecchia/"),
}

STRING = r'"(?:\\.|[^"\\])*"'
LEXEME = re.compile(rf"{STRING}|'(?:\\.|[^'\\])*'|/\*.*?\*/|//[^\n]*", re.DOTALL)


def without_comments(text):
    """Keeps the line numbers."""
    return LEXEME.sub(lambda m: re.sub(r".", " ", m[0]) if m[0][0] == "/" else m[0], text)


SOURCES = {
    path.relative_to(SRC): without_comments(path.read_text(encoding="utf-8"))
    for path in sorted(SRC.rglob("*.[ch]"))
}


def find(pattern):
    """Yields the file, "src/file:line" and the match, wherever the sources have the pattern."""
    for path, text in SOURCES.items():
        for match in re.finditer(pattern, text):
            line = text.count("\n", 0, match.start()) + 1
            yield path, f"src/{path}:{line}", match


def includes():
    """Yields the file, the place and the header, for each inclusion of a header of src/."""
    for path, place, match in find(r'#\s*include\s*["<]([^">]+)'):
        for folder in (path.parent, Path()):
            header = Path(os.path.normpath(folder / match[1]))
            if header in SOURCES:
                yield path, place, header
                break


def forbid(offences):
    if offences := list(offences):
        pytest.fail("\n".join(offences), pytrace=False)


def output(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def compilations():
    """For each C file of src/: the compiler with its flags, its directory and the object file."""
    found = {}
    for entry in json.loads((BINARY.parent / "compile_commands.json").read_text()):
        source, directory = Path(entry["file"]).resolve(), Path(entry["directory"])
        if source.is_relative_to(SRC):
            words = shlex.split(entry["command"])
            at = words.index("-o")
            compilation = words[:at], directory, directory / words[at + 1]
            found.setdefault(source.relative_to(SRC), compilation)
    assert found, f"{BINARY} was not built from {SRC}"
    return found


def folder_of(path):
    return str(path.parent) if str(path.parent) in FOLDERS else path.parts[0]


def test_every_folder_has_a_place_in_the_order():
    present = set(map(folder_of, SOURCES))
    forbid(
        [f"src/{name} is not in FOLDERS" for name in sorted(present - set(FOLDERS))]
        + [f"src/{name} is in FOLDERS, but has no sources" for name in set(FOLDERS) - present]
    )


def test_folders_include_only_those_before_them():
    rank = {name: index for index, name in enumerate(FOLDERS)}
    forbid(
        f"{place} includes {header}, but {folder_of(header)}/ is not before {folder_of(path)}/"
        for path, place, header in includes()
        if rank.get(folder_of(header), -1) > rank.get(folder_of(path), len(rank))
    )


@pytest.mark.parametrize("private", PRIVATE_HEADERS)
def test_private_headers_stay_in_their_folder(private):
    """A header that includes a private one is private too."""
    assert Path(private) in SOURCES
    folders = PRIVATE_HEADERS[private]
    edges = list(includes())
    hidden = {Path(private)}
    inside = [(path, header) for path, _, header in edges if str(path).startswith(folders)]
    while more := {path for path, header in inside if header in hidden} - hidden:
        hidden |= more
    forbid(
        f"{place} includes {header}, and so sees {private} from outside {' and '.join(folders)}"
        for path, place, header in edges
        if header in hidden and not str(path).startswith(folders)
    )


def test_only_its_table_names_a_kind_of_point():
    """Other code asks a kind for its properties, so that a new kind takes a general path. Any code
    may make dense points."""
    kinds = set(re.findall(r"X\((\w+)\)", SOURCES[Path("data/kinds/kinds.h")]))
    assert "dense_points" in kinds
    others = "|".join(kinds - {"dense_points"})
    forbid(
        f"{place} tests for {match[0]}"
        for path, place, match in find(rf"\b({others})\b|[=!]= &dense_points|&dense_points [=!]=")
        if path.parent != Path("data/kinds")
    )


def test_no_files_call_each_other_in_a_circle(compilations):
    # The programs that print the manual and the completions need not have been built.
    objects = {
        str(built): path
        for path, (_, _, built) in compilations.items()
        if path.parts[0] != "cli" or built.exists()
    }
    # cli/ is linked apart from the library, so the two may each have a symbol of one name.
    library, programs, uses = {}, {}, []
    for line in output("nm", "-A", "-P", "-g", *objects).splitlines():
        built, _, rest = line.rpartition(": ")
        symbol, kind, *_ = rest.split()
        if kind == "U":
            uses.append((objects[built], symbol))
        else:
            path = objects[built]
            (programs if path.parts[0] == "cli" else library)[symbol] = path
    graph = defaultdict(dict)
    for path, symbol in uses:
        owners = programs if path.parts[0] == "cli" and symbol in programs else library
        if symbol in owners:
            graph[path][owners[symbol]] = symbol
    assert graph, "nm shows no calls between files"
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        circle = error.args[1][::-1]
    else:
        circle = []
    forbid(
        f"src/{path} uses {graph[path][circle[index + 1]]} of src/{circle[index + 1]}"
        for index, path in enumerate(circle[:-1])
    )


def test_no_tag_is_defined_twice():
    places = defaultdict(list)
    for _, place, match in find(r"\b(?:struct|enum|union)\s+(\w+)\s*\{"):
        places[match[1]].append(place)
    twice = {tag: at for tag, at in places.items() if len(at) > 1}
    forbid(f"{tag} is defined at {' and '.join(at)}" for tag, at in twice.items())


def test_numerics_name_no_flags():
    forbid(
        f"{place} names a flag in {match[0]}; return a reason, for the caller to word"
        for path, place, match in find(LEXEME)
        if path.parts[0] in NUMERICS and re.search(r"--[A-Za-z%]", match[0])
    )


def option_readers():
    """The functions that take an option's name, each with that argument's position: the getters of
    core/options.h, and whatever hands one of its own parameters on to them."""
    getters = r"\b(option_\w+)\(const options \*\w+, const char \*name\b"
    readers = {(name, 1) for name in re.findall(getters, SOURCES[Path("core/options.h")])}
    definition = r"(?ms)^\w[^\n(;{]*?\b(\w+)\(([^;{]*)\) \{\n(.*?)^\}"
    functions = [
        (match[1], re.findall(r"(\w+)\W*(?:,|$)", match[2]), match[3])
        for _, _, match in find(definition)
        if "const char *" in match[2]
    ]
    unseen = set(readers)
    while unseen:
        pattern = call_pattern(*unseen.pop())
        for name, parameters, body in functions:
            for argument in re.findall(pattern, body):
                if argument.strip() in parameters:
                    reader = name, parameters.index(argument.strip())
                    unseen |= {reader} - readers
                    readers.add(reader)
    return readers


def call_pattern(function, position):
    """Matches a call, and captures one argument."""
    argument = rf'(?:{STRING}|\([^()]*\)|[^,()"])*'
    return rf"{function}(?<!\w{function})\((?:{argument},){{{position}}}({argument})"


def test_every_option_that_is_read_exists():
    """The getters take an unknown name for another command's option, so a typo is silent."""
    listing = output(BINARY, "--help").split("Commands:\n")[1].split("\n\n")[0]
    commands = re.findall(r"^  (\w\S*)", listing, re.MULTILINE)
    with ThreadPoolExecutor(4) as pool:
        helps = "".join(pool.map(lambda command: output(BINARY, command, "--help"), commands))
    known = set(re.findall(r"^  --([\w-]+)", helps, re.MULTILINE))
    patterns = [call_pattern(*reader) for reader in sorted(option_readers())]
    read = [
        (place, literal[1:-1].split(" ")[0])  # a name may carry its argument: "checkpoint DIR"
        for pattern in [*patterns, rf"\.with(?:out)? =\s*({STRING})"]
        for _, place, match in find(pattern)
        for literal in re.findall(STRING, match[1])
    ]
    assert "lambda" in {name for _, name in read}, "the getters' calls were not recognised"
    forbid(
        f"{place} reads --{name}, which no command has" for place, name in read if name not in known
    )


def check_syntax(compilation, source, *first_flags):
    """Goes without -Werror, as a user's build may."""
    (compiler, *flags), directory, _ = compilation
    flags = [flag for flag in flags if flag != "-Werror"]
    command = [compiler, *first_flags, *flags, "-fsyntax-only", source]
    return subprocess.run(command, cwd=directory, capture_output=True, text=True, check=False)


METHOD = """
#include "methods/method.h"
bool fit_probe(struct fit *fit);
void forecast_probe(struct forecast *f);
DEFINE_METHOD(probe, fit_probe, %s .targets = TARGET_NONE);
"""


@pytest.mark.parametrize("lacking", ["", "NULL,", "0,"], ids=["omitted", "null", "zero"])
def test_a_method_without_a_forecast_does_not_compile(compilations, tmp_path, lacking):
    def attempt(forecast):
        (tmp_path / "probe.c").write_text(METHOD % forecast)
        return check_syntax(compilations[Path("methods/registry.c")], tmp_path / "probe.c")

    control = attempt("forecast_probe,")
    assert control.returncode == 0, control.stderr
    assert attempt(lacking).returncode != 0, "DEFINE_METHOD takes a method without a forecast"


def test_methods_are_defined_by_the_macro():
    forbid(
        f"{place} defines {match[1]} without DEFINE_METHOD, which is what demands a forecast"
        for _, place, match in find(r"\bstruct method (\w+)\s*=\s*\{")
    )


def test_a_shape_without_a_slope_does_not_compile(compilations, tmp_path):
    shapes, loops = Path("kernel/simd/shapes.h"), Path("kernel/simd/portable.c")
    (tmp_path / shapes).parent.mkdir(parents=True)

    def attempt(functions):
        """Compiles the loops against a copy of shapes.h that has one more row."""
        text = SOURCES[shapes].replace("SHAPES(ROW)", "SHAPES(ROW) ROW(SHAPE_PROBE, probe)", 1)
        text = text.replace("\nVALUE(", f"\n{functions}\nVALUE(", 1)
        (tmp_path / shapes).write_text(text)
        return check_syntax(compilations[loops], SRC / loops, f"-I{tmp_path}")

    value = "VALUE(probe) { return t; }"
    control = attempt(value + " SLOPE(probe) { return splat(1); }")
    assert control.returncode == 0, control.stderr
    lacking = attempt(value)
    assert lacking.returncode != 0, f"src/{shapes} takes a shape without a slope"
    assert "probe_slope" in lacking.stderr
