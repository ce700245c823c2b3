"""The primitives of the translation, as operators of TOSA 1.0."""

import math
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from tosa_tools import tosa_serializer as ts

from opdiff import Array
from opdiff.adapters.tosa.model import Model, Operand
from opdiff.adapters.translation import shapes
from opdiff.adapters.translation.movement import along, expanded, reshaped, with_rank
from opdiff.adapters.translation.target import (
    Pads,
    Shape,
    Target,
    Value,
    Window,
    constant,
    need,
    with_length,
)

FLOATS = ("float16", "bfloat16", "float32")
INTEGERS = ("int8", "int16", "int32")
BOOL = ("bool",)
NUMBERS = FLOATS + INTEGERS
MOVED = NUMBERS + BOOL
WIDE = (*FLOATS, "int32")
NARROW = (*FLOATS, "int8", "int16")
MAX_RANK = 6
PROPAGATE = ts.NanPropagationMode.PROPAGATE

ELEMENTWISE: dict[str, tuple[str, Collection[str]]] = {
    "Abs": ("ABS", WIDE),
    "Add": ("ADD", WIDE),
    "And": ("LOGICAL_AND", BOOL),
    "BitwiseAnd": ("BITWISE_AND", INTEGERS),
    "BitwiseNot": ("BITWISE_NOT", INTEGERS),
    "BitwiseOr": ("BITWISE_OR", INTEGERS),
    "BitwiseXor": ("BITWISE_XOR", INTEGERS),
    "Ceil": ("CEIL", FLOATS),
    "Cos": ("COS", FLOATS),
    # A product with a reciprocal is not a float quotient.
    "Div": ("INTDIV", ("int32",)),
    "Equal": ("EQUAL", WIDE),
    "Erf": ("ERF", FLOATS),
    "Exp": ("EXP", FLOATS),
    "Floor": ("FLOOR", FLOATS),
    "Greater": ("GREATER", WIDE),
    "GreaterOrEqual": ("GREATER_EQUAL", WIDE),
    "Less": ("GREATER", WIDE),
    "LessOrEqual": ("GREATER_EQUAL", WIDE),
    "Log": ("LOG", FLOATS),
    "Max": ("MAXIMUM", WIDE),
    "Min": ("MINIMUM", WIDE),
    "Mul": ("MUL", WIDE),
    "Neg": ("NEGATE", NUMBERS),
    "Not": ("LOGICAL_NOT", BOOL),
    "Or": ("LOGICAL_OR", BOOL),
    "Pow": ("POW", FLOATS),
    "Reciprocal": ("RECIPROCAL", FLOATS),
    "Sigmoid": ("SIGMOID", FLOATS),
    "Sin": ("SIN", FLOATS),
    "Sub": ("SUB", WIDE),
    "Tanh": ("TANH", FLOATS),
    "Where": ("SELECT", MOVED),
    "Xor": ("LOGICAL_XOR", BOOL),
}

_REDUCTIONS: dict[str, tuple[str, Collection[str]]] = {
    "ReduceMax": ("REDUCE_MAX", NUMBERS),
    "ReduceMin": ("REDUCE_MIN", NUMBERS),
    "ReduceProd": ("REDUCE_PRODUCT", FLOATS),
    "ReduceSum": ("REDUCE_SUM", WIDE),
}


def zero(x: Value) -> Value:
    """A zero point for an operand."""
    return constant([0], x.dtype)


def _pads(windows: Sequence[Window]) -> list[int]:
    return [pad for w in windows for pad in (w.before, w.after)]


class Tosa(Target):
    def __init__(self) -> None:
        self._model = Model()
        # ONNX's indices are int64. Each of these stands for TOSA's int32, and can only be returned.
        self._indices: dict[Value, Value] = {}

    def emit(
        self,
        op: str,
        dtypes: Collection[str],
        operands: Sequence[Operand],
        shape: Sequence[int],
        *attributes: Any,
        to: DTypeLike | None = None,
    ) -> Value:
        """Appends an operator. The first operand has one of `dtypes`, as the result by default."""
        x = operands[0]
        assert isinstance(x, Value)
        need(x not in self._indices, f"{op} of int64")
        x.check(op, dtypes, MAX_RANK)
        need(len(shape) <= MAX_RANK, f"{op} to rank {len(shape)}")
        y = Value(np.dtype(x.dtype if to is None else to), tuple(shape))
        self._model.add(op, operands, y, *attributes)
        return y

    def run(self, outputs: Sequence[Value]) -> list[Array]:
        results = self._model.run([self._indices.get(y, y) for y in outputs])
        return [result.astype(y.dtype) for y, result in zip(outputs, results, strict=True)]

    def apply(self, op: str, *operands: Value) -> Value:
        (name, dtypes), x = ELEMENTWISE[op], operands[-1]
        need(op == "Where" or operands[0].dtype == x.dtype, f"{op} of two types")
        x.check(name, dtypes, MAX_RANK)
        shape = np.broadcast_shapes(*(x.shape for x in operands))
        inputs = [with_rank(self, x, len(shape)) for x in operands]
        if op.startswith("Less"):
            inputs.reverse()
        inputs += {"MUL": [constant([0], np.int8)], "NEGATE": [zero(x), zero(x)]}.get(name, [])
        attributes = [PROPAGATE] if op in ("Max", "Min") else []
        to = bool if name in ("EQUAL", "GREATER", "GREATER_EQUAL") else x.dtype
        return self.emit(name, MOVED, inputs, shape, *attributes, to=to)

    def cast(self, x: Value, dtype: np.dtype[Any]) -> Value:
        pair = {x.dtype.name, dtype.name}
        direct = pair <= {*INTEGERS, "bool"} or pair <= {*NUMBERS}
        need(direct and pair != {"float16", "bfloat16"}, f"CAST of {x.dtype} to {dtype}")
        if x.is_float and dtype.kind == "i":
            # CAST rounds to the nearest integer, and ONNX toward zero.
            negative = self.apply("Less", x, constant(0, x.dtype))
            x = self.apply("Where", negative, self.apply("Ceil", x), self.apply("Floor", x))
        return self.emit("CAST", MOVED, [x], x.shape, to=dtype)

    def reduce(self, op: str, x: Value, axes: Sequence[int]) -> Value:
        name, dtypes = _REDUCTIONS[op]
        nan_mode = [PROPAGATE] if op in ("ReduceMax", "ReduceMin") else []
        for axis in axes:
            x = self.emit(name, dtypes, [x], with_length(x.shape, axis, 1), axis, *nan_mode)
        return x

    def arg_extreme(self, op: str, x: Value, axis: int) -> Value:
        shape = shapes.without_axis(x, axis)
        return self._widened(self.emit("ARGMAX", NARROW, [x], shape, axis, PROPAGATE, to=np.int32))

    def _widened(self, indices: Value) -> Value:
        wide = Value(np.dtype(np.int64), indices.shape)
        self._indices[wide] = indices
        return wide

    def matmul(self, a: Value, b: Value) -> Value:
        batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
        count, sides = math.prod(batch), (a.shape[-2], b.shape[-1])
        a, b = (
            reshaped(self, expanded(self, x, batch + x.shape[-2:]), (count, *x.shape[-2:]))
            for x in (a, b)
        )
        y = self.emit("MATMUL", FLOATS, [a, b, zero(a), zero(b)], (count, *sides), to=np.float32)
        return reshaped(self, y if y.dtype == a.dtype else self.cast(y, a.dtype), batch + sides)

    def reshape(self, x: Value, shape: Sequence[int]) -> Value:
        if x in self._indices:
            return self._widened(self.reshape(self._indices[x], shape))
        return self.emit("RESHAPE", MOVED, [x, shape], shape)

    def transpose(self, x: Value, order: Sequence[int]) -> Value:
        return self.emit("TRANSPOSE", MOVED, [x], shapes.transposed(x, order), list(order))

    def slice(self, x: Value, ranges: Sequence[range]) -> Value:
        need(all(ranges), "an empty tensor")
        starts = [min(r[0], r[-1]) for r in ranges]
        sizes = [abs(r[-1] - r[0]) + 1 for r in ranges]
        x = self.emit("SLICE", MOVED, [x, starts, sizes], sizes)
        for axis, r in enumerate(ranges):
            if r.step < 0:
                x = self.emit("REVERSE", MOVED, [x], x.shape, axis)
            if abs(r.step) > 1:
                x = self.take(x, constant(range(0, sizes[axis], abs(r.step)), np.int32), axis)
        return x

    def concat(self, parts: Sequence[Value], axis: int) -> Value:
        return self.emit("CONCAT", MOVED, parts, shapes.joined(parts, axis), axis)

    def pad(self, x: Value, pads: Pads, fill: Value) -> Value:
        amounts = [amount for pair in pads for amount in pair]
        operands = x, amounts, constant(fill.known().reshape(1))
        return self.emit("PAD", MOVED, operands, shapes.padded(x, pads))

    def mirror(self, x: Value, pads: Pads) -> Value:
        for axis, (before, after) in enumerate(pads):
            last = x.shape[axis] - 1
            ranges = range(before, 0, -1), range(last + 1), range(last - 1, last - 1 - after, -1)
            x = self.concat([along(self, x, axis, r) for r in ranges if r], axis)
        return x

    def tile(self, x: Value, repeats: Sequence[int]) -> Value:
        return self.emit("TILE", MOVED, [x, repeats], shapes.tiled(x, repeats))

    def take(self, x: Value, indices: Value, axis: int) -> Value:
        n, w, c = map(math.prod, (x.shape[:axis], indices.shape, x.shape[axis + 1 :]))
        rows = expanded(self, reshaped(self, indices, (1, w)), (n, w))
        y = self.emit(
            "GATHER", NUMBERS, [reshaped(self, x, (n, x.shape[axis], c)), rows], (n, w, c)
        )
        return reshaped(self, y, shapes.taken(x, indices, axis))

    def conv(self, x: Value, w: Value, bias: Value, windows: Sequence[Window]) -> Value:
        last, channels, filters = x.rank - 1, x.shape[-1], w.shape[0]
        groups, op = channels // w.shape[-1], f"CONV{len(windows)}D"
        if groups == channels > 1 and len(windows) == 2:
            op, shape = "DEPTHWISE_CONV2D", (*w.shape[1:3], channels, filters // channels)
            w = self.reshape(self.transpose(w, [1, 2, 0, 3]), shape)
        elif groups > 1:

            def part(whole: Value, axis: int, group: int) -> Value:
                size = whole.shape[axis] // groups
                return along(self, whole, axis, range(group * size, (group + 1) * size))

            parts = [(part(x, last, i), part(w, 0, i), part(bias, 0, i)) for i in range(groups)]
            return self.concat([self.conv(*operands, windows) for operands in parts], last)
        strides, dilations = [v.stride for v in windows], [v.dilation for v in windows]
        shape = shapes.windowed(x, windows, filters)
        attributes = _pads(windows), strides, dilations, True, ts.DType.FP32
        return self.emit(op, FLOATS, [x, w, bias, zero(x), zero(w)], shape, *attributes)

    def conv_transpose(self, x: Value, w: Value, strides: Sequence[int], shape: Shape) -> Value:
        operands = [x, w, zero(x), zero(x), zero(w)]
        attributes = [0] * 4, strides, True, ts.DType.FP32
        return self.emit("TRANSPOSE_CONV2D", FLOATS, operands, shape, *attributes)

    def pool(self, op: str, x: Value, windows: Sequence[Window]) -> Value:
        shape = shapes.windowed(x, windows, x.shape[3])
        geometry = [w.kernel for w in windows], [w.stride for w in windows], _pads(windows)
        if op == "MaxPool":
            return self.emit("MAX_POOL2D", NARROW, [x], shape, *geometry, PROPAGATE)
        operands = [x, zero(x), zero(x)]
        return self.emit("AVG_POOL2D", FLOATS, operands, shape, *geometry, ts.DType.FP32)
