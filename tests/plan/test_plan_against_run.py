"""Plans against the runs themselves: every command, and both sides of each choice of solver. Each
run has only the memory that its plan's job script asks for.

A process holds some 20 MiB before it fits anything, so each size is about the smallest at which the
solver's memory decides the peak. An SVM on few features holds too little for that at any size that
is quick to fit.
"""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

SAME = ("n", "d", "ranks", "threads", "grid", "block", "solver")
MEDIAN = "--kernel rbf(l=median)"
GP = "--kernel 1*rbf(l=median) --mean average"
ROUGH = "--kernel laplacian(l=1)"


@dataclass
class Case:
    words: str
    rows: int
    ranks: int
    solver: str
    features: int = 10
    classes: int = 0
    test_rows: int = 0
    within: float = 0.25
    slow: bool = False
    shrinks: bool = False  # takes much less memory under a job's budget


def lambdas(count):
    return "--lambda " + ",".join(f"{value:.3g}" for value in np.logspace(-3, 1, count))


CASES = {
    "cholesky": Case(
        f"krr --lambda 0.1 --solver cholesky {MEDIAN}", 5000, 3, "cholesky", within=0.15
    ),
    "mixed": Case(f"krr --lambda 0.1 --solver mixed {MEDIAN}", 5000, 2, "mixed", within=0.15),
    "cg": Case(f"krr --lambda 0.1 --solver cg {MEDIAN}", 5000, 2, "cg", within=0.15),
    "auto-cg": Case(f"krr --lambda 1 {MEDIAN}", 5000, 1, "cg", within=0.15),
    "auto-mixed": Case(f"krr --lambda 0.001 {ROUGH}", 5000, 1, "mixed", within=0.15),
    "auto-cholesky": Case(f"krr --lambda 1e-9 {MEDIAN}", 2500, 1, "cholesky"),
    "8-lambdas": Case(f"krr {lambdas(8)} {MEDIAN}", 1300, 1, "cholesky"),
    "14-lambdas": Case(f"krr {lambdas(14)} {MEDIAN}", 1300, 1, "eigen"),
    "lambda-from-all-rows": Case(f"krr {MEDIAN}", 1200, 1, "eigen"),
    "lambda-from-a-sample": Case(f"krr {MEDIAN}", 2100, 1, "cholesky", slow=True),
    "centers": Case(f"krr --lambda 0.1 --centers 1200 {MEDIAN}", 2000, 2, "cg"),
    "gp": Case(f"gp --noise 1 {GP}", 3000, 1, "cholesky"),
    "gp-mean-only": Case(f"gp --noise 1 --mean-only {GP}", 4000, 1, "cg"),
    "gp-test": Case(f"gp --noise 0.1 {GP}", 1500, 3, "cholesky", test_rows=1500),
    "gp-samples": Case(f"gp --noise 0.1 --samples 3 {GP}", 1500, 1, "cholesky", test_rows=1500),
    "huber": Case(f"huber --lambda 1 --delta 1 {MEDIAN}", 5000, 2, "cg", within=0.15),
    "logistic": Case(f"logistic --lambda 1 {MEDIAN}", 3500, 1, "cg", classes=2),
    "softmax": Case(f"logistic --lambda 1 {MEDIAN}", 2500, 1, "cg", classes=3),
    "fisher": Case(f"fisher --lambda 1 {MEDIAN}", 3500, 1, "cg", classes=3),
    "svc": Case(f"svc --cost 1 {MEDIAN}", 5000, 1, "smo", classes=2),
    "svc-many-classes": Case(
        f"svc --cost 1 {MEDIAN}", 3000, 1, "smo", features=200, classes=10, shrinks=True
    ),
    "svr": Case(f"svr --cost 1 --epsilon 0.1 {MEDIAN}", 5000, 1, "smo"),
    "quantile": Case(f"quantile --lambda 1 {MEDIAN}", 5000, 1, "smo"),
    "krr-by-default": Case("krr", 3000, 1, "cholesky"),
    "gp-by-default": Case("gp", 1200, 1, "cholesky"),
    "huber-by-default": Case("huber", 3000, 3, "cholesky", slow=True),
    "svc-by-default": Case("svc", 2000, 1, "smo", classes=2, slow=True),
    "100-components": Case("kpca --components 100", 3600, 1, "krylov", slow=True),
    "200-components": Case("kpca --components 200", 3600, 1, "dense", slow=True),
    "eigen": Case("eigen --components 300", 1200, 1, "dense"),
    "spectral": Case("spectral --clusters 3 --solver dense", 1200, 1, "dense"),
    "psd": Case("psd", 1800, 1, "dense"),
    "kde": Case("kde --out p.npy", 1500, 1, "none", features=1000),
    "gram": Case("gram --out K.npy", 1500, 2, "none"),
}


def write_table(mercer, name, case, rows, seed):
    """Friedman's function, cut at its quantiles where there are classes."""
    random = np.random.default_rng(seed)
    x = random.random((rows, case.features))
    y = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + 10 * x[:, 3]
    y += 5 * x[:, 4] + random.standard_normal(rows)
    if case.classes:
        y = np.searchsorted(np.quantile(y, np.arange(1, case.classes) / case.classes), y)
    return mercer.write(name, np.column_stack([x, y]))


def is_sanitized(mercer):
    return b"__asan_init" in mercer.binary.read_bytes()


def plan_and_run(mercer, fit, ranks, within, shrinks=False):
    """Both reports, once their shapes and memory are seen to agree."""
    fit = [*fit, "--threads", 1, "--report", "report.json"]
    plan = mercer(*fit, "--sbatch", "job", ranks=ranks).report
    if is_sanitized(mercer):  # ASan takes memory of its own
        real = mercer(*fit, ranks=ranks).report
    else:
        asked = re.search(r"--mem=(\d+)M", mercer.path("job").read_text())[1]
        real = mercer(*fit, ranks=ranks, env={"SLURM_MEM_PER_NODE": asked}).report
        assert real["peak_rss_mb"] <= int(asked)
        if shrinks:
            real = mercer(*fit, ranks=ranks).report
        assert plan["planned_memory_mb"] == pytest.approx(real["peak_rss_mb"], rel=within)
    assert {key: plan[key] for key in SAME} == {key: real[key] for key in SAME}
    return plan, real


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_the_plan_is_what_runs(mercer, case):
    if is_sanitized(mercer) and case.slow:
        pytest.skip("too slow under ASan")
    fit = [*case.words.split(), write_table(mercer, "train.npy", case, case.rows, 0)]
    if case.test_rows:
        fit += ["--test", write_table(mercer, "test.npy", case, case.test_rows, 1)]
        fit += ["--out", "p.npy"]
    plan, real = plan_and_run(mercer, fit, case.ranks, case.within, case.shrinks)
    if case.words == "gp":  # its fit estimates an amplitude
        assert plan["kernel"] == real["kernel"].split("*")[1]
    elif fit[0] != "kde":  # its fit makes the kernel from the bandwidth
        assert plan["kernel"] == real["kernel"]
    assert real["solver"] == case.solver


def places(rows):
    """Two coordinates, and a target that follows the first."""
    random = np.random.default_rng(0)
    x = random.uniform(0, 4, (rows, 2))
    y = np.sin(x[:, 0]) + 0.3 * random.standard_normal(rows)
    return pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": y}).round(3)


def save(mercer, name, frame):
    return mercer.write(name, frame.to_csv(index=False))


@pytest.mark.parametrize(
    ("files", "ranks"),
    [
        ("d.csv --target-file y.csv", 3),
        ("few.csv --test d.csv --test-target-file y.csv", 1),
    ],
)
def test_a_plan_counts_the_join(mercer, files, ranks):
    rows = places(40000)
    rows.insert(0, "id", [f"sample_{row:0200}" for row in range(len(rows))])
    save(mercer, "few.csv", rows[:100])
    save(mercer, "d.csv", rows[["id", "a", "b"]])
    save(mercer, "y.csv", rows[["id", "y"]][::-1])
    fit = f"krr {files} --id id --centers 10 --lambda 1 --kernel rbf(l=1)"
    plan_and_run(mercer, fit.split(), ranks, 0.25)


@pytest.mark.parametrize(
    ("words", "rows", "levels"), [("--neighbors 3", 20000, 60), ("--out p.npy", 1200, 500)]
)
def test_a_plan_counts_the_levels_of_a_trend(mercer, words, rows, levels):
    table = places(rows)
    table.insert(0, "level", np.arange(rows) % levels)
    fit = f"gp {save(mercer, 'd.csv', table)} --trend level --one-hot level {words}"
    plan_and_run(mercer, [*fit.split(), "--kernel", "1*rbf(l=1)", "--noise", 0.1], 1, 0.25)


@pytest.mark.parametrize(("words", "rows"), [("--neighbors 3", 20000), ("--out p.npy", 1300)])
def test_a_plan_counts_each_pattern_of_missing_targets(mercer, words, rows):
    table = places(rows)
    y = table.pop("y")
    for target in range(6):
        table[f"y{target}"] = y.where(np.arange(rows) % 10 != target)
    fit = f"gp {save(mercer, 'd.csv', table)} --target 3-8 --missing drop --shared {words}"
    kernel = "rbf(l=1)" if "--neighbors" in words else "1*rbf(l=1)"  # the first has a search
    plan_and_run(mercer, [*fit.split(), "--kernel", kernel, "--noise", 0.1], 1, 0.25)


@pytest.mark.parametrize(
    ("words", "ranks", "message"),
    [
        ("gp --kernel linear --neighbors 3", 3, "no notion of which rows are near"),
        ("gp --kernel rbf(l=1) --samples 2", 1, "adds columns to the output"),
        ("krr --kernel rbf(l=1) --lambda 1 --folds 31", 1, "31 folds need as many rows"),
        ("krr --kernel rbf(l=1) --lambda 1 --test new.csv", 1, "no targets to score"),
        ("spectral --clusters 31", 1, "more clusters (31) than rows"),
    ],
)
def test_a_plan_refuses_what_the_run_does(mercer, words, ranks, message):
    save(mercer, "new.csv", places(5)[["a", "b"]])
    fit = [*words.split(), save(mercer, "d.csv", places(30))]
    refusal = mercer(*fit, status=2).error
    assert message in refusal
    assert mercer(*fit, "--dry-run", ranks=ranks, status=2).error == refusal


@pytest.mark.parametrize(("budget", "fits"), [(60, False), (110, True)])
def test_a_plan_knows_whether_the_pilot_search_fits(mercer, budget, fits):
    mercer.skip_if_sanitized()
    case = CASES["svc-by-default"]
    fit = ["svc", write_table(mercer, "train.npy", case, case.rows, 0), "--threads", 1]
    fit += ["--memory", f"{budget}M", "--report", "report.json"]
    assert mercer(*fit, "--dry-run").report["fits"] is fits
    run = mercer(*fit, status=0 if fits else 5)
    if fits:
        assert run.report["peak_rss_mb"] <= budget
    else:
        assert "write the kernel's lengths" in run.error
