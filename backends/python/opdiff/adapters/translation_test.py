"""The adapters that translate ONNX, on the real LiteRT and TOSA reference model."""

import importlib

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from opdiff import Unsupported

MODULES = {"litert": "ai_edge_litert", "tosa": "tosa_tools"}


class Adapter:
    def __init__(self, name):
        self.name = name
        self.backend = f"{name}=exec:python -m opdiff.adapters.{name}"
        self.module = importlib.import_module(f"opdiff.adapters.{name}")

    def __call__(self, nodes, **inputs):
        return self.module.run(model_of(nodes, inputs), inputs)


@pytest.fixture(params=list(MODULES))
def adapter(request, require):
    require(MODULES[request.param])
    return Adapter(request.param)


def only(name):
    return pytest.mark.parametrize("adapter", [name], indirect=True)


def model_of(nodes, inputs):
    """Its outputs are the values whose names begin with y."""
    header = '<ir_version: 10, opset_import: ["": 21, "tosa": 1]>'
    model = onnx.parser.parse_model(f"{header} g ({', '.join(inputs)}) => () {{ {nodes} }}")
    names = [name for node in model.graph.node for name in node.output if name[0] == "y"]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    return model


def whole(*dims, dtype="float32"):
    """Small integers, whose sums are exact."""
    return np.random.default_rng(dims).integers(-4, 5, dims).astype(dtype)


def ints(*values):
    return np.array(values, np.int64)


IMAGE = whole(2, 4, 7, 6)
GRAPHS = [
    (
        """c = Conv<pads = [2, 0, 0, 1], strides = [2, 3], group = 2>(x, w, b) r = Relu(c)
        y0 = MaxPool<kernel_shape = [2, 2], strides = [2, 1], ceil_mode = 1>(r) f = Flatten(y0)
        y1 = Gemm<transB = 1, alpha = 0.5>(f, f) y2 = ArgMax<axis = 1>(y1)""",
        {"x": IMAGE, "w": whole(6, 2, 3, 2), "b": whole(6)},
    ),
    (
        'y = Conv<auto_pad = "SAME_LOWER", dilations = [3, 1], group = 4>(x, w)',
        {"x": IMAGE, "w": whole(8, 1, 2, 2)},
    ),
    ("y = Conv<strides = [1, 2, 3]>(x, w)", {"x": IMAGE[None], "w": whole(3, 2, 2, 2, 2)}),
    (
        "y = ConvTranspose<strides = [3], pads = [2, 0], output_padding = [1]>(x, w, b)",
        {"x": IMAGE[0], "w": whole(7, 2, 4), "b": whole(2)},
    ),
    (
        "y = AveragePool<kernel_shape = [2, 4], pads = [1, 3, 0, 0], count_include_pad = 1>(x)",
        {"x": IMAGE},
    ),
    ("y0 = MatMul(a, b) y1 = MatMul(v, b)", {"a": whole(2, 1, 3, 7), "b": IMAGE[0], "v": whole(7)}),
    ("y = ReduceMax<keepdims = 0>(x, axes)", {"x": IMAGE, "axes": ints(-1, 1)}),
    ("y = Gather<axis = -2>(x, i)", {"x": IMAGE, "i": ints([0, -1], [-7, 3])}),
    (
        "y = Slice(x, starts, ends, axes, steps)",
        {
            "x": IMAGE,
            "starts": ints(9, 1),
            "ends": ints(-(2**63), 2**62),
            "axes": ints(-1, 2),
            "steps": ints(-2, 4),
        },
    ),
    (
        'y0 = Pad<mode = "reflect">(x, p) y1 = Pad<mode = "wrap">(x, p) y2 = Pad(x, p)',
        {"x": whole(3, 4), "p": ints(2, 0, 1, 3)},
    ),
    ("t = Tile(x, r) y = Concat<axis = -1>(t, t)", {"x": whole(3, 2), "r": ints(2, 3)}),
    ("y = Cast<to = 6>(x)", {"x": np.array([-1.75, -0.5, 0.5, 1.5, 2.75], np.float32)}),
    ("y0 = Identity(x) y1 = Neg(x) y2 = Identity(y1)", {"x": np.array(3, np.int32)}),
]


@pytest.mark.parametrize(("nodes", "inputs"), GRAPHS, ids=range(len(GRAPHS)))
def test_a_graph_gives_what_onnx_gives(adapter, nodes, inputs):
    expected = ReferenceEvaluator(model_of(nodes, inputs)).run(None, inputs)
    for got, want in zip(adapter(nodes, **inputs), expected, strict=True):
        np.testing.assert_array_equal(got, want, strict=True)


@pytest.mark.parametrize(
    ("nodes", "x", "words"),
    [
        ("y = Acosh(x)", whole(2), "the operator Acosh"),
        ("y = Exp(x)", whole(2, dtype="float64"), "EXP of float64"),
        ("y = Abs(x)", whole(0), "an empty tensor"),
        ("y = Abs(x)", whole(*[1] * 7), "ABS of rank 7"),
        ("y0, y1 = MaxPool<kernel_shape = [1, 1]>(x)", IMAGE, "the optional outputs"),
        ("i = ArgMax(x) y = Reshape(x, i)", whole(2), "a parameter that the graph computes"),
        ("y = Concat<axis = 3>(x)", whole(2), "the translation failed: IndexError"),
    ],
)
def test_a_gap_is_not_blamed_on_the_runtime(adapter, nodes, x, words):
    with pytest.raises(Unsupported, match=words):
        adapter(nodes, x=x)


def test_ceil_mode_drops_a_last_window_that_starts_in_the_padding(adapter):
    attributes = "kernel_shape = [1], pads = [0, 1], ceil_mode = 1, count_include_pad = 1"
    (y,) = adapter(f"y = AveragePool<{attributes}>(x)", x=np.array([[[3]]], np.float32))
    assert y.tolist() == [[[3]]]


@only("litert")
def test_litert_resizes(adapter):
    nodes = 'y = Resize<mode = "linear">(x, "", "", sizes)'
    (y,) = adapter(nodes, x=np.array([[0, 4]], np.float32), sizes=ints(1, 4))
    assert y.tolist() == [[0, 1, 3, 4]]


@only("litert")
def test_a_bug_of_litert_is_not_hidden(adapter):
    (y,) = adapter("y = Add(x, x)", x=np.array(np.inf, np.float32))
    assert y == np.finfo(np.float32).max


@only("tosa")
@pytest.mark.parametrize("dtype", ["int8", "float16", "bfloat16"])
def test_tosa_gathers_natively(adapter, dtype):
    x, i = whole(2, 3, 4, dtype=dtype), np.array([[2, 0], [1, 1]], np.int32)
    (y,) = adapter("y = tosa.GATHER(x, i)", x=x, i=i)
    assert y.dtype == x.dtype
    assert y.tolist() == [x[0, [2, 0]].tolist(), x[1, [1, 1]].tolist()]


@only("tosa")
def test_what_tosa_leaves_unpredictable_is_unsupported(adapter):
    with pytest.raises(Unsupported, match="unpredictable"):
        adapter("y = Pow(x, x)", x=np.array(-2, np.float32))


def test_it_runs_many_operators(opdiff, adapter):
    operators = opdiff.json("ops", "--backends", adapter.backend)
    assert 75 <= sum(adapter.name in each["backends"] for each in operators) < len(operators)


def test_a_campaign_passes_what_it_does_well(opdiff, adapter):
    ops = {"litert": "Gather,Pad,Slice,Softmax,Transpose", "tosa": "tosa,GATHER,Conv,Slice"}
    flags = "--ops", ops[adapter.name], "--cases", 150, "--seed", 1, "--max-nodes", 2
    (summary,) = opdiff.json("fuzz", "--backends", adapter.backend, *flags)
    assert summary["decisive_share"] > 0.5
    assert opdiff.json("findings", "list") == []
