"""The package as a guest in a process: signals, threads, forks and memory."""

import ctypes
import gc
import multiprocessing
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_info, threadpool_limits

import mercer

ROWS = np.random.default_rng(0).normal(size=(1500, 6))


def small_fit(threads=None):
    X = ROWS[:300]
    return mercer.KernelRidge(kernel="rbf", threads=threads).fit(X, X[:, 0]).predict(X)


def long_fit(**options):
    """Takes many seconds."""
    kernel = "matern(l=[3,3,3,3,3,3])"
    search = mercer.GaussianProcessRegressor(kernel, noise=0.1, threads=1, options=options)
    search.fit(ROWS, np.sin(ROWS.prod(axis=1)))


def test_ctrl_c_stops_a_fit_while_other_threads_run():
    ticks = []

    def interrupt():
        while len(ticks) < 30:
            ticks.append(time.process_time())
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGINT)

    expected = small_fit()
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    thread = threading.Thread(target=interrupt)
    thread.start()
    with pytest.raises(KeyboardInterrupt) as caught:
        long_fit()
    assert time.process_time() - ticks[-1] < 2
    assert "check" in [entry.name for entry in caught.traceback]  # the library had been running
    thread.join()
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler
    assert_allclose(small_fit(), expected)


def test_a_time_limit_leaves_a_checkpoint(tmp_path):
    with pytest.raises(TimeoutError):
        long_fit(checkpoint=tmp_path / "saved", time_limit="0:00:01")
    assert list((tmp_path / "saved").iterdir())


@pytest.mark.filterwarnings("ignore:.*threads share", "ignore:.*fork:DeprecationWarning")
def test_threads_and_forks_get_the_same_answer():
    with threadpool_limits(3):
        expected = small_fit(threads=2)
        # A BLAS on OpenMP reports the count of its last call.
        pools = [pool for pool in threadpool_info() if pool.get("threading_layer") != "openmp"]
        assert {pool["num_threads"] for pool in pools} == {3}
    with ThreadPoolExecutor(3) as pool:
        answers = list(pool.map(small_fit, [1, 2, 1, 2]))
    with multiprocessing.get_context("fork").Pool(1) as pool:
        answers.append(pool.apply_async(small_fit, [2]).get(timeout=120))
    assert_allclose(answers, [expected] * 5, atol=1e-10)


@pytest.mark.filterwarnings("ignore:.*threads share")
def test_a_threaded_decomposition_beside_numpy():
    """Large enough for the BLAS to take threads, between products inside OpenMP's teams."""
    X = np.random.default_rng(1).normal(size=(900, 40))
    singular = np.linalg.svd(X - X.mean(axis=0), compute_uv=False)
    for solver in "dense", "krylov":
        fitted = mercer.KernelPCA(5, solver=solver, threads=2).fit(X)
        assert_allclose(fitted.eigenvalues_, singular[:5] ** 2, rtol=1e-8)


class Mallinfo(ctypes.Structure):
    _fields_ = (("fields", ctypes.c_size_t * 10),)


def allocated_bytes():
    """Those in use on the heap and in malloc's own mappings."""
    gc.collect()
    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = Mallinfo
    fields = mallinfo().fields
    return fields[4] + fields[7]


def test_a_thousand_fits_take_no_more_memory():
    X, y = ROWS[:30], np.arange(30) % 3
    estimators = [
        mercer.KernelRidge(kernel="rbf"),
        mercer.GaussianProcessRegressor(optimizer=None),
        mercer.SVC(),
        mercer.KernelLogisticRegression(),
        mercer.KernelRidge(kernel="rbf(l=-1)"),
    ]

    def measure_after(rounds):
        for _ in range(rounds):
            for estimator in estimators[:-1]:
                estimator.fit(X, y).predict(X)
            with pytest.raises(ValueError, match="rbf"):
                estimators[-1].fit(X, y)
        with open("/proc/self/statm") as statm:
            resident = int(statm.read().split()[1]) * os.sysconf("SC_PAGESIZE")
        return np.array([allocated_bytes(), resident, len(os.listdir("/proc/self/fd"))])

    before = measure_after(20)
    heap, resident, files = measure_after(200) - before
    assert heap < 16_000  # half of the smallest allocation for each fit
    assert resident < 2**20
    assert files == 0
