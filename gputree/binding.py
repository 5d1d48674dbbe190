"""Turn one plain Python function into array code, a Numba function or a CUDA device function.

Neither Numba nor ``cupyx.jit`` can call a plain function, and each back end spells ``where`` or
``log`` its own way. So a back end runs a *copy* of the function, whose global names are its own.
"""

from collections.abc import Callable, Mapping
from types import FunctionType
from typing import Any


class Binder:
    """Makes one back end's copies of functions, and of every gputree function that they call.

    ``names`` replaces globals: the primitives that `gputree.rules` declares, and the constants
    that specialise a kernel. ``compile_callee`` wraps each function that is reached by a call.
    """

    def __init__(
        self,
        names: Mapping[str, Any],
        compile_callee: Callable[[FunctionType], Any] = lambda function: function,
    ) -> None:
        self._names = names
        self._compile_callee = compile_callee
        self._callees: dict[FunctionType, Any] = {}

    def bind(self, function: Callable[..., Any]) -> FunctionType:
        """Return an uncompiled copy of `function` that sees this back end's names."""
        assert isinstance(function, FunctionType)
        scope = {**function.__globals__, **self._names}
        for name in function.__code__.co_names:
            callee: Any = scope.get(name)
            if _is_plain(callee):
                if callee not in self._callees:
                    self._callees[callee] = self._compile_callee(self.bind(callee))
                scope[name] = self._callees[callee]
        copy = FunctionType(function.__code__, scope, function.__name__, function.__defaults__)
        copy.__module__ = function.__module__
        return copy


def _is_plain(value: object) -> bool:
    """Whether `value` is one of our functions that depends on its globals alone."""
    is_ours = isinstance(value, FunctionType) and value.__module__.startswith("gputree.")
    return is_ours and getattr(value, "__closure__", None) is None
