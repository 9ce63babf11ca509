"""`Records` as a Parquet file that is read back just as they were, set-aside rows included."""

import json
import os
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

import polars as pl

from nichecraft.errors import InputError
from nichecraft.files import expanded, write_bytes
from nichecraft.records.columns import find_column
from nichecraft.records.table import Records

_KEY, _EXTRA = "nichecraft_records", "source:"


def save_records(records: Records, path: Path) -> None:
    about = {
        "notices": records.notices,
        "named_species": records.named_species,
        "provider": records.provider,
        "out_of_range": records.out_of_range.to_dict(as_series=False),
    }
    extra = [column.alias(_EXTRA + column.name) for column in records.extra]
    content = BytesIO()
    records.table.with_columns(extra).write_parquet(content, metadata={_KEY: json.dumps(about)})
    write_bytes(path, content.getvalue())


def already_read(source: Any, keep: Sequence[str] = ()) -> Records | None:
    """The source, if it is `Records` or a file of them. They must have the columns to `keep`."""
    records = source if isinstance(source, Records) else _load(source)
    if records is None:
        return None
    for name in keep:
        try:
            find_column(records.extra.columns, name)
        except InputError:
            raise InputError.of(
                "not_kept",
                "These records were read without the column '{name}'. Name it in the "
                "argument keep of read_records.",
                name=name,
            ) from None
    return records


def _load(source: Any) -> Records | None:
    if not isinstance(source, str | os.PathLike) or Path(source).suffix != ".parquet":
        return None
    path = expanded(source)
    try:
        about = json.loads(pl.read_parquet_metadata(path)[_KEY])
    except (OSError, KeyError, pl.exceptions.PolarsError):  # the reader of tables has the last word
        return None
    whole = pl.read_parquet(path, glob=False)
    is_extra = pl.selectors.starts_with(_EXTRA)
    extra = whole.select(is_extra).rename(lambda name: name.removeprefix(_EXTRA))
    about |= {
        "notices": tuple(about["notices"]),
        "out_of_range": pl.DataFrame(about["out_of_range"]),
    }
    return Records(whole.drop(is_extra), extra, **about)
