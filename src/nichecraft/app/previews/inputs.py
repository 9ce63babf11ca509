"""Previews of what is read: records, layers, outliers and the models asked for."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from nichecraft.app.labels import capital
from nichecraft.app.previews.listing import Listing
from nichecraft.app.previews.previewer import (
    WHITE,
    Dots,
    Overlay,
    Preview,
    Previewer,
    Scene,
    ground_of,
)
from nichecraft.fitting.catalogue import entry_for
from nichecraft.phrases import in_words
from nichecraft.predictors.titles import titles_of
from nichecraft.records import FLAGS, flagged
from nichecraft.records.table import IS_DOUBTED
from nichecraft.report.wording import title_of
from nichecraft.stages.prepare.species import LEAST_SITES
from nichecraft.stages.read.inputs import Inputs
from nichecraft.stages.read.screening import BEYOND_REVIEW
from nichecraft.stages.read.values import places_of
from nichecraft.stages.recipes import recipe_of
from nichecraft.study.settings import Study

_KEPT, _FLAGGED, _SET_ASIDE = 0, 1, 3
_NEVER_USABLE = [*BEYOND_REVIEW, "off_rasters", "no_predictor_values", "outside_area"]


def records_preview(previewer: Previewer, study: Study, species: str | None) -> Preview:
    """Every row's fate."""
    inputs = previewer.inputs(study)
    aside, doubted = pl.col("reason").is_not_null(), IS_DOUBTED
    scene = _records_scene(
        inputs,
        [
            ("Kept", ~aside & ~doubted, _KEPT),
            ("Kept, but flagged", ~aside & doubted, _FLAGGED),
            ("Set aside", aside, _SET_ASIDE),
        ],
    )
    return Preview(scene=scene, to_judge=_all_records(inputs, study), warnings=inputs.notices)


def _all_records(inputs: Inputs, study: Study) -> Listing:
    """The doubtful ones are shown first, if there are any."""
    table = inputs.records.table
    rows = described(table)
    facts = table.select(Longitude="longitude", Latitude="latitude", Date="date")
    known = [column for column in facts if column.null_count() < len(column)]
    rows = rows[:, :2].hstack(known).hstack(rows[:, 2:])
    why, is_aside = pl.col("Why"), pl.col("Fate") == "set aside"
    is_doubted = pl.lit(table.select(IS_DOUBTED).to_series())
    reasons = rows["Why"].drop_nulls().unique().str.split("; ").explode().unique().sort()
    doubtful = "Flagged or set aside"
    groups = {
        doubtful: is_doubted | is_aside | pl.col("Row").is_in(study.review.keep),
        "Kept, but flagged": is_doubted & ~is_aside,
        "Set aside": is_aside,
        **{capital(one): why.str.contains(one, literal=True) for one in reasons},
        "All records": pl.col("Fate").is_not_null(),
    }
    held = {title: part for title, part in groups.items() if rows.select(part.any()).item()}
    if doubtful not in held:
        held = {"All records": held.pop("All records")} | held
    return Listing("The records", rows, held)


def too_rare(inputs: Inputs) -> list[str]:
    """The chosen species that a run will skip, as they occupy too few sites."""
    found = inputs.sample.presences
    sites = pl.DataFrame({"species": found.species, "site": found.site}).unique()["species"]
    counts = dict(sites.value_counts().rows())
    codes = {name: code for code, name in enumerate(inputs.species)}
    return [name for name in inputs.chosen if counts.get(codes[name], 0) < LEAST_SITES]


def described(rows: pl.DataFrame) -> pl.DataFrame:
    """Rows of the records' table, for a person to judge."""
    why = pl.coalesce("reason", "flags").str.split(";").list.eval(pl.element().replace(dict(FLAGS)))
    reason = pl.col("reason")
    return rows.select(
        Row="row",
        Species="species",
        Fate=pl.when(reason.is_null()).then(pl.lit("kept")).otherwise(pl.lit("set aside")),
        Why=why.list.join("; "),
        Decide=pl.when(reason.is_null())
        .then(pl.lit("Remove"))
        .when(pl.col("species").is_not_null() & ~reason.is_in(_NEVER_USABLE))
        .then(pl.lit("Keep")),
    )


def predictors_preview(previewer: Previewer, study: Study, species: str | None) -> Preview:
    inputs = previewer.inputs(study)
    if not inputs.predictors:
        return Preview(warnings=inputs.notices)
    titles = titles_of(inputs.variables.names, inputs.sample.X, inputs.predictors)
    overlays = tuple(
        Overlay(titles.label(layer.name), layer, "classes" if layer.categorical else "suitability")
        for layer in inputs.predictors.layers
    )
    scene = Scene(overlays, (Dots("Records", inputs.sample.place, WHITE),))
    return Preview(scene=scene, warnings=inputs.notices)


def outliers_preview(previewer: Previewer, study: Study, species: str | None) -> Preview:
    inputs, outlying = previewer.inputs(study), flagged("environment")
    outlying |= pl.col("reason").eq_missing("environment")
    usual = pl.col("reason").is_null() & ~outlying & pl.col("species").is_in(inputs.chosen)
    scene = _records_scene(inputs, [("Records", usual, _KEPT), ("Outliers", outlying, _FLAGGED)])
    if inputs.votes is None:
        return Preview(["Tick “Look for outliers” to hold the vote."], scene)
    table = inputs.records.table
    votes = pl.repeat(None, len(table), dtype=pl.Int64, eager=True)
    voted = table.with_columns(votes=votes.scatter(inputs.sample.record, inputs.votes))
    voted = voted.filter(outlying | (pl.col("votes") > 0) | (pl.col("reason") == "by_hand")).sort(
        "votes", descending=True, maintain_order=True
    )
    # A record that has been set aside is no longer in the sample, which holds the counts.
    counts = voted.select(
        pl.coalesce(pl.col("votes").cast(pl.String), pl.when(outlying).then(pl.lit("most")))
    ).to_series()
    text = (
        f"Outliers by the vote of most methods: {len(table.filter(outlying)):,} of "
        f"{len(table.filter(outlying | usual)):,} records. Some of the methods always pick about "
        "one record in twenty, so a single vote means little."
    )
    vote = described(voted).drop("Why").insert_column(2, counts.alias("Votes"))
    return Preview([text], scene, to_judge=Listing("The vote", vote))


def models_preview(previewer: Previewer, study: Study, species: str | None) -> Preview:
    recipe = recipe_of(study)
    rows = [
        {
            "Model": entry_for(learner.name).title,
            "What it is": " ".join(learner.estimator.__doc__.split("\n\n")[0].split()),
            "Tuned over": "; ".join(
                f"{key.replace('_', ' ')}: {', '.join(map(str, values))}"
                for key, values in learner.grid.items()
            )
            or "not tuned",
        }
        for learner in recipe.learners
    ]
    rules = [title_of(rule) for rule in study.ensemble.rules]
    text = [f"They are also combined, as {in_words(f'“{one}”' for one in rules)}."] if rules else []
    if len(recipe.names) > 1:
        final = study.final_model or next(iter(study.ensemble.rules), None)
        chosen = f"“{title_of(final)}”" if final else "the one with the best held-out AUC"
        text.append(f"The model to be reported is {chosen}.")
    lead = "Each model is scored on records that it has not seen, then fitted to all of them."
    tables = {"": pl.DataFrame(rows)}
    if not study.fit_survey:
        return Preview([lead, *text], tables=tables)
    inputs = previewer.inputs(study)
    tables["What the surveys give each species"] = _surveyed(inputs)
    text.append("Where a survey is fitted, the maps show a probability.")
    return Preview([lead, *text], tables=tables, warnings=inputs.notices)


def _surveyed(inputs: Inputs) -> pl.DataFrame:
    """A species without sites is modelled from its records alone."""
    rows = inputs.fitted_survey
    assert rows
    codes = [inputs.species.index(name) for name in inputs.chosen]
    sites, found = (
        np.bincount(one.species, minlength=len(inputs.species))[codes]
        for one in (rows, rows.presences)
    )
    return pl.DataFrame({"Species": inputs.chosen, "Sites fitted": sites, "Found at": found})


def _records_scene(inputs: Inputs, kinds: Sequence[tuple[str, pl.Expr, int]]) -> Scene:
    table, dots = inputs.records.table, []
    for label, rows, colour in kinds:
        shown = table.select(rows & pl.col("longitude").is_not_null()).to_series()
        index = np.flatnonzero(shown.to_numpy())
        places = places_of(table.select("longitude", "latitude").filter(shown))
        dots.append(Dots(label, places, colour, index=index))
    return Scene(dots=tuple(dots), ground=ground_of(inputs), records=table)
