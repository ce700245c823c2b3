"""What a runtime must offer for ONNX graphs to be translated to it."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from opdiff import Array, Unsupported

Shape = tuple[int, ...]
Pads = Sequence[tuple[int, int]]


def need(condition: object, what: str) -> None:
    """Gives up on the case, for `what` it has, unless the condition holds."""
    if not condition:
        raise Unsupported(what)


@dataclass(frozen=True, eq=False)
class Value:
    """A tensor of the translated graph. Constants and the inputs, which are `fed`, have `data`."""

    dtype: np.dtype[Any]
    shape: Shape
    data: Array | None = None
    fed: bool = False

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def is_float(self) -> bool:
        return self.dtype.kind not in "biu"

    def known(self) -> Array:
        """The data of an operand that the translation depends on, such as a list of axes."""
        if self.data is None:
            raise Unsupported("a parameter that the graph computes")
        return self.data

    def axis(self, axis: int) -> int:
        """Counted from the front."""
        return range(self.rank)[axis]

    def check(self, op: str, dtypes: Collection[str], max_rank: int) -> None:
        need(self.dtype.name in dtypes, f"{op} of {self.dtype.name}")
        need(self.rank <= max_rank, f"{op} of rank {self.rank}")


def constant(data: ArrayLike, dtype: DTypeLike | None = None) -> Value:
    array = np.asarray(data, dtype)
    return Value(array.dtype, array.shape, array)


def with_length(shape: Shape, axis: int, length: int) -> Shape:
    return (*shape[:axis], length, *shape[axis + 1 :])


@dataclass(frozen=True)
class Window:
    """How a kernel slides along one axis. The last window ends where the padding does."""

    kernel: int = 1
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0
    count: int = 1

    @property
    def span(self) -> int:
        return (self.kernel - 1) * self.dilation + 1


class Target(ABC):
    """One model in a runtime's format, as it is being written.

    Axes are never negative. A method raises Unsupported for a type, rank or parameter for which the
    runtime does not promise the meaning that is given here.
    """

    @abstractmethod
    def run(self, outputs: Sequence[Value]) -> list[Array]:
        """Runs the model. The outputs differ, and each is the result of an operator."""

    @abstractmethod
    def apply(self, op: str, *operands: Value) -> Value:
        """The elementwise ONNX operator of that name, with broadcasting."""

    @abstractmethod
    def cast(self, x: Value, dtype: np.dtype[Any]) -> Value:
        """As ONNX's Cast, to another type."""

    @abstractmethod
    def reduce(self, op: str, x: Value, axes: Sequence[int]) -> Value:
        """The ONNX reduction of that name, over at least one axis. It keeps the rank."""

    @abstractmethod
    def arg_extreme(self, op: str, x: Value, axis: int) -> Value:
        """ArgMax or ArgMin: the first such index, as int64. It drops the axis."""

    @abstractmethod
    def matmul(self, a: Value, b: Value) -> Value:
        """Of matrices, or of stacks of them that broadcast."""

    @abstractmethod
    def reshape(self, x: Value, shape: Sequence[int]) -> Value: ...

    @abstractmethod
    def transpose(self, x: Value, order: Sequence[int]) -> Value: ...

    @abstractmethod
    def slice(self, x: Value, ranges: Sequence[range]) -> Value:
        """The elements at those indices, with a range for each axis."""

    @abstractmethod
    def concat(self, parts: Sequence[Value], axis: int) -> Value: ...

    @abstractmethod
    def pad(self, x: Value, pads: Pads, fill: Value) -> Value:
        """No pad is negative, and `fill` has one element."""

    @abstractmethod
    def mirror(self, x: Value, pads: Pads) -> Value:
        """Pads by reflection about the first and last elements, at most once."""

    @abstractmethod
    def tile(self, x: Value, repeats: Sequence[int]) -> Value: ...

    @abstractmethod
    def take(self, x: Value, indices: Value, axis: int) -> Value:
        """As ONNX's Gather, with int32 indices that are not negative."""

    @abstractmethod
    def conv(self, x: Value, w: Value, bias: Value, windows: Sequence[Window]) -> Value:
        """Over two or three axes. Channels come last in `x` and `w`, and their ratio is groups."""

    @abstractmethod
    def conv_transpose(self, x: Value, w: Value, strides: Sequence[int], shape: Shape) -> Value:
        """Over two axes, with channels last and nothing cropped, which gives `shape`."""

    @abstractmethod
    def pool(self, op: str, x: Value, windows: Sequence[Window]) -> Value:
        """MaxPool or AveragePool over two axes, with channels last. Padding is not counted."""
