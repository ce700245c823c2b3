"""ONNX's convolutions and pools, for runtimes that keep channels last."""

import math
from dataclasses import replace

import numpy as np

from opdiff.adapters.translation.graph import Node, Rule
from opdiff.adapters.translation.movement import cropped, padded, reshaped
from opdiff.adapters.translation.target import Shape, Target, Value, Window, constant, need


def channels_last(t: Target, x: Value) -> Value:
    """An image of one axis gets a height of 1."""
    if x.rank == 3:
        x = t.reshape(x, (*x.shape[:2], 1, x.shape[2]))
    return t.transpose(x, [0, *range(2, x.rank), 1])


def channels_first(t: Target, y: Value, rank: int) -> Value:
    y = t.transpose(y, [0, y.rank - 1, *range(1, y.rank - 1)])
    return reshaped(t, y, y.shape[:2] + y.shape[2 - rank :])


def _windows(node: Node, kernel: Shape) -> list[Window]:
    """For the axes that `channels_last` gives, with the pads as the node states them."""
    rank, mode = len(kernel), node.get("auto_pad", "NOTSET")
    strides, dilations = node.get("strides", [1] * rank), node.get("dilations", [1] * rank)
    pads = node.get("pads", [0] * 2 * rank)
    windows = [Window()] if rank == 1 else []
    for i, length in enumerate(node[0].shape[2:]):
        w = Window(kernel[i], strides[i], dilations[i], pads[i], pads[i + rank])
        if mode.startswith("SAME"):
            total = max((length - 1) // w.stride * w.stride + w.span - length, 0)
            before = total // 2 if mode == "SAME_UPPER" else total - total // 2
            w = replace(w, before=before, after=total - before)
        room = w.before + length + w.after - w.span
        need(room >= 0, "a kernel that is longer than the padded input")
        count = room // w.stride + 1
        if node.get("ceil_mode") and mode == "NOTSET":
            count += room % w.stride > 0
            count -= (count - 1) * w.stride >= w.before + length
        windows.append(replace(w, count=count))
    return windows


def _fitted(t: Target, x: Value, windows: list[Window]) -> tuple[Value, list[Window]]:
    """Crops or pads the end of each axis, so that the last window ends there."""
    sides = list(zip(windows, x.shape[1:-1], strict=True))
    ends = [(w.count - 1) * w.stride + w.span - w.before - n for w, n in sides]
    x, _ = cropped(t, x, [(0, 0), *((0, end) for end in ends), (0, 0)])
    return x, [replace(w, after=max(end, 0)) for w, end in zip(windows, ends, strict=True)]


def pad_ahead(t: Target, x: Value, windows: list[Window], fill: float = 0) -> Value:
    """Makes the padding of the windows part of the image."""
    return padded(t, x, [(0, 0), *((w.before, w.after) for w in windows), (0, 0)], fill)


def _conv(t: Target, node: Node) -> Value:
    x, w = node[0], node[1]
    need(x.rank <= 5, "a convolution over more than three axes")
    image, windows = _fitted(t, channels_last(t, x), _windows(node, w.shape[2:]))
    bias = node.optional(2) or constant(np.zeros(w.shape[0]), x.dtype)
    return channels_first(t, t.conv(image, channels_last(t, w), bias, windows), x.rank)


def _conv_transpose(t: Target, node: Node) -> Value:
    x, rank = node[0], node[0].rank - 2
    need(rank <= 2, "a transposed convolution over more than two axes")
    need(node.get("group", 1) == 1, "a transposed convolution in groups")
    need(set(node.get("dilations", [1])) == {1}, "a dilated transposed convolution")
    explicit = node.get("auto_pad", "NOTSET") in ("NOTSET", "VALID")
    need(explicit and not node.get("output_shape"), "a transposed convolution with implied pads")
    image = channels_last(t, x)
    w = channels_last(t, t.transpose(node[1], [1, 0, *range(2, x.rank)]))
    strides = [1, *node.get("strides", [1] * rank)][-2:]
    sides = [(image.shape[i] - 1) * strides[i - 1] + w.shape[i] for i in (1, 2)]
    y = t.conv_transpose(image, w, strides, (x.shape[0], *sides, w.shape[0]))
    pads, extra = node.get("pads", [0] * 2 * rank), node.get("output_padding", [0] * rank)
    edges = [(-pads[i], extra[i] - pads[i + rank]) for i in range(rank)]
    y = padded(t, y, [(0, 0)] * (3 - rank) + edges + [(0, 0)])
    return channels_first(t, t.apply("Add", y, node[2]) if node.optional(2) else y, x.rank)


def _pool(t: Target, node: Node) -> Value:
    x = node[0]
    need(x.rank <= 4, "a pool over more than two axes")
    windows = _windows(node, tuple(node.get("kernel_shape")))
    need(all(w.span == w.kernel for w in windows), "a dilated pool")
    image = channels_last(t, x)
    if node.get("count_include_pad"):
        image = pad_ahead(t, image, windows)
        windows = [replace(w, before=0) for w in windows]
    image, windows = _fitted(t, image, [replace(w, dilation=1) for w in windows])
    need(all(max(w.before, w.after) < w.kernel for w in windows), "a window of only padding")
    return channels_first(t, t.pool(node.op, image, windows), x.rank)


def _global_pool(t: Target, node: Node) -> Value:
    x = node[0]
    sides = x.shape[2:] if x.rank == 4 else (1, math.prod(x.shape[2:]))
    image = channels_last(t, reshaped(t, x, x.shape[:2] + sides))
    y = t.pool(node.op.removeprefix("Global"), image, [Window(n) for n in sides])
    return t.reshape(y, x.shape[:2] + (1,) * (x.rank - 2))


RULES: dict[str, Rule[Target]] = {
    "AveragePool": _pool,
    "Conv": _conv,
    "ConvTranspose": _conv_transpose,
    "GlobalAveragePool": _global_pool,
    "GlobalMaxPool": _global_pool,
    "MaxPool": _pool,
}
