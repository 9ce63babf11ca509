"""The files that are written for each species, apart from its maps."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from nichecraft.files import HIDDEN, write_csv, write_text
from nichecraft.fitting.saved import MODEL_SUFFIX, SavedModel
from nichecraft.fitting.validation import HeldOut
from nichecraft.maps.tiles import Output, write_map
from nichecraft.partitions import Partition
from nichecraft.sample import Sample, Source
from nichecraft.sampling.rows import TrainingRows
from nichecraft.stages.fit import FinalRows
from nichecraft.workspace.folder import MODELS, PERFORMANCE, PRIVATE, SAMPLING, Folder


@dataclass(frozen=True)
class SpeciesFiles:
    """Paths are text, as they name results rather than inputs."""

    model: str
    lambdas: str
    effort: str
    held_out: str
    training_rows: str
    replicates: str = ""
    """Only if the maps need them."""

    @classmethod
    def of(cls, folder: Folder, stem: str, hide_places: bool, replicates: bool) -> "SpeciesFiles":
        within = PRIVATE if hide_places else Path()
        names = [
            MODELS / f"{stem}{MODEL_SUFFIX}",
            MODELS / f"{stem}.lambdas",
            SAMPLING / f"{stem}_effort.tif",
            *(within / name for name in table_names(stem).values()),
        ]
        if replicates:
            names.append(Path(HIDDEN, "replicates", f"{stem}{MODEL_SUFFIX}"))
        return cls(*(str(folder.staged(name)) for name in names))

    @property
    def paths(self) -> tuple[Path, ...]:
        return tuple(Path(name) for name in vars(self).values() if name)

    def write(
        self, model: SavedModel, rows: FinalRows, held_out: HeldOut, partition: Partition
    ) -> None:
        """All but the saved model itself."""
        species, lambdas = pl.lit(model.species), model.fit.models[model.final].lambdas
        # For maxent.jar and its kin, if the final model is one that they can replay.
        is_plain = lambdas and set(lambdas.predictors) <= set(model.inputs.names)
        if lambdas and lambdas.is_writable and is_plain and not model.inputs.labels:
            write_text(Path(self.lambdas), lambdas.text())
        if rows.effort:
            output = Output(Path(self.effort), "relative effort", tags={"species": model.species})
            write_map(output, *rows.effort)
        tested = _held_out_table(held_out, partition).insert_column(0, species.alias("species"))
        write_csv(Path(self.held_out), tested)
        write_csv(Path(self.training_rows), training_table(model.species, rows.training, partition))


def table_names(stem: str) -> dict[str, Path]:
    return {
        "held_out": PERFORMANCE / "Held_out" / f"{stem}.csv",
        "training_rows": SAMPLING / "Training_rows" / f"{stem}.csv",
    }


def _held_out_table(held_out: HeldOut, partition: Partition) -> pl.DataFrame:
    """A row for each model and test row, with the threshold that its fold's training rows set."""
    tested = held_out.test[held_out.row]
    # A round with nothing to test is left out, and then the rounds' numbers are not the folds'.
    skipped_any = held_out.fold.max() + 1 < partition.rounds == partition.folds
    rows = _described(tested, partition.label(tested) if skipped_any else held_out.fold)
    return pl.concat(
        rows.select(
            pl.lit(model).alias("model"),
            pl.all(),
            suitability=scores,
            threshold=held_out.scored(model).cuts[held_out.rule],
            **{"occupancy": scores / held_out.chances[model]} if held_out.chances else {},
        )
        for model, scores in held_out.scores.items()
    )


def training_table(species: str, rows: TrainingRows, partition: Partition) -> pl.DataFrame:
    sample, labels = rows.sample, dict(rows.variables.labels)
    table = _described(sample, partition.label(sample))
    table.insert_column(0, pl.lit(species).alias("species"))
    for name, values in zip(rows.variables.names, sample.X.T, strict=True):
        column = pl.Series(values)
        if name in labels:
            column = pl.Series(labels[name]).gather(values.astype(np.int64))
        while name in table.columns:
            name += "_predictor"
        table.insert_column(table.width, column.alias(name))
    return table


def _described(rows: Sample, fold: np.ndarray) -> pl.DataFrame:
    longitude, latitude = rows.centre.T.round(6)
    return pl.DataFrame(
        {
            "fold": fold + 1,
            "source": pl.Series([source.name.lower() for source in Source]).gather(rows.source),
            "longitude": longitude,
            "latitude": latitude,
            "present": rows.present.astype(np.int8),
            "weight": rows.weight,
        },
        nan_to_null=True,
    )
