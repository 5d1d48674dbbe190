"""Gradient boosting on a Dask cluster, with the same model as in one process. See docs/dask.md.

`shares` deals the partitions out to the workers that hold them. Each of those runs the ordinary
fit as one task (`member`), and meets the others at each sum over rows (`comms`). The client
collects finished rounds and watches for lost workers (`supervision`).
"""

try:
    import distributed  # noqa: F401
except ModuleNotFoundError as error:
    error.add_note("gputree.dask needs Dask. In a checkout of gputree, run pip install '.[dask]'.")
    raise

from gputree.dask.estimators import GradientBoostingClassifier, GradientBoostingRegressor

__all__ = ["GradientBoostingClassifier", "GradientBoostingRegressor"]
