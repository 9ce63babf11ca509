"""What a run did, in sentences that serve both a paper's methods and the ODMAP protocol."""

from collections import Counter
from collections.abc import Iterable
from importlib.metadata import version

from nichecraft.errors import listing
from nichecraft.records import REASONS
from nichecraft.report import wording
from nichecraft.report.parts import Section
from nichecraft.study.results import Results

REFERENCES = {
    "Aiello-Lammens et al. 2015": "spThin: an R package for spatial thinning of species occurrence records. Ecography 38: 541–545.",
    "Allouche et al. 2008": "Incorporating distance constraints into species distribution models. Journal of Applied Ecology 45: 599–609.",
    "Barve et al. 2011": "The crucial role of the accessible area in ecological niche modeling. Ecological Modelling 222: 1810–1819.",
    "Dormann et al. 2013": "Collinearity: a review of methods to deal with it. Ecography 36: 27–46.",
    "Elith et al. 2010": "The art of modelling range-shifting species. Methods in Ecology and Evolution 1: 330–342.",
    "Flach and Kull 2015": "Precision-recall-gain curves: PR analysis done right. Advances in Neural Information Processing Systems 28.",
    "Geurts et al. 2006": "Extremely randomized trees. Machine Learning 63: 3–42.",
    "Hirzel et al. 2006": "Evaluating the ability of habitat suitability models to predict species presences. Ecological Modelling 199: 142–152.",
    "Moudrý et al. 2024": "Optimising occurrence data in species distribution models. Ecography. doi 10.1111/ecog.07294.",
    "Phillips et al. 2009": "Sample selection bias and presence-only distribution models. Ecological Applications 19: 181–197.",
    "Phillips et al. 2017": "Opening the black box: an open-source release of Maxent. Ecography 40: 887–893.",
    "Roberts et al. 2017": "Cross-validation strategies for data with temporal, spatial, hierarchical, or phylogenetic structure. Ecography 40: 913–929.",
    "Ryckewaert et al. 2024": "DeepMaxent. arXiv 2412.19217.",
    "Valavi et al. 2023": "Flexible species distribution modelling methods perform well on spatially separated testing data. Global Ecology and Biogeography. doi 10.1111/geb.13639.",
    "Zizka et al. 2019": "CoordinateCleaner: standardized cleaning of occurrence records. Methods in Ecology and Evolution 10: 744–751.",
    "Zurell et al. 2020": "A standard protocol for reporting species distribution models. Ecography 43: 1261–1277.",
}


def among(values: Iterable[str]) -> str:
    """One description if the species agree, and else the commonest with their counts."""
    counts = Counter(values)
    if len(counts) == 1:
        return next(iter(counts))
    return listing((f"{value} ({count} species)" for value, count in counts.most_common()), 4)


def span(values: Iterable[int]) -> str:
    ordered = sorted(values)
    return f"{ordered[0]:,}" if ordered[0] == ordered[-1] else f"{ordered[0]:,} to {ordered[-1]:,}"


class Methods:
    """Each step in a sentence or two; empty for a step that was not taken."""

    def __init__(self, results: Results) -> None:
        self.results, self.study, self.inputs = results, results.study, results.inputs
        self.species = list(results.modelled.values())

    def software(self) -> str:
        return f"nichecraft {version('nichecraft')}, with seed {self.study.seed}"

    def cleaning(self) -> str:
        records = self.inputs.records
        aside = [f"{count:,} {REASONS[reason]}" for reason, count in records.counts().items()]
        text = f"Of {len(records):,} records, {len(records.kept):,} were kept"
        text += f" after setting aside {wording.joined(aside)}." if aside else "."
        tests = [outcome.test for outcome in self.inputs.cleaning if outcome.flagged is not None]
        return (
            text
            + f" Coordinates were screened (Zizka et al. 2019) by these tests: {', '.join(tests)}."
            * bool(tests)
        )

    def sample_size(self) -> str:
        counted = [self.results.species[name] for name in self.results.modelled]
        text = (
            f"{span(one.presences for one in counted)} occupied {wording.site_noun(self.inputs)}s"
        )
        if any(one.absences for one in counted):
            shares = sorted(one.records / (one.records + one.absences) for one in counted)
            text += f" and {span(one.absences for one in counted)} absences (median prevalence {shares[len(shares) // 2]:.2f})"
        return text + " for each species" * (len(counted) > 1)

    def thinning(self) -> str:
        if not self.inputs.sample.present.all():
            return "Every surveyed site was used."
        text = f"Presences were counted once in each {wording.site_noun(self.inputs)}"
        method = self.study.thinning.method
        return text + (
            "."
            if method == "none"
            else f", and thinned by {method} in each training fold (Aiello-Lammens et al. 2015)."
        )

    def area(self) -> str:
        areas = [one.area.description for one in self.species if one.area]
        return (
            f"The calibration area (Barve et al. 2011) was drawn as {among(areas)}."
            if areas
            else ""
        )

    def background(self) -> str:
        if not self.inputs.sample.present.all():
            return "No background was used, as the records have true absences."
        sampler = self.study.sampling
        kind = "pseudo-absences" if sampler.is_pseudo_absence else "background points"
        text = (
            f"Models were fitted against {span(one.background_rows for one in self.species)} {kind}"
        )
        text += "" if sampler.method == "random" else f" from the {sampler.method} sampler"
        if {one.bias for one in self.species} == {"none"}:
            return text + ", with no correction for sampling effort."
        used = among(wording.CORRECTIONS[one.bias] for one in self.species)
        return f"{text}. Uneven sampling effort (Phillips et al. 2009) was corrected by {used}."

    def position(self) -> str:
        used = [one.learned["position"] for one in self.species if "position" in one.learned]
        if not used:
            return ""
        return f"Records whose uncertainty exceeded half a cell (Moudrý et al. 2024) were handled by the {among(used)} method."

    def collinearity(self) -> str:
        settings = self.study.collinearity
        if settings.method == "none":
            return "Correlated predictors were all kept."
        how = {
            "pearson": f"pairwise correlation (above {settings.correlation:g})",
            "vif": f"variance inflation (from {settings.vif:g})",
            "pca": f"principal components ({settings.variance:.0%} of the variance)",
            "factor": "factor analysis",
        }[settings.method]
        return f"Collinearity (Dormann et al. 2013) was reduced by {how}, leaving {among(', '.join(one.variables.names) for one in self.species)}."

    def models(self) -> str:
        described = []
        for name in self.study.models:
            if name == "default":
                joint = any("joint_species" in one.details[name] for one in self.species)
                third = (
                    "a neural network fitted to the target group's species jointly (Ryckewaert et al. 2024)"
                    if joint
                    else "a neural network and boosted trees"
                )
                described.append(
                    f"an ensemble of Maxent (Phillips et al. 2017), extra-trees (Geurts et al. 2006){' and' if joint else ','} {third}"
                )
            else:
                source = (
                    "Phillips et al. 2017"
                    if name.startswith("maxent")
                    else "Valavi et al. 2023"
                    if name == "ensemble"
                    else ""
                )
                described.append(wording.title_of(name) + f" ({source})" * bool(source))
        text = f"We fitted {wording.joined(described)}."
        constraint = self.study.constraint
        return (
            text
            + f" A spatial constraint ({constraint}; Allouche et al. 2008) was a further predictor."
            * (constraint != "none")
        )

    def tuning(self) -> str:
        tuned = [
            name
            for name in self.study.models
            if any("tuned" in one.details[name] for one in self.species)
        ]
        return (
            f"{wording.joined([wording.title_of(name) for name in tuned])} was tuned by {self.study.tuning.criterion} inside each training fold."
            * bool(tuned)
        )

    def averaging(self) -> str:
        rules = [
            wording.title_of(rule).removeprefix("Ensemble: ") for rule in self.study.ensemble.rules
        ]
        text = f"The models were combined by their {wording.joined(rules)}. " * bool(rules)
        text += (
            "The default ensemble weights each member by the inverse of its spread over the background. "
            * ("default" in self.study.models)
        )
        return (
            text
            + "The five-model ensemble is the mean of its members, each rescaled from 0 to 1."
            * ("ensemble" in self.study.models)
        ).strip()

    def validation(self) -> str:
        folds = among(
            f"{len(one.folds.auc)} rounds of {one.folds.partition.description}"
            for one in self.species
        )
        against = among(wording.compared_with(self.results, name) for name in self.results.modelled)
        return (
            f"Models were cross-validated in {folds} (Roberts et al. 2017), with all that is learned from presences "
            f"learned again in each training fold. Held-out presences were each compared with {against}, by AUC, "
            "AUC-PRG (Flach and Kull 2015), correlation, the continuous Boyce index (Hirzel et al. 2006) and TSS."
        )

    def threshold(self) -> str:
        return f"Binary maps use the threshold that {wording.THRESHOLD_RULES[self.study.threshold.rule]} on the training rows."

    def novelty(self) -> str:
        return (
            "Cells with a predictor outside its training range (negative MESS; Elith et al. 2010), or in an unseen class, are marked as novel."
            * bool(self.results.maps)
        )

    def projection(self) -> str:
        scenarios = list(self.study.scenarios)
        return (
            f"The final model was projected to {listing(scenarios, 20)}, with and without dispersal."
            * bool(scenarios)
        )

    def steps(self) -> list[str]:
        steps = (
            self.cleaning,
            self.thinning,
            self.position,
            self.area,
            self.collinearity,
            self.background,
            self.models,
            self.tuning,
            self.averaging,
            self.validation,
            self.threshold,
            self.projection,
            self.novelty,
        )
        return [text for step in steps if (text := step())]


def methods_section(results: Results) -> Section:
    methods = Methods(results)
    paragraph = " ".join(
        [
            f"We modelled {listing(results.modelled, 3)} with {methods.software()}, from {methods.sample_size()} and the predictors {listing(results.inputs.variables.names, 30)}.",
            *methods.steps(),
            "The records were audited for sample size, positional uncertainty and sampling bias (Moudrý et al. 2024), and the study is described under the ODMAP protocol (Zurell et al. 2020).",
        ]
    )
    cited = [f"{key}. {rest}" for key, rest in REFERENCES.items() if key in paragraph]
    return Section(
        "Methods",
        [
            "A paragraph to adapt for a paper. Add the sources of your records and layers.",
            paragraph,
        ],
        references=cited,
        anchor="methods",
    )
