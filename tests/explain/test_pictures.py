import html
import subprocess
import sys
from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes

from gputree import DecisionTreeRegressor, export_graphviz, plot_tree

NAMES = ["R&D <5", 'pipe 3" wide', "$a_b$"]


@pytest.fixture(autouse=True)
def headless():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def fitted(X, y, **parameters):
    model = DecisionTreeRegressor(**parameters).fit(X, y)
    return model, model.split_report(X, y, n_resamples=50)


@pytest.fixture(scope="module")
def diabetes():
    return fitted(*load_diabetes(return_X_y=True, as_frame=True, scaled=False))


@pytest.mark.parametrize("own_axes", [False, True])
def test_boxes_hold_their_text_and_do_not_overlap(diabetes, own_axes):
    ax = plot_tree(*diabetes, ax=plt.subplots(figsize=(12, 8))[1] if own_axes else None)
    ax.figure.canvas.draw()
    boxes = [patch.get_window_extent() for patch in ax.patches]
    assert len(boxes) == 31
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    for text in ax.texts:
        corners = text.get_window_extent().corners()
        is_boxed = any(box.count_contains(corners) == 4 for box in boxes)
        assert is_boxed != (text.get_text() in ("yes", "no"))
        assert text.get_fontsize() >= (6 if own_axes else 8)


def test_contested_nodes_are_marked_only_with_a_report(diabetes):
    model, report = diabetes
    assert "near tie: bmi" in [text.get_text() for text in plot_tree(model, report).texts]
    assert not any("tie" in text.get_text() for text in plot_tree(model).texts)
    n_contested = sum(contest.verdict != "clear" for contest in report.contests.values())
    assert export_graphviz(model, report).count("penwidth") == n_contested


def test_dot_has_every_node_and_edge(diabetes):
    model, _ = diabetes
    assert export_graphviz(model).count("->") == model.tree_.node_count - 1
    top = export_graphviz(model, max_depth=1)
    assert r'0 [label="s5 <= 4.6\nn=442, value=152.1"' in top
    assert '0 -> 1 [label="yes"]' in top
    assert top.count("leaves") == 2


def test_curves_peak_at_the_best_cuts(diabetes):
    _, report = diabetes
    panels = report.plot(0).axes
    assert [ax.get_xlabel() for ax in panels[:2]] == ["threshold of s5", "threshold of bmi"]
    x, gain = panels[1].lines[1].get_data()
    assert (x[gain.argmax()], gain.max()) == pytest.approx((27.25, 729618.29866))


def test_names_are_shown_as_typed():
    model, report = fitted(pd.DataFrame(dict.fromkeys(NAMES, (1, 2, 3, 4))), [0, 0, 1, 1])
    drawn = [*plot_tree(model, report).texts, *(ax.title for ax in report.plot(0).axes)]
    assert not any(text.get_parse_math() for text in drawn if "$" in text.get_text())
    for name in NAMES:
        assert name in str(report)
        assert html.escape(name) in report._repr_html_()
        assert name.replace('"', r"\"") in export_graphviz(model, report)
        assert sum(name in text.get_text() for text in drawn) == 2
    assert r"a\\N &amp;lt;" in export_graphviz(model, feature_names=[r"a\N &lt;", "b", "c"])


def test_a_cut_on_missingness_and_a_lone_leaf():
    model, report = fitted([[1], [2], [np.nan], [np.nan]], [0, 0, 1, 1])
    assert report.plot(0).axes[0].get_title().startswith("x0 is not missing")
    assert len(plot_tree(model.fit([[1]], [1])).patches) == 1


def test_refusals(diabetes):
    model, report = diabetes
    with pytest.raises(ValueError, match="Lower max_depth"):
        plot_tree(model, max_depth=None)
    with pytest.raises(ValueError, match="another tree"):
        export_graphviz(DecisionTreeRegressor().fit([[0], [1]], [0, 1]), report)
    with pytest.raises(ValueError, match="not a split in this report"):
        report.plot(99)


def test_matplotlib_is_optional(diabetes, monkeypatch):
    code = "import sys, gputree; sys.exit('matplotlib' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        plot_tree(diabetes[0])
