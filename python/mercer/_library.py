"""The functions of mercer.h, through ctypes, which releases the GIL around each call."""

import ctypes
from ctypes import CFUNCTYPE, c_char_p, c_double, c_int, c_int64, c_void_p
from enum import IntEnum
from pathlib import Path
from typing import Any


class Status(IntEnum):
    OK = 0
    NOT_PSD = 1
    USAGE = 2
    INPUT = 3
    NUMERICAL = 4
    RESOURCE = 5
    STOPPED = 75


class Reason(IntEnum):
    NONE = 0
    MEMORY = 1
    FILE = 2
    TIME_LIMIT = 3
    STOP_REQUEST = 4
    DEVICE = 5


class Size(IntEnum):
    FEATURES = 0
    FUNCTIONS = 1
    DECISIONS = 2
    CLASSES = 3
    CENTERS = 4
    OWN_CENTERS = 5
    OWN_ENTRIES = 6


LOG_WARNING = 2

LogCallback = CFUNCTYPE(None, c_void_p, c_int, c_char_p)
ProgressCallback = CFUNCTYPE(c_int, c_void_p, c_char_p, c_double)

# Each function's result and arguments. A status is an int, and a handle or an array a pointer.
_SIGNATURES: dict[str, tuple[Any, list[Any]]] = {
    "version": (c_char_p, []),
    "context_create_alone": (c_int, [c_void_p]),
    "context_create_fortran": (c_int, [c_int, c_void_p]),
    "context_destroy": (None, [c_void_p]),
    "context_message": (c_char_p, [c_void_p]),
    "context_reason": (c_int, [c_void_p]),
    "context_report": (c_char_p, [c_void_p]),
    "context_set_log": (None, [c_void_p, c_void_p, c_void_p]),
    "context_set_progress": (None, [c_void_p, c_void_p, c_void_p]),
    "options_create": (c_int, [c_void_p, c_char_p, c_void_p]),
    "options_set": (c_int, [c_void_p, c_char_p, c_char_p]),
    "options_destroy": (None, [c_void_p]),
    "table_create": (c_int, [c_void_p, c_int64, c_void_p]),
    "table_add": (c_int, [c_void_p, c_char_p, c_int64, c_void_p, c_int64, c_int64]),
    "table_add_text": (c_int, [c_void_p, c_char_p, c_void_p]),
    "table_set_features": (c_int, [c_void_p, c_int64, c_void_p, c_int64, c_int64]),
    "table_set_sparse_features": (c_int, [c_void_p, c_int64, c_void_p, c_void_p, c_void_p]),
    "table_destroy": (None, [c_void_p]),
    "model_fit": (c_int, [c_void_p, c_void_p, c_void_p]),
    "model_load": (c_int, [c_void_p, c_char_p, c_void_p]),
    "model_load_buffer": (c_int, [c_void_p, c_char_p, c_int64, c_void_p]),
    "model_save": (c_int, [c_void_p, c_char_p]),
    "model_save_buffer": (c_int, [c_void_p, c_void_p, c_void_p]),
    "buffer_destroy": (None, [c_void_p]),
    "model_destroy": (None, [c_void_p]),
    "model_set_attachment": (c_int, [c_void_p, c_char_p]),
    "model_attachment": (c_char_p, [c_void_p]),
    "model_set_options": (c_int, [c_void_p, c_void_p]),
    "model_output_count": (c_int64, [c_void_p]),
    "model_class_label": (c_char_p, [c_void_p, c_int64]),
    "model_predict": (c_int, [c_void_p, c_void_p, c_void_p, c_int64, c_int64]),
    "model_decisions": (c_int, [c_void_p, c_void_p, c_void_p, c_int64, c_int64]),
    "model_covariance": (c_int, [c_void_p, c_void_p, c_void_p, c_int64, c_int64]),
    "model_size": (c_int64, [c_void_p, c_int]),
    "model_coefficients": (c_int, [c_void_p, c_void_p, c_int64, c_int64]),
    "model_offsets": (c_int, [c_void_p, c_void_p]),
    "model_centers": (c_int, [c_void_p, c_void_p, c_int64, c_int64]),
    "model_sparse_centers": (c_int, [c_void_p, c_void_p, c_void_p, c_void_p]),
    "model_center_rows": (c_int, [c_void_p, c_void_p]),
    "model_center_classes": (c_int, [c_void_p, c_void_p]),
    "model_metadata": (c_char_p, [c_void_p]),
    "run": (c_int, [c_void_p, c_int64, c_void_p]),
    "run_table": (c_int, [c_void_p, c_void_p, c_void_p, c_int64, c_int64]),
}

library = ctypes.CDLL(str(Path(__file__).with_name("libmercer.so")))
for _name, (_result, _arguments) in _SIGNATURES.items():
    _function = getattr(library, f"mercer_{_name}")
    _function.restype = _result
    _function.argtypes = _arguments
