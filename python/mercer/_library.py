"""The functions of mercer.h, through ctypes, which releases the GIL around each call."""

import ctypes
from ctypes import CFUNCTYPE, c_char_p, c_double, c_int, c_int64, c_void_p
from enum import IntEnum
from pathlib import Path


class Status(IntEnum):
    OK = 0
    NOT_PSD = 1
    USAGE = 2
    INPUT = 3
    NUMERICAL = 4
    RESOURCE = 5
    STOPPED = 75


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

# The result, then the arguments: a status or other int, an int64_t, text, a pointer, or nothing.
_TYPES = {"i": c_int, "l": c_int64, "t": c_char_p, "p": c_void_p, "-": None}
_SIGNATURES = {
    "version": "t",
    "context_create_alone": "ip",
    "context_create_fortran": "iip",
    "context_destroy": "-p",
    "context_message": "tp",
    "context_report": "tp",
    "context_set_log": "-ppp",
    "context_set_progress": "-ppp",
    "options_create": "iptp",
    "options_set": "iptt",
    "options_destroy": "-p",
    "table_create": "iplp",
    "table_add": "iptlpll",
    "table_add_text": "iptp",
    "table_set_features": "iplpll",
    "table_set_sparse_features": "iplppp",
    "table_destroy": "-p",
    "model_fit": "ippp",
    "model_load": "iptp",
    "model_load_buffer": "iptlp",
    "model_save": "ipt",
    "model_save_buffer": "ippp",
    "buffer_destroy": "-p",
    "model_destroy": "-p",
    "model_set_attachment": "ipt",
    "model_attachment": "tp",
    "model_set_options": "ipp",
    "model_output_count": "lp",
    "model_class_label": "tpl",
    "model_predict": "ipppll",
    "model_decisions": "ipppll",
    "model_covariance": "ipppll",
    "model_size": "lpi",
    "model_coefficients": "ippll",
    "model_offsets": "ipp",
    "model_centers": "ippll",
    "model_sparse_centers": "ipppp",
    "model_center_rows": "ipp",
    "model_center_classes": "ipp",
    "model_metadata": "tp",
    "run": "iplp",
    "run_table": "ipppll",
}

library = ctypes.CDLL(str(Path(__file__).with_name("libmercer.so")))
for _name, _letters in _SIGNATURES.items():
    _function = getattr(library, f"mercer_{_name}")
    _function.restype, *_arguments = (_TYPES[letter] for letter in _letters)
    _function.argtypes = _arguments
