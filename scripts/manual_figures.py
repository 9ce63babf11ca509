"""Retake the manual's pictures of the report, and the output that it quotes.

    python scripts/manual_figures.py

It follows each page's own steps in a temporary folder, and needs playwright and chromium. Read the
text beside the pictures afterwards: it describes them.
"""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import Page, sync_playwright

DOCS = Path(__file__).parents[1] / "docs"
# For each page: its report, and for each picture the first and last elements that it shows.
PICTURES = {
    "tutorial.md": (
        "second/report.html",
        {
            "report-opening": ("h1", ".concern >> nth=-1"),
            "report-range": ("figure:has-text('The range today')",),
            "report-scores": ("h3:text-is('Scores')", ".caption:has-text('Scores on held-out')"),
            "report-responses": (".panels",),
        },
    ),
    "climate-change.md": (
        "out/report.html",
        {
            "range-through-time": ("figure:has-text('The range through time')",),
            "consensus": (".grid > div >> nth=0", ".grid > div >> nth=3", ".grid + .key"),
        },
    ),
}
QUOTED = re.compile(r"^```text\n(.*?)^```", re.S | re.M)


def follow(page: Path, folder: str) -> None:
    """Take the steps before the page's quoted output, and quote the last table that they print."""
    text, printed = page.read_text("utf-8"), ""
    steps = re.findall(r"^```(\w+)\n(.*?)^```", QUOTED.split(text)[0], re.S | re.M)
    for language, code in steps:
        commands = [["-m", *shlex.split(line)] for line in code.splitlines() if language == "sh"]
        for command in commands or [["-c", code]]:
            printed = subprocess.check_output([sys.executable, *command], cwd=folder, text=True)
    table = re.findall(r"^species  .*?(?=^\n|^Note|^Report)", printed, re.S | re.M)[-1]
    page.write_text(QUOTED.sub(lambda _: f"```text\n{table}```", text), "utf-8")


def photograph(tab: Page, selectors: tuple[str, ...], path: Path) -> None:
    boxes = [box for one in selectors if (box := tab.locator(one).first.bounding_box())]
    left, top = (min(box[axis] for box in boxes) - 4 for axis in ("x", "y"))
    width = max(box["x"] + box["width"] for box in boxes) + 4 - left
    height = max(box["y"] + box["height"] for box in boxes) + 4 - top
    png = tab.screenshot(
        full_page=True, clip={"x": left, "y": top, "width": width, "height": height}
    )
    path.write_bytes(png)


def main() -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_page(viewport={"width": 1100, "height": 800}, java_script_enabled=False)
        for name, (report, pictures) in PICTURES.items():
            with TemporaryDirectory() as folder:
                follow(DOCS / name, folder)
                tab.goto((Path(folder) / report).as_uri())
                for picture, selectors in pictures.items():
                    photograph(tab, selectors, DOCS / "images" / f"{picture}.png")


if __name__ == "__main__":
    main()
