"""Times the dashboard's list in Chromium, with 100 findings and with 10,000.

    ./dev exec python -m benchmarks.list_pages

A time runs from the start of navigation until the rows are in the document. It is the median of
loads that alternate between the two servers.
"""

import statistics
import tempfile
from contextlib import ExitStack
from pathlib import Path

from playwright.sync_api import Page

from dashboards.testing import chromium, failure, report, serve

PROGRAM = Path(__file__).parents[1] / "build" / "bin" / "opdiff"
SIZES = (100, 10_000)
LOADS = 11
QUERIES = {
    "first page": "",
    "last page": "page={last}",
    "search": "q=floor+wrong",
    "filter and sort": "backend=npu&sort=title",
}
STOPWATCH = """
window.drawn = new Promise((resolve) => {
  new MutationObserver(() => document.querySelector("td.title") && resolve(performance.now()))
    .observe(document, { childList: true, subtree: true });
});
"""


def load_ms(page: Page, url: str) -> float:
    page.goto(url)
    page.wait_for_selector("td.title")
    return float(page.evaluate("window.drawn"))


def main() -> None:
    with ExitStack() as stack:
        urls = {}
        for size in SIZES:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            server = stack.enter_context(serve(folder, PROGRAM))
            urls[size] = server.url
            report(server.grpc, [failure(number + 1) for number in range(size)])
        page = stack.enter_context(chromium()).new_page()
        page.add_init_script(STOPWATCH)
        print(f"{'':16}" + "".join(f"{size:>10,}   " for size in SIZES) + "  ratio")
        for name, query in QUERIES.items():
            loads = [
                [load_ms(page, f"{urls[n]}/?{query.format(last=n // 50)}") for n in SIZES]
                for _ in range(LOADS)
            ]
            few, many = map(statistics.median, zip(*loads, strict=True))
            print(f"{name:16}{few:10.0f} ms{many:10.0f} ms{many / few:7.2f}")


if __name__ == "__main__":
    main()
