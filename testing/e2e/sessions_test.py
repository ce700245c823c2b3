"""Sessions and recipes, from a case file to a finding and its export."""

import json
import os
import runpy
import sqlite3
import sys
from contextlib import closing

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import opdiff as kit
from testing.e2e.export_test import PAD_INTO_POOL, case, node, run, tensor

SEED = 2**64 - 3


def recipe(name, dims, seed=SEED):
    made = {"values": [0, 1, 2, 3, 9], "seed": str(seed), "spacing": 3}
    return {"name": name, "dtype": "float32", "dims": dims, "recipe": made}


def by_the_documented_rule(count, values, seed, spacing):
    elements = []
    for i in range(count):
        z = (seed + (i + 1) * 0x9E3779B97F4A7C15) % 2**64
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        high, low = divmod(z ^ z >> 31, 2**32)
        gap = high * spacing // 2**32 != 0
        elements.append(values[0 if gap else 1 + low * (len(values) - 2) // 2**32])
    return [*elements[:-1], values[-1]]


def summed(length):
    session = {
        "threads": 4,
        "reuse_memory": True,
        "symbols": {"x": ["N"]},
        "earlier_feeds": [{"inputs": [tensor("x", "float32", [5, 6])]}],
    }
    nodes = [node("Concat", ["x", "w"], "both", axis={"int": 0}), node("ReduceSum", ["both"], "y")]
    return case([recipe("x", [length])], nodes, constants=[recipe("w", [9000], 7)], session=session)


def write(opdiff, content):
    (opdiff.folder / "case.json").write_text(json.dumps(content))
    return "case.json"


@pytest.fixture
def finding(opdiff):
    """A finding whose example and nearest pass have a session and large recipes."""
    [line] = opdiff.json("submit", write(opdiff, PAD_INTO_POOL), "--backends", "ort")
    printed = opdiff("run", write(opdiff, summed(99_999)), "--print-request").stdout
    why = json.dumps({"opinions": None, "passingCase": json.loads(printed)["cases"][0]})
    with closing(sqlite3.connect(opdiff.folder / ".opdiff" / "opdiff.db")) as db, db:
        db.execute("UPDATE examples SET json = ?", [json.dumps(summed(100_000))])
        db.execute("UPDATE explanations SET json = json_patch(json, ?)", [why])
    return line["finding"]


def test_a_recipe_gives_what_the_documented_rule_does(opdiff):
    path = write(opdiff, case([recipe("x", [20, 50])], [node("Identity", ["x"], "y")]))
    [line] = opdiff.json("run", path, "--backend", "reference")
    assert line["outputs"][0]["data"] == by_the_documented_rule(1000, [0, 1, 2, 3, 9], SEED, 3)


def test_a_finding_is_shown_and_saved_with_its_session_and_recipes(opdiff, finding):
    shown = opdiff("findings", "show", finding).stdout
    assert "4 threads, memory reuse, symbolic dims, 1 earlier feed" in shown
    assert "x is declared as [N]" in shown and len(shown) < 4000
    saved = json.loads(opdiff("findings", "show", finding, "--case").stdout)
    assert (saved["inputs"], saved["session"]) == (summed(100_000)["inputs"], summed(1)["session"])


def test_a_caller_gets_data_unless_it_asks_for_recipes(finding, server):
    with kit.Client(server) as client:
        found = client.triage.GetFinding(id=finding)
        [stored] = client.triage.DumpFindings().findings
        assert found.examples[0] == stored.examples[0].case
        assert kit.from_tensor(found.examples[0].inputs[0]).shape == (100_000,)
        assert len(found.finding.explanation.passing_case.inputs[0].data) == 4 * 99_999
        short = client.triage.GetFinding(id=finding, recipes=True)
        assert short.examples[0].inputs[0].recipe.seed == SEED and short.ByteSize() < 4000
        assert client.triage.DumpFindings(recipes=True).ByteSize() < 4000
        assert client.triage.UpdateFinding(id=finding, note="seen").ByteSize() < 4000


def test_a_shared_server_counts_the_elements_of_recipes(opdiff, server):
    path = write(opdiff, case([recipe("x", [2**24 + 1])], [node("Shape", ["x"], "y")]))
    [line] = opdiff.json("check", path, "--server", server, status=2)
    assert "recipes of 16777217 elements" in line["detail"] and "16777216" in line["detail"]


def test_an_export_has_the_session(opdiff, finding, require):
    require("onnxruntime")
    opdiff("findings", "export", finding, "--out", "bug")
    folder = opdiff.folder / "bug"
    [declared] = onnx.load(folder / "model.onnx").graph.input
    assert declared.type.tensor_type.shape.dim[0].dim_param == "N"
    lines = opdiff.json("check", folder, "--backends", "recorded")
    assert [line["verdict"] for line in lines] == ["pass", "pass"]
    assert "4 threads, memory reuse" in (folder / "report.md").read_text()

    text = (folder / "repro.py").read_text()
    assert len(text) < 12_000 and "load(" not in text
    assert "intra_op_num_threads = 4" in text and "enable_mem_pattern = True" in text
    hook = sys.excepthook
    names = runpy.run_path(str(folder / "repro.py"))
    sys.excepthook = hook
    assert names["model"].SerializeToString() == (folder / "model.onnx").read_bytes()
    for number, feed in enumerate([*names["earlier_feeds"], names["inputs"]]):
        stored = onnx.load_tensor(folder / f"test_data_set_{number}" / "input_0.pb")
        assert np.array_equal(feed["x"], numpy_helper.to_array(stored))
    [[total]] = names["run"](names["model"], names["inputs"], *names["SETTINGS"])
    assert total == names["expected"][0][0]


def test_converting_keeps_what_the_format_can_hold(opdiff):
    path = write(opdiff, summed(600))
    [line] = opdiff.json("convert", path, "--to", "onnx", "--out", "out")
    assert line["remarks"] == [
        "the format cannot hold the case's session with 4 threads, memory reuse"
    ]
    lines = opdiff.json("check", line["out"], "--backends", "ort,recorded")
    assert [(one["case"][-1], one["verdict"]) for one in lines] == [
        *[("0", "pass")] * 2,
        *[("1", "pass")] * 2,
    ]


def test_a_race_is_found_filed_and_repeated(opdiff, shared, require):
    require("onnxruntime")
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("a race needs two cores")
    folder = shared / "divergences" / "production" / "scatternd-add-threads"
    [line] = opdiff.json("submit", folder, "--backends", "ort")
    assert line["verdict"] == "mismatch" and "only with 4 threads" in line["detail"]
    assert "ScatterND" in line["first_node"]
    [again] = opdiff.json("findings", "recheck")
    assert (again["verdict"], again["status"]) == ("mismatch", "new")
    opdiff("findings", "export", line["finding"], "--out", "bug")
    assert run(opdiff.folder / "bug" / "repro.py", 1).endswith("Reproduced: mismatch.\n")
