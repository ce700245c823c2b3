"""Severity, groups and bulk changes in a real browser."""

import sqlite3
from contextlib import closing

from dashboards.testing import failure, report


def test_a_group_is_one_row_and_changes_as_one(page, expect, served, opdiff):
    limit = failure(9, verdict="VERDICT_REJECTED", detail="X must be 4-D")
    crash = failure(5, verdict="VERDICT_CRASH")
    ids = report(served.grpc, [failure(1), crash, failure(3, verdict="VERDICT_TIMEOUT"), limit])
    with closing(sqlite3.connect(opdiff.folder / ".opdiff/opdiff.db")) as db, db:
        db.execute("UPDATE findings SET cause_group = ? WHERE id = ?", ids[:2])
    page.goto("/")
    expect(page.locator("td .severity")).to_have_text(["critical", "high"])
    expect(page.get_by_role("link", name="Declared limits 1")).to_be_visible()
    page.get_by_label(f"Select {ids[0]}").check()
    page.get_by_label("Set status").select_option("confirmed")
    page.get_by_role("button", name="Apply").click()
    expect(page.locator(".outcome")).to_have_text("Changed 2 findings.")
    page.get_by_role("link", name="+1 with this cause").click()
    expect(page.locator("td .status")).to_have_text(["confirmed", "confirmed"])


def test_every_page_can_be_selected(page, expect, served):
    report(served.grpc, [*map(failure, range(1, 54))])
    page.goto("/")
    page.get_by_label("Select this page").check()
    page.get_by_role("button", name="Select all pages").click()
    page.get_by_label("Set severity").select_option("low")
    page.get_by_role("button", name="Apply").click()
    expect(page.locator(".outcome")).to_have_text("Changed 53 findings.")


def test_a_severity_is_set_and_taken_back(page, expect, served):
    [id] = report(served.grpc, [failure(1, explanation={"memory_fault": 1})])
    page.goto(f"/finding/{id}")
    expect(page.locator("dl")).to_contain_text("an unwritten output")
    for choice, shown in [("low", "low"), ("auto", "critical")]:
        page.get_by_label("Severity").select_option(choice)
        page.get_by_role("button", name="Save").click()
        expect(page.locator(".meta .severity")).to_have_text(shown)
        expect(page.get_by_role("status")).to_have_text("Saved.")
