"""Parameters and attributes as JSON, and back with their types.

None, truth values, numbers, texts and lists are JSON's own. Anything else is an object with one
key, which names its kind. Only the classes listed here are ever built, so reading runs no code of
the file's choosing."""

import base64
import importlib
import inspect
import math
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import model_selection
from sklearn.gaussian_process import kernels

# Each of these keeps its constructor's arguments as attributes of the same names.
_CLASSES = {
    kind.__name__: kind
    for kind in (
        kernels.ConstantKernel,
        kernels.DotProduct,
        kernels.ExpSineSquared,
        kernels.Exponentiation,
        kernels.Matern,
        kernels.Product,
        kernels.RationalQuadratic,
        kernels.RBF,
        kernels.Sum,
        kernels.WhiteKernel,
        model_selection.GroupKFold,
        model_selection.KFold,
        model_selection.LeaveOneGroupOut,
        model_selection.LeaveOneOut,
        model_selection.PredefinedSplit,
        model_selection.StratifiedGroupKFold,
        model_selection.StratifiedKFold,
    )
}


def _encode_array(array: np.ndarray) -> dict[str, Any]:
    if array.dtype.kind == "O":
        return {"objects": [array.shape, encode(array.ravel().tolist())]}
    return {"array": [array.shape, array.dtype.str, base64.b64encode(array.tobytes()).decode()]}


def _encode_object(value: Any) -> dict[str, Any]:
    kind = type(value)
    pandas = sys.modules.get("pandas")
    if kind in _CLASSES.values():
        arguments = {name: getattr(value, name) for name in inspect.signature(kind).parameters}
        return {"object": [kind.__name__, encode(arguments)]}
    if (
        kind is np.random.RandomState
        and value.get_state(legacy=False)["bit_generator"] == "MT19937"
    ):
        return {"random_state": [encode(value.get_state())]}
    if kind in (sparse.csr_matrix, sparse.csr_array):
        parts = value.data, value.indices, value.indptr
        return {kind.__name__: [encode(parts), encode(value.shape)]}
    if pandas and kind is pandas.Series:
        return {"series": encode([value.to_numpy(), value.index.to_numpy(), value.name])}
    raise TypeError(f"a model file cannot keep a {kind.__name__}")


def encode(value: Any) -> Any:
    """Raises a TypeError for what `decode` could not give back."""
    if isinstance(value, np.ndarray):
        return _encode_array(value)
    if isinstance(value, np.generic):
        return {"scalar": [_encode_array(np.asarray(value))]}
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": [repr(value)]}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list):
        return [encode(item) for item in value]
    if isinstance(value, tuple):
        return {"tuple": encode(list(value))}
    if isinstance(value, range):
        return {"range": [value.start, value.stop, value.step]}
    if isinstance(value, Mapping):
        return {"dict": [[encode(key), encode(item)] for key, item in value.items()]}
    if isinstance(value, Path):
        return {"path": [str(value)]}
    return _encode_object(value)


def _decode_array(shape: list[int], dtype: str, text: str) -> np.ndarray:
    return np.frombuffer(base64.b64decode(text), dtype).reshape(shape).copy()


def _decode_objects(shape: list[int], items: list[Any]) -> np.ndarray:
    return np.fromiter(items, object, len(items)).reshape(shape)


def _decode_random_state(state: tuple[Any, ...]) -> np.random.RandomState:
    generator = np.random.RandomState()
    generator.set_state(state)
    return generator


def _decode_series(values: np.ndarray, index: np.ndarray, name: Any) -> Any:
    return importlib.import_module("pandas").Series(values, index, name=name)


_DECODERS: dict[str, Callable[..., Any]] = {
    "array": _decode_array,
    "csr_array": sparse.csr_array,
    "csr_matrix": sparse.csr_matrix,
    "dict": lambda *pairs: dict(pairs),
    "float": float,
    "object": lambda name, arguments: _CLASSES[name](**arguments),
    "objects": _decode_objects,
    "path": Path,
    "random_state": _decode_random_state,
    "range": range,
    "scalar": lambda array: array[()],
    "series": _decode_series,
    "tuple": lambda *items: items,
}


def decode(value: Any) -> Any:
    """Raises a KeyError for a kind or a class that is not listed."""
    if isinstance(value, list):
        return [decode(item) for item in value]
    if isinstance(value, dict):
        ((kind, parts),) = value.items()
        return _DECODERS[kind](*decode(parts))
    return value
