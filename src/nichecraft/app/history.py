"""The states that a project has been through, for undo and redo."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from nichecraft.files import write_json

Entries = dict[str, list[str]]
"""What a form holds, as text, by the name of each control."""
_MOST_UNDONE = 50


@dataclass(frozen=True)
class State:
    study_file: str = field(compare=False)
    settings: str
    """A digest of those in the file. A run rewrites the file, but changes none of them."""
    draft: Entries
    what: str = field(default="", compare=False)
    """The change that led to it."""
    drafted_in: str = field(default="", compare=False)
    """The step, if that change was only entered, and not applied."""


@dataclass
class History:
    past: list[State]
    """The last of these is the present."""
    undone: list[State] = field(default_factory=list)

    @classmethod
    def load(cls, file: Path, present: State) -> "History":
        """A study file that was edited by hand is a change like any other."""
        if not file.exists():
            return cls([present])
        saved = json.loads(file.read_bytes())
        history = cls(**{name: [State(**one) for one in saved[name]] for name in saved})
        history.add(replace(present, what="Editing study.toml"))
        return history

    def save(self, file: Path) -> None:
        write_json(file, asdict(self))

    @property
    def present(self) -> State:
        return self.past[-1]

    @property
    def to_undo(self) -> str | None:
        return self.present.what if len(self.past) > 1 else None

    @property
    def to_redo(self) -> str | None:
        return self.undone[-1].what if self.undone else None

    def add(self, state: State) -> None:
        if state == self.present:
            self.past[-1] = replace(self.present, study_file=state.study_file)
        else:
            self.past, self.undone = [*self.past[-_MOST_UNDONE:], state], []

    def absorb(self, step: str, what: str | None = None) -> None:
        """Let the next change stand for a step's latest entries; or for the last, if `what`."""
        while len(self.past) > 1 and self.present.drafted_in == step:
            if what in (None, self.present.what):
                self.past.pop()
            if what:
                break

    def undo(self) -> None:
        if self.to_undo:
            self.undone.append(self.past.pop())

    def redo(self) -> None:
        if self.to_redo:
            self.past.append(self.undone.pop())
