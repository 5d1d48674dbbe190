"""What every estimator shares: checking parameters, reading inputs and keeping fitted state."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score
from sklearn.utils import Tags

from gputree.arrays import HOST, Array, Space
from gputree.estimators.parameters import FORMS, Form, check_parameter
from gputree.estimators.placement import (
    call_where_it_fits,
    choose_kernels,
    locate,
    locate_targets,
    move,
    on_host,
    space_to_predict,
    spaces_to_fit,
)
from gputree.estimators.ranges import is_outside, training_range
from gputree.estimators.saving import Saveable
from gputree.inputs.encoding import drop_weightless_levels
from gputree.inputs.features import Schema, read_features, read_training_features
from gputree.inputs.targets import read_weights
from gputree.kernels import Kernels
from gputree.kernels.shared import share
from gputree.team import ALONE, Team

T = TypeVar("T")


class Training(NamedTuple):
    """One call of ``fit``, once its device is chosen."""

    kernels: Kernels
    parameters: dict[str, Any]  # checked
    schema: Schema
    X: Array  # float32 or float64, in `kernels.space`
    y: Any  # unchecked: host data, or an array of `kernels.space`
    weights: Array | None  # (rows,) float64, checked, in `kernels.space`

    def attributes(self) -> dict[str, Any]:
        """The fitted attributes that every estimator has."""
        return {
            "schema_": self.schema,
            "device_": self.kernels.space.name,
            "feature_range_": training_range(self.kernels, self.X, self.weights),
        }


class Estimator(Saveable, BaseEstimator):
    device: str
    kernels: str
    n_jobs: int | None
    schema_: Schema
    feature_range_: np.ndarray

    _forms: ClassVar[Mapping[str, tuple[Form, ...]]] = FORMS

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "schema_" in vars(self)

    def out_of_range(self, X: Any) -> Array:
        """Rows by features: True where a value lies outside that feature's range in training.

        Trees are flat out there. A level that is new is out of range; a missing value never is.
        """
        self._check_fitted()
        return self._answer(partial(is_outside, self.feature_range_), X, unseen=np.inf)

    def _checked_parameters(self) -> dict[str, Any]:
        """Not ``get_params``: a user's subclass may add parameters of its own, and fix others."""
        parameters = {name: value for name, value in vars(self).items() if name in self._forms}
        for name, value in parameters.items():
            check_parameter(name, value, self._forms[name])
        return parameters

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _fit_with(
        self, train: Callable[[Training], dict[str, Any]], X: Any, y: Any, sample_weight: Any
    ) -> Self:
        """Keep the attributes that `train` returns."""

        def run(training: Training) -> dict[str, Any]:
            return train(training) | training.attributes()

        self._set_fitted(self._with_training(run, X, y, sample_weight))
        return self

    def _with_training(
        self, use: Callable[[Training], T], X: Any, y: Any, sample_weight: Any, team: Team = ALONE
    ) -> T:
        """Read the inputs, and `use` them on the device that suits.

        It is a callback so that no live frame holds device arrays when memory runs out.
        """
        parameters = self._checked_parameters()
        (home, X), others = locate(X), [locate_targets(y), locate_targets(sample_weight)]
        wanted = parameters.get("categorical_features", "from_dtype")
        known = vars(self).get("schema_") if parameters.get("warm_start") else None
        X, schema = read_training_features(X, home, wanted, known, team)
        spaces = spaces_to_fit(self.device, [home, *(place for place, _ in others)], X)
        spaces = spaces if team.size == 1 else spaces[:1]  # a member cannot start again alone

        def run(space: Space) -> T:
            kernels = share(choose_kernels(space, self.kernels, self.n_jobs, X.size), team)
            y, weights = (value if at is HOST else move(value, at, space) for at, value in others)
            weights = read_weights(space, weights, X.shape[0], team)
            matrix, used = move(X, home, space), schema
            if weights is not None and schema.nominal:
                used = drop_weightless_levels(space, matrix, schema, weights, team, known)
            return use(Training(kernels, parameters, used, matrix, y, weights))

        try:
            return call_where_it_fits(spaces, run, parameters.get("random_state"))
        finally:
            X = None  # it may be a converted copy on a card, which a traceback would keep there

    def _answer(
        self, compute: Callable[[Kernels, Array], Array], X: Any, unseen: float = np.nan
    ) -> Array:
        """``compute(kernels, X)`` for X as the fitted model takes it, delivered where X lives."""
        kernels, home, X = self._read(X, unseen)
        space = kernels.space
        if space is HOST:
            return compute(kernels, X)
        try:
            return space.call(lambda: move(compute(kernels, move(X, home, space)), space, home))
        finally:
            X = None  # as in `_with_training`

    def _read(self, X: Any, unseen: float = np.nan) -> tuple[Kernels, Space, Array]:
        """The kernels to predict with, where X lives, and X as the fitted model takes it."""
        self._check_fitted()
        home, X = locate(X)
        X = read_features(X, self.schema_, type(self).__name__, home, unseen)
        space = space_to_predict(self.device, home)
        return choose_kernels(space, self.kernels, self.n_jobs, X.size), home, X

    def _set_fitted(self, attributes: dict[str, Any]) -> None:
        """Replace the fitted state in one step, so that no error or Ctrl-C can leave a mixture."""
        state = {k: v for k, v in vars(self).items() if not k.endswith("_")}
        schema = attributes["schema_"]
        state.update(attributes, n_features_in_=schema.n_features)
        if state.get("warm_start") and self.__sklearn_is_fitted__():
            low, high = np.stack([self.feature_range_, state["feature_range_"]], axis=1)
            state["feature_range_"] = np.stack([low.min(axis=0), high.max(axis=0)])
        if schema.names:
            state["feature_names_in_"] = np.array(schema.names, object)
        self.__dict__ = state


class Regressor(RegressorMixin, Estimator):
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R^2 of the predictions for X. Each argument may be on the host or on a card."""
        predicted = on_host(self.predict(X))
        return r2_score(on_host(y), predicted, sample_weight=on_host(sample_weight))
