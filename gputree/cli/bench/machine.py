"""The hardware and the versions that a timing belongs to."""

import platform
import re
import sys
from importlib.metadata import packages_distributions, version
from pathlib import Path
from typing import Any

import joblib

PACKAGES = "gputree numpy numba cupy sklearn sklearnex xgboost lightgbm cuml".split()  # noqa: SIM905


def describe_machine() -> dict[str, Any]:
    """Call this after the timings: it lists the packages that have been imported."""
    providers = packages_distributions()
    versions = {"Python": platform.python_version()}
    for package in PACKAGES:
        if package in sys.modules:
            versions |= {name: version(name) for name in providers.get(package, ())}
    return {
        "cpu": _processor(),
        "cores": joblib.cpu_count(),
        "system": f"{platform.system()} {platform.machine()}",
        "versions": versions,
    }


def format_machine(machine: dict[str, Any]) -> str:
    versions = ", ".join(f"{name} {number}" for name, number in machine["versions"].items())
    return f"{machine['cpu']}, {machine['cores']} cores, {machine['system']}.\n{versions}."


def _processor() -> str:
    """On Linux, `platform` knows the architecture alone."""
    listing = Path("/proc/cpuinfo")
    named = listing.exists() and re.search(r"model name\s*: (.+)", listing.read_text())
    return named[1] if named else platform.processor() or platform.machine()
