"""Python's values as the library's options and tables. Use both inside Context.call()."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from ctypes import byref, c_char_p, c_void_p
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from . import _process
from ._context import OPPOSITES, Context, together
from ._library import library

Options = Mapping[str, Any]


def spell(value: Any) -> str:
    """As the command line takes it."""
    if isinstance(value, str | os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, list | tuple | np.ndarray):
        return ",".join(map(spell, np.ravel(value).tolist()))
    if isinstance(value, float | np.floating):
        return repr(float(value))
    return str(value)


def c_text(text: str) -> bytes:
    if "\0" in text:
        raise ValueError(f"{text!r} holds a null character")
    return text.encode(errors="surrogateescape")


def strided(array: np.ndarray) -> tuple[int, int, int]:
    """The address and strides of aligned doubles; a vector is one column."""
    return array.ctypes.data, array.strides[0] // 8, array.strides[-1] // 8


@dataclass
class Rows:
    """One rank's rows: features without names, or None, and named columns of numbers or text."""

    count: int
    features: Any = None
    columns: dict[str, np.ndarray] = field(default_factory=dict)


def _set_options(context: Context, handle: c_void_p, options: Options) -> None:
    if _process.threads_are_lost:
        options = {**options, "threads": 1}
    for name, value in options.items():
        if value is None:
            continue
        option = name.rstrip("_").replace("_", "-")
        text = None
        if not isinstance(value, bool | np.bool_):
            text = c_text(spell(value))
        elif not value:
            if name not in OPPOSITES:
                continue
            option = OPPOSITES[name]
        context.check(library.mercer_options_set(handle, c_text(option), text))


def _fill_table(context: Context, table: c_void_p, rows: Rows, borrowed: list[Any]) -> None:
    def lend(array: Any, dtype: type, order: Any = "K") -> np.ndarray:
        array = np.asarray(array, dtype, order)
        borrowed.append(array if array.flags.aligned else array.copy())
        return borrowed[-1]

    features = rows.features
    if sparse.issparse(features):
        if not features.has_canonical_format:
            features = features.copy()
            features.sum_duplicates()
        status = library.mercer_table_set_sparse_features(
            table,
            features.shape[1],
            lend(features.indptr, np.int64, "C").ctypes.data,
            lend(features.indices, np.int64, "C").ctypes.data,
            lend(features.data, float, "C").ctypes.data,
        )
        context.check(status)
    elif features is not None:
        values = strided(lend(features, float))
        context.check(library.mercer_table_set_features(table, features.shape[1], *values))
    for name, column in rows.columns.items():
        if column.dtype.kind in "OU":
            borrowed.append((c_char_p * len(column))(*(c_text(str(cell)) for cell in column)))
            context.check(library.mercer_table_add_text(table, c_text(name), borrowed[-1]))
        else:
            values = strided(lend(column, float))
            context.check(library.mercer_table_add(table, c_text(name), 1, *values))


@contextmanager
def c_options(context: Context, command: str, options: Options) -> Iterator[c_void_p]:
    """Collective. None leaves an option out. True is a flag, and False its opposite, if any."""
    handle = c_void_p()
    try:
        with together(context.comm):
            status = library.mercer_options_create(context.handle, c_text(command), byref(handle))
            context.check(status)
            _set_options(context, handle, options)
        yield handle
    finally:
        library.mercer_options_destroy(handle)


@contextmanager
def c_table(context: Context, rows: Rows) -> Iterator[c_void_p]:
    """Collective. Arrays of doubles are lent as they are, whatever their order."""
    handle = c_void_p()
    borrowed: list[Any] = []
    try:
        with together(context.comm):
            context.check(library.mercer_table_create(context.handle, rows.count, byref(handle)))
            _fill_table(context, handle, rows, borrowed)
        yield handle
    finally:
        library.mercer_table_destroy(handle)
