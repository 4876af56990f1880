"""MediaPipe's hand networks (Zhang et al. 2020, "MediaPipe Hands"), rebuilt in torch from TFLite files.

TFLite's images are NHWC. Here every four-dimensional value is NCHW, and goes back only to be reshaped.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import tflite
import torch
from torch import Tensor, nn
from torch.nn import functional


class TfliteGraph(nn.Module):
    """A TFLite model as a torch module."""

    def __init__(self, weights: bytes) -> None:
        super().__init__()
        model = tflite.Model.GetRootAs(weights)
        graph = model.Subgraphs(0)
        self.layers = nn.ModuleList()
        self._wiring: list[tuple[list[int], int]] = []
        self._input = int(graph.Inputs(0))
        self.outputs: list[int] = graph.OutputsAsNumpy().tolist()

        constants = _read_constants(model)
        for index in range(graph.OperatorsLength()):
            operator = _Operator(model, graph.Operators(index), constants)
            if operator.name == "DEQUANTIZE":
                constants[operator.output] = operator.constants[0].float()
                continue
            self.layers.append(_LAYERS[operator.name](operator))
            self._wiring.append((operator.inputs, operator.output))

        # Whole numbers up to 255 are exact in bf16; their 255ths are not.
        next(self.parameters()).data /= 255

    def stages(self) -> list[Any]:
        """Return each convolution together with its padding and its activation."""
        return [layer for layer in self.layers if isinstance(layer, nn.Sequential)]

    def forward(self, pictures: Tensor) -> tuple[Tensor, ...]:
        """Run the graph on uint8 NHWC pictures, which the first convolution scales to [0, 1]."""
        values = {self._input: pictures.permute(0, 3, 1, 2).to(next(self.parameters()).dtype)}
        for layer, (inputs, output) in zip(self.layers, self._wiring, strict=True):
            values[output] = layer(*(values[index] for index in inputs))
        return tuple(values[index] for index in self.outputs)


def _read_constants(model: Any) -> dict[int, Tensor]:
    dtypes = {tflite.TensorType.FLOAT32: "f4", tflite.TensorType.FLOAT16: "f2", tflite.TensorType.INT32: "i4"}
    graph = model.Subgraphs(0)
    constants = {}
    for index in range(graph.TensorsLength()):
        tensor = graph.Tensors(index)
        buffer = model.Buffers(tensor.Buffer())
        if buffer.DataLength():
            values = np.array(buffer.DataAsNumpy()).view(dtypes[tensor.Type()])
            constants[index] = torch.from_numpy(values.reshape(tensor.ShapeAsNumpy()))
    return constants


class _Operator:
    def __init__(self, model: Any, operator: Any, constants: dict[int, Tensor]) -> None:
        self.name: str = tflite.opcode2name(model.OperatorCodes(operator.OpcodeIndex()).BuiltinCode())
        operands = operator.InputsAsNumpy().tolist()
        self.inputs = [index for index in operands if index not in constants]
        self.constants = [constants[index] for index in operands if index in constants]
        self.output = int(operator.Outputs(0))
        self.input_shape, self.output_shape = (
            model.Subgraphs(0).Tensors(index).ShapeAsNumpy().tolist() for index in (operands[0], self.output)
        )
        self._options = operator.BuiltinOptions()

    def options(self, kind: Any) -> Any:
        options = kind()
        options.Init(self._options.Bytes, self._options.Pos)
        return options


class _Function(nn.Module):
    def __init__(self, function: Callable[..., Tensor]) -> None:
        super().__init__()
        self.function = function

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.function(*inputs)


def _convolution(operator: _Operator, depthwise: bool) -> nn.Module:
    options = operator.options(tflite.DepthwiseConv2DOptions if depthwise else tflite.Conv2DOptions)
    kernel, bias = operator.constants
    kernel = kernel.permute(3, 0, 1, 2) if depthwise else kernel.permute(0, 3, 1, 2)
    channels, size, stride = operator.input_shape[3], kernel.shape[2], options.StrideH()

    # TensorFlow's SAME padding puts the odd pixel after the picture.
    padding = max((operator.output_shape[1] - 1) * stride + size - operator.input_shape[1], 0)
    before, after = padding // 2, padding - padding // 2
    even = before == after
    convolution = nn.Conv2d(
        channels, len(bias), size, stride, before if even else 0, groups=channels if depthwise else 1
    )
    convolution.load_state_dict({"weight": kernel, "bias": bias})
    activation = {
        tflite.ActivationFunctionType.NONE: nn.Identity,
        tflite.ActivationFunctionType.RELU6: nn.ReLU6,
    }
    return nn.Sequential(
        nn.Identity() if even else nn.ZeroPad2d((before, after, before, after)),
        convolution,
        activation[options.FusedActivationFunction()](),
    )


def _linear(operator: _Operator) -> nn.Module:
    weight, bias = operator.constants
    linear = nn.Linear(weight.shape[1], weight.shape[0])
    linear.load_state_dict({"weight": weight, "bias": bias})
    return linear


def _prelu(operator: _Operator) -> nn.Module:
    slopes = operator.constants[0].flatten()
    prelu = nn.PReLU(len(slopes))
    prelu.load_state_dict({"weight": slopes})
    return prelu


def _pad_channels(operator: _Operator) -> nn.Module:
    return _Function(partial(functional.pad, pad=(0, 0, 0, 0, *operator.constants[0][3].tolist())))


def _rows_per_anchor(operator: _Operator) -> nn.Module:
    width = operator.output_shape[-1]
    return _Function(lambda maps: maps.permute(0, 2, 3, 1).reshape(len(maps), -1, width))


def _upsampling(operator: _Operator) -> nn.Module:
    return nn.Upsample(scale_factor=operator.output_shape[1] // operator.input_shape[1], mode="bilinear")


_LAYERS: dict[str, Callable[[_Operator], nn.Module]] = {
    "ADD": lambda _: _Function(torch.add),
    "CONCATENATION": lambda _: _Function(lambda *parts: torch.cat(parts, dim=1)),
    "CONV_2D": partial(_convolution, depthwise=False),
    "DEPTHWISE_CONV_2D": partial(_convolution, depthwise=True),
    "FULLY_CONNECTED": _linear,
    "LOGISTIC": lambda _: nn.Sigmoid(),
    "MAX_POOL_2D": lambda _: nn.MaxPool2d(2),
    "MEAN": lambda _: _Function(lambda maps: maps.mean((2, 3))),
    "PAD": _pad_channels,
    "PRELU": _prelu,
    "RESHAPE": _rows_per_anchor,
    "RESIZE_BILINEAR": _upsampling,
}
