"""Compare split reports with every split, competitor and surrogate that R's rpart recorded."""

import argparse
import json
import math
from collections import Counter
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.datasets import load_diabetes

from gputree import DecisionTreeRegressor

TOLERANCE = 1e-9
"""Relative. rpart sums in floating point."""


def compare(path: Path, **parameters: Any) -> tuple[Counter[str], list[str]]:
    """How many entries of each kind were compared, and the differences."""
    recorded = json.loads(path.read_text())
    if recorded["parquet"]:
        table = pd.read_parquet(path.parent / recorded["parquet"])
    else:
        table = load_diabetes(scaled=False, as_frame=True).frame
    table = table.drop(table.index[recorded["rows"]["dropped_rows"]])
    X, y, control = table[recorded["features"]], table[recorded["target"]], recorded["control"]
    model = DecisionTreeRegressor(
        max_depth=control["maxdepth"],
        min_samples_split=control["minsplit"],
        min_samples_leaf=control["minbucket"],
        **parameters,
    ).fit(X, y)
    report = model.split_report(X, y, max_depth=None, n_resamples=0).to_dict()
    candidates = {node["node"]: node["candidates"] for node in report["nodes"]}
    counts, differences, ours = Counter[str](), [], {1: 0}

    for theirs in (node for node in recorded["nodes"] if not node["is_leaf"]):
        number, primary = theirs["node"], theirs["primary"]
        left = model.tree_.children_left[ours[number]]
        is_flipped = primary["direction"] != "<"  # rpart puts the lower mean on the left
        ours[2 * number], ours[2 * number + 1] = left + is_flipped, left + 1 - is_flipped
        cuts = sorted(candidates[ours[number]], key=lambda c: -c["gain"])
        surrogates = sorted((c for c in cuts if c["adj"]), key=lambda c: -c["agree"])
        expected = {
            "splits": [(s["feature"], s["threshold"], s["sse_reduction"]) for s in [primary]],
            "competitors": [
                (s["feature"], s["threshold"], s["sse_reduction"]) for s in theirs["competitors"]
            ],
            "surrogates": [
                (
                    s["feature"],
                    s["threshold"],
                    s["agree"],
                    s["adj"],
                    s["direction"] != primary["direction"],
                )
                for s in theirs["surrogates"]
            ],
        }
        scored = [(c["feature"], c["threshold"], c["gain"]) for c in cuts]
        fields = "feature", "surrogate_threshold", "agree", "adj", "surrogate_reversed"
        found = {
            "splits": (scored[:1], 1),
            "competitors": (scored[1:], control["maxcompete"]),
            "surrogates": (
                [tuple(c[f] for f in fields) for c in surrogates],
                control["maxsurrogate"],
            ),
        }
        for kind, entries in expected.items():
            counts[kind] += len(entries)
            # rpart lists only the best few. Their scores are ranked, as names may tie for last.
            ranked, limit = found[kind]
            best, listed = ([entry[2] for entry in side] for side in (ranked[:limit], entries))
            if len(best) != len(listed) or not all(map(_is_close, best, listed)):
                differences.append(f"node {number}: the best {kind} score {best}, not {listed}")
            by_name = {name: values for name, *values in ranked}
            for name, *values in entries:
                if name not in by_name or not all(map(_is_close, by_name[name], values)):
                    differences.append(
                        f"node {number}, {kind}, {name}: {by_name.get(name)}, not {values}"
                    )
    return counts, differences


def _is_close(ours: float, theirs: float) -> bool:
    return math.isclose(ours, theirs, rel_tol=TOLERANCE)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of rpart_*.json and their tables")
    paths = sorted(parser.parse_args().data.glob("rpart_*.json"))
    if not paths:
        parser.error("the folder holds no rpart_*.json")
    n_differences = 0
    for path in paths:
        counts, differences = compare(path)
        compared = ", ".join(f"{count} {kind}" for kind, count in counts.items())
        print(f"{path.name}: {compared}; {len(differences)} differ", *differences, sep="\n  ")
        n_differences += len(differences)
    return int(n_differences > 0)


if __name__ == "__main__":
    raise SystemExit(main())
