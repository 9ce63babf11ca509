"""The folder of a study: where each result goes, and which files are ours to replace."""

import json
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from nichecraft import fingerprints
from nichecraft.errors import OutputError, listing
from nichecraft.files import (
    HIDDEN,
    NO_ROOM,
    PARTIAL_SUFFIX,
    disk_full,
    file_stem,
    move,
    numbered,
    remove,
    require_not_inputs,
    write_json,
    writing_to,
)
from nichecraft.study.file import STUDY_FILE
from nichecraft.study.settings import CURRENT

INPUTS = Path("1_Inputs")
OCCURRENCES = Path("1_Inputs/1_Occurrences")
USUAL_RECORDS = OCCURRENCES / "records.csv"
CURRENT_LAYERS = Path("1_Inputs/2_Predictors/1_Current")
SCENARIO_LAYERS = Path("1_Inputs/2_Predictors/2_Projection")
AREAS = Path("1_Inputs/3_Calibration_area")
OUTPUTS = Path("2_Outputs")
PERFORMANCE = OUTPUTS / "0_Model_performance"
PROJECTION = OUTPUTS / "2_Projection"
MODELS = OUTPUTS / "3_Models"
SAMPLING = OUTPUTS / "4_Sampling"
THROUGH_TIME = OUTPUTS / "7_Through_time"
RICHNESS_FILE = OUTPUTS / "richness.csv"
NEXT_SITES = {
    "table": OUTPUTS / "6_Next_sites/next_sites.csv",
    "points": OUTPUTS / "6_Next_sites/next_sites.gpkg",
    "priority": OUTPUTS / "6_Next_sites/priority.tif",
}
RESULTS_FILE, AUDIT_FILE, REPORT_FILE = "results.json", "audit.json", "report.html"
ODMAP_FILE = "odmap.csv"
SCORES_FILE, RANKS_FILE = "comparison_scores.csv", "comparison_ranks.csv"
SUPERSEDED = "superseded"
PRIVATE = Path(HIDDEN, "private")
"""The settings as they were run, and in whole the results that are cut where places are hidden."""
_STAGING = Path(HIDDEN, "next")
_MANIFEST, _JOURNAL, _LOCK = (Path(HIDDEN, name) for name in ("files.json", "moves.json", "lock"))
_PUBLISHING_SECONDS = 5


def scenario_folder(scenario: str) -> Path:
    if scenario == CURRENT:
        return OUTPUTS / "1_Current"
    return PROJECTION / file_stem(scenario)


def name_in(root: Path, path: Path) -> str:
    """A result's path from its study's folder, whether it is published or still waits."""
    staging = root / _STAGING
    return path.relative_to(staging if path.is_relative_to(staging) else root).as_posix()


class Folder:
    """A locked study folder. It remembers what it wrote, and replaces nothing else.

    New results wait in a hidden folder, so those of the last run stay whole until `publish`.
    """

    def __init__(self, root: Path) -> None:
        self.root = root.absolute()
        self.stored = self.root / HIDDEN / "stages"
        self.superseded: list[Path] = []
        self.inputs: list[Path] = []
        """What the study reads. These are never replaced, even if an earlier run wrote them."""
        self._lock = FileLock(self.root / _LOCK, timeout=0)
        self._ours: dict[str, str] = {}
        self._current: dict[str, str | None] = {}
        """This command's results, with their fingerprints; None for a file of the user's."""
        self._waiting: set[str] = set()
        self._retired: set[str] = set()

    def __enter__(self) -> Self:
        hidden = self.root / HIDDEN
        self._created = [path for path in (hidden, self.root) if not path.exists()]
        try:
            hidden.mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
        except Timeout:
            raise OutputError(f"Another run is using {self.root}. Wait for it to end.") from None
        except OSError as error:
            if error.errno in NO_ROOM:
                raise disk_full(hidden) from error
            raise OutputError.of(
                "not_writable",
                "Cannot write to the folder {root}: {why}. Choose another `out`.",
                root=self.root,
                why=error.strerror,
            ) from error
        _make_moves(self.root)
        with suppress(OSError, ValueError):
            self._ours = json.loads((self.root / _MANIFEST).read_bytes())
        for leftover in hidden.rglob(f".*{PARTIAL_SUFFIX}*"):
            leftover.unlink()
        fingerprints.recall(self.root)
        return self

    def __exit__(self, *_: object) -> None:
        if self._ours:
            with suppress(OutputError):  # it only saves time
                written = [self.root / name for name in self._ours]
                fingerprints.remember([*self.inputs, *written], self.root)
        self._lock.release()
        if not self._ours:  # a refused study leaves nothing behind
            with suppress(OSError):
                Path(self._lock.lock_file).unlink(missing_ok=True)
                for path in self._created:
                    path.rmdir()

    def staged(self, name: str | Path) -> Path:
        """Where a result is written. `name` is its path, from this folder or in it."""
        return self.root / _STAGING / self._name(self.root / name)

    def published(self, path: Path) -> Path:
        return self.root / self._name(path)

    def located(self, path: Path) -> Path:
        """Where a result of this command is now. One that is reused never leaves its place."""
        name = self._name(path)
        is_published = name in self._current and name not in self._waiting
        return self.root / name if is_published else self.staged(name)

    def owns(self, path: Path) -> bool:
        """Whether we wrote this file, and nobody has changed it since."""
        recorded = self._ours.get(self._name(path))
        return path.is_file() and recorded == fingerprints.fingerprint(path)

    def written(self, pattern: str = "*") -> list[Path]:
        paths = (self.root / name for name in self._ours if not name.startswith(SUPERSEDED))
        return [path for path in paths if path.match(pattern) and path.is_file()]

    def bytes_written(self) -> int:
        waiting = [path for path in (self.root / _STAGING).rglob("*") if path.is_file()]
        stored = self.stored.glob("*")
        return sum(path.stat().st_size for path in (*self.written(), *waiting, *stored))

    def require_free(self, paths: Iterable[Path]) -> None:
        """Refuse results that would replace an input, or a file of the user's."""
        places = [path for path in map(self.published, paths) if path.exists()]
        require_not_inputs(places, self.inputs)
        foreign = [self._name(path) for path in places if not self.owns(path)]
        if foreign := [name for name in foreign if not name.startswith(HIDDEN)]:
            replay = f" To run that study file: nichecraft run {self.root / STUDY_FILE}"
            raise OutputError.of(
                "would_overwrite",
                "This would overwrite {files} in {root}, which you made or changed. Move it "
                "away, or choose another `out`.{replay}",
                files=listing(foreign, 4),
                root=self.root,
                replay=replay if STUDY_FILE in foreign else "",
            )

    def require_no_result_is_input(self) -> None:
        """A run replaces the results of the last one, or moves them aside."""
        results = [name for name in self._ours if not name.startswith(INPUTS.name)]
        places = [self.root / within / name for name in results for within in ("", SUPERSEDED)]
        require_not_inputs(places, self.inputs)

    def keep(self, path: Path, mark: str | None) -> None:
        """Count a finished file as a result. Without a fingerprint, it stays the user's own."""
        name = self._name(path)
        self._current[name] = mark
        if path == self.staged(name):
            self._waiting.add(name)

    def retire(self, paths: Iterable[Path]) -> None:
        """Have our own outdated files moved aside, so that none can pass for a result."""
        self._retired.update(map(self._name, paths))

    def publish(self, tidy: bool = False) -> None:
        """Put all that waits in its place. The moves are listed first, so a kill only delays them.

        With `tidy`, the earlier results that were not made again are retired.
        """
        self.require_free(self.staged(name) for name in self._waiting if self._current[name])
        if tidy:
            self._retired.update(n for n in self._ours if n.startswith((OUTPUTS.name, HIDDEN)))
        retired = sorted(
            n for n in self._retired - self._current.keys() if self.owns(self.root / n)
        )
        read = {path.resolve() for path in self.inputs}
        retired = [name for name in retired if (self.root / name).resolve() not in read]
        aside = {name: self._place_aside(name) for name in retired if not name.startswith(HIDDEN)}
        kept = self._ours.keys() - set(retired)
        ours = {name: self._ours[name] for name in sorted(kept) if (self.root / name).exists()}
        ours |= {name: mark for name, mark in self._current.items() if mark}
        ours |= {target: self._ours[name] for name, target in aside.items()}
        write_json(self.staged(_MANIFEST), ours)
        # Whoever sees the new summary can count on all that it names.
        arriving = [*sorted(self._waiting, key=RESULTS_FILE.__eq__), _MANIFEST.as_posix()]
        moves = {name: aside.get(name) for name in retired}
        moves |= {(_STAGING / name).as_posix(): name for name in arriving}
        for folder in {(self.root / target).parent for target in moves.values() if target}:
            with writing_to(folder / "results"):
                folder.mkdir(parents=True, exist_ok=True)
        write_json(self.root / _JOURNAL, moves)
        try:
            _make_moves(self.root)
        except KeyboardInterrupt:
            _make_moves(self.root)
            raise
        self.superseded += [self.root / target for target in aside.values()]
        self._ours, self._waiting, self._retired = ours, set(), set()
        if tidy:
            shutil.rmtree(self.root / _STAGING)

    def _place_aside(self, name: str) -> str:
        """It takes the place of an earlier one there, unless the user has changed that."""
        places = numbered(self.root / SUPERSEDED / name)
        return self._name(next(one for one in places if not one.exists() or self.owns(one)))

    def _name(self, path: Path) -> str:
        return name_in(self.root, path)


def finish_publishing(root: Path) -> None:
    """Before reading a folder: make the last moves of a run that was killed as it made them."""
    if (root / _JOURNAL).exists():
        with suppress(Timeout), FileLock(root / _LOCK, timeout=_PUBLISHING_SECONDS):
            _make_moves(root)


def _make_moves(root: Path) -> None:
    """A file without a target is deleted. Doing it again does no harm."""
    if not (journal := root / _JOURNAL).exists():
        return
    for source, target in json.loads(journal.read_bytes()).items():
        names = [Path(name) for name in (source, target) if name]
        if any(name.anchor or ".." in name.parts for name in names):
            raise OutputError(f"{journal} is damaged. Delete it, and run the study again.")
        with writing_to(root / names[-1]):
            if target is None:
                remove(root / source)
            elif (root / source).exists():
                move(root / source, root / target)
    journal.unlink()
