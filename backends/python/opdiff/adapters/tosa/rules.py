"""The operators that the TOSA reference model runs: its own, and some of ONNX's."""

import numpy as np
import onnx
from tosa_tools import tosa_serializer as ts

from opdiff.adapters import translation
from opdiff.adapters.tosa.target import ELEMENTWISE, INTEGERS, NARROW, NUMBERS, PROPAGATE, Tosa
from opdiff.adapters.translation import arithmetic
from opdiff.adapters.translation.graph import Node, Rule
from opdiff.adapters.translation.target import Shape, Value, constant, need

_SMALL = ("int8", "int16")


def _relu(t: Tosa, node: Node) -> Value:
    x = node[0]
    if x.dtype.name not in NARROW:
        return t.apply("Max", x, constant(0, x.dtype))
    top = np.inf if x.is_float else np.iinfo(x.dtype).max
    limits = [list(np.array(limit, x.dtype).tobytes()) for limit in (0, top)]
    return t.emit("CLAMP", NARROW, [x], x.shape, *limits, PROPAGATE)


def _leaky_relu(t: Tosa, node: Node) -> Value:
    return arithmetic.leaky(t, node[0], constant(node.get("alpha", 0.01), node[0].dtype))


def _broadcast(node: Node) -> Shape:
    return np.broadcast_shapes(node[0].shape, node[1].shape)


def _shift_right(t: Tosa, node: Node) -> Value:
    return t.emit(node.op, INTEGERS, node.operands, _broadcast(node), bool(node.get("round")))


def _mul(t: Tosa, node: Node) -> Value:
    shift = constant([node.get("shift", 0)], np.int8)
    return t.emit(node.op, INTEGERS, [*node.operands, shift], _broadcast(node))


def _gather(t: Tosa, node: Node) -> Value:
    return t.emit(node.op, NUMBERS, node.operands, (*node[1].shape, node[0].shape[2]))


def _table(t: Tosa, node: Node) -> Value:
    x = node[0]
    to = np.int8 if x.dtype == np.int8 else np.int32
    return t.emit(node.op, _SMALL, [x, constant(node[1].known())], x.shape, to=to)


def _average_pool(t: Tosa, node: Node) -> Value:
    x, kernel, stride, pad = node[0], node.get("kernel"), node.get("stride"), node.get("pad")
    sides = [
        (x.shape[i + 1] + pad[2 * i] + pad[2 * i + 1] - kernel[i]) // stride[i] + 1 for i in (0, 1)
    ]
    zeros = [constant([node.get(name, 0)], x.dtype) for name in ("input_zp", "output_zp")]
    shape = (x.shape[0], *sides, x.shape[3])
    return t.emit(node.op, _SMALL, [x, *zeros], shape, kernel, stride, pad, ts.DType.INT32)


def _rescale(t: Tosa, node: Node) -> Value:
    x, scale32 = node[0], bool(node.get("scale32"))
    to = onnx.helper.tensor_dtype_to_np_dtype(node.get("output_type"))
    operands = [
        x,
        constant(node.get("multiplier"), np.int32 if scale32 else np.int16),
        constant(node.get("shift"), np.int8),
        constant([node.get("input_zp", 0)], x.dtype),
        constant([node.get("output_zp", 0)], to),
    ]
    modes = ts.RoundingMode
    rounding = modes.DOUBLE_ROUND if node.get("double_round") else modes.SINGLE_ROUND
    flags = bool(node.get("per_channel")), x.dtype.kind == "u", to.kind == "u"
    dtypes = (*INTEGERS, "int64", "uint8", "uint16")
    return t.emit(node.op, dtypes, operands, x.shape, scale32, rounding, *flags, to=to)


def _resize(t: Tosa, node: Node) -> Value:
    x, scale, offset, border = node[0], node.get("scale"), node.get("offset"), node.get("border")
    sides = [
        ((x.shape[i + 1] - 1) * scale[2 * i] - offset[i] + border[i]) // scale[2 * i + 1] + 1
        for i in (0, 1)
    ]
    mode = node.get("mode")
    need(mode in ("NEAREST", "BILINEAR"), f"RESIZE in the mode {mode}")
    to = {"int8": "int32", "int16": "int64"}.get(x.dtype.name) if mode == "BILINEAR" else None
    operands, shape = (x, scale, offset, border), (x.shape[0], *sides, x.shape[3])
    return t.emit(node.op, NARROW, operands, shape, getattr(ts.ResizeMode, mode), to=to)


RULES: dict[str, Rule[Tosa]] = {
    **dict.fromkeys(ELEMENTWISE, arithmetic.elementwise),
    **translation.RULES,
    "LeakyRelu": _leaky_relu,
    "Relu": _relu,
    "tosa.ARITHMETIC_RIGHT_SHIFT": _shift_right,
    "tosa.AVG_POOL2D": _average_pool,
    "tosa.CLZ": lambda t, node: t.emit(node.op, ["int32"], node.operands, node[0].shape),
    "tosa.GATHER": _gather,
    "tosa.MUL": _mul,
    "tosa.RESCALE": _rescale,
    "tosa.RESIZE": _resize,
    "tosa.SCATTER": lambda t, node: t.emit(node.op, NUMBERS, node.operands, node[0].shape),
    "tosa.TABLE": _table,
}
