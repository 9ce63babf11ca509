"""What the reading stage reads: some of the settings, and the files that they name."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

from nichecraft.fingerprints import file_stamp, files_of
from nichecraft.fitting.catalogue import OCCUPANCY
from nichecraft.maps.settings import Mapping
from nichecraft.records import Gazetteers
from nichecraft.study.settings import Study
from nichecraft.workspace.keys import Keys

_SETTINGS_READ = (
    *(
        "records",
        "predictors",
        "dated",
        "columns",
        "categorical",
        "species",
        "range_column",
        "seed",
    ),
    *(
        "target_group",
        "background",
        "survey",
        "fit_survey",
        "visits",
        "scenarios",
        "scenario_folders",
        "static",
    ),
    *("reading", "filters", "cleaning", "outliers", "review", "layers", "position", "detection"),
)


def part_read(study: Study) -> Study:
    """Every other setting is put back to its default, so that none can sway the inputs."""
    read = {name: getattr(study, name) for name in _SETTINGS_READ}
    if study.area.is_given or study.outliers.find or study.outliers.set_aside:
        read["area"] = study.area
    if OCCUPANCY in study.models:
        read["detection"] = study.detection.model_copy(update={"estimate": "always"})
    maps = Mapping(check_units=study.maps.check_units, baselines=study.maps.baselines)
    return Study.model_construct(**read, maps=maps)


def key_of_inputs(study: Study) -> str:
    """It opens no file, and so holds only while the files stay where they are."""
    read = part_read(study)
    return Keys().of_data(read.model_dump(mode="json"), list(map(file_stamp, files_named(read))))


def files_named(study: Study) -> list[Path]:
    # A folder of records is read to any depth. Under one of layers may lie anything.
    layers, paths = (
        layer_paths(study) - {*study.scenario_folders, *_paths(study.dated)},
        study.input_paths(),
    )
    files = [file for path in paths for file in files_of(path, nested=path not in layers)]
    return files + files_of(Gazetteers(study.cleaning.gazetteers).folder, nested=False)


def layer_paths(study: Study) -> set[Path]:
    sources = chain(
        study.predictors, study.dated, study.scenario_folders, *study.scenarios.values()
    )
    return _paths(sources)


def _paths(sources: Iterable[object]) -> set[Path]:
    return {source for source in sources if isinstance(source, Path)}
