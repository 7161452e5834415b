"""A mercer_model. With a communicator, all that is not marked as this rank's is collective."""

import json
import os
from collections.abc import Callable
from ctypes import byref, c_char, c_int64, c_void_p
from typing import Any

import numpy as np
from scipy import sparse

from . import _process
from ._arguments import Options, Rows, c_options, c_table, c_text, strided
from ._context import Context, Listener, concatenate, context_for, gather, together
from ._library import Size, library

StrPath = str | os.PathLike[str]


class Model:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.handle = c_void_p()
        self.options: Options | None = None  # those that it was last told to predict with
        _process.destroy_with(self, library.mercer_model_destroy, self.handle, context)

    @classmethod
    def fit(
        cls, comm: Any, command: str, options: Options, rows: Rows, listener: Listener
    ) -> tuple["Model", dict[str, Any]]:
        """Also gives the report."""
        context = context_for(comm)
        model = cls(context)
        with (
            context.call(listener),
            c_options(context, command, options) as settings,
            c_table(context, rows) as table,
        ):
            context.check(library.mercer_model_fit(settings, table, byref(model.handle)))
            report = context.report()
        return model, report

    @classmethod
    def load(cls, comm: Any, path: StrPath) -> "Model":
        context = context_for(comm)
        model = cls(context)
        with together(comm):
            os.stat(path)
        with context.call():
            name = os.fsencode(path)
            context.check(library.mercer_model_load(context.handle, name, byref(model.handle)))
        return model

    def save(self, path: StrPath, attachment: str) -> None:
        with self.context.call():
            with together(self.context.comm):
                status = library.mercer_model_set_attachment(self.handle, c_text(attachment))
                self.context.check(status)
            self.context.check(library.mercer_model_save(self.handle, c_text(os.fspath(path))))

    def __getstate__(self) -> bytes:
        if self.context.ranks > 1:
            raise TypeError(
                "a model on several ranks cannot be pickled or copied, as each holds a part of it; "
                "call save() on all of them"
            )
        address, size = c_void_p(), c_int64()
        with self.context.call():
            status = library.mercer_model_save_buffer(self.handle, byref(address), byref(size))
            self.context.check(status)
            try:
                return (c_char * size.value).from_address(address.value or 0).raw
            finally:
                library.mercer_buffer_destroy(address)

    def __setstate__(self, image: bytes) -> None:
        Model.__init__(self, context_for(None))
        with self.context.call():
            self.context.check(
                library.mercer_model_load_buffer(
                    self.context.handle, image, len(image), byref(self.handle)
                )
            )

    def _apply(
        self,
        function: Callable[..., int],
        width: Callable[[], int],
        rows: Rows,
        options: Options,
        listener: Listener,
    ) -> np.ndarray:
        context = self.context
        with context.call(listener), c_table(context, rows) as table:
            if context.ranks > 1 or options != self.options:
                with c_options(context, "predict", options) as settings:
                    context.check(library.mercer_model_set_options(self.handle, settings))
                self.options = options
            with together(context.comm):
                values = np.empty((rows.count, width()))
            context.check(function(self.handle, table, *strided(values)))
        return values

    def predict(self, rows: Rows, options: Options, listener: Listener) -> np.ndarray:
        """The command's output columns."""

        def width() -> int:  # the options may change it
            return library.mercer_model_output_count(self.handle)

        return self._apply(library.mercer_model_predict, width, rows, options, listener)

    def decisions(self, rows: Rows, options: Options, listener: Listener) -> np.ndarray:
        width = self.size(Size.DECISIONS)
        return self._apply(library.mercer_model_decisions, lambda: width, rows, options, listener)

    def covariance(self, rows: Rows, options: Options, listener: Listener) -> np.ndarray:
        total = sum(gather(self.context.comm, rows.count))
        return self._apply(library.mercer_model_covariance, lambda: total, rows, options, listener)

    def size(self, which: Size) -> int:
        """This rank's."""
        return library.mercer_model_size(self.handle, which)

    def class_labels(self) -> list[str]:
        """This rank's."""
        indices = range(self.size(Size.CLASSES))
        return [library.mercer_model_class_label(self.handle, i).decode() for i in indices]

    def metadata(self) -> dict[str, Any]:
        """This rank's."""
        with _process.exclusive():
            return json.loads(library.mercer_model_metadata(self.handle))

    def attachment(self) -> bytes | None:
        """This rank's."""
        with _process.exclusive():
            return library.mercer_model_attachment(self.handle)

    def _read(self, function: Callable[..., int], *arguments: int) -> None:
        with _process.exclusive():
            self.context.check(function(self.handle, *arguments))

    def offsets(self) -> np.ndarray:
        """This rank's."""
        offsets = np.empty(self.size(Size.DECISIONS))
        self._read(library.mercer_model_offsets, offsets.ctypes.data)
        return offsets

    def own_centers(self) -> Any:
        """This rank's share of the centres."""
        shape = self.size(Size.OWN_CENTERS), self.size(Size.FEATURES)
        entries = self.size(Size.OWN_ENTRIES)
        if entries < 0:
            centers = np.empty(shape)
            self._read(library.mercer_model_centers, *strided(centers))
            return centers
        starts = np.empty(shape[0] + 1, np.int64)
        indices = np.empty(entries, np.int64)
        values = np.empty(entries)
        addresses = starts.ctypes.data, indices.ctypes.data, values.ctypes.data
        self._read(library.mercer_model_sparse_centers, *addresses)
        return sparse.csr_matrix((values, indices, starts), shape=shape)

    def coefficients(self) -> np.ndarray:
        values = np.empty((self.size(Size.OWN_CENTERS), self.size(Size.FUNCTIONS)))
        self._read(library.mercer_model_coefficients, *strided(values))
        return concatenate(self.context.comm, values)

    def _per_center(self, function: Callable[..., int]) -> np.ndarray:
        values = np.empty(self.size(Size.OWN_CENTERS), np.int64)
        self._read(function, values.ctypes.data)
        return concatenate(self.context.comm, values)

    def center_rows(self) -> np.ndarray:
        return self._per_center(library.mercer_model_center_rows)

    def center_classes(self) -> np.ndarray:
        return self._per_center(library.mercer_model_center_classes)


def run_table(
    comm: Any, command: str, options: Options, rows: Rows, listener: Listener
) -> tuple[np.ndarray, dict[str, Any]]:
    """For the commands that make no model: a number for each row, and the report."""
    context = context_for(comm)
    outputs = np.empty(rows.count)
    with (
        context.call(listener),
        c_options(context, command, options) as settings,
        c_table(context, rows) as table,
    ):
        context.check(library.mercer_run_table(settings, table, *strided(outputs)))
        report = context.report()
    return outputs, report
