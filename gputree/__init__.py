"""Decision trees, forests and boosting that give the same model on CPU and GPU."""

from gputree.estimators.boosting import GradientBoostingClassifier, GradientBoostingRegressor
from gputree.estimators.detrended import DetrendedRegressor
from gputree.estimators.exporting import to_shap, to_treelite, treelite_input
from gputree.estimators.forest import RandomForestClassifier, RandomForestRegressor
from gputree.estimators.reporting import score_split
from gputree.estimators.saving import load, publish_classes
from gputree.estimators.tree import DecisionTreeClassifier, DecisionTreeRegressor
from gputree.explain.graphviz import export_graphviz
from gputree.explain.report import SplitReport
from gputree.explain.text import export_text
from gputree.explain.tree_plot import plot_tree

__version__ = "0.1.0"
__all__ = [
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "DetrendedRegressor",
    "GradientBoostingClassifier",
    "GradientBoostingRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "SplitReport",
    "export_graphviz",
    "export_text",
    "load",
    "plot_tree",
    "score_split",
    "to_shap",
    "to_treelite",
    "treelite_input",
]

publish_classes()
