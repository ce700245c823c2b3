import contextlib
import shutil
import sqlite3

import pytest

FAULTY = "bad=exec:opdiff-planted conv-swapped-pad"
MENDED = "bad=exec:opdiff-planted mul-tail"
FUZZ = ["fuzz", "--backends", FAULTY, "--ops", "Conv", "--max-nodes", 1, "--cases", 500]
FUZZ += ["--seed", 1]


@pytest.fixture
def finding(opdiff):
    [summary] = opdiff.json(*FUZZ)
    [found] = summary["finding_ids"]
    return found


def test_reading_creates_no_state(opdiff):
    assert opdiff("findings", "list").stdout == "No findings.\n"
    assert opdiff.json("findings", "matrix") == opdiff.json("findings", "recheck") == []
    assert "no finding 'abc'" in opdiff("findings", "note", "abc", "text", status=2).stderr
    assert "no finding" in opdiff("findings", "export", "abc", "--out", "bug", status=2).stderr
    assert list(opdiff.folder.iterdir()) == []


@pytest.mark.parametrize("flag", ["--status", "--verdict", "--sort"])
def test_a_mistyped_filter_names_the_choices(opdiff, flag):
    assert "'newest'; expected" in opdiff("findings", "list", flag, "newest", status=2).stderr


def test_a_finding_is_listed_and_explained(opdiff, finding):
    filters = ["--op", "Conv", "--backend", "bad", "--status", "new", "--verdict", "mismatch"]
    assert [one["id"] for one in opdiff.json("findings", "list", *filters)] == [finding]
    assert opdiff("findings", "list", "--search", "%").stdout == "No findings match.\n"

    [shown] = opdiff.json("findings", "show", finding[:5])
    assert shown["nodes"] == 1 and 0 < shown["input_elements"] < 50
    verdicts = {one["backend"]: one["verdict"] for one in shown["explanation"]["opinions"]}
    assert verdicts == {"bad": "mismatch", "highway": "pass"}
    element = shown["wrong_elements"][0]
    assert element["values"]["bad"] != element["values"]["highway"]
    text = opdiff("findings", "show", finding).stdout
    assert f"expected {element['expected']}" in text
    assert f"{element['values']['bad']} from bad" in text
    assert all(sentence in text for sentence in shown["explanation"]["text"].values())

    [tally] = opdiff.json("findings", "matrix")
    assert (tally["op"], tally["backend"]) == ("Conv", "bad") and tally["blamed"] > 0
    assert f"{tally['blamed']}/" in opdiff("findings", "matrix").stdout


def test_a_finding_is_fixed_and_returns(opdiff, finding):
    def recheck(*flags):
        [result] = opdiff.json("findings", "recheck", finding, *flags)
        return result["verdict"], result["status"]

    opdiff("findings", "set", finding, "known", status=2)
    opdiff("findings", "set", finding, "known", "--link", "https://example.com/7")
    opdiff("findings", "note", finding, "it's \x1b[2J theirs")
    assert recheck() == ("unjudged", "known")
    assert recheck("--backends", FAULTY) == ("mismatch", "known")
    assert recheck("--backends", MENDED) == ("pass", "fixed")
    opdiff(*FUZZ, "--fail-on", "new", status=1)

    opdiff("findings", "set", finding, "fixed")
    (opdiff.folder / "case.json").write_text(opdiff("findings", "show", finding, "--case").stdout)
    [answer] = opdiff.json("submit", "case.json", "--backends", FAULTY)
    assert (answer["finding"], answer["new"], answer["status"]) == (finding, False, "regressed")

    opdiff("findings", "set", finding, "not_a_bug")
    opdiff(*FUZZ, "--fail-on", "any")
    [shown] = opdiff.json("findings", "show", finding)
    statuses = ["new", "known", "", "fixed", "regressed", "fixed", "regressed", "not_a_bug"]
    assert [event["status"] for event in shown["history"]] == statuses
    assert "it's  [2J theirs" in opdiff("findings", "show", finding).stdout


def test_a_failure_that_was_left_unshrunk_is_tried_again_on_its_backend(opdiff, finding):
    """However short the next run is. Its stored inputs stand in for such failures."""

    def cases_after_noting(backend):
        note = f"unshrunk on {backend}".encode()
        state = shutil.copytree(opdiff.folder / ".opdiff", opdiff.folder / backend)
        with contextlib.closing(sqlite3.connect(state / "opdiff.db")) as db, db:
            for id, case in db.execute("SELECT id, input FROM corpus_entries").fetchall():
                noted = case + bytes([9 << 3 | 2, len(note)]) + note  # Case.notes
                db.execute("UPDATE corpus_entries SET input = ? WHERE id = ?", (noted, id))
        [summary] = opdiff.json(*FUZZ[: FUZZ.index("--cases")], "--cases", 1, "--state", state)
        return summary["cases"]

    assert cases_after_noting("bad") > cases_after_noting("other") + 20
