"""Redraw the pictures in this folder: python docs/images/draw.py"""

from pathlib import Path

from sklearn.datasets import load_diabetes

import gputree

here = Path(__file__).parent
X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
model = gputree.DecisionTreeRegressor(max_depth=3, min_samples_leaf=20).fit(X, y)
report = model.split_report(X, y)
gputree.plot_tree(model, report).figure.savefig(here / "tree.png", dpi=130)
report.plot(0).savefig(here / "contest.png", dpi=110)
