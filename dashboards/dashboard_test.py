"""The dashboard of a real server, in a real browser."""

import base64
import json
import re
import struct
import threading
from contextlib import closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from dashboards.testing import call, failure, report

HOSTILE = "<img src=x onerror=alert(1)></pre><script>alert(2)</script>\"'&amp;"


def finding(served, id):
    return call(served.grpc, "Triage/GetFinding", {"id": id})


def fetch(served, method, path, body=None, **headers):
    with closing(HTTPConnection(served.url.removeprefix("http://"))) as connection:
        connection.request(method, path, body, {k.replace("_", "-"): v for k, v in headers.items()})
        response = connection.getresponse()
        return response.status, response.read().decode(), response.headers


def negation(recorded):
    """A test file that negates 0, 1, 2…, and says that this came out."""
    shape = {"dtype": "int32", "dims": [2, len(recorded) // 2]}
    case = {
        "opdiff_case": 1,
        "opsets": {"": 13},
        "inputs": [{"name": "x", **shape, "data": list(range(len(recorded)))}],
        "nodes": [{"op": "Neg", "inputs": ["x"], "outputs": ["y"]}],
        "outputs": [{"name": "y", **shape, "data": recorded}],
    }
    return json.dumps(case)


def drop(page, name, content):
    transfer = page.evaluate_handle(
        """([name, content]) => {
          const transfer = new DataTransfer();
          transfer.items.add(new File([content], name));
          return transfer;
        }""",
        [name, content],
    )
    page.dispatch_event("main", "drop", {"dataTransfer": transfer})


def test_empty_states_say_what_to_do(page, expect):
    page.goto("/")
    expect(page.locator("main")).to_contain_text(re.compile("No findings yet.*opdiff fuzz"))
    page.get_by_role("link", name="Matrix").click()
    expect(page.locator("main")).to_contain_text(re.compile("No cases have run yet.*opdiff fuzz"))
    page.goto("/finding/nothing")
    expect(page.get_by_role("alert")).to_contain_text("no finding")


def test_a_case_that_stops_the_reference_is_not_run_again(served):
    fatal = failure(2, backend="reference", backend_family="reference", verdict="VERDICT_CRASH")
    ids = report(served.grpc, [failure(1), fatal])

    def ask(method, id):
        return fetch(served, "POST", f"/api/{method}", json.dumps({"id": id}))

    views = [json.loads(ask("GetFinding", id)[1]) for id in ids]
    computed = [view["examples"][0]["nodes"][0]["outputs"][0]["type"] for view in views]
    assert computed == ["float32[]", ""]
    status, message, _ = ask("ExportFinding", ids[1])
    assert status == 400 and f"opdiff findings show {ids[1]} --case" in message


def test_search_sorting_and_paging_are_in_the_url(page, expect, served):
    disputed = failure(500, verdict="VERDICT_DISPUTED", title="either reading")
    report(served.grpc, [*map(failure, range(1, 181)), disputed])
    titles, pager = page.locator("td.title"), page.get_by_role("status")

    page.goto("/?page=4")
    expect(pager).to_have_text("151–180 of 180")
    expect(titles).to_have_count(30)
    page.keyboard.press("/")
    page.keyboard.type("floor")
    expect(page).to_have_url("/?q=floor")
    expect(pager).to_have_text("1–50 of 60")
    page.get_by_role("link", name="Next").click()
    expect(page).to_have_url("/?q=floor&page=2")
    page.reload()
    expect(pager).to_have_text("51–60 of 60")
    expect(page.get_by_label("Search")).to_have_value("floor")
    page.go_back()
    expect(titles.first).to_contain_text("trial 00179")

    page.get_by_role("link", name="Hits").click()
    expect(page).to_have_url("/?q=floor&sort=hits")
    page.get_by_role("link", name="Hits").click()
    expect(titles.first).to_contain_text("trial 00002")
    page.get_by_label("Backend").select_option("gpu")
    expect(page).to_have_url("/?q=floor&sort=hits&reverse=1&backend=gpu")
    expect(titles.first).to_contain_text("trial 00005")

    page.get_by_label("Search").fill("no such words")
    page.get_by_role("link", name="Clear the search").click()
    page.get_by_role("link", name="Disputed 1").click()
    expect(titles).to_have_text(["either reading"])


def test_status_and_note_by_keyboard(page, expect, served):
    second, first = report(served.grpc, [failure(1), failure(2)])
    page.goto("/")
    expect(page.locator("td.title")).to_have_count(2)
    for key in ["j", "j", "Enter"]:
        page.keyboard.press(key)
    expect(page.get_by_role("button", name="Save")).to_be_visible()
    page.keyboard.press("s")
    for text in ["known", "https://example.org/issues/1", "seen upstream"]:
        page.keyboard.type(text)
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator(".history")).to_contain_text("seen upstream")
    expect(page.get_by_role("link", name="example.org")).to_be_visible()
    stored = finding(served, second)
    assert stored["finding"]["status"] == "known"
    assert stored["finding"]["upstream_link"] == "https://example.org/issues/1"

    page.get_by_label("Status").select_option("duplicate")
    page.get_by_label("Duplicate of").fill("nothing")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("no finding")
    page.get_by_label("Duplicate of").fill(first)
    page.keyboard.press("Enter")
    expect(page.locator(".meta")).to_contain_text(f"duplicate of {first}")


def test_hostile_text_stays_text(page, expect, served):
    output = {"dtype": "D_TYPE_FLOAT32", "data": base64.b64encode(struct.pack("<f", 7)).decode()}
    opinion = {"backend": HOSTILE, "verdict": "VERDICT_MISMATCH", "outputs": [output]}
    explanation = {"conditions": [HOSTILE], "opinions": [opinion]}
    texts = dict.fromkeys(["title", "detail", "backend"], HOSTILE)
    [id] = report(
        served.grpc,
        [failure(1, tensor=HOSTILE, explanation=explanation, **texts)],
        [{"op": HOSTILE, "backend": HOSTILE, "cases": 1}],
    )
    page.goto("/")
    page.get_by_role("link", name=HOSTILE).click()
    page.get_by_label("Note").fill(HOSTILE)
    page.keyboard.press("Control+Enter")
    for place in ["h1", ".detail", "dl", ".history", ".tensor", ".comparison", ".input title"]:
        expect(page.locator(place)).to_contain_text(HOSTILE)
    expect(page.locator("main img, main script")).to_have_count(0)

    page.get_by_label("Status").select_option("known")
    page.get_by_label("Upstream link").fill("javascript:alert(3)")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("http")
    assert finding(served, id)["finding"]["status"] == "new"

    page.get_by_role("link", name="Matrix").click()
    expect(page.get_by_role("rowheader")).to_have_text(HOSTILE)


def test_a_dropped_file_becomes_a_finding(page, expect):
    page.goto("/")
    drop(page, "seen.json", negation([0, -1, 2, -3]))
    expect(page.get_by_role("row", name="highway").locator(".verdict")).to_have_text("pass")
    page.get_by_role("row", name="New finding").get_by_role("link").click()
    expect(page.locator(".graph .node")).to_contain_text(re.compile(r"Neg.*int32\[2,2\]", re.S))
    wrong = page.locator(".comparison tr:has(.wrong)")
    expect(wrong.locator("th, td")).to_have_text(["[1,0]", "-2", "✕ 2"])


def test_a_larger_tensor_has_heat_maps(page, expect):
    page.goto("/")
    drop(page, "seen.json", negation([99 if i == 33 else -i for i in range(60)]))
    page.get_by_role("row", name="New finding").get_by_role("link").click()
    expect(page.locator(".maps figcaption")).to_have_text(["Expected", "recorded"])
    expect(page.locator(".maps .crosses")).to_have_count(1)
    expect(page.locator(".comparison tbody tr > *")).to_have_text(["[1,3]", "-33", "✕ 99"])


def test_bad_files_get_clear_messages(page, expect, tmp_path):
    page.goto("/submit")
    expect(page.locator("input[type=file]")).to_be_attached()
    with page.expect_file_chooser() as chooser:
        page.get_by_label("Choose files").press("Enter")
    (tmp_path / "other.json").write_text('{"a": 1}')
    (tmp_path / "empty.json").touch()
    chooser.value.set_files([tmp_path / "other.json", tmp_path / "empty.json"])
    expect(page.get_by_role("alert")).to_contain_text(["the file is empty", "no known dialect"])
    drop(page, "cut.zip", "PK and no more")
    expect(page.get_by_role("alert").first).to_contain_text("cut.zip cannot be opened")


def test_recheck_shows_the_result(page, expect, served):
    [id] = report(served.grpc, [failure(1, backend="highway", backend_family="highway")])
    page.goto(f"/finding/{id}")
    page.get_by_role("button", name="Recheck").click()
    expect(page.get_by_role("status")).to_have_text(re.compile("highway.*: pass"))
    expect(page.locator("aside tbody")).to_contain_text("pass")


class BlankSite(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()


def test_another_site_cannot_write(browser, served):
    [id] = report(served.grpc, [failure(1)])
    url, body = f"{served.url}/api/UpdateFinding", json.dumps({"id": id, "status": "not_a_bug"})
    send = "([url, body]) => fetch(url, {method: 'POST', mode: 'no-cors', body}).catch(() => {})"
    with ThreadingHTTPServer(("127.0.0.1", 0), BlankSite) as site, browser.new_page() as page:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{site.server_port}/")
        page.evaluate(send, [url, body])
        site.shutdown()
        assert finding(served, id)["finding"]["status"] == "new"
        page.goto(served.url)
        page.evaluate(send, [url, body])
        assert finding(served, id)["finding"]["status"] == "not_a_bug"


def test_requests_are_screened_by_their_headers(served):
    def post(**headers):
        return fetch(served, "POST", "/api/ListFindings", "{}", **headers)[0]

    assert post() == post(Origin=served.url) == post(Host="localhost:1") == 200
    assert post(Origin="http://127.0.0.1:1") == post(Origin="null") == 403
    assert post(Sec_Fetch_Site="cross-site") == post(Sec_Fetch_Site="same-site") == 403
    assert post(Host="rebound.test", Sec_Fetch_Site="same-origin") == 403
    assert fetch(served, "GET", "/", Host="127.0.0.1.rebound.test")[0] == 403
    assert fetch(served, "GET", "/api/UpdateFinding")[0] == 404
    status, message, _ = fetch(served, "POST", "/api/Submit", Content_Length=str(1 << 40))
    assert status == 413 and "expected at most" in message
    assert "default-src 'none'" in fetch(served, "GET", "/")[2]["Content-Security-Policy"]


def test_a_bad_address_is_a_clear_error(opdiff, served):
    def error(address):
        return opdiff("serve", "--listen", "127.0.0.1:0", "--http", address, status=2).stderr

    taken = served.url.removeprefix("http://")
    assert f"--http: cannot listen on {taken}: Address already in use" in error(taken)
    assert "expected HOST:PORT" in error("7412")
