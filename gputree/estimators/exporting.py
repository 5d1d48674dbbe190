"""Hand a fitted model to other libraries."""

from functools import partial
from typing import Any

import numpy as np

from gputree.estimators.base import Estimator
from gputree.estimators.classifier import Classifier
from gputree.estimators.detrended import DetrendedRegressor
from gputree.estimators.placement import locate
from gputree.explain.optional import require
from gputree.export import treelite_model
from gputree.export.ensemble import Ensemble
from gputree.inputs.features import read_features
from gputree.inputs.schema import Schema


def to_treelite(model: Any) -> Any:
    """A ``treelite.Model`` that sends every row to the same leaves, in float64.

    It takes a table of numbers as it is. `treelite_input` prepares one that holds text or dates.
    """
    ensemble = _ensemble(model, "Treelite")
    return treelite_model.build(require("treelite.model_builder", "to_treelite"), ensemble)


def treelite_input(model: Any, X: Any) -> np.ndarray:
    """X as the float64 matrix that ``to_treelite(model)`` takes, on the host."""
    schema = _ensemble(model, "Treelite").schema
    return treelite_model.input_matrix(schema, _read(schema, type(model).__name__, X))


def to_shap(model: Any, data: Any = None, **options: Any) -> Any:
    """A ``shap.TreeExplainer`` that takes the same tables as `model`.

    Its values and ``expected_value`` add up to ``predict`` or ``predict_proba``; for boosting, to
    the scores before the link: log odds, or the logarithm of a Poisson mean.

    Parameters
    ----------
    data : table or None
        Background rows. None weighs each node by the training rows that reached it.
    **options
        For ``shap.TreeExplainer``, such as ``model_output="probability"``.
    """
    ensemble = _ensemble(model, "shap's TreeExplainer")
    require("shap", "to_shap")
    from gputree.export.shap_explainer import TreeExplainer

    read = partial(_read, ensemble.schema, type(model).__name__)
    return TreeExplainer(ensemble, read, data, **options)


def _read(schema: Schema, owner: str, X: Any) -> np.ndarray:
    home, X = locate(X)
    return home.to_host(read_features(X, schema, owner, home))


def _ensemble(model: Any, library: str) -> Ensemble:
    if isinstance(model, DetrendedRegressor):
        raise ValueError(
            f"{library} holds only trees, and a DetrendedRegressor adds a linear trend to them. "
            "Pass its estimator_, and add the trend from coef_ and intercept_."
        )
    if not isinstance(model, Estimator):
        raise TypeError(
            f"model must be one of gputree's trees, forests or boosting models, not a "
            f"{type(model).__name__}. Of a pipeline or a search, pass the fitted model inside."
        )
    model._check_fitted()
    state, link = vars(model), "identity"
    if state.get("loss_") == "poisson":
        link = "exponential"
    elif state.get("loss_") == "log_loss":
        link = "sigmoid" if len(state["classes_"]) == 2 else "softmax"
    trees = [state["tree_"]] if "tree_" in state else state["trees_"]
    is_classifier = isinstance(model, Classifier)
    return Ensemble(trees, model.schema_, is_classifier, state.get("baseline_"), link)
