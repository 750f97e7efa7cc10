"""Export a network to ONNX, with 8-bit convolutions."""

from collections.abc import Mapping
from pathlib import Path

import onnx
import torch
from onnxruntime.quantization import CalibrationDataReader, QuantType, quant_pre_process, quantize_static
from torch import nn

from retigraph.core.arrays import Floats, Pixels

INPUT_NAME = "rgb"
OPSET_VERSION = 17
# Never quantised: the moving-average range of a single output value would clip it.
HEAD_OPERATORS = ("ReduceMean", "GlobalAveragePool", "Gemm", "Sigmoid")


class CalibrationInputs(CalibrationDataReader):
    """The inputs from which the range of each activation is estimated."""

    def __init__(self, inputs: list[Pixels]) -> None:
        self.feeds = ({INPUT_NAME: rgb} for rgb in inputs)

    def get_next(self) -> dict[str, Pixels] | None:
        """Return the next input by name, or None after the last."""
        return next(self.feeds, None)


def export_onnx(
    network: nn.Module, inputs: Mapping[str, Pixels | Floats], path: Path, dynamic_axes: dict[int, str]
) -> None:
    """Write `network` to `path`, traced on the named `inputs`. `dynamic_axes` names their axes whose size may vary."""
    torch.onnx.export(
        network.cpu().float().eval(),
        tuple(map(torch.from_numpy, inputs.values())),
        path,
        input_names=list(inputs),
        dynamic_axes=dict.fromkeys(inputs, dynamic_axes),
        opset_version=OPSET_VERSION,
        dynamo=False,  # onnxruntime's quantiser and the graphs' speed were checked with the TorchScript exporter
    )


def export_quantised(
    network: nn.Module,
    calibration_inputs: list[Pixels],
    path: Path,
    dynamic_axes: dict[int, str] | None = None,
    quantised_convolutions: slice = slice(None),
) -> None:
    """Write `network` to the ONNX file `path`.

    Parameters
    ----------
    calibration_inputs
        Typical inputs, each of shape (1, rows, columns, 3).
    dynamic_axes
        Names for the input axes whose size may vary.
    quantised_convolutions
        The convolutions to quantise, in graph order. The nodes between them are quantised too.
    """
    export_onnx(network, {INPUT_NAME: calibration_inputs[0]}, path, dynamic_axes or {})
    quant_pre_process(path, path, skip_symbolic_shape=True)
    nodes = list(onnx.load(path).graph.node)
    indices = [index for index, node in enumerate(nodes) if node.op_type == "Conv"][quantised_convolutions]
    quantize_static(
        path,
        path,
        CalibrationInputs(calibration_inputs),
        per_channel=True,
        reduce_range=True,  # 7-bit weights: 8-bit ones overflow on processors without VNNI
        activation_type=QuantType.QUInt8,
        nodes_to_quantize=[
            node.name for node in nodes[indices[0] : indices[-1] + 1] if node.op_type not in HEAD_OPERATORS
        ],
        extra_options={"CalibMovingAverage": True},
    )
