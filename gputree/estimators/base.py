"""What every estimator shares: checking parameters, reading inputs and keeping fitted state."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from gputree.arrays import Array
from gputree.estimators.parameters import FORMS, Form, check_parameter
from gputree.estimators.placement import place
from gputree.inputs.features import Schema, read_features
from gputree.kernels import Kernels


class Estimator(BaseEstimator):
    device: str
    kernels: str
    n_jobs: int | None
    schema_: Schema

    _forms: ClassVar[Mapping[str, tuple[Form, ...]]] = FORMS

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "schema_" in vars(self)

    def _checked_parameters(self) -> dict[str, Any]:
        parameters: dict[str, Any] = self.get_params(deep=False)
        for name, value in parameters.items():
            check_parameter(name, value, self._forms[name])
        return parameters

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _read(self, X: Any) -> tuple[Kernels, Array]:
        """X as the fitted model takes it, and the kernels to run on it."""
        self._check_fitted()
        matrix = read_features(X, self.schema_, type(self).__name__)
        return self._place(matrix), matrix

    def _place(self, X: Array) -> Kernels:
        return place(self.device, self.kernels, self.n_jobs, X.size)

    def _set_fitted(self, schema: Schema, kernels: Kernels, **attributes: Any) -> None:
        """Replace the fitted state in one step, so that no error or Ctrl-C can leave a mixture."""
        state = {k: v for k, v in vars(self).items() if not k.endswith("_")}
        state.update(attributes, schema_=schema, device_=kernels.space.name)
        state["n_features_in_"] = schema.n_features
        if schema.names:
            state["feature_names_in_"] = np.array(schema.names, object)
        self.__dict__ = state
