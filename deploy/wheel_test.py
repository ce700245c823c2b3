"""The wheel, in a virtual environment with a user's own Python, ONNX Runtime and PyTorch."""

import json
import os
import re
import shutil
import subprocess
import urllib.request
import zipfile
from pathlib import Path

import pytest

from dashboards.testing import serve

ROOT = Path(__file__).parents[1]
PYTHON = ROOT / "build/users-python/bin/python"
ORT = "1.32.0"
TORCH_TENSORS = """
import pytest, torch
from opdiff.testing import assert_op

@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_tensors(dtype):
    torch.manual_seed(0)
    a, b = torch.randn(8, 64).to(dtype).requires_grad_(), torch.randn(8, 64).to(dtype).T
    assert_op("MatMul", [a, b], a @ b)
    assert_op("Cast", a.float(), a, to=dtype)
    assert_op("Neg", a[0, 0], -a[0, 0])
    assert_op("Abs", a[:0], a[:0])
    with pytest.raises(AssertionError, match="mismatch"):
        assert_op("MatMul", [a, b], a[:, 1:] @ b[1:])
"""


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel(require):
    require("hatchling", files=[PYTHON])
    run(ROOT / "dev", "wheel")
    (built,) = (ROOT / "build/wheels").glob("opdiff-*.whl")
    return built


@pytest.fixture(scope="module")
def venv(wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("a venv")
    plain = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    run(PYTHON, "-m", "venv", "--system-site-packages", folder, env=plain)
    run(folder / "bin/pip", "install", wheel, f"onnxruntime=={ORT}", "pytest", env=plain)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def installed(venv, tmp_path):
    return lambda program, *args: run(venv / "bin" / program, *args, cwd=tmp_path, env={})


def test_it_is_small_and_holds_no_runtime(wheel):
    assert wheel.stat().st_size < 100e6
    with zipfile.ZipFile(wheel) as archive:
        assert not [name for name in archive.namelist() if re.search("lib(onnxrun|torch)", name)]


def test_programs_load_only_their_own_libraries_and_the_c_library(venv):
    programs = list(venv.glob("lib/*/site-packages/opdiff/native/bin/*"))
    assert programs
    for program in programs:
        libraries = re.findall(r"(\S+) => (.*)", run("/usr/bin/ldd", program, env={}))
        outside = {name for name, path in libraries if not path.startswith(str(venv))}
        assert all(re.fullmatch(r"lib(c|m|dl|rt|pthread|resolv)\.so\.\d", x) for x in outside)


def test_a_campaign_finds_a_defect_of_the_installed_runtime(installed):
    installed("opdiff", "fuzz", "--cases", "1000", "--seed", "1", "--large-share", "0")
    findings = map(json.loads, installed("opdiff", "findings", "list", "--json").splitlines())
    assert {(one["backend"], one["backend_version"]) for one in findings} == {("ort", ORT)}


def test_the_installed_torch_agrees_with_the_linked_one(installed, venv, opdiff):
    version = installed("python", "-c", "import torch; print(torch.__version__)").strip()
    assert f"\ntorch {version}\n" in installed("opdiff", "--version")
    opdiff("generate", "--out", "cases", "--count", 1000, "--max-nodes", 1, "--seed", 1)
    command = ["check", "cases", "--backends", "torch", "--json"]

    def verdicts(program, **options):
        done = subprocess.run(
            [program, *command], cwd=opdiff.folder, capture_output=True, **options
        )
        return [(one["file"], one["verdict"]) for one in map(json.loads, done.stdout.splitlines())]

    linked = verdicts("opdiff")
    assert sum(verdict == "pass" for _, verdict in linked) > 400
    assert verdicts(venv / "bin/opdiff", env={}) == linked


def test_assertions_need_no_server_and_take_torch_tensors(installed, tmp_path):
    (tmp_path / "torch_test.py").write_text(TORCH_TENSORS)
    shutil.copy(ROOT / "backends/python/examples/softmax_test.py", tmp_path)
    assert "204 passed" in installed("pytest", "-q")


def test_the_dashboard_is_served(venv, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH")
    with serve(tmp_path, venv / "bin/opdiff") as served, urllib.request.urlopen(served.url) as page:
        assert b"<title>opdiff" in page.read()
