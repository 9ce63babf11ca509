"""What every command on a study's folder does first, and what it records there."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from nichecraft.commands.copies import with_files
from nichecraft.errors import listing
from nichecraft.files import expanded, write_text
from nichecraft.fingerprints import fingerprint, fingerprints
from nichecraft.fitting.recipe import Recipe
from nichecraft.records import Gazetteers
from nichecraft.records.citation import gbif_origin
from nichecraft.results.tables import write_fates
from nichecraft.stages.joint import Joint, fit_joint_models
from nichecraft.stages.prepare.cases import Case, cases_of
from nichecraft.stages.prepare.species import Common
from nichecraft.stages.prepare.unused_groups import require_use_of_group
from nichecraft.stages.read.inputs import Inputs, input_files, read_inputs
from nichecraft.stages.read.requirements import require_inputs_suit
from nichecraft.stages.read.review import with_marks
from nichecraft.study.file import STUDY_FILE, as_saved, recorded_checksums, study_text
from nichecraft.study.settings import Study
from nichecraft.workspace.folder import PRIVATE, REPORT_FILE, RESULTS_FILE
from nichecraft.workspace.withdrawing import (
    require_no_hidden_run,
    require_none_is_changed,
    withdraw,
)
from nichecraft.workspace.workspace import Workspace


@dataclass(eq=False)
class OpenStudy:
    study: Study
    inputs: Inputs
    workspace: Workspace
    checksums: dict[str, str]
    """Of the inputs, as they were read."""
    notices: list[str]
    file_as_last_seen: bytes | None

    @classmethod
    def read(cls, study: Study, workspace: Workspace, summaries: Sequence[str]) -> "OpenStudy":
        """Read the inputs, once it is clear that nothing of the user's is in the way."""
        own_file, replays = workspace.root / STUDY_FILE, _replays(study, workspace)
        as_seen = _contents(own_file)
        in_the_way = [workspace.root / name for name in summaries]
        workspace.folder.require_free(in_the_way if replays else [*in_the_way, own_file])
        if study.report.hide_places:
            require_none_is_changed(workspace.folder)
        elif RESULTS_FILE not in summaries:
            require_no_hidden_run(workspace.root)
        workspace.progress("Reading", 0)
        study = with_files(study, workspace)
        inputs = read_inputs(study)
        require_inputs_suit(study, inputs)
        workspace.folder.inputs = input_files(study, inputs)
        workspace.progress("Reading", 1)
        now, notices = _checksums(study, workspace), list(inputs.notices)
        if origin := gbif_origin(study.records):
            notices[:0] = origin.substitutions
        before = recorded_checksums(own_file) if replays else {}
        if changed := [Path(name).name for name in now if before.get(name, now[name]) != now[name]]:
            notices.insert(0, f"Changed since this study was last run: {listing(changed)}.")
        if study.records.name in changed and (rows := study.review.unmarked):
            notices.insert(
                1, f"Check that rows {listing(rows)} are still those meant by the review."
            )
        if (review := with_marks(study.review, inputs.review)) != study.review:
            study = study.model_copy(update={"review": review})
        return cls(study, inputs, workspace, now, notices, as_seen)

    def cases(self) -> tuple[Common, list[Case]]:
        study, inputs, share = self.study, self.inputs, self.workspace.share
        common, cases = Common.of(study, inputs, share), cases_of(study, inputs, share)
        # Counts are fetched unseen, so a run goes on with a notice if they prove too few.
        if study.target_group is not None and not inputs.counted:
            require_use_of_group(study.target_group.name, common, (one.species for one in cases))
        self.workspace.workers.items_ahead = len(cases)
        return common, cases

    def joint_models(
        self, recipe: Recipe, common: Common, cases: list[Case]
    ) -> dict[tuple[int, ...], Joint]:
        if not recipe.uses_joint or recipe.sampling.replaces_bias:
            return {}
        return fit_joint_models(cases, common, recipe.sampling.bias, self.inputs, self.workspace)

    def record(self, choices: dict[str, Any] | None = None) -> None:
        """Write the study file, with the `choices` that were made for each species."""
        study, folder, variables = self.study, self.workspace.folder, self.inputs.variables
        resolved: dict[str, Any] = {
            "nichecraft": version("nichecraft"),
            "predictors": list(variables.names),
            "categorical": list(variables.categorical),
            "checksums": self.checksums,
        }
        if gazetteers := Gazetteers(study.cleaning.gazetteers).checksums():
            resolved["gazetteers"] = gazetteers
        path, replays = folder.root / STUDY_FILE, _replays(study, self.workspace)
        if choices is not None:
            resolved["species"] = choices
            with self.workspace.writing(PRIVATE / STUDY_FILE) as as_run:
                write_text(as_run, study_text(study, path, fresh=True))
        if _contents(path) != self.file_as_last_seen:  # the user has edited it meanwhile
            return
        write_text(staged := folder.staged(path), study_text(study, path, resolved, not replays))
        is_theirs = replays and not folder.owns(path)
        folder.keep(staged, None if is_theirs else fingerprint(staged))

    def record_unless_there(self) -> None:
        """A first run that is cut off can be resumed from its study file."""
        if self.file_as_last_seen is None:
            self.record()
            self.workspace.publish()
            self.file_as_last_seen = _contents(self.workspace.root / STUDY_FILE)

    def publish_beside_any_run(self) -> list[str]:
        """End an audit or a comparison, and give the notices that this raises.

        The study file and the records' fates are written, unless those of a run are there.
        """
        if not (self.workspace.root / RESULTS_FILE).exists():
            self.record()
            write_fates(self.study, self.inputs, self.workspace)
        self.workspace.publish()
        return withdraw(self.workspace.folder) if self.study.report.hide_places else []


def page_name(workspace: Workspace, kind: str) -> str:
    """The report, unless a run in the same folder has one."""
    return f"{kind}.html" if (workspace.root / RESULTS_FILE).exists() else REPORT_FILE


def _contents(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def _replays(study: Study, workspace: Workspace) -> bool:
    own_file, source = workspace.root / STUDY_FILE, study.loaded_from
    return source is not None and own_file.exists() and own_file.samefile(source)


def _checksums(study: Study, workspace: Workspace) -> dict[str, str]:
    """By each file's path, which is relative where the study file's path to it is."""
    given = [expanded(path) for path in study.input_paths()]
    folders = [path if path.is_dir() else path.parent for path in given]

    def name(file: Path) -> str:
        for near in folders:
            if file.absolute().is_relative_to(near.absolute()):
                file = near / file.absolute().relative_to(near.absolute())
                break
        return as_saved(study, workspace.root, file).as_posix()

    files = workspace.folder.inputs
    return dict(zip(map(name, files), fingerprints(files), strict=True))
