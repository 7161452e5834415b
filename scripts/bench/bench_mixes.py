"""Seeded mixes of options on 1 to 4 ranks, each held to a reference: tests/mixes at length."""

import argparse
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

from benchlib import CORES, ROOT, Bench, find_launcher

TEST = ROOT / "tests" / "mixes" / "test_option_mixes.py"


def find_test_python(binary: Path) -> str:
    """The Python that the build found for its tests, which has pytest and the references' needs."""
    cache = binary.parent / "CMakeCache.txt"
    text = cache.read_text() if cache.exists() else ""
    found = re.search(r"^MERCER_TEST_PYTHON:\w+=(.+)$", text, re.MULTILINE)
    return found[1] if found else sys.executable


def start(bench: Bench, seeds: range, results: Path) -> subprocess.Popen[bytes]:
    variables = {
        "MERCER_BINARY": str(bench.binary),
        "MERCER_MPIEXEC": find_launcher(bench.binary),
        "MERCER_TEST_MIXES": f"{seeds.start}:{seeds.stop}:{seeds.step}",
        "OMP_NUM_THREADS": "1",  # each core has a pytest of its own
    }
    command = [find_test_python(bench.binary), "-B", "-m", "pytest", f"{TEST}::test_a_mix"]
    command += ["-q", "--tb=short", "-p", "no:cacheprovider", "-o", "junit_family=xunit1"]
    command += [f"--junitxml={results}", f"--basetemp={results.with_suffix('')}"]
    return subprocess.Popen(command, env=os.environ | variables, stdout=sys.stderr)


def run_mixes(bench: Bench, seeds: range) -> list[ElementTree.Element]:
    """pytest's record of each mix."""
    files = [bench.folder / f"results_{number}.xml" for number in range(min(CORES, len(seeds)))]
    shares = [seeds[number :: len(files)] for number in range(len(files))]
    processes = [start(bench, share, file) for share, file in zip(shares, files, strict=True)]
    for process in processes:
        process.wait()
    cases = [case for file in files for case in ElementTree.parse(file).iter("testcase")]
    if len(cases) != len(seeds):
        sys.exit(f"pytest ran {len(cases)} of the {len(seeds)} mixes")
    return cases


def recorded(cases: list[ElementTree.Element], name: str) -> list[str]:
    properties = [found for case in cases for found in case.iter("property")]
    return [found.attrib["value"] for found in properties if found.attrib["name"] == name]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mixes", type=int, default=500, help="how many (500)")
    parser.add_argument("--first-seed", type=int, default=0, help="that of the first (0)")
    bench = Bench(parser)
    seeds = range(bench.options.first_seed, bench.options.first_seed + bench.options.mixes)
    bench.options.repeats = 1
    bench.print_heading("Option mixes", "references in NumPy and SciPy")

    started = time.perf_counter()
    cases = run_mixes(bench, seeds)
    seconds = time.perf_counter() - started
    agreed, refused = recorded(cases, "tolerance"), recorded(cases, "refused")
    failed = len(cases) - len(agreed) - len(refused)
    tolerances = sorted(map(float, agreed))
    bench.row(f"of {len(cases)} mixes: agreed with the reference", "", str(len(agreed)), None)
    bench.row("were refused for the expected reason", "", str(len(refused)), None)
    bench.row("failed", "0", str(failed), failed == 0)
    if tolerances:
        measured = f"{tolerances[len(tolerances) // 2]:.1e} and {tolerances[-1]:.1e}"
        bench.row("the median and largest tolerance, of the largest output", "", measured, None)
    bench.row("time", "", f"{seconds:.0f} s", None)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
