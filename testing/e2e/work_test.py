"""Campaigns as a service: a server, its workers, and what becomes of them. All on 127.0.0.1."""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
import tempfile
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from benchmarks import kill_at_random
from dashboards.testing import call, failure, report
from testing.e2e.cluster import stop, until

MUL = ["--ops", "Mul", "--max-nodes", 1, "--seed", 1]
FAULTY = ["--backends", "bad=exec:opdiff-planted mul-tail"]


def states(cluster):
    return [worker["state"] for worker in cluster.campaign()["workers"]]


def test_workers_run_pause_resume_and_finish(cluster):
    cluster.serve()
    worker = cluster.work(
        *FAULTY, "--jobs", 2, "--exit-when-idle", "--campaign", cluster.create(*MUL)
    )
    until(lambda: states(cluster) == ["working"] * 2 and cluster.campaign()["corpus_entries"])
    until(lambda: cluster.campaign()["findings"])
    assert cluster.ask("campaigns", "pause", 1)[0]["state"] == "paused"
    until(lambda: states(cluster) == ["left"] * 2)
    cases = cluster.campaign()["cases"]
    cluster.ask("campaigns", "resume", 1)
    until(lambda: cluster.campaign()["cases"] > cases)
    cluster.ask("campaigns", "finish", 1)
    assert worker.wait(120) == 0
    campaign = cluster.campaign()
    assert sum(worker["cases"] for worker in campaign["workers"]) == campaign["cases"]
    assert f"{campaign['cases']} cases in 4 slices" in cluster.log("work")
    assert len(cluster.ask("findings", "list")) == 1


def test_the_corpus_is_merged(cluster):
    cluster.serve()
    cluster.ask("fuzz", "--backends", "highway", "--cases", 5000, "--jobs", 2)
    ((before, last),) = cluster.query("SELECT count(*), max(id) FROM corpus_entries")
    cluster.create()
    cluster.work("--backends", "highway")
    until(lambda: cluster.query("SELECT merged_entries FROM corpora") != [(0,)])
    ((kept,),) = cluster.query(f"SELECT count(*) FROM corpus_entries WHERE id <= {last}")
    assert before / 4 < kept < before


def test_a_new_version_has_its_findings_rechecked(cluster):
    (cluster.folder / "npu.py").write_text(
        """import sys, opdiff
version = open("version").read()
run = lambda model, inputs: [x if version != "2" else -x for x in inputs.values()]
opdiff.serve(run, name="npu", version=version, operators=["Neg"], dtypes=["float32"])"""
    )
    (cluster.folder / "version").write_text("1")
    cluster.serve()
    cluster.create("--ops", "Abs", "--max-nodes", 1, "--slice", "1s")
    report(cluster.address, [failure(1, backend="npu", backend_family="npu", backend_version="1")])
    cluster.ask("campaigns", "finish", 2)
    cluster.work("--backends", "npu=exec:python npu.py", "--timeout", "60s")
    for version, status in ("2", "fixed"), ("3", "regressed"):
        (cluster.folder / "next").write_text(version)
        (cluster.folder / "next").replace(cluster.folder / "version")
        until(lambda: cluster.ask("findings", "list")[0]["status"] == status)  # noqa: B023


def test_a_rebuild_under_the_same_version_is_rechecked(cluster):
    def build(faults):
        (cluster.folder / "next").write_text(f"exec opdiff-planted {faults}")
        (cluster.folder / "next").replace(cluster.folder / "bad.sh")

    def statuses():
        return {one["status"] for one in cluster.ask("findings", "list")}

    build("mul-tail")
    cluster.serve()
    cluster.ask("fuzz", *FAULTY, *MUL, "--cases", 2000)
    cluster.create("--ops", "Abs", "--max-nodes", 1, "--slice", "1s")
    cluster.work("--backends", "bad=exec:sh bad.sh")
    until(lambda: "rechecked" in cluster.log("work"))
    for faults, status in ("resize-pixel", "fixed"), ("mul-tail", "regressed"):
        build(faults)
        until(lambda: statuses() == {status})  # noqa: B023


def test_a_server_rechecks_the_present_build_of_its_backend(cluster):
    script = cluster.folder / "bad.sh"
    script.write_text("exec opdiff-planted mul-tail")
    cluster.serve("--backends", "bad=exec:sh bad.sh")
    cluster.ask("fuzz", *FAULTY, *MUL, "--cases", 2000)
    assert [one["status"] for one in cluster.ask("findings", "recheck")] == ["new"]
    script.write_text("exec opdiff-planted resize-pixel")
    assert [one["status"] for one in cluster.ask("findings", "recheck")] == ["fixed"]


def test_a_worker_waits_for_its_server_and_delivers_afterwards(cluster):
    worker = cluster.work(*FAULTY)
    until(lambda: "waiting for the server" in cluster.log("work"))
    server = cluster.serve()
    cluster.create(*MUL)
    until(lambda: states(cluster))
    stop(server, signal.SIGKILL)
    until(lambda: cluster.log("work").count("waiting for the server") == 2)
    cluster.serve()
    until(lambda: cluster.campaign()["findings"] and cluster.campaign()["cases"])
    assert stop(worker) == 0
    assert f"{cluster.campaign()['cases']} cases in 1 slices" in cluster.log("work")


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_each_command_with_a_summary_and_no_orphan(cluster, how):
    server = cluster.serve()
    cluster.create()
    worker = cluster.work()
    fuzz = cluster.start("fuzz", "--time", "1h", "--server", cluster.address, "--json")
    until(lambda: [one["cases"] > 0 for one in cluster.ask("campaigns", "list")] == [True] * 2)
    assert [stop(worker, how), stop(fuzz, how)] == [0, 0]
    assert states(cluster) == ["left"] and cluster.campaign(2)["state"] == "finished"
    assert stop(server, how) == 0
    assert cluster.processes() == {}
    assert "cases in 1 slices" in cluster.log("work") and '{"cases":' in cluster.log("fuzz")
    assert "1 campaigns unfinished" in cluster.log("serve")


@pytest.mark.parametrize("command", [["work"], ["fuzz", "--time", "1h"]])
def test_sigkill_leaves_no_folder_and_no_orphan(opdiff, cluster, monkeypatch, command):
    opdiff("campaigns", "create", *MUL)
    with tempfile.TemporaryDirectory() as temporary:
        monkeypatch.setenv("TMPDIR", temporary)
        process = cluster.start(*command, *FAULTY)
        until(lambda: "opdiff-planted" in cluster.processes().values())
        until(lambda: "opdiff-fuzz" in cluster.processes().values())
        assert os.listdir(temporary)
        stop(process, signal.SIGKILL)
        until(lambda: not cluster.processes())
        assert os.listdir(temporary) == []


def test_a_harness_ends_if_its_worker_died_while_it_loaded(tmp_path):
    gone = subprocess.Popen(["true"])
    gone.wait()
    harness = subprocess.run(["opdiff-fuzz", f"--parent={gone.pid}"], cwd=tmp_path, timeout=60)
    assert harness.returncode == -signal.SIGKILL


def test_kills_at_random_lose_and_double_nothing(tmp_path):
    summary, problems = kill_at_random.run(tmp_path, kills=12, seed=1)
    assert problems == [], summary


def test_the_webhook_hears_each_new_and_regressed_finding_once(cluster):
    bodies, statuses = [], iter([500])

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status = next(statuses, 204)
            if status == 204 and self.path == "/hook?key=a%2Fb%2Bc":
                bodies.append(body)
            self.send_response(status)
            self.end_headers()

    hook = cluster.enter_context(HTTPServer(("127.0.0.1", 0), Hook))
    threading.Thread(target=hook.serve_forever, daemon=True).start()
    cluster.callback(hook.shutdown)
    flags = ["--webhook", f"http://127.0.0.1:{hook.server_port}/hook?key=a%2Fb%2Bc"]

    server = cluster.serve()
    report(cluster.address, [failure(1)])
    stop(server)
    server = cluster.serve(*flags)
    new = failure(2, title="<!channel> Floor")
    (id, *_) = report(cluster.address, [new, new, failure(3, verdict="VERDICT_DISPUTED")])
    until(lambda: cluster.query("SELECT id FROM announcements WHERE posted") == [(2,)])
    stop(server, signal.SIGKILL)
    cluster.serve(*flags)
    cluster.ask("findings", "set", id, "fixed")
    report(cluster.address, [new])
    until(lambda: len(bodies) >= 2)
    assert [(one["event"], one["finding"]["id"]) for one in bodies] == [
        ("new", id),
        ("regressed", id),
    ]
    assert bodies[0]["text"].endswith("&lt;!channel&gt; Floor")


def test_a_backup_of_a_live_server_opens_whole(opdiff, cluster):
    cluster.serve()
    cluster.create(*MUL)
    cluster.work(*FAULTY)
    until(lambda: cluster.campaign()["findings"] and cluster.campaign()["corpus_entries"])
    (finding,) = cluster.ask("findings", "list")
    for name, place in ("remote", ["--server", cluster.address]), ("local", []):
        opdiff("backup", "--out", name, *place)
        assert os.listdir(opdiff.folder / name) == ["opdiff.db"]
        assert opdiff.json("findings", "show", finding["id"], "--state", name)[0]["case"]
        assert opdiff.json("campaigns", "show", 1, "--state", name)[0]["corpus_entries"] > 0
    assert "in use" in opdiff("backup", "--out", "local", status=2).stderr
    assert "no opdiff.db" in opdiff("backup", "--out", "x", "--state", "none", status=2).stderr


def test_a_newer_schema_is_refused_untouched(opdiff):
    opdiff("campaigns", "create")
    path = opdiff.folder / ".opdiff" / "opdiff.db"
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 99")
    before = path.read_bytes()
    for command in ["fuzz"], ["work"], ["serve"], ["backup", "--out", "copy"]:
        assert "from a newer opdiff" in opdiff(*command, status=2).stderr
    assert path.read_bytes() == before


def test_a_full_disk_stops_a_job_and_keeps_the_database(opdiff):
    """On a real file system of 1 MiB, which needs a mount namespace."""
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("this machine gives no mount namespace")
    script = """mkdir small && mount -t tmpfs -o size=1m none small
        opdiff campaigns create --state small
        opdiff fuzz --backends highway --time 10m --state small
        status=$?; cp -r small .opdiff; exit $status"""
    done = subprocess.run(
        ["unshare", "-rm", "sh", "-c", script], cwd=opdiff.folder, capture_output=True, text=True
    )
    assert done.returncode == 2 and "the disk is full" in done.stderr, done.stderr
    opdiff("backup", "--out", "checked")
    assert opdiff.json("campaigns", "show", 1)[0]["state"] == "running"


def test_workers_wait_until_the_server_s_disk_has_room(cluster):
    server = cluster.serve()
    cluster.create(*MUL)
    kept = report(cluster.address, [failure(1)])
    cluster.ask("campaigns", "finish", 2)
    limit = ["prlimit", "--pid", str(server.pid)]
    subprocess.run([*limit, "--fsize=1:unlimited"], check=True)
    cluster.work(*FAULTY)
    until(lambda: "the disk is full" in cluster.log("work"))
    assert call(cluster.address, "Triage/GetFinding", {"id": kept[0]})
    subprocess.run([*limit, "--fsize=unlimited"], check=True)
    until(lambda: cluster.campaign()["findings"])
    assert cluster.query("PRAGMA integrity_check") == [("ok",)]


def test_mistakes_are_named(opdiff):
    assert "opdiff work" in opdiff("campaigns", "create", "--backends", "a=exec:b", status=2).stderr
    assert "no campaign 7" in opdiff("campaigns", "pause", 7, status=2).stderr
    opdiff("campaigns", "create", "--backends", "npu")
    assert "wants one of the backends npu" in opdiff("work", "--campaign", 1, status=2).stderr
    assert (
        "--webhook"
        in opdiff("serve", "--webhook", "ftp://x", "--listen", "127.0.0.1:0", status=2).stderr
    )
    opdiff("campaigns", "finish", 1)
    assert "has finished" in opdiff("campaigns", "resume", 1, status=2).stderr
