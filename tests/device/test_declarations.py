"""src/device/cuda/api.h against the toolkit's own headers, in the folder MERCER_CUDA_HEADERS."""

import os
import re
import subprocess
from pathlib import Path

import pytest

API = Path(__file__).resolve().parents[2] / "src" / "device" / "cuda" / "api.h"

PREFIXES = {
    "ERROR_": "CUDA_",
    "MEMORYTYPE_": "CU_",
    "ATTRIBUTE_": "CU_DEVICE_",
    "OP_": "CUBLAS_",
    "FILL_": "CUBLAS_",
    "DIAG_": "CUBLAS_",
    "R_": "CUDA_",
    "EIG_": "CUSOLVER_",
}
RENAMED = {
    "NVRTC_INVALID_OPTION": "NVRTC_ERROR_INVALID_OPTION",
    "SIDE_MODE_LEFT": "CUBLAS_SIDE_LEFT",
    "SIDE_MODE_RIGHT": "CUBLAS_SIDE_RIGHT",
    "UUID_BYTES": "sizeof(CUuuid)",
}
FIELDS = {"x": "XInBytes", "y": "Y", "memory_type": "MemoryType", "host": "Host"}
FIELDS |= {"device": "Device", "array": "Array", "pitch": "Pitch"}

# Two functions are called alike if their arguments have the same sizes, and none is a float. So
# must be what two typed pointers point to.
CHECK = """
#include <cublas_v2.h>
#include <cuda.h>
#include <cusolverDn.h>
#include <nvrtc.h>
#include <cstddef>
#include <type_traits>
#include "api.h"

template <class Ours, class Theirs> constexpr bool same() {
    using Target = std::remove_cv_t<std::remove_pointer_t<Ours>>;
    if constexpr (std::is_pointer_v<Ours> && !std::is_void_v<Target>)
        return same<Target, std::remove_cv_t<std::remove_pointer_t<Theirs>>>();
    else
        return sizeof(Ours) == sizeof(Theirs) && !std::is_floating_point_v<Theirs>;
}

template <class Status, class... Ours, class... Theirs>
constexpr bool alike(int (*)(Ours...), Status (*)(Theirs...)) {
    return sizeof(Status) == sizeof(int) && (same<Ours, Theirs>() && ...);
}

#define CHECK(name, ...) static_assert(alike((int (*)(__VA_ARGS__))0, &name), #name);
CUDA_FUNCTIONS(CHECK)
static_assert(offsetof(copy_2d, width) == offsetof(CUDA_MEMCPY2D, WidthInBytes));
static_assert(offsetof(copy_2d, height) == offsetof(CUDA_MEMCPY2D, Height));
"""


def toolkit_name(name):
    known = (prefix + name for start, prefix in PREFIXES.items() if name.startswith(start))
    return RENAMED.get(name) or next(known)


def compare(folder, text):
    headers = os.environ.get("MERCER_CUDA_HEADERS")
    if not headers:
        pytest.skip("MERCER_CUDA_HEADERS is not set; scripts/gpu.sh fetch prints such a folder")
    constants = re.findall(r"\b([A-Z][A-Z0-9_]+) = \d", text)
    assert "ATTRIBUTE_CLOCK_RATE" in constants
    equal = [(f"(int){name}", f"(int){toolkit_name(name)}") for name in constants]
    equal += [
        (f"offsetof(copy_2d, {end}.{ours})", f"offsetof(CUDA_MEMCPY2D, {prefix}{theirs})")
        for end, prefix in (("from", "src"), ("to", "dst"))
        for ours, theirs in FIELDS.items()
    ]
    (folder / "api.h").write_text(text)
    (folder / "check.cc").write_text(
        CHECK + "".join(f"static_assert({a} == {b});\n" for a, b in equal)
    )
    command = ["c++", "-std=c++17", "-fsyntax-only", "-w", f"-I{headers}", folder / "check.cc"]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_the_declarations_are_the_toolkits(tmp_path):
    checked = compare(tmp_path, API.read_text())
    assert checked.returncode == 0, checked.stderr


@pytest.mark.parametrize(
    ("right", "wrong"),
    [("cuMemGetInfo_v2, size_t *", "cuMemGetInfo_v2, int *"), ("OP_T = 1", "OP_T = 2")],
)
def test_a_wrong_declaration_shows(tmp_path, right, wrong):
    checked = compare(tmp_path, API.read_text().replace(right, wrong))
    assert "static assertion failed" in checked.stderr.replace("static_assert", "static assertion")
