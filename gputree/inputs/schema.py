"""The columns that a model was fitted on, and how each became numbers. Plain data throughout."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, TypeAlias

from gputree.lazy import cached_property

MAX_FEATURES = 1 << 24
MAX_LEVELS = (1 << 16) - 1
MAX_ORIGIN = 1 << 40

Label: TypeAlias = str | int | float | bool
"""A level's name. `gputree.inputs.levels.label_of` makes one of any cell."""

LEVEL_KINDS = "nominal", "ordered"
TIME_KINDS = "datetime", "instant", "duration", "time"
NUMBER_KINDS = "boolean", "empty"
KINDS = (*LEVEL_KINDS, *TIME_KINDS, *NUMBER_KINDS)


@dataclass(frozen=True)
class Coding:
    """How the values of one feature stand for something other than a number.

    ========  ==================================================================
    kind      a value is
    ========  ==================================================================
    nominal   a position in `levels`, whose order means nothing
    ordered   a position in `levels`, which rise
    datetime  seconds since 1970 on a clock without a zone, less `origin`
    instant   seconds since 1970 in UTC, less `origin`
    duration  seconds, less `origin`
    time      seconds since midnight, less `origin`
    boolean   0 for False, and 1 for True
    empty     a number, or NaN for all else: no row in training told the kind
    ========  ==================================================================
    """

    feature: int
    kind: str
    levels: tuple[Label, ...] = ()
    origin: int = 0

    @cached_property
    def positions(self) -> dict[Label, int]:
        return {label: position for position, label in enumerate(self.levels)}


@dataclass(frozen=True)
class Schema:
    """The columns that a model was fitted on."""

    n_features: int
    names: tuple[str, ...] | None = None
    codings: tuple[Coding, ...] = ()
    """By rising feature. A feature that has none is a plain number."""

    @cached_property
    def nominal(self) -> tuple[int, ...]:
        """The features whose values number unordered levels, from 0."""
        return tuple(coding.feature for coding in self.codings if coding.kind == "nominal")

    @cached_property
    def coding_of(self) -> Mapping[int, Coding]:
        return {coding.feature: coding for coding in self.codings}

    @cached_property
    def is_numeric(self) -> bool:
        """Whether a matrix of numbers is taken as it is."""
        return all(coding.kind in NUMBER_KINDS for coding in self.codings)

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """The names, or else x0, x1, ..."""
        return self.names or tuple(f"x{i}" for i in range(self.n_features))

    def continues(self, earlier: "Schema") -> bool:
        """Whether trees that were fitted under `earlier` can read this schema's values."""

        def holds(old: Coding | None, new: Coding | None) -> bool:
            if old and new and old.kind == "nominal":
                return replace(new, levels=new.levels[: len(old.levels)]) == old
            return old == new or (old is not None and old.kind == "empty")

        return (self.n_features, self.names) == (earlier.n_features, earlier.names) and all(
            holds(earlier.coding_of.get(feature), self.coding_of.get(feature))
            for feature in self.coding_of.keys() | earlier.coding_of.keys()
        )

    def to_json(self) -> dict[str, Any]:
        """Dicts, lists and scalars that ``json.dumps`` writes as standard JSON."""
        return {
            "n_features": self.n_features,
            "names": None if self.names is None else list(self.names),
            "codings": [
                {"feature": c.feature, "kind": c.kind, "levels": list(c.levels), "origin": c.origin}
                for c in self.codings
            ],
        }

    @classmethod
    def from_json(cls, data: Any) -> "Schema":
        """The inverse of `to_json`. Anything that it could not have given is a ValueError."""
        n_features, names, codings = _entries(data, cls)
        _require(_is_within(n_features, 1, MAX_FEATURES), "n_features is out of range")
        if names is not None:
            _require(
                _is_list_of(names, str) and len(names) == len(set(names)) == n_features,
                "names must hold one distinct text per feature",
            )
            names = tuple(names)
        _require(type(codings) is list, "codings must be a list")
        codings = tuple(_read_coding(coding, n_features) for coding in codings)
        features = [coding.feature for coding in codings]
        _require(features == sorted(set(features)), "codings must be in rising order of feature")
        return cls(n_features, names, codings)


def _read_coding(data: Any, n_features: int) -> Coding:
    feature, kind, levels, origin = _entries(data, Coding)
    _require(_is_within(feature, 0, n_features - 1), "a coding's feature is out of range")
    _require(kind in KINDS, f"feature {feature} is of the unknown kind {kind!r:.40}")
    _require(
        _is_list_of(levels, str, int, float, bool)
        and all(math.isfinite(level) for level in levels if type(level) is float)
        and len(set(levels)) == len(levels),
        f"the levels of feature {feature} must be distinct texts or finite numbers",
    )
    _require(
        0 < len(levels) <= MAX_LEVELS if kind in LEVEL_KINDS else not levels,
        f"feature {feature} cannot have {len(levels)} levels",
    )
    bound = MAX_ORIGIN if kind in TIME_KINDS else 0
    _require(_is_within(origin, -bound, bound), f"the origin of feature {feature} is out of range")
    return Coding(feature, kind, tuple(levels), origin)


def _entries(data: Any, record: type) -> list[Any]:
    keys = [field.name for field in fields(record)]
    _require(type(data) is dict and set(data) == set(keys), f"it needs exactly the keys {keys}")
    return [data[key] for key in keys]


def _is_within(value: Any, least: int, most: int) -> bool:
    return type(value) is int and least <= value <= most


def _is_list_of(values: Any, *types: type) -> bool:
    return type(values) is list and all(type(value) in types for value in values)


def _require(holds: bool, complaint: str) -> None:
    if not holds:
        raise ValueError(f"The schema is damaged: {complaint}.")
