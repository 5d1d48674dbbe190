"""What a warm start needs of the fit that it goes on from."""

from collections.abc import Mapping


def check_warm_start(
    n_estimators: int, n_fitted: int, unit: str, is_same: Mapping[str, bool]
) -> None:
    """Both numbers count `unit`. The keys of `is_same` name what may not change."""
    if n_estimators < n_fitted:
        raise ValueError(
            f"With warm_start, n_estimators={n_estimators} must be at least the {n_fitted} {unit} "
            "that are fitted already."
        )
    if changed := [name for name in is_same if not is_same[name]]:
        raise ValueError(
            f"warm_start cannot go on: the {changed[0]} changed since the last fit. Undo that, or "
            "set warm_start=False."
        )
