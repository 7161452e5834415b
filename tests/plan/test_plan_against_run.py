"""--dry-run against the run itself: every command, and both sides of each choice of solver.

A process holds some 20 MiB before it fits anything, so each size is about the smallest at which the
solver's memory decides the peak. An SVM on few features holds too little for that at any size that
is quick to fit.
"""

from dataclasses import dataclass

import numpy as np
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
    "svc-many-classes": Case(f"svc --cost 1 {MEDIAN}", 3000, 1, "smo", features=200, classes=10),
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


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_the_plan_is_what_runs(mercer, case):
    sanitized = b"__asan_init" in mercer.binary.read_bytes()
    if sanitized and case.slow:
        pytest.skip("too slow under ASan")
    fit = [*case.words.split(), write_table(mercer, "train.npy", case, case.rows, 0)]
    if case.test_rows:
        fit += ["--test", write_table(mercer, "test.npy", case, case.test_rows, 1)]
        fit += ["--out", "p.npy"]
    fit += ["--threads", 1, "--report", "report.json"]

    plan = mercer(*fit, "--dry-run", ranks=case.ranks).report
    real = mercer(*fit, ranks=case.ranks).report
    assert {key: plan[key] for key in SAME} == {key: real[key] for key in SAME}
    if case.words == "gp":  # its fit estimates an amplitude
        assert plan["kernel"] == real["kernel"].split("*")[1]
    elif fit[0] != "kde":  # its fit makes the kernel from the bandwidth
        assert plan["kernel"] == real["kernel"]
    assert real["solver"] == case.solver
    if not sanitized:  # ASan takes memory of its own
        assert plan["planned_memory_mb"] == pytest.approx(real["peak_rss_mb"], rel=case.within)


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
