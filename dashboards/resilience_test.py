"""Outages, bad values, long names and small screens."""

import os
import re
import signal
from contextlib import contextmanager

import pytest

from dashboards.testing import call, failure, report

LONG = "W" * 200


@contextmanager
def frozen(served):
    os.kill(served.pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(served.pid, signal.SIGCONT)


def test_a_frozen_server_shows_wherever_the_page_is_scrolled(page, expect, served):
    report(served.grpc, [*map(failure, range(1, 51))])
    page.goto("/")
    page.get_by_role("link", name="trial 00001").scroll_into_view_if_needed()
    with frozen(served):
        expect(page.get_by_role("alert")).to_contain_text("the server does not answer")
        expect(page.get_by_role("alert")).to_be_in_viewport()
    expect(page.get_by_role("alert")).to_have_count(0)


@pytest.mark.parametrize(("link", "words"), [("Campaigns", "No campaigns"), ("Hits", "00001")])
def test_a_page_that_was_opened_in_an_outage_comes_back(page, expect, served, link, words):
    report(served.grpc, [failure(1)])
    page.goto("/")
    expect(page.locator("td.title")).to_have_count(1)
    page.route("**/api/*", lambda route: route.abort())
    page.get_by_role("link", name=link).click()
    expect(page.get_by_text("This page cannot be shown")).to_be_visible()
    page.unroute("**/api/*")
    expect(page.locator("main")).to_contain_text(re.compile(f"{words}|Campaign 1"))


def test_bad_values_are_refused_in_plain_words(page, expect):
    for path, words in {
        "/campaign/abc": "there is no campaign 'abc'",
        "/campaign/99999999999999999999": "there is no campaign",
        "/?campaign=-1": "there is no campaign '-1'",
        "/?verdict=odd": "expected one of mismatch",
        "/?sort=odd": "cannot sort by 'odd'",
        "/finding/%25zz": "there is no finding",
    }.items():
        page.goto(path)
        expect(page.get_by_role("alert")).to_contain_text(words)


@pytest.mark.parametrize("width", [360, 1280])
def test_no_control_leaves_the_screen(page, served, width):
    texts = dict.fromkeys(["title", "backend", "detail"], LONG)
    [id] = report(served.grpc, [failure(1, ops=[LONG], **texts)])
    settings = {"name": LONG, "backends": [LONG], "max_nodes": 1}
    call(served.grpc, "Campaigns/CreateCampaign", {"settings": settings})
    page.set_viewport_size({"width": width, "height": 700})
    outside = """() => [...document.querySelectorAll("button, input, select, textarea, header a")]
        .filter((one) => one.getBoundingClientRect().right > innerWidth)
        .map((one) => one.outerHTML)"""
    for path in ["/", f"/finding/{id}", "/campaigns", "/campaign/2", "/matrix", "/submit"]:
        page.goto(path)
        page.locator("main[data-page]").wait_for()
        assert page.evaluate(outside) == [], path
        assert page.evaluate("document.documentElement.scrollWidth") <= width, path
