"""ONNX operators that move elements."""

import math
from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from onnx import numpy_helper

from opdiff.adapters.translation.graph import Node, Rule
from opdiff.adapters.translation.target import Pads, Target, Value, constant, need


def reshaped(t: Target, x: Value, shape: Sequence[int]) -> Value:
    """Adds no operator if the shape is right already."""
    return x if x.shape == tuple(shape) else t.reshape(x, shape)


def with_rank(t: Target, x: Value, rank: int) -> Value:
    return reshaped(t, x, (1,) * (rank - x.rank) + x.shape)


def expanded(t: Target, x: Value, shape: Sequence[int]) -> Value:
    need(all(x.shape), "an empty tensor")
    x = with_rank(t, x, len(shape))
    repeats = [to // length for to, length in zip(shape, x.shape, strict=True)]
    return x if x.shape == tuple(shape) else t.tile(x, repeats)


def along(t: Target, x: Value, axis: int, indices: range) -> Value:
    return t.slice(x, [indices if i == axis else range(n) for i, n in enumerate(x.shape)])


def cropped(t: Target, x: Value, pads: Pads) -> tuple[Value, Pads]:
    """Applies the negative pads, and returns the others."""
    if any(min(pair) < 0 for pair in pads):
        sides = zip(pads, x.shape, strict=True)
        x = t.slice(x, [range(max(-a, 0), n + min(b, 0)) for (a, b), n in sides])
    return x, [(max(a, 0), max(b, 0)) for a, b in pads]


def padded(t: Target, x: Value, pads: Pads, fill: float = 0) -> Value:
    """A negative pad crops."""
    x, pads = cropped(t, x, pads)
    return t.pad(x, pads, constant(fill, x.dtype)) if any(map(any, pads)) else x


def from_front(indices: Value, lengths: int | Sequence[int]) -> Value:
    """The indices as int32, with the negative ones counted from the front."""
    data = indices.known()
    need(np.all((-np.array(lengths) <= data) & (data < lengths)), "an index out of range")
    array = np.asarray(data % lengths, np.int32)
    return Value(array.dtype, array.shape, array, indices.fed)


def _constant(_: Target, node: Node) -> Value:
    for name, dtype in [("value_int", np.int64), ("value_float", np.float32)]:
        if (data := node.get(name, node.get(name + "s"))) is not None:
            return constant(data, dtype)
    need(node.get("value") is not None, "a sparse or string constant")
    return constant(numpy_helper.to_array(node.get("value")))


def _reshape(t: Target, node: Node) -> Value:
    x, shape = node[0], node.ints(1)
    if not node.get("allowzero"):
        shape = [n or x.shape[i] for i, n in enumerate(shape)]
    need(all(shape), "an empty tensor")
    rest = math.prod(x.shape) // abs(math.prod(shape))
    return t.reshape(x, [rest if n == -1 else n for n in shape])


def _flatten(t: Target, node: Node) -> Value:
    x, axis = node[0], node.get("axis", 1)
    return t.reshape(x, [math.prod(x.shape[:axis]), math.prod(x.shape[axis:])])


def _squeeze(t: Target, node: Node) -> Value:
    x = node[0]
    axes = [x.axis(i) for i in node.ints(1, "axes")]
    if node.optional(1) is None and node.get("axes") is None:
        axes = [i for i, n in enumerate(x.shape) if n == 1]
    return t.reshape(x, [n for i, n in enumerate(x.shape) if i not in axes])


def _unsqueeze(t: Target, node: Node) -> Value:
    shape, axes = list(node[0].shape), node.ints(1, "axes")
    for axis in sorted(range(len(shape) + len(axes))[i] for i in axes):
        shape.insert(axis, 1)
    return t.reshape(node[0], shape)


def _transpose(t: Target, node: Node) -> Value:
    x = node[0]
    return t.transpose(x, node.get("perm", range(x.rank)[::-1])) if x.rank else x


def _slice(t: Target, node: Node) -> Value:
    x, starts, ends = node[0], node.ints(1, "starts"), node.ints(2, "ends")
    axes, steps = node.ints(3, "axes") or range(len(starts)), node.ints(4) or [1] * len(starts)
    ranges = [range(n) for n in x.shape]
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        n = x.shape[axis]
        # Python takes nothing from a backward slice that starts before the first element.
        picked = range(n)[max(start, -n) : end : step]
        ranges[axis] = picked if len(picked) != 1 else range(picked[0], picked[0] + 1)
    return t.slice(x, ranges) if x.rank else x


def _split(t: Target, node: Node) -> list[Value]:
    x = node[0]
    axis = x.axis(node.get("axis", 0))
    length, count = x.shape[axis], node.output_count
    each = -(-length // count)
    sizes = node.ints(1, "split") or [each] * (count - 1) + [length - each * (count - 1)]
    ends = zip(sizes, accumulate(sizes), strict=True)
    return [along(t, x, axis, range(end - size, end)) for size, end in ends]


def _pad(t: Target, node: Node) -> Value:
    x, amounts, mode = node[0], node.ints(1, "pads"), node.get("mode", "constant")
    pads = [(0, 0)] * x.rank
    axes = node.ints(3) if node.optional(3) else range(x.rank)
    for i, axis in enumerate(axes):
        pads[axis] = amounts[i], amounts[i + len(axes)]
    if not x.rank:
        return x
    x, rest = cropped(t, x, pads)
    if mode == "constant":
        return t.pad(x, rest, node.optional(2) or constant(node.get("value", 0), x.dtype))
    need(all(x.shape), "an empty tensor")
    if mode == "reflect" and all(max(p) < n for p, n in zip(rest, x.shape, strict=True)):
        return t.mirror(x, rest)
    for axis, pair in enumerate(rest):
        x = t.take(x, constant(np.pad(np.arange(x.shape[axis]), pair, mode), np.int32), axis)
    return x


def _expand(t: Target, node: Node) -> Value:
    return expanded(t, node[0], np.broadcast_shapes(node[0].shape, tuple(node.ints(1))))


def _gather(t: Target, node: Node) -> Value:
    axis = node[0].axis(node.get("axis", 0))
    return t.take(node[0], from_front(node[1], node[0].shape[axis]), axis)


def _depth_to_space(t: Target, node: Node) -> Value:
    (n, c, h, w), b = node[0].shape, node.get("blocksize")
    c //= b * b
    if node.get("mode", "DCR") == "DCR":
        y = t.transpose(t.reshape(node[0], [n, b, b, c, h, w]), [0, 3, 4, 1, 5, 2])
    else:
        y = t.transpose(t.reshape(node[0], [n, c, b, b, h, w]), [0, 1, 4, 2, 5, 3])
    return t.reshape(y, [n, c, h * b, w * b])


def _space_to_depth(t: Target, node: Node) -> Value:
    (n, c, h, w), b = node[0].shape, node.get("blocksize")
    y = t.transpose(t.reshape(node[0], [n, c, h // b, b, w // b, b]), [0, 3, 5, 1, 2, 4])
    return t.reshape(y, [n, c * b * b, h // b, w // b])


RULES: dict[str, Rule[Target]] = {
    "Concat": lambda t, node: t.concat(node.operands, node[0].axis(node.get("axis"))),
    "Constant": _constant,
    "DepthToSpace": _depth_to_space,
    "Expand": _expand,
    "Flatten": _flatten,
    "Gather": _gather,
    "Identity": lambda _, node: node[0],
    "Pad": _pad,
    "Reshape": _reshape,
    "Slice": _slice,
    "SpaceToDepth": _space_to_depth,
    "Split": _split,
    "Squeeze": _squeeze,
    "Tile": lambda t, node: t.tile(node[0], node.ints(1)) if node[0].rank else node[0],
    "Transpose": _transpose,
    "Unsqueeze": _unsqueeze,
}
