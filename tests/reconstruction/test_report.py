import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import anyview

CHROMIUM = shutil.which("chromium")
MARKUP = "<img src=x onerror=\"document.title='ran'\"><!--<script>&amp;"
FLAGS = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]


@pytest.mark.skipif(CHROMIUM is None, reason="needs chromium on the PATH")
def test_the_report_works_offline_and_names_stay_text(copies, tmp_path):
    photos, out = copies
    (photos / "<").mkdir()
    (photos / "4.png").rename(photos / f"</script>{MARKUP}.png")
    (photos / f"{MARKUP}.jpg").write_text("not a picture")
    result = anyview.reconstruct(photos, out, workers=2)
    alone = tmp_path / "alone.html"
    shutil.copy(out / "report.html", alone)

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)
        page, errors, requests = browser.new_page(offline=True), [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(alone.as_uri())

        def drawn(canvas):
            return page.locator(canvas).evaluate("canvas => canvas.toDataURL()")

        expect(page.locator("#summary")).to_contain_text("5 photos connect, in 1 group; 1 left out")
        expect(page.locator("#left-out td").first).to_have_text(f"{MARKUP}.jpg")
        expect(page.locator("#caption")).to_contain_text("0.png and 1.png")
        first_pair, name = drawn("#pair"), f"</script>{MARKUP}.png"
        page.get_by_role("button", name=name).click()
        expect(page.locator("#caption")).to_contain_text(
            f"{name} and 3.png: {result.pairs['3.png', name]} matches"
        )
        assert drawn("#pair") != first_pair

        first_view = drawn("#scene")
        page.locator("#scene").hover()
        page.mouse.down()
        page.locator("#scene").hover(position={"x": 100, "y": 100})
        assert drawn("#scene") != first_view
        assert page.title() == "anyview: photo collection"
    assert not errors
    assert [url for url in requests if not url.startswith("data:")] == [alone.as_uri()]
