import numpy as np
import onnx
import pytest

from opdiff import Operator, Precision, Result, Unsupported, describe, from_tensor, to_tensor, v1
from opdiff.backend import run_case
from opdiff.description import declare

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
        (BaseException("a panic\nat length"), "KIND_REJECTED", "BaseException: a panic\nat length"),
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


def test_constant_inputs_change_nothing_else():
    keys = {"name": "npu", "version": "1", "constant_inputs": {"Pad": [1, 3], "tosa.TABLE": [1]}}
    free = describe(**keys)
    assert not free.only_listed_operators
    assert [(op.domain, op.name, op.dtypes, op.constant_inputs) for op in free.operators] == [
        ("", "Pad", [], [1, 3]),
        ("tosa", "TABLE", [], [1]),
    ]
    (pad,) = describe(**keys, operators=[Operator("Pad", dtypes=["int8"])]).operators
    assert (pad.dtypes, pad.constant_inputs) == ([v1.D_TYPE_INT8], [1, 3])


def declared(run=None, load=None, **keys):
    return declare(run, load, {"name": "npu", "version": "1", **keys})


def session_results(load, values, **settings):
    *earlier, last = [[to_tensor(X * value, "x")] for value in values]
    case = v1.ModelCase(
        model=onnx.parser.parse_model(MODEL).SerializeToString(),
        inputs=last,
        earlier_feeds=[{"inputs": inputs} for inputs in earlier],
        **settings,
    )
    result = run_case(declared(load=load)[0], case)
    return [
        each.message or from_tensor(each.outputs[0]).item()
        for each in [*result.earlier_results, result]
    ]


def test_feeds_share_a_loaded_model_and_keep_their_own_results():
    loads = []

    def load(model, threads):
        loads.append(threads)
        buffer = np.empty(1, np.float32)

        def run(inputs):
            if inputs["x"] == 2:
                raise Unsupported("two")
            return [np.negative(inputs["x"], out=buffer)]

        return run

    assert session_results(load, [1, 2, 3, 4], threads=4) == [-1, "two", -3, -4]
    assert session_results(load, [5]) == [-5]
    assert loads == [4, 1]


def test_a_failure_to_load_is_that_of_every_feed():
    assert session_results(lambda model: {}["z"], [1, 2]) == ["KeyError: 'z'"] * 2
    assert "expected a function of a feed" in session_results(lambda model: [X], [1])[0]


def test_a_session_past_a_limit_is_not_loaded():
    assert session_results(pytest.fail, [1], threads=257) == ["257 threads; expected 1 to 256"]
    assert "past the limit of 1024" in session_results(pytest.fail, [1] * 1026)[0]


@pytest.mark.parametrize(
    ("keys", "abilities"),
    [
        ({"run": print}, ""),
        ({"run": print, "symbolic_dims": True}, "symbolic_dims"),
        ({"load": lambda model: 0}, "symbolic_dims feeds"),
        ({"load": lambda model, reuse_memory: 0, "feeds": False}, "symbolic_dims reuse_memory"),
        ({"load": lambda model, threads: 0, "threads": False, "symbolic_dims": False}, "feeds"),
        ({"load": lambda model, **settings: 0, "threads": True}, "symbolic_dims feeds threads"),
    ],
)
def test_the_form_of_the_function_decides_the_abilities(keys, abilities):
    sessions = declared(**keys)[1].sessions
    assert [field.name for field, _ in sessions.ListFields()] == abilities.split()


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({}, "expected either"),
        ({"run": print, "load": print}, "expected either"),
        ({"run": print, "feeds": True}, "give it as load="),
        ({"load": lambda model: 0, "threads": True}, "load has no parameter"),
    ],
)
def test_an_ability_that_the_function_lacks_is_explained(keys, words):
    with pytest.raises(TypeError, match=words):
        declared(**keys)


def test_features_are_sent_on_request():
    def run(model, inputs):
        return Result([X], [np.uint8(7), 7, -1, "fused Conv"])

    assert result_of(run).features == []
    case = v1.ModelCase(model=onnx.parser.parse_model(MODEL).SerializeToString())
    # A name has this number in every process.
    assert run_case(run, case, want_features=True).features == [7, 13940821081052509172, 2**64 - 1]
