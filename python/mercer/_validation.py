"""Checks of arrays and parameters, in scikit-learn's words and across its versions."""

import inspect
import numbers
from typing import Any

import numpy as np
from sklearn.utils import check_array, check_random_state, validation

_FINITE = next(
    name
    for name in ("ensure_all_finite", "force_all_finite")
    if name in inspect.signature(check_array).parameters
)


def validate_data(estimator: Any, *arrays: Any, allow_nan: bool, **checks: Any) -> Any:
    checks[_FINITE] = "allow-nan" if allow_nan else True
    if hasattr(validation, "validate_data"):
        return validation.validate_data(estimator, *arrays, **checks)
    return estimator._validate_data(*arrays, **checks)


def per_row(values: Any, name: str, count: int) -> np.ndarray:
    """A number for each row, from one for all if need be."""
    if isinstance(values, numbers.Real):
        values = [values]
    else:
        values = check_array(values, ensure_2d=False, ensure_min_samples=0, input_name=name)
        if values.shape != (count,):
            raise ValueError(f"{name}.shape == {values.shape}, expected {(count,)}")
    return np.broadcast_to(np.asarray(values, float), count)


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
