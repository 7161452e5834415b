"""What regressors share, and what classifiers do."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.multiclass import check_classification_targets

from ._arguments import Options
from ._base import ModelEstimator
from ._context import gather
from ._training import Training

S = TypeVar("S", bound="Supervised")

TUNING = {"optimize": "optimize", "folds": "folds", "tune-once": "tune_once"}
SOLVER = {"solver": "solver", "tolerance": "tolerance", "max-iterations": "max_iterations"}
LINEAR = {**SOLVER, "preconditioner": "preconditioner"}

# What the library reads as a missing label.
_MISSING = {
    "",
    "NA",
    "N/A",
    "n/a",
    "NaN",
    "nan",
    "NAN",
    "-nan",
    "NULL",
    "null",
    "#N/A",
    "<NA>",
    "?",
}


@dataclass(kw_only=True, repr=False, eq=False)
class Solver:
    """solver, tolerance, max_iterations : as the command's options; None leaves its default."""

    solver: str | None = None
    tolerance: float | None = None
    max_iterations: int | None = None


@dataclass(kw_only=True, repr=False, eq=False)
class LinearSolver(Solver):
    """preconditioner : that of solver="cg"; None lets the library choose."""

    preconditioner: str | None = None


@dataclass(kw_only=True, repr=False, eq=False)
class Supervised(ModelEstimator):
    """optimize : search the kernel's parameters and the penalty, from those given.
    folds : cross-validate on so many folds, for that search and for `report_`.
    tune_once : with `folds` or `groups`, do not choose the parameters again without each fold. That
        is faster, but the held-out scores in `report_` are then optimistic.
    """

    optimize: bool = False
    folds: int | None = None
    tune_once: bool = False

    _needs_y: ClassVar[bool] = True

    def fit(
        self: S,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> S:
        """Fits an array, a frame or a sparse matrix. A weight of 0 leaves its row out.

        With `groups`, cross-validation holds out one group at a time."""
        return self._fit(X, y, weights=sample_weight, **{"fold-column": groups})


class RegressorScore(RegressorMixin):
    def score(self: Any, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """R² over the rows of all ranks."""
        return self._score(r2_score, X, y, sample_weight)


class Regressor(RegressorScore, Supervised):
    def _describe(self, training: Training | None) -> None:
        self._flat = self._has_flat_target(training)
        self.X_fit_ = self._rows_of(training)
        self.dual_coef_ = self._per_target(self._row_coefficients(training))
        self.intercept_ = self._per_target(self._model.offsets())

    def _per_target(self, values: np.ndarray) -> Any:
        return values.T[0] if self._flat else values

    def predict(self, X: Any) -> np.ndarray:
        """A value for each row, or a column for each target."""
        return self._per_target(self._outputs(X))


def _is_plain_word(label: Any) -> bool:
    """Would the library take it as text, and so sort it as NumPy does?"""
    if not isinstance(label, str) or label in _MISSING or "\0" in label:
        return False
    return label[0].isalpha() and label.lower() not in ("true", "false")


def _is_text(label: Any) -> bool:
    return isinstance(label, str) and label not in _MISSING and "\0" not in label


def _are_ascending_integers(texts: list[str]) -> bool:
    """Would the library, which takes them as numbers, spell and sort them as they are?"""
    if not all(re.fullmatch(r"0|-?[1-9][0-9]{0,14}", text) for text in texts):
        return False
    return texts == sorted(texts, key=int)


def _labels_from_texts(texts: list[str]) -> np.ndarray:
    """As pandas would read them from a file."""
    if [text.lower() for text in texts] == ["false", "true"]:
        return np.array([False, True])
    if any("_" in text for text in texts):  # which Python takes within a number
        return np.array(texts)
    for kind in (int, float):
        with suppress(ValueError):
            return np.array([kind(text) for text in texts])
    return np.array(texts)


class Classifier(ClassifierMixin, Supervised):
    def _check_targets(self, y: np.ndarray) -> np.ndarray:
        if len(y) and y.dtype.kind not in "iub":
            check_classification_targets(y)
        return y

    def _fit(self: Any, X: Any, y: Any = None, **roles: Any) -> Any:
        self._drop_model()
        training = self._check_training(X, y, **roles)
        classes = np.unique(training.y)
        if self.comm is not None:
            held = [part for part in gather(self.comm, classes) if len(part)]
            classes = np.unique(np.concatenate(held or [classes]))
        if len(classes) < 2:
            raise ValueError(f"a classifier needs two classes or more, not {len(classes)} class")
        spelt = self._spell_classes(classes.tolist())
        texts = spelt or [str(index) for index in range(len(classes))]
        indices = np.searchsorted(classes, training.y) if len(training.y) else np.empty(0, int)
        are_numbers = all(text.lstrip("-").isdigit() for text in texts)
        training.y = np.array(texts, dtype=float if are_numbers else object)[indices]
        labels = dict(zip(classes.tolist(), texts, strict=True))
        own = self._own_options(training) | self._class_options(labels)
        self._fit_model(training, own, self._listener())
        kept = set(self._model.class_labels())
        if are_numbers:
            kept = {str(int(float(text))) for text in kept}
        self.classes_ = classes[[text in kept for text in texts]]  # some may have had no weight
        if not spelt:
            self._not_saved_because = (
                "the command would read these classes as other numbers or as missing, and so "
                "predict other labels from the file; fit whole numbers or words"
            )
        self._finish_fit(training)
        return self

    @staticmethod
    def _spell_classes(classes: list[Any]) -> list[str] | None:
        """The labels as the model is to keep them, if it would keep them apart and in order."""
        if all(map(_is_text, classes)):
            keeps_order = any(map(_is_plain_word, classes)) or _are_ascending_integers(classes)
            return classes if keeps_order else None
        if all(isinstance(label, int | float) and abs(label) < 2**53 for label in classes):
            return [str(int(label)) for label in classes]
        return None

    def _class_options(self, texts: dict[Any, str]) -> Options:
        """`texts` has each class's label in the model."""
        return {}

    def _read_schema(self, schema: dict[str, Any]) -> None:
        super()._read_schema(schema)
        self.classes_ = _labels_from_texts(self._model.class_labels())

    def _describe(self, training: Training | None) -> None:
        self.X_fit_ = self._rows_of(training)
        self.dual_coef_ = self._row_coefficients(training)
        self.intercept_ = self._model.offsets()

    def predict(self, X: Any) -> np.ndarray:
        """The class of each row."""
        return self._classes_at(self._outputs(X)[:, 0])

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy over the rows of all ranks."""
        return self._score(accuracy_score, X, y, sample_weight)

    def _classes_at(self, indices: np.ndarray) -> np.ndarray:
        if np.isnan(indices).any():
            raise ValueError("a row with a missing value has no class; fill it in or leave it out")
        return self.classes_[indices.astype(int)]
