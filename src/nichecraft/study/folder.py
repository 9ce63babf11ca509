"""The folder of a study: where each result goes, and which files are ours to replace."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from nichecraft.errors import InputError, OutputError, listing
from nichecraft.files import PARTIAL_SUFFIX, atomic, file_stem, fingerprint, write_json
from nichecraft.study.file import STUDY_FILE
from nichecraft.study.settings import CURRENT

OCCURRENCES = Path("1_Inputs/1_Occurrences")
USUAL_RECORDS = OCCURRENCES / "records.csv"
CURRENT_LAYERS = Path("1_Inputs/2_Predictors/1_Current")
SCENARIO_LAYERS = Path("1_Inputs/2_Predictors/2_Projection")
AREAS = Path("1_Inputs/3_Calibration_area")
OUTPUTS = Path("2_Outputs")
PERFORMANCE = OUTPUTS / "0_Model_performance"
MODELS = OUTPUTS / "3_Models"
SAMPLING = OUTPUTS / "4_Sampling"
RESULTS_FILE, AUDIT_FILE, REPORT_FILE = "results.json", "audit.json", "report.html"
ODMAP_FILE = "odmap.csv"
SUPERSEDED = "superseded"
_BEING_WRITTEN = ""


def scenario_folder(scenario: str) -> Path:
    if scenario == CURRENT:
        return OUTPUTS / "1_Current"
    return OUTPUTS / "2_Projection" / file_stem(scenario)


class Folder:
    """A locked study folder. It remembers what it wrote, and replaces nothing else."""

    def __init__(self, root: Path) -> None:
        self.root = root.absolute()
        self.hidden = self.root / ".nichecraft"
        self.superseded: list[Path] = []
        self._manifest = self.hidden / "files.json"
        self._lock = FileLock(self.hidden / "lock", timeout=0)
        self._ours: dict[str, str] = {}
        self._current: set[str] = set()

    def __enter__(self) -> Self:
        self._created = [path for path in (self.hidden, self.root) if not path.exists()]
        try:
            self.hidden.mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
        except Timeout:
            raise OutputError(f"Another run is using {self.root}. Wait for it to end.") from None
        except OSError as error:
            raise OutputError(
                f"Cannot write to the folder {self.root}: {error.strerror}. Choose another --out."
            ) from error
        with suppress(OSError, ValueError):
            self._ours = json.loads(self._manifest.read_bytes())
        for folder in {
            self.hidden / "tasks",
            self.hidden,
            *((self.root / name).parent for name in self._ours),
        }:
            for leftover in folder.glob(f".*{PARTIAL_SUFFIX}*"):
                leftover.unlink()
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.release()
        if not self._ours:  # a refused study leaves nothing behind
            with suppress(OSError):
                Path(self._lock.lock_file).unlink(missing_ok=True)
                for path in self._created:
                    path.rmdir()

    def owns(self, path: Path) -> bool:
        """Whether we wrote this file, and nobody has changed it since."""
        recorded = self._ours.get(self._name(path))
        return recorded == _BEING_WRITTEN or (path.is_file() and recorded == fingerprint(path))

    def bytes_written(self) -> int:
        return sum(
            path.stat().st_size for name in self._ours if (path := self.root / name).is_file()
        )

    def require_free(self, paths: Iterable[Path]) -> None:
        if foreign := [self._name(path) for path in paths if path.exists() and not self.owns(path)]:
            replay = f" To run that study file: nichecraft run {self.root / STUDY_FILE}"
            raise OutputError(
                f"This would overwrite {listing(foreign, 4)} in {self.root}, which you made or "
                "changed. Move it away, or choose another --out." + replay * (STUDY_FILE in foreign)
            )

    def claim(self, paths: Iterable[Path]) -> None:
        """Announce files before writing them, so that they are known as ours after a crash."""
        if paths := list(paths):
            self.require_free(paths)
            self._ours |= dict.fromkeys(map(self._name, paths), _BEING_WRITTEN)
            write_json(self._manifest, self._ours)

    def keep(self, paths: Iterable[Path]) -> None:
        """Record finished files as results of this run."""
        for path in paths:
            self._ours[self._name(path)] = fingerprint(path)
            self._current.add(self._name(path))
        write_json(self._manifest, self._ours)

    def supersede(self, paths: Iterable[Path]) -> None:
        """Move our own outdated files aside, so that none can pass for a result."""
        for path in paths:
            if path.is_file() and self.owns(path):
                aside = self.root / SUPERSEDED / self._name(path)
                aside.parent.mkdir(parents=True, exist_ok=True)
                self.superseded.append(path.replace(aside))
                self._ours.pop(self._name(path))

    @contextmanager
    def undoing_a_refusal(self) -> Iterator[None]:
        """If the block refuses its input, put back the study file and all that it moved aside."""
        study_file, ours = self.root / STUDY_FILE, dict(self._ours)
        before = study_file.read_bytes() if study_file.exists() else None
        try:
            yield
        except InputError:
            while self.superseded:
                aside = self.superseded.pop()
                aside.replace(self.root / aside.relative_to(self.root / SUPERSEDED))
            if before is not None:
                with atomic(study_file) as scratch:
                    scratch.write_bytes(before)
            self._ours |= ours
            self.finish(tidy=False)
            raise

    def finish(self, tidy: bool) -> None:
        """End a whole run. With `tidy`, results that it did not make again are moved aside."""
        if tidy:
            left = [
                name for name in self._ours.keys() - self._current if name.startswith(OUTPUTS.name)
            ]
            self.supersede(self.root / name for name in sorted(left))
        for aside in list(self.superseded):
            if aside.relative_to(self.root / SUPERSEDED).as_posix() in self._current:
                aside.unlink()
                self.superseded.remove(aside)
        for emptied in sorted((self.root / SUPERSEDED).glob("**/"), reverse=True):
            with suppress(OSError):
                emptied.rmdir()
        self._ours = {
            name: mark for name, mark in self._ours.items() if (self.root / name).exists()
        }
        write_json(self._manifest, self._ours)

    def _name(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()
