"""An estimator as plain data, which is the same in a file and in a pickle.

A *description* is JSON with the keys estimator, parameters, schema, attributes and trees. The last
three are null before a fit.
"""

import inspect
import os
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from gputree.estimators.layouts import DERIVED, LAYOUTS, Stored
from gputree.estimators.parameters import FORMS, check_parameter
from gputree.export import container
from gputree.export.faults import UnreadableError, damaged, newer, require
from gputree.export.trees import pack_trees, unpack_trees
from gputree.export.values import Decoder, Encoder
from gputree.inputs.schema import Schema

KEYS = "estimator", "parameters", "schema", "attributes", "trees"
PLACEMENT = "device", "kernels", "n_jobs"
"""The parameters that prediction reads. `fit` checks the others."""


class Saveable:
    """Gives an estimator `save`, and pickles that outlive this release's classes."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to one file, which `gputree.load` opens in any later release.

        An existing file is replaced in one step, once the new one is complete.
        """
        check_is_fitted(self)
        encoder = Encoder(_encode_for_file)
        description = _describe_for_file(encoder, self, "")
        container.write(Path(path), {"model": description}, encoder.arrays)

    def __getstate__(self) -> dict[str, Any]:
        encoder, kind = Encoder(lambda _, value, path: {"python": value}), _public_class(type(self))
        description = _describe(encoder, self, kind, "")
        known = set(description["parameters"])
        if description["schema"]:
            known |= {*LAYOUTS[kind.__name__].stored.values(), *DERIVED}
        return {
            "version": container.VERSION,
            "model": description,
            "arrays": {
                name: pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
                for name, pieces in encoder.arrays.items()
            },
            # What a subclass, a user or scikit-learn's metadata routing has added.
            "extras": {name: value for name, value in vars(self).items() if name not in known},
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        try:
            container.check_version(state.get("version", 0))
            decoder = Decoder(state["arrays"], {"python": lambda _, value: value})
            vars(self).update(_restore(decoder, state["model"])[1] | state["extras"])
        except UnreadableError as error:
            raise ValueError(f"This pickled {type(self).__name__} is {error}") from None


def load(path: str | os.PathLike[str]) -> Any:
    """The estimator that ``model.save(path)`` wrote, in this release or an earlier one.

    No code from the file is run. A file that is truncated, damaged, oversized or from a newer
    release raises a ValueError that says which.
    """
    path = Path(path)
    try:
        header, arrays = container.read(path)
        decoder = Decoder(arrays, {"estimator": _decode_estimator})
        model = _decode_estimator(decoder, header.get("model"))
        require(hasattr(model, "n_features_in_"), "it holds no fitted model")
    except UnreadableError as error:
        fault = error
    except (ValueError, TypeError, ArithmeticError, RecursionError) as error:
        # From whatever turns the header's entries into dates, dtypes, dicts and so on.
        fault = damaged(f"its header holds an invalid value ({error!s:.200})")
    else:
        return model
    raise ValueError(f"{str(path)!r} is {fault}")


def publish_classes() -> None:
    """Have pickles name ``gputree.DecisionTreeRegressor``, and no module that may move."""
    for name in LAYOUTS:
        _class_named(name).__module__ = "gputree"


def _class_named(name: str) -> Any:
    """By way of the package, since the estimators' own modules import this one."""
    return getattr(import_module("gputree"), name)


def _public_class(kind: type) -> type:
    """`kind`, or the estimator of gputree that it extends."""
    return next(base for base in kind.__mro__ if base in map(_class_named, LAYOUTS))


@cache
def _defaults(kind: type) -> dict[str, Any]:
    return {name: p.default for name, p in inspect.signature(kind).parameters.items()}


def _describe(encoder: Encoder, model: Any, kind: type, prefix: str) -> dict[str, Any]:
    state = vars(model)

    def encode(group: str, values: dict[str, Any]) -> dict[str, Any]:
        return {k: encoder.encode(v, f"{prefix}{group}/{k}") for k, v in values.items()}

    description: dict[str, Any] = dict.fromkeys(KEYS) | {"estimator": kind.__name__}
    parameters = {name: state[name] for name in sorted(_defaults(kind)) if name in state}
    description["parameters"] = encode("parameters", parameters)
    if "schema_" not in state and "estimator_" not in state:
        return description
    names = tuple(state.get("feature_names_in_", ())) or None
    description["schema"] = state.get("schema_", Schema(model.n_features_in_, names)).to_json()
    description["attributes"] = encode("attributes", LAYOUTS[kind.__name__].entries(state))
    if trees := [state["tree_"]] if "tree_" in state else state.get("trees_"):
        description["trees"] = f"{prefix}trees/"
        encoder.arrays |= {f"{prefix}trees/{k}": v for k, v in pack_trees(trees).items()}
    return description


def _describe_for_file(encoder: Encoder, model: Saveable, prefix: str) -> dict[str, Any]:
    kind = _public_class(type(model))
    if kind is not type(model):
        raise ValueError(
            f"A model file holds no code, so it cannot hold the class {type(model).__name__}, "
            f"which extends {kind.__name__}. Pickle the model instead."
        )
    _check_placement(vars(model))
    return _describe(encoder, model, kind, prefix)


def _encode_for_file(encoder: Encoder, value: Any, path: str) -> Any:
    if isinstance(value, Saveable):
        return {"estimator": _describe_for_file(encoder, value, f"{path}/")}
    return encoder.encode_equivalent(value, path)


def _check_placement(state: dict[str, Any]) -> None:
    for name in state.keys() & PLACEMENT:
        check_parameter(name, state[name], FORMS[name])


def _decode_estimator(decoder: Decoder, description: Any) -> Any:
    kind, state = _restore(decoder, description)
    _check_placement(state)
    model: Any = object.__new__(kind)
    vars(model).update(state)
    if "estimator" in state:
        require(isinstance(state["estimator"], Saveable), "it wraps no estimator")
    return model


def _restore(decoder: Decoder, description: Any) -> tuple[type, dict[str, Any]]:
    """The class that `description` names, and the content of an instance's ``__dict__``."""
    require(type(description) is dict and set(description) == set(KEYS), "it describes no model")
    name, parameters, schema, attributes, prefix = map(description.get, KEYS)
    require(type(name) is str and type(parameters) is dict, "it names no estimator")
    if name not in LAYOUTS:
        raise newer(f"it holds a {name!r:.80}")
    kind, layout = _class_named(name), LAYOUTS[name]
    state = dict(_defaults(kind))  # for the parameters that an earlier release did not have
    state |= _decode_entries(decoder, parameters, {name: name for name in state})
    require(all(v is not inspect.Parameter.empty for v in state.values()), "it lacks a parameter")
    if schema is None:
        return kind, state
    require(type(attributes) is dict, "it has no fitted attributes")
    schema = Schema.from_json(schema)
    fitted = _decode_entries(decoder, attributes, layout.stored)
    require(("classes_" in fitted) == layout.is_classifier, "it lacks its classes_")
    trees = partial(unpack_trees, lambda name: decoder.take(f"{prefix}{name}"), schema)
    state |= fitted | layout.read(Stored(fitted, schema, trees))
    state["n_features_in_"] = schema.n_features
    if schema.names:
        state["feature_names_in_"] = np.array(schema.names, object)
    return kind, state if "estimator_" in fitted else state | {"schema_": schema}


def _decode_entries(
    decoder: Decoder, entries: dict[str, Any], attribute_of: dict[str, str]
) -> dict[str, Any]:
    for name in sorted(entries.keys() - attribute_of):
        raise newer(f"this release knows no {name!r:.80}")
    return {attribute_of[name]: decoder.decode(data) for name, data in entries.items()}
