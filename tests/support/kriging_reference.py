"""A kernel and the restricted likelihood, in NumPy."""

import numpy as np
from scipy.spatial.distance import cdist


def exponential(a, b, variance=2, length=0.7):
    return variance * np.exp(-cdist(a, b) / length)


def restricted(a, basis, y):
    lifted = np.linalg.solve(a, basis)
    rest = y - basis @ np.linalg.solve(basis.T @ lifted, lifted.T @ y)
    logs = np.linalg.slogdet(a)[1] + np.linalg.slogdet(basis.T @ lifted)[1]
    free = len(y) - basis.shape[1]
    return -(rest @ np.linalg.solve(a, rest) + logs + free * np.log(2 * np.pi)) / 2
