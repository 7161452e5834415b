"""What a model file keeps of an estimator beside the model: the JSON of its attachment.

Loading gives the estimator its parameters and its training rows back, and then describes the model
as the fit did. See docs/model-format.md."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from ._context import concatenate, gather, together
from ._json import decode, encode
from ._model import Model
from ._training import own_share, pack, unpack

# Those that the model and the training rows do not give, where an estimator has them.
_ATTRIBUTES = (
    "classes_",
    "feature_names_in_",
    "kernel_",
    "n_features_in_",
    "report_",
    "_deviations",
    "_white",
    "_sklearn_output_config",  # from set_output()
)


def parameters_of(estimator: Any) -> dict[str, Any]:
    """All but the communicator, which belongs to the process."""
    parameters = estimator.get_params(deep=False)
    del parameters["comm"]
    return parameters


def _encode_each(values: Mapping[str, Any]) -> dict[str, Any]:
    encoded = {}
    for name, value in values.items():
        try:
            encoded[name] = encode(value)
        except TypeError as error:
            raise ValueError(
                f"{error}, as in `{name}`; give that a plain value or an array with set_params "
                "and fit again, or pickle the estimator instead"
            ) from None
    return encoded


def _decode_each(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: decode(value) for name, value in values.items()}


def _join_row_parameters(estimator: Any, parameters: dict[str, Any]) -> dict[str, Any]:
    """Collective. An array with an entry for each of a rank's rows becomes one for all rows."""
    joined = dict(parameters)
    if estimator._model.context.ranks == 1:
        return joined
    comm = estimator._model.context.comm
    for name in estimator._row_parameters:
        value = parameters.get(name)
        is_array = np.ndim(value) > 0
        if all(gather(comm, is_array)) and max(gather(comm, np.size(value))) > 1:
            joined[name] = concatenate(comm, np.asarray(value))
    return joined


def _share_row_parameters(kind: Any, model: Model, parameters: dict[str, Any]) -> dict[str, Any]:
    shared = dict(parameters)
    for name in kind._row_parameters:
        if model.context.ranks > 1 and np.size(parameters.get(name)) > 1:
            shared[name] = own_share(model, np.asarray(parameters[name]))
    return shared


def attachment_of(estimator: Any) -> str:
    """Collective. Raises a ValueError for an estimator that would not come back as it is."""
    kind = type(estimator)
    model = estimator._model
    training = getattr(estimator, "_training", None)
    if kind.__module__ != "mercer":
        raise ValueError(
            f"a model file cannot name the class {kind.__name__}, as it is not one of mercer's; "
            "fit and save the class that it derives from, or pickle the estimator instead"
        )
    if training and "centers" in estimator.report_:
        training = training.centers_alone()
    parameters = parameters_of(estimator)
    fitted_with = getattr(estimator, "_fitted_with", parameters)
    earlier = {name: value for name, value in fitted_with.items() if value is not parameters[name]}
    parts = {
        "parameters": _join_row_parameters(estimator, parameters),
        "fitted_with": _join_row_parameters(estimator, earlier),
        "attributes": {
            name: vars(estimator)[name] for name in _ATTRIBUTES if name in vars(estimator)
        },
        "training": pack(training, model) if training else {},
    }
    with together(model.context.comm):
        state = {part: _encode_each(values) for part, values in parts.items()}
    return json.dumps({"python": {"class": kind.__name__, **state}}, allow_nan=False)


def state_in(model: Model) -> dict[str, Any] | None:
    """None for a file that Python did not save, whose attachment may be any text."""
    try:
        attachment = json.loads(model.attachment() or "{}")
    except ValueError:
        return None
    return attachment.get("python") if isinstance(attachment, dict) else None


def restore(kinds: Mapping[str, Any], model: Model, state: dict[str, Any]) -> Any:
    """Collective. `kinds` are the classes that the state may name."""
    try:
        kind = kinds[state["class"]]
        parameters = _share_row_parameters(kind, model, _decode_each(state["parameters"]))
        earlier = _share_row_parameters(kind, model, _decode_each(state["fitted_with"]))
        attributes = _decode_each(state["attributes"])
        training = _decode_each(state["training"])
        estimator = kind(comm=model.context.comm, **parameters | earlier)
    except (KeyError, TypeError) as error:
        raise ValueError(
            f"the file describes an estimator that this mercer or scikit-learn lacks ({error}); "
            "load it with the versions that saved it, or with later ones"
        ) from None
    estimator._adopt(model, model.metadata())
    vars(estimator).update({name: attributes[name] for name in _ATTRIBUTES if name in attributes})
    estimator._describe_and_keep(unpack(training, model) if training else None)
    vars(estimator).update({name: parameters[name] for name in earlier})
    return estimator
