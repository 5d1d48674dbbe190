"""What every classifier shares: turning probabilities into answers."""

from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score

from gputree.arrays import HOST, Array, Space
from gputree.estimators.base import Estimator
from gputree.estimators.placement import locate, on_host
from gputree.kernels import Kernels


class Classifier(ClassifierMixin, Estimator):
    """A subclass keeps `Labels.attributes`, and supplies `_probabilities`."""

    classes_: Any

    def _probabilities(self, kernels: Kernels, X: Array) -> Array:
        """(rows, classes) float64. The classes of several outputs follow each other."""
        raise NotImplementedError

    def predict(self, X: Any) -> Array:
        """The likeliest label of each row, or the first in ``classes_`` of equally likely ones.

        Labels that are not numbers come back on the host, wherever X is.
        """
        return self._labels(self._answer(self._codes, X))

    def predict_proba(self, X: Any) -> Any:
        """(rows, classes) in the order of ``classes_``; a list of those for several outputs."""
        return self._by_output(self._answer(self._probabilities, X))

    def predict_log_proba(self, X: Any) -> Any:
        """The natural logarithm of `predict_proba`."""

        def logarithms(kernels: Kernels, X: Array) -> Array:
            with kernels.space.activate():
                return kernels.space.xp.log(self._probabilities(kernels, X))

        return self._by_output(self._answer(logarithms, X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows with all labels right. Arguments may be on the host or on a card."""
        predicted = on_host(self.predict(X))
        return accuracy(on_host(y), predicted, on_host(sample_weight))

    @property
    def _classes(self) -> list[np.ndarray]:
        return self.classes_ if isinstance(self.classes_, list) else [self.classes_]

    def _codes(self, kernels: Kernels, X: Array) -> Array:
        return likeliest(kernels.space, self._classes, self._probabilities(kernels, X))

    def _labels(self, codes: Array) -> Array:
        """For `codes` that are (rows, outputs), on any device."""
        home, codes = locate(codes)
        if any(classes.dtype.kind not in "biuf" for classes in self._classes):
            home, codes = HOST, home.to_host(codes)
        return home.call(labels_of, home, self._classes, codes)

    def _by_output(self, table: Array) -> Any:
        return table if len(self._classes) == 1 else by_output(self._classes, table)


def by_output(classes: list[np.ndarray], table: Array) -> list[Array]:
    """Cut `table` into the columns of each output's classes."""
    bounds = pairwise(accumulate(map(len, classes), initial=0))
    return [table[:, first:last] for first, last in bounds]


def likeliest(space: Space, classes: list[np.ndarray], probabilities: Array) -> Array:
    """(rows, outputs) indices into `classes`."""
    codes = [space.xp.argmax(part, axis=1) for part in by_output(classes, probabilities)]
    return codes[0][:, None] if len(codes) == 1 else space.xp.stack(codes, axis=1)


def labels_of(space: Space, classes: list[np.ndarray], codes: Array) -> Array:
    """(rows,), or (rows, outputs) for several outputs."""
    labels = [space.take(space.from_host(known), codes[:, i]) for i, known in enumerate(classes)]
    return labels[0] if len(labels) == 1 else space.xp.stack(labels, axis=1)


def accuracy(y: Any, predicted: np.ndarray, sample_weight: Any = None) -> float:
    """scikit-learn's, extended to several outputs of any labels."""
    if predicted.ndim == 2:
        if np.shape(y) != predicted.shape:
            raise ValueError(f"y must have shape {predicted.shape}, not {np.shape(y)}.")
        predicted = (np.asarray(y) == predicted).all(axis=1)
        y = np.ones_like(predicted)
    return float(accuracy_score(y, predicted, sample_weight=sample_weight))
