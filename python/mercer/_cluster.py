"""The command `spectral`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.base import ClusterMixin
from sklearn.neighbors import NearestNeighbors, kneighbors_graph

from ._arguments import Options
from ._base import Estimator
from ._functions import kernel_matrix
from ._kernels import default_gamma, expression, refuse_kernel_params
from ._model import run_table
from ._training import Training
from ._validation import require


@dataclass(kw_only=True, repr=False, eq=False)
class SpectralClustering(ClusterMixin, Estimator):
    """Spectral clustering, with the parameters of `sklearn.cluster.SpectralClustering`.

    This is the method of Ng, Jordan and Weiss, so clusters that are not well apart may differ from
    scikit-learn's. `affinity` may also be an expression. Any `eigen_solver` takes the Krylov solver
    on a kernel, and is not used on a sparse graph; `n_jobs` is taken and not used.

    After a fit: `labels_`, numbered by first appearance, and `report_`.
    """

    n_clusters: int = field(default=8, kw_only=False)
    eigen_solver: str | None = None
    n_components: int | None = None
    n_init: int = 10
    gamma: float = 1.0
    affinity: str = "rbf"
    n_neighbors: int = 10
    eigen_tol: float | str = "auto"
    assign_labels: str = "kmeans"
    degree: float = 3
    coef0: float = 1
    kernel_params: Mapping[str, Any] | None = None
    n_jobs: int | None = None
    solver: str | None = None

    _command: ClassVar[str] = "spectral"
    _passed: ClassVar[Mapping[str, str]] = {
        "clusters": "n_clusters",
        "components": "n_components",
        "tolerance": "eigen_tol",
    }

    def _is_pairwise(self) -> bool:
        return self.affinity in ("precomputed", "precomputed_nearest_neighbors")

    def _check_supported(self) -> None:
        refuse_kernel_params(self.kernel_params)
        require(self, "eigen_solver", None, "arpack", "lobpcg", "amg")
        require(self, "n_init", 10)
        require(self, "assign_labels", "kmeans")

    def _joins_neighbors(self) -> bool:
        return self.affinity in ("nearest_neighbors", "precomputed_nearest_neighbors")

    def _neighbor_graph(self, X: Any) -> Any:
        """By scikit-learn's search, for what the library's does not take."""
        require(self, "comm", None, cure="give dense features, or a sparse precomputed graph")
        if self._is_pairwise():
            search = NearestNeighbors(n_neighbors=self.n_neighbors, metric="precomputed")
            graph = search.fit(X).kneighbors_graph(X)
        else:
            graph = kneighbors_graph(X, self.n_neighbors, include_self=True)
        return (graph + graph.T) / 2

    def _affinity_options(self, training: Training) -> Options:
        """It may replace the rows by their graph."""
        X = training.X
        if not self._joins_neighbors():
            gamma = default_gamma(self.affinity, self.gamma, X.shape[1])
            return {"kernel": expression(self, self.affinity, gamma)}
        if not 2 <= self.n_neighbors < training.total:
            raise ValueError(
                f"n_neighbors counts the row itself, so it must be at least 2 and below "
                f"n_samples = {training.total}, not {self.n_neighbors}"
            )
        if not self._is_pairwise() and not sparse.issparse(X):
            return {"neighbors": self.n_neighbors - 1}
        graph = self._neighbor_graph(X)
        training.X = sparse.csr_matrix(graph - sparse.diags(graph.diagonal()))
        return {"kernel": "precomputed"}

    def fit(self, X: Any, y: Any = None) -> "SpectralClustering":
        """Clusters the rows of X; `y` is ignored. A row that is left out gets the label -1."""
        training = self._check_training(X)
        self._check_supported()
        if training.total < 2:
            raise ValueError(f"clustering needs two rows or more, not {training.total} sample")
        self._X = training.X
        is_graph = self._joins_neighbors() or (self._is_pairwise() and sparse.issparse(self._X))
        own = {
            **self._affinity_options(training),
            "solver": self.solver or ("krylov" if self.eigen_solver and not is_graph else None),
            "tolerance": None if self.eigen_tol in ("auto", 0) else self.eigen_tol,
            # The first component is the same for all rows, so alone it could part no clusters.
            "components": 2 if self.n_components == 1 else self.n_components,
        }
        request = self._request(training, own)
        labels, self.report_ = run_table(self.comm, self._command, *request, self._listener())
        self.labels_ = np.nan_to_num(labels, nan=-1).astype(np.int32)
        return self

    @property
    def affinity_matrix_(self) -> Any:
        """This rank's rows of the matrix, made anew on each request. Collective."""
        if self._joins_neighbors():
            return self._neighbor_graph(self._X)
        if self._is_pairwise():
            return self._X
        kernel = self.report_["kernel"]
        return kernel_matrix(self._X, kernel=kernel, comm=self.comm, standardize=self.standardize)
