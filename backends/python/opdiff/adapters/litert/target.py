"""The primitives of the translation, as LiteRT's builtins."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from opdiff import Array
from opdiff.adapters.litert.model import DTYPES, Model, tensor_type
from opdiff.adapters.translation import shapes
from opdiff.adapters.translation.target import Pads, Shape, Target, Value, Window, constant, need
from opdiff.adapters.translation.windows import pad_ahead

FLOAT = ("float32",)
BOOL = ("bool",)
# Narrower integers are quantized reals to LiteRT's arithmetic.
NUMBERS = ("float32", "int32", "int64")
ORDERED = (*NUMBERS, "int8", "int16", "uint8")
MAX_RANK = 6


class Builtin(NamedTuple):
    name: str
    dtypes: Sequence[str] = FLOAT
    max_rank: int = MAX_RANK
    # The type of the result, if it is not that of the operands.
    result: str = ""
    options: Any = None


ELEMENTWISE = {
    "Abs": Builtin("ABS", ("float32", "int32")),
    "Add": Builtin("ADD", NUMBERS, options=schema.AddOptionsT()),
    "And": Builtin("LOGICAL_AND", BOOL, 4),
    "BitwiseXor": Builtin("BITWISE_XOR", ("int8", "int16", "int32", "uint8"), 4),
    "Ceil": Builtin("CEIL"),
    "Cos": Builtin("COS"),
    "Div": Builtin("DIV", ("float32", "int32"), 5, options=schema.DivOptionsT()),
    "Equal": Builtin("EQUAL", (*NUMBERS, "bool"), 4, "bool"),
    "Exp": Builtin("EXP"),
    "Floor": Builtin("FLOOR"),
    "Greater": Builtin("GREATER", NUMBERS, 4, "bool"),
    "GreaterOrEqual": Builtin("GREATER_EQUAL", NUMBERS, 4, "bool"),
    "HardSwish": Builtin("HARD_SWISH"),
    "Less": Builtin("LESS", NUMBERS, 4, "bool"),
    "LessOrEqual": Builtin("LESS_EQUAL", NUMBERS, 4, "bool"),
    "Log": Builtin("LOG"),
    "Max": Builtin("MAXIMUM", ORDERED, 5),
    "Min": Builtin("MINIMUM", ORDERED, 5),
    "Mod": Builtin("FLOOR_MOD", ("int8", "int16", "int32", "int64"), 4),
    "Mul": Builtin("MUL", NUMBERS, options=schema.MulOptionsT()),
    "Neg": Builtin("NEG", NUMBERS),
    "Not": Builtin("LOGICAL_NOT", BOOL),
    "Or": Builtin("LOGICAL_OR", BOOL, 4),
    "Pow": Builtin("POW", FLOAT, 4),
    "Relu": Builtin("RELU"),
    "Round": Builtin("ROUND"),
    "Sigmoid": Builtin("LOGISTIC"),
    "Sign": Builtin("SIGN", ("float32", "int32")),
    "Sin": Builtin("SIN"),
    "Sqrt": Builtin("SQRT"),
    "Sub": Builtin("SUB", NUMBERS, options=schema.SubOptionsT()),
    "Tanh": Builtin("TANH"),
    "Where": Builtin("SELECT_V2", DTYPES, 5),
    "Xor": Builtin("NOT_EQUAL", BOOL, 4),
}

_REDUCTIONS = {
    "ReduceMax": Builtin("REDUCE_MAX", NUMBERS),
    "ReduceMean": Builtin("MEAN", NUMBERS),
    "ReduceMin": Builtin("REDUCE_MIN", NUMBERS),
    "ReduceProd": Builtin("REDUCE_PROD", NUMBERS),
    "ReduceSum": Builtin("SUM", NUMBERS),
}


def ints(values: Any) -> Value:
    return constant(values, np.int32)


def _padding(x: Value, windows: Sequence[Window]) -> int | None:
    """The mode of padding that gives these windows, if one does."""
    if not any(w.before or w.after for w in windows):
        return int(schema.Padding.VALID)
    same = all(
        w.count == -(-n // w.stride) and w.before == (w.before + w.after) // 2
        for w, n in zip(windows, x.shape[1:-1], strict=True)
    )
    return int(schema.Padding.SAME) if same else None


class LiteRt(Target):
    def __init__(self) -> None:
        self.model = Model()

    def emit(
        self,
        builtin: Builtin,
        inputs: Sequence[Value],
        shape: Sequence[int],
        options: Any = None,
        typed_by: int = 0,
    ) -> Value:
        """Appends a builtin with one output. Its limits apply to the input `typed_by`."""
        x = inputs[typed_by]
        x.check(builtin.name, builtin.dtypes, builtin.max_rank)
        y = Value(np.dtype(builtin.result or x.dtype), tuple(shape))
        y.check(builtin.name, DTYPES, builtin.max_rank)
        self.model.add(builtin.name, inputs, [y], options or builtin.options)
        return y

    def run(self, outputs: Sequence[Value]) -> list[Array]:
        return self.model.run(outputs)

    def apply(self, op: str, *operands: Value) -> Value:
        first = int(op == "Where")
        need(len({x.dtype for x in operands[first:]}) == 1, f"{op} of two types")
        shape = np.broadcast_shapes(*(x.shape for x in operands))
        return self.emit(ELEMENTWISE[op], operands, shape, typed_by=first)

    def cast(self, x: Value, dtype: np.dtype[Any]) -> Value:
        return self.emit(Builtin("CAST", DTYPES, result=dtype.name), [x], x.shape)

    def reduce(self, op: str, x: Value, axes: Sequence[int]) -> Value:
        shape = [1 if i in axes else n for i, n in enumerate(x.shape)]
        options = schema.ReducerOptionsT(keepDims=True)
        return self.emit(_REDUCTIONS[op], [x, ints(axes)], shape, options)

    def arg_extreme(self, op: str, x: Value, axis: int) -> Value:
        name = "ARG_MAX" if op == "ArgMax" else "ARG_MIN"
        builtin = Builtin(name, ("float32", "int8", "int32", "uint8"), result="int64")
        options = getattr(schema, op + "OptionsT")(outputType=tensor_type(np.dtype(np.int64)))
        return self.emit(builtin, [x, ints([axis])], shapes.without_axis(x, axis), options)

    def matmul(self, a: Value, b: Value) -> Value:
        shape = (*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])
        builtin = Builtin("BATCH_MATMUL", FLOAT, 5)
        return self.emit(builtin, [a, b], shape, schema.BatchMatMulOptionsT())

    def reshape(self, x: Value, shape: Sequence[int]) -> Value:
        # A scalar's shape would be an empty tensor, so it goes in the options.
        inputs = [x, ints(shape)] if shape else [x]
        options = schema.ReshapeOptionsT(newShape=list(shape))
        return self.emit(Builtin("RESHAPE", DTYPES, 8), inputs, shape, options)

    def transpose(self, x: Value, order: Sequence[int]) -> Value:
        builtin = Builtin("TRANSPOSE", DTYPES)
        return self.emit(builtin, [x, ints(order)], shapes.transposed(x, order))

    def slice(self, x: Value, ranges: Sequence[range]) -> Value:
        shape, starts = [len(r) for r in ranges], ints([r.start for r in ranges])
        if all(r.step == 1 for r in ranges):
            return self.emit(Builtin("SLICE", DTYPES, 5), [x, starts, ints(shape)], shape)
        need(all(shape), "an empty tensor")
        # An end of -1 would count from the back.
        to_front = sum(1 << i for i, r in enumerate(ranges) if r.stop < 0)
        inputs = [x, starts, ints([r.stop for r in ranges]), ints([r.step for r in ranges])]
        options = schema.StridedSliceOptionsT(endMask=to_front)
        return self.emit(Builtin("STRIDED_SLICE", DTYPES, 5), inputs, shape, options)

    def concat(self, parts: Sequence[Value], axis: int) -> Value:
        builtin, options = Builtin("CONCATENATION", DTYPES), schema.ConcatenationOptionsT(axis=axis)
        return self.emit(builtin, parts, shapes.joined(parts, axis), options)

    def pad(self, x: Value, pads: Pads, fill: Value) -> Value:
        builtin = Builtin("PADV2", ORDERED, 5)
        return self.emit(builtin, [x, ints(pads), fill], shapes.padded(x, pads))

    def mirror(self, x: Value, pads: Pads) -> Value:
        options = schema.MirrorPadOptionsT(mode=schema.MirrorPadMode.REFLECT)
        builtin = Builtin("MIRROR_PAD", ORDERED)
        return self.emit(builtin, [x, ints(pads)], shapes.padded(x, pads), options)

    def tile(self, x: Value, repeats: Sequence[int]) -> Value:
        builtin = Builtin("TILE", (*NUMBERS, "int8", "uint8", "bool"))
        return self.emit(builtin, [x, ints(repeats)], shapes.tiled(x, repeats))

    def take(self, x: Value, indices: Value, axis: int) -> Value:
        builtin, options = Builtin("GATHER", DTYPES), schema.GatherOptionsT(axis=axis)
        return self.emit(builtin, [x, indices], shapes.taken(x, indices, axis), options)

    def conv(self, x: Value, w: Value, bias: Value, windows: Sequence[Window]) -> Value:
        padding = _padding(x, windows)
        if padding is None:
            x, padding = pad_ahead(self, x, list(windows)), schema.Padding.VALID
        fields = {"padding": padding}
        for letter, window in zip("WHD", reversed(windows), strict=False):
            fields[f"stride{letter}"] = window.stride
            fields[f"dilation{letter}Factor"] = window.dilation
        channels, filters = x.shape[-1], w.shape[0]
        if len(windows) == 3:
            need(w.shape[-1] == channels, "CONV_3D in groups")
            name, options = "CONV_3D", schema.Conv3DOptionsT(**fields)
            w = self.transpose(w, [1, 2, 3, 4, 0])
        elif w.shape[-1] == 1 < channels:
            name = "DEPTHWISE_CONV_2D"
            options = schema.DepthwiseConv2DOptionsT(depthMultiplier=filters // channels, **fields)
            w = self.transpose(w, [3, 1, 2, 0])
        else:
            name, options = "CONV_2D", schema.Conv2DOptionsT(**fields)
        return self.emit(Builtin(name), [x, w, bias], shapes.windowed(x, windows, filters), options)

    def conv_transpose(self, x: Value, w: Value, strides: Sequence[int], shape: Shape) -> Value:
        options = schema.TransposeConvOptionsT(
            padding=schema.Padding.VALID, strideH=strides[0], strideW=strides[1]
        )
        return self.emit(Builtin("TRANSPOSE_CONV"), [ints(shape), w, x], shape, options, typed_by=2)

    def pool(self, op: str, x: Value, windows: Sequence[Window]) -> Value:
        builtin = Builtin("MAX_POOL_2D" if op == "MaxPool" else "AVERAGE_POOL_2D")
        x.check(builtin.name, FLOAT, 4)
        padding = _padding(x, windows)
        if padding is None:
            need(op == "MaxPool", "AVERAGE_POOL_2D with pads that are neither SAME nor counted")
            x, padding = pad_ahead(self, x, list(windows), -np.inf), schema.Padding.VALID
        rows, columns = windows
        options = schema.Pool2DOptionsT(
            padding=padding,
            strideH=rows.stride,
            strideW=columns.stride,
            filterHeight=rows.kernel,
            filterWidth=columns.kernel,
        )
        return self.emit(builtin, [x], shapes.windowed(x, windows, x.shape[3]), options)
