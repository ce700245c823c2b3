"""Other teams' backends: `opdiff backends`, and campaigns against ones that misbehave."""

import os
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

WORKER = "opdiff-unruly-worker"


class Unruly:
    """Gives the spec of a misbehaving backend `npu`, which is started here if it is remote."""

    def __init__(self, way, folder, stack):
        self.remote, self.folder, self.stack = way == "grpc", folder, stack
        # Holds the port, so that nothing else can be listening there while the worker is not.
        self.holder = stack.enter_context(socket.socket())
        self.holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        self.holder.bind(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.holder.getsockname()[1]}"
        self.spec = f"npu=grpc://{self.address}"

    def __call__(self, faults=""):
        if not self.remote:
            return f"npu=exec:{WORKER} {faults}"
        self.start(f"{WORKER} {faults}; {WORKER} {faults}")
        deadline = time.monotonic() + 30
        while time.monotonic() < deadline:
            with socket.socket() as client:
                if client.connect_ex(self.holder.getsockname()) == 0:
                    return self.spec
            time.sleep(0.01)
        raise TimeoutError(self.address)

    def start(self, script):
        env = {**os.environ, "OPDIFF_LISTEN": self.address}
        shell = subprocess.Popen(["sh", "-c", script], cwd=self.folder, env=env, process_group=0)
        self.stack.enter_context(shell)
        self.stack.callback(os.killpg, shell.pid, signal.SIGKILL)


@pytest.fixture(params=["grpc", "exec"])
def unruly(request, tmp_path):
    with ExitStack() as stack:
        yield Unruly(request.param, tmp_path, stack)


only_remote = pytest.mark.parametrize("unruly", ["grpc"], indirect=True)


def campaign(opdiff, spec, *flags, status=0):
    """The summary, and the part that `npu` took."""
    ops = ["--ops", "Neg,Abs", "--max-nodes", 1, "--seed", 1]
    [summary] = opdiff.json("fuzz", "--backends", f"highway,{spec}", *ops, *flags, status=status)
    return summary, summary["backends"]["npu"]


def failed_tests(opdiff, spec, status):
    [line] = opdiff.json("backends", "--backends", spec, status=status)
    assert all(test["advice"] for test in line["tests"] if test["result"] == "fail")
    return {test["test"] for test in line["tests"] if test["result"] != "pass"}


def test_lists_the_built_in_backends(opdiff, server):
    for place in [], ["--server", server]:
        listed = {line["backend"]: line for line in opdiff.json("backends", *place)}
        assert {"reference", "highway", "ort:noopt", "torch"} <= listed.keys()
        assert listed["ort"]["version"][0].isdigit()
        assert listed["ort"]["precision"] == "strict"
        assert listed["ort"]["sessions"] == ["symbolic_dims", "feeds", "threads", "reuse_memory"]
        assert listed["reference"]["sessions"] == []
    assert "no backend 'npu'" in opdiff("backends", *place, "--backends", "npu", status=2).stderr


def test_sound_backends_pass(opdiff, unruly):
    assert failed_tests(opdiff, unruly("narrow"), 0) <= {"speed"}
    assert failed_tests(opdiff, "ort", 0) <= {"speed"}


@pytest.mark.parametrize(
    "fault, tests",
    [
        ("no-version", {"describe"}),
        ("error", {"one case"}),
        ("narrow neg-size", {"one case"}),
        ("reversed", {"order", "bad case amid good"}),
        ("needs-cases", {"empty batch"}),
        ("no-bool", {"types"}),
        ("no-scalars", {"rank 0"}),
        ("no-empty", {"empty tensor"}),
        ("sorted-outputs", {"several outputs"}),
        ("ignores-feeds", {"feeds"}),
        ("accepts-anything", {"unknown operator", "malformed model"}),
        ("fragile", {"malformed model", "bad case amid good"}),
    ],
)
def test_a_breach_of_the_protocol_fails_its_own_tests(opdiff, fault, tests):
    assert failed_tests(opdiff, f"npu=exec:{WORKER} {fault}", 1) - {"speed"} == tests


def test_answers_that_change_are_noticed(opdiff):
    assert "determinism" in failed_tests(opdiff, f"npu=exec:{WORKER} drifting", 1)


def test_a_backend_that_cannot_be_used_gets_advice(opdiff):
    out = opdiff("backends", "--backends", "npu=exec:echo no licence; exit 3", status=1).stdout
    assert "no licence" in out and "$OPDIFF_LISTEN" in out
    for command in "backends", "fuzz":
        done = opdiff(command, "--backends", f"highway,npu=exec:{WORKER} nonsense", status=2)
        assert "the description of backend npu" in done.stderr


def test_a_campaign_keeps_to_what_the_backend_supports(opdiff):
    fuzz = ["fuzz", "--backends", f"highway,npu=exec:{WORKER} narrow", "--cases", 300, "--seed", 1]
    [summary] = opdiff.json(*fuzz)
    assert summary["backends"]["npu"]["ran"] >= 0.98 * summary["cases"]


@pytest.mark.parametrize(
    "fault, verdict",
    [
        ("neg-no-result", "rejected"),
        ("neg-no-output", "mismatch"),
        ("neg-size", "rejected"),
        ("neg-type", "mismatch"),
    ],
)
def test_a_garbled_answer_is_held_against_its_own_case(opdiff, unruly, fault, verdict):
    _, npu = campaign(opdiff, unruly(fault), "--cases", 200)
    findings = [(f["backend"], f["verdict"], f["ops"]) for f in opdiff.json("findings", "list")]
    assert findings == [("npu", verdict, ["Neg"])]
    assert npu["ran"] == 200


def test_a_slow_backend_does_not_hold_up_the_others(opdiff, unruly):
    summary, npu = campaign(opdiff, unruly("slow"), "--time", "5s", "--timeout", "20s")
    assert summary["findings"] == 0
    assert npu["ran"] > 0 and npu["skipped"] > 0 and npu["unavailable"] == 0


def test_a_campaign_ends_without_waiting_for_an_answer(opdiff, unruly):
    summary, npu = campaign(opdiff, unruly("mute"), "--time", "2s", "--timeout", "1h", status=2)
    assert summary["findings"] == 0 and summary["cases"] > 0
    assert npu["ran"] == 0 and npu["absent"]


@pytest.mark.parametrize("fault, reason", [("mute", "raise --timeout"), ("error", "proxy gave up")])
def test_a_backend_that_runs_nothing_has_no_timeouts(opdiff, unruly, fault, reason):
    summary, npu = campaign(opdiff, unruly(fault), "--cases", 200, "--timeout", "0.5s", status=2)
    assert (summary["findings"], summary["cases"], npu["unavailable"]) == (0, 200, 200)
    assert reason in npu["reason"]


def test_a_backend_that_never_describes_itself(opdiff, unruly):
    unruly.holder.listen()
    spec = unruly.spec if unruly.remote else "npu=exec:sleep 1000"
    budget = ["--cases", 200, "--timeout", "0.5s"] if unruly.remote else ["--time", "6s"]
    summary, npu = campaign(opdiff, spec, *budget, status=2)
    assert summary["findings"] == 0 and npu["unavailable"] == summary["cases"] > 0


def test_a_backend_that_is_down_is_never_an_all_clear(opdiff, unruly):
    spec = unruly.spec if unruly.remote else "npu=exec:false"
    done = opdiff("fuzz", "--backends", f"highway,{spec}", "--cases", 200, status=2)
    assert "npu is unavailable" in done.stderr and "npu ran 0 of 200 cases" in done.stderr
    assert "No findings in what was run" in done.stdout
    assert "backend npu" in opdiff("fuzz", "--backends", spec, "--time", "1h", status=2).stderr


@only_remote
def test_a_backend_that_starts_late_joins_in(opdiff, unruly):
    unruly.start(f"sleep 1; {WORKER}")
    summary, npu = campaign(opdiff, unruly.spec, "--time", "5s")
    assert summary["findings"] == 0 and npu["ran"] > 0


def test_a_restart_in_mid_call_is_no_crash(opdiff, unruly):
    summary, npu = campaign(opdiff, unruly("die"), "--time", "4s")
    assert (opdiff.folder / "died").exists()
    assert summary["findings"] == 0 and npu["ran"] > 128 and not npu["absent"]


def test_a_backend_that_is_lost_for_good(opdiff, unruly):
    summary, npu = campaign(opdiff, unruly("die stay-dead"), "--cases", 500, status=2)
    assert (summary["findings"], summary["cases"]) == (0, 500)
    assert npu["ran"] > 0 and npu["ran"] + npu["unavailable"] == 500


def test_another_version_is_not_taken_for_the_first(opdiff, unruly):
    summary, npu = campaign(opdiff, unruly("die upgrade"), "--time", "4s", status=2)
    assert summary["findings"] == 0 and npu["ran"] <= 128
    assert "came back as version 2" in npu["reason"]


def test_a_loss_during_shrinking_leaves_one_true_finding(opdiff, unruly):
    campaign(opdiff, unruly("neg-values die stay-dead"), "--cases", 300, status=2)
    [finding] = opdiff.json("findings", "list")
    assert (finding["verdict"], finding["ops"]) == ("mismatch", ["Neg"])
    assert "repeat" not in finding["title"]


@only_remote
def test_tls_with_a_token(opdiff, unruly, require, monkeypatch):
    require("grpc", "openssl")
    import grpc

    unruly()
    key, certificate = opdiff.folder / "key.pem", opdiff.folder / "certificate.pem"
    make = [
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-subj",
        "/CN=npu",
        "-addext",
    ]
    names = ["subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run(make + names, check=True, capture_output=True)
    channel = unruly.stack.enter_context(grpc.insecure_channel(unruly.address))

    class Gate(grpc.GenericRpcHandler):
        def service(self, call):
            def forward(request, context):
                if ("authorization", "Bearer sesame") not in call.invocation_metadata:
                    context.abort(grpc.StatusCode.UNAUTHENTICATED, "who are you?")
                return channel.unary_unary(call.method)(request)

            return grpc.unary_unary_rpc_method_handler(forward)

    gate = grpc.server(ThreadPoolExecutor(2), [Gate()])
    credentials = grpc.ssl_server_credentials([(key.read_bytes(), certificate.read_bytes())])
    port = gate.add_secure_port("127.0.0.1:0", credentials)
    gate.start()
    unruly.stack.callback(gate.stop, None)

    test = ["backends", "--backends", f"my-npu=grpcs://127.0.0.1:{port}"]
    assert "self-signed certificate" in opdiff(*test, status=1).stdout
    monkeypatch.setenv("OPDIFF_BACKEND_CA_MY_NPU", "missing.pem")
    assert "PEM certificates" in opdiff(*test, status=2).stderr
    monkeypatch.setenv("OPDIFF_BACKEND_CA_MY_NPU", str(certificate))
    assert "$OPDIFF_BACKEND_TOKEN_MY_NPU" in opdiff(*test, status=1).stdout
    monkeypatch.setenv("OPDIFF_BACKEND_TOKEN_MY_NPU", "sesame\n")
    opdiff(*test)
    plain = opdiff("backends", "--backends", f"my-npu=grpc://{unruly.address}", status=2)
    assert "only to grpcs://" in plain.stderr
