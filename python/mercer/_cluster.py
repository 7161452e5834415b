"""The command `spectral`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClusterMixin

from ._base import Estimator
from ._functions import kernel_matrix
from ._kernels import default_gamma, expression, refuse_kernel_params
from ._model import run_table
from ._validation import require


@dataclass(kw_only=True, repr=False, eq=False)
class SpectralClustering(ClusterMixin, Estimator):
    """Spectral clustering, with the parameters of `sklearn.cluster.SpectralClustering`.

    This is the method of Ng, Jordan and Weiss, so clusters that are not well apart may differ from
    scikit-learn's. `affinity` may also be an expression, but no graph of nearest neighbours.
    Any `eigen_solver` takes the Krylov solver; `n_neighbors` and `n_jobs` are taken and not used.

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
        return self.affinity == "precomputed"

    def _check_supported(self) -> None:
        refuse_kernel_params(self.kernel_params)
        require(self, "eigen_solver", None, "arpack", "lobpcg", "amg")
        require(self, "n_init", 10)
        require(self, "assign_labels", "kmeans")
        if str(self.affinity).endswith("nearest_neighbors"):
            require(self, "affinity", cure="give a symmetric graph with affinity='precomputed'")

    def fit(self, X: Any, y: Any = None) -> "SpectralClustering":
        """Clusters the rows of X; `y` is ignored. A row that is left out gets the label -1."""
        training = self._check_training(X)
        self._check_supported()
        if training.total < 2:
            raise ValueError(f"clustering needs two rows or more, not {training.total} sample")
        gamma = default_gamma(self.affinity, self.gamma, training.X.shape[1])
        own = {
            "kernel": expression(self, self.affinity, gamma),
            "solver": self.solver or ("krylov" if self.eigen_solver else None),
            "tolerance": None if self.eigen_tol in ("auto", 0) else self.eigen_tol,
            # The first component is the same for all rows, so alone it could part no clusters.
            "components": 2 if self.n_components == 1 else self.n_components,
        }
        request = self._request(training, own)
        labels, self.report_ = run_table(self.comm, self._command, *request, self._listener())
        self.labels_ = np.nan_to_num(labels, nan=-1).astype(np.int32)
        self._X = training.X
        return self

    @property
    def affinity_matrix_(self) -> Any:
        """This rank's rows of the matrix, made anew on each request. Collective."""
        if self._is_pairwise():
            return self._X
        kernel = self.report_["kernel"]
        return kernel_matrix(self._X, kernel=kernel, comm=self.comm, standardize=self.standardize)
