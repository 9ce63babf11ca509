"""The report on a screen and on paper, in Chromium."""

import io

import pypdf

import nichecraft


def test_the_map_is_on_the_first_screen_and_printing_has_the_odmap_answers(browser, study):
    results = nichecraft.run(study, odmap={"hypotheses": "Frost bounds the range."})
    page = browser.new_page(viewport={"width": 1280, "height": 720})
    page.goto(results.report.as_uri())
    for part in (page.locator("#summary figure > svg"), page.locator("#summary .lead")):
        box = part.bounding_box()
        assert box["y"] + box["height"] <= 720

    answer = page.get_by_text("Frost bounds the range.", exact=True)
    assert answer.is_hidden()
    sheets = pypdf.PdfReader(io.BytesIO(page.pdf())).pages
    assert "was modelled" in " ".join(sheets[0].extract_text().split())
    assert any("Frost bounds" in sheet.extract_text() for sheet in reversed(sheets))
    assert answer.is_hidden()

    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
