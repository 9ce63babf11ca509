"""Take the pictures of the app in docs/images, from the demo. Needs playwright and chromium."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

IMAGES = Path(__file__).parents[1] / "docs/images"
QUIET = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]


def save(page: Page, name: str) -> None:
    page.wait_for_selector("#preview[aria-busy=false] .leaflet-tile-loaded")
    page.wait_for_function("!document.querySelector('.leaflet-tile:not(.leaflet-tile-loaded)')")
    page.wait_for_load_state("networkidle")
    page.screenshot(path=IMAGES / f"app-{name}.png", animations="disabled")


def go(page: Page, step: str) -> None:
    with page.expect_navigation():
        page.click(f"[data-step={step}]")
    page.wait_for_selector("#preview[aria-busy=false]")


def take(url: str) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = browser.new_page(viewport={"width": 1280, "height": 800}, bypass_csp=True)
        page.set_default_timeout(300_000)
        page.goto(url)
        page.get_by_role("button", name="Run the demo").click()
        save(page, "results")

        go(page, "records")
        page.locator(".map").click()
        page.wait_for_selector(".leaflet-popup")
        save(page, "records")

        go(page, "folds")
        page.locator("[name='partition.folds']").fill("4")
        page.wait_for_selector(".legend:has-text('Fold 4'):not(:has-text('Fold 5'))")
        save(page, "folds")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "nichecraft", "app", folder, "--no-browser"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as app:
            try:
                take(app.stdout.readline().split()[-1])
            finally:
                app.terminate()


if __name__ == "__main__":
    main()
