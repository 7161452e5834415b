"""The graph of neighbours that `spectral` clusters, by SciPy."""

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree


def neighbor_graph(x, neighbors, p=2):
    """An edge weighs 1 if it is mutual, and otherwise 1/2. Identical rows count as one neighbour,
    and are joined to the first of them. Returns the graph, and that first row for each."""
    points, starts, point_of = np.unique(x, axis=0, return_index=True, return_inverse=True)
    firsts = starts[point_of.ravel()]
    nearest = starts[KDTree(points).query(x, neighbors + 1, p=p)[1]]
    rows = np.arange(len(x))
    weights = np.column_stack([2.0 * (firsts != rows), np.ones((len(x), neighbors))])
    ends = np.repeat(rows, neighbors + 1), nearest.ravel()
    graph = sparse.csr_matrix((weights.ravel(), ends), shape=(len(x), len(x)))
    return (graph + graph.T) / 2, firsts
