"""Studies that would give a wrong result in silence are refused, and a refusal loses nothing."""

import numpy as np
import polars as pl
import pytest

import nichecraft
from nichecraft import Study
from nichecraft.errors import InputError, OutputError


def contents(folder):
    return {
        path.relative_to(folder): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and ".nichecraft" not in path.parts
    }


def sites(count, warmth, seed):
    rng = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "longitude": rng.uniform(10, 15, count),
            "latitude": rng.uniform(45, 50, count),
            "warmth": rng.normal(warmth, 1, count),
            "soil": rng.choice(["clay", "sand"], count),
        }
    )


@pytest.fixture
def table_study(tmp_path):
    return Study(
        records=sites(80, 22, 0).with_columns(species=pl.lit("Aus bus")),
        background=sites(400, 20, 1),
        columns=["warmth", "soil"],
        categorical="soil",
        models="maxent",
        workers=1,
        out=tmp_path / "out",
    )


@pytest.fixture
def survey():
    return pl.concat(
        sites(60, 20 + 2 * found, 2 + found).with_columns(presence=found) for found in (0, 1)
    )


@pytest.mark.parametrize(
    "change",
    [
        {"models": "glm", "threshold": {"rule": "entropy"}},
        {"maps": {"extras": ["spread"]}},
        {"bias": {"method": "covariate", "covariates": ["nothing"]}},
    ],
)
def test_a_refused_rerun_leaves_the_finished_run_as_it_was(study, change):
    nichecraft.run(study)
    before = contents(study.out)
    with pytest.raises(InputError):
        nichecraft.run(study.out / "study.toml", **change)
    assert contents(study.out) == before
    assert not (study.out / "superseded").exists()
    nichecraft.run(study.out / "study.toml")
    assert contents(study.out).keys() == before.keys()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"scenarios": {"RCP 4.5": "a", "rcp_4.5": "b"}}, "share a folder"),
        ({"maps": {"models": "none", "richness": True}}, "no maps for `maps.richness`"),
        ({"maps": {"models": "none"}, "scenarios": {"2070": "a"}}, "no maps for `scenarios`"),
        ({"parameters": {"maxent": {"multiplier": "abc"}}}, "cannot be the text"),
        ({"parameters": {"maxent": {"multiplier": -1}}}, "maxent.multiplier` cannot be used"),
        ({"tuning": {"grid": {"maxent": {"features": ["l", "z"]}}}}, "features` cannot be used"),
        ({"maps": {"thresholds": ["glm:0.5"]}}, "glm is not mapped"),
        ({"maps": {"thresholds": ["maxent:5"]}}, "such as glm:0.5"),
        ({"predictors": (), "columns": ["a", "A"]}, "twice"),
        ({"predictors": (), "columns": ["a", "seen"], "response": "seen"}, "both the response"),
    ],
)
def test_settings_that_cannot_take_effect_are_refused(study, change, cause):
    with pytest.raises(InputError, match=cause):
        nichecraft.run(study, **change)


def test_an_area_is_refused_where_no_background_is_drawn(study, files):
    with pytest.raises(InputError, match="none is drawn"):
        nichecraft.run(study, background=files.records, area="hull")


def test_a_changed_run_moves_the_last_audit_aside(study):
    nichecraft.run(study)
    page = nichecraft.audit(study.out / "study.toml", audit={"replicates": 4}).report
    nichecraft.run(study.out / "study.toml")
    assert page.exists()
    nichecraft.run(study.out / "study.toml", seed=1)
    assert not page.exists()


def test_a_setting_added_at_the_end_of_the_study_file_is_not_lost(study):
    nichecraft.run(study)
    file = study.out / "study.toml"
    file.write_text(file.read_text() + "seed = 7\n")
    with pytest.raises(InputError, match="seed would not be read"):
        nichecraft.run(file)


def test_a_shorthand_in_the_study_file_gives_way_to_a_later_option(tmp_path):
    file = tmp_path / "study.toml"
    file.write_text('records = "r.csv"\npredictors = "env"\nresponse = "wolf"\n')
    Study.load(file, response="lynx").save(file)
    assert Study.load(file).reading.response == ("lynx",)


def test_a_survey_is_scored_on_its_presence_column_or_refused(table_study, survey):
    def auc(table):
        modelled = nichecraft.run(table_study, survey=table).modelled["Aus bus"]
        return modelled.fit.survey_metrics["maxent"]["auc"]

    with_count = survey.select(pl.int_range(pl.len()).mod(3).alias("count"), pl.all())
    assert auc(with_count) == auc(survey) > 0.85
    with pytest.raises(InputError, match="several columns"):
        auc(survey.with_columns(occ=1 - pl.col("presence")))


@pytest.mark.parametrize("role", ["background", "survey"])
def test_a_table_in_other_units_is_refused(table_study, survey, role):
    other = survey if role == "survey" else table_study.background
    with pytest.raises(InputError, match=f"In the {role}: Likely change of unit"):
        nichecraft.run(table_study, **{role: other.with_columns(pl.col("warmth") * 10)})


def test_what_needs_the_places_of_a_survey_says_so(table_study, survey):
    unplaced = table_study.changed(survey=survey.drop("longitude", "latitude"))
    with pytest.raises(InputError, match="every row of the survey"):
        nichecraft.compare(unplaced, models="maxent,glm")
    with pytest.raises(InputError, match="every row of the survey"):
        nichecraft.run(unplaced, constraint="xy")


def test_one_unplaced_background_row_does_not_make_the_folds_random(table_study):
    gap = pl.when(pl.int_range(pl.len()) > 0).then("longitude")
    results = nichecraft.run(table_study, background=table_study.background.with_columns(gap))
    assert "block" in results.modelled["Aus bus"].validation.folds.partition.description


def test_no_correction_is_refused_where_the_only_background_is_one(table_study):
    others = table_study.background.with_columns(species=pl.lit("Cus dus"))
    with pytest.raises(InputError, match="give a random background=FILE"):
        nichecraft.run(table_study, background=None, target_group=others, bias="none")


def test_companions_take_the_column_names_of_the_records(table_study):
    names = {"longitude": "Ost_GK", "latitude": "Nord_GK"}
    results = nichecraft.run(
        table_study,
        records=table_study.records.rename(names),
        background=table_study.background.rename(names),
        reading=names,
    )
    assert results.inputs.background.has_places


def test_one_species_can_be_compared(table_study):
    compared = nichecraft.compare(table_study, models="maxent,glm")
    assert compared.report.exists()
    assert len(pl.read_csv(table_study.out / "2_Outputs/records.csv")) == 80
    assert len(pl.read_csv(table_study.out / "comparison_scores.csv")) == 4


def test_predicting_a_table_tells_of_unseen_classes_and_wrong_formats(table_study, tmp_path):
    nichecraft.run(table_study)
    rows = sites(30, 21, 5)
    assert not nichecraft.predict(table_study.out / "study.toml", rows).notices
    (notice,) = nichecraft.predict(table_study.out, rows.with_columns(soil=pl.lit("peat"))).notices
    assert "class of soil" in notice
    with pytest.raises(OutputError, match=r"scores\.csv"):
        nichecraft.predict(table_study.out, rows, tmp_path / "scores.xlsx")
    with pytest.raises(InputError, match="bare array"):
        nichecraft.predict(table_study.out, np.zeros((3, 2)))


def test_a_lambdas_file_has_no_threshold_rules(study, tmp_path):
    nichecraft.run(study)
    lambdas = next(study.out.rglob("*.lambdas"))
    with pytest.raises(InputError, match="holds no threshold"):
        nichecraft.predict(
            lambdas, study.predictors, tmp_path / "maps", maps={"thresholds": ["max_sens_spec"]}
        )
