import os
import shutil
import subprocess
import sys
from urllib.parse import urlparse

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from nichecraft import Study
from nichecraft.app.project import Project
from nichecraft.app.work import run_job
from nichecraft.simulate import virtual_world

PATIENCE_MS = 120_000
QUIET_CHROMIUM = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


class App:
    """`nichecraft app` in a process of its own, as a user starts it."""

    def __init__(self, folder, **environment):
        self.process = subprocess.Popen(
            [sys.executable, "-m", "nichecraft", "app", str(folder), "--no-browser"],
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | {"no_proxy": "*", "GBIF_USER": "", "GBIF_PWD": ""} | environment,
        )
        self.url = self.process.stdout.readline().split()[-1]
        self.origin = self.url.partition("/?")[0]
        self.client = httpx.Client(base_url=self.origin, trust_env=False, timeout=120)
        self.client.get(self.url)

    def open(self, folder):
        """The path of a project's pages."""
        landing = self.client.post("/open", data={"folder": str(folder)}).headers["HX-Redirect"]
        return landing.rpartition("/")[0]

    def stop(self):
        self.client.close()
        self.process.terminate()
        self.process.communicate()


class User:
    """What a person does on a page, each time waiting until the app has answered."""

    def __init__(self, page):
        self.page, self.preview = page, page.locator("#preview")

    def visit(self, app, path):
        self.page.goto(f"{app.origin}{path}?{urlparse(app.url).query}")

    def wait(self):
        expect(self.preview).to_have_attribute("aria-busy", "false")

    def go(self, step):
        with self.page.expect_navigation():
            self.page.click(f"[data-step={step}]")
        self.wait()

    def press(self, name):
        with self.page.expect_navigation():
            self.page.get_by_role("button", name=name, exact=True).first.click()
        self.wait()

    def undo(self, move="Undo"):
        with self.page.expect_navigation():
            self.page.locator("#undo").get_by_role("button", name=move).click()
        self.wait()

    def redo(self):
        self.undo("Redo")

    def reload(self):
        self.page.reload()
        self.wait()

    def in_another_tab(self):
        other = User(self.page.context.new_page())
        other.page.goto(self.page.url)
        other.wait()
        return other

    def control(self, setting):
        return self.page.locator(f'[name="{setting}"]')

    def remove_on_the_map(self):
        """The row of a record in the middle of the map."""
        self.page.locator(".map").click()
        remove = self.page.locator(".leaflet-popup [data-review=remove]").first
        row = int(remove.get_attribute("data-row"))
        remove.click()
        self.wait()
        return row

    def field(self, setting):
        field = self.page.locator(f'.field[data-setting="{setting}"]')
        field.evaluate("field => field.closest('details')?.setAttribute('open', '')")
        return field

    def set(self, setting, value):
        self.wait()
        field = self.field(setting)
        match field.get_attribute("data-kind"):
            case "choice":
                field.locator("select").select_option(value)
            case "choices":
                field.locator(f'[value="{value}"]').click()
            case "switch":
                field.locator("input").set_checked(value)
            case _:
                field.locator("input, textarea").fill(value)
                field.locator("input, textarea").blur()
        self.wait()

    def upload(self, setting, files):
        self.wait()
        with self.page.expect_navigation():
            self.field(setting).locator("[type=file]").set_input_files(files)
        self.wait()

    def download(self, link, folder):
        with self.page.expect_download() as started:
            link.click()
        started.value.save_as(path := folder / started.value.suggested_filename)
        return path

    def see_results(self):
        expect(self.page.locator(".threshold output, .notice.bad")).to_contain_text("km² suitable")


@pytest.fixture(scope="session")
def chromium():
    # The shell is the same engine without the browser's own windows, and five times as cheap.
    if not (program := shutil.which("chromium-headless-shell") or shutil.which("chromium")):
        reason = "needs chromium or chromium-headless-shell on PATH"
        (pytest.fail if os.environ.get("NICHECRAFT_NO_SKIPS") else pytest.skip)(reason)
    return program


@pytest.fixture(scope="module")
def browser(chromium):
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET_CHROMIUM)


@pytest.fixture
def user(browser, start_app):
    """Every test of a page also checks that its console is clean and that it stays on loopback.

    It asks for `start_app` so that the page is closed before any app that it still loads from.
    """
    context = browser.new_context(viewport={"width": 1280, "height": 720})
    context.set_default_timeout(PATIENCE_MS)
    errors, hosts = [], set()
    context.on("console", lambda line: errors.append(line.text) if line.type == "error" else None)
    context.on("weberror", lambda failure: errors.append(failure.error))
    context.on("request", lambda request: hosts.add(urlparse(request.url).hostname))
    yield User(context.new_page())
    context.close()
    assert errors == []
    assert hosts - {None} == {"127.0.0.1"}


@pytest.fixture(scope="session")
def app(tmp_path_factory):
    started = App(tmp_path_factory.mktemp("projects"))
    yield started
    started.stop()


@pytest.fixture
def start_app():
    started = []

    def start(folder, **environment):
        started.append(App(folder, **environment))
        return started[-1]

    yield start
    for one in started:
        if one.process.returncode is None:
            one.stop()


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    """A folder with records.csv and env/."""
    folder = tmp_path_factory.mktemp("simulated")
    world = virtual_world(size=60, species=8, records=1500, imprecise_share=0.05, seed=1)
    world.write(folder / "records.csv", folder / "env")
    return folder


def quick_study(simulated):
    return Study(
        records=simulated / "records.csv",
        predictors=simulated / "env",
        species="Virtual species 1",
        models="maxent_lq",
        workers=1,
    )


@pytest.fixture
def project(simulated, tmp_path):
    """The folder of a study that is quick to run."""
    quick_study(simulated).save(tmp_path / "project/study.toml")
    return tmp_path / "project"


@pytest.fixture(scope="session")
def first_run(simulated, tmp_path_factory):
    folder = tmp_path_factory.mktemp("first_run")
    study = quick_study(simulated).changed(
        models="maxent_lq,glm",
        final_model="maxent_lq",
        scenarios={"later": simulated / "env"},
        sampling={"count": 500},
    )
    study.save(folder / "study.toml")
    run_job(lambda stage, share: None, Project(folder).study)
    return folder


@pytest.fixture
def finished(first_run, project):
    """The same project, as if the app had run it with two models and a scenario."""
    return shutil.copytree(first_run, project, dirs_exist_ok=True)


@pytest.fixture
def saved(project):
    """Reads the project's study file."""
    return lambda: Study.load(project / "study.toml")


@pytest.fixture
def at(user, app, project):
    """Opens a step of the project, after any changes to its study."""

    def open_step(step, **changes):
        if changes:
            Study.load(project / "study.toml", **changes).save(project / "study.toml")
        user.visit(app, f"{app.open(project)}/{step}")
        user.wait()
        return user

    return open_step


@pytest.fixture
def at_project(at):
    return at("project")
