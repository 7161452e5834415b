"""The command `gp`."""

import copy
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import cholesky
from sklearn.gaussian_process.kernels import RBF, ConstantKernel
from sklearn.utils import check_array, check_random_state

from ._arguments import spell
from ._base import ModelEstimator
from ._context import Listener, concatenate, first_row, gather, together, warn
from ._kernel_objects import KernelObject
from ._kernels import scale_amplitudes
from ._library import Size
from ._model import Model
from ._supervised import LINEAR, LinearSolver, RegressorScore
from ._training import Training
from ._validation import require, seed_from

# scikit-learn's default alpha is only a jitter. With no noise beside it, repeated rows leave a
# Cholesky solve some four digits, there as here. Its answer stands as long as three are left.
_JITTER = 1e-10
_JITTER_SOLVE = {"solver": "cholesky", "tolerance": 1e-3}


def _deviations(comm: Any, targets: np.ndarray, total: int) -> np.ndarray:
    """Of each column over all ranks; 1 for a constant one."""
    mean = sum(gather(comm, targets.sum(axis=0))) / total
    deviations = np.sqrt(sum(gather(comm, np.square(targets - mean).sum(axis=0))) / total)
    return np.where(deviations < 10 * np.finfo(float).eps, 1.0, deviations)


@dataclass(kw_only=True, repr=False, eq=False)
class GaussianProcessRegressor(LinearSolver, RegressorScore, ModelEstimator):
    """Gaussian-process regression, as `sklearn.gaussian_process.GaussianProcessRegressor`.

    kernel : one of scikit-learn's kernel objects, or an expression. The optimiser moves all of an
        expression's parameters that are not `fixed()`, within any `bounded(V, LOW, HIGH)`, and
        gives each term an amplitude if it has none. Where nothing is to be estimated, an amplitude
        that is left out is 1.
    noise : with an expression, a noise variance beside `alpha` that the optimiser also moves, or
        "auto" for the command's estimate. Unlike a WhiteKernel, it is not in the deviations.
    mean : "zero", "average", or "constant" for ordinary kriging; by default as `normalize_y` says.
    neighbors : Vecchia's approximation, which conditions each row on so many others.
    exact_mean : with `neighbors`, solve for the exact mean all the same.
    fit_amplitude : with an expression and optimizer=None, estimate its amplitudes alone.
    separate : with an expression, give each target its own parameters. `kernel_` is then a list.
    folds : put the held-out scores of so many folds into `report_`.
    tune_once : with `folds`, do not estimate the parameters again without each fold. That is
        faster, but the scores are then optimistic.
    mean_only : give up the deviations, so that no factor need be held.

    After a fit: `kernel_`, `noise_`, `alpha_`, `log_marginal_likelihood_value_`, `X_train_`,
    `y_train_` and `report_`. X is not copied, whatever `copy_X_train` says.
    """

    kernel: Any = field(default=None, kw_only=False)
    alpha: ArrayLike = _JITTER
    optimizer: str | None = "fmin_l_bfgs_b"
    n_restarts_optimizer: int = 0
    normalize_y: bool = False
    copy_X_train: bool = True
    n_targets: int | None = None
    noise: float | str | None = None
    mean: str | None = None
    neighbors: int | None = None
    exact_mean: bool = False
    fit_amplitude: bool = False
    separate: bool = False
    folds: int | None = None
    tune_once: bool = False
    mean_only: bool = False

    _command: ClassVar[str] = "gp"
    _needs_y: ClassVar[bool] = True
    _multi_output: ClassVar[bool] = True
    _row_parameters: ClassVar[tuple[str, ...]] = ("alpha",)
    _passed: ClassVar[Mapping[str, str]] = {
        "neighbors": "neighbors",
        "exact-mean": "exact_mean",
        "fit-amplitude": "fit_amplitude",
        "separate": "separate",
        "folds": "folds",
        "tune-once": "tune_once",
        "mean-only": "mean_only",
        **LINEAR,
    }

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = isinstance(self.kernel, str)
        return tags

    def _more_tags(self) -> dict[str, bool]:
        return {"requires_fit": isinstance(self.kernel, str)}

    @classmethod
    def _parameters_of(cls, metadata: dict[str, Any]) -> dict[str, Any]:
        settings = metadata["settings"]
        return super()._parameters_of(metadata) | {
            "alpha": 0.0,
            "optimizer": None,
            "noise": "auto" if np.ndim(settings["noise"]) else settings["noise"],
            # One expression cannot hold each target's amplitude, so a refit finds them again.
            "fit_amplitude": len(set(settings.get("kernels", []))) > 1,
            "mean": settings["mean"],
            "neighbors": settings.get("neighbors", {}).get("count"),
            "mean_only": settings.get("mean_only", False),
        }

    def _listener(self) -> Listener:
        """A kernel object takes no `noise`."""
        noise = "noise" if isinstance(self.kernel, str) else "alpha"
        return Listener(
            bool(self.verbose), {**self._passed, "optimize": "optimizer", "noise": noise}
        )

    def _adapt_advice(self, message: str) -> str:
        """The noise that no search moves is `alpha`, which is in the normalised targets' units."""
        message = re.sub(r"\. Under --optimize, write it --noise 'fixed\(.*?\)'", "", message)
        message = re.sub(
            r"(--noise|minus that, and at least) (\d(?:[\d.e+-]*\d)?)",
            lambda advice: f"{advice[1]} {float(advice[2]) / self._variance():.2g}",
            message,
        )
        alpha = "noise=None and `alpha`" if self.noise == "auto" else "`alpha`"
        message = re.sub(r"--noise( 'fixed\(V\)'|(?= \d))", alpha, message)
        message = message.replace("leave out --shared", "use `separate=True` with an expression")
        if isinstance(self.kernel, str):
            return message
        message = message.replace(
            "leave the kernel's lengths out to have them chosen",
            "try `standardize=True`, or other lengths",
        )
        return re.sub(
            r"the (kernel's amplitude|noise) is as written.*",
            "let `optimizer` fit a ConstantKernel factor and a WhiteKernel, within wide bounds",
            message,
        )

    def _prior(self) -> Any:
        return ConstantKernel() * RBF() if self.kernel is None else self.kernel

    def fit(self, X: Any, y: ArrayLike) -> "GaussianProcessRegressor":
        """Conditions on the rows, after maximising their likelihood unless `optimizer` is None."""
        self._drop_model()
        alpha = np.ravel(self.alpha)[0] if np.size(self.alpha) == 1 else self.alpha
        training = self._check_training(X, y, **{"noise-column": alpha})
        require(self, "optimizer", "fmin_l_bfgs_b", None)
        targets = training.y[:, None] if training.y.ndim == 1 else training.y
        if self.n_targets not in (None, targets.shape[1]):
            raise ValueError(f"n_targets is {self.n_targets}, but y has {targets.shape[1]}")

        # The kernel takes the first target's variance, so that the model is in that one's units.
        self._deviations = np.ones(targets.shape[1])
        if self.normalize_y:
            self._deviations = _deviations(self.comm, targets, training.total)
        scaled = copy.copy(training)
        scaled.y = targets / self._units()
        scaled.roles = {"noise-column": training.roles["noise-column"] * self._variance()}
        if isinstance(self.kernel, str):
            warnings = self._fit_expression(scaled)
        else:
            warnings = self._fit_object(scaled)
        if (self._units() != 1).any():
            self._not_saved_because = (
                "under normalize_y each target has its own variance, which the command would not "
                "know from the file; fit the targets apart, scale them before the fit"
            )
        self._finish_fit(training)
        with together(self.comm):
            for message in warnings:
                warn(message)
        return self

    def _units(self) -> np.ndarray:
        return self._deviations / self._deviations[0]

    def _variance(self) -> float:
        return float(self._deviations[0] ** 2)

    def _condition(
        self, training: Training, kernel: str, noise: Any, optimize: bool, free_noise: bool
    ) -> list[str]:
        """`noise` is a variance in the kernel's units; a free one may be None or have bounds.

        Returns the fit's warnings, as restarts discard most of their fits."""
        training = copy.copy(training)
        solve = _JITTER_SOLVE if noise == 0 and self._has_scikit_learns_solver() else {}
        if not free_noise and np.ndim(self.alpha) == 0:  # then no column is needed
            noise += float(self.alpha) * self._variance()  # type: ignore[arg-type]
            training.roles = {}
        elif noise is None:
            training.roles = {}
        mean = self.mean or ("average" if self.normalize_y else "zero")
        own = {
            "kernel": kernel,
            "noise": noise if free_noise else f"fixed({spell(noise)})",
            "mean": self.mean if "trend" in (self.options or {}) else mean,
            "optimize": optimize,
            **solve,
        }
        listener = self._listener()
        listener.holds_warnings = True
        listener.adapt = self._adapt_advice
        self._fit_model(training, own, listener)
        return listener.warnings

    def _has_scikit_learns_solver(self) -> bool:
        """Is it a kernel object with the usual jitter, and nothing said of how to solve?"""
        if isinstance(self.kernel, str) or self.mean_only or self.options:
            return False
        chosen = (getattr(self, name) for name in ("neighbors", *LINEAR.values()))
        return all(value is None for value in chosen) and np.array_equal(self.alpha, _JITTER)

    def _fit_expression(self, training: Training) -> list[str]:
        require(self, "n_restarts_optimizer", 0, cure="an expression has no bounds to start within")
        optimize = self.optimizer is not None
        scale = self._variance()
        estimates = optimize or self.fit_amplitude or self.noise == "auto"
        kernel = scale_amplitudes(self.kernel, scale, estimates)
        self._white = 0.0
        if self.noise == "auto":
            if np.ndim(self.alpha) or self.alpha > _JITTER:  # type: ignore[operator]
                raise ValueError("noise='auto' estimates all the noise; leave out alpha")
            return self._condition(training, kernel, None, optimize, free_noise=True)
        noise = float(self.noise or 0) * scale
        return self._condition(training, kernel, noise, optimize, free_noise=optimize and noise > 0)

    def _likelihood(self) -> float:
        return float(np.sum(self.report_["log_marginal_likelihood"]))

    def _condition_on(self, training: Training, kernel: KernelObject, optimize: bool) -> list[str]:
        """With `optimize`, the kernel object then has the values that were found."""
        scale = self._variance()
        expression = kernel.expression(scale, optimize)
        free_noise = kernel.noise_to_estimate(scale) if optimize else None
        noise = free_noise or kernel.noise * scale
        warnings = self._condition(training, expression, noise, optimize, free_noise is not None)
        if optimize:
            kernel.take(self.report_, scale)
        return warnings

    def _fit_object(self, training: Training) -> list[str]:
        require(self, "noise", None, cure="add a WhiteKernel to a kernel object")
        for name in ("fit_amplitude", "separate"):
            require(self, name, False, cure="it needs an expression, not a kernel object")
        best = KernelObject(self._prior(), training.X.shape[1])
        optimize = self.optimizer is not None and best.is_free
        starts = self._draw_starts() if optimize else []
        warnings = self._condition_on(training, best, optimize)
        if starts:
            best, warnings = self._restart(training, best, warnings, starts)
        self.kernel_ = best.kernel
        self._white = best.noise * self._variance()
        return warnings

    def _draw_starts(self) -> list[Any]:
        """The kernels that restarts begin from, uniform in the logarithms within the bounds."""
        if not self.n_restarts_optimizer:
            return []
        prior = self._prior()
        if not np.isfinite(prior.bounds).all():
            raise ValueError("n_restarts_optimizer needs finite bounds to draw its starts from")
        # The library's folds would start from what all rows have chosen, and score too well.
        if self.folds is not None and not self.tune_once:
            raise ValueError(
                "`folds` cannot repeat the restarts of n_restarts_optimizer without each fold; use "
                "scikit-learn's cross_val_score, or accept optimistic scores with tune_once=True"
            )
        generator = np.random.RandomState(seed_from(self.random_state) or 0)
        thetas = generator.uniform(*prior.bounds.T, (self.n_restarts_optimizer, prior.n_dims))
        return [prior.clone_with_theta(theta) for theta in thetas]

    def _restart(
        self, training: Training, best: KernelObject, warnings: list[str], starts: list[Any]
    ) -> tuple[KernelObject, list[str]]:
        """Holds one factor at a time, and so conditions on the best kernel again at the end."""
        highest = self._likelihood()
        for start in starts:
            kernel = KernelObject(start, training.X.shape[1])
            try:
                own_warnings = self._condition_on(training, kernel, optimize=True)
            except np.linalg.LinAlgError:  # a random start may be singular
                continue
            if self._likelihood() > highest:
                highest = self._likelihood()
                best = kernel
                warnings = own_warnings
        self._condition_on(training, best, optimize=False)
        return best, warnings

    def _read_schema(self, schema: dict[str, Any]) -> None:
        super()._read_schema(schema)
        self._deviations = np.ones(self._model.size(Size.FUNCTIONS))
        self._white = 0.0

    def _rows_in_use(self, training: Training) -> Training | None:
        """With the targets."""
        return replace(training, X=None if self._is_pairwise() else training.X, roles={})

    def _describe(self, training: Training | None) -> None:
        width = self._model.size(Size.FUNCTIONS)
        self.X_train_ = self._rows_of(training)
        self.kernel_ = self.report_.get("kernels", self.kernel_)
        self.noise_ = self.report_["noise"]
        # scikit-learn gives these three for the normalised targets.
        self.alpha_ = self._row_coefficients(training) * self._deviations[0]
        self.__dict__.pop("log_marginal_likelihood_value_", None)
        if "log_marginal_likelihood" in self.report_:
            shift = self._model.size(Size.CENTERS) * width * np.log(self._deviations[0])
            likelihood = np.sum(self.report_["log_marginal_likelihood"]) + shift
            self.log_marginal_likelihood_value_ = float(likelihood)
        if training:
            self._y = self.y_train_ = training.y
            if self.normalize_y:
                means = sum(gather(self.comm, training.y.sum(axis=0))) / training.total
                self.y_train_ = (training.y - means) / self._deviations
        if self._has_flat_target(training):
            self.alpha_ = self.alpha_[:, 0]

    @property
    def L_(self) -> np.ndarray:
        """The Cholesky factor, which SciPy makes anew from a kernel object, on one rank."""
        if isinstance(self.kernel, str) or self._model.context.ranks > 1 or self.standardize_:
            raise AttributeError("L_ needs a kernel object, one rank, and no `standardize`")
        matrix = self.kernel_(self.X_train_)
        matrix[np.diag_indices_from(matrix)] += self.alpha
        return cholesky(matrix, lower=True, overwrite_a=True)

    def _predict_prior(self, X: Any, return_std: bool, return_cov: bool) -> Any:
        X = check_array(X)
        prior = self._prior()
        shape = (self.n_targets or 1,)
        mean = self._squeeze(np.zeros((len(X), *shape)))
        if not return_std and not return_cov:
            return mean
        spread = prior(X) if return_cov else np.sqrt(prior.diag(X))
        return mean, self._squeeze(spread[..., None] * np.ones(shape))

    @staticmethod
    def _squeeze(values: np.ndarray) -> np.ndarray:
        return values[..., 0] if values.shape[-1] == 1 else values

    def predict(self, X: Any, return_std: bool = False, return_cov: bool = False) -> Any:
        """The posterior mean, and on request the deviations or the covariance too.

        With a communicator, the covariance has this rank's rows and the columns of all ranks."""
        if return_std and return_cov:
            raise RuntimeError("At most one of return_std or return_cov can be requested.")
        if not self.__sklearn_is_fitted__() and not isinstance(self.kernel, str):
            return self._predict_prior(X, return_std, return_cov)
        if return_std or return_cov:
            require(self, "mean_only", False, cure="deviations need a fit without it")
        outputs = self._outputs(X, mean_only=not return_std)
        width = len(self._deviations)
        if width == 1 and not return_std and not return_cov:
            return outputs[:, 0]
        units = self._units()
        mean = self._squeeze(outputs[:, :width] * units)
        if return_std:
            columns = (outputs.shape[1] - width) // 2  # `std`, and then `std_noisy`
            if columns == 0:
                raise ValueError("this model has no deviations; see its warning, or `mean_only`")
            deviations = np.hypot(outputs[:, width : width + columns], np.sqrt(self._white))
            return mean, self._squeeze(deviations * units)
        if not return_cov:
            return mean
        covariance = self._apply(Model.covariance, X)
        own = np.arange(len(covariance))
        covariance[own, first_row(self.comm, len(own)) + own] += self._white
        if width == 1:
            return mean, covariance
        return mean, covariance[..., None] * units**2

    def sample_y(self, X: Any, n_samples: int = 1, random_state: Any = 0) -> np.ndarray:
        """Joint draws at the rows, along the last axis. Ranks need the same `random_state`."""
        if self.comm is not None and random_state is None:
            raise ValueError("with comm, the ranks need the same random_state; give a number")
        mean, covariance = self.predict(X, return_cov=True)
        count = len(mean)
        first = first_row(self.comm, count)
        mean = concatenate(self.comm, mean)
        covariance = concatenate(self.comm, covariance)
        generator = check_random_state(random_state)
        if mean.ndim == 1:
            draws = generator.multivariate_normal(mean, covariance, n_samples).T
        else:
            pairs = zip(mean.T, np.moveaxis(covariance, -1, 0), strict=True)
            draws = np.stack([generator.multivariate_normal(*p, n_samples).T for p in pairs], 1)
        return draws[first : first + count]

    def log_marginal_likelihood(
        self, theta: ArrayLike | None = None, eval_gradient: bool = False, clone_kernel: bool = True
    ) -> float:
        """At the fitted parameters, or at the `theta` of a kernel object, which takes a fit."""
        if eval_gradient:
            raise ValueError("eval_gradient=True is not supported by mercer")
        if theta is None:
            return self.log_marginal_likelihood_value_
        if isinstance(self.kernel, str):
            raise ValueError("theta needs one of scikit-learn's kernel objects, not an expression")
        parameters = self.get_params(deep=False)
        parameters |= {"kernel": self.kernel_.clone_with_theta(theta), "optimizer": None}
        try:
            fitted = type(self)(**parameters).fit(self.X_train_, self._y)
        except np.linalg.LinAlgError:
            return -np.inf
        return fitted.log_marginal_likelihood_value_
