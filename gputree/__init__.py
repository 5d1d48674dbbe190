"""Decision trees, forests and boosting that give the same model on CPU and GPU."""

from gputree.estimators.tree import DecisionTreeRegressor
from gputree.explain.text import export_text

__all__ = ["DecisionTreeRegressor", "export_text"]
