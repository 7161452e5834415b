"""The commands `logistic`, `huber`, `quantile` and `fisher`.

Each minimises a sum of losses plus alpha times the squared norm of f, and fits a constant too."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from ._kernels import ChosenKernel
from ._library import Size
from ._supervised import LINEAR, TUNING, Classifier, LinearSolver, Regressor
from ._training import Training


@dataclass(kw_only=True, repr=False, eq=False)
class _Penalised(ChosenKernel):
    alpha: ArrayLike | None = field(default=None, kw_only=False)

    @property
    def alpha_(self: Any) -> Any:
        """The penalty of the fit, whether it was given or chosen."""
        return self.report_["lambda"]


@dataclass(kw_only=True, repr=False, eq=False)
class KernelLogisticRegression(_Penalised, LinearSolver, Classifier):
    """Logistic regression on a kernel, multinomial past two classes.

    alpha : the penalty, which is 1 / (2 C). None sets it from the data; a list, or "auto",
        cross-validates.

    After a fit: `classes_`, `dual_coef_`, `intercept_`, `X_fit_`, `alpha_`, `kernel_`,
    `standardize_` and `report_`.
    """

    _command: ClassVar[str] = "logistic"
    _passed: ClassVar[Mapping[str, str]] = {"lambda": "alpha", **LINEAR, **TUNING}

    def decision_function(self, X: Any) -> np.ndarray:
        """The log odds of the second class, or past two a function for each class."""
        decisions = self._decisions(X)
        return decisions[:, 0] if len(self.classes_) == 2 else decisions

    def predict_proba(self, X: Any) -> np.ndarray:
        """A column for each of `classes_`."""
        return self._outputs(X)[:, 1:]

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithms of `predict_proba`."""
        return np.log(self.predict_proba(X))


@dataclass(kw_only=True, repr=False, eq=False)
class KernelHuberRegressor(_Penalised, LinearSolver, Regressor):
    """Regression whose loss is squared up to an error of `delta`, and linear beyond.

    alpha : the penalty. None sets it from the data; a list, or "auto", cross-validates.
    delta : in the target's units. None sets it from the data, and `delta_` is that of the fit.

    After a fit: `dual_coef_`, `intercept_`, `X_fit_`, `alpha_`, `kernel_`,
    `standardize_` and `report_`.
    """

    delta: ArrayLike | None = None

    _command: ClassVar[str] = "huber"
    _multi_output: ClassVar[bool] = True
    _passed: ClassVar[Mapping[str, str]] = {"lambda": "alpha", "delta": "delta", **LINEAR, **TUNING}

    @property
    def delta_(self) -> Any:
        """The `delta` of the fit, given or chosen. Several targets may have one each."""
        return self.report_["delta"]


@dataclass(kw_only=True, repr=False, eq=False)
class KernelQuantileRegressor(_Penalised, Regressor):
    """Regression for a conditional quantile, by the pinball loss.

    alpha : the penalty. None sets it from the data; a list, or "auto", cross-validates.
    tau : the quantile, between 0 and 1.

    After a fit: `dual_coef_`, `intercept_`, `X_fit_`, `alpha_`, `kernel_`,
    `standardize_` and `report_`.
    """

    tau: float = 0.5
    tolerance: float | None = None
    max_iterations: int | None = None

    _command: ClassVar[str] = "quantile"
    _passed: ClassVar[Mapping[str, str]] = {
        "lambda": "alpha",
        "tau": "tau",
        "tolerance": "tolerance",
        "max-iterations": "max_iterations",
        **TUNING,
    }


@dataclass(kw_only=True, repr=False, eq=False)
class KernelDiscriminantAnalysis(
    _Penalised, LinearSolver, ClassNamePrefixFeaturesOutMixin, TransformerMixin, Classifier
):
    """Fisher's discriminant on a kernel: the directions that best separate the classes.

    alpha : the penalty. None sets it from the data; a list, or "auto", cross-validates.
    n_components : by default one fewer than the classes.

    After a fit: `classes_`, `dual_coef_`, `intercept_`, `X_fit_`, `alpha_`, `kernel_`,
    `standardize_` and `report_`.
    """

    n_components: int | None = None

    _command: ClassVar[str] = "fisher"
    _passed: ClassVar[Mapping[str, str]] = {
        "lambda": "alpha",
        "components": "n_components",
        **LINEAR,
        **TUNING,
    }

    def _describe(self, training: Training | None) -> None:
        super()._describe(training)
        self._n_features_out = self._model.size(Size.FUNCTIONS)

    def transform(self, X: Any) -> np.ndarray:
        """The components, each with a pooled variance of 1 within the training classes."""
        return self._decisions(X)
