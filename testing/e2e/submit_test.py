import numpy as np
import onnx
from onnx import helper


def save_chain(folder, ops):
    nodes = [helper.make_node(op, [f"v{i}"], [f"v{i + 1}"]) for i, op in enumerate(ops)]
    ends = [
        helper.make_tensor_value_info(f"v{i}", onnx.TensorProto.FLOAT, [3]) for i in (0, len(ops))
    ]
    graph = helper.make_graph(nodes, "chain", ends[:1], ends[1:])
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)]), folder / "m.onnx"
    )


def array(folder, name, values):
    np.save(folder / f"{name}.npy", np.asarray(values, np.float32))
    return f"{name}={name}.npy"


def test_each_known_defect_is_one_finding_on_ort_alone(opdiff, shared):
    defects = shared / "divergences" / "defects"
    first = opdiff.filed(defects)
    assert [(line["backend"], line["new"]) for line in first] == [("ort", True)] * 12
    again = opdiff.filed(defects)
    assert [(line["finding"], False) for line in first] == [
        (line["finding"], line["new"]) for line in again
    ]
    titles = [line["title"] for line in first]
    assert max(map(len, titles)) <= 100
    shown = [opdiff.json("findings", "show", line["finding"])[0] for line in first]
    assert sum(one["explanation"]["optimization"] != "none" for one in shown) == 4
    assert any("Pad → MaxPool" in title and "(Pad_Fusion)" in title for title in titles)


def test_legal_differences_flag_no_backend(opdiff, shared):
    backends = "reference,recorded,highway,ort,ort:noopt,torch"
    lines = opdiff.json("check", shared / "divergences" / "benign", "--backends", backends)
    assert {line["verdict"] for line in lines} <= {"pass", "unsupported"}


def test_outputs_that_someone_saw_are_rounding_or_a_finding(opdiff):
    save_chain(opdiff.folder, ["Neg", "Exp", "Neg"])
    x = array(opdiff.folder, "v0", [1, 2, 3])
    right = np.exp(-np.float32([1, 2, 3]))

    def submit(exp):
        seen = [array(opdiff.folder, "v2", exp), array(opdiff.folder, "v3", -exp)]
        return ["submit", "m.onnx", "--input", x, "--output", seen[0], "--output", seen[1]]

    assert "recorded: within legal rounding" in opdiff(*submit(np.nextafter(right, 1))).stdout
    [line] = opdiff.filed(*submit(right * 1.0001)[1:])
    assert (line["backend"], line["new"], line["first_node"]) == ("recorded", True, "node 1 (Exp)")


def test_a_fault_in_a_large_model_is_reduced_to_its_node(opdiff):
    save_chain(opdiff.folder, ["Neg"] * 136 + ["Exp"] + ["Neg"] * 63)
    x = array(opdiff.folder, "v0", [1, 4.5, 3])
    backend = "bad=exec:opdiff-planted exp-polynomial"
    [line] = opdiff.filed("m.onnx", "--input", x, "--backends", backend)
    assert line["first_node"] == "node 136 (Exp)"
    [finding] = opdiff.json("findings", "show", line["finding"])
    assert (finding["ops"], finding["input_elements"]) == (["Exp"], 1)


def test_a_bad_file_is_named_and_stores_nothing(opdiff):
    (opdiff.folder / "junk").write_text("{")
    assert "junk: " in opdiff("submit", "junk", status=2).stderr
    assert opdiff.json("findings", "list") == []
