"""From a study to what a step's form holds, and back."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from nichecraft.app.controls import Control
from nichecraft.app.fields import FormField, fields_of, picked_from_list
from nichecraft.app.file_choices import (
    OF_LAYERS,
    OF_RECORDS,
    OF_SHEET,
    SHEET,
    for_other_layers,
    for_other_records,
    value_of,
)
from nichecraft.app.history import Entries
from nichecraft.app.labels import label_of
from nichecraft.app.project import Project, digest
from nichecraft.app.steps import FIRST, STEPS, Step
from nichecraft.errors import NichecraftError
from nichecraft.fingerprints import stamp
from nichecraft.records import Reading
from nichecraft.stages.read.review import followed
from nichecraft.study.groups import Review
from nichecraft.study.settings import Study
from nichecraft.workspace.folder import CURRENT_LAYERS, USUAL_RECORDS

_INPUTS = ("records", "predictors")
MARKS = "review.marks"
"""These have no field. They are entered with the rows that they are of."""
_ROWS = ("review.keep", "review.remove")
_REVIEW = (*_ROWS, MARKS)


def lacking(study: Study) -> list[str]:
    """The inputs that a new project has not been given yet."""
    root = study.out or Path()
    empty = {
        "records": study.records == root / USUAL_RECORDS and not study.records.exists(),
        "predictors": study.predictors == (root / CURRENT_LAYERS,)
        and not any(study.predictors[0].glob("*")),
    }
    return [name for name, is_empty in empty.items() if is_empty]


def tidied(controls: Iterable[Control], posted: Entries) -> Entries:
    """A browser leaves out unticked boxes, and sends empty text."""
    return {
        control.name: [
            text.replace("\r\n", "\n") for text in posted.get(control.name, []) if text.strip(" ")
        ]
        for control in controls
    }


def _change_of(entries: Entries) -> str:
    """What Undo calls it."""
    name = next(iter(entries))
    group, _, key = name.partition(".")
    return f"{label_of(group)} method" if key == "method" else label_of(name)


class Form:
    """One step of a project, with whatever has been entered in it but not applied.

    The project has one draft, so a setting that is on two steps shows the same on both. What the
    chosen method does not read stays in it too, for when the user comes back to the other method.
    """

    def __init__(self, project: Project, step: Step) -> None:
        self.project, self.step = project, step
        self._controls = {control.name: picked_from_list(control) for control in step.controls}
        self._load(project.draft)

    @property
    def entries(self) -> Entries:
        return self._saved | self._entered

    @property
    def draft(self) -> Entries:
        """The entries that would change the study."""
        return {name: texts for name, texts in self._entered.items() if self._is_read(name)}

    @property
    def revision(self) -> str:
        """It changes with what the form shows, and with the files that its choices are of."""
        return digest(
            self.entries, self.applied.predictors, self.applied.dated, stamp(self.applied.records)
        )

    @property
    def files(self) -> Entries:
        return {
            name: self.entries[name]
            for name, control in self._controls.items()
            if control.holds_files or name == SHEET
        }

    @property
    def has_new_files(self) -> bool:
        return not self._entered.keys().isdisjoint((*_INPUTS, SHEET))

    @property
    def forgotten(self) -> list[str]:
        """The applied settings that new files would reset."""
        return [
            name
            for name in Study.setting_names()
            if self.has_new_files
            and name not in (MARKS, "predictors", "dated")
            and value_of(self._base, name) != value_of(self.applied, name)
        ]

    def still_fitting(self, before: Entries, after: Entries) -> Entries:
        """Of the edits on a page that is out of date, those that overwrite nothing unseen."""
        seen = self._tidied(before)
        return {
            name: texts
            for name, texts in after.items()
            if name in seen and name not in _ROWS and set(seen[name]) == set(self.entries[name])
        }

    def enter(self, edited: Entries, goes_on: bool = False) -> None:
        """With `goes_on`, this is undone together with the last edit of the same control."""
        shown = self.entries
        if entries := {
            name: one for name, one in self._tidied(edited).items() if one != shown[name]
        }:
            self._enter(entries, _change_of(entries), goes_on)

    def reset(self) -> None:
        """Enter the defaults. The files, and the sheet to read, have none."""
        defaults = {
            name: control.written(control.default, self.project.root)
            for name, control in self._controls.items()
            if name not in (*_INPUTS, SHEET)
        }
        self._enter(defaults, "Use the defaults")

    def discard(self) -> None:
        with self.project.changing("Discard", self.step.name):
            self._keep(self._without_own(self.project.draft))

    def apply(self) -> None:
        if not (draft := self.draft):
            return
        study = self.study()
        if MARKS in self._controls and (review := self._followed(study.review, study)):
            study = study.model_copy(update={"review": review})
        unread = {name: texts for name, texts in self.entries.items() if not self._is_read(name)}
        what = _change_of(draft) if self.step is FIRST else self.step.title
        with self.project.changing(what) as history:
            history.absorb(self.step.name)
            self.project.save(study)
            self._keep(self._without_own(self.project.draft) | unread)

    def study(self) -> Study:
        """The study as it would be with the draft applied."""
        if not (draft := self.draft):
            return self.applied
        settings, root = self._base.model_dump(), self.project.root
        for name, control in self._controls.items():
            owner, key = settings[control.group] if control.group else settings, name.split(".")[-1]
            if not self._is_read(name):
                owner[key] = control.default
            elif name in draft or name in _REVIEW:
                owner[key] = control.read(self.entries[name], root)
        if self._rows_are_found and any(name.startswith("reading.") for name in draft):
            settings["review"]["marks"] = {}  # the rows stay, but are read to say something else
        if "predictors" in lacking(self._base) and "predictors" not in draft:
            settings["predictors"] = ()
        settings["records"] = settings["records"] or root / USUAL_RECORDS
        if not (settings["predictors"] or settings["dated"] or settings["columns"]):
            settings["predictors"] = root / CURRENT_LAYERS
        return Study(**settings, out=root, loaded_from=self.applied.loaded_from)

    def fields(self) -> dict[str, FormField]:
        study = self.applied
        with suppress(NichecraftError):
            study = self.study()
        controls = (control for name, control in self._controls.items() if name != MARKS)
        return fields_of(controls, self.entries, study, self.project.previewer)

    def _is_read(self, name: str) -> bool:
        control = self._controls[name]
        return not control.methods or any(
            method in control.methods for method in self.entries[f"{control.group}.method"]
        )

    def _tidied(self, edited: Entries) -> Entries:
        entries = tidied((one for name, one in self._controls.items() if name in edited), edited)
        for name, texts in entries.items():
            if self._controls[name].kind == "choices" and set(texts) == set(self._saved[name]):
                entries[name] = self._saved[name]
        return entries

    def _without_own(self, stored: Entries) -> Entries:
        own = {control.name for control in self.step.controls}
        return {name: texts for name, texts in stored.items() if name not in own}

    def _enter(self, entries: Entries, what: str, goes_on: bool = False) -> None:
        shown, outdated = self.entries, set[str]()
        for name, choices in (("records", OF_RECORDS), (SHEET, OF_SHEET)):
            if name in entries and entries[name] != shown[name]:
                outdated.update(choices)
        for name in {"predictors", "dated"} & entries.keys():
            if set(shown[name]) - set(entries[name]):
                outdated.update(OF_LAYERS)
        stored = self._without_own(self.project.draft) | self._entered
        stored = {name: texts for name, texts in stored.items() if name not in outdated}
        with self.project.changing(what, self.step.name) as history:
            if goes_on:
                history.absorb(self.step.name, what)
            self._keep(stored | entries)

    def _keep(self, stored: Entries) -> None:
        self._load(stored)
        self.project.draft = self._without_own(stored) | self._entered

    def _load(self, stored: Entries) -> None:
        self.applied, self._rows_are_found = self.project.study, False
        own = {name: texts for name, texts in stored.items() if name in self._controls}
        self._base = self._for_files_in(own)
        self._saved = self._written(self._base)
        if MARKS in self._controls:
            self._saved |= self._with_rows_followed(self._saved, own)
            if not own.keys().isdisjoint(_ROWS):
                own |= self._with_rows_followed(self._saved | own, own)
        changed = {name for name, texts in own.items() if texts != self._saved[name]} - {MARKS}
        if not changed.isdisjoint(_ROWS):  # rows mean nothing apart from their marks
            changed.update(_REVIEW)
        self._entered = {name: one for name, one in (self._saved | own).items() if name in changed}

    def _written(self, study: Study) -> Entries:
        absent = lacking(study)
        return {
            name: [] if name in absent else one.written(value_of(study, name), self.project.root)
            for name, one in self._controls.items()
        }

    def _for_files_in(self, own: Entries) -> Study:
        """The applied study, less the choices that were made for files which these replace."""
        study, previewer = self.applied, self.project.previewer
        applied = self._written(study)
        new = {name for name in own if own[name] != applied[name]} - set(lacking(study))
        if new & {"records", SHEET}:
            choices, headers = OF_RECORDS if "records" in new else OF_SHEET, list[str]()
            if study.columns:
                with suppress(NichecraftError, OSError):
                    unread = study.model_copy(update={"reading": Reading()})
                    headers = previewer.columns(self._reading(unread, own))
            study = for_other_records(study, headers, choices)
        if "predictors" in new or "dated" in new:
            sources, dated = (
                [self.project.root / text for text in own[name]]
                if name in new
                else getattr(study, name)
                for name in ("predictors", "dated")
            )
            study = for_other_layers(study, sources, dated)
        return study

    def _reading(self, study: Study, own: Entries) -> Study:
        """The study, but reading the file and the sheet that are entered."""
        changes: dict[str, Any] = {}
        if "records" in own:
            changes["records"] = self.project.root / next(iter(own["records"]), USUAL_RECORDS)
        if SHEET in own:
            sheet = next(iter(own[SHEET]), None)
            changes["reading"] = study.reading.model_copy(update={"sheet": sheet})
        return study.model_copy(update=changes)

    def _with_rows_followed(self, entries: Entries, own: Entries) -> Entries:
        """The review's entries by the rows that its records have now, if those can be found."""
        root, found = self.project.root, None
        controls = {name.partition(".")[2]: self._controls[name] for name in _REVIEW}
        with suppress(NichecraftError):
            given = {key: one.read(entries[one.name], root) for key, one in controls.items()}
            found = self._followed(Review.checked(**given), self._reading(self._base, own))
        self._rows_are_found = found is not None
        if found is None:
            return {}
        return {one.name: one.written(getattr(found, key), root) for key, one in controls.items()}

    def _followed(self, review: Review, study: Study) -> Review | None:
        if not review.rows:
            return Review()
        with suppress(NichecraftError, OSError):
            return followed(review, self.project.previewer.as_read(study), study.columns)[0]
        return None


def unapplied(project: Project) -> list[Step]:
    entered = project.draft.keys()
    steps = (step for step in STEPS if not entered.isdisjoint(one.name for one in step.controls))
    return [step for step in steps if Form(project, step).draft]
