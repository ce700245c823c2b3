"""The dashboard of a server that demands tokens."""

import json
import re
import ssl
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest

from dashboards.testing import chromium, failure, report, serve

ROLES = ["read", "submit", "admin"]
PAGES = ["/", "/matrix", "/submit", "/finding/0", "/campaigns", "/campaign/1", "/metrics"]
# Any other method needs only the role read.
NEEDS = {
    "Submit": "submit",
    "UpdateFinding": "admin",
    "UpdateFindings": "admin",
    "RecordVersions": "admin",
    "Recheck": "admin",
    "CreateCampaign": "submit",
    "UpdateCampaign": "submit",
}


def fetch(url, body=None, token=None, context=None, **headers):
    if token:
        headers["Authorization"] = f"Bearer {token}"
    try:
        response = urlopen(Request(url, body, headers), context=context)
    except HTTPError as error:
        response = error
    with response:
        return response.status, response.headers, response.read().decode(errors="replace")


def session(url, token):
    return fetch(f"{url}/api/SignIn", b"", token)[1].get("Set-Cookie", "").split(";")[0]


@pytest.fixture
def finding(served):
    """Filed before the first token is made."""
    return report(served.grpc, [failure(1)])[0]


def test_each_caller_against_each_page_and_method(served, tokens):
    triage = (Path(__file__).parents[1] / "proto/opdiff/v1/triage.proto").read_text()
    methods = [*re.findall(r"rpc (\w+)", triage), "GetLimits", "GetSession", "SignIn"]
    methods += ["ListCampaigns", "GetCampaign", "CreateCampaign", "UpdateCampaign"]
    assert set(NEEDS) < set(methods)
    for who, token in tokens.items():
        for proof in [{"token": token}, {"Cookie": session(served.url, token)}]:
            for page in PAGES:
                assert fetch(served.url + page, **proof)[0] == (200 if who in ROLES else 401)
            for method in methods:
                status = fetch(f"{served.url}/api/{method}", b"{}", **proof)[0]
                if who not in ROLES:
                    assert status == 401, (who, method)
                elif ROLES.index(who) < ROLES.index(NEEDS.get(method, "read")):
                    assert status == 403, (who, method)
                else:
                    assert status in (200, 400, 404), (who, method)
    assert fetch(f"{served.url}/api/ListTokens", b"{}", tokens["admin"])[0] == 404


def test_signing_out_or_revoking_ends_a_session(opdiff, issue, served):
    def status(method, cookie):
        return fetch(f"{served.url}/api/{method}", b"{}", Cookie=f"other=1; {cookie}")[0]

    made = issue("read")
    first, second = (session(served.url, made["token"]) for _ in range(2))
    assert status("SignOut", first) == 200
    assert [status("ListFindings", first), status("ListFindings", second)] == [401, 200]
    opdiff("tokens", "revoke", made["id"])
    assert status("ListFindings", second) == 401


def test_tls_and_its_cookie(issue, certificate, tmp_path):
    token = issue("read")["token"]
    with serve(tmp_path, flags=certificate("server")) as served:
        trusting = ssl.create_default_context(cafile=tmp_path / "server.crt")
        status, headers, body = fetch(f"{served.url}/api/SignIn", b"", token, trusting)
        assert (status, json.loads(body)["team"]) == (200, "read-team")
        assert {"HttpOnly", "SameSite=Strict", "Secure"} < set(headers["Set-Cookie"].split("; "))
        assert token not in headers["Set-Cookie"]
        with pytest.raises(OSError):
            fetch(served.url.replace("https:", "http:"))


def test_signing_in_with_a_browser(require, served, finding, tokens):
    require("playwright", "chromium")
    from playwright.sync_api import expect

    expect.set_options(timeout=30_000)
    errors = []
    with chromium() as browser, browser.new_page(base_url=served.url) as page:
        page.on("pageerror", lambda error: errors.append(error.message))

        def sign_in(who):
            page.get_by_label("Token").fill(tokens[who])
            page.keyboard.press("Enter")

        page.goto(f"/finding/{finding}")
        sign_in("revoked")
        expect(page.get_by_role("alert")).to_contain_text("is revoked")
        sign_in("read")
        expect(page.locator("#account")).to_contain_text("read-team · read")
        assert page.evaluate("document.cookie") == ""
        expect(page.get_by_role("button", name="Save")).to_be_disabled()
        expect(page.get_by_role("button", name="Recheck")).to_be_disabled()
        expect(page.get_by_role("button", name="Download")).to_be_enabled()
        expect(page.locator("form.triage")).to_contain_text("needs the role admin")
        page.get_by_role("link", name="Submit").click()
        expect(page.locator(".dropzone")).to_contain_text("needs the role submit")

        page.go_back()
        page.get_by_role("button", name="Sign out").click()
        sign_in("admin")
        page.get_by_label("Note").fill("seen on the board")
        page.get_by_role("button", name="Save").click()
        expect(page.locator(".history li").first).to_contain_text("by admin-team")
    assert errors == []
