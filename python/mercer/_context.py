"""The ranks that work together, and how the library's statuses and messages reach Python."""

import json
import re
import sys
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from ctypes import byref, c_void_p
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from . import _process
from ._library import LOG_WARNING, LogCallback, ProgressCallback, Reason, Status, library

T = TypeVar("T")
_ALONE = nullcontext()
_PACKAGE = str(Path(__file__).parent)

# The flags that the command chooses when they are left out, each with the flag that False sets.
OPPOSITES = {"standardize": "no-standardize", "intercept": "no-intercept", "separate": "shared"}

_EXCEPTIONS: dict[int, type[BaseException]] = {
    Reason.MEMORY: MemoryError,
    Reason.FILE: OSError,
    Reason.TIME_LIMIT: TimeoutError,
    Reason.STOP_REQUEST: KeyboardInterrupt,
    Reason.DEVICE: RuntimeError,
}


class MercerWarning(UserWarning):
    """A warning from the library, about the data or the fit."""


def gather(comm: Any, value: T) -> list[T]:
    """Every rank's value, in order."""
    return [value] if comm is None else comm.allgather(value)


def first_row(comm: Any, count: int) -> int:
    """Where this rank's `count` rows start among those of all ranks."""
    if comm is None:
        return 0
    return sum(comm.allgather(count)[: comm.rank])


def concatenate(comm: Any, rows: np.ndarray) -> np.ndarray:
    return rows if comm is None else np.concatenate(comm.allgather(rows))


def together(comm: Any) -> AbstractContextManager[None]:
    """Raises on every rank what the block raises on any, so that none is left waiting."""
    return _ALONE if comm is None else _together(comm)


@contextmanager
def _together(comm: Any) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        kind = KeyboardInterrupt if isinstance(error, KeyboardInterrupt) else ValueError
        comm.allgather((kind, f"{type(error).__name__}: {error}"))
        raise
    for rank, failure in enumerate(comm.allgather(None)):
        if failure is not None:
            kind, message = failure
            raise kind(f"rank {rank} failed with {message}")


def warn(message: str) -> None:
    """Blames the first caller outside this package and contextlib."""
    level = 1
    frame = sys._getframe()
    while frame.f_back:
        is_ours = frame.f_code.co_filename.startswith(_PACKAGE)
        if not is_ours and frame.f_globals["__name__"] != "contextlib":
            break
        level += 1
        frame = frame.f_back
    warnings.warn(message, MercerWarning, stacklevel=level)


class Listener:
    """Takes one call's messages. `names` are the parameters that differ from their options."""

    def __init__(self, verbose: bool = False, names: Mapping[str, str] | None = None) -> None:
        self.verbose = verbose
        self.names = names or {}
        self.adapt: Callable[[str], str] = str  # suits the command's advice to an estimator
        self.warnings: list[str] = []
        self.holds_warnings = False  # for the caller to give, if it keeps the call's result
        self.raised: list[BaseException] = []
        self.phase = b""
        self.shown = 0.0  # when progress was last printed

    def _parameter_for(self, option: str) -> str:
        for flag, opposite in OPPOSITES.items():
            if option == opposite:
                return f"{flag}=False"
        return self.names.get(option, option.replace("-", "_"))

    def reword(self, text: bytes) -> str:
        return re.sub(
            r"(?<![\w-])--(?!help)([a-z][a-z-]*)",
            lambda option: f"`{self._parameter_for(option[1])}`",
            self.adapt(text.decode(errors="replace")),
        )

    def log(self, kind: int, line: bytes) -> None:
        if kind == LOG_WARNING:
            self.warnings.append(self.reword(line))
        elif self.verbose:
            print(self.reword(line), file=sys.stderr, flush=True)

    def progress(self, phase: bytes, fraction: float) -> None:
        if self.verbose and (phase != self.phase or time.monotonic() > self.shown + 1):
            self.phase = phase
            self.shown = time.monotonic()
            print(f"{phase.decode()}: {fraction:.0%}", file=sys.stderr, flush=True)


_listener = Listener()


def _relay(method: Callable[..., None]) -> Callable[..., int]:
    def callback(_user: Any, *arguments: Any) -> int:
        try:
            method(_listener, *arguments)
        except BaseException as error:
            _listener.raised.append(error)
        return len(_listener.raised)

    return callback


_log = LogCallback(_relay(Listener.log))
_progress = ProgressCallback(_relay(Listener.progress))


class Context:
    """A mercer_context on an mpi4py communicator, or on this process alone for None."""

    def __init__(self, comm: Any) -> None:
        if comm is None:
            _process.let_mpi4py_start_mpi()
        self.comm = comm
        self.handle = c_void_p()
        self.rank: int = 0 if comm is None else comm.rank
        self.ranks: int = 1 if comm is None else comm.size
        with _process.exclusive():
            if comm is None:
                status = library.mercer_context_create_alone(byref(self.handle))
            else:
                status = library.mercer_context_create_fortran(comm.py2f(), byref(self.handle))
        if status != Status.OK:
            raise RuntimeError(
                "mercer cannot use MPI; mpi4py must be built with the same one, and below the "
                "thread level 'serialized' only the thread that started it may call mercer"
            )
        _process.destroy_with(self, library.mercer_context_destroy, self.handle, None)
        library.mercer_context_set_log(self.handle, _log, None)
        library.mercer_context_set_progress(self.handle, _progress, None)

    @contextmanager
    def call(self, listener: Listener | None = None) -> Iterator[None]:
        """Surrounds calls of the library. Warnings follow them, as a filter may make one raise."""
        global _listener
        listener = listener or Listener()
        listener.verbose = listener.verbose and self.rank == 0
        with _process.exclusive(), _process.deferred_interrupts(listener.raised):
            _listener = listener
            yield
        with together(self.comm):
            if listener.raised:
                raise listener.raised[0]
            if not listener.holds_warnings:
                for message in listener.warnings:
                    warn(message)

    def check(self, status: int) -> None:
        if status in (Status.OK, Status.NOT_PSD):
            return
        if status == Status.STOPPED and _listener.raised:
            raise _listener.raised[0]
        message = _listener.reword(library.mercer_context_message(self.handle))
        if status == Status.NUMERICAL:
            raise np.linalg.LinAlgError(message)
        if status in (Status.RESOURCE, Status.STOPPED):
            raise _EXCEPTIONS[library.mercer_context_reason(self.handle)](message)
        raise ValueError(message)

    def report(self) -> dict[str, Any]:
        return json.loads(library.mercer_context_report(self.handle))


_alone: Context | None = None


def _is_comm(comm: Any) -> bool:
    mpi = sys.modules.get("mpi4py.MPI")
    return bool(mpi and isinstance(comm, mpi.Intracomm) and comm)


def check_comm(comm: Any) -> None:
    if comm is not None and not _is_comm(comm):
        raise TypeError(f"comm must be an mpi4py intra-communicator or None, not {comm!r}")


@cache
def _shared_type() -> type:
    intracomm = sys.modules["mpi4py.MPI"].Intracomm
    return type("Intracomm", (intracomm,), {"__deepcopy__": lambda self, _memo: self})


def shared_by_copies(comm: Any) -> Any:
    """The same communicator, in a form that `copy.deepcopy` hands on."""
    if not _is_comm(comm) or isinstance(comm, _shared_type()):
        return comm
    return _shared_type()(comm)


def context_for(comm: Any) -> Context:
    """Collective."""
    global _alone
    check_comm(comm)
    if comm is not None:
        return Context(comm)
    _alone = _alone or Context(None)
    return _alone
