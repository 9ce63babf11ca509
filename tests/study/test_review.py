"""A record that was kept or removed by hand is known by what it says, wherever it stands."""

import re

import polars as pl
import pytest

import nichecraft
from nichecraft import Study
from nichecraft.errors import InputError
from nichecraft.stages.read.inputs import read_inputs


@pytest.fixture
def table(files):
    return pl.read_csv(files.records).head(400)


@pytest.fixture
def marked(study, table, tmp_path):
    """A study that has met its file, and removes rows 3 and 7 of it."""
    table.write_csv(path := tmp_path / "own.csv")
    study = study.changed(records=path, review={"remove": [3, 7]})
    return study.changed(review=read_inputs(study).review)


def removed(study):
    fates = read_inputs(study).records.table
    return fates.filter(reason="by_hand").select("longitude", "latitude").sort("longitude")


def places(table, *rows):
    return table[[row - 1 for row in rows]].select("longitude", "latitude").sort("longitude")


@pytest.mark.parametrize("seed", range(3))
def test_a_removal_follows_its_record_through_sorting_and_new_rows(marked, table, files, seed):
    more = pl.read_csv(files.records)[400:450]
    pl.concat([more, table]).sample(fraction=1, shuffle=True, seed=seed).write_csv(marked.records)
    assert removed(marked).equals(places(table, 3, 7))


def test_a_removal_whose_record_is_gone_passes_to_no_other(marked, table):
    pl.concat([table[:2], table[3:]]).write_csv(marked.records)
    assert removed(marked).equals(places(table, 7))
    assert sum("formerly in rows 3)" in one for one in read_inputs(marked).notices) == 1


def test_of_two_records_that_are_alike_only_one_is_removed(marked, table):
    pl.concat([table, table[2]]).reverse().write_csv(marked.records)
    assert removed(marked).equals(places(table, 3, 7))


def test_a_table_without_places_is_known_by_its_predictors(tmp_path):
    table = pl.DataFrame({"species": "a b", "rain": [float(one) for one in range(9)]})
    table.write_csv(path := tmp_path / "table.csv")
    study = Study(records=path, columns="rain", review={"remove": [2]})
    study = study.changed(review=read_inputs(study).review)
    table.reverse().write_csv(path)
    assert read_inputs(study).review.remove == (8,)


def test_a_run_marks_bare_row_numbers_in_the_study_file(study, table, tmp_path):
    table.write_csv(path := tmp_path / "own.csv")
    quick = {"models": "bioclim", "maps": {"models": "none"}, "report": {"most_species": 0}}
    study = study.changed(records=path, bias="none", review={"remove": [3, 7]}, **quick)
    study.save(file := study.out / "study.toml")
    nichecraft.run(file, progress=False)
    table.reverse().write_csv(path)
    assert Study.load(file).review.remove == (3, 7)
    assert removed(Study.load(file)).equals(places(table, 3, 7))

    file.write_text(re.sub("(?m)^marks = .*$", "", file.read_text("utf-8")), "utf-8")  # as in 0.1.0
    assert any("Check that rows 3, 7" in one for one in nichecraft.run(file).notices)


@pytest.mark.parametrize(
    ("review", "cause"),
    [({"remove": [9999]}, "do not have: 9999"), ({"keep": [3]}, "keeps and removes rows 3")],
)
def test_rows_that_make_no_sense_are_refused(marked, review, cause):
    with pytest.raises(InputError, match=cause):
        read_inputs(marked.changed(review=review))
