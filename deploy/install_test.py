"""An installation, used from an empty folder with nothing of the checkout in the environment."""

import json
import re
import shutil
import subprocess
import urllib.request
from pathlib import Path

import pytest
import tomllib

from dashboards.testing import serve

ROOT = Path(__file__).parents[1]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", Path(shutil.which("opdiff")).parents[1], "--prefix", folder / "first")
    yield (folder / "first").rename(folder / "moved to ü")
    shutil.rmtree(folder)


@pytest.fixture
def installed(prefix, tmp_path):
    return lambda *args: run(prefix / "bin/opdiff", *args, cwd=tmp_path, env={})


def test_programs_load_only_their_own_libraries_and_the_c_library(prefix):
    programs = list((prefix / "bin").iterdir())
    assert len(programs) == 6
    for program in programs:
        libraries = re.findall(r"(\S+) => (.*)", run("/usr/bin/ldd", program, env={}))
        outside = {name for name, path in libraries if not path.startswith(str(prefix))}
        glibc = re.compile(r"lib(c|m|dl|rt|pthread|resolv)\.so\.\d")
        assert outside and all(map(glibc.fullmatch, outside)), (program, outside)
    links = [path.resolve() for path in prefix.rglob("*") if path.is_symlink()]
    assert all(path.is_relative_to(prefix) and path.exists() for path in links)


def test_version_names_the_pinned_runtimes(installed):
    kit = tomllib.loads((ROOT / "backends/python/pyproject.toml").read_text())["project"]
    pins = dict(re.findall(r"- (\S+?)=([\d.]+)", (ROOT / "environment.yml").read_text()))
    assert installed("--version").splitlines() == [
        f"opdiff {kit['version']}",
        f"highway {kit['version']}",
        f"ort {pins['onnxruntime-cpp']}",
        f"torch {pins['libtorch']}",
    ]


def test_every_backend_passes_the_seeds(installed, prefix):
    seeds = prefix / "share/opdiff/seeds"
    lines = installed("check", seeds, "--backends", "highway,ort,torch", "--json").splitlines()
    passed = {line["backend"] for line in map(json.loads, lines) if line["verdict"] == "pass"}
    assert passed == {"highway", "ort", "torch"}


@pytest.mark.parametrize("flags", [["--backends", "highway,ort,torch"], ["--sanitize"]])
def test_a_campaign_runs(installed, flags):
    assert json.loads(installed("fuzz", "--cases", "300", "--json", *flags))["cases"] >= 300


def test_the_dashboard_is_served(prefix, tmp_path):
    with (
        serve(tmp_path, prefix / "bin/opdiff") as served,
        urllib.request.urlopen(served.url) as page,
    ):
        assert page.read() == (ROOT / "dashboards/web/index.html").read_bytes()


@pytest.mark.parametrize("c, cpp", [("clang", "clang++"), ("/usr/bin/gcc", "/usr/bin/g++")])
def test_a_campaign_finds_the_bug_in_the_example_backend(
    installed, prefix, tmp_path, require, c, cpp
):
    require(None, cpp)
    shutil.copytree(ROOT / "examples/cpp_backend", tmp_path / "toy")
    compilers = [f"-DCMAKE_C_COMPILER={c}", f"-DCMAKE_CXX_COMPILER={cpp}"]
    run("cmake", "-GNinja", "toy", f"-DCMAKE_PREFIX_PATH={prefix}", *compilers, cwd=tmp_path)
    run("ninja", cwd=tmp_path)
    listed = json.loads(installed("backends", "--backends", "toy=exec:./toy-backend", "--json"))
    details = {test["test"]: test["detail"] for test in listed["tests"]}
    assert int(details["features"].split()[0]) > 0
    installed("fuzz", "--backends", "toy=exec:./toy-backend", "--cases", "2000", "--seed", "1")
    (finding,) = map(json.loads, installed("findings", "list", "--json").splitlines())
    assert (finding["backend"], finding["verdict"], finding["ops"]) == ("toy", "mismatch", ["Relu"])
    assert "float32[9]" in installed("findings", "show", finding["id"])
