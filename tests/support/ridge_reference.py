"""Kernel ridge regression in NumPy, for tests to compare with."""

import numpy as np
from scipy.spatial.distance import cdist


def rbf(a, b, length=1.0):
    return np.exp(-cdist(a, b, "sqeuclidean") / (2 * length**2))


def smooth_table(rows, features=3, targets=1, seed=0):
    """Features, then targets that are noisy sines of them."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, features))
    y = np.sin(x @ rng.normal(size=(features, targets))) + 0.1 * rng.normal(size=(rows, targets))
    return x, y


def solve_ridge(k, y, penalty, weights=None, intercept=False):
    """Alpha and b from (W K + lambda I) alpha + W b = W y, with sum(alpha) = 0 for an intercept."""
    n = len(y)
    w = np.ones(n) if weights is None else weights
    system = np.eye(n + 1)
    system[:n, :n] = w[:, None] * k + penalty * np.eye(n)
    if intercept:
        system[:n, n], system[n, :n], system[n, n] = w, 1, 0
    solution = np.linalg.solve(system, np.vstack([w[:, None] * y, np.zeros(y.shape[1])]))
    return solution[:n], solution[n]
