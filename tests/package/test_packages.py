"""The packages as users get them, each used from outside the checkout to run a fit."""

import os
import re
import shlex
import shutil
import subprocess
import tarfile
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("MERCER_BINARY", ROOT / "build" / "mercer")).resolve().parent
CACHE = dict(re.findall(r"^(\w+):\w+=(.*)$", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE))
LAUNCH = ROOT / "tests" / "support" / "launch.sh"


def run(*command, cwd=None, **variables):
    environment = {key: value for key, value in os.environ.items() if key != "LD_LIBRARY_PATH"}
    done = subprocess.run(
        command, cwd=cwd, env=environment | variables, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def check_command(prefix, folder):
    (folder / "train.csv").write_text("x,y\n0,1\n1,2\n2,4\n")
    (folder / "test.csv").write_text("x\n0.5\n")
    fit = shlex.split("krr train.csv --kernel rbf(l=1) --lambda 0.1 --test test.csv --out -")
    table = run(LAUNCH, "2", prefix / "bin" / "mercer", *fit, cwd=folder)
    assert float(table.split()[1]) == pytest.approx(1.3141667387, abs=1e-9)
    assert re.search(rf"libmercer\.so\.1 => {prefix}/", run("ldd", prefix / "bin" / "mercer"))


def check_example(program, ranks):
    x, new = 0.01 * np.arange(600), np.array([0.5, 1.5, 4])
    gram = np.exp(-0.5 * np.subtract.outer(x, x) ** 2)
    alpha = np.linalg.solve(gram + 0.01 * np.eye(600), np.sin(x))
    predicted = np.exp(-0.5 * np.subtract.outer(new, x) ** 2) @ alpha
    printed = re.findall(r"= ([-.\d]+)", run(LAUNCH, str(ranks), program))
    expected = [np.sqrt(alpha @ gram @ alpha), *predicted]
    np.testing.assert_allclose(np.array(printed, float), expected, rtol=0, atol=1e-6)


def build_consumer(folder, *options):
    source = shutil.copytree(ROOT / "tests" / "package" / "consumer", folder / "consumer")
    shutil.copy(ROOT / "examples" / "ridge.c", source)
    run("cmake", "-S", source, "-B", folder / "build", "-G", CACHE["CMAKE_GENERATOR"], *options)
    run("cmake", "--build", folder / "build", "--target", "ridge", "--parallel", "2")
    return folder / "build" / "ridge"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installation that has been moved."""
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="module")
def options_by_command(prefix):
    overview = run(prefix / "bin" / "mercer", "--help").split("Commands:")[1].split("\n\n")[0]
    return {
        command: re.findall(r"^  (--\S+)", run(prefix / "bin" / "mercer", "help", command), re.M)
        for command in re.findall(r"^  (\w+)", overview, re.M)
    }


def test_installed_command(prefix, tmp_path):
    check_command(prefix, tmp_path)


def test_library_exports_exactly_its_header(prefix):
    library = prefix / CACHE["CMAKE_INSTALL_LIBDIR"] / "libmercer.so"
    symbols = run("nm", "--dynamic", "--defined-only", "--format=just-symbols", library).split()
    declared = re.findall(r"MERCER_API [^(;#]*?(\w+)\(", (prefix / "include/mercer.h").read_text())
    assert set(symbols) - {"pilaenv_"} == {name for name in declared if name.startswith("mercer_")}


def test_installed_command_keeps_the_openblas_it_was_built_with(prefix):
    if not CACHE.get("MERCER_OPENBLAS_LIBRARY", "").endswith(".so"):
        pytest.skip("built with another BLAS")
    loaded = re.findall(r"libopenblas\S* => (\S+)", run("ldd", prefix / "bin" / "mercer"))
    assert [Path(path).parent for path in loaded] == [Path(CACHE["MERCER_OPENBLAS_LIBRARY"]).parent]


def test_cmake_package(prefix, tmp_path):
    check_example(build_consumer(tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}"), ranks=3)


def configure(source, folder, *options):
    command = ["cmake", "-S", source, "-B", folder / "build", "-G", CACHE["CMAKE_GENERATOR"]]
    return subprocess.run([*command, *options], capture_output=True, text=True, check=False)


def test_cmake_package_in_a_project_without_c(prefix, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.20)\nproject(app LANGUAGES CXX)\n"
        "find_package(mercer 1.0 REQUIRED)\nadd_executable(app app.cpp)\n"
        "target_link_libraries(app PRIVATE mercer::mercer)\n"
    )
    (tmp_path / "app.cpp").write_text(
        "#include <mercer.h>\n#include <cstdio>\nint main() { std::puts(mercer_version()); }\n"
    )
    configured = configure(tmp_path, tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    assert configured.returncode == 0, configured.stderr
    run("cmake", "--build", tmp_path / "build")
    assert run(tmp_path / "build" / "app").strip() == CACHE["CMAKE_PROJECT_VERSION"]


@pytest.mark.parametrize(
    ("library", "source", "cause"),
    [
        (
            "BLAS",
            "double ddot_(const long *n, const double *x) { return *n > 0 ? *x * *x : 0; }",
            "64-bit integers",
        ),
        (
            "SCALAPACK",
            "int calls; int *pdgemm_(void) { return &calls; } void blacs_gridinit_(void) {}",
            "-DBUILD_SHARED_LIBS=ON",
        ),
    ],
)
def test_unusable_libraries_are_refused(tmp_path, library, source, cause):
    (tmp_path / "mock.c").write_text(source)
    run("cc", "-fno-pic", "-c", "mock.c", cwd=tmp_path)
    run("ar", "rc", "libmock.a", "mock.o", cwd=tmp_path)
    configured = configure(ROOT, tmp_path, f"-DMERCER_{library}_LIBRARIES={tmp_path}/libmock.a")
    assert configured.returncode != 0 and cause in " ".join(configured.stderr.split())


def test_pkg_config(prefix, tmp_path):
    lib = prefix / CACHE["CMAKE_INSTALL_LIBDIR"]
    flags = run("pkg-config", "--cflags", "--libs", "mercer", PKG_CONFIG_PATH=f"{lib}/pkgconfig")
    source = prefix / "share" / "doc" / "mercer" / "examples" / "ridge.c"
    run(CACHE["MPI_C_COMPILER"], source, *flags.split(), "-lm", f"-Wl,-rpath,{lib}", cwd=tmp_path)
    check_example(tmp_path / "a.out", ranks=1)


def test_manual_page(prefix, options_by_command):
    page = prefix / "share" / "man" / "man1" / "mercer.1"
    assert run("sh", "-c", 'groff -man -ww -z "$0" 2>&1', page) == ""
    text = run("groff", "-man", "-Tascii", "-P-cbou", page)
    terms = set(re.findall(r"^ {5,7}(\S+)", text, re.M))
    assert {"krr", "predict"} <= set(options_by_command) <= terms
    assert set().union(*options_by_command.values()) <= terms


def test_bash_completion(prefix, options_by_command):
    def complete(*words):
        script = 'source "$0"; COMP_WORDS=(mercer "$@"); COMP_CWORD=$#; _mercer; '
        path = prefix / "share" / "bash-completion" / "completions" / "mercer"
        return run("bash", "-c", script + 'echo "${COMPREPLY[@]}"', path, *words).split()

    assert complete("kr") == ["krr"]
    assert complete("help", "") == list(options_by_command)
    for command, options in options_by_command.items():
        assert complete(command, "--") == ["--help", *options]
    assert complete("krr", "--solver", "c") == ["cholesky", "cg"]
    assert complete("kpca", "--solver", "=", "k") == ["krylov"]
    assert complete("kpca", "--components", "=") == ["all"]
    assert complete("krr", "--out", "") == complete("krr", "--quiet", "") == []


@pytest.mark.skipif(not shutil.which("dpkg-shlibdeps"), reason="needs Debian's tools")
def test_deb(tmp_path):
    run("cpack", "-B", tmp_path, cwd=BUILD)
    (deb,) = tmp_path.glob("mercer_*.deb")
    depends = run("dpkg-deb", "--field", deb, "Depends")
    assert all(name in depends for name in ("libscalapack", "libhdf5", "libjansson")), depends
    run("dpkg-deb", "--extract", deb, tmp_path / "root")
    check_command(tmp_path / "root" / "usr", tmp_path)


def test_source_archive_through_fetchcontent(tmp_path):
    run("cpack", "--config", "CPackSourceConfig.cmake", "-B", tmp_path, cwd=BUILD)
    (archive,) = tmp_path.glob("mercer-*.tar.gz")
    with tarfile.open(archive) as contents:
        assert not [name for name in contents.getnames() if re.search(r"/\.git(/|$)|\.o$", name)]
    run("tar", "-xf", archive, cwd=tmp_path)
    source = tmp_path / archive.name.removesuffix(".tar.gz")
    run("git", "init", "--initial-branch=main", cwd=source)
    run("git", "add", ".", cwd=source)
    run("git", "-c", "user.name=test", "-c", "user.email=", "commit", "-m", "Import", cwd=source)
    wrapper = f"-DMPI_C_COMPILER={CACHE['MPI_C_COMPILER']}"
    check_example(build_consumer(tmp_path, f"-DMERCER_GIT_URL=file://{source}", wrapper), ranks=2)
