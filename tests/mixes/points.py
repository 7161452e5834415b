"""The reference's preprocessing and kernels, from docs/data.md and docs/kernels.md."""

import re

import numpy as np
import pandas as pd
from scipy.special import gamma as gamma_function
from scipy.special import kv

EARTH_RADIUS = 6371


def matern(r, nu):
    u = np.sqrt(2 * nu) * np.where(r > 0, r, 1)
    return np.where(r > 0, 2 ** (1 - nu) / gamma_function(nu) * u**nu * kv(nu, u), 1)


def on_sphere(degrees):
    longitude, latitude = np.radians(degrees.T)
    ring = np.cos(latitude)
    axes = [ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)]
    return EARTH_RADIUS * np.column_stack(axes)


def distance_kernel(family, x, z, given):
    if "sphere" in given:
        x, z = on_sphere(x), on_sphere(z)
    differences = x[:, None] - z[None]
    if "angle" in given:
        cos, sin = np.cos(np.radians(given["angle"])), np.sin(np.radians(given["angle"]))
        differences = differences @ np.array([[cos, -sin], [sin, cos]])
    if family == "laplacian":
        # x is z, or a small step from it. With z's own signs, that step crosses no corner.
        signs = np.sign(z[:, None] - z[None])
        return np.exp(-(signs * differences / given["l"]).sum(axis=2))
    length = given["l"] if "l" in given else (2 * given["gamma"]) ** -0.5
    r = np.linalg.norm(differences / length, axis=2)
    if family == "rbf":
        return np.exp(-(r**2) / 2)
    if family == "rq":
        alpha = given.get("alpha", 1)
        return np.exp(-alpha * np.log1p(r**2 / (2 * alpha)))
    if family == "spherical":
        return np.where(r < 1, 1 - 1.5 * r + 0.5 * r**3, 0)
    return np.exp(-r) if family == "exponential" else matern(r, given.get("nu", 1.5))


def feature_kernel(family, x, z, given):
    dots = x @ z.T
    x_squares, z_squares = (x**2).sum(axis=1)[:, None], (z**2).sum(axis=1)[None]
    differences = x[:, None] - z[None]
    affine = given.get("gamma", 1 / x.shape[1]) * dots + given.get("coef0", 1)
    match family:
        case "linear":
            return dots
        case "cosine":
            return dots / np.sqrt(x_squares * z_squares)
        case "tanimoto":
            return dots / (x_squares + z_squares - dots)
        case "poly":
            return affine ** given.get("degree", 3)
        case "sigmoid":
            return np.tanh(affine)
        case "brownian":
            return np.minimum(x[:, None], z[None]).prod(axis=2)
        case "chi2":
            sums = x[:, None] + z[None]
            return np.exp(-given.get("gamma", 1) * (differences**2 / sums).sum(axis=2))
        case "periodic":
            sines = np.sin(np.pi * differences / given["period"]) / given.get("l", 1)
            return np.exp(-2 * (sines**2).sum(axis=2))
    return distance_kernel(family, x, z, given)


class Terms(list):
    """The matrices of a sum's terms, which Python's own + and * combine."""

    def __add__(self, other):
        return Terms([*self, *other])

    def __mul__(self, other):
        if isinstance(other, Terms):
            return Terms([sum(self) * sum(other)])
        return Terms(term * other for term in self)

    __rmul__ = __mul__


def evaluate(expression, term):
    """The terms of an expression, where `term(family, arguments)` gives one family's matrix."""
    families = "rbf|laplacian|matern|exponential|spherical|rq|periodic|linear|cosine|poly|sigmoid"
    families += "|chi2|tanimoto|brownian|same|precomputed"
    python = re.sub(r"(cols|sphere)=\[(.*?)\]", r"\1='\2'", expression)
    python = re.sub(r"(file|by)=([^,)]+)", r"\1='\2'", python)
    python = re.sub(rf"\b({families})\b(?!\()", r"\1()", python)
    names = {"fixed": lambda value: value, "free": lambda value: value}
    for family in families.split("|"):
        names[family] = lambda family=family, **given: Terms([term(family, given)])
    return eval(python, names)


class Points:
    """All observations, training and test, as the rows `fitted` have them preprocessed."""

    def __init__(self, mix, tables, fitted, standardized):
        self.mix, self.tables = mix, tables
        table = tables.observations
        self.columns = {}  # by the name that outputs use, in the input's units
        self.features, self.trend = [], []
        for name in [*mix.data_columns, *mix.record_columns]:
            if name in mix.features:
                self.features += self.encode(name, fitted)
        for name in mix.options.get("--trend", ()):
            encoded = self.encode(name, fitted)
            self.trend += encoded[1:] if name == "colour" else encoded

        raw = ("a", "b") if "sphere" in mix.kernel else ()
        self.centres, self.deviations = {}, {}
        for name in self.features:
            if standardized and name in ("a", "b", "c") and name not in raw:
                self.centres[name] = self.columns[name][fitted].mean()
                self.deviations[name] = self.columns[name][fitted].std()
        # A row without a site is a group of its own.
        sites = pd.factorize(table.site)[0]
        self.sites = np.where(sites < 0, -1 - np.arange(len(table)), sites)

    def encode(self, name, fitted):
        cells = self.tables.observations[name]
        columns = {name: cells}
        if name == "colour":
            columns = {
                f"colour={level if isinstance(level, str) else int(level)}": (cells == level).where(
                    cells.notna()
                )
                for level in sorted(cells[fitted].dropna().unique())
            }
        for label, column in columns.items():
            values = column.to_numpy(dtype=float)
            self.columns[label] = np.where(np.isnan(values), np.nanmean(values[fitted]), values)
        return list(columns)

    def scaled(self, names, moved=None, step=0):
        columns = []
        for name in names:
            values = self.columns[name] + (step if name == moved else 0)
            columns.append((values - self.centres.get(name, 0)) / self.deviations.get(name, 1))
        return np.column_stack(columns)

    def terms(self, expression, moved=None, step=0):
        """k(x + step, z) for each term, where the step is along the feature `moved`."""
        table = self.tables.observations

        def term(family, given):
            if family == "same":
                return 1.0 * (self.sites[:, None] == self.sites[None])
            if family == "precomputed":
                entries = table.parent_entry if given.get("by") == "parent" else table.entry
                matrix = self.tables.further if "file" in given else self.tables.matrix
                return matrix[np.ix_(entries, entries)]
            names = self.features
            if listed := given.get("cols", given.get("sphere")):
                names = [self.column_named(word.strip()) for word in listed.split(",")]
            return feature_kernel(
                family, self.scaled(names, moved, step), self.scaled(names), given
            )

        return evaluate(expression, term)

    def column_named(self, word):
        return self.mix.data_columns[int(word) - 1] if word.isdigit() else word

    def kernel(self, expression):
        return sum(self.terms(expression))

    def kernel_slope(self, expression, feature):
        """∂k(x, z)/∂x along a feature, by central differences of the fourth order."""
        step = 2.0**-14

        def difference(size):
            ahead, behind = (sum(self.terms(expression, feature, s)) for s in (size, -size))
            return ahead - behind

        return (8 * difference(step) - difference(2 * step)) / (12 * step)
