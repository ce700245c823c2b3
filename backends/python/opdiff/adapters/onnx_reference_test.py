import numpy as np
import onnx
import pytest

from opdiff import Unsupported
from opdiff.adapters.onnx_reference import load

BACKEND = "ref=exec:python -m opdiff.adapters.onnx_reference"


def model(opset, graph):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}]> {graph}')


def test_a_known_answer():
    graph = "g (float[1] x) => (float[?] y) { y = Gelu(x) }"
    (y,) = load(model(20, graph))({"x": np.ones(1, np.float32)})
    assert y.tolist() == pytest.approx([0.8413447])


def test_an_opset_that_it_lacks_is_unsupported():
    graph = "g (int8 x, float s) => (float y) { y = DequantizeLinear(x, s) }"
    with pytest.raises(Unsupported, match="No implementation"):
        load(model(13, graph))({"x": np.array(1, np.int8), "s": np.array(1, np.float32)})


def test_it_runs_most_operators(opdiff):
    operators = opdiff.json("ops", "--backends", BACKEND)
    assert sum("ref" in each["backends"] for each in operators) >= 120


def test_a_campaign_finds_only_its_known_defect(opdiff):
    flags = "--ops", "Add,Relu,Transpose,GlobalMaxPool", "--cases", 300, "--seed", 1
    opdiff("fuzz", "--backends", BACKEND, "--max-nodes", 1, *flags)
    assert {op for each in opdiff.json("findings", "list") for op in each["ops"]} == {
        "GlobalMaxPool"
    }
