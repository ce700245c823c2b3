"""The pages of campaigns, in a real browser, with a real worker."""

import re
import time

from dashboards.testing import call, failure, report
from testing.e2e.cluster import Cluster, until

NAME = "<img src=x onerror=alert(1)> nightly"


def test_create_watch_pause_and_resume(page, expect, served, tmp_path):
    page.goto("/campaigns")
    expect(page.get_by_text("No campaigns yet")).to_be_visible()
    page.get_by_label("Name").fill(NAME)
    page.get_by_label("Operators or families").fill("Mull")
    page.get_by_role("button", name="Create").click()
    expect(page.get_by_role("alert")).to_contain_text("Mull")
    page.get_by_label("Operators or families").fill("Mul, Neg")
    page.get_by_label("Nodes in a graph").fill("1")
    page.get_by_role("button", name="Create").click()
    expect(page.get_by_role("heading", name=NAME)).to_be_visible()

    with Cluster(tmp_path) as cluster:
        cluster.address = served.grpc
        backends = "bad=exec:opdiff-planted mul-tail,lost=exec:false"
        cluster.work("--backends", backends, "--name", "rack-7")
        until(lambda: cluster.campaign()["findings"])
        worker = page.get_by_role("row", name="rack-7")
        expect(worker).to_contain_text(re.compile("working.*just now.*bad 1.*lost.*down"))
        for title in "Cases per second", "Coverage", "Decisive share", "Findings":
            figure = page.locator("figure", has_text=title)
            expect(figure.locator("output")).to_have_text(re.compile(r"^[1-9].* at \d"))
            expect(figure.locator("polyline")).to_have_attribute(
                "points", re.compile(r"^[\d., ]+$")
            )
        expect(page.get_by_role("link", name=re.compile("bad 1: Mul"))).to_be_visible()

        page.get_by_role("button", name="Pause").click()
        expect(worker).to_contain_text("left")
        page.get_by_role("link", name="Campaigns").click()
        row = page.get_by_role("row", name=NAME)
        expect(row).to_contain_text("paused")
        row.get_by_role("button", name="Resume").click()
        expect(row).to_contain_text("running")
        assert cluster.campaign()["state"] == "running"


def create(served, **settings):
    request = {"settings": {"max_nodes": 1, **settings}}
    return call(served.grpc, "Campaigns/CreateCampaign", request)["id"]


def states(served):
    return [one["state"] for one in call(served.grpc, "Campaigns/ListCampaigns", {})["campaigns"]]


def test_a_double_click_acts_once(page, expect, served):
    page.goto("/campaigns")
    page.get_by_role("button", name="Create").dblclick()
    expect(page.get_by_text(f"opdiff work --server {served.grpc} --campaign 1")).to_be_visible()
    page.get_by_role("button", name="Pause").dblclick(delay=150)
    expect(page.get_by_role("button", name="Resume")).to_be_visible()
    assert states(served) == ["paused"]


def test_a_refresh_keeps_the_selection_and_the_scrolling(page, expect, served):
    request = {"campaign_id": create(served), "failures": [failure(1, title="W" * 90)]}
    call(served.grpc, "Campaigns/Report", request)
    page.set_viewport_size({"width": 400, "height": 700})
    page.goto("/campaign/1")
    page.get_by_role("link", name="WWW").select_text()
    table = page.locator(".scroll")
    assert table.evaluate("(table) => (table.scrollLeft = 40, table.scrollLeft)") == 40
    call(served.grpc, "Campaigns/Report", {**request, "failures": [failure(2), failure(3)]})
    expect(page.locator("tbody tr")).to_have_count(3)
    assert page.evaluate("String(getSelection())") == "W" * 90
    assert table.evaluate("(table) => table.scrollLeft") == 40


def test_the_plot_and_the_list_have_one_count(page, expect, served):
    disputed = failure(99, verdict="VERDICT_DISPUTED")
    report(served.grpc, [*map(failure, range(1, 31)), disputed])
    page.goto("/campaign/1")
    plot = page.locator("figure", has_text="Findings").locator("output")
    expect(plot).to_contain_text("30 at")
    page.get_by_role("link", name="List all 30").click()
    expect(page.locator("td.title")).to_have_count(30)


def test_an_outage_is_zero_in_the_speed_plot(page, expect, served):
    def work():
        for _ in range(3):
            request = {"campaign_id": 1, "counters": {"cases": 1000}}
            call(served.grpc, "Campaigns/Report", request)
            time.sleep(1.1)

    create(served)
    page.goto("/campaign/1")
    speed = page.locator("figure", has_text="Cases per second")
    work()
    expect(speed.locator("output")).to_have_text(re.compile("^0 at"))
    work()
    page.reload()
    points = speed.locator("polyline").get_attribute("points").split()
    heights = "".join("0" if point.endswith(",130") else "+" for point in points)
    assert re.fullmatch(r"\++00\++0*", heights)


def test_a_campaign_says_why_it_waits_and_why_it_ended(page, expect, served):
    create(served, backends=["ortt"], max_seconds=5400, max_cases=10)
    page.goto("/campaign/1")
    expect(page.locator(".meta")).to_contain_text("0 s of 1 h 30 min")
    expect(page.get_by_text("no worker has asked for work")).to_be_visible()
    call(served.grpc, "Campaigns/Lease", {"worker": "w", "backends": [{"name": "ort"}]})
    expect(
        page.get_by_text("no worker has the backend 'ortt'; the workers have ort")
    ).to_be_visible()
    call(served.grpc, "Campaigns/Report", {"campaign_id": 1, "counters": {"cases": 10}})
    expect(page.get_by_text("Ended: it has reached its limit of cases")).to_be_visible()


def test_only_its_team_steers_a_campaign_with_a_submit_token(page, expect, served, opdiff):
    for team in "ours", "theirs":
        token = opdiff("tokens", "create", "--team", team, "--role", "submit").stdout
        (opdiff.folder / team).write_text(token)
        opdiff("campaigns", "create", "--server", served.grpc, "--token-file", team, "--name", team)
    page.goto("/campaigns")
    page.get_by_label("Token").fill((opdiff.folder / "ours").read_text())
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("row", name="theirs").get_by_text("Pause")).to_be_disabled()
    page.get_by_role("row", name="ours").get_by_text("Pause").click()
    expect(page.get_by_role("row", name="ours")).to_contain_text("paused")
    as_ours = ["--server", served.grpc, "--token-file", "ours"]
    assert "needs the role admin" in opdiff("campaigns", "finish", 2, *as_ours, status=2).stderr
