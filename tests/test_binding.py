"""Each back end gets its own copy of a rule, and of the rules that it calls."""

import numpy as np

from gputree import rules
from gputree.binding import Binder


def test_copies_see_their_own_primitives_and_the_original_sees_none():
    exact = Binder({"float64": float}).bind(rules.goes_left)
    rounded = Binder({"float64": round}).bind(rules.goes_left)
    assert (exact(0.4, 0.2, False), rounded(0.4, 0.2, False)) == (False, True)
    assert rules.float64 is None


def test_rules_that_a_rule_calls_are_bound_too():
    binder = Binder({"float64": float, "power_of_two": lambda x: 2.0 ** np.floor(np.log2(x))})
    assert binder.bind(rules.relative_gain)(2.0**120, 3, 1.0, 1.0, 1.0) == 1


def test_each_callee_is_compiled_once_and_callees_first():
    compiled = []

    def record(function):
        compiled.append(function.__name__)
        return function

    binder = Binder({}, record)
    assert binder.bind(rules.draw_below)(1, 2, 1000) == rules.draw_below(1, 2, 1000)
    binder.bind(rules.keyed_hash)
    assert compiled == ["mix", "keyed_hash"]


def test_names_replace_constants_and_sibling_rules():
    assert Binder({"mix": lambda bits: 2**31}).bind(rules.draw_below)(0, 0, 10) == 5
    names = {"HALF_BUDGET": 64.0, "float64": float, "power_of_two": float}
    assert Binder(names).bind(rules.target_steps)(4) == 16
