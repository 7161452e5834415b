"""A fit's training rows, and how they go through a model file.

The model's centres are a copy of most of them. So the file adds only those that differ: rows that
the fit left out, and rows that preprocessing changed for good."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse

from ._context import concatenate, gather
from ._library import Size
from ._model import Model

# Of a column's largest value: what standardising it and undoing that may change.
_ROUNDING = 8 * np.finfo(float).eps


def _no_numbers() -> np.ndarray:
    return np.empty(0, np.int64)


@dataclass
class Training:
    """One rank's checked rows. `roles` has the columns beside X, under their options' names.

    A row's number is its place among the `total` rows of all ranks."""

    X: Any
    y: Any = None
    roles: dict[str, np.ndarray] = field(default_factory=dict)
    target_names: list[Any] = field(default_factory=list)
    total: int = 0
    numbers: np.ndarray = field(default_factory=_no_numbers)  # of this rank's rows
    centers: np.ndarray = field(default_factory=_no_numbers)  # of the model's centres, on all ranks

    def take(self, wanted: np.ndarray) -> "Training":
        """With X cut to those of the numbered rows that this rank has, in the order given."""
        held, places = _find(wanted, self.numbers)
        return replace(self, X=None if self.X is None else self.X[places], numbers=wanted[held])

    def held_among(self, wanted: np.ndarray) -> np.ndarray:
        """Those of the numbers whose rows this rank has."""
        return wanted[_find(wanted, self.numbers)[0]]

    def centers_alone(self) -> "Training":
        """As if the centres had been the only rows."""
        kept = self.take(self.centers)
        total = len(self.centers)
        numbers = _find(kept.numbers, self.centers)[1]
        return replace(kept, total=total, numbers=numbers, centers=np.arange(total))


def _find(wanted: np.ndarray, among: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which of the wanted numbers are among the others, and where those are."""
    places = np.full(1 + max(wanted.max(initial=0), among.max(initial=0)), -1)
    places[among] = np.arange(len(among))
    held = places[wanted] >= 0
    return held, places[wanted[held]]


def _stack(blocks: list[Any]) -> Any:
    if sparse.issparse(blocks[0]):
        return type(blocks[0])(sparse.vstack(blocks))
    return np.concatenate(blocks)


def _center_blocks(
    model: Model, centers: np.ndarray, like: Any
) -> Iterator[tuple[np.ndarray, Any]]:
    """Collective. Each rank's centres in turn, with their numbers, in the form of the rows `like`.

    There are none if the centres have other columns, as under `one_hot`."""
    if model.size(Size.FEATURES) != like.shape[1]:
        return
    own = model.own_centers()
    comm = model.context.comm
    first = 0
    for rank in range(model.context.ranks):
        block = own if model.context.ranks == 1 else comm.bcast(own, root=rank)
        yield centers[first : first + block.shape[0]], _in_form_of(like, block)
        first += block.shape[0]


def _in_form_of(like: Any, rows: Any) -> Any:
    if sparse.issparse(like):
        return type(like)(rows)
    return rows.toarray() if sparse.issparse(rows) else rows


def _rows_agree(rows: Any, centers: Any) -> np.ndarray:
    if sparse.issparse(rows):
        return np.ravel((rows != centers).sum(axis=1)) == 0
    allowed = _ROUNDING * np.abs(centers).max(axis=0, initial=0)
    return (np.abs(rows - centers) <= allowed).all(axis=1)


def _other_rows(training: Training, model: Model) -> tuple[np.ndarray, Any]:
    """Collective. The numbers and the values of all ranks' rows that the centres do not give."""
    differs = np.ones(len(training.numbers), bool)
    for numbers, block in _center_blocks(model, training.centers, training.X):
        held, places = _find(numbers, training.numbers)
        differs[places] = ~_rows_agree(training.X[places], block[np.flatnonzero(held)])
    comm = model.context.comm
    places = np.flatnonzero(differs)
    return concatenate(comm, training.numbers[places]), _stack(gather(comm, training.X[places]))


def _as_range(numbers: np.ndarray) -> Any:
    """Spares the file the usual list, 0, 1, 2 and so on."""
    return range(len(numbers)) if np.array_equal(numbers, np.arange(len(numbers))) else numbers


def pack(training: Training, model: Model) -> dict[str, Any]:
    """Collective. What `unpack` needs beside the model, the same on any number of ranks."""
    comm = model.context.comm
    return {
        "total": training.total,
        "numbers": _as_range(np.sort(concatenate(comm, training.numbers))),
        "centers": _as_range(training.centers),
        "y": None if training.y is None else concatenate(comm, training.y),
        "other_rows": None if training.X is None else _other_rows(training, model),
    }


def own_share(model: Model, values: Any) -> Any:
    """This rank's run of something that has an entry for each row."""
    rank, ranks = model.context.rank, model.context.ranks
    return values[len(values) * rank // ranks : len(values) * (rank + 1) // ranks]


def unpack(packed: dict[str, Any], model: Model) -> Training:
    """Collective. The ranks get even shares of the rows, in order."""
    training = Training(
        X=None,
        y=None if packed["y"] is None else own_share(model, packed["y"]),
        total=packed["total"],
        numbers=np.array(own_share(model, packed["numbers"]), np.int64),
        centers=np.array(packed["centers"], np.int64),
    )
    if packed["other_rows"] is None:
        return training
    other_numbers, other_rows = packed["other_rows"]
    own = np.flatnonzero(np.isin(other_numbers, training.numbers))
    found = [other_numbers[own]]
    blocks = [other_rows[own]]
    lacking = np.setdiff1d(training.numbers, other_numbers)
    for numbers, block in _center_blocks(model, training.centers, other_rows):
        own = np.flatnonzero(np.isin(numbers, lacking))
        found.append(numbers[own])
        blocks.append(block[own])
    return replace(training, X=_stack(blocks)[np.argsort(np.concatenate(found))])
