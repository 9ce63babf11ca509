"""From a study to what a step's form holds, and back."""

from collections.abc import Iterable
from contextlib import suppress
from functools import reduce
from pathlib import Path

from nichecraft.app.controls import Control
from nichecraft.app.fields import FormField, fields_of, picked_from_list
from nichecraft.app.project import Entries, Project
from nichecraft.app.steps import Step
from nichecraft.errors import NichecraftError
from nichecraft.study.settings import Study
from nichecraft.workspace.folder import CURRENT_LAYERS, USUAL_RECORDS

_OF_ONE_FILE = ("species", "review.keep", "review.remove")
"""These would mean something else in another file of records, so they do not outlast theirs."""
_INPUTS = ("records", "predictors")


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


class Form:
    """One step of a project, with whatever has been entered in it but not applied."""

    def __init__(self, project: Project, step: Step) -> None:
        self.project, self.step, self.applied = project, step, project.study
        self._controls = {control.name: picked_from_list(control) for control in step.controls}
        self._saved: Entries = {
            name: control.written(reduce(getattr, name.split("."), self.applied), project.root)
            for name, control in self._controls.items()
        } | {name: [] for name in lacking(self.applied) if name in self._controls}
        self.draft = project.drafts.get(step.name, {})

    @property
    def entries(self) -> Entries:
        return self._saved | self.draft

    def enter(self, posted: Entries) -> None:
        entries = tidied(self._controls.values(), posted)
        for name, control in self._controls.items():
            if control.methods and set(control.methods).isdisjoint(
                entries[f"{control.group}.method"]
            ):
                entries[name] = control.written(control.default, self.project.root)
            if control.kind == "choices" and set(entries[name]) == set(self._saved[name]):
                entries[name] = self._saved[name]
        if entries.get("records") != self.entries.get("records"):
            entries |= {name: [] for name in _OF_ONE_FILE if name in entries}
        self._keep(entries)

    def reset(self) -> None:
        """Enter the defaults. The records and the layers have none."""
        defaults = {
            name: control.written(control.default, self.project.root)
            for name, control in self._controls.items()
            if name not in _INPUTS
        }
        self._keep(self.entries | defaults)

    def discard(self) -> None:
        self._keep({})

    def apply(self) -> None:
        if self.draft:
            self.project.require_idle()
            self.project.apply(self.study(), self.step.title)
            self.applied, self._saved = self.project.study, self.entries
            self.discard()

    def study(self) -> Study:
        """The study as it would be with the draft applied."""
        settings, root, entered = self.applied.model_dump(), self.project.root, {}
        if "records" in self.draft:
            settings |= {"species": (), "review": {}}
            entered = {name: self.entries[name] for name in _OF_ONE_FILE if name in self._saved}
        for name, texts in (entered | self.draft).items():
            control = self._controls[name]
            owner = settings[control.group] if control.group else settings
            owner[name.rpartition(".")[2]] = control.read(texts, root)
        if "predictors" in lacking(self.applied) and "predictors" not in self.draft:
            settings["predictors"] = ()
        settings["records"] = settings["records"] or root / USUAL_RECORDS
        if not settings["predictors"] and not settings["columns"]:
            settings["predictors"] = root / CURRENT_LAYERS
        return Study(**settings, out=root, loaded_from=self.applied.loaded_from)

    def fields(self) -> dict[str, FormField]:
        study = self.applied
        with suppress(NichecraftError):
            study = self.study()
        return fields_of(self._controls.values(), self.entries, study, self.project.previewer)

    def _keep(self, entries: Entries) -> None:
        self.draft = {name: texts for name, texts in entries.items() if texts != self._saved[name]}
        self.project.set_draft(self.step.name, self.draft)
