import grpc
import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from opdiff import Client, Rejected, Unsupported, to_tensor, v1

X = np.array([5, 7], np.float32)


def model(node):
    return onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["": 21]>
        g (float[2] a, float[2] b) => (float[2] y) {{ y = {node} }}
    """)


@pytest.fixture
def client(server):
    with Client(server, timeout=60) as client:
        yield client


def test_run(client):
    (y,) = client.run(model("Sub(a, b)"), {"b": X, "a": 3 * X}, "highway")
    assert y.tolist() == [10, 14]
    with pytest.raises(Unsupported, match="Frobnicate"):
        client.run(model("Frobnicate(a, b)"), {"a": X, "b": X})
    with pytest.raises(Rejected):
        client.run(model("Concat<axis = 3>(a, b)"), {"a": X, "b": X})
    with pytest.raises(ValueError, match=r"the model has \['a', 'b'\]"):
        client.run(model("Sub(a, b)"), {"a": X})


def test_judge(client):
    case = v1.Case(
        opsets=[{"version": 21}],
        inputs=[to_tensor(X, "x")],
        nodes=[{"op": "Neg", "inputs": ["x"], "outputs": ["y"]}],
        outputs=[{"name": "y"}],
    )
    assert client.judge(case, [-X]).verdict == "pass"
    assert client.judge(case, [X]).verdict == "mismatch"


def test_a_device_may_load_each_model(client):
    def load(model):
        return lambda inputs: ReferenceEvaluator(model).run(None, inputs)

    keys = {"name": "npu", "version": "1", "operators": ["Reshape"], "dtypes": ["float32", "int64"]}
    judgements = client.test_device(load=load, count=10, constant_inputs={"Reshape": [1]}, **keys)
    assert [each.verdict for each in judgements] == ["pass"] * 10


def test_loopback_is_reached_without_the_proxy(server, monkeypatch):
    # The server stands in for the proxy too, and fails any call that takes it for one.
    monkeypatch.setenv("grpc_proxy", f"http://{server}")
    monkeypatch.setenv("no_grpc_proxy", "")
    with Client(server, timeout=60) as client:
        assert client.backend.Describe(backend="highway").name == "highway"


def test_every_service_is_reached(client):
    campaign = client.campaigns.CreateCampaign(settings={"max_nodes": 3})
    got = client.campaigns.GetCampaign(v1.GetCampaignRequest(id=campaign.id))
    assert got.campaign.settings.max_nodes == 3
    with pytest.raises(grpc.RpcError) as failure:
        client.triage.GetFinding(id="00000000")
    assert failure.value.code() == grpc.StatusCode.NOT_FOUND
    with pytest.raises(AttributeError, match="Backend has only Describe, Run"):
        client.backend.Walk()


def test_a_token_is_sent_in_clear_only_to_plain_loopback(issue, server):
    token = issue("read")["token"]
    with Client(server, token=f"{token}\n", timeout=60) as client:
        assert client.triage.ListFindings().total == 0
    # This would reach the test's server, but is not written as a loopback address.
    with pytest.raises(ValueError, match="not sent in clear"):
        Client(f"ipv4:{server}", token=token)
    with pytest.raises(ValueError, match="expected one word"):
        Client(server, token="two words")


def test_a_ca_file_needs_a_certificate(tmp_path):
    (tmp_path / "empty").touch()
    with pytest.raises(ValueError, match="found no certificate"):
        Client("127.0.0.1:1", ca=tmp_path / "empty")
