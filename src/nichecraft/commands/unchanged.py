"""Telling that a run would change nothing, without loading all that a run needs."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from nichecraft.errors import OutputError
from nichecraft.files import HIDDEN, expanded, write_json
from nichecraft.fingerprints import file_stamp, fingerprint, stamp
from nichecraft.method_settings import extensions
from nichecraft.stages.read.sources import files_named
from nichecraft.study.file import STUDY_FILE
from nichecraft.study.settings import Study
from nichecraft.workspace.folder import Folder
from nichecraft.workspace.keys import Keys, code_version


class LastRun:
    """What was said of the last run in a study's folder. Make it before the study is run."""

    def __init__(self, study: Study) -> None:
        assert study.out is not None
        self._root = expanded(study.out)
        self._file = self._root / HIDDEN / "last_run.json"
        self._named = files_named(study)
        self._key = _key_of(study, self._named)

    def summary(self) -> str | None:
        """None unless the settings, the code, the inputs and the results are all as they were."""
        with suppress(OSError, ValueError, LookupError, TypeError):
            last = json.loads(self._file.read_bytes())
            if self._key and last["key"] == self._key:
                with Folder(self._root) as folder:
                    folder.inputs = [Path(name) for name in last["inputs"]]
                    if last["state"] == _state(folder):
                        return str(last["summary"])
        return None

    def remember(self, summary: str, inputs: Sequence[Path]) -> None:
        """A change to one of the `inputs` must show in the key, even if made during the run."""
        if not self._key or not _absolute(inputs) <= _absolute(self._named):
            return
        with suppress(OSError, OutputError), Folder(self._root) as folder:  # it only saves time
            folder.inputs = list(inputs)
            last = {"key": self._key, "inputs": list(map(str, inputs)), "state": _state(folder)}
            write_json(self._file, last | {"summary": summary})


def _key_of(study: Study, named: list[Path]) -> str | None:
    """None if the study may use code that is not ours, whose changes nothing would show."""
    if study.estimators or extensions():
        return None
    folders = [expanded(path) for path in study.input_paths() if expanded(path).is_dir()]
    return Keys().of_data(
        code_version(),
        study.model_dump(mode="json"),
        [str(path) for path in (Path.cwd(), study.out, study.loaded_from)],
        [file_stamp(path) for path in (*named, *folders)],
    )


def _state(folder: Folder) -> str:
    results = [stamp(path) for path in (*folder.written(), folder.root / STUDY_FILE)]
    return Keys().of_data([fingerprint(file) for file in folder.inputs], results)


def _absolute(paths: Sequence[Path]) -> set[Path]:
    return {path.absolute() for path in paths}
