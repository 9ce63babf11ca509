"""The files of a finished run, and the species that they speak of."""

import json
from collections.abc import Iterator, Mapping
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from nichecraft.errors import InputError, unknown
from nichecraft.files import HIDDEN, expanded, read_csv
from nichecraft.fingerprints import fingerprint
from nichecraft.study.file import STUDY_FILE, read_study
from nichecraft.study.settings import Study
from nichecraft.workspace.folder import (
    PRIVATE,
    RESULTS_FILE,
)

# Even where they look like numbers.
_TEXT_COLUMNS = (
    "species", "model", "test", "scenario", "compared_with", "predictor", "label", "parameter",
    "criterion", "climate_model", "pathway", "period", "zone", "covariate", "class",
    "first_period", "last_period",
)  # fmt: skip


class SpeciesStatus(NamedTuple):
    """Whether a species was modelled, and if not, why."""

    name: str
    status: str
    reason: str | None
    presences: int
    records: int


class _Cut(dict[str, Any]):
    """A species' entry in a folder that hides its places, and has lost its private files."""

    def __missing__(self, key: str) -> Any:
        raise InputError(
            f"The {key} of this run are withheld, because it hides its places. They are only in "
            f"the {HIDDEN} folder of the original."
        )


class RunFolder:
    """It reads each file when asked, and refuses those of a later run."""

    _checksum: str | None = None
    """Of the results.json that these results are of, once it is published."""

    def __init__(self, folder: str | PathLike[str]) -> None:
        self.folder = expanded(folder).absolute()

    @cached_property
    def study(self) -> Study:
        """The settings of the run."""
        return read_study(self.folder / STUDY_FILE, self._file(STUDY_FILE))

    @cached_property
    def species(self) -> Mapping[str, Any]:
        """Every species, modelled or not, with its status, reason, presences and records."""
        return {
            name: SpeciesStatus(name, *(entry[key] for key in SpeciesStatus._fields[1:]))
            for name, entry in self._summary["species"].items()
        }

    def __iter__(self) -> Iterator[str]:
        return (name for name, one in self.species.items() if one.status == "ok")

    def remember_run(self) -> None:
        self._checksum = fingerprint(self._file(RESULTS_FILE))

    def _require_same_run(self) -> None:
        """Files are read when asked for, and those of a later run must not pass for these."""
        summary = self._file(RESULTS_FILE)
        if self._checksum and not (summary.is_file() and fingerprint(summary) == self._checksum):
            raise InputError(
                f"These results are no longer in {self.folder}. To see those of a later run "
                "there, open it with Results.load. To keep both, give each run its own folder."
            )

    @cached_property
    def _summary(self) -> dict[str, Any]:
        try:
            summary = json.loads(self._file(RESULTS_FILE).read_bytes())
        except FileNotFoundError:
            raise InputError(
                f"{self.folder} is not the folder of a finished run: it has no {RESULTS_FILE}."
            ) from None
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot read {self.folder / RESULTS_FILE}: {error}.") from error
        if not isinstance(summary, dict) or not {"format_version", "species"} <= summary.keys():
            raise InputError(f"{self.folder / RESULTS_FILE} was not written by nichecraft.")
        if summary.get("places_hidden"):
            summary["species"] = {name: _Cut(one) for name, one in summary["species"].items()}
        return summary

    def _file(self, name: str | Path) -> Path:
        """The whole version of a result, which a study that hides its places keeps apart."""
        private = self.folder / PRIVATE / name
        return private if private.is_file() else self.folder / name

    def _called(self, species: object) -> list[str]:
        """The species of that name, or else those that differ in letter case and underscores."""
        if str(species) in self.species:
            return [str(species)]
        return [name for name in self.species if _folded(name) == _folded(str(species))]

    def _modelled_name(self, species: str) -> str:
        names = self._called(species)
        if len(names) != 1:
            raise unknown("modelled species", str(species), self)
        found = self.species[names[0]]
        if found.status != "ok":
            raise InputError.of(
                "not_modelled",
                "{name} was not modelled: {reason}",
                name=found.name,
                reason=found.reason,
            )
        return names[0]

    def _entries(self, species: str | None) -> list[dict[str, Any]]:
        names = list(self) if species is None else [self._modelled_name(species)]
        return [self._summary["species"][name] for name in names]

    def _read(self, name: str | Path) -> pl.DataFrame:
        self._require_same_run()
        path = self._file(name)
        if not path.is_file():
            raise InputError(
                f"The run in {self.folder} has no {path.name}: it was removed, or the run is of a "
                "release that did not write it. Run the study again to get it."
            )
        return read_csv(path, _TEXT_COLUMNS)


def _folded(name: str) -> str:
    return " ".join(name.replace("_", " ").casefold().split())
