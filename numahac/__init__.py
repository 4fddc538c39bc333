"""Exact hierarchical agglomerative clustering, fast, without a distance matrix."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from numahac.api import explain as explain
    from numahac.api import linkage as linkage
    from numahac.api import run as run
    from numahac.errors import WorkerError as WorkerError
    from numahac.plan import Plan as Plan
    from numahac.results import Result as Result
    from numahac.results import Stats as Stats
    from numahac.results import WorkerStats as WorkerStats
    from numahac.runtime.pool import shutdown as shutdown
    from numahac.runtime.topology import Region as Region
    from numahac.runtime.topology import Topology as Topology

__version__ = "0.1.0"

# Names load on first use: a worker must pin itself before numpy is imported.
_EXPORTS = {
    "api": ("explain", "linkage", "run"),
    "errors": ("WorkerError",),
    "plan": ("Plan",),
    "results": ("Result", "Stats", "WorkerStats"),
    "runtime.pool": ("shutdown",),
    "runtime.topology": ("Region", "Topology"),
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_HOMES)  # noqa: PLE0605


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'numahac' has no attribute {name!r}")
    globals()[name] = value = getattr(importlib.import_module(f"numahac.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
