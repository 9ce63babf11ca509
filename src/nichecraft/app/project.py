"""A project's state. All of it is on disk, so that a reload or a restart loses nothing."""

import hashlib
import json
import os
import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import Depends, Request

from nichecraft import api
from nichecraft.app.history import Entries, History, State
from nichecraft.app.jobs import Job
from nichecraft.app.previews.previewer import Previewer
from nichecraft.errors import InputError, OutputError
from nichecraft.files import expanded, write_json, write_text
from nichecraft.fingerprints import Stamp, stamp
from nichecraft.study.file import STUDY_FILE, portable
from nichecraft.study.settings import Study
from nichecraft.workspace.folder import RESULTS_FILE

APP_FOLDER = Path(".nichecraft/app")
_OF_SETTINGS = "settings"


def digest(*content: Any) -> str:
    return hashlib.sha256(json.dumps(content, default=str).encode()).hexdigest()[:16]


def choices_in(study: Study) -> dict[str, Any]:
    """The settings, the same wherever the project's folder is, and whether or not it has run."""
    movable = study.with_paths(lambda path: portable(path, study.out or Path()))
    return movable.model_dump(mode="json", exclude={"review": {"marks"}})


class Project:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.key = hashlib.sha256(bytes(root)).hexdigest()[:10]
        self.url = f"/projects/{self.key}"
        self.previewer = Previewer()
        self.scenes: OrderedDict[str, Any] = OrderedDict()
        self.job: Job | None = None
        self.results_before: Stamp = ()
        """Those that were there when the last run began."""
        self.lock = threading.RLock()
        self.turn = threading.RLock()
        """Held from reading a form to changing it. That may take long, so `lock` is left free."""
        self._file = root / STUDY_FILE
        self._history_file = root / APP_FOLDER / "states.json"
        self._parsed: tuple[bytes, Study] | None = None

    @property
    def study(self) -> Study:
        with self.lock:
            content = self._file.read_bytes()
            if self._parsed is None or self._parsed[0] != content:
                self._parsed = content, Study.load(self._file).model_copy(update={"out": self.root})
            return self._parsed[1]

    @property
    def revision(self) -> str:
        """It changes with the settings, the draft, the records and the results."""
        files = self.study.records, self.root / RESULTS_FILE
        return digest(choices_in(self.study), self.draft, list(map(stamp, files)))

    @property
    def is_busy(self) -> bool:
        return self.job is not None and self.job.state == "running"

    def require_idle(self) -> None:
        if self.job and self.is_busy:
            raise InputError(f"{self.job.title} is under way. Wait for it, or cancel it.")

    def dismiss_job_of(self, step: str) -> None:
        """The step that shows a job's outcome need not also say that it has finished."""
        if (job := self.job) and job.state == "done" and job.step == step and not job.notice:
            self.job = None

    @property
    def history(self) -> History:
        with self.lock:
            return History.load(self._history_file, self._state())

    @contextmanager
    def changing(self, what: str, drafted_in: str = "") -> Iterator[History]:
        """What the block does to the study file and the draft is one change, to undo or redo."""
        with self.lock:
            history = self.history
            yield history
            history.add(replace(self._state(), what=what, drafted_in=drafted_in))
            history.save(self._history_file)

    def apply(self, study: Study, what: str) -> None:
        with self.changing(what):
            self.save(study)

    def save(self, study: Study) -> None:
        if study.model_dump() != self.study.model_dump():
            study.save(self._file)

    def travel(self, move: Literal["undo", "redo"]) -> None:
        with self.lock:
            history = self.history
            left = history.present
            getattr(history, move)()
            if history.present.settings != left.settings:
                self.require_idle()
                write_text(self._file, history.present.study_file)
            self.draft = history.present.draft
            history.save(self._history_file)

    @property
    def has_applied(self) -> bool:
        """Whether the settings have changed since the project was first seen."""
        return len({state.settings for state in self.history.past}) > 1

    @property
    def draft(self) -> Entries:
        """The settings that have been entered on any step, but not applied."""
        return self.drafts.get(_OF_SETTINGS, {})

    @draft.setter
    def draft(self, entries: Entries) -> None:
        self.set_draft(_OF_SETTINGS, entries)

    @property
    def drafts(self) -> dict[str, Entries]:
        """What was last entered in each form, such as that for GBIF."""
        with self.lock:
            path = self.root / APP_FOLDER / "drafts.json"
            return json.loads(path.read_bytes()) if path.exists() else {}

    def set_draft(self, form: str, entries: Entries | None) -> None:
        with self.lock:
            drafts = {name: draft for name, draft in self.drafts.items() if name != form}
            drafts |= {form: entries} if entries else {}
            write_json(self.root / APP_FOLDER / "drafts.json", drafts)

    def own_file(self, name: str) -> Path:
        """A file inside the project, wherever a link or `..` in its name may lead."""
        path = (self.root / name).resolve()
        if not path.is_relative_to(self.root) or not path.is_file():
            raise InputError(f"The project has no file called {name}.")
        return path

    def _state(self) -> State:
        text = self._file.read_text(encoding="utf-8")
        return State(text, digest(choices_in(self.study)), self.draft)


class Projects:
    """Those in the folder that the app was started on, and any that were opened from there."""

    def __init__(self, home: Path) -> None:
        self.home = _located(home)
        self.by_key: dict[str, Project] = {}
        self._list_file = self.home / APP_FOLDER / "elsewhere.json"
        for file in (*self.home.glob(STUDY_FILE), *sorted(self.home.glob(f"*/{STUDY_FILE}"))):
            self._known(file.parent)
        for root in self._elsewhere():
            self._known(Path(root))

    def path(self, typed: str) -> Path:
        return _located(Path(typed.strip().strip('"')), self.home)

    def at(self, root: Path) -> Project:
        """One that the next start would not come across is noted for it."""
        project, noted = self._known(root), self._elsewhere()
        if self.home not in (project.root, project.root.parent) and str(project.root) not in noted:
            with suppress(OSError):
                write_json(self._list_file, [*noted, str(project.root)])
        return project

    def _known(self, root: Path) -> Project:
        project = Project(root.resolve())
        return self.by_key.setdefault(project.key, project)

    def _elsewhere(self) -> list[str]:
        with suppress(OSError, ValueError):
            return json.loads(self._list_file.read_bytes())
        return []

    def open(self, root: Path) -> Project:
        root = root.parent if root.name == STUDY_FILE else root
        if not (root / STUDY_FILE).is_file():
            raise InputError(f"{root} is not a project: it has no {STUDY_FILE}.")
        Study.load(root / STUDY_FILE)
        return self.at(root)

    def create(self, root: Path) -> Project:
        if (root / STUDY_FILE).exists():
            raise OutputError(f"{root} already holds a project. Open it, or choose another folder.")
        api.init(root)
        return self.at(root)

    def stop_jobs(self) -> None:
        for project in self.by_key.values():
            if project.job:
                project.job.cancel()


def _located(path: Path, start: Path = Path()) -> Path:
    """Unlike Path's own method, this does not fail on a loop of links."""
    return Path(os.path.realpath(start / expanded(path)))


def unused(path: Path) -> Path:
    """This path, or if it is taken, the first that is free with a number after it."""
    number, free = 1, path
    while free.exists():
        number += 1
        free = path.with_name(f"{path.name}-{number}")
    return free


def _projects(request: Request) -> Projects:
    return request.app.state.projects


def _project(request: Request, key: str) -> Project:
    if project := _projects(request).by_key.get(key):
        return project
    raise InputError("That project is not open. Open it from the first screen.")


async def _entries(request: Request) -> Entries:
    async with request.form(max_fields=20_000) as form:
        return {name: [str(value) for value in form.getlist(name)] for name in form}


AllProjects = Annotated[Projects, Depends(_projects)]
OpenProject = Annotated[Project, Depends(_project)]
Entered = Annotated[Entries, Depends(_entries)]
