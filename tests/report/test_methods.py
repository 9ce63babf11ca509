"""Each sentence of the methods is checked against the files that the run wrote.

A sentence that no function here recognises fails, so a new one needs its check. A check sees the
sentence without its citations, and returns the works that the sentence must cite.
"""

import json
import re
from collections import Counter
from importlib.metadata import version

import numpy as np
import polars as pl
import pytest

import nichecraft
from nichecraft.records import REASONS
from nichecraft.records.table import FLAGS

CITATIONS = re.compile(r" \(((?:[^()\d;]+ \d{4}(?:; )?)+)\)")
MAXENT = ["Phillips et al. 2006", "Phillips et al. 2017"]
STATEMENTS = {}


def statement(pattern):
    def register(check):
        STATEMENTS[re.compile(rf"(?:{pattern})\.")] = check
        return check

    return register


def items(text):
    return re.split(r", | and ", text)


def parts(text):
    return re.split(r"; (?:and )?", text)


def initials(feature_classes):
    return "".join(word[0] for word in feature_classes.split("+"))


def counts(text):
    found = (part.split(" ", 1) for part in parts(text))
    return {phrase: int(count.replace(",", "")) for count, phrase in found}


def assert_span(text, values):
    """The text gives the least and the greatest value, to the digits that it shows."""
    ends = text.replace(",", "").split(" to ")
    for end, value in zip((ends[0], ends[-1]), (min(values), max(values)), strict=True):
        shown, value = end.removesuffix("%"), value * (100 if end.endswith("%") else 1)
        assert float(shown) == round(value, len(shown.partition(".")[2]))


def tallied(text, ran):
    """How many species have each value of "a" or of "a (2 species) or b (1 species)"."""
    found = re.findall(r"(?:^| or )(.+?) \((\d+) species\)", text)
    return {value: int(count) for value, count in found} or {text: len(ran.species)}


def each(ran, key):
    return [one[key] for one in ran.species.values()]


def sampling(ran, key):
    return [one.get(key) for one in each(ran, "sampling")]


def only(values):
    (value,) = set(values)
    return value


def kept(ran):
    return ran.records.filter(fate="kept")


def default_of(ran):
    (saved,) = ran.saved.values()
    return saved.fit.models["default"]


def written(ran, pattern):
    return list((ran.out / "2_Outputs").glob(pattern))


def compared_rows(ran):
    """The training rows that are not presences, where each presence is one row."""
    if ran.study.dated:
        cells_by_year = kept(ran).select("longitude", "latitude", pl.col("date").str.slice(0, 4))
        return [len(only(ran.saved.values()).reference) - cells_by_year.n_unique()]
    return [len(ran.saved[name].reference) - one["presences"] for name, one in ran.species.items()]


@statement(r"We modelled (.+) in nichecraft (\S+), with seed (\d+)")
def species(ran, names, release, seed):
    assert items(names) == list(ran.species) and set(each(ran, "status")) == {"ok"}
    assert (release, int(seed)) == (version("nichecraft"), ran.study.seed)


@statement(r"We selected records from (\d+) or later")
def filters(ran, year):
    assert kept(ran)["date"].min()[:4] == year != ran.records["date"].min()[:4]


@statement(r"Tests modelled on CoordinateCleaner's looked for records (.+)")
def coordinate_tests(ran, tests):
    named = {test for test, phrase in REASONS.items() if phrase in parts(tests)}
    assert len(named) == len(parts(tests))
    records = nichecraft.read_records(ran.study.records, ran.study.reading)
    outcomes = nichecraft.records.clean_records(records, ran.study.cleaning)[1]
    assert named == {one.test for one in outcomes if not one.not_run}
    return ["Zizka et al. 2019"]


@statement(r"All (\S+) records(?: of (\d+) species)? were kept")
def all_kept(ran, supplied, species):
    assert_span(supplied, [len(ran.records), len(kept(ran))])
    assert int(species or 1) == ran.records["species"].n_unique()


@statement(r"Of (\S+) records(?: of (\d+) species)?, (\S+) were kept, after setting aside (.+)")
def set_aside(ran, supplied, species, used, reasons):
    assert_span(supplied, [len(ran.records)])
    assert_span(used, [len(kept(ran))])
    assert int(species or 1) == ran.records["species"].n_unique()
    assert counts(reasons) == Counter(ran.records["explanation"].drop_nulls())


@statement(r"Flagged records were kept, (\S+) in all(?:, some with several flags)?: (.+)")
def flagged(ran, total, kinds):
    flags = kept(ran)["flags"].drop_nulls()
    assert_span(total, [len(flags)])
    assert counts(kinds) == Counter(FLAGS[flag] for row in flags for flag in row.split(";"))


@statement(
    r"There were (.+) presence records(?: per species)?, which counted once in each of (.+) "
    r"occupied (cell|site)s"
)
def presences(ran, records, sites, unit):
    assert_span(records, [len(kept(ran).filter(species=name)) for name in ran.species])
    assert_span(sites, each(ran, "presences"))
    assert (unit == "cell") == ran.study.has_rasters


@statement(r"There were (\d+) presence records, in (\d+) occupied cells, each .+ every period .+")
def dated_presences(ran, records, cells):
    rows = kept(ran).select("longitude", "latitude", pl.col("date").str.slice(0, 4))
    assert (int(records), int(cells)) == (len(rows), rows.drop("date").n_unique())
    assert len(nichecraft.Results.load(ran.out).held_out().filter(present=1)) == (
        rows.filter(
            pl.col("date") >= re.search(r"\d{4}", only(each(ran, "partition")))[0]
        ).n_unique()
    )


@statement(r"Each record took the values of (.+) in its own period, among (\d+) .+ (\d+) to (\d+)")
def own_periods(ran, names, count, first, last):
    (saved,) = ran.saved.values()
    assert tuple(items(names)) == saved.inputs.names
    years = kept(ran)["date"].str.slice(0, 4)
    assert (years.min(), years.max(), years.n_unique()) == (first, last, int(count))


@statement(r"For (.+), we took the mean of the (\d+) years that ended (\d+) year before the .+")
def lag_and_mean(ran, name, mean, lag):
    (saved,) = ran.saved.values()
    meaning = dict(saved.inputs.meanings)[name]
    assert (meaning.mean_over, meaning.lag) == (int(mean), int(lag))


@statement(r"Background took its periods in the same proportions as the records")
def background_periods(ran):
    assert ran.study.target_group is None and kept(ran)["species"].n_unique() == 1


@statement(
    r"There were (\d+) presences, in (\d+) cells, and (\d+) true absences \(prevalence (.+)\)"
)
def absences(ran, found, cells, missed, prevalence):
    response = kept(ran)["response"]
    assert (int(found), int(missed)) == ((response == 1).sum(), (response == 0).sum())
    assert_span(cells, each(ran, "presences"))
    assert_span(prevalence, [response.mean()])
    assert len(only(ran.saved.values()).reference) == len(response)


@statement(r"The records were audited for (.+)")
def audit(ran, topics):
    titles = {
        "sample_size": "sample size",
        "position": "positional uncertainty",
        "bias": "sampling bias",
    }
    for one in json.loads((ran.out / "audit.json").read_text("utf-8"))["species"].values():
        checked = {finding["topic"] for finding in one["findings"] if finding["ran"]}
        assert items(topics) == [title for topic, title in titles.items() if topic in checked]
    return ["Moudrý et al. 2024"]


@statement(
    r"Presences were thinned in environmental space, to one in each combination of (\d+) bins "
    r"along each continuous predictor, which left (\d+) for the final fit"
)
def thinning(ran, bins, left):
    assert ran.study.thinning.method == "environment"
    assert int(bins) == sampling(ran, "thinning")[0]["value"]
    assert int(left) == len(pl.read_csv(ran.out / "2_Outputs/4_Sampling/thinned_records.csv"))
    return ["Varela et al. 2014"]


@statement(r"Of (.+) bins, the value was chosen that kept most presences among those whose .+")
def thinning_choice(ran, tried):
    (thinned,) = sampling(ran, "thinning")
    trials = pl.DataFrame(thinned["trials"])
    eligible = trials.filter(pl.col("morans_i") <= pl.col("morans_i").mean())
    assert tuple(map(int, items(tried))) == ran.study.thinning.bins
    assert eligible.sort("kept")["value"][-1] == thinned["value"]


@statement(r"Positional uncertainty was not allowed for in training")
def no_position(ran):
    assert ran.study.position.method == "none" and not any(sampling(ran, "position"))


@statement(r"A record was imprecise if its radius of uncertainty, .+, exceeded half a cell")
def imprecision(ran):
    assert all(sampling(ran, "imprecise"))
    return ["Moudrý et al. 2024"]


@statement(r"The imprecise training records \((.+?)\) were (.+)")
def position(ran, count, handling):
    assert_span(count, sampling(ran, "imprecise"))
    words, works = {
        "likelihood": ("nichecraft's own, unpublished radius likelihood", []),
        "drop": ("left out of training", []),
        "nearest_geographic": ("nearest the centroid", ["Smith et al. 2023"]),
    }[only(sampling(ran, "position"))]
    assert words in handling
    return works


@statement(r"In it, the likelihood of a presence is .+ shared among the cells of that disc .+")
def radius_likelihood(ran):
    assert only(sampling(ran, "position")) == "likelihood"


@statement(r"As predictors we supplied (.+)")
def predictors(ran, names):
    assert items(names) == ran.layers


@statement(r"Predictors were not screened for collinearity")
def no_collinearity(ran):
    assert all(names == ran.layers for names in each(ran, "predictors"))


@statement(r"Collinearity was handled by (.+)")
def collinearity(ran, how):
    for reduction in (saved.reduction for saved in ran.saved.values()):
        if reduction.components:
            share = int(re.search(r"principal components that held at least (\d+)%", how)[1]) / 100
            held = reduction.components.variance_shares.cumsum()[: len(reduction.outputs)]
            assert held[-2] < share <= held[-1]
        else:
            most = float(re.search(r"Pearson correlation exceeded (\S+)", how)[1])
            left = np.isin(reduction.continuous, reduction.outputs)
            between = np.abs(np.triu(reduction.correlation, 1))
            assert between[np.ix_(left, left)].max() <= most < between.max()
    return ["Dormann et al. 2013"]


@statement(r"That left (?:(.+) per species, from among )?(.+)")
def predictors_left(ran, sizes, names):
    left = each(ran, "predictors")
    if sizes:
        assert_span(sizes, [len(one) for one in left])
        uses = {name: int(count) for name, count in re.findall(r"(\w+) \((\d+) species", names)}
        assert uses == Counter(name for one in left for name in one)
    else:
        assert all(items(names) == one for one in left)


@statement(r"As a spatial constraint, the models were also given the distance to the nearest .+")
def constraint(ran):
    assert only(ran.saved.values()).fit.constraint.method == "min"
    return ["Allouche et al. 2008", "Mendes et al. 2020"]


@statement(r"The calibration area was (?:everywhere within (\d+) km of a record|the .*hull.+)")
def area(ran, km):
    assert ran.study.has_rasters and (km and int(km)) == ran.study.area.buffer_km
    return ["Barve et al. 2011"]


@statement(r"By nichecraft's own rule, each separate cluster of records gets a convex hull, .+")
def area_rule(ran):
    assert ran.study.area.method == "auto"


@statement(r"The target group, .+, was the study's records of all species, in (.+) \w+ counting .+")
def target_group(ran, sites):
    assert ran.study.target_group is None
    assert_span(sites, sampling(ran, "group_sites"))


@statement(r"Presences were contrasted with (.+) background points from (.+)")
def background(ran, count, source):
    on_rasters = ran.study.has_rasters
    assert source == ("the calibration area" if on_rasters else "the target group's sites")
    if ran.study.position.method == "drop":
        dropped = sampling(ran, "imprecise")
        assert_span(count, np.add(compared_rows(ran), dropped).tolist())
    elif any(sampling(ran, "position")):
        # Each imprecise presence has become up to 12 rows.
        extra = only(compared_rows(ran)) - int(count.replace(",", ""))
        assert 0 < extra <= 11 * only(sampling(ran, "imprecise"))
    else:
        assert_span(count, compared_rows(ran))


@statement(
    r"Presences were contrasted with (\d+) pseudo-absences, drawn from the calibration area, more "
    r"than (\d+) km from any presence"
)
def pseudo_absences(ran, count, km):
    thinned = pl.read_csv(ran.out / "2_Outputs/4_Sampling/thinned_records.csv")
    assert int(count) == len(only(ran.saved.values()).reference) - len(thinned)
    assert ran.study.sampling.method == "geo" and int(km) == only(sampling(ran, "min_km"))
    return ["Barbet-Massin et al. 2012"]


CORRECTIONS = {
    "none": ("no correction", []),
    "thinning": ("thinning", []),
    "tgob": ("target-group background", ["Phillips et al. 2009"]),
    "tgob+": ("smoothed target-group background, TGOB+", ["Balej et al. 2025"]),
    "pw-ooa": ("the presence-weighted observer-oriented approach, PW-OOA", ["Balej et al. 2025"]),
    "observer": ("nichecraft's own, unpublished observer model", []),
}


@statement(r"Uneven sampling effort was corrected by (.+)")
def correction(ran, how):
    method = only(each(ran, "bias"))
    words, works = CORRECTIONS[method]
    assert how.startswith(words)
    return ["Balej et al. 2025"] if method == "observer" else works


@statement(r"It weights the background by .+ propensity .+|That is the observer's .+ two rounds")
def observer_model(ran):
    assert all(sampling(ran, "observer_shape"))


@statement(r"Effort was smoothed by a Gaussian kernel with a standard deviation of (.+) km")
def kernel(ran, km):
    assert_span(km, sampling(ran, "bandwidth_km"))


@statement(r"These details are nichecraft's own: (.+)")
def kernel_details(ran, details):
    assert ("coasts" in details) == ran.study.bias.edge_correction
    assert ("stays in the recorded" in details) == (max(sampling(ran, "site_share")) > 0.005)
    # A bandwidth that a survey chose was rounded to three digits.
    was_chosen = all(km == float(f"{km:.3g}") for km in sampling(ran, "bandwidth_km"))
    assert ("Scott's rule" in details) != was_chosen


@statement(r"We compared these treatments of sampling effort, where the records allowed: (.+)")
def corrections_compared(ran, options):
    (compared,) = each(ran, "corrections_auc")
    assert parts(options) == [CORRECTIONS[name][0] for name in compared]
    return [work for name in compared for work in CORRECTIONS[name][1]]


@statement(r"The best on one half of the survey was chosen, .+ the other half was used for scoring")
def correction_chosen(ran):
    (one,) = ran.species.values()
    assert ran.study.survey and ran.study.bias.method == "auto"
    assert one["bias"] in one["corrections_auc"]


@statement(r"We fitted (?:\d+ models: )?(.+)")
def models(ran, described):
    works = []
    for name, text in zip(ran.study.models, parts(described), strict=True):
        fits = [saved.fit.models[name] for saved in ran.saved.values()]
        words, sources = {
            "default": ("nichecraft's own, unpublished default ensemble", []),
            "maxent": ("Maxent, with clamping and output cloglog", MAXENT),
            "maxent_lq": ("feature classes linear+quadratic, regularisation multiplier 1 ", MAXENT),
            "glm": ("degree up to 2 and stepwise selection", ["Valavi et al. 2023"]),
            "lasso": ("lasso", ["Friedman et al. 2010"]),
            "rf": ("down-sampled random forest", ["Valavi et al. 2021"]),
            "bioclim": ("Bioclim", ["Booth et al. 2014"]),
        }[name]
        assert words in text
        works += sources
        if name == "maxent_lq":
            assert {feature.kind for feature in fits[0].lambdas.features} == {"linear", "quadratic"}
        if name == "rf":
            assert text.endswith(f"number of trees {len(fits[0].scorer.sizes)}")
        if name == "lasso":
            penalties = [fit.details["settled"]["penalty"] for fit in fits]
            assert_span(text.partition("with penalty ")[2], penalties)
    return works


@statement(r"The correction for effort does not reach Bioclim, fitted to presences alone")
def envelopes(ran):
    assert "bioclim" in ran.study.models and "none" not in each(ran, "bias")


@statement(r"The default ensemble was a weighted mean of (\d) members: (.+)")
def members(ran, count, described):
    fitted, texts = default_of(ran), parts(described)
    scorers, is_joint = fitted.scorer.members, "joint_species" in fitted.details
    assert int(count) == len(texts) == len(scorers) == 3
    assert texts[0] == "Maxent with regularisation multiplier " + (
        "2.5" if is_joint else "1.5 and threshold features"
    )
    assert texts[1] == f"{len(scorers[1].sizes)} down-sampled extremely randomised trees"
    works = [*MAXENT, "Geurts et al. 2006", "Ryckewaert et al. 2026"]
    if is_joint:
        assert f"fitted to {kept(ran)['species'].n_unique()} species at once" in texts[2]
        assert ("adjusted" in texts[2]) == (only(each(ran, "bias")) in ("observer", "pw-ooa"))
        return works
    assert texts[2].endswith("the species alone")
    return works


@statement(r"Their votes were (.+)")
def votes(ran, stated):
    is_joint = "joint_species" in default_of(ran).details
    assert items(stated) == (["1", "1.5", "2"] if is_joint else ["1.5", "1.5", "1"])


@statement(r"Each weight was in proportion to .+ at the (.+), which gave (.+)")
def weights(ran, rows, shares):
    found = default_of(ran).scorer.blend.weights
    for share, weight in zip(items(shares), found / found.sum(), strict=True):
        assert_span(share, [weight])
    assert (rows == "absences") == bool(ran.study.reading.response)


@statement(r"The odds of the mean were divided by (\d), so that .+")
def scale(ran, divisor):
    assert int(divisor) == default_of(ran).scorer.blend.odds_divisor


@statement(
    r"We tuned “Maxent” by the highest AUC in inner folds \(the study's own .+\), over feature "
    r"classes (.+); and regularisation multiplier (.+)"
)
def tuning(ran, features, multipliers):
    grid = {(initials(one), float(two)) for one in items(features) for two in items(multipliers)}
    for details in each(ran, "details"):
        trials = details["maxent"]["trials"]
        assert grid == {(trial["features"], trial["multiplier"]) for trial in trials}
        best = max(trials, key=lambda trial: trial["auc"])
        assert details["maxent"]["tuned"].items() <= best.items()


@statement(r"The final fit had feature classes (.+) and regularisation multiplier (.+)")
def tuned_values(ran, features, multipliers):
    tuned = [details["maxent"]["tuned"] for details in each(ran, "details")]
    stated = {initials(words): count for words, count in tallied(features, ran).items()}
    assert stated == Counter(one["features"] for one in tuned)
    assert tallied(multipliers, ran) == Counter(f"{one['multiplier']:g}" for one in tuned)


@statement(
    r"The models were combined by their mean weighted by (\w+) in inner cross-validation, which "
    r"gave weights of (.+) in the order above; and their median"
)
def ensemble_rules(ran, metric, shares):
    assert ran.study.ensemble.rules == ("meanw", "median")
    assert metric.lower() == ran.study.ensemble.metric
    found = np.array([saved.fit.models["meanw"].scorer.weights for saved in ran.saved.values()])
    for share, of_model in zip(items(shares), found.T / found.sum(axis=1), strict=True):
        assert_span(share, of_model)
    return ["Marmion et al. 2009"] * 2


@statement(r"The final model was this one, refitted with no fold held out")
def sole_model(ran):
    assert all(len(saved.fit.models) == 1 for saved in ran.saved.values())


@statement(r"The final model, (named beforehand and )?refitted with no fold held out, was (.+)")
def final_model(ran, beforehand, titles):
    names = {"“Ensemble: weighted mean”": "meanw", "“Maxent”": "maxent", "“Bioclim”": "bioclim"}
    stated = {names[title]: count for title, count in tallied(titles, ran).items()}
    assert stated == Counter(saved.final for saved in ran.saved.values())
    assert bool(beforehand) == bool(ran.study.ensemble.rules)


@statement(r"It was chosen for the highest cross-validated AUC, so its scores are .+ optimistic")
def best_model(ran):
    for one in ran.species.values():
        aucs = {model: scores["auc"] for model, scores in one["metrics"].items()}
        assert aucs[one["final_model"]] == max(aucs.values())


@statement(r"Validation had (\d+) rounds, on (.+)")
def folds(ran, rounds, description):
    assert int(rounds) == ran.study.partition.folds
    partitions = each(ran, "partition")
    if description.startswith("spatial blocks of "):
        sizes = [float(re.fullmatch(r"spatial blocks of (.+) km", one)[1]) for one in partitions]
        assert_span(description.removeprefix("spatial blocks of ").replace(" km", ""), sizes)
        return ["Roberts et al. 2017", "Valavi et al. 2019"]
    assert description == only(partitions)
    return [] if description == "random folds" else ["Roberts et al. 2017"]


@statement(r"Validation had 1 round, on (later periods \((\d+) to \d+\), after .+ to (\d+))")
def forward(ran, description, first_late, last_early):
    assert description == only(each(ran, "partition")) and int(first_late) == int(last_early) + 1
    return ["Roberts et al. 2017"]


@statement(r"This configuration was chosen among several, .+ and alike in environment")
def fold_search(ran):
    assert (ran.study.partition.method, ran.study.partition.prefer) == ("bands", "similar")
    return ["Velazco et al. 2022"]


@statement(r"Each round repeated (.+) without its held-out data")
def repeated(ran, steps):
    study = ran.study
    taken = {
        "thinning": any(sampling(ran, "thinning")),
        "the drawing of pseudo-absences": study.sampling.method != "random",
        "the estimation of effort": "none" not in each(ran, "bias"),
        "the handling of imprecise records": any(sampling(ran, "position")),
        "the spatial constraint": study.constraint != "none",
        "tuning": bool(study.tuning.grid),
        "model fitting": True,
        "the weighting of members": "default" in study.models or bool(study.ensemble.rules),
        "calibration": bool(study.reading.response),
        "the fitting of the survey": bool(study.fit_survey),
        "the setting of thresholds": True,
    }
    assert items(steps) == [step for step in taken if taken[step]]


@statement(r"We fixed (.+) beforehand, for all rounds")
def fixed(ran, steps):
    study = ran.study
    assert ("calibration area" in steps) == bool(study.has_rasters and not study.reading.response)
    assert ("predictors" in steps) == (study.collinearity.method != "none")


@statement(
    r"The pooled held-out predictions were scored by .+ \(AUC\), .+ the true skill statistic"
)
def scores(ran):
    for one in ran.species.values():
        found = one["metrics"][one["final_model"]]
        assert all(found[key] is not None for key in ("auc", "auc_prg", "cor", "boyce", "tss"))
    return ["Flach and Kull 2015", "Hirzel et al. 2006", "Allouche et al. 2006"]


@statement(r"AUC is here the chance that a presence outranks (.+)")
def compared_with(ran, rows):
    if ran.study.reading.response:
        assert "absence" in rows
    else:
        assert ("group" if ran.study.use_target_group else "random place") in rows


@statement(r"Records whose uncertainty exceeded half a cell were left out of these scores")
def precise_testing(ran):
    assert all("left out of the scores" in " ".join(notes) for notes in each(ran, "notes"))
    return ["Moudrý et al. 2024"]


@statement(r"The final fit was also scored on the independent presences and absences in (.+)")
def survey(ran, file):
    assert file == ran.study.survey.name and all(each(ran, "survey_metrics"))


@statement(r"A predictor's importance is the fall in held-out AUC when it is permuted")
def importance(ran):
    assert all(each(ran, "importance"))


@statement(r"Models were also validated without each predictor, and with each alone")
def jackknife(ran):
    assert all(each(ran, "jackknife"))


@statement(
    r"The (.+) was classed as presence from the threshold that (.+), which was set on the "
    r"training data and was (.+) for the final model"
)
def threshold(ran, noun, aim, values):
    fits_absences = ran.study.reading.response or ran.study.fit_survey
    assert noun == ("probability of presence" if fits_absences else "relative suitability")
    assert_span(values, [saved.fit.threshold(saved.final) for saved in ran.saved.values()])
    words, works = {
        "max_sens_spec": ("maximises sensitivity plus specificity", ["Liu et al. 2013"]),
        "lpt": ("keeps every training presence", ["Pearson et al. 2007"]),
        "sensitivity": (f"keeps {ran.study.threshold.sensitivity:.0%} of the training", []),
    }[only(saved.fit.rule for saved in ran.saved.values())]
    assert aim.startswith(words)
    return works


@statement(
    r"The final model was mapped over the extent of the predictors"
    r"(?:, and projected to the scenarios? (.+))?"
)
def projection(ran, scenarios):
    for maps in each(ran, "maps"):
        assert list(maps) == ["current", *(items(scenarios) if scenarios else ())]
        assert all((ran.out / path).exists() for path in maps.values())


def table(ran, name):
    return pl.read_csv(ran.out / f"2_Outputs/2_Projection/{name}.csv")


@statement(
    r"The final model was mapped over the extent of the predictors, and projected to (\d+) futures "
    r"from (.+) under (.+), for (.+)"
)
def futures(ran, count, models, pathways, periods):
    (maps,) = each(ran, "maps")
    names = [name.split("_") for name in maps if "rcp" in name]
    assert int(count) == len(names)
    stated = items(models), items(pathways.lower().replace(".", "")), items(periods)
    assert [set(part) for part in stated] == [set(part) for part in zip(*names, strict=True)]


@statement(
    r"Range change was measured without dispersal, and with dispersal into newly suitable ground "
    r"at (.+) km a year, from period to period, comparing each climate model with its own "
    r"baseline if it had one"
)
def dispersal_rate(ran, rate):
    for row in table(ran, "range_change").iter_rows(named=True):
        assert row["dispersal_km"] == float(rate) * (row["period"] - ran.study.maps.start_year)
        assert row["compared_with"] == f"{row['climate_model']}_baseline"


@statement(r"No range change was measured for (.+), which lay outside the range")
def transfers(ran, names):
    assert each(ran, "transfers") == [items(names)]
    assert not set(items(names)) & set(table(ran, "range_change")["scenario"])


@statement(r"From these we also mapped the standard error and where presence was certain")
def sampling_maps(ran):
    for kind in ("standard_error", "confidence"):
        assert written(ran, f"1_Current/*/*/3_{kind}/*.tif")


@statement(r"Within each pathway and period, we mapped the mean and standard deviation over .+")
def consensus(ran):
    for kind in ("suitability", "spread"):
        assert len(written(ran, f"5_Consensus/*/{kind}/*.tif")) == len(table(ran, "consensus"))
    return ["Marmion et al. 2009"]


@statement(r"We also mapped the share of them that agreed on (.+), and refugia: .+")
def agreement(ran, fates):
    for kind in items(fates):
        assert len(written(ran, f"5_Consensus/*/{kind}/*.tif")) == len(table(ran, "consensus"))
    assert len(written(ran, "5_Consensus/*/refugia/*.tif")) == len(table(ran, "refugia"))


@statement(r"The variance of the change in each period was divided among (.+), by varying .+")
def variance(ran, sources):
    assert set(items(sources)) == set(table(ran, "change_variance").drop_nulls()["source"])


@statement(r"The share of the range inside the polygons of (.+) counted each cell by the part .+")
def zones(ran, name):
    assert name == ran.study.maps.zones.name
    assert 0 < pl.read_csv(ran.out / "2_Outputs/zones.csv")["before_pct"][0] < 100


@statement(r"We made no correction for uneven sampling effort")
def no_correction(ran):
    assert only(each(ran, "bias")) == "none"


@statement(r"The present range is the suitable ground inside (.+)")
def range_size(ran, where):
    assert (where == "the calibration area") != bool(ran.study.reading.response)
    assert len(written(ran, "1_Current/Range/*.tif")) == len(ran.species)


@statement(
    r"The 95% intervals on (.+) are from (?:a jackknife over models that each lacked one fold|"
    r"(\d+) bootstrap samples of the spatial blocks).*"
)
def range_interval(ran, subjects, samples):
    assert ran.study.evaluation.bootstrap == (samples and int(samples))
    assert ("its change" in subjects) == ran.study.has_scenarios
    assert ("the range" in subjects) == ran.study.has_rasters
    curves = pl.read_csv(ran.out / "2_Outputs/0_Model_performance/curves.csv")
    assert (curves["suitability_low"] < curves["suitability_high"]).mean() > 0.5
    for size, beats_chance in zip(each(ran, "range_km2"), each(ran, "beats_chance"), strict=True):
        assert (
            size["low"] < size["today"] < size["high"]
            if beats_chance and ran.study.has_rasters
            else size is None
        )


@statement(
    r"Range change was measured without dispersal, and with dispersal into newly suitable ground "
    r"up to (.+) km from the range"
)
def range_change(ran, distance):
    table = pl.read_csv(ran.out / "2_Outputs/2_Projection/range_change.csv")
    assert {"change_with_dispersal_pct", "change_without_dispersal_pct"} <= set(table.columns)
    assert_span(distance, table["dispersal_km"])


@statement(r"The scores' 95% intervals are from a jackknife over (.+?)(, whose variance we .+)?")
def intervals(ran, groups, doubled):
    assert bool(doubled) == (ran.study.partition.method != "forward")
    assert (groups == "blocks") == (kept(ran)["longitude"].null_count() == 0)
    for one in ran.species.values():
        found = one["metrics"][one["final_model"]]
        for key in ("auc", "auc_prg", "cor", "boyce", "tss"):
            assert found[f"{key}_low"] < found[f"{key}_high"]
    return ["Künsch 1989", "Bates et al. 2024"] if doubled else ["Künsch 1989"]


@statement(r"We tested against chance with (\d+) random (shifts|reassignments) of .+")
def null_test(ran, count, kind):
    assert (kind == "shifts") == (kept(ran)["longitude"].null_count() == 0)
    for p in each(ran, "null_test_p"):
        assert p * (int(count) + 1) == pytest.approx(round(p * (int(count) + 1)))
    return ["Lotwick and Silverman 1982", "Mrkvička et al. 2021"] if kind == "shifts" else []


@statement(r"The statistic was nichecraft's own measure of association, .+")
def null_statistic(ran):
    assert ran.study.evaluation.null_test == "auto"


@statement(r"A model beat chance if p was at most 0.05 and its held-out AUC .+, and (.+)")
def null_outcome(ran, outcome):
    passed = [p <= 0.05 for p in each(ran, "null_test_p")]
    assert passed == each(ran, "beats_chance")
    if len(passed) > 1:
        assert outcome == f"{sum(passed)} of the {len(passed)} species did"
    else:
        verb, p = re.fullmatch(r"ours (did|did not), with p = (.+)", outcome).groups()
        assert (verb == "did") == passed[0]
        assert_span(p, each(ran, "null_test_p"))


@statement(r"Cells were marked as novel where a predictor lay outside its training range, .+")
def novelty(ran):
    assert len(written(ran, "1_Current/Extrapolation/novel/*.tif")) == len(ran.species)
    return ["Elith et al. 2010"]


@statement(r"We also mapped the Shape metric of extrapolation")
def shape(ran):
    assert written(ran, "1_Current/Extrapolation/shape/*.tif")
    return ["Velazco et al. 2024"]


@statement(r"The present is (\S+), the latest period")
def latest_period(ran, period):
    assert set(each(ran, "latest_period")) == {period}


@statement(
    r"With the same model and threshold, the range was measured in each of (\d+) periods(.*)"
)
def range_by_period(ran, count, sampled):
    table = pl.read_csv(*written(ran, "7_Through_time/range_by_period.csv"))
    assert table["period"].n_unique() == int(count)
    assert bool(sampled) == ("sample" in table["measured_on"])


@statement(r"Its trend is a least-squares slope(, and that of each cell's value was mapped)?")
def trend(ran, mapped):
    assert bool(mapped) == bool(written(ran, "7_Through_time/trend/*.tif"))
    table = pl.read_csv(*written(ran, "7_Through_time/range_by_period.csv"))
    for name, one in ran.species.items():
        slope = np.polyfit(*table.filter(species=name).select("year", "range_km2"), 1)[0]
        assert one["range_trend"]["km2_per_year"] == pytest.approx(slope, rel=1e-3)


@statement(
    r"The slope's 95% interval combines that of refitted models with the periods' scatter .+"
)
def trend_interval(ran):
    for one in each(ran, "range_trend"):
        assert one["km2_per_year_low"] < one["km2_per_year"] < one["km2_per_year_high"]
    return ["Santer et al. 2000"]


@statement(r"The shift of the range is that of its area-weighted centre")
def shift(ran):
    assert "shift_km" in pl.read_csv(ran.out / "2_Outputs/2_Projection/range_change.csv").columns


@statement(r"We mapped the standard deviation among the scenarios that named no pathway and period")
def spread(ran):
    assert written(ran, "5_Spread_between_scenarios/*.tif")


@statement(r"A second map of the present was corrected for overprediction, by keeping only (.+)")
def overprediction(ran, kept):
    assert ("the widest gap" in kept) == (ran.study.overprediction.method == "obr")
    assert written(ran, "1_Current/Corrected/2_bin/*.tif")
    return ["Mendes et al. 2020"]


@statement(r"Species richness was the sum of the binary maps of (\d+) species, each within its .+")
def richness(ran, count):
    assert written(ran, "1_Current/richness.tif")
    assert pl.read_csv(ran.out / "2_Outputs/richness.csv")["species_as_range"][0] == int(count)


@statement(r"For further surveys, kernel herding chose (\d+) sites, at least 9 km apart")
def next_sites(ran, count):
    assert len(pl.read_csv(ran.out / "2_Outputs/6_Next_sites/next_sites.csv")) == int(count)
    assert ran.study.next_sites.spacing_km == 9
    return ["Chen et al. 2010"]


@statement(r"It sampled the conditions and extent of the species' reach, in proportion to .+")
def site_priority(ran):
    assert written(ran, "6_Next_sites/priority.tif")


@statement(r"The study is described under the ODMAP protocol")
def odmap(ran):
    assert (ran.out / "odmap.csv").exists()
    return ["Zurell et al. 2020"]


def links(ran):
    return [saved.fit.models[saved.final].link for saved in ran.saved.values()]


@statement(r"Each model's scores were calibrated to the probability of presence, by logistic .+")
def calibration(ran):
    assert all(link.slope > 0 and link.adjustment is None for link in links(ran))
    return ["Platt 1999"]


@statement(r"Presences and absences at (.+) survey sites \((.+)\) were fitted with the records")
def survey_data(ran, sites, file):
    assert_span(sites, [len(pl.read_csv(ran.study.fit_survey[0]))])
    assert file == ran.study.fit_survey[0].name


@statement(r"(?:The log odds of presence at a survey|All had Gaussian|Several survey rows) .+")
def survey_model(ran):
    assert all(link.adjustment for link in links(ran))


@statement(r"Species with the same target group and predictors were fitted at once, .+")
def survey_shared(ran):
    assert all(one["species"] == len(ran.species) for one in each(ran, "fitted_survey"))
    return ["Fithian et al. 2015"]


@statement(r"Each round held out both records and survey sites, on which we compared (.+)")
def sources(ran, compared):
    for one in each(ran, "fitted_survey"):
        assert list(one["metrics"]) == items(compared.replace("the ", ""))


@statement(r"Probabilities were scored by the Brier score, the share of deviance explained .+")
def probability_scores(ran):
    for one in ran.species.values():
        surveyed = one["fitted_survey"]
        found = surveyed["metrics"]["both"] if surveyed else one["metrics"][one["final_model"]]
        assert found["brier"] > 0 and found["deviance_explained"] < 1
    return ["Brier 1950"]


def cited_in(text):
    return [work for found in CITATIONS.findall(text) for work in found.split("; ")]


def statements_in(text):
    for sentence in re.split(r"(?<=\.) (?=[A-Z])", text):
        plain = CITATIONS.sub("", sentence)
        for pattern, check in STATEMENTS.items():
            if found := pattern.fullmatch(plain):
                yield sentence, check, found.groups()
                break
        else:
            pytest.fail(f"Nothing checks this sentence: {sentence}")


def test_every_statement_is_true_and_cites_its_source(ran):
    for sentence, check, stated in statements_in(ran.text):
        assert cited_in(sentence) == (check(ran, *stated) or []), sentence


IN_ALL = {species, predictors, audit, models, repeated, scores, compared_with, threshold}
IN_ALL |= {intervals, null_test, null_statistic, null_outcome}
ON_RASTERS = {coordinate_tests, projection, novelty, range_size, range_interval}
OF_DEFAULT = {members, votes, weights, scale, sole_model}
CORRECTED = {target_group, background, correction}
MUST_STATE = {
    "dated": {dated_presences, own_periods, lag_and_mean, background_periods, forward},
    "default": {set_aside, flagged, position, radius_likelihood, observer_model, kernel, area_rule}
    | {precise_testing, range_change, *ON_RASTERS, *OF_DEFAULT, *CORRECTED},
    "absences": {absences, collinearity, predictors_left, overprediction, *ON_RASTERS, *OF_DEFAULT}
    | {calibration, probability_scores},
    "fitted": {survey_data, survey_model, survey_shared, sources, probability_scores},
    "table": {all_kept, presences, ensemble_rules, final_model, *CORRECTED},
    "tuned": {filters, position, collinearity, predictors_left, tuning, tuned_values, envelopes}
    | {final_model, best_model, richness, next_sites, site_priority, *ON_RASTERS, *CORRECTED},
    "thinned": {thinning, thinning_choice, position, constraint, area, pseudo_absences}
    | {fold_search, precise_testing, shape, *ON_RASTERS},
    "futures": {futures, dispersal_rate, transfers, sampling_maps, consensus, agreement, variance}
    | {zones, shift, *ON_RASTERS - {projection}},
    "surveyed": {no_position, corrections_compared, correction_chosen, survey, jackknife, spread}
    | ON_RASTERS,
}


def test_no_step_that_was_taken_is_left_out(ran):
    stated = {check for _, check, _ in statements_in(ran.text)}
    assert stated & {folds, forward}
    assert not {check.__name__ for check in (IN_ALL | MUST_STATE[ran.name]) - stated}


def test_citations_and_references_match_one_to_one(ran):
    def short(reference):
        authors, year = re.match(r"(.+?) \((\d{4})\)", reference).groups()
        names = [author.rpartition(" ")[0] for author in authors.split(", ")]
        return f"{' and '.join(names) if len(names) < 3 else names[0] + ' et al.'} {year}"

    assert [short(one) for one in ran.references] == sorted(set(cited_in(ran.text)))


@pytest.mark.parametrize("ran", ["absences"], indirect=True)
def test_a_study_of_true_absences_never_speaks_of_background(ran):
    answers = pl.read_csv(ran.out / "odmap.csv")["Value"].drop_nulls()
    assert not re.search("background|pseudo", " ".join([ran.text, *answers]), re.I)


def test_knndm_is_not_described_as_another_search(study):
    results = nichecraft.run(study, partition={"method": "knndm", "folds": 2})
    text = re.search(r'id="methods".*?</ul>', results.report.read_text("utf-8"), re.S)[0]
    assert "Linnenbrink et al. 2024" in text and "Velazco" not in text


def test_the_default_s_fourth_member_is_stated_where_it_has_one(tmp_path):
    table = pl.DataFrame(np.random.default_rng(0).normal(size=(200, 31)))
    results = nichecraft.run(
        table.with_columns(found=(pl.col("column_0") > 0.5).cast(int)),
        tmp_path,
        columns=table.columns,
        response="found",
        partition={"folds": 2},
        evaluation={"null_test": "never"},
        workers=1,
        progress=False,
    )
    text = re.search(r'id="methods".*?</ul>', results.report.read_text("utf-8"), re.S)[0]
    (file,) = tmp_path.glob("2_Outputs/3_Models/*.safetensors")
    boosted = nichecraft.SavedModel.load(file).fit.models["default"].scorer.members[3]
    assert "mean of 4 members" in text and "votes were 1.5, 1.5, 1 and 1.5." in text
    assert f"{len(boosted.sizes)} boosted regression trees (Elith et al. 2008)" in text
