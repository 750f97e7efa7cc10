"""Load the ONNX networks in `retigraph.ingest.models`."""

from functools import cache
from importlib.resources import files
from typing import Any


@cache
def load_session(file_name: str) -> Any:
    """Return the single-threaded onnxruntime session of the model file `file_name`."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # one process per photograph scales better than threads do
    options.log_severity_level = 3
    model = files("retigraph.ingest.models").joinpath(file_name).read_bytes()
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
