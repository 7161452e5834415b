"""What all calls in one process share: a lock, the release of handles, and signals."""

import importlib
import importlib.util
import multiprocessing
import os
import signal
import sys
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

# The BLACS and HDF5 keep global state, so the library serves one thread at a time.
_lock = threading.Lock()
_garbage: deque[tuple[Callable[[Any], None], Any, object]] = deque()
_used = False

# GNU OpenMP's threads do not survive fork(), and a child that asks for them waits for ever.
threads_are_lost = False


def _after_fork() -> None:
    global _lock, threads_are_lost
    _lock = threading.Lock()
    threads_are_lost = _used


os.register_at_fork(after_in_child=_after_fork)


def mpi_has_ended() -> bool:
    mpi = sys.modules.get("mpi4py.MPI")
    return mpi is not None and mpi.Is_finalized()


def _mpi_admits_this_thread() -> bool:
    mpi = sys.modules.get("mpi4py.MPI")
    if mpi is None or not mpi.Is_initialized() or mpi.Is_finalized():
        return True
    return mpi.Query_thread() >= mpi.THREAD_SERIALIZED or mpi.Is_thread_main()


def _collect() -> None:
    """Destroying a handle calls MPI, so garbage may have to wait for the thread that started it."""
    while _garbage and _mpi_admits_this_thread() and _lock.acquire(blocking=False):
        try:
            if _garbage:
                destroy, handle, _parent = _garbage.popleft()
                if not mpi_has_ended():
                    destroy(handle)
        finally:
            _lock.release()


def _discard(destroy: Callable[[Any], None], handle: Any, parent: object) -> None:
    _garbage.append((destroy, handle, parent))
    _collect()


def destroy_with(
    owner: object, destroy: Callable[[Any], None], handle: Any, parent: object
) -> None:
    """Destroys the handle once its owner is garbage, and before its parent can be.

    The collector may run in the middle of a call, so the handle waits until none is running.
    Destroying waits for no other rank, and is left to the system at exit."""
    weakref.finalize(owner, _discard, destroy, handle, parent).atexit = False  # type: ignore[misc]


@contextmanager
def exclusive() -> Iterator[None]:
    global _used
    if mpi_has_ended():
        raise RuntimeError("MPI has been finalised, and mercer cannot run after that")
    try:
        with _lock:
            _used = True
            yield
    finally:
        _collect()


@contextmanager
def deferred_interrupts(raised: list[BaseException]) -> Iterator[None]:
    """Collects what Ctrl-C's handler raises, which ctypes would print and drop in a callback."""
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return

    def defer(number: int, frame: Any) -> None:
        try:
            handler(number, frame)
        except BaseException as error:
            raised.append(error)

    signal.signal(signal.SIGINT, defer)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def let_mpi4py_start_mpi() -> None:
    """Under a launcher, MPI must not start alone: a later COMM_WORLD would have a single rank.

    A pool's workers inherit the launcher's variables, but are no ranks of its job."""
    if (
        any(name in os.environ for name in ("OMPI_COMM_WORLD_SIZE", "PMIX_RANK", "PMI_RANK"))
        and multiprocessing.parent_process() is None
        and importlib.util.find_spec("mpi4py")
    ):
        importlib.import_module("mpi4py.MPI")
