"""The kernel objects of `sklearn.gaussian_process`, as expressions and back."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.gaussian_process import kernels

from ._arguments import spell

# The grammar takes no bound on a length beyond this or its reciprocal. So far out, one is as none.
_FARTHEST_BOUND = 1e150

_NUMBER = r"\d[\d.]*(?:e[-+]?\d+)?"
_TERM = re.compile(rf"(?!fixed)\b[a-z]+\((?:[^()]|\([^()]*\))*\)|{_NUMBER}")


def _spell_bounded(value: float, lower: float, upper: float) -> str:
    """As in scikit-learn's search, a start outside the bounds is moved onto them."""
    value = min(max(value, lower), upper)
    if lower == upper or value == 0:
        return f"fixed({spell(value)})"
    if lower < 1 / _FARTHEST_BOUND:
        lower = 0
    if upper > _FARTHEST_BOUND:
        upper = np.inf
    return f"bounded({spell(value)},{spell(lower)},{spell(upper)})"


@dataclass
class _Parameter:
    """A hyperparameter, which the expression has to the power `power` as its argument `key`."""

    kernel: Any
    name: str
    key: str
    power: int = 1

    @property
    def _specification(self) -> Any:
        return getattr(self.kernel, f"hyperparameter_{self.name}")

    @property
    def values(self) -> np.ndarray:
        return np.array(getattr(self.kernel, self.name), float, ndmin=1)

    @property
    def is_free(self) -> bool:
        if self._specification.fixed:
            return False
        lower, upper = self._specification.bounds.T
        return bool((lower < upper).any())

    def spell(self, optimize: bool, scale: float = 1) -> str:
        values = scale * self.values**self.power
        if self._specification.fixed:
            texts = [f"fixed({spell(value)})" for value in values]
        elif optimize:
            bounds = scale * np.asarray(self._specification.bounds, float) ** self.power
            texts = [_spell_bounded(v, *own) for v, own in zip(values, bounds, strict=True)]
        else:
            texts = [spell(value) for value in values]
        if len(texts) == 1:
            return texts[0]
        return f"[{','.join(texts)}]"

    def take(self, found: np.ndarray) -> None:
        if self._specification.fixed:
            return
        # Undoing a power or a scale may round past a bound.
        values = np.clip(found ** (1 / self.power), *self._specification.bounds.T)
        setattr(self.kernel, self.name, values if len(values) > 1 else float(values[0]))

    def take_from(self, term: str) -> None:
        """The term is a number alone if there is no `key`."""
        argument = re.search(rf"\b{self.key}=(\[[^]]*]|[^,]*)", term) if self.key else None
        text = argument[1] if argument else term
        self.take(np.array(re.findall(_NUMBER, text), float))


def _refuse(kernel: Any, why: str) -> ValueError:
    return ValueError(f"the kernel {kernel!r} is not supported by mercer: {why}")


class KernelObject:
    """A copy of a kernel object, which tuning then changes. A WhiteKernel becomes the noise."""

    def __init__(self, kernel: Any, features: int) -> None:
        self.kernel = clone(kernel)
        self._features = features
        self._terms: list[list[_Parameter]] = []  # in the order of the expression
        self._noise: _Parameter | None = None
        self._template = self._translate(self.kernel, summand=True)
        if not self._template:
            raise _refuse(kernel, "it is noise alone")

    def _translate(self, kernel: Any, summand: bool) -> str:
        """Leaves {} for each parameter."""
        kind = type(kernel)
        if kind is kernels.Sum:
            parts = [self._translate(part, summand) for part in (kernel.k1, kernel.k2)]
            whole = "+".join(part for part in parts if part)
            return whole if summand else f"({whole})"
        if kind is kernels.Product:
            return "*".join(self._translate(part, False) for part in (kernel.k1, kernel.k2))
        if kind is kernels.WhiteKernel:
            if not summand or self._noise:
                raise _refuse(
                    self.kernel, "one WhiteKernel may be added to the whole, and no other"
                )
            self._noise = _Parameter(kernel, "noise_level", "")
            return ""
        template, *parameters = self._family(kernel)
        self._terms.append(parameters)
        return template

    def _family(self, kernel: Any) -> tuple[Any, ...]:
        """A term's template, and then its parameters."""
        degree = 1
        if type(kernel) is kernels.Exponentiation and type(kernel.kernel) is kernels.DotProduct:
            degree = kernel.exponent
            kernel = kernel.kernel
        kind = type(kernel)
        if kind is kernels.DotProduct:
            template = f"poly(degree={degree},gamma=fixed(1),coef0={{}})"
            return template, _Parameter(kernel, "sigma_0", "coef0", power=2)
        if kind is kernels.ConstantKernel:
            return "{}", _Parameter(kernel, "constant_value", "")
        if kind not in (
            kernels.RBF,
            kernels.Matern,
            kernels.RationalQuadratic,
            kernels.ExpSineSquared,
        ):
            raise _refuse(kernel, "write it as an expression, such as 'matern(nu=2.5)+linear'")
        length = _Parameter(kernel, "length_scale", "l")
        if kind is kernels.RationalQuadratic:
            return "rq(l={},alpha={})", length, _Parameter(kernel, "alpha", "alpha")
        if kind is kernels.ExpSineSquared:
            if self._features > 1:
                raise _refuse(kernel, "on several features it is no covariance; use 'periodic'")
            return "periodic(l={},period={})", length, _Parameter(kernel, "periodicity", "period")
        if kind is kernels.RBF or kernel.nu == np.inf:
            return "rbf(l={})", length
        return f"matern(nu={spell(kernel.nu)},l={{}})", length

    def _parameters(self) -> list[_Parameter]:
        return [parameter for term in self._terms for parameter in term]

    @property
    def noise(self) -> float:
        return float(self._noise.values[0]) if self._noise else 0.0

    @property
    def is_free(self) -> bool:
        if self._noise and self._noise.is_free:
            return True
        return any(parameter.is_free for parameter in self._parameters())

    def expression(self, scale: float, optimize: bool) -> str:
        """The fixed factor also keeps tuning from adding an amplitude of its own."""
        whole = self._template.format(*(p.spell(optimize) for p in self._parameters()))
        return f"fixed({spell(scale)})*({whole})"

    def noise_to_estimate(self, scale: float) -> str | None:
        """With its bounds; None if a search leaves the noise alone."""
        if not self._noise or not self._noise.is_free:
            return None
        return self._noise.spell(optimize=True, scale=scale)

    def take(self, report: dict[str, Any], scale: float) -> None:
        """Takes a search's result."""
        terms = _TERM.findall(report["kernel"])[1:]
        for term, parameters in zip(terms, self._terms, strict=True):
            for parameter in parameters:
                parameter.take_from(term)
        if self._noise and self._noise.is_free:
            self._noise.take(np.array([report["noise"] / scale]))
