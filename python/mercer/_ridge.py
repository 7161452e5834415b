"""Kernel ridge regression: the command `krr`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import check_cv

from ._arguments import Options
from ._kernels import ChosenKernel, PairwiseKernel, refuse_kernel_params
from ._supervised import LINEAR, TUNING, Classifier, LinearSolver, Regressor
from ._training import Training
from ._validation import require


@dataclass(kw_only=True, repr=False, eq=False)
class _Ridge(LinearSolver):
    intercept: bool | None = None
    centers: int | None = None

    _command: ClassVar[str] = "krr"
    _passed: ClassVar[Mapping[str, str]] = {
        "lambda": "alpha",
        "intercept": "intercept",
        "centers": "centers",
        **LINEAR,
        **TUNING,
    }

    @classmethod
    def _parameters_of(cls, metadata: dict[str, Any]) -> dict[str, Any]:
        settings = metadata["settings"]
        penalties = np.unique(settings["lambda"]).tolist()
        return {
            "kernel": metadata["kernel"],
            cls._passed["lambda"]: penalties[0] if len(penalties) == 1 else penalties,
            "intercept": "intercept" in settings,
        }


@dataclass(kw_only=True, repr=False, eq=False)
class KernelRidge(PairwiseKernel, _Ridge, Regressor):
    """Kernel ridge regression, as `sklearn.kernel_ridge.KernelRidge`.

    alpha : the penalty on the squared norm of f, beside the sum of the squared errors.
    kernel : one of scikit-learn's names, with `gamma`, `degree` and `coef0`; or an expression.
    intercept : also fit a constant, without a penalty.
    centers : confine f to so many of the rows (Nyström's approximation).

    After a fit: `dual_coef_`, `intercept_`, `X_fit_`, `kernel_` and `report_`.
    """

    alpha: ArrayLike = field(default=1, kw_only=False)
    kernel: str = "linear"
    kernel_params: Mapping[str, Any] | None = None
    intercept: bool | None = False

    _multi_output: ClassVar[bool] = True

    def _own_options(self, training: Training) -> Options:
        refuse_kernel_params(self.kernel_params)
        penalties = np.unique(self.alpha)
        if len(penalties) != 1:
            raise ValueError(
                "an alpha for each target is not supported by mercer's KernelRidge; fit them "
                "apart, or let KernelRidgeCV choose one for each"
            )
        return {"kernel": self._kernel_expression(training.X), "lambda": penalties}


@dataclass(kw_only=True, repr=False, eq=False)
class KernelRidgeCV(ChosenKernel, _Ridge, Regressor):
    """Kernel ridge regression with each target's penalty chosen by its held-out error.

    alphas : the candidates, or "auto" for a range that the kernel's spectrum sets.
    cv : a number of consecutive folds, or one of scikit-learn's splitters or a list of splits that
        holds each row out once. By default, each row in turn. None of these takes a refit.
    tune_once : True here, so that `best_score_` is the score that chose, as in scikit-learn.
    intercept : fit a constant, without a penalty. None does so too.
    centers : confine f to so many of the rows (Nyström's approximation).

    After a fit: `dual_coef_`, `intercept_`, `X_fit_`, `kernel_`, `standardize_`, `report_`,
    `alpha_`, and `best_score_`, the negated mean squared held-out error. The last two have an entry
    for each target if `y` has two dimensions.
    """

    alphas: ArrayLike = field(default="auto", kw_only=False)
    cv: Any = None
    tune_once: bool = True

    _multi_output: ClassVar[bool] = True
    _passed: ClassVar[Mapping[str, str]] = {**_Ridge._passed, "lambda": "alphas"}

    def _folds_of_rows(self, training: Training) -> np.ndarray:
        require(self, "comm", None, cure="with `cv`; give `folds`, or `groups` to fit")
        groups = training.roles.get("fold-column")
        splits = check_cv(self.cv).split(training.X, training.y, groups)
        folds = np.zeros(training.total)
        times_held = np.zeros(training.total, int)
        fits_the_rest = True
        for fold, (fitted, held) in enumerate(splits):
            folds[held] = fold
            times_held[held] += 1
            if len(held) > 0 and len(fitted) + len(held) != training.total:
                fits_the_rest = False
        if not fits_the_rest or (times_held != 1).any():
            raise ValueError(
                "this cv is not supported by mercer: it must hold out each row once and fit all "
                "the others; use GridSearchCV on KernelRidge"
            )
        return folds

    def _own_options(self, training: Training) -> Options:
        if training.total < 2:
            raise ValueError(f"nothing can be held out of {training.total} sample")
        if self.cv is not None:
            training.roles["fold-column"] = self._folds_of_rows(training)
        alphas = self.alphas
        if not isinstance(alphas, str) and np.size(alphas) == 1:
            alphas = np.repeat(alphas, 2)  # the library cross-validates a list, but no single value
        elif not isinstance(alphas, str):
            alphas = np.ravel(alphas)
        return {
            "kernel": self._kernel_expression(training.X),
            "lambda": alphas,
            "split": "rows",  # as scikit-learn does, though some rows be identical
        }

    def _describe(self, training: Training | None) -> None:
        super()._describe(training)
        self.alpha_ = self._per_target(np.array(self.report_["lambda"], float, ndmin=1))
        errors = np.array(self.report_.get("cv_rmse"), float, ndmin=1)
        self.best_score_ = self._per_target(-(errors**2))


@dataclass(kw_only=True, repr=False, eq=False)
class KernelRidgeClassifier(ChosenKernel, _Ridge, Classifier):
    """Ridge regression on ±1 for each class, of which the largest wins.

    alpha : the penalty. None chooses it on a sample; a list of candidates, or "auto", chooses it as
        `KernelRidgeCV` does.
    intercept : fit a constant, without a penalty. None does so unless both the kernel and a single
        `alpha` are given.
    centers : confine f to so many of the rows (Nyström's approximation).

    After a fit: `classes_`, `dual_coef_`, `intercept_`, `X_fit_`, `alpha_`, `kernel_`,
    `standardize_` and `report_`.
    """

    alpha: ArrayLike | None = field(default=None, kw_only=False)

    def _own_options(self, training: Training) -> Options:
        return {"kernel": self._kernel_expression(training.X), "classify": True}

    def _describe(self, training: Training | None) -> None:
        super()._describe(training)
        self.alpha_ = self.report_["lambda"]

    def decision_function(self, X: Any) -> np.ndarray:
        """Each class's regression; with two classes, that of the second."""
        decisions = self._decisions(X)
        return decisions[:, -1] if len(self.classes_) == 2 else decisions
