"""ONNX's elementwise operators, reductions and matrix products."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import ml_dtypes
import numpy as np
import onnx

from opdiff.adapters.translation.graph import Node, Rule
from opdiff.adapters.translation.movement import along, reshaped
from opdiff.adapters.translation.target import Target, Value, constant, need, with_length


def elementwise(t: Target, node: Node) -> Value:
    """For an operator that the target's `apply` has."""
    return t.apply(node.op, *node.operands)


def _fold(op: str) -> Rule[Target]:
    return lambda t, node: functools.reduce(functools.partial(t.apply, op), node.operands)


def _cast(t: Target, node: Node) -> Value:
    to = onnx.helper.tensor_dtype_to_np_dtype(node.get("to"))
    return node[0] if to == node[0].dtype else t.cast(node[0], to)


def _clip(t: Target, node: Node) -> Value:
    x = node[0]
    limits: Any = ml_dtypes.finfo if x.is_float else np.iinfo
    widest = limits(np.float32 if node.opset < 11 else x.dtype)
    for op, index, name, default in [("Max", 1, "min", widest.min), ("Min", 2, "max", widest.max)]:
        with np.errstate(over="ignore"):
            limit = node.optional(index) or constant(node.get(name, default), x.dtype)
        x = t.apply(op, x, reshaped(t, limit, ()))
    return x


def leaky(t: Target, x: Value, slope: Value) -> Value:
    return t.apply("Where", t.apply("Less", x, constant(0, x.dtype)), t.apply("Mul", x, slope), x)


def _thresholded_relu(t: Target, node: Node) -> Value:
    x = node[0]
    need(x.dtype == np.float32, f"ThresholdedRelu of {x.dtype}, whose alpha is float32")
    above = t.apply("Greater", x, constant(node.get("alpha", 1), x.dtype))
    return t.apply("Where", above, x, constant(0, x.dtype))


def reduction(reduce: Callable[[Target, Value, Sequence[int]], Value]) -> Rule[Target]:
    """The rule for a Reduce operator, from its result with the rank kept."""

    def rule(t: Target, node: Node) -> Value:
        x = node[0]
        axes = sorted({x.axis(i) for i in node.ints(1, "axes")})
        if not axes and not node.get("noop_with_empty_axes"):
            axes = list(range(x.rank))
        if not axes:
            return t.reshape(reduce(t, t.reshape(x, [math.prod(x.shape), 1]), [1]), x.shape)
        y = reduce(t, x, axes)
        if node.get("keepdims", 1):
            return y
        return t.reshape(y, [n for i, n in enumerate(x.shape) if i not in axes])

    return rule


def plain_reduction(op: str) -> Rule[Target]:
    return reduction(lambda t, x, axes: t.reduce(op, x, axes))


def arg_extreme(t: Target, node: Node) -> Value:
    x = node[0]
    axis = x.axis(node.get("axis", 0))
    if node.get("select_last_index"):
        backward = range(x.shape[axis])[::-1]
        y = t.arg_extreme(node.op, along(t, x, axis, backward), axis)
        y = t.apply("Sub", constant(backward[0], y.dtype), y)
    else:
        y = t.arg_extreme(node.op, x, axis)
    return t.reshape(y, with_length(x.shape, axis, 1)) if node.get("keepdims", 1) else y


def over_rows(t: Target, node: Node, function: Callable[[Value], Value]) -> Value:
    """Softmax or LogSoftmax, from its result along the last axis."""
    x = node[0]
    axis = x.axis(node.get("axis", 1 if node.opset < 13 else -1))
    if axis == x.rank - 1:
        return function(x)
    if node.opset < 13:
        rows = t.reshape(x, [math.prod(x.shape[:axis]), math.prod(x.shape[axis:])])
        return t.reshape(function(rows), x.shape)
    swap = swap_with_last(x, axis)
    return t.transpose(function(t.transpose(x, swap)), swap)


def swap_with_last(x: Value, axis: int) -> list[int]:
    """The order of axes for that, which is its own inverse."""
    order = list(range(x.rank))
    order[axis], order[-1] = order[-1], order[axis]
    return order


def matmul(t: Target, node: Node) -> Value:
    a, b = node[0], node[1]
    y = t.matmul(
        a if a.rank > 1 else t.reshape(a, (1, *a.shape)),
        b if b.rank > 1 else t.reshape(b, (*b.shape, 1)),
    )
    columns = b.shape[-1:] if b.rank > 1 else ()
    return reshaped(t, y, y.shape[:-2] + a.shape[-2:-1] + columns)


def _gemm(t: Target, node: Node) -> Value:
    def scaled(x: Value, name: str) -> Value:
        factor = node.get(name, 1)
        need(factor == 1 or x.dtype == np.float32, f"Gemm of {x.dtype} with {name}")
        return x if factor == 1 else t.apply("Mul", x, constant(factor, x.dtype))

    a = t.transpose(node[0], [1, 0]) if node.get("transA") else node[0]
    b = t.transpose(node[1], [1, 0]) if node.get("transB") else node[1]
    y = scaled(t.matmul(a, b), "alpha")
    return t.apply("Add", y, scaled(node[2], "beta")) if node.optional(2) else y


RULES: dict[str, Rule[Target]] = {
    "ArgMax": arg_extreme,
    "Cast": _cast,
    "Clip": _clip,
    "Gemm": _gemm,
    "IsNaN": lambda t, node: t.apply("Not", t.apply("Equal", node[0], node[0])),
    "MatMul": matmul,
    "Max": _fold("Max"),
    "Min": _fold("Min"),
    "PRelu": lambda t, node: leaky(t, node[0], node[1]),
    "ReduceL1": reduction(lambda t, x, axes: t.reduce("ReduceSum", t.apply("Abs", x), axes)),
    "ReduceSumSquare": reduction(
        lambda t, x, axes: t.reduce("ReduceSum", t.apply("Mul", x, x), axes)
    ),
    "Sum": _fold("Add"),
    "ThresholdedRelu": _thresholded_relu,
} | {op: plain_reduction(op) for op in ["ReduceMax", "ReduceMin", "ReduceProd", "ReduceSum"]}
