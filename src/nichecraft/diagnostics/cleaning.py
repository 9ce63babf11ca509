"""What reading and cleaning set aside or flagged."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from nichecraft.diagnostics.finding import NOTHING, Check, Finding, graded, percent
from nichecraft.diagnostics.subject import Subject
from nichecraft.errors import listing
from nichecraft.figures import Plot, Series
from nichecraft.messages import Message, joined
from nichecraft.phrases import counted
from nichecraft.records.table import FLAGS, IS_DOUBTED, OF_DATASETS, REASONS, flagged

SET_ASIDE = Check("cleaning", "set_aside", "Zizka et al. 2019")
FLAGGED = Check("cleaning", "flagged", "Zizka et al. 2019")
COORDINATES = Check("cleaning", "coordinate_tests", "Zizka et al. 2019")
# Rows that the user asked to leave out, or that were never presences, are no fault of the data.
_INTENDED = {"absent", "duplicate", "duplicates", "incomplete_checklist", "no_response"}
_INTENDED |= {"year", "month", "uncertainty", "basis", "filtered", "outside_area"}
_REMEDIES = {
    "no_coordinates": "Rows without coordinates may have a locality that can be georeferenced.",
    "invalid_coordinates": Message(
        "check_crs", "Check the coordinate system (`reading.crs`) and the order of the axes."
    ),
    "off_rasters": "Check that the predictors cover the whole range.",
    "no_predictor_values": "Rows without predictor values are often on an island or a shore that "
    "the rasters miss, and then that habitat is missing from the model.",
    "obscured": Message(
        "use_obscured", "To use obscured rows with their radius, add `position.obscured=always`."
    ),
}
_MILD = {
    "gridded": "Lying on a grid matters only if that grid is coarser than the cells, and the "
    "models allow for that.",
    "obscured": "Obscured records are used with their radius.",
    "moved_to_cell": "Moved records lay within their own radius, or one cell, of where they went.",
    "sign_or_axes_fixed": "The suggested signs and axes were accepted.",
    "fill_uncertainty": "A default uncertainty counts as unknown.",
}
_COASTAL = "Those at sea have predictor values, so they are probably on the shore."
_LISTED = "The table of records gives every row's fate."


def cleaning_findings(subject: Subject) -> Iterator[Finding]:
    yield _set_aside(subject.rows)
    if len(flags := subject.kept["flags"].drop_nulls()):
        yield _flagged(subject, flags)
    missed = [one for one in subject.cleaning if one.not_run and one.wanted]
    if missed:
        sought = " or ".join(FLAGS[one.test] for one in missed)
        whys = joined(dict.fromkeys(one.not_run for one in missed), "; ")
        yield COORDINATES.not_run(
            Message(
                "tests_not_run",
                "whether any records are {sought}, because {whys}",
                sought=sought,
                whys=whys,
            ),
            Message(
                "skip_tests",
                "Look for such records by eye, or switch the testing off: `cleaning.skip={tests}`.",
                tests=",".join(one.test for one in missed),
            ),
        )


def _flagged(subject: Subject, flags: pl.Series) -> Finding:
    counts = _tally(flags.str.split(";").explode())
    # A place that has predictor values is at sea only on a coarse coastline.
    mild = _MILD | ({"seas": _COASTAL} if subject.predictors else {})
    doubtful = [flag for flag in counts if flag not in mild and flag not in _INTENDED]
    advice = [mild[flag] for flag in counts if flag in mild][:2]
    if doubtful:
        rows = subject.kept.filter(pl.any_horizontal(map(flagged, doubtful)))["row"].sort()
        which = f"rows {listing(rows, 10)}, and remove any that are wrong"
        if len(rows) == 1:
            which = f"row {rows[0]}, and remove it if it is wrong"
        advice.insert(0, f"Look up {which}.")
    doubted, said = subject.kept.select(IS_DOUBTED.sum()).item(), []
    if own := {flag: count for flag, count in counts.items() if flag not in OF_DATASETS}:
        said.append(
            f"Kept but flagged: {counted(doubted, 'record')} "
            f"({percent(doubted / len(subject.kept))}). Flags: {_in_words(own, FLAGS)}."
        )
    if shared := {flag: count for flag, count in counts.items() if flag in OF_DATASETS}:
        said.append(f"Flagged as a whole, not record by record: {_in_words(shared, FLAGS)}.")
    return FLAGGED.found(
        "caution" if doubtful else "ok",
        " ".join(said),
        " ".join([*advice, _LISTED]),
        _bars("Kept records, by flag", counts),
        flagged=doubted,
        flags=counts,
    )


def _set_aside(rows: pl.DataFrame) -> Finding:
    counts = _tally(rows["reason"].drop_nulls())
    aside = sum(counts.values())
    faulty = sum(count for reason, count in counts.items() if reason not in _INTENDED)
    message = f"No row of {len(rows):,} had to be set aside."
    advice = [NOTHING]
    if counts:
        message = (
            f"Set aside: {aside:,} of {counted(len(rows), 'row')} ({percent(aside / len(rows))}). "
            f"Reasons: {_in_words(counts, REASONS)}."
        )
        advice = [*[_REMEDIES[reason] for reason in counts if reason in _REMEDIES][:2], _LISTED]
    if fixable := rows.select(flagged("swap_or_sign").sum()).item():
        advice.insert(
            0,
            Message(
                "accept_fixes",
                "Correct the {rows} with a lost sign or swapped axes, or accept "
                "the suggestions: `cleaning.accept_fixes=true`.",
                rows=counted(fixable, "row"),
            ),
        )
    return SET_ASIDE.found(
        graded(faulty / max(len(rows) - aside + faulty, 1), 0.05, 0.5),
        message,
        joined(advice),
        _bars("Rows, by their fate", {"kept": len(rows) - aside} | counts) if counts else None,
        rows=len(rows),
        kept=len(rows) - aside,
        reasons=counts,
    )


def _tally(labels: pl.Series) -> dict[str, int]:
    counts = labels.alias("label").value_counts()
    return dict(counts.sort("count", "label", descending=[True, False]).iter_rows())


def _in_words(counts: dict[str, int], phrases: Mapping[str, str]) -> str:
    return listing((f"{count:,} {phrases[name]}" for name, count in counts.items()), 5)


def _bars(caption: str, counts: dict[str, int]) -> Plot:
    bars = Series(
        "bars", np.arange(float(len(counts))), np.array([*counts.values()], float), "rows"
    )
    names = tuple(FLAGS.get(name, name) for name in counts)
    return Plot(caption, "", "Rows", (bars,), categories=names)
