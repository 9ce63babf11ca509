import re
import runpy
import shlex
from pathlib import Path

import pytest

from nichecraft import Study

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SOURCES = sorted((ROOT / "src").rglob("*.py"))


def steps_of(page):
    """A page's commands and scripts in order, each with its language."""
    steps = []
    for language, text in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.S | re.M):
        if language == "python":
            steps.append((language, text))
        elif language == "sh":
            steps += [(language, line) for line in text.splitlines()]
    return steps


def run_examples(page, cli):
    printed = ""
    for language, text in steps_of(page):
        if language == "python":
            exec(text, {})
        else:
            code, printed = cli(*shlex.split(text)[1:])
            assert code == 0, printed
    return printed


def tutorials():
    """Today's, and that of release 0.1.0 unless today's begins with the very same steps."""
    today, released = ROOT / "docs/tutorial.md", ROOT / "tests/released/tutorial.md"
    steps = steps_of(released)
    return [today] if steps_of(today)[: len(steps)] == steps else [today, released]


@pytest.mark.parametrize("page", tutorials(), ids=lambda page: page.parent.name)
def test_the_tutorial_runs(page, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_examples(page, cli)
    assert (tmp_path / "scored.csv").exists() and (tmp_path / "model.lambdas").exists()


def test_the_page_on_climate_change_shows_what_it_prints(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = ROOT / "docs/climate-change.md"
    printed = run_examples(page, cli)
    (table,) = re.findall(r"```text\n(.*?)```", page.read_text("utf-8"), re.S)
    assert all(line in printed for line in table.splitlines()), printed


def test_the_example_of_a_splitter_runs(cli):
    assert steps_of(ROOT / "docs/validation.md")
    run_examples(ROOT / "docs/validation.md", cli)


def test_the_recipe_for_maxents_defaults_runs(cli, world, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    world.write(Path("records.csv"), Path("layers"))
    run_examples(ROOT / "docs/coming-from.md", cli)
    assert "random folds" in Path("out/results.json").read_text("utf-8")


def test_the_reference_pages_are_current():
    for name, page in runpy.run_path(str(ROOT / "docs/references.py"))["PAGES"].items():
        assert (ROOT / "docs" / name).read_text("utf-8") == page(), "run: python docs/references.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert not [target for target in targets if not (page.parent / target).exists()]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_to_sections_find_their_heading(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)\)", page.read_text("utf-8")):
        target = (page.parent / file if file else page).read_text("utf-8").lower()
        headings = re.findall(r"^#+ (.+)", target, re.M)
        assert anchor in [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings]


def test_the_glossary_has_every_word_that_the_tutorial_introduces():
    def in_bold(page):
        words = re.findall(r"\*\*(\w[^*?]*)\*\*", (ROOT / page).read_text("utf-8"))
        return {" ".join(word.lower().split()).removesuffix("s") for word in words}

    introduced = in_bold("docs/tutorial.md")
    assert len(introduced) > 10 and introduced <= in_bold("docs/glossary.md")


def test_advice_and_pages_name_only_settings_that_exist():
    known = set(Study.setting_names())
    for file in (*PAGES, *SOURCES):
        named = re.findall(r"--set[ =]\"?(\w+)\.(\w+)", file.read_text("utf-8"))
        wrong = {
            f"{group}.{name}" for group, name in named if Study.group_of(group) and name != "name"
        }
        assert wrong <= known, file
