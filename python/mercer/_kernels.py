"""scikit-learn's names for kernels, as mercer's expressions."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from ._arguments import spell
from ._context import gather

# Each name's family, and the parameters that it takes.
_FAMILIES = {
    "rbf": ("rbf", ["gamma"]),
    "laplacian": ("laplacian", ["gamma"]),
    "chi2": ("chi2", ["gamma"]),
    "poly": ("poly", ["degree", "gamma", "coef0"]),
    "polynomial": ("poly", ["degree", "gamma", "coef0"]),
    "sigmoid": ("sigmoid", ["gamma", "coef0"]),
}
_WITHOUT_PARAMETERS = ("linear", "cosine", "precomputed")

# In an expression: a factor that is a number, and a term of a sum that does not start with one.
_AMPLITUDE = re.compile(r"(^|\*|(?<![\d.]e)\+)[\s(]*(fixed\b|bounded\b|[\d.])", re.IGNORECASE)
_BARE_TERM = re.compile(r"(^|\+)[\s(]*(?!fixed\b|bounded\b)[a-z]", re.IGNORECASE)

# One character, unless it belongs to a quoted path or to the start of an exponent.
_TOKEN = re.compile(r'"[^"]*"|[\d.]e\+|.', re.IGNORECASE | re.DOTALL)


def takes_gamma(kernel: Any) -> bool:
    return isinstance(kernel, str) and kernel in _FAMILIES


def default_gamma(kernel: Any, gamma: Any, features: int) -> Any:
    """scikit-learn's value for a `gamma` of None."""
    if gamma is not None:
        return gamma
    return 1 if kernel == "chi2" else 1 / features


def _refuse_named_parameters(estimator: Any, kernel: str) -> None:
    for name in ("gamma", "degree", "coef0"):
        if getattr(estimator, name) != estimator.__dataclass_fields__[name].default:
            raise ValueError(
                f"{name} belongs to scikit-learn's names for kernels, and {kernel!r} is an "
                "expression; write its parameters into it, as in 'matern(nu=2.5,l=2)'"
            )


def expression(estimator: Any, kernel: Any, gamma: Any) -> str:
    """Any text that is not one of scikit-learn's names is an expression already.

    A `gamma` of None is left out, for the library to choose."""
    if not isinstance(kernel, str) or kernel == "additive_chi2":
        raise ValueError(
            f"kernel={kernel!r} is not supported by mercer; give a name, an expression such as "
            "'matern(nu=2.5)', or its matrix with kernel='precomputed'"
        )
    if kernel not in _FAMILIES:
        if kernel not in _WITHOUT_PARAMETERS:
            _refuse_named_parameters(estimator, kernel)
        return kernel
    family, names = _FAMILIES[kernel]
    values = {"degree": estimator.degree, "gamma": gamma, "coef0": estimator.coef0}
    written = [name for name in names if name != "gamma" or gamma is not None]
    arguments = ",".join(f"{name}={spell(values[name])}" for name in written)
    return f"{family}({arguments})"


def _operands_of(kernel: str, operator: str) -> list[str]:
    """What the operator joins, outside all brackets."""
    operands = [""]
    depth = 0
    for token in _TOKEN.findall(kernel):
        if token == "(":
            depth += 1
        elif token == ")":
            depth -= 1
        if token == operator and depth == 0:
            operands.append("")
        else:
            operands[-1] += token
    return operands


def _lacks_amplitude(kernel: str) -> bool:
    """Would the library add one of its own? One factor's amplitude serves a whole product."""
    for operator, combine in (("+", any), ("*", all)):
        operands = _operands_of(kernel, operator)
        if len(operands) > 1:
            return combine(map(_lacks_amplitude, operands))
    kernel = kernel.strip()
    if kernel.startswith("("):
        return _lacks_amplitude(kernel[1:-1])
    return not _AMPLITUDE.match(kernel)


def scale_amplitudes(kernel: str, scale: float, estimates: bool) -> str:
    """A Gaussian process's expression, times `scale`.

    An amplitude that it leaves out counts as 1, unless the library `estimates` it."""
    if estimates and (scale == 1 or not _AMPLITUDE.search(kernel)):
        return kernel
    terms = _operands_of(kernel, "+")
    if estimates and len(terms) > 1:  # a factor before the whole sum would tie its terms together
        return "+".join(scale_amplitudes(term, scale, estimates) for term in terms)
    if estimates and not _lacks_amplitude(kernel):  # a free factor would undo fixed() or bounded()
        return f"fixed({spell(scale)})*({kernel})"
    if _BARE_TERM.search(kernel):
        return f"{spell(scale)}*({kernel})"
    return kernel if scale == 1 else f"fixed({spell(scale)})*({kernel})"


def variance(comm: Any, X: Any) -> float:
    """Of all ranks' entries together but the missing ones, with no copy of them all."""
    values = X.data if sparse.issparse(X) else X
    zeros = X.shape[0] * X.shape[1] - values.size  # that a sparse matrix does not store
    step = max(1, 2**16 * len(values) // max(values.size, 1))
    blocks = [values[first : first + step] for first in range(0, len(values), step)]

    def present(block: np.ndarray) -> np.ndarray:
        return block[~np.isnan(block)] if np.isnan(block.sum()) else block

    count, total = zeros, 0.0
    for block in map(present, blocks):
        count += block.size
        total += block.sum()
    count = sum(gather(comm, count))
    mean = sum(gather(comm, total)) / max(count, 1)
    squares = zeros * mean**2 + sum(np.square(block - mean).sum() for block in map(present, blocks))
    return float(sum(gather(comm, squares)) / max(count, 1))


@dataclass(kw_only=True, repr=False, eq=False)
class PairwiseKernel:
    """The parameters with which scikit-learn's `pairwise_kernels` names a kernel."""

    kernel: str = "rbf"
    gamma: float | None = None
    degree: float = 3
    coef0: float = 1

    def _kernel_expression(self, X: Any) -> str:
        return expression(self, self.kernel, default_gamma(self.kernel, self.gamma, X.shape[1]))


@dataclass(kw_only=True, repr=False, eq=False)
class ChosenKernel:
    """kernel : an expression, or one of scikit-learn's names with `gamma`, `degree` and `coef0`.
        None leaves it to be chosen, or is "rbf" beside a `gamma`. `kernel_` is the one fitted.
    gamma : None leaves the length of "rbf" and "laplacian" to be chosen.
    """

    kernel: str | None = None
    gamma: float | None = None
    degree: float = 3
    coef0: float = 1
    standardize: bool | None = None

    def _kernel_expression(self, X: Any) -> str | None:
        if self.kernel is None and self.gamma is None:
            return None
        return expression(self, "rbf" if self.kernel is None else self.kernel, self.gamma)


def refuse_kernel_params(parameters: Mapping[str, Any] | None) -> None:
    if parameters:
        raise ValueError(
            "kernel_params is for a callable kernel, which is not supported by mercer; write the "
            "parameters into an expression, such as 'matern(nu=2.5,l=2)'"
        )
