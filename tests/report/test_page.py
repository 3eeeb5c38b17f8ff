"""report.html in a real browser."""

import importlib.util
import os
import shutil

import pytest

from made_up_run import LADDER, OWN, SHAPES

CHROMIUM = shutil.which("chromium")
MARKUP = "=<img src=x onerror=\"document.title='ran'\"> </td> & 'a b'"

pytestmark = pytest.mark.skipif(
    not (CHROMIUM and importlib.util.find_spec("playwright")) and os.environ.get("CI") != "true",
    reason="needs chromium on PATH and `uv sync --group browser`",
)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    assert CHROMIUM, "chromium is not on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture(scope="module")
def address(reported, tmp_path_factory):
    """Of the page alone, away from the run's other files."""
    name = f"x{MARKUP}"
    folder = reported(
        kernels=[*LADDER, *OWN, name], shapes=SHAPES | {MARKUP: (8, 8, 8)}, warnings=[MARKUP], host=MARKUP
    )
    return shutil.copy(folder / "report.html", tmp_path_factory.mktemp("alone") / "report.html").as_uri()


@pytest.fixture(params=[1280, 375], ids=["desktop", "phone"])
def page(request, browser, address):
    """Each test also proves that the page asked for nothing and logged nothing."""
    page = browser.new_page(viewport={"width": request.param, "height": 800}, offline=True)
    requests, messages = [], []
    page.on("request", lambda sent: requests.append(sent.url))
    page.on("console", lambda message: messages.append(message.text))
    page.on("pageerror", messages.append)
    page.goto(address)
    yield page
    page.close()
    assert (requests, messages) == ([address], [])


def test_the_page_fits_and_shows_its_figures(page):
    for summary in page.locator("summary").all():
        summary.click()
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
    assert page.locator("img").evaluate_all("images => images.map(image => image.naturalWidth)") == [1800] * 5
    assert page.locator("nav a").evaluate_all("links => links.every(link => document.querySelector(link.hash))")


def test_a_column_sorts_by_value_up_then_down_then_back(page):
    table = page.locator("#the-ladder table").first

    def after_clicking(heading):
        table.get_by_role("button", name=heading).first.click()
        return table.locator("td:first-child").all_inner_texts()

    original = table.locator("td:first-child").all_inner_texts()
    up = after_clicking("time")
    assert (set(up[:2]), up[-2:]) == ({"k9", "auto"}, ["k2", "k1"])  # 887 µs is less than 2.7 ms
    assert after_clicking("time")[0] == "k1"
    assert after_clicking("time") == original
    assert after_clicking("gain")[0] == "k6"  # rows without a gain stay last
    assert after_clicking("kernel")[0] == "auto"


def test_names_with_markup_stay_text(page):
    assert page.title() == "SGEMM on Made-up GPU"
    assert f"x{MARKUP}" in page.locator("#the-ladder td").all_inner_texts()
    assert f"Warning: {MARKUP}" in page.locator(".notice").all_inner_texts()
    assert MARKUP in page.locator("#shapes td").all_inner_texts()
