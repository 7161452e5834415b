"""What is no estimator: loading, `psd`, `gram`, and whole commands."""

from ctypes import c_char_p
from typing import Any

import numpy as np
from sklearn.utils import check_array

from ._arguments import Rows, c_options, c_text, spell
from ._base import SMALL, ModelEstimator
from ._context import Listener, check_comm, context_for, together
from ._decomposition import KernelPCA, MercerDecomposition
from ._density import KernelDensity
from ._gaussian_process import GaussianProcessRegressor
from ._library import Size, library
from ._losses import (
    KernelDiscriminantAnalysis,
    KernelHuberRegressor,
    KernelLogisticRegression,
    KernelQuantileRegressor,
)
from ._model import Model, StrPath, run_table
from ._ridge import KernelRidge, KernelRidgeClassifier, KernelRidgeCV
from ._saved import restore, state_in
from ._svm import SVC, SVR, OneClassSVM
from ._validation import is_plain_matrix

_LOADED: tuple[type[ModelEstimator], ...] = (
    KernelRidge,
    GaussianProcessRegressor,
    SVC,
    SVR,
    OneClassSVM,
    KernelLogisticRegression,
    KernelHuberRegressor,
    KernelQuantileRegressor,
    KernelDiscriminantAnalysis,
    KernelPCA,
    MercerDecomposition,
    KernelDensity,
)


def load(path: StrPath, *, comm: Any = None) -> Any:
    """The fitted estimator in a file from `save` or from the command's --model.

    After `save` it has the parameters, attributes and answers that it had. For the command's file,
    its kernel is the resolved expression, and `report_` has the figures that the file keeps."""
    model = Model.load(comm, path)
    state = state_in(model)
    if state is not None:
        kinds = (*_LOADED, KernelRidgeClassifier, KernelRidgeCV)
        return restore({kind.__name__: kind for kind in kinds}, model, state)
    metadata = model.metadata()
    kind = {estimator._command: estimator for estimator in _LOADED}[metadata["command"]]
    if kind is KernelRidge and model.size(Size.CLASSES):
        kind = KernelRidgeClassifier
    return kind._from_model(model, metadata)


def _rows(X: Any, comm: Any) -> Rows:
    check_comm(comm)
    with together(comm):
        if not is_plain_matrix(X):
            X = check_array(X, "csr", dtype=np.float64, ensure_min_samples=int(comm is None))
    return Rows(X.shape[0], X)


def check_psd(
    X: Any, *, kernel: str, comm: Any = None, verbose: bool = False, **options: Any
) -> dict[str, Any]:
    """Is the kernel, an expression or "precomputed", positive semidefinite on these rows?

    Returns the report of `psd`, with the verdict under "psd" and the extreme eigenvalues."""
    request = {"kernel": kernel, **options}, _rows(X, comm)
    return run_table(comm, "psd", *request, Listener(verbose))[1]


def kernel_matrix(
    X: Any, Y: Any = None, *, kernel: str, comm: Any = None, verbose: bool = False, **options: Any
) -> np.ndarray:
    """The expression's values between the rows of X and those of Y, which is X by default.

    With a communicator, this rank's rows of X meet the rows of Y of all ranks."""
    rows = _rows(X, comm)
    with together(comm):
        if hasattr(X, "columns") and hasattr(Y, "columns") and list(X.columns) != list(Y.columns):
            raise ValueError("X and Y must have the same columns, in the same order")
    centers = rows if Y is None else _rows(Y, comm)
    if rows.features.shape[1] != centers.features.shape[1]:
        raise ValueError("X and Y must have the same number of features")
    if comm is None and max(*rows.features.shape, centers.count) <= SMALL:
        options.setdefault("threads", 1)
    model, _ = Model.fit(comm, "gram", {"kernel": kernel, **options}, centers, Listener(verbose))
    running = {name: options.get(name) for name in ("memory", "threads", "device")}
    return model.predict(rows, running, Listener(verbose))


def run(
    command: str, *arguments: StrPath, comm: Any = None, verbose: bool = False, **options: Any
) -> dict[str, Any]:
    """Runs any command in this process, from files to files, and returns its report.

        run("krr", "train.csv", lambda_=0.1, model="m.h5")

    Options take underscores for dashes, may end in one, and are True for a flag. False for
    `standardize`, `intercept` or `separate` turns it off, where None leaves it to be chosen."""
    context = context_for(comm)
    with together(comm):
        texts = (c_char_p * len(arguments))(*(c_text(spell(word)) for word in arguments))
    with context.call(Listener(verbose)), c_options(context, command, options) as settings:
        context.check(library.mercer_run(settings, len(texts), texts))
        report = context.report()
    return report
