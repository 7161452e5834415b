"""--dry-run against the run itself: every command, and both sides of each choice of solver.

A process holds some 20 MiB before it fits anything, so each size is about the smallest at which the
solver's memory decides the peak. An SVM on few features holds too little for that at any size that
is quick to fit.
"""

from dataclasses import dataclass

import numpy as np
import pytest

SAME = ("n", "d", "ranks", "threads", "grid", "block", "solver")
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
    "cholesky": Case("krr --lambda 0.1 --solver cholesky", 5000, 3, "cholesky", within=0.15),
    "mixed": Case("krr --lambda 0.1 --solver mixed", 5000, 2, "mixed", within=0.15),
    "cg": Case("krr --lambda 0.1 --solver cg", 5000, 2, "cg", within=0.15),
    "auto-cg": Case("krr --lambda 1", 5000, 1, "cg", within=0.15),
    "auto-mixed": Case(f"krr --lambda 0.001 {ROUGH}", 5000, 1, "mixed", within=0.15),
    "auto-cholesky": Case("krr --lambda 1e-9", 2500, 1, "cholesky"),
    "8-lambdas": Case(f"krr {lambdas(8)}", 1300, 1, "cholesky"),
    "14-lambdas": Case(f"krr {lambdas(14)}", 1300, 1, "eigen"),
    "lambda-from-all-rows": Case("krr", 1200, 1, "eigen"),
    "lambda-from-a-sample": Case("krr", 2100, 1, "cholesky", slow=True),
    "centers": Case("krr --lambda 0.1 --centers 1200", 2000, 2, "cg"),
    "gp": Case("gp --noise 1", 3000, 1, "cholesky"),
    "gp-mean-only": Case("gp --noise 1 --mean-only", 4000, 1, "cg"),
    "gp-test": Case("gp --noise 0.1", 1500, 3, "cholesky", test_rows=1500),
    "gp-samples": Case("gp --noise 0.1 --samples 3", 1500, 1, "cholesky", test_rows=1500),
    "huber": Case("huber", 5000, 2, "cg", within=0.15),
    "logistic": Case("logistic", 3500, 1, "cg", classes=2),
    "softmax": Case("logistic", 2500, 1, "cg", classes=3),
    "fisher": Case("fisher", 3500, 1, "cg", classes=3),
    "svc": Case("svc", 5000, 1, "smo", classes=2),
    "svc-many-classes": Case("svc", 3000, 1, "smo", features=200, classes=10),
    "svr": Case("svr", 5000, 1, "smo"),
    "quantile": Case("quantile", 5000, 1, "smo"),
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
    if fit[0] != "kde":  # its fit makes the kernel from the bandwidth
        assert plan["kernel"] == real["kernel"]
    assert real["solver"] == case.solver
    if not sanitized:  # ASan takes memory of its own
        assert plan["planned_memory_mb"] == pytest.approx(real["peak_rss_mb"], rel=case.within)
