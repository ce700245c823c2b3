"""A real browser on the dashboard of the `served` server."""

import pytest

from dashboards.testing import chromium


@pytest.fixture(scope="module")
def browser(require):
    require("playwright", "chromium")
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="module")
def expect(browser):
    from playwright.sync_api import expect

    expect.set_options(timeout=30_000)
    return expect


@pytest.fixture
def page(browser, served):
    """Fails its test on a script error, a breach of the policy, or a request to another origin."""
    requests, errors = [], []
    with browser.new_context(base_url=served.url) as context:
        page = context.new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error.message))
        page.on("dialog", lambda dialog: errors.append(dialog.message) or dialog.dismiss())
        page.on("console", lambda line: "Security Policy" in line.text and errors.append(line.text))
        yield page
    assert errors == []
    assert requests
    assert [url for url in requests if not url.startswith(served.url + "/")] == []
