"""The commands `kpca` and `eigen`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import NotFittedError

from ._arguments import Options
from ._base import ModelEstimator
from ._kernels import ChosenKernel, PairwiseKernel, refuse_kernel_params, takes_gamma
from ._ridge import KernelRidge
from ._supervised import SOLVER, Solver
from ._training import Training
from ._validation import require

# scikit-learn's eigensolvers for a few pairs all have the same counterpart.
EIGEN_SOLVERS = {"auto": None, "dense": "dense", "arpack": "krylov", "randomized": "krylov"}

# As in scikit-learn, an eigenvalue below this share of the largest is zero.
_NEGLIGIBLE = 1e-12


class _Components(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ModelEstimator):
    @classmethod
    def _parameters_of(cls, metadata: dict[str, Any]) -> dict[str, Any]:
        count = len(metadata["settings"]["eigenvalues"])
        return super()._parameters_of(metadata) | {"n_components": count}

    def _describe(self, training: Training | None) -> None:
        self.X_fit_ = self._rows_of(training)
        self.eigenvalues_ = np.array(self.report_["eigenvalues"], float)
        self._n_features_out = len(self.eigenvalues_)

    def transform(self, X: Any) -> np.ndarray:
        """A column for each component."""
        return self._outputs(X)[:, : self._n_features_out]

    def _whole_training(self) -> Training | None:
        """The rows, if all were fitted. Their components then need no kernel values."""
        training = self._training
        if training and not self.options and len(training.centers) == training.total:
            return training
        return None


@dataclass(kw_only=True, repr=False, eq=False)
class KernelPCA(PairwiseKernel, _Components):
    """Kernel principal component analysis, as `sklearn.decomposition.KernelPCA`.

    `kernel` may also be an expression. "arpack" and "randomized" both take the Krylov solver, which
    `solver` also names. `iterated_power`, `copy_X` and `n_jobs` are taken and not used.
    """

    n_components: int | None = field(default=None, kw_only=False)
    kernel: str = "linear"
    kernel_params: Mapping[str, Any] | None = None
    alpha: float = 1.0
    fit_inverse_transform: bool = False
    eigen_solver: str = "auto"
    tol: float = 0
    max_iter: int | None = None
    iterated_power: int | str = "auto"
    remove_zero_eig: bool = False
    copy_X: bool = True
    n_jobs: int | None = None
    solver: str | None = None

    _command: ClassVar[str] = "kpca"
    _passed: ClassVar[Mapping[str, str]] = {
        "components": "n_components",
        "tolerance": "tol",
        "max-iterations": "max_iter",
    }

    def fit(self, X: Any, y: Any = None) -> "KernelPCA":
        """Finds the components of X; `y` is ignored."""
        return self._fit(X)

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """The components of the rows that it fits; `y` is ignored."""
        training = self.fit(X)._whole_training()
        if not training:
            return self.transform(X)
        return self.eigenvectors_[training.numbers] * np.sqrt(self.eigenvalues_)

    def _own_options(self, training: Training) -> Options:
        refuse_kernel_params(self.kernel_params)
        require(self, "eigen_solver", *EIGEN_SOLVERS)
        if self._is_pairwise():
            require(self, "fit_inverse_transform", False, cure="a matrix has no points to return")
        wanted = self.n_components
        solver = self.solver or EIGEN_SOLVERS[self.eigen_solver]
        # As in scikit-learn, `tol` and `max_iter` are for an iteration alone.
        may_iterate = solver == "krylov" or (solver != "dense" and wanted is not None)
        if wanted is None and self.kernel == "linear" and not self.options:
            wanted = training.X.shape[1]  # the most that its rank can be
        return {
            "kernel": self._kernel_expression(training.X),
            "components": "all" if wanted is None else min(wanted, training.total),
            "nonzero": self.remove_zero_eig or self.n_components is None,
            "solver": solver,
            "tolerance": self.tol if may_iterate and self.tol else None,
            "max-iterations": self.max_iter if may_iterate else None,
        }

    def _describe(self, training: Training | None) -> None:
        super()._describe(training)
        values = self.eigenvalues_
        values[values < _NEGLIGIBLE * max(values[0], 0)] = 0
        if self.remove_zero_eig or self.n_components is None:
            self._n_features_out = np.count_nonzero(values)
        self.eigenvalues_ = values[: self._n_features_out]
        coefficients = self._row_coefficients(training)[:, : self._n_features_out]
        self.eigenvectors_ = coefficients * np.sqrt(self.eigenvalues_)
        self.gamma_ = 1 / self.n_features_in_ if self.gamma is None else self.gamma
        self._inverse = None
        if self.fit_inverse_transform and training:
            own = self.eigenvectors_[training.numbers]
            self.X_transformed_fit_ = own * np.sqrt(self.eigenvalues_)
            shared = {name: getattr(self, name) for name in _SHARED_WITH_INVERSE}
            gamma = self.gamma_ if takes_gamma(self.kernel) else None
            inverse = KernelRidge(self.alpha, gamma=gamma, **shared)
            self._inverse = inverse.fit(self.X_transformed_fit_, training.X)
            self.dual_coef_ = self._inverse.dual_coef_

    def inverse_transform(self, X: Any) -> np.ndarray:
        """Points with about these components, by ridge regression from the training rows'."""
        inverse = getattr(self, "_inverse", None)
        if inverse is None:
            raise NotFittedError("inverse_transform needs a fit with fit_inverse_transform=True")
        return inverse.predict(X)


_SHARED_WITH_INVERSE = (
    "kernel",
    "degree",
    "coef0",
    "memory",
    "threads",
    "device",
    "verbose",
    "comm",
)


@dataclass(kw_only=True, repr=False, eq=False)
class MercerDecomposition(ChosenKernel, Solver, _Components):
    """The leading eigenvalues and eigenfunctions of a kernel, which is not centred.

    n_components : how many; None for all.
    eigenfunctions : transform to the eigenfunctions. Otherwise each is multiplied by the root of
        its eigenvalue, which gives features whose inner products approximate the kernel.

    After a fit: `eigenvalues_`, `X_fit_`, `kernel_`, `standardize_` and `report_`.
    """

    n_components: int | None = field(default=10, kw_only=False)
    eigenfunctions: bool = False

    _command: ClassVar[str] = "eigen"
    _passed: ClassVar[Mapping[str, str]] = {
        "components": "n_components",
        "eigenfunctions": "eigenfunctions",
        **SOLVER,
    }

    def fit(
        self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None
    ) -> "MercerDecomposition":
        """Decomposes the kernel under the measure with these points and weights; `y` is ignored."""
        return self._fit(X, weights=sample_weight)

    def _own_options(self, training: Training) -> Options:
        wanted = self.n_components
        return {
            "kernel": self._kernel_expression(training.X),
            "components": "all" if wanted is None else min(wanted, training.total),
            "sign-by-values": True,
        }

    def _describe(self, training: Training | None) -> None:
        super()._describe(training)
        self._n_features_out = self.n_components or self._n_features_out
        self.eigenvalues_ = self._padded(self.eigenvalues_[None])[0]

    def fit_transform(
        self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None
    ) -> np.ndarray:
        """The components of the rows that it fits; `y` is ignored."""
        self.fit(X, sample_weight=sample_weight)
        training = self._whole_training()
        if sample_weight is not None or not training:
            return self.transform(X)
        coefficients = self._row_coefficients(training)[training.numbers]
        return self._padded(coefficients) * self.eigenvalues_  # K v = value v

    def _padded(self, columns: np.ndarray) -> np.ndarray:
        return np.pad(columns, [(0, 0), (0, self._n_features_out - columns.shape[1])])

    def transform(self, X: Any) -> np.ndarray:
        """A column for each component; zeros for those beyond the rank of the kernel matrix."""
        return self._padded(super().transform(X))
