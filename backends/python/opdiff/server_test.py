import signal
import subprocess
import sys

import grpc
import numpy as np
import onnx
import pytest

from opdiff import Client, serve, to_tensor, v1

# Each case prints a line and then waits for one, so the test decides how long it takes.
SERVER = """
import threading, opdiff

def run(model, inputs):
    print(inputs["x"].size, threading.current_thread().name, flush=True)
    input()
    return [inputs["x"]]

opdiff.serve(run, address="127.0.0.1:0", name="npu", version="1")
"""


def case(size):
    model = onnx.ModelProto(graph={"output": [{"name": "y"}]}).SerializeToString()
    return v1.ModelCase(model=model, inputs=[to_tensor(np.zeros(size, np.uint8), "x")])


@pytest.fixture
def backend():
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", SERVER], text=True, bufsize=1, **pipes) as process:
        process.address = process.stderr.readline().split("grpc://")[1].strip()
        yield process
        process.kill()


def test_a_case_past_the_default_message_size_runs_on_the_calling_thread(backend):
    backend.stdin.write("\n")
    with Client(backend.address) as client:
        (result,) = client.backend.Run(cases=[case(5 << 20)]).results
    assert len(result.outputs[0].data) == 5 << 20
    assert backend.stdout.readline() == f"{5 << 20} MainThread\n"


def test_a_crash_prints_the_stack(backend):
    with grpc.insecure_channel(backend.address) as channel:
        request = v1.RunRequest(cases=[case(1)]).SerializeToString()
        call = channel.unary_unary("/opdiff.v1.Backend/Run").future(request)
        backend.stdout.readline()
        backend.send_signal(signal.SIGABRT)
        assert call.exception() is not None
    report = backend.stderr.read()
    assert "Fatal Python error: Aborted" in report
    assert " in run\n" in report


def test_cancelling_skips_the_rest_of_a_batch(backend):
    with grpc.insecure_channel(backend.address) as channel:
        request = v1.RunRequest(cases=[case(1)] * 100).SerializeToString()
        call = channel.unary_unary("/opdiff.v1.Backend/Run").future(request)
        assert backend.stdout.readline() == "1 MainThread\n"
        call.cancel()
        # Describe is answered during a case, and on this connection only after the cancellation.
        described = channel.unary_unary("/opdiff.v1.Backend/Describe")(b"")
        assert v1.DescribeResponse.FromString(described).name == "npu"
    backend.stdin.write("\n" * 101)
    with Client(backend.address) as client:
        client.backend.Run(cases=[case(2)])
    assert len(list(iter(backend.stdout.readline, "2 MainThread\n"))) < 99


@pytest.mark.parametrize(
    ("given", "lacking"),
    [
        ({}, "TLS .* and a token"),
        ({"token": "sesame"}, "TLS"),
        ({"tls_cert": "a.crt", "tls_key": "a.key"}, "a token"),
    ],
)
def test_beyond_loopback_needs_tls_and_a_token(given, lacking):
    with pytest.raises(SystemExit, match=f"beyond loopback needs {lacking}"):
        serve(print, address="0.0.0.0:0", name="npu", version="1", **given)


def test_with_tls_and_a_token_it_answers_only_those_who_have_it(certificate, tmp_path):
    certificate("npu")
    secured = 'tls_cert="npu.crt", tls_key="npu.key", token="sesame", name='
    command = [sys.executable, "-c", SERVER.replace("name=", secured)]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = process.stderr.readline().split("grpcs://")[1].strip()
            with Client(address, token="sesame", ca=tmp_path / "npu.crt") as client:
                assert client.backend.Describe().name == "npu"
            for token in None, "barley":
                with (
                    Client(address, token=token, ca=tmp_path / "npu.crt") as client,
                    pytest.raises(grpc.RpcError, match="demands its token"),
                ):
                    client.backend.Run()
        finally:
            process.kill()
