"""Severity, declared limits, groups, versions and bulk changes, from the command line."""

import re
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import pytest

from dashboards.testing import call, failure, report

SCHEMA = Path(__file__).parents[2] / "service/storage/schema.cc"
REFUSING = """
import opdiff

def run(model, inputs):
    raise opdiff.Rejected("X must be 4-D")

opdiff.serve(run, name="npu", version="1.0")
"""


def database(opdiff, state=".opdiff"):
    return closing(sqlite3.connect(opdiff.folder / state / "opdiff.db", isolation_level=None))


def listed(opdiff, *flags):
    return [one["id"] for one in opdiff.json("findings", "list", *flags)]


@pytest.fixture
def ids(server):
    """In the order of severity, which is the reverse of that of hits."""
    failures = [
        failure(1, explanation={"largest_error": 0.5}),
        failure(2, explanation={"largest_error": 1e-6}),
        failure(3, verdict="VERDICT_CRASH"),
        failure(4, explanation={"conditions": ["an empty tensor"]}),
        failure(5, verdict="VERDICT_REJECTED", detail="internal error"),
        failure(6, verdict="VERDICT_REJECTED", detail="Cannot slice scalars"),
        failure(7, verdict="VERDICT_DISPUTED"),
    ]
    return report(server, failures)


def test_the_worst_come_first_and_a_person_has_the_last_word(opdiff, ids):
    assert listed(opdiff) == ids
    assert listed(opdiff, "--sort", "hits") == [*ids[4::-1], *ids[5:]]
    assert listed(opdiff, "--kind", "limit") == [ids[5]]
    assert re.search(f"(?s)Declared limits.*{ids[5]}.*Disputed", opdiff("findings", "list").stdout)
    opdiff("findings", "set", ids[0], "--severity", "low")
    assert listed(opdiff, "--severity", "low", "--kind", "defect") == [ids[4], ids[0]]
    opdiff("findings", "set", ids[0], "--severity", "auto")
    assert listed(opdiff) == ids
    [shown] = opdiff.json("findings", "show", ids[0])
    assert [event["note"] for event in shown["history"][1:]] == [
        "severity low, was critical",
        "severity is computed again, was low",
    ]
    opdiff("findings", "set", ids[5], "confirmed")
    assert listed(opdiff, "--kind", "limit") == []


def test_a_model_raises_what_it_meets(opdiff, server, ids):
    met = {**failure(3, verdict="VERDICT_CRASH"), "met_by_model": True}
    request = {"campaign_id": 1, "failures": [met], "met_by_models": [ids[1], "gone"]}
    call(server, "Campaigns/Report", request)
    assert listed(opdiff, "--severity", "critical") == [ids[1], ids[2], ids[0]]


def test_a_group_is_one_row(opdiff, ids):
    with database(opdiff) as db:
        db.execute("UPDATE findings SET cause_group = ? WHERE id IN (?, ?)", ids[3:0:-1])
    table = opdiff("findings", "list").stdout
    assert re.search(rf"{ids[1]}.*\+2 with this cause", table) and ids[3] not in table
    assert listed(opdiff) == ids and listed(opdiff, "--group", ids[2]) == ids[1:4]
    assert ids[3] in opdiff("findings", "show", ids[1]).stdout
    opdiff("findings", "set", ids[1], "fixed")
    assert ids[2] in opdiff("findings", "list").stdout
    opdiff("findings", "set", "--group", ids[1], "duplicate", "--of", ids[2])
    assert listed(opdiff, "--status", "duplicate") == [ids[1], ids[3]]


def test_a_bulk_change_is_all_or_nothing(opdiff, ids):
    opdiff("findings", "set", ids[0], "confirmed", "--link", "https://example.com/1")
    for words in [(*ids[:2], "known"), (ids[1], "ffffffff0", "confirmed"), ("confirmed",)]:
        opdiff("findings", "set", *words, status=2)
    assert listed(opdiff, "--status", "new") == ids[1:]
    assert listed(opdiff, "--status", "confirmed") == ids[:1]
    opdiff("findings", "set", *ids[1:3], "confirmed")
    opdiff("findings", "set", "--with-severity", "low", "not_a_bug")
    assert listed(opdiff, "--status", "new") == [ids[3]]


def test_a_version_selects_all_that_fail_on_it(opdiff, server):
    def seen(number, first, other, verdict):
        one = failure(number, backend=f"npu@{first}", backend_family="npu", backend_version=first)
        also = {"backend": f"npu@{other}", "backend_version": other, "verdict": verdict}
        return {**one, "other_versions": [also]}

    both, fix, regression = report(
        server,
        [
            seen(1, "1.0", "2.0", "VERDICT_MISMATCH"),
            seen(2, "1.0", "2.0", "VERDICT_PASS"),
            seen(0, "2.0", "1.0", "VERDICT_PASS"),
        ],
    )
    assert listed(opdiff, "--version", "2.0") == [regression, both]
    assert listed(opdiff, "--backend", "npu@2.0") == [regression, both]
    assert listed(opdiff, "--change", "fix") == [fix]
    assert listed(opdiff, "--change", "regression") == [regression]
    opdiff("findings", "export", regression, "--out", "bug")
    assert "a regression in 2.0" in (opdiff.folder / "bug/report.md").read_text()


def test_a_database_of_the_first_schema_is_ranked(opdiff, ids):
    (opdiff.folder / "old").mkdir()
    with database(opdiff, "old") as db:
        db.executescript(re.search(r'(?s)kVersion1\[\] = R"sql\((.*?)\)sql', SCHEMA.read_text())[1])
        db.execute("PRAGMA user_version = 1")
        db.execute("ATTACH ? AS new", [str(opdiff.folder / ".opdiff/opdiff.db")])
        for table in "findings", "explanations", "history", "versions", "triggers", "examples":
            columns = ",".join(row[1] for row in db.execute(f"PRAGMA main.table_info({table})"))
            db.execute(f"INSERT INTO {table} SELECT {columns} FROM new.{table}")
        db.execute("UPDATE main.findings SET title = ?", ["long → " * 30 + "(not shrunk)"])
    before = (opdiff.folder / "old/opdiff.db").read_bytes()
    read = opdiff.json("findings", "list", "--state", "old")
    assert [one["id"] for one in read] == ids
    assert all(len(one["title"]) <= 100 and "… (not shrunk)" in one["title"] for one in read)
    assert (opdiff.folder / "old/opdiff.db").read_bytes() == before
    opdiff("findings", "note", ids[0], "migrates the file", "--state", "old")
    assert opdiff.json("findings", "list", "--state", "old") == read


def test_a_declared_limit_fails_a_job_only_on_request(opdiff):
    (opdiff.folder / "npu.py").write_text(REFUSING)
    job = ["fuzz", "--backends", f"npu=exec:{sys.executable} npu.py", "--ops", "Neg", "--seed", 1]
    job += ["--max-nodes", 1, "--cases", 5, "--junit", "junit.xml"]
    [summary] = opdiff.json(*job, "--fail-on", "any")
    assert summary["findings"] == 0 < summary["declared_limits"]
    opdiff(*job, "--fail-on-limits", status=1)
    severity = ElementTree.parse(opdiff.folder / "junit.xml").find(".//property")
    assert severity.attrib == {"name": "severity", "value": "low"}
