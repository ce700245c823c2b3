"""Times a small `assert_op` beside NumPy's `assert_allclose`, which is given the right answer.

./dev build opdiff
./dev exec python benchmarks/assertions.py
"""

import statistics
import timeit
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from opdiff.testing import assert_op


def milliseconds(call: Callable[[], None], repeat: int = 300) -> float:
    return 1000 * statistics.median(timeit.repeat(call, number=1, repeat=repeat))


def compare(op: str, inputs: list[NDArray[np.float32]], got: NDArray[np.float32]) -> None:
    ours = milliseconds(lambda: assert_op(op, inputs, got))
    numpys = milliseconds(lambda: np.testing.assert_allclose(got, got))
    print(f"{op} {got.shape}: {ours:.2f} ms, {ours / numpys:.0f} times assert_allclose")


def main() -> None:
    x = np.random.default_rng(0).normal(size=(16, 16)).astype(np.float32)
    print(f"The first call: {milliseconds(lambda: assert_op('Neg', x, -x), 1):.0f} ms")
    compare("Add", [x, x], x + x)
    compare("Softmax", [x], np.exp(x) / np.exp(x).sum(-1, keepdims=True))
    compare("MatMul", [x, x], x @ x)


if __name__ == "__main__":
    main()
