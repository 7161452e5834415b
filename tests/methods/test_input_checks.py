"""The checks of the features' scales against the kernel, which come before the pilot search."""

import numpy as np
import pytest

KERNEL = "rbf(cols=[1]) + rbf(cols=[2])"


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_range_beyond_one_term_is_standardised_if_that_is_open(mercer, ranks):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (100, 2))
    y = np.sin(3 * x[:, 0]) + x[:, 1] ** 2
    x[:, 1] *= 1e-120
    arguments = ["krr", mercer.write("d.npy", np.c_[x[:80], y[:80]]), "--kernel", KERNEL]
    arguments += ["--test", mercer.write("t.npy", x[80:]), "--out", "-"]

    run = mercer(*arguments, ranks=ranks)
    assert "chosen: --standardize" in run.stderr
    np.testing.assert_allclose(run.table[:, 0], y[80:], atol=0.05)

    refused = mercer(*arguments, "--no-standardize", ranks=ranks, status=3)
    assert "too little for a kernel in double precision" in refused.error
