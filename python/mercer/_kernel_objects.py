"""The kernel objects of `sklearn.gaussian_process`, as expressions and back."""

import copy
import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.gaussian_process import kernels

from ._arguments import spell

_STEP_INSIDE = 1.05

_NUMBER = r"\d[\d.]*(?:e[-+]?\d+)?"
_TERM = re.compile(rf"(?!fixed)\b[a-z]+\((?:[^()]|\([^()]*\))*\)|{_NUMBER}")


@dataclass
class _Parameter:
    """A hyperparameter, which the expression has to the power `power` as its argument `key`."""

    kernel: Any
    name: str
    key: str
    power: int = 1
    held: Any = field(init=False)  # for each of its values: does tuning leave it alone?

    def __post_init__(self) -> None:
        self.held = np.full(self.values.size, self._specification.fixed)

    @property
    def _specification(self) -> Any:
        return getattr(self.kernel, f"hyperparameter_{self.name}")

    @property
    def values(self) -> np.ndarray:
        return np.array(getattr(self.kernel, self.name), float, ndmin=1)

    def _set(self, values: np.ndarray) -> None:
        setattr(self.kernel, self.name, values if len(values) > 1 else float(values[0]))

    def spell(self) -> str:
        texts = [spell(value**self.power) for value in self.values]
        texts = [f"fixed({t})" if held else t for t, held in zip(texts, self.held, strict=True)]
        return texts[0] if len(texts) == 1 else f"[{','.join(texts)}]"

    def take(self, found: np.ndarray) -> bool:
        """Holds the values that lie outside their bounds on them; False if there are any."""
        if self.held.all():
            return True
        found = np.where(self.held, self.values, found ** (1 / self.power))
        bounded = np.clip(found, *self._specification.bounds.T)
        self._set(bounded)
        outside = ~self.held & (bounded != found)
        self.held |= outside
        return not outside.any()

    def on_bounds(self) -> list[int]:
        """The values that a search has left held."""
        return [] if self._specification.fixed else np.flatnonzero(self.held).tolist()

    def release(self, index: int) -> None:
        """Frees a value, a step inside its bound."""
        lower, upper = self._specification.bounds[index]
        values = self.values
        values[index] *= _STEP_INSIDE if values[index] == lower else 1 / _STEP_INSIDE
        self._set(np.clip(values, *self._specification.bounds.T))
        self.held[index] = lower == upper

    def take_from(self, term: str) -> bool:
        text = re.search(rf"\b{self.key}=(\[[^]]*]|[^,]*)", term) if self.key else None
        return self.take(np.array(re.findall(_NUMBER, text[1] if text else term), float))


def _refuse(kernel: Any, why: str) -> ValueError:
    return ValueError(f"the kernel {kernel!r} is not supported by mercer: {why}")


class KernelObject:
    """A copy of a kernel object, which tuning then changes. A WhiteKernel becomes the noise."""

    def __init__(self, kernel: Any, features: int) -> None:
        self.kernel, self._features = clone(kernel), features
        self._terms: list[list[_Parameter]] = []  # in the order of the expression
        self._noise: _Parameter | None = None
        self.warnings: list[str] = []  # of the fit that found its values
        self._template = self._translate(self.kernel, summand=True)
        if not self._template:
            raise _refuse(kernel, "it is noise alone")

    def _translate(self, kernel: Any, summand: bool) -> str:
        """Leaves {} for each parameter."""
        kind = type(kernel)
        if kind is kernels.Sum:
            parts = [self._translate(part, summand) for part in (kernel.k1, kernel.k2)]
            return "+".join(filter(None, parts)) if summand else f"({'+'.join(parts)})"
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
        kind, degree = type(kernel), 1
        if kind is kernels.Exponentiation and type(kernel.kernel) is kernels.DotProduct:
            kind, degree, kernel = kernels.DotProduct, kernel.exponent, kernel.kernel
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

    def _with_noise(self) -> list[_Parameter]:
        return self._parameters() + ([self._noise] if self._noise else [])

    def on_bounds(self) -> list[tuple[int, int]]:
        """The places of the values that a search has left held on a bound."""
        return [(k, i) for k, p in enumerate(self._with_noise()) for i in p.on_bounds()]

    def released(self, places: list[tuple[int, int]]) -> "KernelObject":
        """A copy in which those values are free again."""
        other = copy.deepcopy(self)
        for k, index in places:
            other._with_noise()[k].release(index)
        return other

    @property
    def noise(self) -> float:
        return float(self._noise.values[0]) if self._noise else 0.0

    @property
    def noise_is_free(self) -> bool:
        return bool(self._noise and not self._noise.held.all())

    @property
    def is_free(self) -> bool:
        return self.noise_is_free or not all(p.held.all() for p in self._parameters())

    def expression(self, scale: float) -> str:
        """The fixed factor also keeps tuning from adding an amplitude of its own."""
        whole = self._template.format(*(parameter.spell() for parameter in self._parameters()))
        return f"fixed({spell(scale)})*({whole})"

    def take(self, report: dict[str, Any], scale: float) -> bool:
        """Takes a search's result. False if that left some bounds, on which those values are now
        held: the others must then be searched again."""
        terms = _TERM.findall(report["kernel"])[1:]
        within = [
            parameter.take_from(term)
            for term, parameters in zip(terms, self._terms, strict=True)
            for parameter in parameters
        ]
        if self._noise:
            within.append(self._noise.take(np.array([report["noise"] / scale])))
        return all(within)
