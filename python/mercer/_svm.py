"""Support vector machines: the commands `svc`, `svr` and `oneclass`."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OutlierMixin
from sklearn.utils.metaestimators import available_if

from ._arguments import Options, spell
from ._base import ModelEstimator
from ._kernels import default_gamma, expression, takes_gamma, variance
from ._supervised import TUNING, Classifier, Regressor
from ._training import Training
from ._validation import require

_STOPPING = {"tolerance": "tol", "max-iterations": "max_iter"}


@dataclass(kw_only=True, repr=False, eq=False)
class _Machine(ModelEstimator):
    """`shrinking` and `cache_size` only tune LIBSVM's speed, so they are taken and not used."""

    kernel: str = "rbf"
    degree: int = 3
    gamma: float | str = "scale"
    coef0: float = 0.0
    shrinking: bool = True
    tol: float = 1e-3
    cache_size: float = 200
    max_iter: int = -1

    _weights_sum_to_zero: ClassVar[bool] = True

    def _gamma_for(self, X: Any) -> Any:
        if not isinstance(self.gamma, str) or not takes_gamma(self.kernel):
            return default_gamma(self.kernel, self.gamma, X.shape[1])
        require(self, "gamma", "scale", "auto", cure="use 'scale', 'auto' or a number")
        if self.gamma == "auto" or self.standardize:
            return 1 / X.shape[1]
        spread = variance(self.comm, X)
        if spread == 0:
            return 1.0
        return 1 / (X.shape[1] * spread)

    def _own_options(self, training: Training) -> Options:
        kernel = expression(self, self.kernel, self._gamma_for(training.X))
        return {"kernel": kernel, "max-iterations": None if self.max_iter == -1 else self.max_iter}

    def _describe_support(self, training: Training | None, order: Any = slice(None)) -> None:
        """`order` arranges the centres of all ranks."""
        self.dual_coef_ = self._model.coefficients()[order].T
        self.intercept_ = self._model.offsets()
        self.n_support_ = np.array([self.dual_coef_.shape[1]], np.int32)
        self.fit_status_ = 0
        if training:
            self.support_ = training.centers[order]
            self.n_iter_ = self.report_["iterations"]
            self.shape_fit_ = training.total, self.n_features_in_
        elif self._is_pairwise():
            self.support_ = self._model.center_rows()[order]
        if self._is_pairwise():
            self.support_vectors_ = np.empty((0, 0))
        elif training:
            self.support_vectors_ = training.take(self.support_).X
        else:
            centers = self._model.own_centers()
            self.support_vectors_ = centers[order] if self._model.context.ranks == 1 else centers

    def _rows_in_use(self, training: Training) -> Training | None:
        """The support vectors alone."""
        return Training(
            X=None if self._is_pairwise() else self.support_vectors_,
            total=training.total,
            numbers=training.held_among(self.support_),
            centers=training.centers,
        )

    def _weights(self) -> np.ndarray:
        return self.dual_coef_

    @property
    def coef_(self) -> np.ndarray:
        """The weights of the features, for the linear kernel on one rank."""
        if self.kernel != "linear" or self.standardize_ or self._model.context.ranks > 1:
            raise AttributeError("coef_ needs kernel='linear', one rank, and no `standardize`")
        vectors = self.support_vectors_
        if self._weights_sum_to_zero and isinstance(vectors, np.ndarray) and len(vectors):
            vectors = vectors - vectors.mean(axis=0)  # or a large mean would magnify their rounding
        return self._weights() @ vectors


@dataclass(kw_only=True, repr=False, eq=False)
class SVC(_Machine, Classifier):
    """Support vector classification, as `sklearn.svm.SVC`.

    `kernel` may also be an expression. Reaching `max_iter` is an error, and `n_iter_` counts the
    steps of all pairs of classes together.
    """

    C: float = 1.0
    probability: bool = False
    class_weight: Mapping[Any, float] | str | None = None
    decision_function_shape: str = "ovr"
    break_ties: bool = False

    _command: ClassVar[str] = "svc"
    _passed: ClassVar[Mapping[str, str]] = {
        "cost": "C",
        "probability": "probability",
        **_STOPPING,
        **TUNING,
    }

    @classmethod
    def _parameters_of(cls, metadata: dict[str, Any]) -> dict[str, Any]:
        probability = "platt_slope" in metadata["settings"]
        return super()._parameters_of(metadata) | {"probability": probability}

    def _class_options(self, texts: dict[Any, str]) -> Options:
        require(self, "decision_function_shape", "ovr", "ovo")
        if not isinstance(self.class_weight, Mapping):
            require(self, "class_weight", None, "balanced", cure="use 'balanced' or a dict")
            return {"class-weight": self.class_weight}
        weights = self.class_weight
        # A class may be absent from one fold, but then all those present must be named.
        if weights.keys() - texts.keys() and texts.keys() - weights.keys():
            unknown = ", ".join(map(repr, weights.keys() - texts.keys()))
            raise ValueError(f"class_weight names {unknown}, which is no class of y")
        items = [f"{text}={spell(weights[c])}" for c, text in texts.items() if c in weights]
        return {"class-weight": ",".join(items) or None}

    def _describe(self, training: Training | None) -> None:
        classes = self._model.center_classes()
        count = len(self.classes_)
        self._describe_support(training, np.argsort(classes, kind="stable"))
        self.n_support_ = np.bincount(classes, minlength=count).astype(np.int32)
        self.class_weight_ = np.array(self.report_.get("class_weights", np.ones(count)))
        # LIBSVM's curves take decisions that are positive for the earlier class.
        self.probA_ = -np.array(self.report_.get("platt_slope", []), float, ndmin=1)
        self.probB_ = np.array(self.report_.get("platt_offset", []), float, ndmin=1)
        if count > 2:  # scikit-learn's pairs are then positive for the earlier class
            self.dual_coef_, self.intercept_ = -self.dual_coef_, -self.intercept_
        if training:
            self.n_iter_ = np.array([self.n_iter_])

    def _weights(self) -> np.ndarray:
        owners = np.repeat(np.arange(len(self.classes_)), self.n_support_)
        return np.array(
            [
                self.dual_coef_[b - 1] * (owners == a) + self.dual_coef_[a] * (owners == b)
                for a, b in combinations(range(len(self.classes_)), 2)
            ]
        )

    def decision_function(self, X: Any) -> np.ndarray:
        """Positive for the second of two classes. With more, "ovo" has a column for each pair,
        positive for its first class, and "ovr" one for each class: its votes, and up to a third
        more or less by its margins."""
        decisions = self._decisions(X)
        count = len(self.classes_)
        if count == 2:
            return decisions[:, 0]
        if self.decision_function_shape == "ovo":
            return -decisions
        votes, margins = np.zeros((2, len(decisions), count))
        for decision, (a, b) in zip(decisions.T, combinations(range(count), 2), strict=True):
            votes[:, a] += decision <= 0
            votes[:, b] += decision > 0
            margins[:, a] -= decision
            margins[:, b] += decision
        return votes + margins / (3 * (abs(margins) + 1))

    def predict(self, X: Any) -> np.ndarray:
        """The class with most votes."""
        if self.break_ties:
            require(self, "decision_function_shape", "ovr", cure="break_ties needs 'ovr'")
            decisions = self.decision_function(X)
            if decisions.ndim == 2:
                is_missing = np.isnan(decisions[:, 0])
                return self._classes_at(np.where(is_missing, np.nan, decisions.argmax(axis=1)))
        return super().predict(X)

    def _has_probabilities(self) -> bool:
        if not self.probability:
            raise AttributeError("probabilities are not available when probability=False")
        return True

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> np.ndarray:
        """A column for each of `classes_`, from Platt's scaling and pairwise coupling."""
        outputs = self._outputs(X)
        if "platt_slope" not in self.report_:
            raise ValueError("this SVC was fitted with probability=False; fit it again")
        return outputs[:, -len(self.classes_) :]

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithms of `predict_proba`."""
        return np.log(self.predict_proba(X))


@dataclass(kw_only=True, repr=False, eq=False)
class SVR(_Machine, Regressor):
    """Support vector regression, as `sklearn.svm.SVR`.

    `kernel` may also be an expression. Reaching `max_iter` is an error.
    """

    C: float = 1.0
    epsilon: float = 0.1

    _command: ClassVar[str] = "svr"
    _passed: ClassVar[Mapping[str, str]] = {
        "cost": "C",
        "epsilon": "epsilon",
        **_STOPPING,
        **TUNING,
    }

    def _describe(self, training: Training | None) -> None:
        self._flat = True
        self._describe_support(training)


@dataclass(kw_only=True, repr=False, eq=False)
class OneClassSVM(OutlierMixin, _Machine):
    """Novelty detection, as `sklearn.svm.OneClassSVM`.

    `kernel` may also be an expression. Reaching `max_iter` is an error.
    """

    nu: float = 0.5

    _command: ClassVar[str] = "oneclass"
    _weights_sum_to_zero: ClassVar[bool] = False
    _passed: ClassVar[Mapping[str, str]] = {"nu": "nu", **_STOPPING}

    def fit(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> "OneClassSVM":
        """Finds the boundary of X; `y` is ignored."""
        return self._fit(X, weights=sample_weight)

    def _describe(self, training: Training | None) -> None:
        self._describe_support(training)
        self.offset_ = -self.intercept_

    def decision_function(self, X: Any) -> np.ndarray:
        """Positive inside the boundary."""
        return self._decisions(X)[:, 0]

    def score_samples(self, X: Any) -> np.ndarray:
        """The decision without its offset."""
        return self.decision_function(X) + self.offset_

    def predict(self, X: Any) -> np.ndarray:
        """1 inside the boundary, and -1 outside."""
        outputs = self._outputs(X)[:, 0]
        return outputs if np.isnan(outputs).any() else outputs.astype(np.intp)
