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
