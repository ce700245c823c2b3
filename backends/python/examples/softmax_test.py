"""A hand-written kernel, and its tests. Run them with `pytest softmax_test.py`."""

import numpy as np

import opdiff.testing


def softmax(x, axis):
    if x.size == 0:
        return x
    e = np.exp(x - x.max(axis, keepdims=True))
    return e / e.sum(axis, keepdims=True)


def test_a_row_of_logits():
    x = np.random.default_rng(0).normal(size=(4, 1000)).astype(np.float32)
    opdiff.testing.assert_op("Softmax", [x], softmax(x, -1), axis=-1)


@opdiff.testing.cases("Softmax", dtypes=["float32", "float16"], count=200)
def test_generated_cases(case):
    (x,) = case.inputs
    with np.errstate(all="ignore"):
        case.check(softmax(x, case.attributes["axis"]))
