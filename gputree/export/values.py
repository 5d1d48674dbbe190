"""Parameters and fitted attributes as JSON.

None, booleans, integers, finite floats, texts and lists stand for themselves. Anything else is an
object of one key, which names its type: ``{"tuple": [1, 2]}``. Arrays are kept beside the JSON,
under the path of their value.
"""

import datetime
import math
from collections.abc import Callable, Collection, Mapping
from decimal import Decimal
from typing import Any

import numpy as np

from gputree.export.container import Pieces, stored_dtype
from gputree.export.faults import is_array, is_within, require

COLLECTIONS: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset}
TEXTS: dict[str, tuple[type, Callable[[Any], str], Callable[[str], Any]]] = {
    "float": (float, repr, float),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "decimal": (Decimal, str, Decimal),
    "datetime": (datetime.datetime, datetime.datetime.isoformat, datetime.datetime.fromisoformat),
    "date": (datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
}
TWISTER_WORDS = 624


class Encoder:
    """Gathers `arrays`. `other(value, path)` encodes a value of any type that has no tag."""

    def __init__(self, other: Callable[["Encoder", Any, str], Any]) -> None:
        self.arrays: dict[str, Pieces] = {}
        self._other = other

    def encode(self, value: Any, path: str) -> Any:
        kind = type(value)
        if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
            return value
        if kind is list:
            return [self.encode(item, f"{path}/{i}") for i, item in enumerate(value)]
        if kind in COLLECTIONS.values():
            items = value if kind is tuple else sorted(value, key=repr)
            return {kind.__name__: self.encode(list(items), path)}
        if kind is dict:
            return {"dict": self.encode(list(map(list, value.items())), path)}
        if kind is np.ndarray and value.ndim == 1 and value.dtype.kind in "OT":
            tag = "objects" if value.dtype.kind == "O" else "strings"
            return {tag: self.encode(value.tolist(), path)}
        if kind in (np.ndarray, np.memmap) or isinstance(value, np.generic):
            array = np.asarray(value)
            if stored_dtype(array.dtype):
                self.arrays[path] = [array]
                return {"array" if isinstance(value, np.ndarray) else "scalar": path}
        if kind is np.random.RandomState:
            state = value.get_state(legacy=False)
            if state["bit_generator"] == "MT19937":
                return {"random_state": self.encode(list(value.get_state()[1:]), path)}
        for tag, (text_kind, to_text, _) in TEXTS.items():
            if kind is text_kind and getattr(value, "tzinfo", None) is None:
                return {tag: to_text(value)}
        return self._other(self, value, path)

    def encode_equivalent(self, value: Any, path: str) -> Any:
        """Encode the built-in value that means the same, such as a list for a pandas Index."""
        if isinstance(value, datetime.datetime):
            text = datetime.datetime.isoformat(value)
            if datetime.datetime.fromisoformat(text) == value:
                return {"datetime": text}
        elif isinstance(value, Mapping):
            return self.encode(dict(value), path)
        elif isinstance(value, Collection) and not isinstance(value, str | bytes | np.generic):
            return self.encode(list(value), path)
        name = path.rstrip("0123456789/")
        remedy = {
            "parameters/oob_score": "Call set_params(oob_score=True) first, which keeps oob_score_",
            "attributes/classes": "Fit on labels that are numbers, texts or dates",
        }.get(name, "Replace it with plain data or a gputree estimator")
        raise ValueError(
            f"A model file holds no code, so it cannot hold {value!r:.80}, in {name}. {remedy}, "
            "or pickle the model."
        )


class Decoder:
    """`others` decodes the content of further tags."""

    def __init__(
        self,
        arrays: Mapping[str, np.ndarray],
        others: Mapping[str, Callable[["Decoder", Any], Any]],
    ) -> None:
        self._arrays, self._others = dict(arrays), others

    def take(self, name: Any) -> np.ndarray:
        """An array serves once, so a small file cannot unfold into a large model."""
        require(type(name) is str and name in self._arrays, f"it lacks the array {name!r:.80}")
        return self._arrays.pop(name)

    def decode(self, data: Any) -> Any:
        if type(data) is list:
            return list(map(self.decode, data))
        if type(data) is not dict:
            return data
        require(len(data) == 1, "a value has no single type")
        ((tag, content),) = data.items()
        if tag in self._others:
            return self._others[tag](self, content)
        if tag in ("array", "scalar"):
            array = np.array(self.take(content))  # a copy, which the model may own and change
            return array if tag == "array" else array.reshape(())[()]
        if tag in TEXTS:
            require(type(content) is str, f"a {tag} is not given as text")
            return TEXTS[tag][2](content)
        require(type(content) is list, f"a value of type {tag!r:.40} is not given as a list")
        items = self.decode(content)
        if tag in COLLECTIONS:
            return COLLECTIONS[tag](items)
        if tag == "dict":
            return dict(items)
        if tag == "objects":
            return np.fromiter(items, object, len(items))
        if tag == "strings":
            return np.array(items, "T")
        require(tag == "random_state", f"a value has the unknown type {tag!r:.40}")
        return _random_state(*items)


def _random_state(words: Any, position: Any, has_normal: Any, normal: Any) -> np.random.RandomState:
    require(  # NumPy would take any position, and read there
        is_array(words, np.uint32, TWISTER_WORDS) and is_within(position, 0, TWISTER_WORDS),
        "its random_state is invalid",
    )
    generator = np.random.RandomState(0)
    generator.set_state(("MT19937", words, position, has_normal, normal))
    return generator
