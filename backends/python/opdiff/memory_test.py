import platform

import numpy as np
import onnx
import pytest
from numpy.lib.stride_tricks import as_strided

from opdiff import to_tensor, v1
from opdiff.backend import run_case
from opdiff.memory import FilledMemory

MODEL = onnx.ModelProto(graph={"output": [{"name": "y"}]}).SerializeToString()
X = np.array([1, 2], np.uint8)


def result_of(function, x=X, **fills):
    case = v1.ModelCase(model=MODEL, inputs=[to_tensor(x, "x")])
    memory = FilledMemory(v1.RunRequest(**fills))
    return run_case(lambda _, inputs: [function(inputs["x"])], case, memory=memory)


@pytest.mark.parametrize("size", [1, 24, 5000, 1 << 21])
@pytest.mark.parametrize("fill", [None, 0, 0xFF])
def test_a_new_array_holds_the_fill_and_not_what_was_freed(size, fill):
    if size < 1024 and platform.libc_ver()[1] >= "2.38":
        pytest.skip("this glibc may give an aligned block from its cache")

    def unwritten(_):
        np.ones(size, np.uint8)
        return np.empty(size, np.uint8)

    data = result_of(unwritten, fresh_fill=fill).outputs[0].data
    assert set(data) == {0x5A if fill is None else fill}


def test_a_read_past_an_input_sees_the_border():
    def too_long(x):
        return as_strided(x, (3,))

    assert result_of(too_long).outputs[0].data == b"\1\2\xff"
    assert result_of(too_long, border_fill=0).outputs[0].data == b"\1\2\0"


def test_a_write_past_an_input_is_a_crash():
    def write(x):
        as_strided(x, (3,))[2] = 0
        return x

    message = "out-of-bounds write past the end of input 'x'"
    assert result_of(write) == v1.CaseResult(kind="KIND_CRASH", message=message)


@pytest.mark.parametrize("dtype", ["float64", "bool", "bfloat16", "int4"])
@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3)])
def test_an_input_is_still_a_writable_array(dtype, shape):
    def rewrite(x):
        x[...] = x.copy()
        return x

    x = np.ones(shape, dtype)
    assert list(result_of(rewrite, x).outputs) == [to_tensor(x, "y")]
