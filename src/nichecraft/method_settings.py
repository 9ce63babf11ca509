"""Methods as classes, and the settings that choose one of a family by its name."""

import inspect
import re
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import field_validator, model_validator

from nichecraft.errors import InputError, listing, unknown
from nichecraft.phrases import in_words
from nichecraft.references import REFERENCES, Citations
from nichecraft.settings import Settings

ENTRY_POINTS = "nichecraft.methods"


def extensions() -> list[EntryPoint]:
    return sorted(entry_points(group=ENTRY_POINTS), key=lambda one: one.name)


@cache
def import_extensions() -> None:
    """Import the modules that installed packages offer. Their classes then register themselves."""
    for entry in extensions():
        try:
            entry.load()
        except Exception as error:
            raise InputError(
                f"The extension {entry.value} cannot be imported: {error!r}. Mend or uninstall it."
            ) from error


class Named:
    """Something that a study asks for by name, and that the report describes.

    `class Base(Named, family="noun")` starts a family, and `class One(Base, name="one")` joins it.
    A member that lacks a piece is refused as it is defined, long before any report needs it.
    """

    family: ClassVar[str]
    members: ClassVar[dict[str, Any]]
    name: ClassVar[str]
    title: ClassVar[str]
    """A few words, for forms and tables."""
    sentence: ClassVar[str]
    """Its part of the methods paragraph. The citations go at `{cite}`, or else at the end."""
    citations: ClassVar[tuple[str, ...]] = ()
    """Works by author and year, such as "Phillips et al. 2009"."""
    references: ClassVar[dict[str, str]] = {}
    """The full reference of each of those that `nichecraft.references` lacks."""
    blanks: ClassVar[tuple[str, ...]] = ()
    """The `{fields}` that the report can fill in a sentence of this family."""

    def __init_subclass__(cls, name: str | None = None, family: str = "", **rest: Any) -> None:
        super().__init_subclass__(**rest)
        if family:
            cls.family, cls.members = family, {}
        if name is not None:
            cls.name = name
            if faults := cls._faults():
                raise TypeError(f"The {cls.family} {cls.__name__} {'; and '.join(faults)}.")
            cls._register()

    @classmethod
    def _faults(cls) -> list[str]:
        faults = []
        if not re.fullmatch(r"[a-z][a-z0-9_+-]*", cls.name):
            faults.append("needs a name in lower case, without spaces")
        # Running a notebook's cell again defines the same class anew.
        holder = cls.members.get(cls.name, cls)
        if (holder.__module__, holder.__qualname__) != (cls.__module__, cls.__qualname__):
            faults.append(f"has the name of {holder.__module__}.{holder.__name__}")
        lacking = [] if "title" in vars(cls) else ["a title of its own"]
        if not hasattr(cls, "sentence"):
            lacking.append("a sentence")
        lacking += [
            f"{piece}()"
            for piece in dir(cls)
            if getattr(inspect.getattr_static(cls, piece), "__isabstractmethod__", False)
        ]
        lacking += [
            f"a reference for '{work}'"
            for work in cls.citations
            if work not in REFERENCES and work not in cls.references
        ]
        if lacking:
            faults.append(f"lacks {in_words(lacking)}")
        blanks = dict.fromkeys(("cite", *cls.blanks, *getattr(cls, "reads", ())), "")
        try:
            getattr(cls, "sentence", "").format_map(blanks)
        except (KeyError, ValueError):
            faults.append(f"has a sentence with a blank other than {listing(blanks)}")
        return faults

    @classmethod
    def _register(cls) -> None:
        cls.members[cls.name] = cls

    @classmethod
    def every(cls) -> dict[str, type[Self]]:
        """The family by name, with the members that installed packages add."""
        import_extensions()
        return cls.members

    @classmethod
    def called(cls, name: str) -> type[Self]:
        if name not in cls.members and name not in cls.every():
            raise unknown(cls.family, name, cls.members)
        return cls.members[name]


class MethodSettings(Settings):
    """A subclass has a field `method`, and refuses whatever that method would ignore.

    Defaults always pass, so a saved study loads again.
    """

    section: ClassVar[str]
    """Its name in a study file."""
    read_by: ClassVar[dict[str, tuple[str, ...]]] = {}
    """For each field that only some methods read, those methods. A family fills this in."""
    read_by_all: ClassVar[tuple[str, ...]] = ()
    methods: ClassVar[type["Method"] | None] = None
    """The family, if its methods are classes."""

    @field_validator("method", check_fields=False)
    @classmethod
    def _require_a_known_method(cls, name: str) -> str:
        if cls.methods and name not in cls.methods.members and name not in cls.methods.every():
            raise InputError.of(
                "invalid",
                "The setting `{section}.method` cannot be used. {cause}",
                section=cls.section,
                cause=unknown(cls.methods.family, name, cls.methods.members).message,
            )
        return name

    @model_validator(mode="after")
    def _suit_the_method(self) -> Self:
        method = vars(self)["method"]
        for name, readers in self.read_by.items():
            if method not in readers and self.is_changed(name):
                raise InputError.of(
                    "ignored_by_method",
                    "`{setting}` has no effect with method '{method}'. "
                    "Remove it, or choose a method that uses it: {readers}.",
                    setting=f"{self.section}.{name}",
                    method=method,
                    readers=listing(readers),
                )
        if self.methods:
            self.methods.called(method)(self).check_settings()
        return self

    def is_changed(self, name: str) -> bool:
        return bool(getattr(self, name) != type(self).model_fields[name].default)

    # The class travels with the settings, as a worker process may not have imported it.
    def __getstate__(self) -> dict[Any, Any]:
        chosen = self.methods.called(vars(self)["method"]) if self.methods else None
        return super().__getstate__() | {"chosen": chosen}

    def __setstate__(self, state: dict[Any, Any]) -> None:
        super().__setstate__(state)
        if (chosen := state["chosen"]) and chosen.members.get(chosen.name) is not chosen:
            chosen._register()


class Method(Named):
    """One way to do a step, given that step's settings. Its docstring begins with its help line."""

    group: ClassVar[type[MethodSettings]]
    reads: ClassVar[tuple[str, ...]] = ()
    """The settings of its group that it uses. A study that changes any other is refused."""
    needs: ClassVar[tuple[str, ...]] = ()
    """Those of them that a study must give."""

    def __init_subclass__(cls, group: type[MethodSettings] | None = None, **rest: Any) -> None:
        if group:
            cls.group, group.methods = group, cls
        super().__init_subclass__(**rest)

    def __init__(self, settings: Any) -> None:
        self.settings = settings

    @classmethod
    def help(cls) -> str:
        return " ".join((cls.__doc__ or "").split("\n\n")[0].split())

    @classmethod
    def _faults(cls) -> list[str]:
        faults = super()._faults()
        if Method.__doc__ and not cls.__doc__:  # python -OO strips them all
            faults.append("lacks a docstring, which is its help line")
        if absent := set(cls.reads) - set(cls.group.model_fields):
            faults.append(f"reads {listing(absent)}, which [{cls.group.section}] does not have")
        if unread := set(cls.needs) - set(cls.reads):
            faults.append(f"needs {listing(unread)}, but does not list it in reads")
        return faults

    @classmethod
    def _register(cls) -> None:
        super()._register()
        group, members = cls.group, cls.members.values()
        group.read_by = {
            setting: tuple(one.name for one in members if setting in one.reads)
            for setting in group.model_fields
            if setting not in ("method", *group.read_by_all)
        }
        lines = [f"{one.name}: {one.help()}" for one in members]
        group.model_fields["method"].description = " ".join(lines)

    def check_settings(self) -> None:
        """Refuse settings that cannot work, before anything is read."""
        for name in self.needs:
            if getattr(self.settings, name) in (None, ()):
                raise InputError.of(
                    "needed_by_method",
                    "The method '{method}' needs a value for `{setting}`.",
                    method=self.name,
                    setting=f"{self.group.section}.{name}",
                )

    def wording(self) -> str:
        """`sentence`, or a variant of it that suits the settings."""
        return self.sentence

    def described(self, cite: Citations, **blanks: str) -> str:
        """Its sentence, filled in from the settings and from what the run found."""
        return self.filled(self.wording(), cite, **blanks)

    def filled(self, wording: str, cite: Citations, **blanks: str) -> str:
        values = {name: _written(getattr(self.settings, name)) for name in self.reads} | blanks
        return cite.within(wording, self.citations, self.references, **values)


def _written(value: Any) -> Any:
    if isinstance(value, dict):
        return in_words(f"{name} at {_written(one)}" for name, one in value.items())
    if isinstance(value, tuple):
        return in_words(str(_written(one)) for one in value)
    if isinstance(value, Path):
        return value.name
    return f"{value:g}" if isinstance(value, float) else value
