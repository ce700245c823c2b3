import importlib
import subprocess
import sys

import numpy as np
import onnx
import pytest

from opdiff import Rejected, Unsupported

BACKEND = "ov=exec:python -m opdiff.adapters.openvino"


@pytest.fixture(autouse=True)
def load(require):
    require("openvino")

    def load_graph(graph, **settings):
        model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> {graph}')
        return importlib.import_module("opdiff.adapters.openvino").load(model, **settings)

    return load_graph


@pytest.fixture
def run(load):
    return lambda graph, **inputs: load(graph)(inputs)


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16", "int64"])
def test_inputs_and_outputs_keep_their_order_and_type(run, dtype):
    t = dtype.replace("float32", "float")
    graph = f"g ({t}[2] b, {t} a) => ({t}[?] z, {t}[?] y) {{ y = Sub(a, b) z = Mul(a, b) }}"
    z, y = run(graph, a=np.array(5, dtype), b=np.array([1, 2], dtype))
    assert (z.dtype, z.tolist(), y.tolist()) == (np.dtype(dtype), [5, 10], [4, 3])


@pytest.mark.parametrize(
    ("nodes", "words"),
    [
        ("t = Mul(x, x) y = Div(t, x)", "narrows int64 to int32, too small for t"),
        ("t = Cast<to = 11>(x) y = Cast<to = 7>(t)", "narrows float64"),
    ],
)
def test_an_intermediate_that_it_narrows_is_unsupported(run, nodes, words):
    with pytest.raises(Unsupported, match=words):
        run(f"g (int64 x) => (int64 y) {{ {nodes} }}", x=np.array(100_000))


def test_a_slice_to_the_end_is_not_narrowed(run):
    bounds = "<int64[1] starts = {1}, int64[1] ends = {9223372036854775807}>"
    graph = f"g (float[3] x) => (float[?] y) {bounds} {{ y = Slice(x, starts, ends) }}"
    assert run(graph, x=np.array([1, 2, 3], np.float32))[0].tolist() == [2, 3]


def test_a_real_model_is_not_evaluated_first(monkeypatch):
    adapter = importlib.import_module("opdiff.adapters.openvino")
    monkeypatch.delattr(adapter, "ReferenceEvaluator")
    graph = "g (int64[1] i) => (float[?] y) { j = Add(i, i) y = Gather(table, j) }"
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> {graph}')
    table = np.arange(1 << 17, dtype=np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(table, "table"))
    assert adapter.load(model)({"i": np.array([50_000])})[0].tolist() == [100_000]


def test_what_the_frontend_cannot_convert_is_unsupported(run):
    with pytest.raises(Unsupported, match="Frobnicate"):
        run("g (float x) => (float y) { y = Frobnicate(x) }", x=np.array(1, np.float32))


def test_a_model_that_the_frontend_refuses_is_rejected(run):
    graph = "g (float[2] a, float[3] b) => (float[?] y) { y = Add(a, b) }"
    with pytest.raises(Rejected, match="inconsistent"):
        run(graph, a=np.ones(2, np.float32), b=np.ones(3, np.float32))


@pytest.mark.parametrize("threads", [1, 4])
def test_an_error_while_it_runs_is_not_lost_and_spares_the_next_feed(load, threads):
    graph = "g (float[n] x, int64[2] shape) => (float[?, ?] y) { y = Reshape(x, shape) }"
    run = load(graph, threads=threads)
    with pytest.raises(Rejected, match="Reshape"):
        run({"x": np.ones(6, np.float32), "shape": np.array([4, 4])})
    for rows in 2, 9, 1:
        x = np.arange(2 * rows, dtype=np.float32)
        (y,) = run({"x": x, "shape": np.array([rows, 2])})
        assert y.tolist() == x.reshape(rows, 2).tolist()


def test_it_honours_what_it_declares(opdiff):
    (listed,) = opdiff.json("backends", "--backends", BACKEND, "--timeout", "60s")
    assert listed["sessions"] == ["symbolic_dims", "feeds", "threads"]
    passed = {test["test"] for test in listed["tests"] if test["result"] == "pass"}
    assert passed >= {"symbolic dims", "feeds", "threads"}


def test_a_reflection_as_long_as_its_axis_is_unsupported(run):
    graph = 'g (float[2] x, int64[2] pads) => (float[?] y) { y = Pad<mode = "reflect">(x, pads) }'
    x = np.array([1, 2], np.float32)
    assert run(graph, x=x, pads=np.array([0, 1]))[0].tolist() == [1, 2, 1]
    with pytest.raises(Unsupported, match="REFLECT"):
        run(graph, x=x, pads=np.array([0, 2]))


def test_telemetry_is_never_loaded():
    script = """
import sys, opdiff.adapters.openvino
print([name for name, module in sys.modules.items() if module and "openvino_telemetry" in name])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


def test_it_runs_most_operators(opdiff):
    operators = opdiff.json("ops", "--backends", BACKEND, "--timeout", "60s")
    assert sum("ov" in each["backends"] for each in operators) >= 100


def test_a_campaign_passes_what_it_does_well(opdiff):
    flags = "--ops", "Relu,Sigmoid,Transpose", "--cases", 40, "--seed", 1, "--max-nodes", 1
    (summary,) = opdiff.json("fuzz", "--backends", BACKEND, "--timeout", "60s", *flags)
    assert summary["decisive_share"] > 0.5
    # It reads a constant of shape [0] as a scalar.
    assert all("an empty tensor" in one["title"] for one in opdiff.json("findings", "list"))
