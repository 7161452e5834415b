"""The command `kde`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from ._arguments import Options
from ._base import ModelEstimator
from ._context import gather
from ._training import Training
from ._validation import require


@dataclass(kw_only=True, repr=False, eq=False)
class KernelDensity(ModelEstimator):
    """A Gaussian kernel density, as `sklearn.neighbors.KernelDensity`.

    The sum is exact and uses no tree, so `algorithm`, `atol`, `rtol`, `breadth_first` and
    `leaf_size` are taken and not used. As in scikit-learn, "scott" and "silverman" suit features of
    unit variance, which `standardize` makes them. `bandwidth` may also have a number for each
    feature, as it does in a model that the command fitted.

    After a fit: `bandwidth_` and `report_`.
    """

    bandwidth: ArrayLike = 1.0
    algorithm: str = "auto"
    kernel: str = "gaussian"
    metric: str = "euclidean"
    atol: float = 0
    rtol: float = 0
    breadth_first: bool = True
    leaf_size: int = 40
    metric_params: Mapping[str, Any] | None = None

    _command: ClassVar[str] = "kde"

    @classmethod
    def _parameters_of(cls, metadata: dict[str, Any]) -> dict[str, Any]:
        return {"bandwidth": metadata["settings"]["bandwidth"]}

    def fit(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> "KernelDensity":
        """Keeps the rows of X; `y` is ignored."""
        return self._fit(X, weights=sample_weight)

    def _own_options(self, training: Training) -> Options:
        require(self, "kernel", "gaussian")
        require(self, "metric", "euclidean", "l2")
        require(self, "metric_params", None, {})
        if not isinstance(self.bandwidth, str):
            return {"bandwidth": self.bandwidth}
        require(
            self, "bandwidth", "scott", "silverman", cure="use 'scott', 'silverman' or a number"
        )
        features = training.X.shape[1]
        rows: float = training.total
        if self.bandwidth == "silverman":
            rows *= (features + 2) / 4
        return {"bandwidth": rows ** (-1 / (features + 4))}

    def _describe(self, training: Training | None) -> None:
        self.bandwidth_ = self.report_["bandwidth"]

    def _rows_in_use(self, training: Training) -> Training | None:
        return None

    def score_samples(self, X: Any) -> np.ndarray:
        """The logarithm of the density at each row."""
        return self._outputs(X)[:, 0]

    def score(self, X: Any, y: Any = None) -> float:
        """The log likelihood of the rows of all ranks."""
        return float(sum(gather(self.comm, self.score_samples(X).sum())))

    def sample(self, n_samples: int = 1, random_state: Any = None) -> np.ndarray:
        """Draws from the density, on one rank and without `standardize`."""
        check_is_fitted(self)
        require(
            self, "standardize", False, None, cure="sampling needs bandwidths in the input's units"
        )
        if self._model.context.ranks > 1:
            require(self, "comm", None, cure="to sample, save the model and load it on one rank")
        generator = check_random_state(random_state)
        shares = self._model.coefficients()[:, 0].cumsum()
        chosen = np.searchsorted(shares, generator.uniform(0, shares[-1], n_samples))
        centers = self._model.own_centers()[chosen]
        return np.asarray(centers + generator.normal(0, self.bandwidth_, centers.shape))
