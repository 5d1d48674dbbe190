"""Numba's cache on disk, tried on a copy of the package in fresh processes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import gputree

# Only the descent is compiled, which keeps each process short.
SCRIPT = """
from gputree import DecisionTreeRegressor
model = DecisionTreeRegressor(device="cpu", kernels="portable").fit([[0], [2]], [10, 20])
print("predicted", model.set_params(kernels="fused").predict([[1]])[0])
"""
STRICT_RULE = """
def goes_left(value, cut, missing_left):
    return (float64(value) < cut) | ((value != value) & missing_left)
"""


@pytest.fixture
def package(tmp_path):
    source, ignore = Path(gputree.__file__).parent, shutil.ignore_patterns("__pycache__")
    return shutil.copytree(source, tmp_path / "gputree", ignore=ignore)


def run_script(package, **variables):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("NUMBA_")}
    environment = inherited | {"PYTHONPATH": str(package.parent), "NUMBA_DEBUG_CACHE": "1"}
    command = [sys.executable, "-c", SCRIPT]
    return subprocess.check_output(
        command, cwd=package.parent, env=environment | variables, text=True
    )


def test_compiled_code_is_reused_until_a_rule_changes(package):
    assert "data saved" in run_script(package)
    again = run_script(package)
    assert "predicted 10" in again
    assert "data saved" not in again
    with (package / "rules.py").open("a") as rules:
        rules.write(STRICT_RULE)
    assert "predicted 20" in run_script(package)


def test_no_cache_folder_is_needed(package):
    """Files stand where the folders would go: permissions would not stop the superuser."""
    for module in package.rglob("__init__.py"):
        (module.parent / "__pycache__").touch()
    blocked = str(package / "__pycache__")
    output = run_script(package, HOME=blocked, XDG_CACHE_HOME=blocked)
    assert "predicted 10" in output
    assert "data saved" not in output
