"""Redraw the pictures in this folder: python docs/images/draw.py"""

from pathlib import Path

import matplotlib.pyplot as plt
from sklearn.datasets import load_diabetes

import gputree

here = Path(__file__).parent
X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
model = gputree.DecisionTreeRegressor(max_depth=3, min_samples_leaf=20).fit(X, y)
report = model.split_report(X, y)
gputree.plot_tree(model, report).figure.savefig(here / "tree.png", dpi=130)
report.plot(0).savefig(here / "contest.png", dpi=110)


def speed_ups(page: Path) -> dict[str, list[float]]:
    """The "Speed-up" column of each table that has one, by the title above it."""
    found: dict[str, list[float]] = {}
    title, column = "", None
    for line in page.read_text().splitlines():
        cells = [cell.strip() for cell in line.split("|")]
        if line.startswith("#"):
            title, column = line.strip("# "), None
        elif "Speed-up" in cells:
            column = cells.index("Speed-up")
        elif "| gputree, " in line:  # against ourselves
            continue
        elif column and len(cells) > column and cells[column].endswith("x"):
            found.setdefault(title, []).append(float(cells[column][:-1].replace(",", "")))
    return found


ratios = speed_ups(here.parent / "benchmarks.md")
figure, ax = plt.subplots(figsize=(9, 1.2 + 0.36 * len(ratios)), layout="constrained")
for row, values in enumerate(ratios.values()):
    colours = ["#2166ac" if value >= 1 else "#b35806" for value in values]
    ax.scatter(values, [row] * len(values), c=colours, alpha=0.55, linewidths=0)
ax.axvline(1, color="black", linewidth=1)
ax.set(xscale="log", xlabel="The peer's time over gputree's. Left of the line, gputree is slower.")
ticks = [0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 400]
ax.set_xticks(ticks, [f"{tick:g}x" for tick in ticks])
ax.set_yticks(range(len(ratios)), list(ratios))
ax.invert_yaxis()
ax.grid(alpha=0.25)
figure.savefig(here / "speed.png", dpi=110)
