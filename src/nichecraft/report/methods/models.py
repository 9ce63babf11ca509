"""The models, their settings, and how they were tuned, combined and chosen."""

from typing import Any

from nichecraft.fitting.catalogue import USUAL_MEMBERS, ModelEntry, entry_for, entry_of, is_listed
from nichecraft.fitting.learners import Learner, learner_for
from nichecraft.models.parameters import parameters_of
from nichecraft.phrases import counted, in_words
from nichecraft.report.methods.run import Phrase, Run, among, as_percent, sentences, series, span
from nichecraft.report.wording import title_of
from nichecraft.sampling.bias import BiasMethod

# Parameters that are always stated. Any other is stated if the study changed it.
_PARAMETERS = {
    "features": "feature classes",
    "multiplier": "regularisation multiplier",
    "clamp": "clamping",
    "output": "output",
    "degree": "polynomial degree up to",
    "stepwise": "stepwise selection by AIC",
    "penalty": "penalty",
    "basis_size": "basis size",
    "max_terms": "limit on terms",
    "trees": "number of trees",
    "splits": "splits per tree",
    "learning_rate": "learning rate",
    "bag_fraction": "bag fraction",
    "candidates": "candidate predictors per split",
    "depth": "depth",
    "cost": "cost",
    "gamma": "gamma",
    "smoothness": "smoothness",
    "units": "hidden units",
    "decay": "weight decay",
    "curved": "curved responses",
}
# What a parameter is when it is left to the model, and the fit does not record it.
_USUAL_RULES = {
    "features": "feature classes set by the number of presences",
    "splits": "5 splits per tree (1 if the rarer class had under 50 rows)",
    "candidates": "the square root of the number of predictors tried at each split",
    "gamma": "gamma of 1 over the number of features",
}
_FEATURES = {"l": "linear", "q": "quadratic", "h": "hinge", "p": "product", "t": "threshold"}
_SET_BY_STUDY = ("categorical", "random_state")
METRICS = {
    "auc": "AUC",
    "tss": "TSS",
    "boyce": "Boyce index",
    "auc_prg": "AUC-PRG",
    "cor": "correlation",
    "sorensen": "Sørensen index",
    "jaccard": "Jaccard index",
}
RULES = {
    "mean": Phrase("their mean", ("Marmion et al. 2009",)),
    "median": Phrase("their median", ("Marmion et al. 2009",)),
    "meanw": Phrase(
        "their mean weighted by {metric} in inner cross-validation", ("Marmion et al. 2009",)
    ),
    "meansup": Phrase(
        "the mean of those of at least average {metric} in inner cross-validation",
        ("Velazco et al. 2022",),
    ),
    "meanthr": Phrase(
        "their mean after setting each to zero below its own threshold", ("Velazco et al. 2022",)
    ),
}


def learners(run: Run) -> list[Learner]:
    study = run.study
    return [
        learner_for(name, study.estimators.get(name), study.parameters.get(name, {}), study.tuning)
        for name in study.models
    ]


def fixed_parameters(learner: Learner) -> dict[str, Any]:
    """Those that tuning does not set."""
    parameters = parameters_of(learner.estimator, deep=False)
    return {
        key: value
        for key, value in parameters.items()
        if key not in _SET_BY_STUDY and key not in learner.grid
    }


def fitted(run: Run) -> str:
    described = [_model(run, learner) for learner in learners(run)]
    count = f"{len(described)} models: " if len(described) > 1 else ""
    return f"We fitted {count}{series(described)}."


def _named(run: Run, entry: ModelEntry) -> str:
    return run.cite.within(entry.sentence, entry.citations, entry.references)


def _member(run: Run, estimator: Any) -> str:
    entry = entry_of(estimator)
    return _named(run, entry) if entry else type(estimator).__name__


def _model(run: Run, learner: Learner) -> str:
    if not (entry := entry_of(learner.estimator)):
        return f"the classifier {' '.join(repr(learner.estimator).split())}"
    text, parameters = _named(run, entry), fixed_parameters(learner)
    if "members" in parameters:
        members = parameters.pop("members") or [entry_for(name).new() for name in USUAL_MEMBERS]
        text += f", of {in_words(_member(run, member) for member in members)}"
    usual, stated = parameters_of(type(learner.estimator)()), []
    for key, value in parameters.items():
        settled = [one.fit.details[learner.name].get("settled", {}).get(key) for one in run]
        if None not in settled:
            stated.append(_settled(key, settled))
        elif key in _PARAMETERS or value != usual[key]:
            stated.append(parameter(key, value))
    if stated:
        text += f", with {in_words(stated)}"
    if learner.small_models:
        pairs = "each pair of predictors"
        if run.inputs.variables.categorical:
            pairs += " (of continuous ones, if there were at least three)"
        text = (
            f"an ensemble of small models {run.cite('Breiner et al. 2015')}, one for {pairs}, "
            f"weighted by any positive Somers' D in inner cross-validation, each being {text}"
        )
    return text


def parameter(key: str, value: Any) -> str:
    label = _PARAMETERS.get(key, key)
    if value in (None, "auto"):
        return _USUAL_RULES.get(key, f"{label} left to the model")
    if isinstance(value, bool):
        return label if value else f"no {label}"
    return f"{label} {written(key, value)}"


def _settled(key: str, values: list[Any]) -> str:
    """A parameter that each species' fit may have set for itself."""
    if isinstance(values[0], str):
        return f"{_PARAMETERS[key]} {among(written(key, value) for value in values)}"
    return f"{_PARAMETERS[key]} {span(values)}"


def written(key: str, value: Any) -> str:
    if key == "features":
        return "+".join(_FEATURES.get(letter, letter) for letter in str(value).lower())
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def heading(key: str) -> str:
    """For a parameter or a criterion, in the table of the settings that were tried."""
    words = _PARAMETERS.get(key) or METRICS.get(key) or {"aicc": "AICc"}.get(key, key)
    return words[0].upper() + words[1:].replace("_", " ")


def envelopes(run: Run) -> str:
    entries = filter(None, (entry_of(learner.estimator) for learner in learners(run)))
    names = sorted({entry.title for entry in entries if not entry.uses_background})
    if not names or not any(BiasMethod.called(one.correction.method).corrects for one in run):
        return ""
    return f"The correction for effort does not reach {in_words(names)}, fitted to presences alone."


def default_ensemble(run: Run) -> str:
    name = next((name for name in run.study.models if "members" in _first(run, name)), None)
    if name is None:
        return ""
    kinds = (
        (tuple(one.fit.details[name]["members"]), has_absences)
        for one, has_absences in zip(run, run.have_absences(), strict=True)
    )
    return run.each(kinds, lambda part, kind: _default_ensemble(part, name, *kind))


def _first(run: Run, model: str) -> dict[str, Any]:
    return next(iter(run)).fit.details[model]


def _default_ensemble(run: Run, model: str, names: tuple[str, ...], has_absences: bool) -> str:
    details, members = [one.fit.details[model] for one in run], _first(run, model)["members"]
    maxent, trees = (_named(run, entry_for(name)) for name in ("maxent", "extra_trees"))
    network = (
        "a neural network of one hidden layer with Maxent's likelihood, after DeepMaxent "
        f"{run.cite('Ryckewaert et al. 2026')}"
    )
    phrases = {
        "maxent": f"{maxent} with regularisation multiplier {members['maxent']['multiplier']:g}",
        "extra_trees": f"{span(one['members']['extra_trees']['trees'] for one in details)} {trees}",
    }
    if "joint" in names:
        phrases["joint"] = (
            f"{network}, fitted to {span(one['joint_species'] for one in details)} species at once"
        )
        if adjusted := sum(one["members"]["joint"]["adjusted"] for one in details):
            some = f", for {adjusted:,} species," if adjusted < len(details) else ""
            phrases["joint"] += f" and adjusted{some} to the species' own effort by a Maxent term"
    else:
        phrases["network"] = f"{network}, fitted to the species alone"
        phrases["maxent"] += " and threshold features"
    if "brt" in names:
        phrases["brt"] = f"{members['brt']['trees']} {_named(run, entry_for('brt'))}"
    votes = in_words([f"{members[name]['votes']:g}" for name in phrases])
    weights = in_words(
        [span((one["weights"][name] for one in details), as_percent) for name in phrases]
    )
    others = "absences" if has_absences else "points that presences were contrasted with"
    return (
        f"the default ensemble was a weighted mean of {counted(len(phrases), 'member')}: "
        f"{series(phrases.values())}. Their votes were {votes}. Each weight was in proportion to "
        "the member's votes over the standard deviation of its scores (plus 0.01) at the "
        f"{others}, which gave {weights}. The odds of the mean were divided by 3, so that an "
        "average place scores about 0.25"
    )


def tuned(run: Run) -> str:
    return sentences(*(_tuning(run, learner) for learner in learners(run) if learner.grid))


def _tuning(run: Run, learner: Learner) -> str:
    grid = series(
        f"{_PARAMETERS.get(key, key)} {', '.join(written(key, value) for value in values)}"
        for key, values in learner.grid.items()
    )

    def clause(part: Run, is_tuned: bool) -> str:
        if not is_tuned:
            kept = parameters_of(learner.estimator)
            return (
                f"there were too few records to tune {untuned_name(learner.name)}, which kept "
                f"{in_words([parameter(key, kept[key]) for key in learner.grid])}"
            )
        chosen = [
            f"{_PARAMETERS.get(key, key)} "
            + among(written(key, one.fit.details[learner.name]["tuned"][key]) for one in part)
            for key in learner.grid
        ]
        return (
            f"we tuned {untuned_name(learner.name)} by {_criterion(run, learner)}, over {grid}. "
            f"The final fit had {in_words(chosen)}"
        )

    return run.each(("tuned" in one.fit.details[learner.name] for one in run), clause)


def _criterion(run: Run, learner: Learner) -> str:
    if learner.criterion == "aicc":
        return f"the lowest AICc {run.cite('Warren and Seifert 2011')}"
    aim = "the least omission at the 10th-percentile threshold, then the highest AUC,"
    if learner.criterion != "omission":
        aim = f"the highest {METRICS[learner.criterion]}"
    if learner.random_inner_folds:
        return f"{aim} in random inner folds"
    return f"{aim} in inner folds (the study's own where they allowed it, or else random ones)"


def ensemble_rules(run: Run) -> str:
    if not run.study.ensemble.rules:
        return ""
    metric, described = METRICS[run.study.ensemble.metric], []
    for rule in run.study.ensemble.rules:
        text = run.cited(RULES[rule], metric=metric)
        if rule in ("meanw", "meansup"):
            weights = [
                span((one.fit.details[rule]["weights"][name] for one in run), as_percent)
                for name in run.study.models
            ]
            text += f", which gave weights of {in_words(weights)} in the order above"
        described.append(text)
    return f"The models were combined by {series(described)}."


def short_name(model: str) -> str:
    """In quotation marks, as the report's tables have it."""
    return f"“{title_of(model)}”"


def untuned_name(model: str) -> str:
    """For a sentence on tuning, in which a title such as "Maxent, tuned" would say it twice."""
    return short_name("maxent" if is_listed(model) and entry_for(model).tuned_on else model)


def final_model(run: Run) -> str:
    study = run.study
    refit = "refitted with no fold held out"
    if len(study.model_names) == 1:
        return f"The final model was this one, {refit}."
    final = among(short_name(one.final_model) for one in run)
    if study.final_model or study.ensemble.rules:
        return f"The final model, named beforehand and {refit}, was {final}."
    return (
        f"The final model, {refit}, was {final}. It was chosen for the highest cross-validated "
        "AUC, so its scores are a little optimistic."
    )
