"""The pages in a real browser."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.project import daily_csv
from tests.reporting.test_reports import pdf_text

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
# Whatever reaches past the window, or has to be scrolled or is cut off within it.
OVERFLOWING = """() => [...document.querySelectorAll("html, body *:not(svg *), svg text")]
    .filter(e => e.getBoundingClientRect().right > innerWidth + 1
        || e.getBoundingClientRect().left < -1
        || e.matches("html, .wide") && e.scrollWidth > e.clientWidth + 1)
    .map(e => e.outerHTML.slice(0, 60))"""


def assert_fit_and_load_nothing(pages):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab, requests = browser.new_page(offline=True), []
        tab.on("request", lambda request: requests.append(request.url))
        for width in (1280, 360):
            tab.set_viewport_size({"width": width, "height": 800})
            for page in pages:
                requests.clear()
                tab.goto(page.as_uri())
                assert requests == [page.as_uri()]
                assert tab.evaluate(OVERFLOWING) == [], (page.name, width)


def test_the_demos_pages_fit_a_desktop_and_a_phone_and_load_nothing(demo):
    pages = sorted(demo.glob("reports/*.html"))
    assert len(pages) == 10
    assert_fit_and_load_nothing(pages)


def test_long_and_non_latin_names_are_not_clipped(project):
    long = "Llanfairpwllgwyngyllgogerychwyrndrobwllllantysiliogogogoch District General Hospital"
    names = (long, "Ιπποκράτειο", "مستشفى الملك فهد", "東京病院")
    project.init(daily_csv(sites=names, size=3000))
    folder = project.run("2023-03-03", "--no-email")
    assert_fit_and_load_nothing(sorted(folder.glob("reports/*.html")))
    text = "".join(filter(str.isalpha, pdf_text(folder / "reports/network.pdf")))
    assert long.replace(" ", "") in text and names[1] in text
