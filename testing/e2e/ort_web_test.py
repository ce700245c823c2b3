"""ONNX Runtime Web, in WebAssembly under Node."""

import shlex
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

FOLDER = Path(__file__).parents[2] / "backends" / "web"


@pytest.fixture
def web(require):
    require(None, "node", files=[FOLDER / "node_modules"])
    return f"ort-web=exec:node {shlex.quote(str(FOLDER))}"


def save(folder, op, inputs, outputs=("y",), opset=19, **attributes):
    """Writes an ONNX test folder of one node."""
    tensors = [numpy_helper.from_array(x, f"x{i}") for i, x in enumerate(inputs)]
    graph = helper.make_graph(
        [helper.make_node(op, [t.name for t in tensors], outputs, **attributes)],
        op,
        [helper.make_tensor_value_info(t.name, t.data_type, t.dims) for t in tensors],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
    )
    (folder / "test_data_set_0").mkdir(parents=True)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)])
    onnx.save(model, folder / "model.onnx")
    for i, tensor in enumerate(tensors):
        onnx.save_tensor(tensor, folder / "test_data_set_0" / f"input_{i}.pb")
    return folder


def test_it_carries_every_type_shape_and_opset_but_bfloat16(opdiff, web):
    types = "bool float16 float32 float64 int8 int16 int32 int64 uint8 uint16 uint32 uint64"
    arrays = [np.array([1, 0, 3], dtype) for dtype in types.split()]
    arrays += [np.zeros((2, 0), np.float32), np.array(5, np.int64)]
    folders = [save(opdiff.folder / f"x{i}", "Identity", [x]) for i, x in enumerate(arrays)]
    folders += [save(opdiff.folder / f"v{n}", "Neg", [arrays[2]], opset=n) for n in (7, 26, 27)]
    lacking = save(opdiff.folder / "lacking", "Cast", [arrays[2]], to=onnx.TensorProto.BFLOAT16)
    lines = opdiff.json("check", *folders, lacking, "--backends", web)
    assert [line["verdict"] for line in lines] == ["pass"] * len(folders) + ["unsupported"]


# The pinned release divides by the number of rows.
def test_a_trap_is_a_crash_of_its_own_case_alone(opdiff, web):
    rows = {"before": 1, "trap": 0, "after": 2}
    folders = [
        save(opdiff.folder / name, "TopK", [np.ones((n, 3), np.float32), np.int64([2])], "yz")
        for name, n in rows.items()
    ]
    lines = opdiff.json("check", *folders, "--backends", web, status=1)
    assert [line["verdict"] for line in lines] == ["pass", "crash", "pass"]
    assert "divide by zero" in lines[1]["detail"]


def test_an_error_is_in_the_runtimes_own_words(opdiff, web):
    refused = save(opdiff.folder / "refused", "Trilu", [np.ones((1, 1), "f"), np.array(-(2**63))])
    lacking = save(opdiff.folder / "lacking", "Tan", [np.ones(1, np.float64)])
    lines = opdiff.json("check", refused, lacking, "--backends", web, status=1)
    assert [line["verdict"] for line in lines] == ["rejected", "unsupported"]
    assert lines[0]["detail"] == "narrowing_error"
    assert lines[1]["detail"].startswith("Could not find an implementation for Tan")


def test_it_varies_its_optimiser(opdiff, web, shared):
    case = shared / "divergences/defects/pad-maxpool-fusion"
    [line] = opdiff.json("submit", case, "--backends", web)
    assert line["title"].startswith("ort-web 1.26.0: Pad → MaxPool")
    assert line["title"].endswith("only with graph optimisation (Pad_Fusion)")


def test_a_campaign_blames_nothing_that_is_right(opdiff, web):
    flags = ["--ops", "Neg,Abs,Sub", "--max-nodes", 1, "--seed", 1, "--cases", 64]
    [run] = opdiff.json("fuzz", "--backends", web, *flags)
    assert run["cases"] > 0
    tallies = opdiff.json("findings", "matrix")
    assert any(tally["cases"] > tally["unsupported"] for tally in tallies)
    assert opdiff.json("findings", "list") == []


def test_it_honours_what_it_declares(opdiff, web):
    [listed] = opdiff.json("backends", "--backends", web)
    passed = {test["test"] for test in listed["tests"] if test["result"] == "pass"}
    assert passed >= {"symbolic dims", "feeds", "memory reuse"}
