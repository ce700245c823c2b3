"""Whole tests on the Submit page: models with their tensors, folders, archives and weights."""

import json
import re
import shlex
import shutil
import subprocess
import urllib.error
import urllib.request

import numpy as np
import onnx
import pytest

X = np.arange(6, dtype=np.int32).reshape(2, 3)
NEGATION = onnx.parser.parse_model(
    '<ir_version: 10, opset_import: ["": 19]> g (int32[N, 3] x) => (int32[N, 3] y) { y = Neg(x) }'
)


def drop(page, *paths):
    """As a file manager does, so that a folder arrives as one."""
    page.goto("/submit")
    page.get_by_role("heading", name="Is it rounding").wait_for()
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    # The first move shows the overlay, and the next two enter it and are accepted.
    for kind in ("dragEnter", "dragOver", "dragOver", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": kind, "x": 300, "y": 300, "data": data})


def verdict(page, backend):
    cell = page.get_by_role("cell", name=backend, exact=True)
    return page.get_by_role("row").filter(has=cell).locator(".verdict")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "files").mkdir()
    onnx.save(NEGATION, tmp_path / "files/net.onnx")
    return tmp_path / "files"


@pytest.mark.parametrize("form", ["files", "folder", "zip"])
def test_a_known_defect_with_its_tensors_is_one_case(page, expect, shared, tmp_path, form):
    test = shared / "divergences/defects/clip-int64"
    paths = {
        "files": [test / "model.onnx", *test.glob("*/*.pb")],
        "folder": [test],
        "zip": [shutil.make_archive(tmp_path / "test", "zip", test.parent, test.name)],
    }
    drop(page, *paths[form])
    expect(verdict(page, "ort")).to_have_text("mismatch")
    expect(page.get_by_role("link", name=re.compile("ort .*: Clip"))).to_be_visible()
    expect(page.locator(".answers")).to_have_count(1)


@pytest.mark.parametrize("names", [("x", "y"), ("input_0", "output_0"), ("input", "output"), None])
def test_numpy_files_are_inputs_and_recorded_outputs(page, expect, folder, names):
    if names:
        for name in names:
            np.save(folder / name, X)
    else:
        np.savez_compressed(folder / "data", x=X, y=X)
    drop(page, *folder.iterdir())
    expect(verdict(page, "recorded")).to_have_text("mismatch")
    expect(verdict(page, "ort")).to_have_text("pass")


@pytest.mark.parametrize(
    ("names", "words"),
    [
        (
            ["data"],
            "data.npy: its name fits no value of the model; name each file after an input (x)",
        ),
        (["y"], "found outputs, but not the inputs that gave them: x"),
        (["x", "input_0"], "both hold 'x'"),
    ],
)
def test_tensors_that_cannot_be_placed_give_no_verdict(page, expect, folder, names, words):
    for name in names:
        np.save(folder / name, X)
    drop(page, folder)
    expect(page.get_by_role("alert")).to_contain_text(words)
    expect(page.locator(".verdict")).to_have_count(0)


def test_a_large_model_with_external_weights_passes_on_drawn_data(page, expect, folder):
    weights = np.random.default_rng(0).normal(size=(6000, 3000)).astype(np.float32)
    model = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 19]>'
        "g (float[1, 6000] x) => (float[1, 3000] y) { y = MatMul(x, w) }"
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    onnx.save(model, folder / "net.onnx", save_as_external_data=True, location="net.onnx_data")
    drop(page, *folder.iterdir())
    expect(page.get_by_role("progressbar")).to_be_visible()
    expect(verdict(page, "ort")).to_have_text("pass on drawn data", timeout=120_000)
    drop(page, folder / "net.onnx")
    expect(page.locator(".reports")).to_contain_text("net.onnx_data")


def test_the_advice_reaches_this_servers_finding(page, expect, shared, tmp_path):
    test = shared / "divergences/defects/clip-int64"
    drop(page, test)
    expect(page.get_by_text("New finding")).to_be_visible()
    advice = shlex.split(page.locator(".dropzone code").inner_text())
    (tmp_path / "elsewhere").mkdir()
    lines = subprocess.check_output([*advice[:-1], test, "--json"], cwd=tmp_path / "elsewhere")
    filed = [one for one in map(json.loads, lines.splitlines()) if one["finding"]]
    assert [one["new"] for one in filed] == [False]


@pytest.mark.parametrize("name", ["../escaped", "a/../../escaped", "{folder}/escaped"])
def test_an_upload_stays_in_its_folder(served, tmp_path, name):
    part = f'Content-Disposition: form-data; name="file"; filename="{name.format(folder=tmp_path)}"'
    body = f"--b\r\n{part}\r\n\r\n{{}}\r\n--b--\r\n".encode()
    headers = {"Content-Type": "multipart/form-data; boundary=b"}
    with pytest.raises(urllib.error.HTTPError) as refusal:
        urllib.request.urlopen(urllib.request.Request(f"{served.url}/api/Submit", body, headers))
    assert b"expected a relative path" in refusal.value.read()
    assert not (tmp_path / "escaped").exists()
