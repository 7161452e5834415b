"""Eigenproblems beside scikit-learn and SciPy: kernel PCA, all pairs, a memory budget, clusters."""

from benchlib import CORES, Bench, Result, Words, run_parts, workload

GAMMA = 0.15
KERNEL = f"rbf(gamma={GAMMA})"

KERNEL_PCA = """
import numpy as np
from sklearn.decomposition import KernelPCA
with timed("work"):
    x = np.loadtxt(data, delimiter=",")[:, :-1]
    pca = KernelPCA(50, kernel="rbf", gamma=gamma, eigen_solver="arpack", random_state=0)
    np.save("peer.npy", pca.fit_transform(x))
"""

SCORE_ERROR = """
import numpy as np
report["error"] = float(np.abs(np.load("ours.npy") - np.load("peer.npy")).max())
"""

ALL_PAIRS = """
import numpy as np, scipy.linalg
from sklearn.metrics.pairwise import rbf_kernel
k = rbf_kernel(np.loadtxt(data, delimiter=",")[:, :-1], gamma=gamma)
with timed("work"):
    scipy.linalg.eigh(k)
"""

EXPANSION_ERROR = """
import numpy as np
from sklearn.metrics.pairwise import rbf_kernel
k = rbf_kernel(np.loadtxt(data, delimiter=",")[:, :-1], gamma=gamma)
features = np.load("ours.npy")
report["error"] = float(np.abs(features @ features.T - k).max())
"""

SPECTRAL = """
import numpy as np
from sklearn.cluster import SpectralClustering
with timed("work"):
    x = np.loadtxt("rings.csv", delimiter=",", skiprows=1)[:, :-1]
    np.save("peer.npy", SpectralClustering(2, gamma=gamma, random_state=0).fit_predict(x))
"""

AGREEMENT = """
import numpy as np
same = np.mean(np.load("ours.npy").ravel() == np.load("peer.npy"))
report["share"] = float(max(same, 1 - same))
"""


def race(
    bench: Bench, what: str, target: float, arguments: Words, code: str, **names: object
) -> None:
    """Our whole process, on one rank and on a rank per core, against the peer's work alone."""
    ours = {f"{ranks} rank(s)": bench.mercer(*arguments, ranks=ranks) for ranks in (1, CORES)}
    runs = bench.compare(peer=bench.peer(code, None, **names), **ours)
    for name in ours:
        peer = runs["peer"]["seconds.work"]
        bench.at_least(f"{what}, {name}, speed-up", target, peer, runs[name].seconds, "s")


def measure(bench: Bench, code: str, **names: object) -> Result:
    return bench.once(bench.peer(code, None, **names))


def points(bench: Bench, rows: int) -> Words:
    return [bench.rows("kin40k.csv", 0, rows), "--drop", 9, "--kernel", KERNEL]


@workload("krylov", rows=12_000, quick=8_000)
def kernel_pca_job(bench: Bench, rows: int) -> Words:
    return ["kpca", *points(bench, rows), "--components", 50]


def kernel_pca(bench: Bench) -> None:
    arguments = kernel_pca_job(bench)
    data = arguments[1]
    what = "50 components, n = 12,000"
    race(bench, what, 2.5, [*arguments, "--out", "ours.npy"], KERNEL_PCA, data=data, gamma=GAMMA)
    bench.at_most("scores against scikit-learn's", 1e-6, measure(bench, SCORE_ERROR)["error"])


@workload("dense", rows=4_000, quick=2_400)
def all_pairs_job(bench: Bench, rows: int) -> Words:
    return ["eigen", *points(bench, rows), "--components", "all"]


def all_pairs(bench: Bench) -> None:
    arguments = all_pairs_job(bench)
    data = arguments[1]
    what = "all pairs, n = 4,000"
    race(bench, what, 0.7, [*arguments, "--out", "ours.npy"], ALL_PAIRS, data=data, gamma=GAMMA)
    error = measure(bench, EXPANSION_ERROR, data=data, gamma=GAMMA)["error"]
    bench.at_most("the features' products against K", 1e-8, error)


@workload("krylov_small_memory", rows=40_000)
def budget_job(bench: Bench, rows: int) -> Words:
    return ["kpca", *points(bench, rows), "--components", 20, "--memory", "1G"]


def budget(bench: Bench) -> None:
    run = bench.once(bench.mercer(*budget_job(bench), ranks=CORES))
    bench.at_most("20 components, n = 40,000, --memory 1G", 1024, run.memory_mb, unit="MiB")
    bench.row("its time", "", f"{run.seconds:.1f} s", None)


@workload("spectral", rows=10_000)
def spectral_job(bench: Bench, rows: int) -> Words:
    bench.once(bench.mercer("generate", "rings", "--rows", rows, "--out", "rings.csv"))
    return ["spectral", "rings.csv", "--drop", "y", "--kernel", "rbf(gamma=50)"]


def spectral(bench: Bench) -> None:
    arguments = spectral_job(bench)
    what = "spectral, n = 10,000"
    race(bench, what, 4, [*arguments, "--out", "ours.npy"], SPECTRAL, gamma=50)
    bench.at_least("share of rows in the same cluster", 1, measure(bench, AGREEMENT)["share"])


if __name__ == "__main__":
    run_parts("Decompositions and spectral clustering", [kernel_pca, all_pairs, budget, spectral])
