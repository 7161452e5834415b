"""The tables on which bench_defaults.py judges the defaults, by name and by suite."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from benchlib import Bench

BUNDLED = """
from sklearn import datasets

report["x"], report["y"] = getattr(datasets, f"load_{name}")(return_X_y=True)
"""


@dataclass
class Table:
    x: np.ndarray
    y: np.ndarray  # classes are numbered


@dataclass
class Source:
    read: Callable[[Bench], Table]
    classes: bool = False
    sparse: bool = False  # written in LIBSVM's format, which it came in


def text_table(
    name: str,
    target: int,
    features: int,
    delimiter: str | None = ",",
    header: bool = True,
) -> Callable[[Bench], Table]:
    """A reader of the first `features` columns and the target, without rows that have a gap."""

    def read(bench: Bench) -> Table:
        columns = [*range(features), target]
        rows = np.genfromtxt(
            bench.data(name), delimiter=delimiter, skip_header=int(header), usecols=columns
        )
        rows = rows[~np.isnan(rows).any(axis=1)]
        return Table(rows[:, :-1], rows[:, -1])

    return read


def labelled_table(name: str, target: int) -> Callable[[Bench], Table]:
    """A reader of a CSV file whose classes are words."""

    def read(bench: Bench) -> Table:
        cells = np.loadtxt(bench.data(name), delimiter=",", skiprows=1, dtype=str)
        _, y = np.unique(cells[:, target], return_inverse=True)
        return Table(np.delete(cells, target, axis=1).astype(float), y)

    return read


def libsvm_table(name: str, features: int) -> Callable[[Bench], Table]:
    def read(bench: Bench) -> Table:
        lines = [line.split() for line in bench.data(name).read_text().splitlines()]
        x = np.zeros((len(lines), features))
        for row, words in zip(x, lines, strict=True):
            for pair in words[1:]:
                column, value = pair.split(":")
                row[int(column) - 1] = float(value)
        return Table(x, np.array([int(words[0]) for words in lines]))

    return read


def wheat(bench: Bench) -> Table:
    markers = np.loadtxt(bench.data("wheat_X.csv"), delimiter=",", skiprows=1)
    first_yield = np.loadtxt(bench.data("wheat_Y.csv"), delimiter=",", skiprows=1, usecols=1)
    return Table(markers, first_yield)


PUBLIC = {
    "diabetes": Source(text_table("diabetes.csv", target=10, features=10)),
    "concrete": Source(
        text_table("concrete.txt", target=8, features=8, delimiter=None, header=False)
    ),
    "wine-quality": Source(
        text_table("winequality-red.csv", target=11, features=11, delimiter=";")
    ),
    "california": Source(text_table("california_housing.csv", target=8, features=8)),
    "kin40k": Source(text_table("kin40k.csv", target=8, features=8, header=False)),
    "qm7": Source(text_table("qm7_coulomb.csv.gz", target=276, features=276)),
    "rainfall": Source(text_table("north_american_rainfall.csv", target=3, features=3)),
    "co2": Source(text_table("co2_monthly.csv", target=1, features=1)),
    "modis": Source(text_table("modis_train.csv.gz", target=2, features=2)),
    "wheat": Source(wheat),
    "borehole": Source(text_table("borehole_test.csv.gz", target=8, features=8)),
    "iris": Source(labelled_table("iris.csv", target=4), classes=True),
    "digits": Source(text_table("digits.csv", target=64, features=64, header=False), classes=True),
    "letter": Source(labelled_table("letter.csv", target=0), classes=True),
    "heart": Source(libsvm_table("heart_scale", features=13), classes=True, sparse=True),
    "a9a": Source(libsvm_table("a9a", features=123), classes=True, sparse=True),
}


def bundled(name: str) -> Callable[[Bench], Table]:
    """A reader of a table that comes with scikit-learn."""

    def read(bench: Bench) -> Table:
        report = bench.once(bench.peer(BUNDLED, name=name)).report
        return Table(np.array(report["x"]), np.array(report["y"]))

    return read


def generated(make: Callable[[np.random.Generator], Table]) -> Callable[[Bench], Table]:
    return lambda _: make(np.random.default_rng(0))


def with_noise(rng: np.random.Generator, x: np.ndarray, signal: np.ndarray, share: float) -> Table:
    """The noise's deviation is `share` of the signal's."""
    return Table(x, signal + share * signal.std() * rng.standard_normal(len(x)))


def friedman1(rng: np.random.Generator) -> Table:
    x = rng.uniform(size=(1_000, 10))
    a, b, c, d, e = x[:, :5].T
    signal = 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e
    return with_noise(rng, x, signal, 0.2)


def circuit(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The inputs of Friedman's second and third problems, and the circuit's complex impedance."""
    x = rng.uniform([0, 40 * np.pi, 0, 1], [100, 560 * np.pi, 1, 11], size=(1_000, 4))
    resistance, frequency, inductance, capacitance = x.T
    return x, resistance + 1j * (frequency * inductance - 1 / (frequency * capacitance))


def friedman2(rng: np.random.Generator) -> Table:
    x, impedance = circuit(rng)
    return with_noise(rng, x, np.abs(impedance), 1 / 3)


def friedman3(rng: np.random.Generator) -> Table:
    x, impedance = circuit(rng)
    return with_noise(rng, x, np.angle(impedance), 1 / 3)


def irrelevant_features(rng: np.random.Generator) -> Table:
    x = rng.standard_normal((1_000, 30))
    return with_noise(rng, x, np.sin(x[:, 0]) + 0.5 * x[:, 1] * x[:, 2], 0.2)


def mixed_units(rng: np.random.Generator) -> Table:
    z = rng.standard_normal((1_500, 5))
    signal = np.tanh(z[:, 0] + z[:, 1]) + 0.3 * z[:, 2] ** 2 + 0.5 * np.cos(z[:, 3] - z[:, 4])
    x = z * [1e-3, 1, 50, 1e4, 0.1] + [0, 2_000, -30, 1e6, 5]
    return with_noise(rng, x, signal, 0.15)


def periodic_series(rng: np.random.Generator) -> Table:
    days = np.sort(rng.uniform(0, 100, 800))
    signal = np.sin(2 * np.pi * days / 14) + 0.4 * np.sin(2 * np.pi * days / 7) + days / 50
    return with_noise(rng, days[:, None], signal, 0.2)


def discrete_features(rng: np.random.Generator) -> Table:
    """Few enough combinations that many rows repeat."""
    x = rng.integers(0, [2, 2, 2, 3, 4, 5, 6], size=(1_500, 7))
    signal = 2 * (x[:, 0] != x[:, 1]) + x[:, 2] * x[:, 3] + (x[:, 4] == 2) + np.sqrt(x[:, 5])
    return with_noise(rng, x, signal, 0.3)


def linear_target(rng: np.random.Generator) -> Table:
    x = rng.standard_normal((600, 15)) + rng.standard_normal((600, 1))
    return with_noise(rng, x, 100 + x @ rng.standard_normal(15), 0.3)


def imbalanced_classes(rng: np.random.Generator) -> Table:
    y = rng.choice(3, size=1_500, p=[0.85, 0.1, 0.05])
    centers = 0.9 * rng.standard_normal((3, 6))
    return Table(centers[y] + rng.standard_normal((len(y), 6)), y)


def noisy_checkerboard(rng: np.random.Generator) -> Table:
    x = rng.uniform(0, 4, size=(1_200, 2))
    flipped = rng.uniform(size=len(x)) < 0.05
    return Table(x, (np.floor(x).sum(axis=1) + flipped) % 2)


OTHER = {
    "friedman1": Source(generated(friedman1)),
    "friedman2": Source(generated(friedman2)),
    "friedman3": Source(generated(friedman3)),
    "irrelevant": Source(generated(irrelevant_features)),
    "mixed-units": Source(generated(mixed_units)),
    "periodic": Source(generated(periodic_series)),
    "discrete": Source(generated(discrete_features)),
    "linear": Source(generated(linear_target)),
    "wine": Source(bundled("wine"), classes=True),
    "breast-cancer": Source(bundled("breast_cancer"), classes=True),
    "imbalanced": Source(generated(imbalanced_classes), classes=True),
    "checkerboard": Source(generated(noisy_checkerboard), classes=True),
}
SUITES = {"public": PUBLIC, "other": OTHER}
SOURCES = PUBLIC | OTHER
