"""After any steps in any order, the screen, study.toml and the next run agree. In Chromium."""

import random
from collections import Counter
from dataclasses import dataclass, field

import polars as pl
import pytest
from playwright.sync_api import expect

import nichecraft

MOVES = 20
# The settings that the walk changes: their steps, and the values to try, the first as it begins.
SETTINGS = {
    "seed": ("project", ["0", "1", "2"]),
    "review.remove": ("records", ["", "4", "5, 9"]),
    "filters.first_year": ("records", ["", "2012"]),
    "partition.folds": ("folds", ["5", "3", "4"]),
}
QUICK = {
    "species": (),
    "bias": "none",
    "sampling": {"count": 200},
    "evaluation": {"null_test": "never"},
    "maps": {"models": "none"},
    "report": {"most_species": 0},
}


@dataclass(frozen=True)
class State:
    applied: dict
    draft: dict = field(default_factory=dict)
    drafted_in: str = ""

    def shown_on(self, step):
        return {
            name: text
            for name, text in (self.applied | self.draft).items()
            if name == "file" or SETTINGS[name][0] == step
        }

    def draft_of(self, step):
        return {name: text for name, text in self.draft.items() if SETTINGS[name][0] == step}


class Walk:
    """Makes each move in the browser, and in a plain account of what it should do."""

    def __init__(self, user, rng, files):
        self.user, self.rng, self.files = user, rng, files
        first = {name: values[0] for name, (_, values) in SETTINGS.items()}
        self.past, self.undone = [State(first | {"file": (0, 0)})], []
        self.other, self.other_shows = user.in_another_tab(), self.now.shown_on(self.step)
        self.uploads = 0

    @property
    def now(self):
        return self.past[-1]

    @property
    def step(self):
        return self.user.page.url.rpartition("/")[2]

    def possible(self):
        moves = ["change"] * 3 + ["reload", "second_tab", "new_file"]
        moves += ["apply"] * 4 if self.now.draft_of(self.step) else []
        moves += ["undo"] * 2 if len(self.past) > 1 else []
        return moves + (["redo"] * 3 if self.undone else [])

    def change(self):
        name = self.rng.choice(list(SETTINGS))
        step, values = SETTINGS[name]
        text = self.rng.choice([one for one in values if one != self.now.shown_on(step)[name]])
        self._go(step)
        self.user.set(name, text)
        entered = self.now.draft | {name: text}
        draft = {name: text for name, text in entered.items() if text != self.now.applied[name]}
        self._add(State(self.now.applied, draft, step))
        if step == "project":
            self._apply(step)

    def apply(self):
        self.user.press("Apply")
        self._apply(self.step)

    def undo(self):
        self.user.undo()
        self.undone.append(self.past.pop())

    def redo(self):
        self.user.redo()
        self.past.append(self.undone.pop())

    def reload(self):
        self.user.reload()

    def second_tab(self):
        """It has not been looked at since it was left, and the first thing done is to go on."""
        shows, self.other_shows = self.other_shows, self.now.shown_on(self.step)
        self.user, self.other = self.other, self.user
        step = self.step
        with self.user.page.expect_navigation():
            self.user.page.locator(
                ".actions :is([hx-post$=apply], [hx-post$=next]):visible"
            ).click()
        self.user.wait()
        if shows == self.now.shown_on(step):
            self._apply(step)

    def new_file(self):
        self.uploads += 1
        which = 1 - self.now.applied["file"][1]
        self._go("project")
        self.user.upload("records", self.files[which])
        applied = self.now.applied | {"file": (self.uploads, which), "review.remove": ""}
        draft = {name: text for name, text in self.now.draft.items() if name != "review.remove"}
        self._add(State(applied, draft))

    def _go(self, step):
        if step != self.step:
            self.user.go(step)

    def _add(self, state):
        if (state.applied, state.draft) != (self.now.applied, self.now.draft):
            self.past, self.undone = [*self.past, state], []

    def _apply(self, step):
        if own := self.now.draft_of(step):
            draft = {name: text for name, text in self.now.draft.items() if name not in own}
            state = State(self.now.applied | own, draft)
            while self.now.drafted_in == step:
                self.past.pop()
            self._add(state)


def as_typed(study):
    return {
        "seed": str(study.seed),
        "review.remove": ", ".join(map(str, study.review.remove)),
        "filters.first_year": str(study.filters.first_year or ""),
        "partition.folds": str(study.partition.folds),
    }


def check_screen(walk):
    user, step, now = walk.user, walk.step, walk.now
    for name, text in now.shown_on(step).items():
        if name != "file":
            assert user.control(name).input_value() == text
    marked = user.page.locator("[data-step]:has(.drafted:visible)")
    steps = marked.evaluate_all("all => all.map(one => one.dataset.step)")
    assert ("outliers" in steps) == ("review.remove" in now.draft)  # that is on two steps
    assert set(steps) - {"outliers"} == {SETTINGS[name][0] for name in now.draft}


def check_run(walk, results):
    """Its rows are those of the file that is shown, and its folds are those of the preview."""
    applied, fates = walk.now.applied, results.inputs.records.table
    source = pl.read_csv(walk.files[applied["file"][1]])
    assert fates["longitude"].to_list() == source["longitude"].to_list()
    year = pl.col("year") < int(applied["filters.first_year"] or 0)
    asked = [int(row) for row in applied["review.remove"].split(",") if row]
    assert fates.filter(reason="year").equals(fates.filter(year))
    by_hand = fates.filter(~year, pl.col("row").is_in(asked))
    assert fates.filter(reason="by_hand").equals(by_hand)
    (modelled,) = results.modelled.values()
    presences = modelled.validation.folds.presences.tolist()
    assert len(presences) == int(applied["partition.folds"])
    if walk.now.draft_of(walk.step):
        return
    if walk.step == "folds":
        expect(walk.user.preview.locator("td:nth-child(2)")).to_have_text(list(map(str, presences)))
    elif walk.step in ("project", "records"):
        expect(walk.user.preview).to_contain_text(f"{fates['reason'].null_count():,} ")


@pytest.mark.parametrize("seed", [22])
def test_the_screen_the_file_and_the_run_agree(at, saved, simulated, tmp_path, seed):
    records = pl.read_csv(simulated / "records.csv").filter(species="Virtual species 1")
    records = records.filter(pl.col("uncertainty_m") < 500).head(200)
    files = [tmp_path / "first.csv", tmp_path / "second.csv"]
    records.write_csv(files[0])
    records.reverse().head(-20).write_csv(files[1])
    rng, runs, made = random.Random(seed), {}, Counter()
    walk = Walk(at("records", records=files[0], **QUICK), rng, files)
    for _ in range(MOVES):
        made[move := rng.choice(walk.possible())] += 1
        getattr(walk, move)()
        check_screen(walk)
        study = saved()
        assert as_typed(study).items() <= walk.now.applied.items(), move
        if (key := study.model_dump_json()) not in runs:
            runs[key] = nichecraft.run(study, tmp_path / "runs", progress=False)
        check_run(walk, runs[key])
    assert len(made) == 7, "this seed leaves out a kind of move"
