"""The shapes that the primitives of a `Target` give, whatever the runtime."""

from collections.abc import Sequence

from opdiff.adapters.translation.target import Pads, Shape, Value, Window, with_length


def without_axis(x: Value, axis: int) -> Shape:
    return x.shape[:axis] + x.shape[axis + 1 :]


def transposed(x: Value, order: Sequence[int]) -> Shape:
    return tuple(x.shape[i] for i in order)


def joined(parts: Sequence[Value], axis: int) -> Shape:
    return with_length(parts[0].shape, axis, sum(x.shape[axis] for x in parts))


def padded(x: Value, pads: Pads) -> Shape:
    return tuple(a + n + b for (a, b), n in zip(pads, x.shape, strict=True))


def tiled(x: Value, repeats: Sequence[int]) -> Shape:
    return tuple(n * k for n, k in zip(x.shape, repeats, strict=True))


def taken(x: Value, indices: Value, axis: int) -> Shape:
    return x.shape[:axis] + indices.shape + x.shape[axis + 1 :]


def windowed(x: Value, windows: Sequence[Window], channels: int) -> Shape:
    """Of a convolution or a pool, with channels last."""
    return (x.shape[0], *(w.count for w in windows), channels)
