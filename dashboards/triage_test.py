"""The form of a finding loses nothing, and the list finds what is there."""

import re

import pytest

from dashboards.testing import call, failure, report

LINK = "https://example.org/issues/1"


def stored(served, id):
    return call(served.grpc, "Triage/GetFinding", {"id": id})["finding"]


def change(served, id, **fields):
    call(served.grpc, "Triage/UpdateFinding", {"id": id, **fields})


@pytest.fixture
def save(page, expect):
    def press():
        page.get_by_role("button", name="Save").click()
        expect(page.get_by_role("status")).to_have_text("Saved.")

    return press


def test_a_note_from_a_stale_page_changes_no_status(page, expect, served, save):
    [id] = report(served.grpc, [failure(1)])
    change(served, id, status="known", upstream_link=LINK)
    change(served, id, status="confirmed")
    page.goto(f"/finding/{id}")
    page.get_by_label("Note").fill("seen again")
    change(served, id, status="not_a_bug")
    save()
    assert stored(served, id)["status"] == "not_a_bug"

    page.get_by_label("Status").select_option("fixed")
    change(served, id, status="confirmed")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("alert")).to_contain_text("has become 'confirmed'")
    assert stored(served, id)["status"] == "confirmed"
    save()
    assert stored(served, id)["status"] == "fixed"


def test_an_old_draft_and_a_stale_row_replace_no_newer_status(page, expect, served):
    first, second = report(served.grpc, [failure(2), failure(1)])
    page.goto(f"/finding/{first}")
    page.get_by_label("Status").select_option("confirmed")
    change(served, first, status="not_a_bug")
    page.reload()
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("alert")).to_contain_text("has become 'not_a_bug'")

    page.goto("/")
    page.get_by_label(f"Select {second}").check()
    page.get_by_label("Note").fill("both")
    page.keyboard.press("Escape")
    page.reload()
    expect(page.get_by_label("Note")).to_have_value("both")
    change(served, second, status="not_a_bug")
    page.get_by_label("Set status").select_option("confirmed")
    page.get_by_role("button", name="Apply").click()
    expect(page.get_by_role("alert")).to_contain_text(f"{second} has become 'not_a_bug'")
    assert {stored(served, id)["status"] for id in (first, second)} == {"not_a_bug"}


def test_a_regressed_finding_takes_a_note_and_loses_its_link(page, expect, served, save):
    [id] = report(served.grpc, [failure(1)])
    change(served, id, status="fixed", upstream_link=LINK)
    report(served.grpc, [failure(1)])
    page.goto(f"/finding/{id}")
    page.get_by_label("Note").fill("it is back")
    save()
    expect(page.locator(".meta")).to_contain_text(re.compile(f"regressed.*{LINK}"))
    page.get_by_label("Upstream link").fill("")
    save()
    assert "upstream_link" not in stored(served, id)
    assert stored(served, id)["status"] == "regressed"


def test_edits_outlast_a_recheck(page, served, save):
    [id] = report(served.grpc, [failure(1, backend="highway", backend_family="highway")])
    page.goto(f"/finding/{id}")
    page.get_by_label("Status").select_option("known")
    page.get_by_label("Upstream link").fill(LINK)
    page.get_by_role("button", name="Recheck").click()
    page.locator(".meta").get_by_text("fixed").wait_for()
    save()
    assert (stored(served, id)["status"], stored(served, id)["upstream_link"]) == ("known", LINK)


def test_back_returns_to_the_note_and_the_place_in_the_list(page, expect, served):
    report(served.grpc, [*map(failure, range(1, 51))])
    page.goto("/")
    link = page.get_by_role("link", name="trial 00003")
    link.scroll_into_view_if_needed()
    top = page.evaluate("scrollY")
    link.click()
    page.get_by_label("Note").fill("half a thought")
    page.get_by_role("link", name="Matrix").click()
    expect(page.get_by_text("No cases have run yet")).to_be_visible()
    page.go_back()
    expect(page.get_by_label("Note")).to_have_value("half a thought")
    page.go_back()
    expect(link).to_be_focused()
    assert page.evaluate("scrollY") == top > 0


def test_an_original_gains_and_lists_its_duplicates(page, expect, served, save):
    first, second, third = report(served.grpc, [failure(100), failure(20), failure(8)])
    page.goto(f"/finding/{third}")
    page.get_by_label("Status").select_option("duplicate")
    page.get_by_label("Duplicate of").fill(second)
    save()
    change(served, second, status="duplicate", duplicate_of=first)
    page.goto(f"/finding/{first}")
    expect(page.locator(".meta")).to_contain_text("128 hits")
    expect(page.locator("section", has_text="Duplicates")).to_contain_text("trial 00020")
    change(served, third, status="new")
    change(served, second, status="new")
    assert [int(stored(served, id)["hits"]) for id in (first, second, third)] == [100, 20, 8]


def test_search_and_filters(page, expect, served):
    optimised = failure(1, explanation={"optimization": "basic", "passes": ["PadFusion"]})
    pool = failure(2, verdict="VERDICT_TIMEOUT", ops=["MaxPool"], title="MaxPool hangs")
    ids = report(served.grpc, [optimised, pool, failure(3, ops=["Max"])])
    change(served, ids[2], status="not_a_bug")
    report(served.grpc, [failure(4)])
    titles = {1: "00001", 2: "hangs", 3: "00003", 4: "00004"}

    def finds(*numbers):
        expect(page.locator("td.title")).to_contain_text([titles[n] for n in numbers])
        expect(page.locator("td.title")).to_have_count(len(numbers))

    searches = {"optimizer": [1], "Optimization": [1], "optimiser": [1], "padfusion": [1]}
    for words, numbers in (searches | {"timeout": [2], "mismatch": [4, 3, 1]}).items():
        page.goto(f"/?q={words}")
        finds(*numbers)
    page.goto("/")
    for op, numbers in {"pool": [2], "max": [3], "ma": [3, 2], "": [4, 3, 1, 2]}.items():
        page.get_by_label("Operator", exact=True).fill(op)
        finds(*numbers)
    page.get_by_label("Status", exact=True).select_option("open")
    finds(4, 1, 2)
    page.get_by_label("Campaign").select_option("1")
    finds(1, 2)
    page.get_by_label("Needs the optimiser").check()
    finds(1)


def test_a_red_cell_lists_the_failures_that_it_counts(page, expect, opdiff):
    backends = ",".join(f"{name}=exec:opdiff-planted mul-tail" for name in ("bad", "bad:noopt"))
    opdiff("fuzz", "--backends", backends, "--ops", "Mul,Neg,Abs", "--cases", 3000, "--seed", 1)
    page.goto("/matrix")
    cells = page.locator("td.failing a")
    expect(cells).to_have_count(2)
    cases = re.fullmatch(r"(\d+) failing: Mul on bad:noopt", cells.last.get_attribute("aria-label"))
    cells.last.click()
    expect(page.locator(".tabs")).to_contain_text("Blamed on Mul on bad:noopt")
    shares = re.findall(r"(\d+) of this cell", page.locator("tbody").inner_text())
    assert sum(map(int, shares)) == int(cases[1])
    assert len(opdiff.json("findings", "list", "--backend", "bad:noopt")) == len(shares)
