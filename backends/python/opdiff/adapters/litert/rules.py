"""The ONNX operators that LiteRT runs."""

from fractions import Fraction

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from opdiff.adapters import translation
from opdiff.adapters.litert.model import DTYPES
from opdiff.adapters.litert.target import ELEMENTWISE, NUMBERS, ORDERED, Builtin, LiteRt, ints
from opdiff.adapters.translation import arithmetic
from opdiff.adapters.translation.graph import Node, Rule
from opdiff.adapters.translation.movement import from_front, reshaped, with_rank
from opdiff.adapters.translation.target import Value, constant, need, with_length
from opdiff.adapters.translation.windows import channels_first, channels_last

# The coordinates that LiteRT has, each with the pixel that it takes as the nearest.
_NEAREST = {
    "asymmetric": "floor",
    "align_corners": "round_prefer_ceil",
    "half_pixel": "round_prefer_ceil",
}


def _unary(t: LiteRt, name: str, x: Value, options: object = None) -> Value:
    return t.emit(Builtin(name), [x], x.shape, options)


def _elu(t: LiteRt, node: Node) -> Value:
    need(node.get("alpha", 1) == 1, "ELU with an alpha")
    return _unary(t, "ELU", node[0])


def _gelu(t: LiteRt, node: Node) -> Value:
    options = schema.GeluOptionsT(approximate=node.get("approximate") == "tanh")
    return _unary(t, "GELU", node[0], options)


def _leaky_relu(t: LiteRt, node: Node) -> Value:
    return _unary(t, "LEAKY_RELU", node[0], schema.LeakyReluOptionsT(alpha=node.get("alpha", 0.01)))


def _mod(t: LiteRt, node: Node) -> Value:
    need(not node.get("fmod"), "a remainder with the dividend's sign")
    return arithmetic.elementwise(t, node)


def _softmax(t: LiteRt, x: Value) -> Value:
    return _unary(t, "SOFTMAX", x, schema.SoftmaxOptionsT(beta=1))


def _cum_sum(t: LiteRt, node: Node) -> Value:
    x = node[0]
    options = schema.CumsumOptionsT(bool(node.get("exclusive")), bool(node.get("reverse")))
    return t.emit(Builtin("CUMSUM", NUMBERS), [x, ints(node.ints(1)[0])], x.shape, options)


def _gather_nd(t: LiteRt, node: Node) -> Value:
    x, depth = node[0], node[1].shape[-1]
    need(not node.get("batch_dims"), "GATHER_ND with batch axes")
    indices = from_front(node[1], x.shape[:depth])
    return t.emit(Builtin("GATHER_ND", DTYPES), [x, indices], indices.shape[:-1] + x.shape[depth:])


def _top_k(t: LiteRt, node: Node) -> list[Value]:
    x = node[0]
    k = node.get("k") if node.opset < 10 else node.ints(1)[0]
    need(node.get("largest", 1), "TOPK_V2 of the smallest")
    x.check("TOPK_V2", ORDERED, 6)
    swap = arithmetic.swap_with_last(x, node.get("axis", -1))
    x = t.transpose(x, swap)
    shape = with_length(x.shape, x.rank - 1, k)
    values, indices = Value(x.dtype, shape), Value(np.dtype(np.int32), shape)
    t.model.add("TOPK_V2", [x, ints(k)], [values, indices])
    return [t.transpose(y, swap) for y in (values, t.cast(indices, np.dtype(np.int64)))]


def _resized_shape(node: Node) -> list[int]:
    x = node[0]
    shape, axes = list(x.shape), node.get("axes") or range(x.rank)
    if sizes := node.ints(3):
        policy = node.get("keep_aspect_ratio_policy", "stretch")
        need(policy == "stretch", "Resize that keeps the aspect ratio")
    else:
        scales = zip(axes, node[2].known().tolist(), strict=True)
        lengths = [x.shape[axis] * Fraction(scale) for axis, scale in scales]
        need(all(n.denominator == 1 for n in lengths), "a scale that gives no whole length")
        sizes = [int(n) for n in lengths]
    for axis, size in zip(axes, sizes, strict=True):
        shape[axis] = size
    return shape


def _resize(t: LiteRt, node: Node) -> Value:
    need(node.opset >= 11 and node[0].rank <= 4, "Resize before opset 11, or above rank 4")
    mode = node.get("mode", "nearest")
    coordinates = node.get("coordinate_transformation_mode", "half_pixel")
    need(coordinates in _NEAREST, f"Resize with {coordinates} coordinates")
    fields = {
        "alignCorners": coordinates == "align_corners",
        "halfPixelCenters": coordinates == "half_pixel",
    }
    if mode == "nearest":
        rounding = node.get("nearest_mode", "round_prefer_floor")
        need(rounding == _NEAREST[coordinates], f"Resize with {coordinates} and {rounding}")
        builtin = Builtin("RESIZE_NEAREST_NEIGHBOR", ("float32", "int8", "int16", "uint8"))
        options = schema.ResizeNearestNeighborOptionsT(**fields)
    else:
        need(mode == "linear" and not node.get("antialias"), "cubic or antialiased Resize")
        builtin, options = Builtin("RESIZE_BILINEAR"), schema.ResizeBilinearOptionsT(**fields)
    shape, x = _resized_shape(node), with_rank(t, node[0], 4)
    n, c, h, w = [1, 1, 1, 1, *shape][-4:]
    if (n, c) == x.shape[:2]:
        y = t.emit(builtin, [channels_last(t, x), ints([h, w])], (n, h, w, c), options)
        return reshaped(t, channels_first(t, y, 4), shape)
    need((n, w) == (x.shape[0], x.shape[3]), "Resize of batches or channels")
    return reshaped(t, t.emit(builtin, [x, ints([c, h])], (n, c, h, w), options), shape)


RULES: dict[str, Rule[LiteRt]] = {
    **dict.fromkeys(ELEMENTWISE, arithmetic.elementwise),
    **translation.RULES,
    "ArgMin": arithmetic.arg_extreme,
    "CumSum": _cum_sum,
    "Elu": _elu,
    "GatherND": _gather_nd,
    "Gelu": _gelu,
    "LeakyRelu": _leaky_relu,
    "LogSoftmax": lambda t, node: arithmetic.over_rows(
        t, node, lambda x: _unary(t, "LOG_SOFTMAX", x)
    ),
    "Mod": _mod,
    "Reciprocal": lambda t, node: t.apply("Div", constant(1, node[0].dtype), node[0]),
    "ReduceMean": arithmetic.plain_reduction("ReduceMean"),
    "Resize": _resize,
    "Softmax": lambda t, node: arithmetic.over_rows(t, node, lambda x: _softmax(t, x)),
    "TopK": _top_k,
}
