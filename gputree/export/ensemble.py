"""Any of gputree's tree models, in the terms that other libraries share."""

from typing import NamedTuple

import numpy as np

from gputree.inputs.schema import Schema
from gputree.model.tree import Tree


class Ensemble(NamedTuple):
    """A tree or a forest averages its leaves. Boosting adds them to `baseline`, and then tree
    ``i`` adds to score ``i % len(baseline)``."""

    trees: list[Tree]
    schema: Schema
    is_classifier: bool
    baseline: np.ndarray | None  # (scores,) float64
    link: str  # from scores to predictions: identity, exponential, sigmoid or softmax
