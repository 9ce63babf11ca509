"""The report on a narrow screen."""

from nichecraft.diagnostics.position import RADIUS
from nichecraft.report.parts import templates


def test_a_finding_with_a_long_word_does_not_widen_the_page(browser):
    advice = "Name it with --set reading.uncertainty=coordinateUncertaintyInMeters."
    finding = RADIUS.found("caution", "No radius.", advice)
    html = templates().from_string(
        '{% import "figures.html" as show %}<style>{% include "report.css" %}</style>'
        "{{ show.findings([finding]) }}"
    )
    page = browser.new_page(viewport={"width": 390, "height": 800})
    page.set_content(html.render(finding=finding))
    assert page.get_by_text(advice).is_visible()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
