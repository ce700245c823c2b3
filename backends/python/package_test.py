import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path


def build(kind, source, out):
    script = f"import hatchling.build as b, sys; print(b.build_{kind}(sys.argv[1]))"
    name = subprocess.check_output([sys.executable, "-c", script, out], cwd=source, text=True)
    return out / name.strip()


def test_a_wheel_from_the_source_distribution_needs_neither_the_checkout_nor_protoc(
    require, tmp_path
):
    require("hatchling")
    require("grpc_tools")
    with tarfile.open(build("sdist", Path(__file__).parent, tmp_path)) as sdist:
        sdist.extractall(tmp_path / "source", filter="data")
    (source,) = (tmp_path / "source").iterdir()
    with zipfile.ZipFile(build("wheel", source, tmp_path)) as wheel:
        assert "opdiff/py.typed" in wheel.namelist()
        assert not [name for name in wheel.namelist() if name.endswith("_test.py")]
        wheel.extractall(tmp_path / "site")
    script = "import opdiff; print(opdiff.__file__, opdiff.v1.Checker.full_name)"
    printed = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path / "site", env={}, text=True
    )
    assert printed == f"{tmp_path}/site/opdiff/__init__.py opdiff.v1.Checker\n"
