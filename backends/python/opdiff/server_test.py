import subprocess
import sys

import grpc
import numpy as np
import onnx
import pytest

from opdiff import Client, to_tensor, v1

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
