"""Fundus photographs to a graph of retinal arteries and veins."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from retigraph.core.errors import InputError, QueryError, RetigraphError, StoreError

if TYPE_CHECKING:
    from retigraph.analysis.measures.tortuosity import tortuosity
    from retigraph.workflows.api import Store, connect
    from retigraph.workflows.measure import measure
    from retigraph.workflows.result import Result
    from retigraph.workflows.study.compare import Comparison, compare

# As it is imported, onnxruntime reports to Microsoft and writes a device ID, unless this is set already.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

__version__ = "0.3.0.dev0"
__all__ = [
    "Comparison",
    "InputError",
    "QueryError",
    "Result",
    "RetigraphError",
    "Store",
    "StoreError",
    "compare",
    "connect",
    "measure",
    "tortuosity",
]
_MODULE_BY_NAME = {
    "Comparison": "workflows.study.compare",
    "Result": "workflows.result",
    "Store": "workflows.api",
    "compare": "workflows.study.compare",
    "connect": "workflows.api",
    "measure": "workflows.measure",
    "tortuosity": "analysis.measures.tortuosity",
}


def __getattr__(name: str) -> Any:
    """Import the public `name` on first use, so that a query does not wait for the imaging libraries."""
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module 'retigraph' has no attribute {name!r}")
    return getattr(import_module(f"retigraph.{_MODULE_BY_NAME[name]}"), name)
