import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.stats import spearmanr

from nichecraft import simulate, storage
from nichecraft.errors import InputError, TooFewRecords
from nichecraft.fitting.corrections import Comparison, compare_corrections
from nichecraft.fitting.learners import Learner
from nichecraft.fitting.recipe import Recipe
from nichecraft.fitting.validation import validate
from nichecraft.geo.sphere import LocalPlane
from nichecraft.metrics import auc
from nichecraft.models import GLM, DownsampledForest, Maxent
from nichecraft.partitions import Blocks, balanced_blocks
from nichecraft.sample import NOBODY, Contrast, Sample
from nichecraft.sampling.background import Background
from nichecraft.sampling.bias import Bias, choose_correction
from nichecraft.sampling.groups import shows_effort, target_groups
from nichecraft.sampling.observers import observer_ids
from nichecraft.sampling.thinning import Thinning
from nichecraft.sampling.training import Sampling, training_rows

METHODS = ["none", "tgob", "tgob+", "pw-ooa", "observer", "covariate"]
MAXENT = Recipe((Learner("model", Maxent()),))
FOLDS = Blocks.chequered(4, LocalPlane(20.75, 2.25), 40_000)


def small_world(seed, bias=1.5, selective=False, records=5000, **niches):
    landscape = simulate.virtual_landscape(60, smoothness=(2, 6), seed=seed)
    truth = simulate.virtual_species(landscape, 12, seed=seed, **niches)
    people = simulate.virtual_observers(
        landscape, 12, 30, bias=bias, home_range=(3, 7), selective=selective, seed=seed
    )
    made = simulate.record(landscape, truth, people, records, seed=seed)
    return simulate.World(landscape, truth, people, made)


@pytest.fixture(scope="module")
def world():
    return small_world(0, selective=True)


@pytest.fixture(scope="module")
def evidence(world):
    return world.evidence(0)


def unnamed(sample, share=1.0):
    return replace(
        sample, observer=np.where(sample.record % 100 < 100 * share, NOBODY, sample.observer)
    )


def anonymous(evidence, share=1.0):
    return replace(
        evidence, records=unnamed(evidence.records, share), group=unnamed(evidence.group, share)
    )


def as_table(evidence):
    sites = evidence.group.one_per_site().as_background()
    return replace(evidence, grid=None, background=sites, contrast=Contrast.GROUP_SITES)


def recipe_for(evidence, method, recipe=MAXENT):
    return replace(recipe, sampling=Sampling(choose_correction(evidence, Bias(method=method)).bias))


def recovery(worlds, method):
    scores = []
    for world in worlds:
        for species in range(2):
            evidence = world.evidence(species)
            fit = recipe_for(evidence, method).fit(evidence, FOLDS)
            predicted = fit.predict(world.landscape.values.reshape(5, -1))["model"]
            scores.append(spearmanr(predicted, world.truth[species]).statistic)
    return np.mean(scores)


def test_knowing_selective_observers_recovers_the_truth_better():
    worlds = [small_world(seed, selective=True) for seed in range(5)]
    none, smoothed, weighted, auto = (
        recovery(worlds, m) for m in ("none", "tgob+", "pw-ooa", "auto")
    )
    assert none < smoothed < weighted < auto + 0.02
    assert auto > none + 0.15


def test_a_shared_habitat_under_even_effort_survives_the_default_correction():
    worlds = [small_world(seed, bias=0, shared_habitat=1.0) for seed in range(3)]
    assert recovery(worlds, "auto") > recovery(worlds, "none") - 0.04


@pytest.mark.parametrize("method", METHODS)
def test_a_species_with_no_preferences_scores_a_half_despite_biased_effort(method):
    aucs = []
    for seed in range(6):
        evidence = small_world(seed, breadth=(np.inf, np.inf)).evidence(0)
        folds = balanced_blocks(evidence.records, 4)
        aucs.append(validate(recipe_for(evidence, method), evidence, folds).metric("model", "auc"))
    assert np.mean(aucs) == pytest.approx(0.5, abs=0.025)


def test_auto_takes_the_best_that_the_records_support(evidence):
    def auto(evidence, *how):
        return choose_correction(evidence, Bias(), *how).bias.method

    assert auto(evidence) == auto(anonymous(evidence, 0.5)) == "observer"
    assert auto(anonymous(evidence)) == "tgob+"
    assert auto(as_table(anonymous(evidence))) == "tgob"
    assert auto(replace(evidence, group=evidence.group[:0])) == "none"
    assert auto(evidence, True) == auto(evidence, False, "thinning") == "none"


def test_pw_ooa_gives_way_when_most_presences_name_nobody(evidence):
    correction = choose_correction(anonymous(evidence, 0.7), Bias(method="pw-ooa", square_km=3))
    assert correction.bias == Bias(method="tgob+")
    assert "under half" in correction.reason


@pytest.mark.parametrize("method", METHODS)
def test_training_rows_are_repeatable_and_keep_their_records(evidence, method):
    first, second = (training_rows(evidence, Sampling(Bias(method=method)), 3) for _ in range(2))
    sample = first.sample
    np.testing.assert_array_equal(sample.weight, second.sample.weight)
    assert sample.weight[~sample.present].mean() == pytest.approx(1)
    assert sample.presences.record.tolist() == evidence.records.one_per_site().record.tolist()
    assert json.loads(json.dumps(first.details, allow_nan=False)) == first.details
    surface = training_rows(evidence, Sampling(Bias(method=method)), 3).effort
    assert surface is None if method == "none" else np.nanmax(surface()[1]) == 1


@pytest.mark.parametrize("estimator", [GLM(), DownsampledForest(trees=30)])
@pytest.mark.parametrize("method", ["observer", "covariate"])
def test_other_models_gain_from_a_correction_too(world, evidence, estimator, method):
    def correlation(method):
        recipe = recipe_for(evidence, method, Recipe((Learner("model", estimator),)))
        predicted = recipe.fit(evidence, FOLDS).predict(world.landscape.values.reshape(5, -1))
        return spearmanr(predicted["model"], world.truth[0]).statistic

    assert correlation(method) > correlation("none")


@pytest.mark.parametrize("method", ["pw-ooa", "observer"])
def test_a_table_weighs_the_groups_own_sites_and_needs_no_coordinates(evidence, method):
    table = as_table(evidence)
    table = table.with_samples(
        *(replace(s, place=s.place * np.nan, centre=s.centre * np.nan) for s in table.samples)
    )
    sampling = recipe_for(table, method).sampling
    sample = training_rows(table, sampling, 0).sample
    assert set(sample.site) <= set(evidence.group.site)
    assert sample.weight.std() > 0.3
    assert training_rows(table, sampling, 0).effort is None


def test_the_surface_follows_the_true_effort():
    world = small_world(1)
    grid, surface = training_rows(world.evidence(0), Sampling(Bias(method="tgob+")), 0).effort()
    assert grid == world.landscape.grid
    assert spearmanr(surface.ravel(), world.observers.effort.sum(axis=0)).statistic > 0.95


def test_named_covariates_are_held_and_the_background_stays_random(evidence):
    bias = Bias(method="covariate", covariates={"temperature": 0})
    rows = training_rows(evidence, Sampling(bias), 0)
    assert not rows.at_held_values()[:, 0].any()
    assert (~rows.sample.present).sum() == len(evidence.background)


def test_a_bias_raster_weighs_the_background_and_empty_cells_have_no_effort(
    evidence, write_raster, tmp_path
):
    values = np.array([[1, 3, np.nan]], dtype=np.float32).repeat(3, axis=0)
    bias = Bias(method="raster", raster=write_raster(tmp_path / "b.tif", values, 20, 3, 0.5))
    sample = training_rows(evidence, Sampling(bias), 0).sample
    rows = sample[~sample.present]
    by_column = np.bincount((2 * (rows.place[:, 0] - 20)).astype(int), rows.weight)
    np.testing.assert_allclose(by_column / by_column.sum(), [0.25, 0.75])
    np.testing.assert_allclose(training_rows(evidence, Sampling(bias), 0).effort()[1], values / 3)


@pytest.mark.parametrize(
    ("values", "left", "message"),
    [([[1, 1, 1, -2]], 20, "negative values, such as -2"), ([[1, 1]], 90, "covers the records")],
)
def test_an_unusable_bias_raster_is_explained(
    evidence, write_raster, tmp_path, values, left, message
):
    path = write_raster(tmp_path / "b.tif", np.array(values, dtype=np.float32), left, 3, 1.5)
    with pytest.raises(InputError, match=message):
        training_rows(evidence, Sampling(Bias(method="raster", raster=path)), 0)


@pytest.mark.parametrize(
    ("change", "bias", "message"),
    [
        (anonymous, {"method": "pw-ooa"}, "Add an observer column"),
        (anonymous, {"method": "observer"}, "Add an observer column"),
        (as_table, {"method": "tgob+"}, "Give background=FILE"),
        (as_table, {"method": "observer", "bandwidth_km": 3}, "Give background=FILE"),
        (replace, {"method": "covariate", "covariates": {"rain": 0}}, "Did you mean 'rainfall'"),
    ],
)
def test_an_impossible_correction_says_what_to_do(evidence, change, bias, message):
    with pytest.raises(InputError, match=message) as error:
        choose_correction(change(evidence), Bias(**bias))
    assert not isinstance(error.value, TooFewRecords)


def test_a_species_without_a_group_is_merely_skipped(evidence):
    with pytest.raises(TooFewRecords, match="target_group=FILE"):
        choose_correction(replace(evidence, group=evidence.group[:0]), Bias(method="tgob"))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Bias(method="tgob", bandwidth_km=5), "no effect"),
        (lambda: Bias(method="raster"), "needs a value for `bias.raster"),
        (lambda: Thinning(method="distance"), "distances_km"),
        (lambda: Thinning(bins=3), "no effect"),
        (lambda: Background(count=10, ratio=2), "not both"),
        (lambda: Background(method="disk", min_km=5, max_km=1), "max_km"),
        (lambda: Sampling(Bias(method="tgob"), Thinning(method="cell")), "Choose one"),
        (lambda: Sampling(Bias(method="tgob"), background=Background(method="sre")), "Choose one"),
    ],
)
def test_settings_that_make_no_sense_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def survey_of(world, species):
    grid, table = world.landscape.grid, world.survey(800)
    cells = grid.cells_at(table["longitude"], table["latitude"])
    sample = Sample.of_cells(grid, cells, world.landscape.values.reshape(5, -1).T[cells])
    return replace(sample, present=table[world.species[species]].to_numpy() == 1)


def test_without_a_survey_corrections_are_compared_but_none_is_chosen(evidence):
    folds = balanced_blocks(evidence.records, 3)
    comparison = compare_corrections(MAXENT, anonymous(evidence), folds)
    assert list(comparison.gains) == ["thinning", "tgob", "tgob+"]
    assert comparison.chosen is None
    assert "favour the uncorrected" in comparison.note
    assert comparison.sampling(MAXENT, evidence) == MAXENT.sampling


def test_a_survey_chooses_on_one_half_and_scores_on_the_other(world, evidence, tmp_path):
    survey = survey_of(world, 0)
    storage.save(compare_corrections(MAXENT, evidence, FOLDS, survey), tmp_path / "comparison")
    comparison = storage.load(tmp_path / "comparison", Comparison)
    assert len(comparison.auc) == 6
    assert comparison.chosen == max(comparison.selection_auc, key=comparison.selection_auc.get)
    fit = replace(MAXENT, sampling=comparison.sampling(MAXENT, evidence)).fit(evidence, FOLDS)
    reported = np.isin(np.arange(len(survey)), comparison.reported_rows)
    for rows, scores in ((reported, comparison.auc), (~reported, comparison.selection_auc)):
        predicted = fit.predict(survey[rows].layers)["model"]
        assert auc(survey.present[rows], predicted) == pytest.approx(scores[comparison.chosen])


def test_a_tiny_survey_chooses_nothing(world, evidence):
    survey = survey_of(world, 0)
    few = Sample.join(survey.presences[:4], survey[~survey.present][:30])
    assert compare_corrections(MAXENT, evidence, FOLDS, few).chosen is None


def test_spellings_of_one_name_are_one_observer():
    names = ["Søren Müller", "MULLER, Soren", " soren  muller.", "李明", "Nan Li", "Anona"]
    nobody = [None, "", " ? ", "Anonymous", "anon.", "Anónimo", "N/A", "unknown observer", "s.n."]
    assert observer_ids(pl.Series(names + nobody)).tolist() == [0, 0, 0, 1, 2, 3] + [NOBODY] * 9


def groups_of(classes, sites_each, named=None):
    species = np.arange(len(classes)).repeat(sites_each)
    place = np.random.default_rng(0).uniform(0, 5, (len(species), 2))
    sample = Sample.of(place, True, place=place, species=species)
    kingdoms = ["Plantae" if name.endswith("opsida") else "Animalia" for name in classes]
    taxa = pl.DataFrame({"class": classes, "kingdom": kingdoms}).with_columns(
        group=pl.Series(named or [None] * len(classes), dtype=pl.String),
        order=pl.lit(None, pl.String),
    )
    return {code: group.species for code, group in target_groups(sample, taxa).items()}


def test_unrelated_taxa_are_never_pooled_however_thin():
    assert groups_of(["Aves"] * 4 + ["Mammalia"] * 2, 60) == dict.fromkeys(range(4), (0, 1, 2, 3))


def test_classes_that_one_person_records_form_one_group():
    groups = groups_of(["Bryopsida"] * 4 + ["Sphagnopsida"] * 4 + ["Liliopsida"] * 4, 60)
    assert (groups[0], groups[8]) == (tuple(range(8)), (8, 9, 10, 11))


def test_a_thin_group_takes_in_its_kin():
    groups = groups_of(["Bryopsida"] * 2 + ["Liliopsida"] * 4, 60)
    assert (groups[0], groups[2]) == (tuple(range(6)), (2, 3, 4, 5))


@pytest.mark.parametrize(
    ("bats", "alone"), [([30] * 4, True), ([20] * 4, False), ([90, 10, 10, 10], False)]
)
def test_a_named_group_keeps_its_own_effort_if_that_serves_each_of_its_species(bats, alone):
    groups = groups_of(["Mammalia"] * 4 + ["Aves"] * 4, bats + [60] * 4, [*"bbbbdddd"])
    assert groups[0] == tuple(range(4 if alone else 8))


def test_a_few_species_with_few_sites_are_no_group(evidence):
    assert groups_of(["Aves"] * 3, 30) == {}
    assert not shows_effort(evidence.records, evidence.records.site)
