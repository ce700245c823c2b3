"""The webhook, against a receiver on loopback."""

import json
import queue
import shutil
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from dashboards.testing import failure, report
from testing.e2e.cluster import until


class Receiver(HTTPServer):
    """Answers with `status(body)`, and keeps the path and body of what it accepts."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.status = lambda _: 204
        self.accepted = queue.SimpleQueue()

    def next(self):
        return self.accepted.get(timeout=120)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = self.server.status(body)
        if status == 204:
            self.server.accepted.put((self.path, body))
        self.send_response(status)
        self.end_headers()


@pytest.fixture
def receiver():
    with Receiver() as made:
        yield made


@pytest.fixture
def announce(cluster, receiver):
    """Starts the receiver and a server, files findings of these titles and gives their ids."""

    def start(url, *titles):
        threading.Thread(target=receiver.serve_forever, daemon=True).start()
        cluster.callback(receiver.shutdown)
        cluster.serve("--webhook", url)
        return report(cluster.address, [failure(i, title=one) for i, one in enumerate(titles)])

    return start


@pytest.mark.parametrize("status", [400, 403, 500])
def test_one_that_is_always_refused_holds_up_no_other(cluster, receiver, announce, status):
    receiver.status = lambda body: status if body["finding"]["title"] == "bad" else 204
    ids = announce(f"http://{receiver.address}", "bad", "second", "third")
    assert [receiver.next()[1]["finding"]["id"] for _ in range(2)] == ids[1:]
    assert f"did not take finding {ids[0]}" in cluster.log("serve")


def test_none_is_lost_while_all_are_refused(receiver, announce):
    statuses = iter([429, 503, 404, 404])
    receiver.status = lambda _: next(statuses, 204)
    ids = announce(f"http://{receiver.address}", "first", "second", "third")
    assert {receiver.next()[1]["finding"]["id"] for _ in ids} == set(ids)


def test_the_most_severe_is_first_and_a_limit_is_not_sent(cluster, receiver, announce):
    announce(f"http://{receiver.address}", "first")
    receiver.next()
    refusals = [
        failure(i, verdict="VERDICT_REJECTED", detail=detail)
        for i, detail in [(1, "X must be 4-D"), (2, "internal error")]
    ]
    ids = report(cluster.address, [*refusals, failure(3)])
    sent = [receiver.next()[1]["finding"] for _ in range(2)]
    assert [(one["id"], one["severity"]) for one in sent] == [(ids[2], "critical"), (ids[1], "low")]


def test_discord(receiver, announce):
    announce(f"http://{receiver.address}/api/webhooks/{10**18}/a-b_c?wait=true", "@everyone " * 300)
    body = receiver.next()[1]
    assert "@everyone" in body["content"] and len(body.pop("content")) <= 2000
    assert body == {"allowed_mentions": {"parse": []}}


def test_google_chat(receiver, announce):
    (id,) = announce(f"http://{receiver.address}/v1/spaces/A/messages?token=b%3D", "<users/all>")
    assert receiver.next()[1] == {"text": f"opdiff: new finding {id}: \u2039users/all\u203a"}


def test_teams(receiver, announce):
    path = "/workflows/1/triggers/manual/paths/invoke?sp=%2Ftriggers%2Fmanual%2Frun&sig=a%2Bb+c&d"
    (id,) = announce(f"http://{receiver.address}{path}", "Abs")
    got, body = receiver.next()
    assert (got, body["type"]) == (path, "message")
    (card,) = body["attachments"]
    assert card["contentType"] == "application/vnd.microsoft.card.adaptive"
    assert card["content"]["body"][0]["inlines"][0]["text"] == f"opdiff: new finding {id}: Abs"


@pytest.mark.parametrize("proxied", [True, False])
def test_the_proxy_carries_all_but_loopback(receiver, announce, monkeypatch, proxied):
    # The receiver is the proxy too, and a proxy is sent the whole address.
    monkeypatch.setenv("http_proxy", f"http://{receiver.address}")
    monkeypatch.setenv("no_grpc_proxy", "127.0.0.1")
    for variable in "no_proxy", "NO_PROXY":
        monkeypatch.delenv(variable, raising=False)
    url = f"http://{'hook.invalid' if proxied else receiver.address}/hook"
    announce(url, "Abs")
    assert receiver.next()[0] == (url if proxied else "/hook")


@pytest.fixture
def with_tls(receiver, certificate, tmp_path):
    """Has the receiver serve the certificate hook.crt."""
    certificate("hook")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "hook.crt", tmp_path / "hook.key")
    receiver.socket = context.wrap_socket(receiver.socket, server_side=True)


@pytest.mark.usefixtures("with_tls")
def test_the_system_s_certificates_are_trusted(cluster, receiver, announce, monkeypatch):
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("this machine gives no mount namespace")
    # The server alone sees a system that trusts the receiver.
    script = """mount -t tmpfs none /etc/ssl; mkdir /etc/ssl/certs
        cp hook.crt /etc/ssl/certs/ca-certificates.crt; exec opdiff "$@" """
    wrapper = cluster.folder / "opdiff.sh"
    wrapper.write_text(f"#!/bin/sh\nexec unshare -rm sh -ec '{script}' - \"$@\"\n")
    wrapper.chmod(0o755)
    cluster.program = str(wrapper)
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    announce(f"https://{receiver.address}/hook", "Abs")
    assert receiver.next()[0] == "/hook"


@pytest.mark.usefixtures("with_tls")
@pytest.mark.parametrize("trusted", ["hook.crt", "other.crt"])
def test_the_certificate_is_checked(cluster, receiver, announce, certificate, monkeypatch, trusted):
    certificate("other")
    monkeypatch.setenv("SSL_CERT_FILE", trusted)
    announce(f"https://{receiver.address}/secret", "Abs")
    if trusted == "hook.crt":
        assert receiver.next()[0] == "/secret"
    else:
        until(lambda: "certificate" in cluster.log("serve"))
        assert receiver.accepted.empty() and "secret" not in cluster.log("serve")
