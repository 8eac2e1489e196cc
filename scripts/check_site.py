"""Open the built site in a headless browser, as a phone with no network would, and list what is wrong."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

from playwright.sync_api import Page, Route, sync_playwright

SITE = Path(__file__).resolve().parents[1] / "_docs"
#: No server runs. The browser's requests for this address are answered from SITE, and all others are refused.
ADDRESS = "http://localhost/"
PHONE = {"width": 390, "height": 844}
SEARCHES = {
    "glmm_lasso": "guide/reference.html",
    "lmer": "guide/reference.html",
    "lme4": "guide/r_users.html",
}
#: What must match nothing on a page.
FAULTS = {
    "an equation that is not typeset": "span.math:not(:has(.katex))",
    "an image without alt text": "main img:not([alt]), main img[alt='']",
}


def file_at(url: str) -> Path:
    return SITE / urlsplit(url).path.lstrip("/")


def connect(page: Page) -> list[str]:
    """Serve the site's files to the page, and return the list that gathers its failed requests and errors."""
    failures = []

    def answer(route: Route) -> None:
        url = route.request.url
        file = file_at(url)
        if url.startswith(ADDRESS) and file.is_file():
            route.fulfill(path=file)
        else:
            failures.append(f"asks for {url}")
            route.abort()

    page.route("**/*", answer)
    page.on("pageerror", lambda error: failures.append(error.message))
    return failures


def page_faults(page: Page) -> Iterator[str]:
    for fault, selector in FAULTS.items():
        if count := page.locator(selector).count():
            yield f"{fault} ({count})"
    for link in page.eval_on_selector_all("main a[href]", "links => links.map(link => link.href)"):
        if link.startswith(ADDRESS) and not file_at(link).exists():
            yield f"a broken link to {link.removeprefix(ADDRESS)}"
    # KaTeX shows a command that it does not know in this colour.
    for unknown in page.locator(".katex-error, .katex-html [style*='rgb(204, 0, 0)']").all_text_contents():
        yield f"KaTeX cannot read {unknown}"
    page.evaluate("document.querySelectorAll('details').forEach(folded => folded.open = true)")
    page.evaluate("document.fonts.ready.then(() => null)")
    if (width := page.evaluate("document.documentElement.scrollWidth")) > PHONE["width"]:
        yield f"{width} px wide"


def first_result(page: Page, query: str) -> str:
    page.goto(ADDRESS + "contents.html")
    page.locator("#quarto-search input").press_sequentially(query)
    page.wait_for_function(f"document.querySelector('a.search-result-link')?.href.includes('q={query}')")
    return page.locator("a.search-result-link").first.get_attribute("href")


def faults(page: Page) -> Iterator[str]:
    failures = connect(page)
    equations = 0
    for file in sorted(SITE.rglob("*.html")):
        name = file.relative_to(SITE).as_posix()
        page.goto(ADDRESS + name)
        equations += page.locator(".katex").count()
        yield from (f"{name}: {fault}" for fault in [*page_faults(page), *failures])
        failures.clear()
    if not equations:
        yield "no equation is typeset on any page"
    page.set_viewport_size({"width": 1400, "height": 900})
    for query, wanted in SEARCHES.items():
        if wanted not in (found := first_result(page, query)):
            yield f"a search for {query} leads with {found}, and not with {wanted}"


if __name__ == "__main__":
    if not (SITE / "index.html").exists():
        raise SystemExit("There is no site to check: run `make docs` first.")
    with sync_playwright() as playwright:
        # Without a Chromium on the path, Playwright uses the one from `playwright install chromium`.
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        found = list(faults(browser.new_page(viewport=PHONE)))
    print("\n".join(found) or "Every page typesets offline, fits a phone and describes its images.")
    raise SystemExit(bool(found))
