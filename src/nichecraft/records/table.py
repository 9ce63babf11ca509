"""Records in one standard table, in which no row is ever dropped."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from nichecraft.errors import unknown

# Why a row was set aside, or only flagged. Each phrase can follow a count: "3 with no species".
REASONS: Mapping[str, str] = {
    "too_many_fields": "with more fields than the header",
    "absent": "recorded as absent",
    "present": "recorded as present, in a table of background",
    "no_response": "with no value for presence or absence",
    "fossil": "recorded as fossil",
    "captive": "captive or cultivated",
    "rejected": "marked as wrong by the provider",
    "not_species": "not identified to species",
    "no_coordinates": "without coordinates",
    "invalid_coordinates": "with impossible or unreadable coordinates",
    "lost_decimal_point": "with a coordinate whose decimal point was taken for a thousands mark",
    "zero_coordinates": "at longitude 0, latitude 0",
    "obscured": "with the place hidden by the provider",
    "duplicate": "copied from a shared checklist",
    "incomplete_checklist": "from an incomplete checklist",
    "no_visit": "matching no row of the table of visits",
    "year": "outside the chosen years",
    "month": "outside the chosen months",
    "uncertainty": "less precise than the chosen limit",
    "basis": "with another basis of record",
    "by_hand": "removed by hand",
    "filtered": "left out by a column filter",
    "equal": "with equal longitude and latitude",
    "zeros": "with a coordinate of 0, or close to 0, 0",
    "gbif_office": "at GBIF's office in Copenhagen",
    "capitals": "close to a capital's centre",
    "centroids": "on a country's centroid",
    "provinces": "on a province's centroid",
    "institutions": "at a museum, herbarium, garden or zoo",
    "seas": "at sea",
    "land": "on land",
    "outliers": "far from the species' other records",
    "urban": "in a built-up area",
    "country": "outside the stated country",
    "range": "outside the given range",
    "hotspots": "close to an artificial hotspot",
    "duplicates": "repeating an earlier record's species and place",
    "degree_minutes": "from a dataset that seems to give minutes as decimals",
    "gridded": "from a dataset on a regular grid",
    "environment": "in an outlying environment",
    "undated": "without the date that dated layers need",
    "only_year": "with only a year, within which the layers change",
    "beyond_series": "from a time that the dated layers do not cover",
    "off_rasters": "outside the rasters",
    "no_predictor_values": "without predictor values",
    "outside_area": "outside the calibration area",
}
OF_DATES = ("undated", "only_year", "beyond_series")
FLAGS: Mapping[str, str] = {
    **REASONS,
    "swap_or_sign": "that would fit with swapped axes or another sign",
    "sign_or_axes_fixed": "with the axes swapped or a sign changed, as suggested",
    "moved_to_cell": "moved to the nearest cell with values",
    "nearest_period": "given the nearest period of the dated layers",
    "possibly_obscured": "with a place that may have been blurred",
    "fill_uncertainty": "with an uncertainty that is probably a program's default",
    "unknown_datum": "with a geodetic datum that is not known, and was taken for WGS 84",
    "provider_doubts_record": "marked as less credible by the provider",
    "provider_doubts_place": "with coordinates that the provider doubts",
    "provider_doubts_name": "with a name that the provider matched loosely",
    "provider_doubts_date": "with a date that the provider doubts",
}
# Flags that concern a whole dataset say nothing about one record.
OF_DATASETS = ("gridded", "degree_minutes")
_ANY_SINGLE_FLAG = "|".join(flag for flag in FLAGS if flag not in OF_DATASETS)
IS_DOUBTED = pl.col("flags").str.contains(_ANY_SINGLE_FLAG).fill_null(False)

AXES = ("longitude", "latitude")
# Text with few distinct values is categorical, which takes a quarter of the memory.
SCHEMA: Mapping[str, Any] = MappingProxyType(
    {
        "row": pl.UInt32,
        "species": pl.String,
        "longitude": pl.Float64,
        "latitude": pl.Float64,
        "date": pl.String,
        "year": pl.Int16,
        "month": pl.Int8,
        "observer": pl.String,
        "uncertainty_m": pl.Float64,
        "decimals": pl.Int8,
        "step_degrees": pl.Float32,
        "response": pl.Int8,
        "group": pl.String,
        **dict.fromkeys(
            ("kingdom", "class", "order", "family", "establishment", "country", "basis"),
            pl.Categorical(),
        ),
        "record_id": pl.String,
        "dataset": pl.Categorical(),
        "license": pl.Categorical(),
        "reason": pl.String,
        "flags": pl.String,
    }
)


@dataclass(frozen=True, eq=False)
class Records:
    """Every row of a source, in its order, with the reason for each that was set aside.

    `read_records` makes one. No step drops a row, so every record can be accounted for.

    Parameters
    ----------
    table
        A row for each record: `species`, `longitude`, `latitude`, `date`, `reason`, `flags` and
        the other columns of `SCHEMA`. A table with a column per species gives a row for each cell.
    extra
        Further source columns as they were in the file, row for row with `table`.
    notices
        What was assumed or changed while reading.
    named_species
        False if the source names no species, so that the name is only the file's.
    provider
        Such as GBIF or eBird, if the headers show it.
    out_of_range
        The impossible `x` and `y` that rows had, by their `index` in `table`.

    Examples
    --------
    >>> from nichecraft.records import read_records
    >>> records = read_records({"lon": [14.5, 15.5, None], "lat": [49.5, 49.7, 50.1]})
    >>> records
    <Records: 2 kept, 1 set aside>
    >>> records.counts()
    {'no_coordinates': 1}
    """

    table: pl.DataFrame
    extra: pl.DataFrame = field(default_factory=pl.DataFrame)
    notices: tuple[str, ...] = ()
    named_species: bool = True
    provider: str = ""
    out_of_range: pl.DataFrame = field(default_factory=pl.DataFrame)

    def __len__(self) -> int:
        return self.table.height

    def __repr__(self) -> str:
        aside = len(self) - self.table["reason"].null_count()
        return f"<Records: {len(self) - aside:,} kept, {aside:,} set aside>"

    @cached_property
    def kept(self) -> pl.DataFrame:
        """The rows of `table` that can be used."""
        return self.table.filter(pl.col("reason").is_null())

    @property
    def set_aside(self) -> pl.DataFrame:
        """The other rows, each with its `reason`."""
        return self.table.filter(pl.col("reason").is_not_null())

    def counts(self) -> dict[str, int]:
        """How many rows were set aside for each reason, the commonest first.

        Examples
        --------
        >>> from nichecraft.records import read_records
        >>> read_records({"lon": [14.5, 0], "lat": [49.5, 0]}).counts()
        {'zero_coordinates': 1}
        """
        counted = self.table["reason"].drop_nulls().value_counts()
        return dict(counted.sort("count", "reason", descending=[True, False]).iter_rows())

    def setting_aside(self, mask: ArrayLike | pl.Series | pl.Expr, reason: str) -> "Records":
        """These records without the rows of `table` that `mask` marks. A first reason stays.

        Parameters
        ----------
        mask
            True or false for every row of `table`, or a polars expression.
        reason
            One of `REASONS`, such as "by_hand".

        Examples
        --------
        >>> from nichecraft.records import read_records
        >>> records = read_records({"lon": [14.5, 15.5], "lat": [49.5, 49.7]})
        >>> records.setting_aside([False, True], "by_hand")
        <Records: 1 kept, 1 set aside>
        """
        if reason not in REASONS:
            raise unknown("reason", reason, REASONS)
        rows = self._rows(mask)
        rows = rows.filter(self.table["reason"].gather(rows).is_null())
        return self._with("reason", rows, reason)

    def flagging(self, mask: ArrayLike | pl.Series | pl.Expr, flag: str) -> "Records":
        """These records with `flag` added to the `;`-separated flags of the marked rows.

        Parameters
        ----------
        mask
            True or false for every row of `table`, or a polars expression.
        flag
            One of `FLAGS`. A flagged record is still used.

        Examples
        --------
        >>> from nichecraft.records import read_records
        >>> records = read_records({"lon": [14.5, 15.5], "lat": [49.5, 49.7]})
        >>> records.flagging([False, True], "urban").kept["flags"].to_list()
        [None, 'urban']
        """
        if flag not in FLAGS:
            raise unknown("flag", flag, FLAGS)
        rows = self._rows(mask)
        rows = rows.filter(
            ~self.table.select(pl.col("flags").gather(rows)).select(flagged(flag))[:, 0]
        )
        flags = (self.table["flags"].gather(rows) + f";{flag}").fill_null(flag)
        return self._with("flags", rows, flags)

    def noting(self, *notices: str) -> "Records":
        return replace(self, notices=(*self.notices, *notices))

    def fates(self) -> pl.DataFrame:
        """Each row, whether it was kept, and why not.

        Examples
        --------
        >>> from nichecraft.records import read_records
        >>> read_records({"lon": [14.5, 0], "lat": [49.5, 0]}).fates()["explanation"].to_list()
        [None, 'at longitude 0, latitude 0']
        """
        reason = pl.col("reason")
        return self.table.select(
            "row",
            "record_id",
            "species",
            pl.col("^(suggested_|stated_)?(longitude|latitude)$"),
            "date",
            "response",
            fate=pl.when(reason.is_null()).then(pl.lit("kept")).otherwise(pl.lit("set aside")),
            reason=reason,
            explanation=reason.replace(dict(REASONS)),
            flags="flags",
        )

    def _rows(self, mask: ArrayLike | pl.Series | pl.Expr) -> pl.Series:
        if not isinstance(mask, pl.Expr):
            mask = mask if isinstance(mask, pl.Series) else pl.Series(np.asarray(mask, dtype=bool))
            if len(mask) != len(self):
                raise ValueError(f"The mask has {len(mask)} rows, but the table has {len(self)}.")
            return mask.arg_true()
        return self.table.select(mask.arg_true()).to_series()

    def _with(self, name: str, rows: pl.Series, values: pl.Series | str) -> "Records":
        if rows.is_empty():
            return self
        column = self.table[name].clone().scatter(rows, values)
        return replace(self, table=self.table.with_columns(column))


def flagged(flag: str) -> pl.Expr:
    """Whether a row of `Records.table` has this flag.

    Parameters
    ----------
    flag
        One of `FLAGS`, such as the name of a cleaning test.

    Examples
    --------
    >>> from nichecraft.records import clean_records, read_records
    >>> records, _ = clean_records(read_records({"lon": [14.5, -30.2], "lat": [49.5, 45.1]}))
    >>> records.kept.filter(flagged("seas"))["longitude"].to_list()
    [-30.2]
    """
    return pl.col("flags").str.contains(f"(^|;){flag}(;|$)").fill_null(False)
