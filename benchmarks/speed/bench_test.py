"""The benchmark's workloads are the only tests of the kernels at their real block sizes."""

import json
import subprocess

import numpy as np
import onnx


def test_every_result_is_right_and_within_its_scratch():
    done = subprocess.run(
        ["opdiff-bench", "--json", "--time=1ms", "--nobusy"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert len(lines) >= 60 and {line["threads"] for line in lines} == {1, 2}
    for line in lines:
        assert line["highway_us"] > 0 and (line["ort_us"] or line["torch_us"]) > 0
        assert line["scratch_bytes"] <= line["allowed_scratch_bytes"], line


def test_a_model_is_timed_beside_a_busy_process(tmp_path):
    folder = tmp_path / "tiny"
    (folder / "inputs").mkdir(parents=True)
    np.save(folder / "inputs" / "x.npy", np.ones((3, 2), np.float32))
    text = """<ir_version: 8, opset_import: ["" : 17]>
    g (float[n, 2] x) => (float[n, 2] y) <float[2, 2] w = {1, 2, 3, 4}> { y = MatMul(x, w) }"""
    onnx.save(onnx.parser.parse_model(text), folder / "model.onnx")
    command = ["opdiff-bench", "--json", "--time=1ms", "--only=Model tiny", f"{folder}/"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(line["threads"], line["busy"]) for line in lines] == [
        (1, False),
        (2, False),
        (2, True),
    ]
    assert all(line["ort_us"] > 0 and line["torch_us"] is None for line in lines)
