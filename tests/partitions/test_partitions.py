from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

from nichecraft import storage
from nichecraft.errors import InputError, TooFewRecords
from nichecraft.geo.grid import Grid
from nichecraft.geo.neighbours import nearest
from nichecraft.geo.sphere import LocalPlane
from nichecraft.partitions import (
    Blocks,
    Partition,
    Partitioning,
    Splitter,
    make_partition,
    random_folds,
    shared_partition,
)
from nichecraft.partitions.search import DISTANCE, by_lower_quartiles
from nichecraft.sample import Contrast, Evidence, Sample, Variables

# "forward" divides time, and is tested with dated layers.
METHODS = [name for name in Partitioning.methods.members if name != "forward"]


def study(presences=150, absences=0, left=10.0, seed=0, spread=4):
    """Clustered records, a tenth of them twice, on a grid at 60 degrees north."""
    rng, grid = np.random.default_rng(seed), Grid("EPSG:4326", left, 65, 0.1, 0.1, 101, 101)

    def rows(cells):
        row, col = np.divmod(cells, 101)
        X = np.column_stack([np.sin(row / 5) + np.cos(col / 6), np.sin((row + col) / 7)])
        return Sample.of_cells(grid, cells, X)

    hubs = rng.uniform(10, 90, (12, 2))
    drawn = rng.normal(hubs[rng.integers(12, size=5000)], spread).clip(0, 100).astype(int) @ [
        101,
        1,
    ]
    cells = drawn[np.sort(np.unique(drawn, return_index=True)[1])][: presences + absences]
    records = replace(rows(cells), present=np.arange(len(cells)) < presences)
    background = rows(rng.permutation(grid.size)[: 0 if absences else 1500])
    records = Sample.join(records, records[: presences // 10])
    contrast = Contrast.ABSENCES if absences else Contrast.BACKGROUND
    variables = Variables(("a", "b"))
    return Evidence(records, background, records[:0], variables, grid, contrast=contrast)


def made(evidence, **settings):
    return make_partition(evidence, Partitioning(**settings), 0)


def assert_usable(partition, evidence):
    rows = Sample.join(evidence.records, evidence.background)
    rounds = list(partition.sides(rows))
    assert len(rounds) == partition.rounds
    for trains, tests in rounds:
        assert not np.intersect1d(rows.site[trains], rows.site[tests]).size
        assert set(rows.present[trains]) == {True, False} and tests.any()
        if partition.folds <= 10 and partition.nests:
            assert set(rows.present[tests]) == {True, False}


@pytest.mark.parametrize("method", METHODS)
def test_every_method_works_survives_saving_and_ignores_the_antimeridian(method, tmp_path):
    here, there = study(), study(left=175.0)
    partition, note = made(here, method=method)
    assert note is None or "autocorrelated" in note
    assert_usable(partition, here)
    storage.save(made(there, method=method)[0], tmp_path / "folds")
    moved = storage.load(tmp_path / "folds", Partition)
    assert moved.description == partition.description
    for one, other in zip(here.samples, there.samples, strict=True):
        assert np.array_equal(partition.labels(one), moved.labels(other))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("presences", [2, 5])
def test_a_rare_species_gets_valid_folds(method, presences):
    evidence = study(presences)
    partition, note = made(evidence, method=method)
    assert_usable(partition, evidence)
    if method in ("bands", "block_search", "environmental"):
        assert "10 sites" in note and partition.description in note


@pytest.mark.parametrize("method", [method for method in METHODS if method != "knndm"])
def test_absences_are_on_both_sides_too(method):
    evidence = study(120, absences=90)
    assert_usable(made(evidence, method=method)[0], evidence)


@given(st.integers(2, 80), st.integers(0, 999), st.floats(0.6, 20), st.integers(2, 10))
def test_default_blocks_leave_no_fold_empty(presences, seed, spread, folds):
    evidence = study(presences, seed=seed, spread=spread)
    assert_usable(made(evidence, folds=folds)[0], evidence)


def test_default_blocks_are_wide_and_even_on_real_records(shared):
    place = pl.read_csv(shared / "data/bradypus/bradypus.csv").select("lon", "lat").to_numpy()
    folds = Splitter.of(place, np.ones(len(place)), place)
    held = [len(np.unique(place[tests], axis=0)) for _, tests in folds.split()]
    assert folds.note is None and 200e3 < folds.partition.size < 1500e3
    assert max(held) <= 1.25 * np.mean(held)


def test_random_folds_differ_in_size_by_one_at_most():
    records = Sample.of(np.zeros((23, 1)), True)
    assert np.bincount(random_folds(records, 5).label(records)).tolist() == [5, 5, 5, 4, 4]


def test_leaving_one_out_has_a_fold_for_each_site_of_the_rarer_class():
    evidence = study(30, absences=7)
    label = made(evidence, method="loo")[0].label(evidence.records)
    assert sorted(label[~evidence.records.present]) == list(range(7))


def test_a_bootstrap_misses_the_expected_share():
    evidence = study(300)
    missed = made(evidence, method="bootstrap")[0].labels(evidence.records)
    assert missed.shape[0] == 10 and missed.mean() == pytest.approx(np.exp(-0.7), abs=0.02)


def test_chequered_rows_are_shifted_by_half_the_folds():
    plane = LocalPlane(0, 70)
    place = np.column_stack(plane.unproject(np.tile([0, 1e3, 2e3], 2), np.repeat([0, -1e3], 3)))
    label = Blocks.chequered(3, plane, 1e3).label(Sample.of(place, place=place))
    assert ((label - label[0]) % 3).tolist() == [0, 1, 2, 1, 2, 0]


def test_the_search_keeps_lower_quartiles_in_turn():
    costs = np.array([[0.1, 0.12, 0.3, 0.4, 0.5, np.nan], [2, 1.5, 1, 1, 1, np.nan]]).T
    assert by_lower_quartiles(costs) == 1


def test_a_search_keeps_its_table_and_can_prefer_unlike_folds():
    alike, unlike = (
        made(study(300), method="block_search", folds=2, prefer=prefer)[0]
        for prefer in ("similar", "dissimilar")
    )
    table = alike.search.columns
    assert len(table["block km"]) == 30
    assert table["block km"][alike.search.chosen] == alike.size / 1000
    assert table[DISTANCE][alike.search.chosen] < table[DISTANCE][unlike.search.chosen]


def test_clusters_keep_their_labels_when_a_predictor_is_left_out():
    evidence = study()
    clusters, _ = made(evidence, method="environmental")
    label = clusters.label(evidence.background)
    assert np.array_equal(clusters.label(evidence.select(["b"]).background), label)
    unlisted = replace(evidence.background, site=evidence.background.site + 10**6)
    assert np.array_equal(clusters.label(unlisted), label)


def test_nothing_trains_within_the_buffer():
    records = (evidence := study(40)).records
    for trains, tests in made(evidence, method="buffered", buffer_km=80)[0].sides(records):
        assert np.array_equal(trains, nearest(records.centre, records[tests].centre)[0] > 80_000)


def test_knndm_makes_testing_as_hard_as_mapping():
    records = (evidence := study(spread=2)).records

    def typical_gap(method):
        sides = made(evidence, method=method)[0].sides(records)
        return np.median(
            np.concatenate([nearest(records.centre[b], records.centre[a])[0] for a, b in sides])
        )

    mapping = np.median(nearest(evidence.background.centre, records.centre)[0])
    assert typical_gap("knndm") == pytest.approx(mapping, rel=0.3)
    assert typical_gap("kfold") < mapping / 4
    even = replace(evidence, records=replace(evidence.background[:100], present=np.ones(100, bool)))
    partition, note = made(replace(even, background=evidence.background[100:]), method="knndm")
    assert not partition.is_spatial and "not clustered" in note


def test_a_group_shares_its_blocks_with_the_species_that_they_suit():
    wide = study()
    blocks = shared_partition(wide.records, Partitioning(), 0)
    narrow = replace(wide, records=wide.records[blocks.label(wide.records) == 0])
    assert make_partition(wide, Partitioning(), 0, blocks)[0] is blocks
    assert make_partition(narrow, Partitioning(), 0, blocks)[0] is not blocks


def test_blocks_that_are_too_large_are_replaced_and_that_is_said():
    partition, note = made(study(), block_km=5000)
    assert "5,000 km a fold was empty" in note and partition.size < 500e3


@pytest.mark.parametrize("method", ["blocks", "repeated", "bootstrap", "knndm"])
def test_scikit_learn_takes_a_splitter(method):
    rows = Sample.join(*study().samples)
    folds = Splitter.of(rows.X, rows.present, rows.place, Partitioning(method=method))
    scores = cross_val_score(
        LogisticRegression(), rows.X, rows.present, cv=folds, scoring="roc_auc"
    )
    assert len(scores) == folds.get_n_splits() and np.isfinite(scores).all()
    with pytest.raises(InputError, match="were made for"):
        next(folds.split(rows.X[1:]))


def test_what_cannot_work_is_refused():
    with pytest.raises(ValidationError, match=r"partition\.block_km` has no effect"):
        Partitioning(method="kfold", block_km=5)
    with pytest.raises(TooFewRecords):
        made(study(1))
    with pytest.raises(InputError, match="limit is 1,000"):
        made(study(1100), method="loo")
    with pytest.raises(InputError, match="need coordinates"):
        Splitter.of(np.eye(9), np.ones(9), settings=Partitioning(method="bands"))
    assert Partitioning(**Partitioning(method="loo").model_dump()).method == "loo"
