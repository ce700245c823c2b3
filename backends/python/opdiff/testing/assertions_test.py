import os
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import onnx
import pytest

from opdiff import Precision
from opdiff.testing import DisputedWarning, Unjudged, assert_model, assert_op

RNG = np.random.default_rng(0)
X = RNG.normal(size=(3, 8)).astype(np.float32)
MODEL = onnx.parser.parse_model(
    """<ir_version: 10, opset_import: ["": 19]>
    net (float[N, 8] x) => (float[N, 8] y) { a = Sin(x)  b = Exp(a)  y = Sqrt(b) }"""
)


def test_rounding_passes_and_a_small_error_fails_with_the_verdict():
    assert_op("Exp", [X], np.exp(X))
    with pytest.raises(AssertionError, match=r"Exp: mismatch: output 'y0' at \[0,0\] is"):
        assert_op("Exp", [X], np.exp(X) * np.float32(1.001))


@pytest.mark.parametrize("wrong", [X[:2], X.astype(np.float64), X * np.nan, [X, X]])
def test_a_wrong_shape_type_or_count_fails(wrong):
    with pytest.raises(AssertionError):
        assert_op("Identity", X, wrong)


def test_attributes_are_taken_as_python_writes_them():
    assert_op("LeakyRelu", X, np.where(X < 0, 2 * X, X), alpha=2)
    assert_op("Transpose", X, X.T, perm=(1, 0))
    assert_op("Cast", X, X.astype(np.float16), to=np.float16)
    assert_op("Cast", X, X.astype(ml_dtypes.bfloat16), to="bfloat16")
    assert_op("ArgMax", X, X.argmax(1), axis=np.int64(1), keepdims=False)
    assert_op("Gelu", np.zeros(2, "f"), np.zeros(2, "f"), approximate="tanh")


def test_the_opset_follows_the_form_of_the_call():
    assert_op("ReduceSum", [X, [1]], X.sum(1), keepdims=0)
    assert_op("ReduceSum", [X], X.sum(1), axes=[1], keepdims=0)
    e = np.exp(X.reshape(3, 2, 4))
    flattened = e / e.sum((1, 2), keepdims=True)
    assert_op("Softmax", X.reshape(3, 2, 4), flattened, axis=1, opset=11)
    with pytest.raises(AssertionError, match="mismatch"):
        assert_op("Softmax", X.reshape(3, 2, 4), flattened, axis=1)


def test_omitted_inputs_several_outputs_and_other_domains():
    assert_op("Clip", [X, None, np.float32(0)], np.minimum(X, 0))
    order = np.argsort(-X, 1)[:, :2]
    assert_op("TopK", [X, [2]], (np.take_along_axis(X, order, 1), order))
    assert_op("com.microsoft.QuickGelu", X, X / (1 + np.exp(-X)), alpha=1.0)


def test_a_precision_widens_what_passes():
    a, b = (RNG.normal(size=shape).astype(np.float32) for shape in [(8, 64), (64, 8)])
    a16, b16 = (m.astype(ml_dtypes.bfloat16).astype(np.float32) for m in (a, b))
    assert_op("MatMul", [a, b], a16 @ b16, precision=Precision(matmul="bfloat16"))
    with pytest.raises(AssertionError, match="mismatch"):
        assert_op("MatMul", [a, b], a16 @ b16)


def test_what_proves_nothing_fails():
    with pytest.raises(Unjudged):
        assert_op("npu.Mystery", X, X)
    with pytest.raises(Unjudged):
        assert_op("Abs", X, [])
    with pytest.raises(AssertionError, match="invalid.*alfa"):
        assert_op("LeakyRelu", X, X, alfa=1.0)
    with pytest.raises(AssertionError, match="Sofmax"):
        assert_op("Sofmax", X, X)
    with pytest.raises(TypeError, match="float, which has no element type"):
        assert_op("Add", [X, 1.5], X + 1.5)


def test_another_reading_passes_with_a_warning():
    x = np.ones((1, 1, 1), np.float32)
    with pytest.warns(DisputedWarning):
        assert_op("AveragePool", x, x, kernel_shape=[2], strides=[2])


def test_a_model_by_name_position_or_path(tmp_path):
    y = np.sqrt(np.exp(np.sin(X)))
    onnx.save(MODEL, tmp_path / "m.onnx")
    assert_model(MODEL, {"x": X}, {"y": y})
    assert_model(tmp_path / "m.onnx", [X], [y])
    for inputs, got in [({"x": X}, [y + 0.01]), ({"x": X}, {}), ({}, [y]), ({"x": X.T}, [y.T])]:
        with pytest.raises(AssertionError):
            assert_model(MODEL, inputs, got)


def test_intermediate_values_name_the_wrong_node():
    a = np.sin(X)
    b = np.exp2(a)
    with pytest.raises(AssertionError, match=r"node 1 \(Exp\)"):
        assert_model(MODEL, X, {"y": np.sqrt(b), "a": a, "b": b})
    assert len(MODEL.graph.output) == 1


def test_threads_and_forked_processes_get_their_own_answers():
    def fails(number):
        try:
            assert_op("Neg", X, X if number % 2 else -X)
        except AssertionError:
            return True
        return False

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(fails, range(40))) == [False, True] * 20
    if (child := os.fork()) == 0:
        os._exit(7 if [fails(0), fails(1)] == [False, True] else 1)
    assert not fails(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7
