import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent


def output_of(example, *args):
    command = [sys.executable, HERE / example, *args]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def test_supervised(opdiff):
    backend = f"npu=exec:python {shlex.quote(str(HERE / 'supervised.py'))}"
    flags = "--ops", "Abs,Relu", "--cases", 100, "--seed", 1, "--max-nodes", 1, "--timeout", "30s"
    opdiff("fuzz", "--backends", backend, *flags)
    findings = opdiff.json("findings", "list")
    assert {(each["backend"], each["verdict"]) for each in findings} == {("npu", "mismatch")}


def test_load_once(opdiff):
    backend = f"npu=exec:python {shlex.quote(str(HERE / 'load_once.py'))}"
    (listed,) = opdiff.json("backends", "--backends", backend, "--timeout", "30s")
    assert listed["sessions"] == ["symbolic_dims", "feeds"]
    assert listed["constant_inputs"] == {"Reshape": [1]}
    passed = {test["test"]: test["detail"] for test in listed["tests"] if test["result"] == "pass"}
    assert passed["feeds"] == "growing and shrinking"
    assert passed["features"].startswith("1 from")


def test_a_backend_that_keeps_its_first_shape_fails_the_test_of_feeds(opdiff):
    source = (HERE / "load_once.py").read_text()
    stale = """first = {}
    return lambda inputs: session.run(
        None, {k: x[: first.setdefault(k, x.shape)[0]] if x.ndim else x for k, x in inputs.items()}
    )  #"""
    (opdiff.folder / "stale.py").write_text(source.replace("return lambda inputs:", stale))
    flags = "--backends", "npu=exec:python stale.py", "--timeout", "30s"
    (listed,) = opdiff.json("backends", *flags, status=1)
    assert [test["test"] for test in listed["tests"] if test["result"] == "fail"] == ["feeds"]


def test_remote(opdiff):
    command = [sys.executable, HERE / "remote.py", "127.0.0.1:0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = process.stderr.readline().split()[-1]
            flags = "--ops", "Add,Relu", "--cases", 100, "--seed", 1, "--max-nodes", 1
            (summary,) = opdiff.json("fuzz", "--backends", f"npu={url}", *flags)
        finally:
            process.send_signal(signal.SIGINT)
    assert summary["decisive_share"] > 0.5
    assert opdiff.json("findings", "list") == []
    assert process.returncode == 0


def test_golden(server):
    assert output_of("golden.py", server).splitlines() == [
        "reference [0.125 0.25  0.625]",
        "highway [0.125 0.25  0.625]",
    ]


def test_serving_needs_an_address(capfd):
    with pytest.raises(subprocess.CalledProcessError):
        output_of("supervised.py")
    assert "--backends 'npu=exec:COMMAND'" in capfd.readouterr().err
