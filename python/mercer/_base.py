"""What all estimators share: the way from scikit-learn's arguments to a table, and back."""

import copy
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, TypeVar

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted

from ._arguments import Options, Rows
from ._context import Listener, check_comm, first_row, gather, shared_by_copies, together
from ._kernels import ChosenKernel
from ._library import Size
from ._model import Model, StrPath
from ._saved import attachment_of, parameters_of
from ._training import Training
from ._validation import cells, days, per_row, seed_from, validate_data

E = TypeVar("E", bound="Estimator")
M = TypeVar("M", bound="ModelEstimator")

# A term `precomputed` without a file of its own.
_DATA_IS_THE_MATRIX = re.compile(r"(^|[+*(])\s*precomputed\s*(\(\s*\))?\s*($|[+*)])")

# Arrays among the parameters may be per row, and nodes may differ in the rest.
_PER_RANK = ("comm", "threads", "memory", "verbose")

# Up to so many rows and features, waking a second thread takes longer than it saves.
SMALL = 512


def _advise_tuning(message: str) -> str:
    """A class with scikit-learn's defaults does not choose a parameter that is left out."""
    return re.sub(
        r"leave out (.*) to let the data choose",
        r"try `standardize=True` and other values of \1",
        message,
    )


def _target_names(given: list[Any], count: int) -> list[str]:
    """A frame's own, if the option "target" can name them all."""
    if len(given) == count and all(name and str(name).isidentifier() for name in given):
        return [str(name) for name in given]
    if count == 1:
        return ["y"]
    return [f"y{j + 1}" for j in range(count)]


def _is_standardized(metadata: dict[str, Any]) -> bool:
    only_centred = "uncentered_offsets" in metadata["settings"]
    return "deviations" in metadata["schema"] and not only_centred


def _input_columns(schema: dict[str, Any]) -> list[int]:
    """The training table's columns that a prediction takes, from 0. The schema counts from 1."""
    unused: set[int] = set()
    for role, columns in schema.get("roles", {}).items():
        if role not in ("id", "one-hot", "trend"):
            unused.update(columns)
    for lookup in schema.get("lookups", []):
        unused.difference_update(lookup.get("columns", []))
    return [column for column in range(schema["data"]["columns"]) if column + 1 not in unused]


@dataclass(kw_only=True, repr=False, eq=False)
class Estimator(BaseEstimator):
    """standardize : scale the features to mean 0 and deviation 1, by the training rows. None
        leaves that to be chosen, and `standardize_` says whether the fit did.
    memory : the budget per node, in bytes or as "8G". What the process holds already is not in it.
    threads : per rank. By default OMP_NUM_THREADS or the rank's share of the cores, but one for a
        job of up to 512 rows, or to predict a single row.
    device : "auto", "cpu" or "gpu". Where there is no GPU, "gpu" raises a RuntimeError.
    options : further options of the command, such as {"train_rows": 5000}. True sets a flag.
    random_state : seeds every random choice. None is the seed 0.
    verbose : show progress and the summary on standard error.
    comm : an mpi4py communicator. Every rank then makes each call, with its own rows.
    """

    standardize: bool | None = False
    memory: int | str | None = None
    threads: int | None = None
    device: str = "auto"
    options: Mapping[str, Any] | None = None
    random_state: Any = None
    verbose: bool | int = False
    comm: Any = None

    _command: ClassVar[str]
    # The options that are parameters as they stand, each with its parameter's name.
    _passed: ClassVar[Mapping[str, str]] = {}
    _needs_y: ClassVar[bool] = False
    _multi_output: ClassVar[bool] = False

    @classmethod
    @cache
    def _get_param_names(cls) -> list[str]:
        """scikit-learn inspects the signature anew each time, which a small fit would feel."""
        return super()._get_param_names()

    def _is_pairwise(self) -> bool:
        kernel = getattr(self, "kernel", None)
        return isinstance(kernel, str) and _DATA_IS_THE_MATRIX.search(kernel) is not None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = self._is_pairwise()
        tags.target_tags.multi_output = self._multi_output
        return tags

    def _more_tags(self) -> dict[str, bool]:
        """The same before scikit-learn 1.6."""
        return {"pairwise": self._is_pairwise(), "multioutput": self._multi_output}

    def __sklearn_clone__(self: E) -> E:
        """A communicator is shared, as it cannot be copied."""
        if self.comm is None:
            return super().__sklearn_clone__()
        alone = copy.copy(self)
        alone.comm = None
        return clone(alone).set_params(comm=self.comm)

    if not hasattr(BaseEstimator, "__sklearn_clone__"):

        def get_params(self, deep: bool = True) -> dict[str, Any]:
            """Before scikit-learn 1.3, `clone` deep-copies whatever this gives."""
            return super().get_params(deep) | {"comm": shared_by_copies(self.comm)}

    def _listener(self) -> Listener:
        listener = Listener(bool(self.verbose), self._passed)
        if not isinstance(self, ChosenKernel):
            listener.adapt = _advise_tuning
        return listener

    def _check_arrays(self, *arrays: Any, **checks: Any) -> Any:
        return validate_data(
            self,
            *arrays,
            allow_nan="missing" in (self.options or {}),
            ensure_min_samples=int(self.comm is None),
            **checks,
        )

    def _check_pair(self, X: Any, y: Any) -> tuple[Any, Any]:
        """scikit-learn refuses an empty y, which a rank may have."""
        if self.comm is None or np.shape(X)[:1] != (0,) or np.shape(y)[:1] != (0,):
            return self._check_arrays(X, y, multi_output=self._multi_output)
        targets = np.asarray(y) if self._multi_output else np.ravel(y)
        return self._check_arrays(X), targets

    def _check_targets(self, y: np.ndarray) -> np.ndarray:
        return np.asarray(y, np.float64)

    def _check_training(self, X: Any, y: Any = None, **roles: Any) -> Training:
        """Collective. Afterwards all ranks have the same parameters, and so fail alike."""
        check_comm(self.comm)
        with together(self.comm):
            if self._needs_y:
                names = list(getattr(y, "columns", [getattr(y, "name", None)]))
                X, y = self._check_pair(X, y)
                y = self._check_targets(y.toarray() if sparse.issparse(y) else y)
                training = Training(X, y, target_names=names)
            else:
                training = Training(self._check_arrays(X))
            count = training.X.shape[0]
            for role, values in roles.items():
                if values is not None:
                    training.roles[role] = self._check_role(role, values, count)
        training.total = sum(gather(self.comm, count))
        first = first_row(self.comm, count)
        training.numbers = np.arange(first, first + count)
        if self.comm is not None:
            self._check_agreement(training)
        weights = training.roles.get("weights")
        if weights is not None and not any(gather(self.comm, weights.any())):
            raise ValueError("sample_weight must have at least one non-zero weight")
        return training

    @staticmethod
    def _check_role(role: str, values: Any, count: int) -> np.ndarray:
        if role != "fold-column":
            return per_row(values, "sample_weight" if role == "weights" else "alpha", count)
        if np.shape(values) != (count,):
            raise ValueError(f"groups.shape == {np.shape(values)}, expected {(count,)}")
        return np.array([f"group {group}" for group in values], dtype=object)

    def _check_agreement(self, training: Training) -> None:
        settings = {
            name: "array" if isinstance(value, np.ndarray | list) else repr(value)
            for name, value in self.get_params(deep=False).items()
            if name not in _PER_RANK and not isinstance(value, np.random.RandomState)
        }
        settings["the number of features"] = repr(training.X.shape[1])
        settings["the shape of y"] = repr(np.shape(training.y)[1:])
        settings["the arguments of fit"] = repr((list(training.roles), sparse.issparse(training.X)))
        first, *others = gather(self.comm, settings)
        for name in first:
            if any(other.get(name) != first[name] for other in others):
                raise ValueError(f"the ranks differ in {name}; give all of them the same")

    def _running_options(self, is_small: bool) -> dict[str, Any]:
        options: dict[str, Any] = {"memory": self.memory, "threads": self.threads}
        if self.device != "auto":
            options["device"] = self.device
        if self.memory is not None and not isinstance(self.memory, str):
            options["memory"] = f"{self.memory / 1024}K"
        if self.threads is None and is_small:
            options["threads"] = 1
        return options

    def _table_of(self, X: Any) -> Rows:
        """Under the names of the training frame's columns, where they can serve."""
        names = getattr(self, "feature_names_in_", None)
        named = names is not None and all(names) and len(set(names)) == len(names)
        if named and not self._is_pairwise() and not sparse.issparse(X):
            return Rows(X.shape[0], None, dict(zip(names, X.T, strict=True)))  # type: ignore[arg-type]
        return Rows(X.shape[0], X)

    def _request(self, training: Training, own: Options) -> tuple[Options, Rows]:
        """The options and the table of a fit. `own` are those that need translating."""
        X = training.X
        rows = self._table_of(X)

        def add(name: str, column: np.ndarray) -> str:
            while name in rows.columns:
                name += "_"
            rows.columns[name] = column
            return name

        options = {option: getattr(self, name) for option, name in self._passed.items()}
        options |= self._running_options(max(training.total, X.shape[1]) <= SMALL)
        options["seed"] = seed_from(self.random_state)
        if self.standardize is not None:
            options["standardize"] = bool(self.standardize)
        if training.y is not None:
            targets = [training.y] if training.y.ndim == 1 else list(training.y.T)
            names = _target_names(training.target_names, len(targets))
            options["target"] = ",".join(map(add, names, targets))
        for role, column in training.roles.items():
            options[role] = add(role.replace("-", "_"), column)
        further = {name.replace("_", "-"): value for name, value in (self.options or {}).items()}
        return {**options, **own, **further}, rows


@dataclass(kw_only=True, repr=False, eq=False)
class ModelEstimator(Estimator):
    """An estimator whose fit leaves a model."""

    # The parameters that may have an entry for each of a rank's rows.
    _row_parameters: ClassVar[tuple[str, ...]] = ()

    def _own_options(self, training: Training) -> Options:
        """Collective."""
        return {"kernel": self._kernel_expression(training.X)}  # type: ignore[attr-defined]

    def _describe(self, training: Training | None) -> None:
        """Collective. Sets the fitted attributes from the model; the command's has no rows."""

    def _rows_in_use(self, training: Training) -> Training | None:
        """What `_describe` needs of the rows to do the same again. That is mostly y's shape."""
        return Training(
            X=None if self._is_pairwise() else training.X,
            y=None if training.y is None else np.empty((0, *training.y.shape[1:])),
            total=training.total,
            numbers=training.numbers,
            centers=training.centers,
        )

    def _describe_and_keep(self, training: Training | None) -> None:
        """Collective. Keeps for `save` what the attributes came from, as parameters may change."""
        self._describe(training)
        self._training = self._rows_in_use(training) if training else None
        self._fitted_with = parameters_of(self)

    def _finish_fit(self, training: Training) -> None:
        training.centers = self._model.center_rows()
        self._describe_and_keep(training)

    def _drop_model(self) -> None:
        """A failed fit then leaves none, and a Gaussian process's factor makes room."""
        if self.__sklearn_is_fitted__():
            del self._model

    def _fit_model(self, training: Training, own: Options, listener: Listener) -> None:
        self._drop_model()
        request = self._request(training, own)
        self._model, self.report_ = Model.fit(self.comm, self._command, *request, listener)
        self._not_saved_because = ""
        self._readings: dict[str, tuple[bool, list[str]]] = {}
        self._has_dates = False
        self.kernel_: Any = self.report_["kernel"]

    def _fit(self: M, X: Any, y: Any = None, **roles: Any) -> M:
        self._drop_model()
        training = self._check_training(X, y, **roles)
        self._fit_model(training, self._own_options(training), self._listener())
        self._finish_fit(training)
        return self

    @classmethod
    def _parameters_of(cls, metadata: dict[str, Any]) -> dict[str, Any]:
        """Those that a model's file records."""
        settings = metadata["settings"]
        return {"kernel": metadata["kernel"]} | {
            name: settings[option] for option, name in cls._passed.items() if option in settings
        }

    @classmethod
    def _from_model(cls: type[M], model: Model, metadata: dict[str, Any]) -> M:
        """For a file that has no estimator's own parameters, as the command writes it."""
        schema = metadata["schema"]
        self = cls(
            comm=model.context.comm,
            standardize=_is_standardized(metadata),
            options=None if schema["missing"] == "refuse" else {"missing": schema["missing"]},
            **cls._parameters_of(metadata),
        )
        self._adopt(model, metadata)
        self._describe_and_keep(None)
        return self

    def _adopt(self, model: Model, metadata: dict[str, Any]) -> None:
        """Takes a loaded model in place of a fit."""
        self._model = model
        self._not_saved_because = ""
        self.kernel_ = metadata["kernel"]
        self.report_ = {key: metadata[key] for key in ("command", "kernel")} | metadata["settings"]
        self._read_schema(metadata["schema"])

    def _read_schema(self, schema: dict[str, Any]) -> None:
        data = schema["data"]
        dated = schema.get("dates", [])
        self._readings = {}
        self._has_dates = bool(dated)
        self.n_features_in_ = schema["features"]
        if schema["points"] != "dense" or "libsvm_first_index" in schema:
            return
        columns = _input_columns(schema)
        self.n_features_in_ = len(columns)
        if "names" in data:
            self.feature_names_in_ = np.array([data["names"][c] for c in columns], dtype=object)
            levels = {entry["column"]: entry["labels"] for entry in schema["levels"]}
            self._readings = {
                data["names"][c]: (c + 1 in dated, levels.get(c + 1, [])) for c in columns
            }

    @property
    def standardize_(self) -> bool:
        """Did the fit standardise the features? If so, `kernel_` is in their new units."""
        return _is_standardized(self._model.metadata())

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    def __getstate__(self) -> dict[str, Any]:
        """The communicator goes last, as a model on several ranks has the clearer refusal."""
        state = dict(super().__getstate__())
        state["comm"] = state.pop("comm")
        return state

    def save(self, path: StrPath) -> None:
        """Writes the model file that `mercer predict` and `mercer.load` read.

        Raises a ValueError for what would not come back, or what the command would misread."""
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
            raise ValueError(f"this {type(self).__name__} has no model to save; call fit first")
        if self._not_saved_because:
            raise ValueError(f"{self._not_saved_because}, or pickle the estimator instead")
        self._model.save(path, attachment_of(self))

    def _new_rows(self, X: Any) -> Rows:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        with together(self.comm):
            if self._readings and self._readings.keys() <= set(getattr(X, "columns", ())):
                columns = {name: cells(X[name], *how) for name, how in self._readings.items()}
                return Rows(len(X), None, columns)
            if self._has_dates and np.asarray(X).dtype.kind == "M":
                X = days(np.asarray(X))
            return self._table_of(self._check_arrays(X, reset=False))

    def _prediction_options(self, rows: Rows) -> dict[str, Any]:
        centers = self._model.size(Size.CENTERS)
        is_small = max(rows.count, centers, self.n_features_in_) <= SMALL
        return self._running_options(is_small or rows.count == 1)

    def _apply(self, method: Callable[..., np.ndarray], X: Any, **options: Any) -> np.ndarray:
        """Calls one of `Model`'s methods. scikit-learn's checks take longer than a small call, so
        a plain array meets them only if the library refuses it, for their wording."""

        def call(rows: Rows) -> np.ndarray:
            settings = self._prediction_options(rows) | options
            return method(self._model, rows, settings, self._listener())

        if not self._takes_unchecked(X):
            return call(self._new_rows(X))
        try:
            return call(Rows(len(X), X))
        except ValueError:
            self._new_rows(X)
            raise

    def _takes_unchecked(self, X: Any) -> bool:
        if self.comm is not None or self.options or not self.__sklearn_is_fitted__():
            return False
        is_matrix = type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind == "f" and len(X) > 0
        return (
            is_matrix
            and X.shape[1] == self.n_features_in_
            and not hasattr(self, "feature_names_in_")
        )

    def _outputs(self, X: Any, **options: Any) -> np.ndarray:
        """The command's output columns for these rows."""
        return self._apply(Model.predict, X, **options)

    def _decisions(self, X: Any) -> np.ndarray:
        return self._apply(Model.decisions, X)

    def _score(self, metric: Callable[..., Any], X: Any, y: Any, weights: Any) -> float:
        """Over the rows of all ranks, so that a search makes the same choice on each."""
        predicted = self.predict(X)  # type: ignore[attr-defined]
        if self.comm is not None:
            parts = [part for part in gather(self.comm, (y, predicted, weights)) if len(part[1])]
            all_y, all_predicted, all_weights = zip(*parts, strict=True)
            y = np.concatenate(all_y)
            predicted = np.concatenate(all_predicted)
            weights = None if all_weights[0] is None else np.concatenate(all_weights)
        return float(metric(y, predicted, sample_weight=weights))

    def _has_flat_target(self, training: Training | None) -> bool:
        """Was y a vector? For the command's file, it is if there is one target."""
        if training:
            return training.y.ndim == 1
        return self._model.size(Size.FUNCTIONS) == 1

    def _rows_of(self, training: Training | None) -> Any:
        """This rank's training rows, or else its share of the centres."""
        if training and training.X is not None:
            return training.X
        return np.empty((0, 0)) if self._is_pairwise() else self._model.own_centers()

    def _row_coefficients(self, training: Training | None) -> np.ndarray:
        """A row for each training row of all ranks, with zeros for those that are no centres."""
        coefficients = self._model.coefficients()
        if training is None:
            return coefficients
        whole = np.zeros((training.total, self._model.size(Size.FUNCTIONS)))
        whole[training.centers] = coefficients
        return whole
