import numpy as np
import onnx
import pytest

from opdiff import Operator, Precision, Unsupported, describe, from_tensor, to_tensor, v1
from opdiff.backend import run_case

X = np.array([1], np.float32)
MODEL = '<ir_version: 10, opset_import: ["": 21]> g (float[1] x) => (float[1] y) { y = Neg(x) }'


def result_of(run, model=None):
    model = model or onnx.parser.parse_model(MODEL)
    return run_case(run, v1.ModelCase(model=model.SerializeToString(), inputs=[to_tensor(X, "x")]))


def test_outputs():
    result = result_of(lambda model, inputs: (-inputs[model.graph.input[0].name],))
    assert result.kind == result.KIND_OUTPUTS
    assert [from_tensor(tensor).tolist() for tensor in result.outputs] == [[-1]]


@pytest.mark.parametrize(
    ("returned", "words"),
    [
        (None, "returned None; expected a list with an array for each output of the graph: y"),
        (X, "returned a bare array"),
        ({"y": X}, "returned a dict"),
        ([X, X], "returned a list of 2"),
        ([1.0], "output y: found float; expected a numpy array"),
        ([X.astype(np.complex64)], "output y: opdiff has no type complex64"),
    ],
)
def test_a_wrong_return_value_is_explained(returned, words):
    result = result_of(lambda *_: returned)
    assert result.kind == result.KIND_REJECTED
    assert words in result.message


@pytest.mark.parametrize(
    ("error", "kind", "message"),
    [
        (Unsupported("no Neg"), "KIND_UNSUPPORTED", "no Neg"),
        (KeyError("z"), "KIND_REJECTED", "KeyError: 'z'"),
        (OSError("caf\udce9"), "KIND_REJECTED", "OSError: caf?"),
    ],
)
def test_exceptions(error, kind, message):
    def run(model, inputs):
        raise error

    assert result_of(run) == v1.CaseResult(kind=kind, message=message)


def test_a_model_that_names_a_file_never_reaches_the_function():
    model = onnx.parser.parse_model(MODEL)
    tensor = model.graph.node[0].attribute.add().g.initializer.add(name="w")
    tensor.external_data.add(key="location", value="weights.bin")
    result = result_of(lambda *_: [X], model)
    assert result.kind == result.KIND_REJECTED
    assert "'w' names a file" in result.message


def test_describe():
    fused = Operator("FusedConv", "com.microsoft", [np.float16])
    assert describe(
        name="npu",
        version="1",
        operators=["Add", fused],
        dtypes=["bfloat16", bool],
        oldest_opset=13,
        precision=Precision(accumulator="float16", matmul="tf32", extra_ulps=2),
    ) == v1.DescribeResponse(
        name="npu",
        version="1",
        operators=[
            {"name": "Add"},
            {"name": "FusedConv", "domain": "com.microsoft", "dtypes": ["D_TYPE_FLOAT16"]},
        ],
        only_listed_operators=True,
        dtypes=["D_TYPE_BFLOAT16", "D_TYPE_BOOL"],
        oldest_opset=13,
        precision={"accumulator": "D_TYPE_FLOAT16", "matmul": "OPERANDS_TF32", "extra_ulps": 2},
    )
    assert not describe(name="npu", version="1").only_listed_operators


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"operators": "Add"}, "operators is the string 'Add'; expected a list"),
        ({"ops": ["Add"]}, "unknown argument ops"),
        ({"version": ""}, "needs a name and a version"),
        ({"dtypes": ["float"]}, "'float' is ambiguous"),
    ],
)
def test_a_wrong_description_is_explained(keys, words):
    with pytest.raises(TypeError, match=words):
        describe(**{"name": "npu", "version": "1", **keys})
