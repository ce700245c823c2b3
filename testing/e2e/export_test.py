import json
import os
import re
import runpy
import sqlite3
import subprocess
import sys
from contextlib import closing
from urllib.parse import parse_qs, urlsplit

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

STUB = re.compile(r'    print\("opdiff knows no.*\n    sys.exit\(2\)\n')


@pytest.fixture(scope="session")
def onnxruntime(require):
    require("onnxruntime")


def tensor(name, dtype, data, dims=None):
    return {
        "name": name,
        "dtype": dtype,
        "dims": [len(data)] if dims is None else dims,
        "data": data,
    }


def node(op, inputs, output, **attributes):
    return {"op": op, "inputs": inputs, "outputs": [output], "attributes": attributes}


def case(inputs, nodes, outputs=None, **more):
    outputs = [{"name": name} for name in outputs or nodes[-1]["outputs"]]
    parts = {"inputs": inputs, "nodes": nodes, "outputs": outputs}
    return {"opdiff_case": 1, "opsets": {"": 19}, **parts, **more}


# ONNX Runtime folds the zeros into the pool's padding, which does not count in a maximum.
PAD_INTO_POOL = case(
    [tensor("x", "float32", [-1], [1, 1, 1])],
    [node("Pad", ["x", "pads"], "p"), node("MaxPool", ["p"], "y", kernel_shape={"ints": [2]})],
    constants=[tensor("pads", "int64", [0, 0, 1, 0, 0, 0])],
)
EXP = case([tensor("x", "float32", [1, "NaN"])], [node("Exp", ["x"], "y")])
UNBROADCASTABLE = case(
    [tensor("a", "float32", [1, 2]), tensor("b", "float32", [1, 2, 3])],
    [node("Add", ["a", "b"], "y")],
)


@pytest.fixture
def finding(opdiff):
    (opdiff.folder / "reported.json").write_text(json.dumps(PAD_INTO_POOL))
    [line] = opdiff.json("submit", "reported.json", "--backends", "ort")
    return line["finding"]


@pytest.fixture
def export(opdiff, finding):
    """Exports the finding, after putting another case and other fields in its place."""

    def call(example=None, explanation=(), **columns):
        with closing(sqlite3.connect(opdiff.folder / ".opdiff" / "opdiff.db")) as db, db:
            if example:
                db.execute("UPDATE examples SET json = ?", [json.dumps(example)])
                patch = json.dumps({"opinions": None, **dict(explanation)})
                db.execute("UPDATE explanations SET json = json_patch(json, ?)", [patch])
            for column, value in columns.items():
                db.execute(f"UPDATE findings SET {column} = ?", [value])
        opdiff("findings", "export", finding, "--out", "bug")
        return opdiff.folder / "bug"

    return call


def run(script, status, packages=""):
    environment = {**os.environ, "PYTHONPATH": str(packages)}
    command = [sys.executable, script]
    done = subprocess.run(command, cwd="/", env=environment, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


def pointed_at(folder, body):
    """The script of another runtime than ONNX Runtime, with `body` in its `run`."""
    text, count = STUB.subn(lambda _: f"    {body}\n", (folder / "repro.py").read_text())
    assert count == 1
    (folder / "edited.py").write_text(text)
    return folder / "edited.py"


def assert_script_has_the_files(folder):
    """Without running anything: it holds the model and the tensors, bit for bit."""
    hook = sys.excepthook
    names = runpy.run_path(str(folder / "repro.py"))
    sys.excepthook = hook
    assert names["model"].SerializeToString() == (folder / "model.onnx").read_bytes()
    data = folder / "test_data_set_0"
    assert len(names["inputs"]) == len(list(data.glob("input_*")))
    for i, (name, array) in enumerate(names["inputs"].items()):
        assert numpy_helper.from_array(array, name) == onnx.load_tensor(data / f"input_{i}.pb")
    return names


def test_a_maintainer_can_repeat_an_optimiser_defect(opdiff, export, onnxruntime):
    folder = export()
    onnx.checker.check_model(folder / "model.onnx", full_check=True)
    answer = numpy_helper.to_array(onnx.load_tensor(folder / "test_data_set_0" / "output_0.pb"))
    assert answer.tolist() == [[[0]]]
    for path in (folder, folder / "case.json"):
        lines = opdiff.json("check", path, "--backends", "ort,ort:noopt", status=1)
        assert [line["verdict"] for line in lines] == ["mismatch", "pass"]

    report = (folder / "report.md").read_text()
    assert report.startswith("# ort 1.24.2: Pad → MaxPool")
    assert "Pad_Fusion" in report and "onnxruntime==1.24.2" in report
    pasted = opdiff.folder / "pasted.py"
    pasted.write_text(re.search(r"```python\n(.*?\n)```\n", report, re.DOTALL)[1])
    printed = run(pasted, 1)
    assert "at [0, 0, 0]: got -1.0; legal: 0.0" in printed
    assert printed.endswith("It is right without graph optimisation.\nReproduced: mismatch.\n")


def test_the_script_uses_the_level_of_its_backend(export, onnxruntime):
    printed = run(export(backend="ort:noopt") / "repro.py", 0)
    assert "ORT_DISABLE_ALL" in printed and "ORT_ENABLE_ALL" not in printed


def test_right_outputs_do_not_clear_a_fault_with_memory(export, onnxruntime):
    run(export(EXP, {"memory_fault": "MEMORY_FAULT_OUT_OF_BOUNDS_READ"}) / "repro.py", 2)


def test_a_missing_runtime_is_not_a_failure(export, tmp_path):
    (tmp_path / "onnxruntime.py").write_text("raise ImportError")
    run(export() / "repro.py", 2, tmp_path)


EXTREMES = [
    tensor("bf", "bfloat16", [-0.0, "NaN", "-Infinity", 0.10009765625, 2.0**-133]),
    tensor("bf0", "bfloat16", [1.5], []),
    tensor("bf_empty", "bfloat16", [], [0, 2]),
    tensor("half", "float16", [-0.0, 65504, 2.0**-24, "NaN"]),
    tensor("single", "float32", [7.038531e-26, 1e-45, 3.4028235e38, 16777216]),
    tensor("payload", "float32", ["NaN:0xffc00001", 1]),
    tensor("double", "float64", [5e-324, 0.1, -0.0]),
    tensor("long", "int64", [-(2**63), 2**63 - 1]),
    tensor("ulong", "uint64", [2**64 - 1, 0]),
    tensor("flag", "bool", [True], []),
    tensor("empty", "int8", [], [2, 0]),
    tensor("ones", "int32", [1] * 5000),
]


NARROW = [
    tensor("int4", "int4", [-8, 7, 1]),
    tensor("uint2", "uint2", [3, 0, 1, 2, 3]),
    tensor("e4m3", "float8_e4m3fn", [-0.0, 448, 2.0**-9, "NaN"]),
    tensor("e5m2", "float8_e5m2", ["-Infinity", "NaN:0xfd", 0.25]),
]


def test_narrow_types_cross_both_ways(export, onnxruntime):
    casts = [node("Cast", [x["name"]], x["name"] + "_out", to={"int": 1}) for x in NARROW]
    # A root of 1.0625 lies on a tie, so the script holds limits as well as an answer.
    back = [
        node("Cast", ["int4_out"], "packed", to={"int": 22}),
        node("Sqrt", ["square"], "root"),
        node("Cast", ["root"], "rounded", to={"int": 17}),
    ]
    inputs = [*NARROW, tensor("square", "float32", [1.0625**2, 4])]
    outputs = [one["outputs"][0] for one in casts] + ["packed", "rounded"]
    folder = export(case(inputs, casts + back, outputs, opsets={"": 25}))
    assert run(folder / "repro.py", 0).count(" 0 of ") == len(outputs)


def test_the_script_holds_bodies_and_functions(export, onnxruntime):
    def graph(inputs, nodes, outputs, **more):
        return {"graph": {"inputs": inputs, "nodes": nodes, "outputs": outputs, **more}}

    def declared(name, dtype, **more):
        return {"name": name, "dtype": dtype, **more}

    twice = graph([{"name": "a"}], [node("Add", ["a", "a"], "b")], [{"name": "b"}])
    body = graph(
        [declared("i", "int64", dims=[]), declared("c", "bool", dims=[]), declared("s", "float32")],
        [
            node("Identity", ["c"], "d"),
            {**node("Function", ["s"], "t", body=twice), "domain": "local"},
            node("Mul", ["t", "k"], "u"),
        ],
        [declared("d", "bool", dims=[]), declared("u", "float32")],
        constants=[tensor("k", "float32", [3, 5])],
    )
    inputs = [tensor("n", "int64", [2], []), tensor("go", "bool", [True], [])]
    inputs.append(tensor("x", "float32", [1, 2]))
    loop = node("Loop", ["n", "go", "x"], "y", body=body)
    example = case(inputs, [loop], opsets={"": 19, "local": 1})
    folder = export(example)
    assert "onnx.load(" not in (folder / "repro.py").read_text()
    assert "0 of 2 elements wrong" in run(folder / "repro.py", 0)
    assert_script_has_the_files(export(example, family="other"))


def identities(inputs):
    nodes = [node("Identity", [x["name"]], x["name"] + "_out") for x in inputs]
    return case(inputs, nodes, [one["outputs"][0] for one in nodes])


def test_extreme_values_are_exact(export, onnxruntime):
    folder = export(identities(EXTREMES))
    assert "onnx.load(" not in (folder / "repro.py").read_text()
    assert run(folder / "repro.py", 0).count(" 0 of ") == len(EXTREMES)
    assert_script_has_the_files(export(identities(EXTREMES), family="other"))


def test_a_large_case_is_read_from_its_folder(export, onnxruntime):
    x = tensor("x", "float32", np.linspace(-1, 1, 5000).tolist())
    folder = export(case([x], [node("Exp", ["x"], "y")]))
    assert "0 of 5000 elements wrong" in run(folder / "repro.py", 0)
    assert len((folder / "report.md").read_text()) < 65536
    (folder / "model.onnx").unlink()
    run(folder / "repro.py", 2)


def test_the_model_is_the_one_that_the_backend_reads(export):
    x = tensor("x", "float32", [1], [1, 1, 1, 1])
    fused = {**node("FusedConv", ["x", "x"], "y"), "domain": "com.microsoft"}
    example = case([x], [fused], opsets={"": 13, "com.microsoft": 1})

    def operators(folder):
        return {one.op_type for one in onnx.load(folder / "model.onnx").graph.node}

    assert operators(export(example)) == {"FusedConv"}
    folder = export(example, backend="npu", family="npu")
    assert "Conv" in operators(folder) and "FusedConv" not in operators(folder)
    assert "could not be asked" in (folder / "report.md").read_text()


@pytest.mark.parametrize(
    "body, verdict",
    [
        ("return [np.float32([np.nextafter(np.float32(math.e), 3), nan])]", "pass"),
        ("return [np.float32([math.e * 1.0001, nan])]", "mismatch"),
        ("return [np.float32([math.e, 0])]", "mismatch"),
        ("return [np.float32([nan, nan])]", "mismatch"),
        ("return [np.float64([math.e, nan])]", "mismatch"),
        ("return []", "mismatch"),
        ("os._exit(1)", "crash"),
        ("os.kill(os.getpid(), 9)", "crash"),
        ("while True: pass", "timeout"),
    ],
)
def test_the_script_tells_what_a_runtime_did(export, body, verdict):
    seen = "timeout" if verdict == "timeout" else "mismatch"
    folder = export(EXP, family="npu", verdict=seen, detail="no answer within 2s")
    printed = run(pointed_at(folder, body), 0 if verdict == "pass" else 1)
    assert f"verdict: {verdict}" in printed
    assert ("Reproduced" in printed) == (verdict in ("mismatch", "timeout"))


@pytest.mark.parametrize(
    "seen, body, status",
    [
        ("rejected", "raise ValueError('Exp_7: rank 3 of \"a\" is out of range')", 1),
        ("rejected", "raise ValueError('Load failed: IR version 10 is too new')", 2),
        ("mismatch", "raise ValueError('no')", 2),
        ("disputed", "raise ValueError('no')", 2),
        ("crash", "sys.exit(3)", 2),
    ],
)
def test_only_the_recorded_error_is_reproduced(export, seen, body, status):
    detail = "Load failed: rank 1 of 'x' is out of range"
    printed = run(pointed_at(export(EXP, family="npu", verdict=seen, detail=detail), body), status)
    assert ("Reproduced" in printed) == (status == 1)


def test_another_runtime_must_be_filled_in_and_must_refuse_an_invalid_model(export):
    folder = export(UNBROADCASTABLE, family="npu", verdict="accepted_invalid")
    assert not list(folder.glob("test_data_set_0/output_*"))
    assert "edit run(model, inputs)" in run(folder / "repro.py", 2)
    assert "Reproduced: accepted_invalid" in run(pointed_at(folder, "return [inputs['a']]"), 1)
    run(pointed_at(folder, "raise ValueError('shapes')"), 0)
    run(pointed_at(folder, "import no_such_runtime"), 2)


def test_a_case_without_a_specification_is_held_to_its_recorded_outputs(export):
    example = case([tensor("x", "float32", [1])], [node("Mystery", ["x"], "y")])
    example["outputs"] = [tensor("y", "float32", [2])]
    folder = export(example, family="npu")
    run(pointed_at(folder, "return [np.float32([2.001])]"), 0)
    run(pointed_at(folder, "return [np.float32([2.1])]"), 1)


def test_users_text_stays_text(export):
    text = "a\"b'c\\\n\"\"\"\r'''\n```\n````\n# MARK <b>@RUNNER@ {x} %s é\u2028\\"
    attributes = {
        "alpha": {"float": 0.1},
        "lambda": {"string": text},
        "name": {"ints": []},
        text: {"strings": [text, "bytes:ff"]},
        "value": {"tensor": {"dtype": "float16", "dims": [], "data": [-0.0]}},
    }
    nodes = [{**node(text, [text, text + "c"], text + "y"), "attributes": attributes}]
    constants = [tensor(text + "c", "int8", [1, 2])]
    example = case(
        [tensor(text, "float32", [1])], nodes, constants=constants, name=text, notes=[text]
    )
    fields = {"title": text, "detail": text, "backend_version": text, "family": "npu"}
    folder = export(example, **fields, explanation={"conditions": [text]})
    assert list(assert_script_has_the_files(folder)["inputs"]) == [text]

    report = (folder / "report.md").read_text()
    # As CommonMark reads them: a fence ends at the next one that is as long, a span at its equal.
    prose = re.sub(r"(?ms)^(`{3,})\w+\n.*?^ {0,3}\1`* *$", "", report)
    prose = re.sub(r"(?<!`)(`+)(?!`).*?(?<!`)\1(?!`)", "", prose)
    assert "MARK" in report and "MARK" not in prose and "`" not in prose
    assert "## To reproduce" in prose and "Found by opdiff" in prose


def test_the_link_fills_in_the_upstream_form(export):
    report = (export() / "report.md").read_text()
    link = re.search(r"\]\((https://github.com/\S+)\)", report)[1]
    fields = {name: value for name, [value] in parse_qs(urlsplit(link).query).items()}
    assert fields["ort-version"] == "1.24.2" and report.startswith(f"# {fields['title']}")
    assert fields["issue-descript"] in report and "critical" in fields["urgency"]
    assert len(link) <= 7000


@pytest.mark.parametrize(
    ("fault", "verdict"), [("return [inputs['x'] * 0 + 5]", "mismatch"), ("os.abort()", "crash")]
)
def test_the_script_starts_only_the_exporters_own_backend(opdiff, export, finding, fault, verdict):
    def write(body):
        (opdiff.folder / "npu.py").write_text(
            f"import os, numpy, opdiff\ndef run(model, inputs): {body}\n"
            "opdiff.serve(run, name='npu', version='1')\n"
        )

    script = export(EXP, backend="npu", family="npu", verdict=verdict) / "repro.py"
    assert "COMMAND" not in script.read_text()
    write("return [numpy.exp(inputs['x'])]")
    backend = f"npu=exec:{sys.executable} npu.py"
    opdiff("findings", "export", finding, "--out", "bug", "--backends", backend)
    assert subprocess.run([sys.executable, script], capture_output=True).returncode == 0
    write(fault)
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert done.returncode == 1 and f"Reproduced: {verdict}" in done.stdout


def test_only_an_earlier_export_is_replaced(opdiff, finding, export, server):
    export(UNBROADCASTABLE)
    folder = export(EXP)
    assert sorted(os.listdir(folder / "test_data_set_0")) == ["input_0.pb", "output_0.pb"]

    mine = opdiff.folder / "mine"
    mine.mkdir()
    (mine / "model.onnx").write_text("precious")
    refused = opdiff("findings", "export", finding, "--out", mine, "--server", server, status=2)
    assert "model.onnx exists" in refused.stderr
    assert (mine / "model.onnx").read_text() == "precious"

    assert "no finding" in opdiff("findings", "export", "zzz", "--out", "none", status=2).stderr
    assert not (opdiff.folder / "none").exists()
