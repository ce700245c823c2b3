import subprocess
import sys

import pytest

REWRITER = """
import sys, onnx, opdiff

def swap(graph):
    for node in graph.node:
        if node.op_type == "Sub":
            node.input.reverse()

def dangle(graph):
    graph.node[0].input[0] = "gone"

def rename(graph):
    graph.node[-1].output[0] = graph.output[0].name = "other"

def declare(graph):
    graph.output[0].type.tensor_type.elem_type = onnx.TensorProto.INT8

def freeze(graph):
    graph.input[0].type.tensor_type.shape.dim[0].dim_value = 1

def invent(graph):
    graph.node[0].domain = "npu"

def reorder(graph):
    graph.output.reverse()

def rewrite(model, passes):
    if "own" in passes:
        globals()[sys.argv[1]](model.graph)
    model.opset_import.add(domain="npu", version=1)
    return model

if sys.argv[1] == "nothing":
    opdiff.serve_rewriter(lambda model: None, name="r", version="1")
opdiff.serve_rewriter(rewrite, name="r", version="1", passes=["before", "own", "after"])
"""
MODEL = """<ir_version: 10, opset_import: ["": 19]>
g (float[N] a, float[N] b) => (float[?] z, float[?] y) { y = Sub(a, b)  z = Neg(y) }"""


@pytest.fixture
def backend(tmp_path):
    (tmp_path / "r.py").write_text(REWRITER)
    (tmp_path / "m.onnxtxt").write_text(MODEL)
    return lambda name: ["--backends", f"r=exec:{sys.executable} {tmp_path}/r.py {name}"]


@pytest.mark.parametrize(
    ("name", "verdict", "words"),
    [
        ("reorder", "pass", ""),
        ("swap", "mismatch", ""),
        ("dangle", "rejected", "the rewritten model is invalid: node 0 (Sub): input 'gone'"),
        ("rename", "rejected", "lost the output 'z'"),
        ("declare", "rejected", "declared int8"),
        ("freeze", "rejected", "the rewritten model is invalid: input 'a' takes fewer shapes"),
        ("invent", "unsupported", "opdiff cannot run the rewritten model"),
        ("nothing", "rejected", "returned None; expected a ModelProto"),
    ],
)
def test_the_reference_judges_the_rewritten_model(opdiff, backend, name, verdict, words):
    status = {"pass": 0, "unsupported": 2}.get(verdict, 1)
    [line] = opdiff.json("check", "m.onnxtxt", "--dim", "N=3", *backend(name), status=status)
    assert line["verdict"] == verdict and words in line["detail"]


def test_a_campaign_names_the_pass_and_its_script_repeats_the_failure(opdiff, backend):
    opdiff("fuzz", *backend("swap"), "--ops", "Sub,Add,Abs", "--cases", 300, "--seed", 1)
    findings = opdiff.json("findings", "list")
    assert {one["group"] for one in findings} == {findings[0]["group"]}
    [shown] = opdiff.json("findings", "show", findings[0]["id"])
    assert shown["ops"] == ["Sub"] and shown["explanation"]["passes"] == ["own"]
    inputs = shown["case"]["nodes"][0]["inputs"]
    assert shown["explanation"]["rewritten_case"]["nodes"][0]["inputs"] == inputs[::-1]
    for name, status in [("swap", 1), ("reorder", 0)]:
        opdiff("findings", "export", shown["id"], "--out", name, *backend(name))
        assert (
            subprocess.run([sys.executable, opdiff.folder / name / "repro.py"]).returncode == status
        )


def test_an_invalid_result_is_a_severe_finding(opdiff, backend):
    opdiff("submit", "m.onnxtxt", *backend("dangle"))
    [finding] = opdiff.json("findings", "list")
    assert finding["severity"] == "high" and "becomes invalid" in finding["title"]


@pytest.mark.parametrize(
    ("opsets", "graph"),
    [
        # ONNX has withdrawn this version of the operator.
        (
            '"": 19',
            "(float[1,2] x, float[1] s) => (float[?,?] y)"
            "{ y = GroupNormalization<num_groups = 1>(x, s, s) }",
        ),
        # Its lowering needs bfloat16 in operators that lack it at this opset.
        (
            '"": 11, "com.microsoft": 1',
            "(bfloat16[2] x, float z) => (bfloat16[?] y, float w)"
            "{ y = com.microsoft.Gelu(x)  w = Abs(z) }",
        ),
    ],
)
def test_a_rewriter_need_not_take_what_onnx_refuses(opdiff, backend, opsets, graph):
    (opdiff.folder / "odd.onnxtxt").write_text(
        f"<ir_version: 10, opset_import: [{opsets}]> g {graph}"
    )
    [line] = opdiff.json("check", "odd.onnxtxt", *backend("nothing"), status=2)
    assert line["verdict"] == "unsupported"
