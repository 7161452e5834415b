"""Tiles of points that are mostly zero, or mostly one value, against NumPy."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist


@pytest.mark.parametrize(("simd", "width"), [("avx512", 1100), ("avx2", 60), ("portable", 513)])
def test_mostly_constant_features(mercer, simd, width):
    rng = np.random.default_rng(width)
    x = rng.normal(size=(340, width)) * (rng.uniform(size=(340, width)) < 0.05)
    x[5], x[301], x[302] = 0, 0, x[7]
    x[303] = rng.normal(size=width)
    lengths = rng.uniform(2, 4, width - 1)
    shifted = x + rng.uniform(-1e4, 1e4, width)
    shifted[:, 1] += rng.normal(size=340)
    listed = ",".join(map(repr, lengths.tolist()))
    scaled = (shifted - shifted[0])[:, 1:] / lengths
    cases = {
        "linear": (x, x[300:] @ x[:300].T),
        f"matern(nu=0.5,l=[{listed}],cols=[2-{width}])": (
            shifted,
            np.exp(-cdist(scaled[300:], scaled[:300])),
        ),
    }
    for kernel, (points, expected) in cases.items():
        files = (mercer.write("a.npy", points[:300]), "--test", mercer.write("b.npy", points[300:]))
        mercer("gram", *files, "--kernel", kernel, "--out", "k.npy", env={"MERCER_SIMD": simd})
        np.testing.assert_allclose(np.load(mercer.path("k.npy")), expected, rtol=1e-11, atol=1e-13)


def test_sparse_tiles_that_straddle_blocks_of_rows(mercer):
    """Three threads cut the rows at 224, and so across the blocks of 256 that index them."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(600, 50)) * (rng.uniform(size=(600, 50)) < 0.9 ** np.arange(50))
    indices = np.sort(rng.choice(2**30, 50, replace=False)) + 1
    y = rng.normal(size=600).round(3)
    entries = ([f"{indices[k]}:{v!r}" for k, v in enumerate(row) if v] for row in x.tolist())
    lines = (f"{label} {' '.join(row)}\n" for label, row in zip(y, entries, strict=True))
    options = ("--kernel", "laplacian(gamma=0.1)", "--lambda", 1, "--solver", "cholesky")
    data = mercer.write("d.svm", "".join(lines))
    run = mercer("krr", data, *options, "--threads", 3, "--out", "-")
    k = np.exp(-0.1 * cdist(x, x, "cityblock"))
    np.testing.assert_allclose(run.table[:, 0], k @ np.linalg.solve(k + np.eye(600), y), atol=1e-9)
