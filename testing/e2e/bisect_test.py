"""`findings bisect`, on an index of wheels that the tests make from the builds at hand."""

import sys
import zipfile
from pathlib import Path

import pytest

from dashboards.testing import failure, report
from testing.e2e.ort_versions_test import LIBRARY

LIBRARIES = {
    "1.20.0": None,
    "1.24.2": Path(sys.prefix) / "lib/libonnxruntime.so",
    "1.25.0": Path(__file__),
    "1.26.0": LIBRARY,
}


@pytest.fixture(scope="module")
def wheels(tmp_path_factory, require):
    """The wheel of 1.20.0 has no library, and that of 1.25.0 has one that does not load."""
    require(files=[LIBRARY])
    folder = tmp_path_factory.mktemp("wheels")
    for version, library in LIBRARIES.items():
        with zipfile.ZipFile(folder / f"onnxruntime-{version}-py3-none-any.whl", "w") as wheel:
            info = f"onnxruntime-{version}.dist-info"
            metadata = f"Metadata-Version: 2.1\nName: onnxruntime\nVersion: {version}\n"
            wheel.writestr(f"{info}/METADATA", metadata)
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            wheel.writestr(f"{info}/RECORD", "")
            if library:
                wheel.write(library, f"onnxruntime/capi/libonnxruntime.so.{version}")
    return folder


@pytest.fixture(autouse=True)
def index(wheels, monkeypatch):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(wheels))
    monkeypatch.setenv("OPDIFF_CACHE", str(wheels / "cache"))


def test_a_fix_is_found_and_recorded(opdiff, shared):
    [line] = opdiff.filed(shared / "divergences/defects/cast-chain-bool", "--backends", "ort")
    [found] = opdiff.json("findings", "bisect", line["finding"])
    keys = "good_before", "first_bad", "last_bad", "fixed_in"
    assert [found[key] for key in keys] == [None, "1.24.2", "1.24.2", "1.26.0"]
    assert [one["version"] for one in found["releases"] if one["skipped"]] == ["1.20.0", "1.25.0"]
    [stored] = opdiff.json("findings", "list")
    assert (stored["fixed_in"], stored["status"]) == ("1.26.0", "new")
    done = opdiff("findings", "bisect", line["finding"], "--from", "1.26.0", status=1)
    assert "No release" in done.stdout and "Installing" not in done.stderr


def test_a_regression_is_found(opdiff, shared):
    case = shared / "divergences/newer/avgpool-ceil-16-channels"
    [line] = opdiff.filed(case, "--backends", f"ort@new=lib:{LIBRARY}")
    text = opdiff("findings", "bisect", line["finding"]).stdout
    assert "First bad: 1.26.0; 1.24.2 passes, and those between cannot run the case" in text
    assert "Last bad:  1.26.0, the newest" in text


def test_only_onnx_runtime_has_releases(opdiff, server):
    [id] = report(server, [failure(1, backend="ort=exec:true", backend_family="ort")])
    assert "only ort and ort:noopt" in opdiff("findings", "bisect", id, status=2).stderr
