"""The main journey, in Firefox. Playwright cannot drive Debian's, so Mozilla's own driver does."""

import os
import shutil

import pytest
from marionette_driver import By, Wait, errors
from marionette_driver.marionette import Marionette

from nichecraft import Study

# Without names or a proxy, it can reach only the address that it is given.
LOOPBACK_ONLY = {"network.dns.disabled": True, "network.proxy.type": 0, "network.trr.mode": 5}
PAINTED = """return [...document.querySelectorAll('.leaflet-tile-pane canvas')].some(
    tile => tile.getContext('2d').getImageData(0, 0, 256, 256).data.some(byte => byte))"""


class FirefoxUser:
    def __init__(self, driver):
        self.driver = driver

    def until(self, holds):
        # An element may be replaced, or its page left, between finding it and using it.
        return Wait(self.driver, 120, 0.1, errors.MarionetteException).until(lambda _: holds())

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def see(self, text):
        self.until(lambda: text in self.find("#preview[aria-busy=false]").text)

    def click(self, text):
        path = f"//*[self::button or self::a or self::label][contains(., '{text}')]"
        self.until(lambda: self.driver.find_element(By.XPATH, path).click() is None)

    def upload(self, setting, files):
        self.find(f"[data-setting={setting}] [type=file]").send_keys("\n".join(map(str, files)))


@pytest.fixture
def firefox(app, tmp_path, monkeypatch):
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        reason = "needs firefox on PATH"
        (pytest.fail if os.environ.get("NICHECRAFT_NO_SKIPS") else pytest.skip)(reason)
    monkeypatch.setenv("MOZ_DISABLE_NONLOCAL_CONNECTIONS", "1")
    saving = {"browser.download.folderList": 2, "browser.download.dir": str(tmp_path)}
    driver = Marionette(
        bin=program,
        app="fxdesktop",
        port=0,
        headless=True,
        prefs=LOOPBACK_ONLY | saving,
        workspace=str(tmp_path),
        gecko_log=str(tmp_path / "firefox.log"),
    )
    driver.start_session({"strictFileInteractability": False})
    yield FirefoxUser(driver)
    driver.cleanup()


def test_files_become_a_map_and_a_report(firefox, app, simulated, tmp_path):
    user, folder = firefox, tmp_path / "project"
    user.driver.navigate(app.url)
    user.until(user.find("#new").is_displayed)
    user.find("#new").clear()
    user.find("#new").send_keys(str(folder))
    user.click("Start a project")
    user.see("Add the records and the layers")
    user.upload("records", [simulated / "records.csv"])
    user.see("Now add the layers")
    user.upload("predictors", sorted((simulated / "env").iterdir()))
    user.see("8 species will be modelled")
    user.click("Virtual species 1")
    user.see("1 species will be modelled")

    user.find("[data-step=models]").click()
    user.see("Default ensemble")
    user.click("Maxent, linear and quadratic")
    user.click("Default ensemble")
    user.until(lambda: "Default ensemble" not in user.find("#preview[aria-busy=false]").text)
    user.click("Run")
    user.see("km² suitable")
    user.until(lambda: user.driver.execute_script(PAINTED))
    user.find(".map").click()
    user.until(lambda: "Relative suitability" in user.find(".leaflet-popup").text)
    assert Study.load(folder / "study.toml").models == ("maxent_lq",)

    user.find("[data-step=report]").click()
    user.click("Download it")
    report = (folder / "report.html").read_bytes()
    user.until(lambda: any(file.read_bytes() == report for file in tmp_path.glob("*.html")))
