"""Checks of arrays and parameters, in scikit-learn's words and across its versions."""

import inspect
import math
import numbers
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array, check_random_state, validation

_MANY = 100_000

_FINITE = next(
    name
    for name in ("ensure_all_finite", "force_all_finite")
    if name in inspect.signature(check_array).parameters
)


def _is_finite(values: np.ndarray) -> bool:
    if values.dtype.kind != "f":
        return values.dtype.kind in "iub"
    if values.size < _MANY:
        return bool(np.isfinite(values).all())
    with np.errstate(all="ignore"):  # a sum that overflows is left to scikit-learn
        return math.isfinite(values.sum())


def is_plain_matrix(X: Any) -> bool:
    """Would scikit-learn's checks, which take longer than a small call, leave X as it is?"""
    is_dense = type(X) is np.ndarray
    if not is_dense and type(X) not in (sparse.csr_matrix, sparse.csr_array):
        return False
    is_matrix = X.ndim == 2 and X.dtype.kind == "f" and 0 not in X.shape
    return is_matrix and _is_finite(X if is_dense else X.data)


def is_plain_column(values: Any, count: int) -> bool:
    return type(values) is np.ndarray and values.shape == (count,) and _is_finite(values)


def as_doubles(X: Any) -> Any:
    return X if X.dtype == np.float64 else X.astype(np.float64)


def _is_plain_call(estimator: Any, X: Any, *y: Any, reset: bool = True, **_: Any) -> bool:
    if hasattr(estimator, "feature_names_in_") or not is_plain_matrix(X):
        return False
    if y and not is_plain_column(y[0], X.shape[0]):
        return False
    return reset or X.shape[1] == estimator.n_features_in_


def validate_data(estimator: Any, X: Any, *y: Any, allow_nan: bool, **checks: Any) -> Any:
    """X as doubles, dense or in compressed rows; and y too, if it is given."""
    if _is_plain_call(estimator, X, *y, **checks):
        estimator.n_features_in_ = X.shape[1]
        return (as_doubles(X), *y) if y else as_doubles(X)
    checks |= {"accept_sparse": "csr", "dtype": np.float64}
    checks[_FINITE] = "allow-nan" if allow_nan else True
    if hasattr(validation, "validate_data"):
        return validation.validate_data(estimator, X, *y, **checks)
    return estimator._validate_data(X, *y, **checks)


def per_row(values: Any, name: str, count: int) -> np.ndarray:
    """A number for each row, from one for all if need be."""
    if isinstance(values, numbers.Real):
        return np.full(count, values, float)
    if not is_plain_column(values, count):
        values = check_array(values, ensure_2d=False, ensure_min_samples=0, input_name=name)
        if values.shape != (count,):
            raise ValueError(f"{name}.shape == {values.shape}, expected {(count,)}")
    return np.asarray(values, float)


def days(dates: np.ndarray) -> np.ndarray:
    return (dates - np.datetime64("1970")) / np.timedelta64(1, "D")


def cells(column: Any, dated: bool, levels: list[str]) -> np.ndarray:
    """A frame's column as its training cells were read: numbers, days since 1970, or text.

    Dates that a fit took from a frame were counted in their own unit, as scikit-learn has it."""
    if column.dtype.kind in "iuf":
        return column.to_numpy(float, na_value=np.nan)
    if column.dtype.kind == "M" and dated:
        return days(column.to_numpy("datetime64[us]"))
    if column.dtype.kind == "M":
        return np.where(column.isna(), np.nan, column.values.astype(np.int64))
    spelt = {level.lower(): level for level in levels}
    truths = column.dtype.kind in "bO" and all(
        isinstance(value, bool | np.bool_) for value in column.dropna()
    )
    if truths and spelt.keys() & {"true", "false"}:
        words = {False: spelt.get("false", "False"), True: spelt.get("true", "True")}
        column = column.astype(object).map(words)
    elif truths:
        return np.where(column.isna(), np.nan, column.to_numpy(object)).astype(float)
    return np.where(column.isna(), "", column.to_numpy(object))


def seed_from(random_state: Any) -> int | None:
    """None leaves the library's seed of 0, so that ranks agree and runs repeat."""
    if random_state is None:
        return None
    if isinstance(random_state, numbers.Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31))


def require(estimator: Any, name: str, *supported: Any, cure: str = "") -> None:
    """Refuses a parameter of scikit-learn's with a value that has no counterpart here."""
    value = getattr(estimator, name)
    if value not in supported:
        cure = cure or "use " + " or ".join(map(repr, supported))
        raise ValueError(
            f"{name}={value!r} is not supported by mercer's {type(estimator).__name__}; {cure}"
        )
