"""Coordinate cleaning, after CoordinateCleaner (Zizka et al. 2019, doi 10.1111/2041-210X.13152)."""

from dataclasses import dataclass, replace
from typing import get_args

import numpy as np
import polars as pl

from nichecraft.arrays import Floats, Ints, Mask
from nichecraft.errors import InputError
from nichecraft.geo import outlines
from nichecraft.messages import Message
from nichecraft.phrases import counted
from nichecraft.records.cleaning.checks import CoordinateChecks, NotRun
from nichecraft.records.cleaning.moving import moved_to
from nichecraft.records.cleaning.settings import Cleaning, Test
from nichecraft.records.cleaning.suggestions import Inside, region_of, suggest
from nichecraft.records.table import Records, flagged


@dataclass(frozen=True)
class Outcome:
    """What one test of `clean_records` found.

    Parameters
    ----------
    test
        Its name, which is also the flag and the reason that it gives to records.
    flagged
        How many records it marked. None if it was not run, which is never the same as passed.
    set_aside
        How many of those it set aside.
    not_run
        Why it was not run.
    wanted
        False if it was switched off, or does not apply to these records.

    Examples
    --------
    >>> from nichecraft.records import read_records
    >>> _, outcomes = clean_records(read_records({"lon": [14.5, -30.2], "lat": [49.5, 45.1]}))
    >>> [(outcome.test, outcome.flagged) for outcome in outcomes if outcome.flagged]
    [('seas', 1)]
    """

    test: str
    flagged: int | None = None
    set_aside: int = 0
    not_run: str = ""
    wanted: bool = True


def clean_records(
    records: Records, cleaning: Cleaning | None = None, inside: Inside | None = None
) -> tuple[Records, list[Outcome]]:
    """Test the kept records' coordinates, and suggest fixes for swapped axes and lost signs.

    The table gains `suggested_longitude` and `suggested_latitude`, which only `accept_fixes` moves
    records to.

    Parameters
    ----------
    records
        From `read_records`.
    cleaning
        Which tests to run, and which of them set records aside.
    inside
        A function of longitudes and latitudes that says which places have predictor values.
        Without it, a suggestion has to lie on land, or at sea for a marine species.

    Returns
    -------
    The records with their flags and reasons, and an `Outcome` for each test.

    Examples
    --------
    >>> from nichecraft.records import read_records
    >>> records = read_records({"lon": [14.5, -30.2], "lat": [49.5, 45.1]})
    >>> cleaned, outcomes = clean_records(records, Cleaning(set_aside="seas"))
    >>> cleaned.counts()
    {'seas': 1}
    """
    cleaning = cleaning or Cleaning()
    if cleaning.gazetteers and not cleaning.gazetteers.is_dir():
        raise InputError(f"There is no folder of gazetteers {cleaning.gazetteers}.")
    tested, outcomes = _tested(records, cleaning, inside)
    fixes = tested.table.select("suggested_longitude", "suggested_latitude").to_numpy()
    rows = np.flatnonzero(~np.isnan(fixes[:, 0]))
    if not len(rows):
        return tested, outcomes
    if not cleaning.accept_fixes:
        notice = Message(
            "fixes_suggested",
            "{records} would fit if the axes were swapped or a sign changed. The table of records "
            "suggests coordinates. To accept them, use `cleaning.accept_fixes=true`.",
            records=counted(len(rows), "record"),
        )
        return tested.noting(notice), outcomes
    fixed = _fixed(records, rows, fixes[rows]).noting(
        f"{counted(len(rows), 'record')} had the axes swapped or a sign changed, as suggested."
    )
    return _tested(fixed, cleaning, inside)


def _fixed(records: Records, rows: Ints, places: Floats) -> Records:
    records = moved_to(records, rows, places, "sign_or_axes_fixed")
    is_mended = flagged("sign_or_axes_fixed") & (pl.col("reason") == "invalid_coordinates")
    wrong = records.out_of_range
    return replace(
        records,
        table=records.table.with_columns(reason=pl.when(~is_mended).then("reason")),
        out_of_range=wrong.filter(~np.isin(wrong["index"], rows)) if len(wrong) else wrong,
    )


def _tested(
    records: Records, cleaning: Cleaning, inside: Inside | None
) -> tuple[Records, list[Outcome]]:
    checks = CoordinateChecks(records, cleaning)
    invalid = records.table["reason"].eq("invalid_coordinates").sum()
    outcomes = [Outcome("invalid_coordinates", int(invalid), int(invalid))]
    for test in get_args(Test):
        name = "land" if test == "seas" and cleaning.habitat == "sea" else test
        if not cleaning.runs(test):
            outcomes.append(Outcome(name, not_run="it is switched off", wanted=False))
            continue
        try:
            if not len(checks.rows):
                raise NotRun("no kept record has coordinates")
            marked = getattr(checks, test)()
        except NotRun as why:
            is_expected = test != "country" or test in cleaning.also  # many files name none
            outcomes.append(Outcome(name, not_run=why.args[0], wanted=is_expected))
            continue
        lost = marked & ~checks.spared.get(test, np.False_) & (test in cleaning.set_aside)
        records = records.flagging(_spread(checks, marked), name)
        records = records.setting_aside(_spread(checks, lost), name)
        outcomes.append(Outcome(name, int(marked.sum()), int(lost.sum())))
    if len(on_grid := np.flatnonzero(~np.isnan(checks.grid_steps))):
        steps = pl.Series(dtype=pl.Float32).clear(len(records))
        steps.scatter(checks.rows.gather(on_grid), checks.grid_steps[on_grid])
        table = records.table.with_columns(pl.max_horizontal("step_degrees", steps))
        records = replace(records, table=table)
    return _with_suggestions(records, checks, inside), outcomes


def _spread(checks: CoordinateChecks, marked: Mask) -> Mask:
    whole = np.zeros(len(checks.records), dtype=bool)
    whole[checks.rows.to_numpy()[marked]] = True
    return whole


def _with_suggestions(records: Records, checks: CoordinateChecks, inside: Inside | None) -> Records:
    habitat = checks.cleaning.habitat

    def habitable(x: Floats, y: Floats) -> Mask:
        # The predictors know better than a coastline where the species can live.
        if inside is not None:
            return np.asarray(inside(x, y), dtype=bool)
        if habitat == "any":
            return np.ones(len(x), dtype=bool)
        return (outlines.country_at(x, y) == outlines.AT_SEA) == (habitat == "sea")

    suspect = np.zeros(len(checks.x), dtype=bool)
    if len(suspect):
        use_coast = inside is None and habitat != "any"
        suspect = checks.seas() if use_coast else ~habitable(checks.x, checks.y)
        if habitat == "land":
            suspect |= checks.abroad & (checks.located != outlines.AT_SEA)
    rows, x, y = checks.rows.to_numpy()[suspect], checks.x[suspect], checks.y[suspect]
    if records.out_of_range.height:
        more = (records.out_of_range[name].to_numpy() for name in ("index", "x", "y"))
        rows, x, y = (np.concatenate(pair) for pair in zip((rows, x, y), more, strict=True))
    region = region_of(checks.x[~suspect], checks.y[~suspect])
    fixes = suggest(x, y, checks.all_stated[rows], region, habitable, habitat == "land")
    found = ~np.isnan(fixes[0])
    columns = [
        pl.Series(f"suggested_{axis}", dtype=pl.Float64)
        .clear(len(records))
        .scatter(rows[found], fix[found])
        for axis, fix in zip(("longitude", "latitude"), fixes, strict=True)
    ]
    records = replace(records, table=records.table.with_columns(columns))
    return records.flagging(columns[0].is_not_null(), "swap_or_sign")
